//! The side tables of a concurrent cycle: the write watch, the places to come back to, and the marks on old objects.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use super::places::{GROUP_SIZE, words_over};
use super::{Fate, Generation, Kind, Places, Region, Space};
use crate::host::Stopped;
use crate::object::{Address, ObjectRef};

/// The write watch has a byte for each page, and a bit for each eighth of that.
pub const WATCH_SHIFT: u32 = 12;
pub(super) const WATCHED_SIZE: usize = 1 << (WATCH_SHIFT - 3);

/// All of these places lie in generation 2, so they stay as they are until the cycle ends.
pub struct CyclePlaces {
    /// Its marked objects have changed, or have not been scanned.
    pub grey: Places,
    /// It has weak slots or ephemerons whose targets or keys were not marked.
    pub waiting: Places,
}

impl CyclePlaces {
    pub fn all(&self) -> [&Places; 2] {
        [&self.grey, &self.waiting]
    }
}

/// Each bit twice in a row, since the watch is half as fine as a set of places.
fn doubled(bits: u32) -> u64 {
    let spread = |bits: u64, shift: u32| (bits | bits << shift) & (u64::MAX / ((1 << shift) + 1));
    3 * [16, 8, 4, 2, 1].into_iter().fold(bits.into(), spread)
}

impl Space {
    /// It changes only in pauses, which order the relaxed accesses.
    #[inline(always)]
    pub fn is_marking(&self) -> bool {
        self.marking.load(Relaxed)
    }

    pub fn set_marking(&self, _: Stopped, marking: bool) {
        self.marking.store(marking, Relaxed);
    }

    /// The fate of `address`, if it lies in generation 2 of this heap.
    #[inline(always)]
    pub fn old_fate_of(&self, address: Address) -> Option<Fate> {
        self.fate_map().get(address).filter(|fate| fate.generation() == Generation::OLD)
    }

    /// Whether a cycle has yet to reach the object at `address`. It takes all that is young to be alive.
    #[inline(always)]
    pub fn is_old_and_unmarked(&self, address: Address) -> bool {
        self.old_fate_of(address).is_some() && !self.is_marked(address)
    }

    /// The barrier's table, indexed by offset from the heap's base. It is read only in pauses, so it needs no fence.
    pub fn write_watch(&self) -> Address {
        self.watch.start()
    }

    /// For a barrier that takes any bit of a page to stand for all eight. It would miss the stores beside a watched part.
    pub fn watch_whole_pages(&mut self) {
        self.watch_unit = 1 << WATCH_SHIFT;
    }

    /// Does what the barrier does for stores into `range` while a cycle is marking.
    pub fn watch(&self, range: Range<Address>) {
        let within = self.watch_unit - 1;
        let offsets = (range.start - self.base()) & !within..(range.end - self.base() + within) & !within;
        for (index, bits) in words_over(offsets, WATCHED_SIZE) {
            if self.watch[index].load(Relaxed) & bits != bits {
                self.watch[index].fetch_or(bits, Relaxed);
            }
        }
    }

    /// Makes the old places that have been written to since this was last called grey, and returns their size.
    pub fn absorb_watch(&self, _: Stopped) -> usize {
        let mut parts = 0;
        for (index, word) in
            self.watch[..(self.frontier() - self.base()) / WATCHED_SIZE / 64].iter().enumerate()
        {
            let (bits, start) = (word.load(Relaxed), self.base() + 64 * index * WATCHED_SIZE);
            if bits != 0 {
                word.store(0, Relaxed);
                if self.generation_of(start) == Generation::OLD {
                    self.cycle.grey.add_group(start, doubled(bits as u32));
                    self.cycle.grey.add_group(start + GROUP_SIZE, doubled((bits >> 32) as u32));
                    parts += bits.count_ones() as usize;
                }
            }
        }
        parts * WATCHED_SIZE
    }

    /// Marks the objects in `range`, which a young collection has just promoted. Their slots are its own concern.
    pub fn mark_promoted(&self, range: Range<Address>) {
        self.marks.add_from(&self.live, range);
    }
}

impl Region<'_> {
    /// Visits the marked objects of this old region that overlap `window`. Other threads may be marking here, or
    /// allocating fixed objects, so either bitmap may show an object in part.
    pub fn for_each_marked_in(self, window: Range<Address>, mut visit: impl FnMut(ObjectRef)) {
        let space = self.space;
        let head = self.head();
        let mut visit_if_marked = |object: ObjectRef| {
            let is_marked = space.is_marked(object.address());
            // Whoever marked the object had seen all of it, and all of its live bits.
            fence(Acquire);
            if is_marked && (head.kind() == Kind::Run || space.live.is_object(object.address())) {
                visit(object);
            }
        };
        match head.kind() {
            Kind::Small => space.live.for_each_object(window, visit_if_marked),
            Kind::Run => visit_if_marked(head.run_object()),
            Kind::Free | Kind::RunTail => {}
        }
    }
}

//! New objects in the holes of old regions.
//!
//! The barrier knows one generation for each region, so such a region is *recycled*: it passes for nursery until the next
//! collection. Its *residents* are marked beforehand and stay old. Stores into them go unseen, so they are all scanned then.
//!
//! While a cycle is marking, the mark bitmap is in use. The region then stays old, and the next pause *adopts* its new
//! objects: it takes them into generation 2, dead or alive.

use std::sync::atomic::Ordering::Relaxed;

use super::places::stretches;
use super::{BLOCK_SIZE, Generation, PLACE_SIZE, Region, RegionFlags, Space};
use crate::host::Stopped;
use crate::object::ObjectRef;

impl Region<'_> {
    /// For a small old region that has been swept, and that no allocator is in.
    pub(super) fn recycle(self) {
        debug_assert!(self.is_old_and_small() && !self.space.is_marking());
        self.space.marks.add_from(&self.space.live, self.range());
        self.set(RegionFlags::RECYCLED | RegionFlags::HAS_BITS);
        self.write_generation(Generation::NURSERY);
        self.space.add_young(self);
    }

    /// Dirties the cards of the residents, and returns how many bytes those cover.
    pub fn expose_residents(self) -> usize {
        const PLACES_IN_BLOCK: usize = BLOCK_SIZE / PLACE_SIZE;
        const BITS_IN_PLACE: usize = 64 / PLACES_IN_BLOCK;
        let mut places = 0;
        for (group, blocks) in self.space.marks.region(self.start()).chunks(64 / PLACES_IN_BLOCK).enumerate()
        {
            let parts = blocks.iter().map(|block| block.load(Relaxed)).flat_map(|bits| {
                (0..PLACES_IN_BLOCK).map(move |part| bits >> (part * BITS_IN_PLACE) << (64 - BITS_IN_PLACE))
            });
            let bits = parts.enumerate().fold(0, |all, (place, part)| all | u64::from(part != 0) << place);
            let start = self.start() + group * 64 * PLACE_SIZE;
            stretches(bits, start, PLACE_SIZE).for_each(|range| self.space.cards.add_range(range));
            places += bits.count_ones() as usize;
        }
        places * PLACE_SIZE
    }

    /// Makes all objects of a small region old, with no trace. Returns the bytes of those that were not.
    pub fn adopt(self, stopped: Stopped) -> usize {
        let old = if self.reported_generation() == 2 { self.used() } else { 0 };
        if self.generation() != Generation::SURVIVOR {
            self.index_holes(stopped);
        }
        if self.has(RegionFlags::RECYCLED) {
            self.space.marks.clear(self.range());
        }
        self.set_used(self.space.live.object_bytes(self.range()));
        self.set_generation(Generation::OLD);
        self.take(RegionFlags::RECYCLED | RegionFlags::HAS_BITS | RegionFlags::INDEXED);
        self.used() - old
    }

    /// The same for one that has stayed old, with the barrier that the first stores of its new objects have not had. A marker
    /// has seen only the marked ones too soon, and cards are of no use if nothing `stays_young`.
    pub(super) fn adopt_among_old(self, stopped: Stopped, stays_young: bool) -> usize {
        let space = self.space;
        let (live, marks) = (space.live.region(self.start()), space.marks.region(self.start()));
        let residents = live.each_ref().map(|block| block.load(Relaxed));
        let adopted = self.adopt(stopped);
        for first in (0..live.len()).step_by(64) {
            let (mut new, mut marked) = (0, 0);
            for (bit, block) in (first..first + 64).enumerate() {
                let words = live[block].load(Relaxed) & !residents[block];
                new |= u64::from(words != 0 && stays_young) << bit;
                marked |= u64::from(words & marks[block].load(Relaxed) != 0) << bit;
            }
            let start = self.start() + first * BLOCK_SIZE;
            stretches(new, start, BLOCK_SIZE).for_each(|range| space.cards.add_range(range));
            stretches(marked, start, BLOCK_SIZE).for_each(|range| space.watch(range));
        }
        adopted
    }
}

impl Space {
    /// Between collections, and for an object outside the heap too.
    #[inline(always)]
    pub fn age_of(&self, object: ObjectRef) -> Generation {
        let (address, generation) = (object.address(), self.generation_of(object.address()));
        let is_resident = || self.region_of(address).has(RegionFlags::RECYCLED) && self.marks.get(address);
        if generation == Generation::NURSERY && is_resident() { Generation::OLD } else { generation }
    }
}

//! One thread's part in a trace: the collector's hot path. Each region's fate says whether an object that is
//! reached is copied, marked or left alone. With `SHARED`, other threads may be reaching the same objects.

use std::ops::Range;

use super::nearby::{Elsewhere, is_simple, mark_nearby};
use super::pool::WorkPool;
use super::survivor::{Survivor, survivor_of};
use super::task::{Job, Slice, Task};
use super::waiters::Waiters;
use super::work::WorkStack;
use crate::host::{Scanner, Traits};
use crate::object::{
    Address, Edge, Header, ObjectRef, Scanning, Slot, Span, SyncBits, TypeFlags, TypeRef, Visitor, WORD,
};
use crate::os::{Lock, lock, rank};
use crate::space::{
    Account, Action, Destinations, Fate, FateMap, Generation, HoleLists, REGION_SIZE, RegionFlags,
    RegionList, Space,
};

/// How many remembered slots ahead their targets are fetched.
const PREFETCH_DISTANCE: usize = 6;

const COPY_PREFETCH_DISTANCE: usize = 256;

/// What counts as a step of work, besides an object.
const STEP_BYTES: usize = 64;
const SLICE_STEPS: usize = 32;

/// What the workers of one trace have in common.
pub(super) struct Common<'a> {
    pub space: &'a Space,
    pub traits: Traits,
    pub pool: &'a WorkPool,
    pub destinations: &'a [Lock<Destinations, { rank::WORKER }>],
    pub old_holes: &'a HoleLists,
    pub young: Lock<RegionList, { rank::AREAS }>,
    pub tally: Lock<Tally, { rank::AREAS }>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    /// The bytes copied to generation 1 and to generation 2.
    pub copied: [usize; 2],
    /// The helpers that found something to do.
    pub workers: usize,
    /// Some regions are flagged, since their objects did not fit on the stack.
    pub overflowed: bool,
    /// Some slots were left as they were, under dirty cards, since there was no room to copy their targets.
    pub stalled: bool,
}

/// Why `drain` has returned.
pub(super) enum Break {
    Empty,
    StepsTaken,
    /// Only the leader can scan this.
    ForLeader(Task),
}

pub(super) struct Worker<'a> {
    pub space: &'a Space,
    fates: FateMap<'a>,
    pub common: &'a Common<'a>,
    pub stack: WorkStack<'a>,
    number: usize,
    destinations: Destinations,
    /// The types that may need more than word alignment.
    maybe_aligned: TypeFlags,
    /// The smallest size for which there has been no room.
    no_room_for: usize,
    is_marking: bool,
    pub waiters: Waiters,
    pub tally: Tally,
}

impl<'a> Worker<'a> {
    pub fn new(common: &'a Common<'a>, number: usize) -> Self {
        Self {
            space: common.space,
            fates: common.space.fate_map(),
            common,
            stack: WorkStack::new(common.pool),
            number,
            destinations: std::mem::take(&mut lock(&common.destinations[number])),
            maybe_aligned: if common.space.has_aligned_objects() {
                TypeFlags::SPECIAL
            } else {
                TypeFlags::empty()
            },
            no_room_for: usize::MAX,
            is_marking: common.space.is_marking(),
            waiters: Waiters::default(),
            tally: Tally::default(),
        }
    }

    pub fn finish(&mut self) {
        self.destinations.iter_mut().for_each(|destination| destination.settle(self.space));
        *lock(&self.common.destinations[self.number]) = std::mem::take(&mut self.destinations);
        let (total, own) = (&mut *lock(&self.common.tally), self.tally);
        total.copied = [0, 1].map(|which| total.copied[which] + own.copied[which]);
        total.workers += own.workers;
        total.overflowed |= own.overflowed;
        total.stalled |= own.stalled;
    }

    /// Keeps `object` alive, and leaves its scan for `drain`.
    #[inline(always)]
    pub fn reach<const SHARED: bool>(&mut self, object: ObjectRef) -> Survivor {
        let fate = self.fates.of(object.address());
        if fate.is(Action::Stay) {
            (object, fate.generation())
        } else {
            self.reach_condemned::<SHARED>(object, fate)
        }
    }

    #[inline(always)]
    fn reach_condemned<const SHARED: bool>(&mut self, object: ObjectRef, fate: Fate) -> Survivor {
        if fate.is(Action::Copy) {
            match object.type_word().decode() {
                Header::Type(ty) if !ty.has(self.maybe_aligned) => {
                    return self.copy::<SHARED>(object, ty, fate.generation());
                }
                Header::Forwarded(copy) => return (copy, fate.generation()),
                _ => {}
            }
        } else if fate.is(Action::Mark) {
            if self.space.marks.get(object.address()) {
                return (object, fate.generation());
            }
            if let Header::Type(ty) = object.type_word().decode() {
                self.mark::<SHARED>(object, ty, object.size_as(ty));
                return (object, fate.generation());
            }
        }
        self.reach_otherwise::<SHARED>(object, fate)
    }

    /// The rarer cases: runs, regions with pins, aligned types, and keys that ephemerons wait for.
    #[inline(never)]
    fn reach_otherwise<const SHARED: bool>(&mut self, object: ObjectRef, fate: Fate) -> Survivor {
        if let Some(survivor) = survivor_of(object, self.space) {
            return survivor;
        }
        self.waiters.wake(object);
        let ty = object.ty_during_collection();
        if fate.is(Action::MarkRun) {
            // One bit does for a run, which needs no holes found.
            self.mark::<SHARED>(object, ty, 2 * WORD);
        } else if fate.is(Action::Mark) {
            self.mark::<SHARED>(object, ty, object.size_as(ty));
        } else if object.has(SyncBits::IMMOVABLE) && fate.is(Action::CopyUnpinned) {
            self.space.region_of(object.address()).set(RegionFlags::PINNED);
            return self.retain::<SHARED>(object, ty);
        } else if self.common.traits.extension_of(ty).is_some_and(|extension| extension.alignment > WORD) {
            return self.copy_aligned::<SHARED>(object, ty, fate.generation());
        } else {
            return self.copy::<SHARED>(object, ty, fate.generation());
        }
        (object, fate.generation())
    }

    #[inline(always)]
    fn mark<const SHARED: bool>(&mut self, object: ObjectRef, ty: TypeRef, size: usize) {
        if !SHARED {
            self.space.marks.set_object(object.address(), size);
        } else if !self.space.marks.race_to_set_object(object.address(), size) {
            return;
        }
        if ty.needs_scanning() {
            self.push(Task::object(object));
        }
    }

    /// Leaves an object of a region that is being emptied where it is. The region may go back to the nursery.
    #[cold]
    pub fn retain<const SHARED: bool>(&mut self, object: ObjectRef, ty: TypeRef) -> Survivor {
        let region = self.space.region_of(object.address());
        region.set_fate(Action::CopyUnpinned, region.fate().generation());
        self.mark::<SHARED>(object, ty, object.size_as(ty));
        (object, Generation::NURSERY)
    }

    /// Another thread may yet find room, so a shared trace decides nothing: calling the object young gets the
    /// slot a dirty card, by which the leader finds it again.
    #[cold]
    fn do_without_room<const SHARED: bool>(&mut self, object: ObjectRef, ty: TypeRef) -> Survivor {
        self.tally.stalled |= SHARED;
        if SHARED { (object, Generation::NURSERY) } else { self.retain::<false>(object, ty) }
    }

    #[inline(always)]
    fn copy<const SHARED: bool>(&mut self, object: ObjectRef, ty: TypeRef, to: Generation) -> Survivor {
        let size = object.size_as(ty);
        let which = usize::from(to == Generation::OLD);
        match self.destinations[which].bump(size) {
            Some(span) => self.copy_into::<SHARED>(span, object, ty, to),
            None => self.copy_to_next_hole::<SHARED>(object, ty, to),
        }
    }

    #[inline(never)]
    fn copy_to_next_hole<const SHARED: bool>(
        &mut self,
        object: ObjectRef,
        ty: TypeRef,
        to: Generation,
    ) -> Survivor {
        match self.find_room(object.size_as(ty), to) {
            Some(span) => self.copy_into::<SHARED>(span, object, ty, to),
            None => self.do_without_room::<SHARED>(object, ty),
        }
    }

    fn copy_aligned<const SHARED: bool>(
        &mut self,
        object: ObjectRef,
        ty: TypeRef,
        to: Generation,
    ) -> Survivor {
        let size = object.size_as(ty);
        let which = usize::from(to == Generation::OLD);
        let placed = self.common.traits.extension_of(ty).and_then(|extension| {
            let mut room = self.find_room(size + extension.alignment - WORD, to)?;
            let placed = room.take(extension.padding_at(room.start())).zip(room.take(size));
            self.destinations[which].undo(room);
            placed
        });
        let Some((padding, span)) = placed else { return self.do_without_room::<SHARED>(object, ty) };
        let survivor = self.copy_into::<SHARED>(span, object, ty, to);
        self.destinations[which].settle_without(padding.size(), padding.start(), self.space);
        survivor
    }

    #[inline(always)]
    fn copy_into<const SHARED: bool>(
        &mut self,
        span: Span,
        object: ObjectRef,
        ty: TypeRef,
        to: Generation,
    ) -> Survivor {
        let (size, needs_scanning, which) =
            (span.size(), ty.needs_scanning(), usize::from(to == Generation::OLD));
        if SHARED {
            // The race for the next object must wait for this one's stores.
            (span.end() + COPY_PREFETCH_DISTANCE).prefetch();
        }
        let copy = span.copy_of(object);
        if !SHARED {
            object.forward_to(copy);
        } else if let Err(winner) = object.race_to_forward(ty, copy) {
            self.destinations[which].undo(span);
            return (winner, to);
        }
        self.space.live.set_object(copy.address(), size);
        self.tally.copied[which] += size;
        if needs_scanning {
            self.push(Task::object(copy));
        }
        (copy, to)
    }

    fn find_room(&mut self, size: usize, to: Generation) -> Option<Span> {
        if size >= self.no_room_for || size > REGION_SIZE {
            return None;
        }
        let (Common { space, old_holes, young, .. }, home) = (self.common, (Account::Small, to));
        let span = if to == Generation::OLD {
            self.destinations[1].search(size, space, old_holes, home, |_| {})
        } else {
            self.destinations[0]
                .search(size, space, &HoleLists::default(), home, |fresh| lock(young).push(fresh))
        };
        if span.is_none() {
            self.no_room_for = size;
        }
        span
    }

    #[inline(always)]
    pub fn push(&mut self, task: Task) {
        if !self.stack.push(task) {
            self.overflow(task);
        }
    }

    #[cold]
    pub fn overflow(&mut self, task: Task) {
        self.space.region_of(task.address()).head().set(RegionFlags::OVERFLOWED);
        self.tally.overflowed = true;
    }

    /// Works off its own stack for about `steps` objects. Depth first, which keeps a parent near its children.
    #[inline(never)]
    pub fn drain<const SHARED: bool>(&mut self, mut steps: isize) -> Break {
        while steps > 0 {
            let Some(task) = self.stack.pop() else { return Break::Empty };
            let taken = match task.as_object() {
                Some(object) => self.scan::<SHARED>(object),
                None => self.do_other::<SHARED>(task),
            };
            let Some(taken) = taken else { return Break::ForLeader(task) };
            steps -= taken as isize;
        }
        Break::StepsTaken
    }

    /// Like the next, it returns the steps taken, or `None`, having done nothing, if only the leader can.
    #[inline(always)]
    fn scan<const SHARED: bool>(&mut self, object: ObjectRef) -> Option<usize> {
        let (ty, fate) = (object.ty(), self.fates.of(object.address()));
        let (size, generation) = (object.size_as(ty), fate.generation());
        if size > REGION_SIZE {
            return self.scan_slice::<SHARED>(Slice::whole(object)).then_some(1);
        } else if ty.has(TypeFlags::SPECIAL) {
            let Some(row) = self.common.traits.extension_of(ty).and_then(|extension| extension.values) else {
                return self.scan_described::<SHARED>(object, Scanner::EVERYWHERE).then_some(1);
            };
            object.scan_values(
                row,
                #[inline(always)]
                |edge| self.trace::<SHARED>(edge, generation),
            );
        } else if fate.is(Action::Mark) && is_simple(ty, size) && ty.has(TypeFlags::REFERENCES) {
            return Some(1 + self.mark_nearby::<SHARED>(object, generation) / STEP_BYTES);
        } else if ty.has(TypeFlags::REFERENCES) {
            object.scan_plain(
                ty,
                size,
                #[inline(always)]
                |slot| self.trace::<SHARED>(Edge::plain(slot), generation),
            );
        }
        Some(1)
    }

    #[inline(never)]
    fn do_other<const SHARED: bool>(&mut self, task: Task) -> Option<usize> {
        match task.job() {
            Job::Edge(edge) => {
                self.trace_remembered::<SHARED>(edge);
                Some(1)
            }
            Job::Slice(slice) => self.scan_slice::<SHARED>(slice).then_some(SLICE_STEPS),
            Job::Object(_) => unreachable!("objects are scanned in the loop"),
        }
    }

    #[inline(never)]
    fn mark_nearby<const SHARED: bool>(&mut self, object: ObjectRef, generation: Generation) -> usize {
        mark_nearby::<SHARED>(object, self.space, &mut Fields::<SHARED> { worker: self, generation })
    }

    /// Like the next, it returns false, having done nothing, if only the leader can.
    #[inline(never)]
    fn scan_slice<const SHARED: bool>(&mut self, slice: Slice) -> bool {
        let object = slice.object(self.space);
        let (ty, generation) = (object.ty(), self.fates.of(object.address()).generation());
        if self.is_for_leader(ty) {
            return false;
        }
        let window = slice.split(object, |rest| self.push(rest));
        if ty.has(TypeFlags::SPECIAL) {
            self.scan_described::<SHARED>(object, window);
        } else if ty.has(TypeFlags::REFERENCES) {
            object.scan_plain_within(ty, window.clone(), |slot| self.send_for(Address(slot.load())));
            object.scan_plain_within(
                ty,
                window,
                #[inline(always)]
                |slot| self.trace::<SHARED>(Edge::plain(slot), generation),
            );
        }
        true
    }

    /// Prefetches what reaching `target` will read.
    #[inline(always)]
    fn send_for(&self, target: Address) {
        let fate = self.fates.of(target);
        if fate.is(Action::Mark) {
            self.space.marks.prefetch_family(target);
        } else if !fate.is(Action::Stay) {
            target.prefetch_object();
        }
    }

    #[inline(never)]
    fn scan_described<const SHARED: bool>(&mut self, object: ObjectRef, window: Range<Address>) -> bool {
        let Some(extension) = self.common.traits.extension_for(Scanning::Paused, object.ty()) else {
            return false;
        };
        let generation = self.fates.of(object.address()).generation();
        object.scan_described(extension, window, &mut Fields::<SHARED> { worker: self, generation });
        true
    }

    pub fn is_for_leader(&self, ty: TypeRef) -> bool {
        ty.has(TypeFlags::SPECIAL) && self.common.traits.extension_for(Scanning::Paused, ty).is_none()
    }

    /// Such slots are scattered, and so are their targets.
    #[inline(always)]
    fn trace_remembered<const SHARED: bool>(&mut self, edge: Edge) {
        self.stack.peek(2 * PREFETCH_DISTANCE).into_iter().for_each(|later| later.address().prefetch());
        if let Some(Job::Edge(soon)) = self.stack.peek(PREFETCH_DISTANCE).map(Task::job) {
            Address(soon.slot.load() & self.common.traits.encoding.address_mask).prefetch();
        }
        self.trace::<SHARED>(edge, self.fates.of(edge.slot.address()).generation());
    }

    /// What is promoted during a concurrent cycle counts as scanned, so the markers must hear of any of its slots
    /// that they would have done something about.
    #[inline(never)]
    fn tell_markers(&self, slot: Address, target: Address, fate: Fate) {
        if fate.is_candidate() || !self.space.marks.get(target) {
            self.space.grey.note_changed(slot..slot + WORD);
        }
    }

    /// Traces a slot in the heap, which is not interior, of an object that will be in `generation`.
    #[inline(always)]
    pub fn trace<const SHARED: bool>(&mut self, edge: Edge, generation: Generation) {
        // Read once, since two threads may be given the same slot.
        let word = edge.slot.load();
        let address = edge.form.address_in(word, &self.common.traits.encoding);
        let Some(fate) = self.fates.get(address) else { return };
        let mut target_generation = fate.generation();
        if !fate.is(Action::Stay) {
            // SAFETY: an exact slot that points into the heap holds a reference.
            let (target, generation) =
                self.reach_condemned::<SHARED>(unsafe { ObjectRef::at(address) }, fate);
            if target.address() != address {
                edge.slot.store(word.wrapping_add(target.address() - address));
            }
            target_generation = generation;
        } else if self.is_marking && generation == Generation::OLD && target_generation == Generation::OLD {
            self.tell_markers(edge.slot.address(), address, fate);
        }
        if target_generation < generation {
            self.space.cards.dirty(edge.slot.address());
        }
    }
}

/// Traces the slots of objects that will be in one generation.
struct Fields<'a, 'b, const SHARED: bool> {
    worker: &'a mut Worker<'b>,
    generation: Generation,
}

impl<const SHARED: bool> Visitor for Fields<'_, '_, SHARED> {
    #[inline(always)]
    fn strong(&mut self, edge: Edge) {
        self.worker.trace::<SHARED>(edge, self.generation);
    }
}

impl<const SHARED: bool> Elsewhere for Fields<'_, '_, SHARED> {
    /// The target is likely to be out of cache, so it is only sent for now.
    #[inline(never)]
    fn trace(&mut self, slot: Slot) {
        Address(slot.load()).prefetch_object();
        if !self.worker.stack.push(Task::edge(Edge::plain(slot))) {
            self.strong(Edge::plain(slot));
        }
    }

    #[inline(never)]
    fn reach(&mut self, object: ObjectRef) {
        self.worker.reach::<SHARED>(object);
    }
}

//! Reaching an object through a slot: the collector's hot path.

use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::sync::atomic::fence;

use super::survivor::{Survivor, least_age_in, survivor_of};
use super::tally::Left;
use super::terms::{Any, CycleNotes, Goal, Known, Mode};
use super::worker::Worker;
use crate::collect::work::{Slice, Task};
use crate::object::{Address, Edge, Header, Instance, ObjectRef, Span, SyncBits, WORD};
use crate::space::{
    Account, Action, Certainty, Fate, Generation, HoleLists, PLACE_SIZE, REGION_SIZE, RegionFlags,
};

const COPY_PREFETCH_DISTANCE: usize = 256;
/// The most work that marking counts as, for an object that is not scanned whole.
const LEAF_WORK: usize = 128;
/// Taking a region to copy to, under a lock.
const REGION_WORK: usize = 256;

impl Worker<'_> {
    /// Traces a slot of an object that will be in `generation`.
    #[inline(always)]
    pub(super) fn trace<M: Known>(&mut self, edge: Edge, generation: Generation) {
        // Read once, since two workers may be given the same slot.
        let (slot, word) = (edge.slot.address(), edge.slot.load());
        let address = self.address_in(edge, word);
        let Some(fate) = self.fates.get(address) else { return };
        // SAFETY: an exact slot that points into the heap holds a reference.
        let target = unsafe { ObjectRef::at(address) };
        let mut target_generation = fate.generation();
        if self.mode::<M>() == Mode::Cycle {
            return self.find_for_cycle(slot, target, fate);
        } else if !fate.is(Action::Stay) {
            let (survivor, generation) = self.reach_condemned::<M>(slot, target, fate);
            if survivor != target {
                // Adding the distance keeps tags and interior offsets.
                edge.slot.store(word.wrapping_add(survivor.address() - address));
            }
            target_generation = generation;
        } else if self.is_marking && generation == Generation::OLD && target_generation == Generation::OLD {
            self.tell_markers(slot, address, fate);
        }
        if target_generation < generation {
            self.remember(slot);
        }
    }

    /// The reference that `edge` stands for, which has been read as `word`, or something outside the heap.
    #[inline(always)]
    pub(super) fn address_in(&self, edge: Edge, word: usize) -> Address {
        let address = edge.address_in(word, &self.trace.traits.encoding);
        let is_inside = || self.fates.get(address - WORD).is_some();
        match edge.form.needs_search() || self.has_blocks {
            true if is_inside() => self.look_up(address),
            true => Address::NULL,
            false => address,
        }
    }

    #[inline(never)]
    pub(super) fn look_up(&self, pointer: Address) -> Address {
        let stopped = self.trace.stopped.expect("interior pointers are followed in pauses");
        let matters = self.mode != Mode::Cycle || self.space.old_fate_of(pointer - WORD).is_some();
        ObjectRef::address_of(matters.then(|| self.space.object_at(stopped, pointer)).flatten())
    }

    #[inline(never)]
    fn remember(&self, slot: Address) {
        self.place_of(slot).into_iter().for_each(|place| _ = self.space.cards.add(place));
    }

    /// What is promoted during a concurrent cycle counts as scanned, so the markers must hear of any of its slots
    /// that they would have done something about.
    #[inline(never)]
    fn tell_markers(&self, slot: Address, target: Address, fate: Fate) {
        if fate.is_candidate() || !self.space.is_marked(target) {
            self.place_of(slot).into_iter().for_each(|place| self.space.watch(place..place + WORD));
        }
    }

    #[inline(always)]
    fn find_for_cycle(&mut self, slot: Address, target: ObjectRef, fate: Fate) {
        if fate.is_candidate() {
            self.note_incoming(slot);
        }
        if fate.generation() != Generation::OLD
            || self.expects_marked && self.space.is_marked(target.address())
        {
            return;
        }
        if !self.is_wary || self.is_worth_trusting(slot, target) {
            self.find(target);
        }
    }

    /// What is passed by is marked, is no object, or has been stored since the last pause, so that its slot is watched.
    #[inline(always)]
    fn is_worth_trusting(&mut self, slot: Address, target: ObjectRef) -> bool {
        if self.space.is_marked(target.address()) {
            return false;
        }
        // As in `next_batch`.
        fence(Acquire);
        let certainty = self.space.certainty_of(target.address());
        if certainty == Certainty::OnlyInAPause {
            self.pass_to_leader(Slice::covering(slot..slot + WORD));
        }
        certainty == Certainty::Object
    }

    /// Notes a slot that refers to a candidate. Those in candidates are all looked at anyway.
    #[cold]
    fn note_incoming(&self, slot: Address) {
        let Some(place) = self.place_of(slot).filter(|&place| !self.fates.of(place).is_candidate()) else {
            return;
        };
        let Goal::MarkForCycle(CycleNotes { incoming_room: room, .. }) = self.trace.goal else {
            self.space.incoming.add(place);
            return;
        };
        if room.load(Relaxed) != 0
            && self.space.old_fate_of(place).is_some()
            && self.space.incoming.add(place)
        {
            _ = room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(1));
        }
    }

    /// Defragmenting would ask the host about `holder` again, which has slots of that many bytes outside the heap.
    pub(super) fn count_against_candidates(&self, holder: ObjectRef, bytes: usize) {
        if let Goal::MarkForCycle(CycleNotes { incoming_room: room, .. }) = self.trace.goal
            && bytes >= PLACE_SIZE
            && (self.fates.of(holder.address()).is_candidate()
                || self.space.incoming.contains(holder.address()))
        {
            _ = room.fetch_update(Relaxed, Relaxed, |room| Some(room.saturating_sub(bytes / PLACE_SIZE)));
        }
    }

    /// Keeps `object` alive, and leaves its scan for `drain`.
    #[inline(never)]
    pub fn reach(&mut self, object: ObjectRef) -> ObjectRef {
        if self.mode != Mode::Cycle {
            return self.reach_as::<Any>(object);
        }
        let fate = self.fates.get(object.address());
        fate.into_iter().for_each(|fate| self.find_for_cycle(Address::NULL, object, fate));
        object
    }

    /// The same, but a cycle marks it now.
    #[inline(always)]
    pub(super) fn reach_as<M: Known>(&mut self, object: ObjectRef) -> ObjectRef {
        let fate = self.fates.of(object.address());
        if self.mode::<M>() != Mode::Cycle {
            return if fate.is(Action::Stay) {
                object
            } else {
                self.reach_condemned::<M>(Address::NULL, object, fate).0
            };
        }
        if self.space.old_fate_of(object.address()).is_some() {
            self.mark::<M>(object.instance(), self.is_in_run(object));
        }
        object
    }

    /// Keeps whatever `pointer` points into alive and in place. All pins come before the first copy.
    pub fn pin_at(&mut self, pointer: Address) {
        if self.mode == Mode::Cycle || !self.fates.of(pointer - WORD).is(Action::Stay) {
            // SAFETY: a lookup gives a reference or null.
            unsafe { ObjectRef::or_null(self.look_up(pointer)) }
                .into_iter()
                .for_each(|object| self.pin(object));
        }
    }

    pub fn pin(&mut self, object: ObjectRef) {
        let fate = self.fates.of(object.address());
        let is_collected = match self.mode {
            Mode::Cycle => self.space.old_fate_of(object.address()).is_some(),
            _ => !fate.is(Action::Stay),
        };
        if !is_collected {
            return;
        }
        if self.trace.traits.may_move && !self.is_in_run(object) {
            self.space.region_of(object.address()).set(RegionFlags::PINNED);
        }
        if !self.space.is_marked(object.address()) {
            self.tally.outcome.pinned += 1;
            match fate.is(Action::Copy) || fate.is(Action::CopyUnpinned) {
                true => _ = self.retain(object.instance()),
                false => _ = self.reach(object),
            }
        }
    }

    /// `slot` is where the reference was found, or null.
    #[inline(always)]
    fn reach_condemned<M: Known>(&mut self, slot: Address, object: ObjectRef, fate: Fate) -> Survivor {
        if fate.is_just(Action::Copy) {
            match object.header() {
                Header::Intact(instance) if !instance.ty().has(self.maybe_aligned) => {
                    let to = fate.generation();
                    if let Some(span) =
                        self.destinations[usize::from(to == Generation::OLD)].bump(instance.size())
                    {
                        return self.copy::<M>(instance, span, to);
                    }
                }
                Header::Forwarded(copy) => return (copy, fate.generation()),
                _ => {}
            }
        } else if fate.is_just(Action::Mark) {
            if !slot.is_null() && !self.is_at_roots {
                self.find(object);
                return (object, fate.generation());
            } else if self.space.marks.get(object.address()) {
                return (object, fate.generation());
            }
            if let Header::Intact(instance) = object.header() {
                self.mark::<M>(instance, false);
                return (object, fate.generation());
            }
        }
        self.reach_otherwise(slot, object, fate)
    }

    /// The rarer cases: the end of a hole, runs, regions with pins, candidates, aligned types, and awaited keys.
    #[inline(never)]
    fn reach_otherwise(&mut self, slot: Address, object: ObjectRef, fate: Fate) -> Survivor {
        if fate.is_candidate() {
            self.note_incoming(slot);
        }
        if let Some(survivor) = survivor_of(object, self.space) {
            return survivor;
        }
        self.waiters.wake(object);
        let instance = object.instance_during_collection();
        if fate.is(Action::Mark) || fate.is(Action::MarkRun) {
            self.mark::<Any>(instance, fate.is(Action::MarkRun));
            (object, fate.generation())
        } else if fate.is(Action::CopyUnpinned) && object.has(SyncBits::IMMOVABLE) {
            self.space.region_of(object.address()).set(RegionFlags::PINNED);
            self.retain(instance)
        } else if let Some(survivor) = self.copy_elsewhere(instance, fate.generation()) {
            survivor
        } else if self.mode == Mode::Alone {
            self.retain(instance)
        } else {
            // Another worker may yet find room, so the leader comes back to the slot when it is alone.
            self.place_of(slot).into_iter().for_each(|place| _ = self.space.unscanned.add(place));
            self.tally.left |= Left::UNCOPIED | Left::UNSCANNED;
            (object, Generation::OLD)
        }
    }

    #[inline(always)]
    fn mark<M: Known>(&mut self, instance: Instance, is_run: bool) {
        let (object, size, marks) = (instance.object(), instance.size(), &self.space.marks);
        let needs_scanning = instance.ty().needs_scanning();
        if is_run {
            if !self.space.region_of(object.address()).mark_run() {
                return;
            }
        } else if self.mode::<M>() == Mode::Alone {
            marks.set_object(object.address(), size);
        } else if !marks.race_to_set_object(object.address(), size) {
            return;
        }
        self.tally.marked += size;
        self.tally.work += if needs_scanning && size <= REGION_SIZE { size } else { size.min(LEAF_WORK) };
        if needs_scanning {
            self.push(Task::object(object));
        } else {
            self.tally.outcome.leaves += size;
        }
        if self.may_be_awaited::<M>(object) {
            self.reach_values_of(object);
        }
    }

    /// Leaves an object of a region that is being emptied where it is.
    #[cold]
    fn retain(&mut self, instance: Instance) -> Survivor {
        let region = self.space.region_of(instance.object().address());
        region.set_fate(Action::CopyUnpinned, region.fate().generation());
        self.mark::<Any>(instance, false);
        (instance.object(), least_age_in(region))
    }

    #[inline(always)]
    fn copy<M: Known>(&mut self, instance: Instance, span: Span, to: Generation) -> Survivor {
        let (object, size, which) = (instance.object(), instance.size(), usize::from(to == Generation::OLD));
        let (needs_scanning, is_shared) = (instance.ty().needs_scanning(), self.mode::<M>() == Mode::Shared);
        if is_shared {
            // The race for the next object must wait for this one's stores.
            (span.end() + COPY_PREFETCH_DISTANCE).prefetch();
        }
        let copy = span.copy_of(instance);
        // SAFETY: it is a copy, a condemned object is read through its header, and only a lone worker has keys awaited.
        unsafe {
            if !is_shared {
                object.forward_to(copy);
            } else if let Err(winner) = object.race_to_forward(instance.ty(), copy) {
                self.destinations[which].undo(span);
                return (winner, to);
            }
        }
        self.space.live.set_object(copy.address(), size);
        self.tally.copied[which] += size;
        if needs_scanning {
            self.push(Task::object(copy));
        }
        (copy, to)
    }

    /// Copies it to any hole, with any alignment. `None` if there is no room.
    fn copy_elsewhere(&mut self, instance: Instance, to: Generation) -> Option<Survivor> {
        let (size, which) = (instance.size(), usize::from(to == Generation::OLD));
        let Some(alignment) = self.trace.traits.alignment_of(instance.ty()) else {
            let span = self.destinations[which].bump(size).or_else(|| self.find_room(size, to))?;
            return Some(self.copy::<Any>(instance, span, to));
        };
        let mut room = self.find_room(size + alignment.slack(), to)?;
        let (padding, span) =
            (room.take_at_most(alignment.padding_at(room.start())), room.take_at_most(size));
        self.destinations[which].undo(room);
        let survivor = self.copy::<Any>(instance, span, to);
        self.destinations[which].settle_without(padding.size(), padding.start(), self.space);
        Some(survivor)
    }

    fn find_room(&mut self, size: usize, to: Generation) -> Option<Span> {
        let Goal::Collect(promotion) = self.trace.goal else { unreachable!("a cycle copies nothing") };
        if size >= self.no_room_for || size > REGION_SIZE {
            return None;
        }
        let (is_old, no_holes) = (to == Generation::OLD, HoleLists::default());
        let holes = if is_old { &promotion.old_holes } else { &no_holes };
        let span =
            self.destinations[usize::from(is_old)].search(size, self.space, holes, (Account::Small, to));
        match &span {
            Some(span) if span.start().0.is_multiple_of(REGION_SIZE) => self.tally.count_serial(REGION_WORK),
            Some(_) => {}
            None => self.no_room_for = size,
        }
        span
    }
}

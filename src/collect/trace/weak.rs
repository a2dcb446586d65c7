//! Weak slots and ephemerons, as a trace meets them. One whose target has not been reached is noted in a set of places,
//! which takes no memory, and is visited again.

use std::sync::atomic::{Ordering::SeqCst, fence};

use super::survivor::survivor_of;
use super::tally::Left;
use super::terms::{Goal, Known, Mode, Unreached};
use super::waiters::Waiter;
use super::worker::Worker;
use crate::collect::work::Task;
use crate::object::{Edge, Lapse, ObjectRef};
use crate::space::{Action, Certainty, Generation, PLACE_SIZE};

impl Worker<'_> {
    pub fn is_unreached(&self, object: ObjectRef) -> bool {
        match self.mode {
            Mode::Cycle => self.space.is_old_and_unmarked(object.address()),
            _ => survivor_of(object, self.space).is_none(),
        }
    }

    /// Where `object` is to be found from now on, unless it is unreached.
    #[inline(always)]
    pub fn survivor(&self, object: ObjectRef) -> Option<ObjectRef> {
        match self.mode {
            Mode::Cycle => Some(object).filter(|&it| !self.is_unreached(it)),
            _ => survivor_of(object, self.space).map(|(survivor, _)| survivor),
        }
    }

    #[inline(always)]
    fn unreached_target<M: Known>(&self, edge: Edge) -> Option<ObjectRef> {
        let address = self.address_in(edge, edge.slot.load());
        let fate = self.fates.get(address)?;
        // SAFETY: an exact slot that points into the heap holds a reference.
        let target = unsafe { ObjectRef::at(address) };
        let is_unreached = match self.mode::<M>() {
            Mode::Cycle => fate.generation() == Generation::OLD && !self.space.is_marked(address),
            _ if fate.is(Action::Stay) => false,
            _ if fate.is_just(Action::Mark) => !self.space.marks.get(address),
            _ => self.is_unreached(target),
        };
        is_unreached.then_some(target)
    }

    /// Whether the target of a weak slot may yet be copied. That shows only in the object, which is not worth fetching twice.
    #[inline(always)]
    pub(super) fn is_undecided(&self, edge: Edge) -> bool {
        let fate = self.fates.of(edge.address(&self.trace.traits.encoding));
        fate.is(Action::Copy) && self.trace.unreached == Unreached::Defer
    }

    #[inline(never)]
    pub(super) fn visit_weak<M: Known>(&mut self, edge: Edge, lapse: Lapse, generation: Generation) {
        match self.unreached_target::<M>(edge) {
            None => self.trace::<M>(edge, generation),
            Some(_) if self.trace.unreached.clears(lapse) => lapse.carry_out(),
            Some(_) => self.defer(edge, Left::WEAK_SLOTS),
        }
    }

    #[inline(always)]
    pub(super) fn visit_ephemeron<M: Known>(
        &mut self,
        key: Edge,
        value: Edge,
        lapse: Lapse,
        generation: Generation,
    ) {
        match self.unreached_target::<M>(key) {
            None => {
                for edge in [key, value] {
                    self.trace::<M>(edge, generation);
                }
            }
            Some(_) if self.trace.unreached.clears(lapse) => lapse.carry_out(),
            // With no value to keep, it is only a weak slot, which needs no look until the trace is over.
            Some(dead_key) => match self.unreached_target::<M>(value) {
                None => self.defer(key, Left::WEAK_SLOTS),
                Some(value) => {
                    self.defer(key, Left::WEAK_SLOTS | Left::EPHEMERONS);
                    self.tally.left |= Left::UNMARKED_VALUES;
                    if !self.is_wary || self.space.certainty_of(value.address()) == Certainty::Object {
                        self.await_key(dead_key, value);
                    }
                }
            },
        }
    }

    #[inline(never)]
    pub(super) fn defer(&mut self, edge: Edge, kind: Left) {
        let space = self.space;
        // A cycle may have passed the object's other places by the time that it asks the host, or may not.
        let is_hosts = self.mode == Mode::Cycle && !self.holder.is_null();
        match self.place_of(if is_hosts { self.holder } else { edge.slot.address() }) {
            Some(place) if self.mode != Mode::Cycle => _ = space.deferred.add(place),
            Some(place) if space.old_fate_of(place).is_some() => {
                // A marker may be taking this place: either it sees the object's mark, or the place is left waiting.
                fence(SeqCst);
                self.tally.waiting += PLACE_SIZE * usize::from(space.cycle.waiting.add(place));
            }
            _ => self.tally.left |= Left::WEAK_ROOTS,
        }
        self.tally.left |= kind;
    }

    /// Keeps `value` alive if `key` is now, or with `Unreached::Await` later.
    pub fn depend(&mut self, key: ObjectRef, value: ObjectRef) {
        if !self.is_unreached(key) {
            self.reach(value);
        } else if self.is_unreached(value) {
            self.await_key(key, value);
        }
    }

    fn await_key(&mut self, key: ObjectRef, value: ObjectRef) {
        self.tally.left |= Left::UNMARKED_VALUES;
        if self.trace.unreached != Unreached::Await {
            return;
        }
        self.tally.count_serial(size_of::<Waiter>());
        if let Goal::MarkForCycle(notes) = self.trace.goal {
            self.tally.waiting += size_of::<Waiter>();
            // SAFETY: a cycle owns both, and clears the one as it resets the other.
            unsafe { notes.awaited.add(key, value, self.trace.shelves) };
        } else if !self.waiters.add(key, value, self.trace.shelves) {
            self.tally.left |= Left::UNAWAITED;
        }
    }

    /// Whether a cycle may have ephemerons that wait for `object`, or for its neighbours.
    #[inline(always)]
    pub(super) fn may_be_awaited<M: Known>(&self, object: ObjectRef) -> bool {
        self.mode::<M>() == Mode::Cycle
            && matches!(self.trace.goal, Goal::MarkForCycle(notes) if notes.awaited.has_keys_near(object))
    }

    #[cold]
    pub(super) fn reach_values_of(&mut self, key: ObjectRef) {
        if let Goal::MarkForCycle(notes) = self.trace.goal {
            // With no memory for a task, the ephemeron's place still stands for it.
            notes.awaited.values_of(key).for_each(|value| _ = self.stack.push(Task::found(value)));
        }
    }
}

//! Marking objects that lie all over the heap, without waiting for any.
//!
//! An object that stays in place need not be read when a slot leads to it. It is only *found*: it becomes a task unless the
//! bitmap has it. From the stack it goes into a queue while it is fetched, and from there into the loop of `nearby`.

use std::marker::PhantomData;
use std::sync::atomic::{Ordering::Acquire, fence};

use super::nearby::{Elsewhere, fetch_neighbours, mark_nearby};
use super::terms::{Known, Mode};
use super::worker::Worker;
use crate::collect::work::Task;
use crate::object::{Address, Edge, Instance, ObjectRef, Slot, WORD};
use crate::os::align_code;
use crate::space::{Action, Fate, REGION_SIZE};

impl Worker<'_> {
    /// For an object that is to be marked. The bitmap does not show those of runs, which are told apart when they are reached.
    #[inline(always)]
    pub(super) fn find(&mut self, object: ObjectRef) {
        // Pairs with the barrier's release, for a pinned object that has just been allocated.
        fence(Acquire);
        if !self.stack.push_if(!self.space.marks.get(object.address()), Task::found(object)) {
            self.overflow(Task::found(object));
        }
    }

    /// Returns the object whose turn has come.
    #[inline(always)]
    pub(super) fn send_for(&mut self, object: ObjectRef) -> Option<ObjectRef> {
        object.address().prefetch();
        Address::of(self.space.marks.block(object.address())).prefetch_to_write();
        self.ahead.halfway().copied().into_iter().for_each(fetch_neighbours);
        self.ahead.pass(object)
    }

    /// The next to be marked, unless another kind of task comes first.
    #[inline(always)]
    fn next_found(&mut self) -> Option<ObjectRef> {
        while let Some(task) = self.stack.peek(0) {
            let object = task.as_found()?;
            self.stack.pop();
            if let Some(due) = self.send_for(object) {
                return Some(due);
            }
        }
        self.ahead.hurry()
    }

    /// Scans `first`, which is marked and simple and has that `fate`, and goes on to others. Returns the bytes that it has marked.
    #[inline(never)]
    pub(super) fn mark_nearby<M: Known>(&mut self, first: Instance, fate: Fate) -> usize {
        align_code();
        let (marked, leaves) = mark_nearby::<M>(first, self.space, &mut Beyond::<M> { worker: self, fate, mode: PhantomData });
        self.tally.marked += marked;
        self.tally.work += marked;
        self.tally.outcome.leaves += leaves;
        marked
    }

    #[inline(never)]
    fn trace_later<M: Known>(&mut self, slot: Slot, target: Address, holders: Fate) {
        if self.fates.of(target).is(Action::Copy) && self.stack.push(Task::edge(Edge::plain(slot))) {
            target.prefetch_object();
        } else {
            self.trace::<M>(Edge::plain(slot), holders.generation());
        }
    }

    #[inline(never)]
    fn reach_now<M: Known>(&mut self, object: ObjectRef) {
        self.reach_as::<M>(object);
    }
}

/// All that lies beyond the region that the loop is in. The loop keeps to regions of one `fate`, between which no slot
/// needs a card or a note.
struct Beyond<'a, 'b, M> {
    worker: &'a mut Worker<'b>,
    fate: Fate,
    mode: PhantomData<M>,
}

impl<M: Known> Elsewhere for Beyond<'_, '_, M> {
    #[inline(always)]
    fn trace(&mut self, slot: Slot, target: Address) {
        if self.worker.fates.get(target) == Some(self.fate) {
            // SAFETY: an exact slot that points into the heap holds a reference.
            self.worker.find(unsafe { ObjectRef::at(target) });
        } else {
            self.worker.trace_later::<M>(slot, target, self.fate);
        }
    }

    #[inline(always)]
    fn reach(&mut self, object: ObjectRef) {
        self.worker.reach_now::<M>(object);
    }

    #[inline(always)]
    fn next(&mut self) -> Option<ObjectRef> {
        let worker = &mut *self.worker;
        let object = worker.next_found()?;
        // To a cycle a run has the same fate. A simple object there is at its start.
        let may_be_run = worker.mode::<M>() == Mode::Cycle && object.address().0 % REGION_SIZE == WORD;
        if worker.fates.of(object.address()) == self.fate && !may_be_run && !worker.may_be_awaited::<M>(object) {
            return Some(object);
        }
        worker.reach_now::<M>(object);
        None
    }
}

//! Marking objects that lie all over the heap, without waiting for any.
//!
//! An object that stays in place need not be read when a slot leads to it. It is only *found*, and becomes a task. Those are taken
//! in batches: the ones that are marked already are dropped, and the rest are fetched together for the loop of `nearby`.

use std::marker::PhantomData;
use std::sync::atomic::{Ordering::Acquire, fence};

use super::nearby::{Elsewhere, Marked, mark_nearby, simple_slots};
use super::terms::{Known, Mode};
use super::worker::Worker;
use crate::collect::work::Task;
use crate::object::{Address, Edge, Instance, ObjectRef, Slot, WORD, ones};
use crate::os::cpu::align_code;
use crate::space::{Action, Fate, REGION_SIZE};

/// A wait for memory is spread over this many objects.
const BATCH: usize = 48;

/// Found objects that have left the stack, and have been fetched.
pub(super) struct Batch {
    objects: [Option<ObjectRef>; BATCH],
    length: usize,
    /// About how many tasks have been on the stack since the last batch.
    sieved: usize,
}

impl Batch {
    pub fn new() -> Self {
        Self { objects: [None; BATCH], length: 0, sieved: 0 }
    }

    #[inline(always)]
    pub fn pop(&mut self) -> Option<ObjectRef> {
        let last = *self.objects.get(self.length.wrapping_sub(1))?;
        self.length -= 1;
        last
    }
}

impl Worker<'_> {
    /// For an object that is to be marked.
    #[inline(always)]
    pub(super) fn find(&mut self, object: ObjectRef) {
        self.push(Task::found(object));
    }

    /// The next to be marked, unless another kind of task comes first.
    #[inline(always)]
    pub(super) fn next_found(&mut self) -> Option<ObjectRef> {
        self.batch.pop().or_else(|| self.stack.peek(0)?.as_found().and_then(|_| self.next_batch()))
    }

    /// Each step is a short loop of its own, since the processor looks only so far ahead for misses to overlap. Each line takes
    /// the place of another that could be on its way, so none is fetched on a guess.
    #[inline(never)]
    fn next_batch(&mut self) -> Option<ObjectRef> {
        let (marks, batch) = (&self.space.marks, &mut self.batch);
        // The bitmap does not show the objects of runs, which are told apart when they are reached.
        self.stack.sieve(batch.sieved, |task| task.as_found().is_none_or(|it| !marks.get(it.address())));
        while batch.length < BATCH
            && let Some(object) = self.stack.peek(0).and_then(Task::as_found)
        {
            self.stack.pop();
            object.address().prefetch();
            batch.objects[batch.length] = Some(object);
            batch.length += 1;
        }
        batch.sieved = self.stack.depth();
        // Pairs with the barrier's release, for an object that has just been born old.
        fence(Acquire);
        let objects = &mut batch.objects[..batch.length];
        if objects.len() > 1 {
            let mut holders = 0;
            for object in objects.iter().flatten() {
                Address::of(marks.block(object.address())).prefetch_to_write();
            }
            for (index, object) in objects.iter().flatten().enumerate() {
                match simple_slots(*object).map(|mut slots| slots.next_back()) {
                    Some(Some(last)) => {
                        last.address().prefetch();
                        holders |= 1 << index;
                    }
                    Some(None) => {}
                    None => object.address().prefetch_object(),
                }
            }
            ones(holders).filter_map(|index| objects[index]).for_each(fetch_neighbours);
            objects.reverse();
        }
        batch.pop()
    }

    /// Scans `first`, which is marked and simple and has that `fate`, and goes on to others. Returns the bytes that it has marked.
    #[inline(never)]
    pub(super) fn mark_nearby<M: Known>(&mut self, first: Instance, fate: Fate) -> usize {
        align_code();
        let Marked { all: marked, leaves } =
            mark_nearby::<M>(first, self.space, &mut Beyond::<M> { worker: self, fate, mode: PhantomData });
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

/// Sends for what a simple object refers to in its own region, which the loop would wait for.
#[inline(always)]
fn fetch_neighbours(object: ObjectRef) {
    for target in simple_slots(object).into_iter().flatten().map(|slot| Address(slot.load())) {
        let is_near = (target.0 ^ object.address().0) < REGION_SIZE;
        std::hint::select_unpredictable(is_near, target, object.address()).prefetch();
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
    #[inline(never)]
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

    #[inline(never)]
    fn next(&mut self) -> Option<ObjectRef> {
        let worker = &mut *self.worker;
        let object = worker.next_found()?;
        // To a cycle a run has the same fate. A simple object there is at its start.
        let may_be_run = worker.mode::<M>() == Mode::Cycle && object.address().0 % REGION_SIZE == WORD;
        if worker.fates.of(object.address()) == self.fate
            && !may_be_run
            && !worker.may_be_awaited::<M>(object)
        {
            return Some(object);
        }
        worker.reach_now::<M>(object);
        None
    }
}

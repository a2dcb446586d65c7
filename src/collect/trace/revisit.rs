//! Coming back to the objects in a set of places, such as the cards.
//!
//! They are found through a bitmap, which must not change meanwhile. So while other workers are at it too, a pass that
//! could copy or mark only gathers tasks for the trace that follows.

use std::ops::Range;
use std::sync::atomic::{Ordering::SeqCst, fence};

use super::lookahead::Lookahead;
use super::tally::Left;
use super::terms::{Any, Mode};
use super::worker::Worker;
use crate::collect::work::{Bag, Slice, Task};
use crate::object::{Address, Edge, Grip, Instance, LINE_SIZE, MIN_OBJECT_SIZE, ObjectRef, Visitor, WORD};
use crate::space::{Action, FateMap, Generation, PLACE_SIZE, Places};

/// A worker leaves no more tasks than this before they are traced: they can outnumber the survivors by far.
const MAX_GATHERED: usize = 1 << 18;
/// It takes chunks until they have this many bytes of places, so that it can fetch ahead where they are sparse.
const STEP_BYTES: usize = 16 << 10;
/// The bytes of a stretch of places that are fetched ahead. The processor foresees the rest.
const MAX_FETCHED: usize = 2 * PLACE_SIZE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pass {
    /// Gather the slots that refer to a young object.
    GatherCards,
    Gather,
    /// Trace them on the spot: no target is left to reach, or the worker is alone.
    Scan,
}

impl<'a> Worker<'a> {
    /// Takes some `chunks` of `places`. Returns false if there are no more, or its tasks must be traced first.
    pub fn revisit(&mut self, places: &Places, chunks: &Bag, pass: Pass) -> bool {
        let space = self.space;
        let young = self.trace.stopped.filter(|_| pass == Pass::GatherCards).map(|it| space.young_fates(it));
        let gathered = (pass != Pass::Scan).then(|| young.unwrap_or(self.fates));
        self.is_at_cards = pass == Pass::GatherCards;
        let bytes = self.take_windows(places, chunks, |worker, window| {
            worker.tally.work += window.end - window.start;
            worker.revisit_window(window, gathered);
        });
        if pass == Pass::GatherCards {
            self.tally.outcome.cards += bytes / PLACE_SIZE;
        }
        bytes >= STEP_BYTES && self.gathered < MAX_GATHERED
    }

    /// The same for a cycle. It puts back the places that it comes to once it `is_over`.
    pub fn rescan(&mut self, places: &Places, chunks: &Bag, is_over: &dyn Fn(&Worker) -> bool) {
        let usual = std::mem::replace(&mut self.expects_marked, true);
        self.take_windows(places, chunks, |worker, window| {
            if is_over(worker) {
                return places.add_range(window);
            }
            worker.tally.work += window.end - window.start;
            worker.revisit_window(window, None);
        });
        self.expects_marked = usual;
    }

    /// Returns the bytes of those that it has taken.
    #[inline(always)]
    fn take_windows(
        &mut self,
        places: &Places,
        chunks: &Bag,
        mut visit: impl FnMut(&mut Self, Range<Address>),
    ) -> usize {
        let (space, mut ahead, mut bytes) = (self.space, Lookahead::new(), 0);
        let is_cycle = self.mode == Mode::Cycle;
        while bytes < STEP_BYTES
            && let Some(chunk) = chunks.take_first(|left| places.find_chunk(left))
        {
            places.take(chunk, |window| {
                bytes += window.end - window.start;
                let fetched = window.start.0..window.end.0.min(window.start.0 + MAX_FETCHED);
                fetched.step_by(LINE_SIZE).for_each(|line| Address(line).prefetch());
                if is_cycle {
                    space.marks.prefetch(window.start);
                }
                Address::of(space.live.block(window.start)).prefetch();
                ahead.pass(window).into_iter().for_each(|due| visit(self, due));
            });
        }
        ahead.rest().for_each(|window| visit(self, window));
        bytes
    }

    /// The next pass asks the host anew about each object.
    pub fn begin_revisits(&mut self) {
        (self.last_asked, self.gathered) = (Address::NULL, 0);
    }

    /// With `gathered`, it gathers the slots that refer to those regions.
    #[inline(never)]
    pub fn revisit_window(&mut self, window: Range<Address>, gathered: Option<FateMap>) {
        let (space, region) = (self.space, self.space.region_of(window.start));
        if self.mode == Mode::Cycle {
            // Pairs with the fences in `overflow` and `defer`.
            fence(SeqCst);
            return region
                .for_each_marked_in(window.clone(), |it| self.revisit_object(it.instance(), &window, None));
        }
        let (fate, survivors) = (region.fate(), self.survivors_in(region));
        if !fate.is(Action::Relocate) {
            region.for_each_object_in(window.clone(), survivors, |object| {
                if fate.is(Action::Stay) || space.is_marked(object.address()) {
                    self.revisit_object(
                        object.instance(),
                        &window,
                        gathered.map(|it| (it, fate.generation())),
                    );
                }
            });
        }
    }

    #[inline(always)]
    fn revisit_object(
        &mut self,
        instance: Instance,
        window: &Range<Address>,
        gathered: Option<(FateMap, Generation)>,
    ) {
        let (traits, scanning) = (self.trace.traits, self.trace.traits.scanning_of(instance.ty()));
        let grip = traits.grip_of(instance.ty());
        let is_whole = || window.start <= instance.body().start && instance.body().end <= window.end;
        match gathered {
            _ if !instance.ty().needs_scanning() => {}
            Some((fates, generation)) if grip == Grip::Lone => {
                traits.scan(instance, Some(window.clone()), Gatherer { worker: self, fates, generation });
            }
            Some(_) if self.is_at_cards && grip != Grip::Joint => self.put_off(instance, window, grip),
            None if scanning <= self.scanning && !traits.calls_host(instance.ty()) => {
                self.scan_window(instance, Some(window.clone()))
            }
            None if self.scanner.is_some() && is_whole() => {
                self.scan_slice::<Any>(instance, Slice::covering(instance.body()))
            }
            _ => self.leave_slices(instance, window),
        }
    }

    /// Most of what its weak slots refer to will have been reached by then, or never will be. That saves a pass.
    #[inline(never)]
    fn put_off(&mut self, instance: Instance, window: &Range<Address>, grip: Grip) {
        let body = instance.body();
        let part = window.start.max(body.start)..window.end.min(body.end);
        if !part.is_empty() {
            // It is counted when it is read.
            self.tally.work -= part.end - part.start;
            self.space.deferred.add_range(part);
            self.tally.left |=
                if grip == Grip::Weak { Left::WEAK_SLOTS } else { Left::WEAK_SLOTS | Left::EPHEMERONS };
        }
    }

    /// The host is asked once about an object, with its first slice. A collection runs that after the pass, since it reports
    /// slots in all the object's places, and one that it added any sooner might yet be taken.
    #[inline(never)]
    fn leave_slices(&mut self, instance: Instance, window: &Range<Address>) {
        let body = instance.body();
        let part = window.start.max(body.start)..window.end.min(body.end);
        let is_new = self.trace.traits.calls_host(instance.ty())
            && std::mem::replace(&mut self.last_asked, body.start) != body.start;
        if is_new && part.start > body.start {
            self.leave_slice(instance, Slice::covering(body.start..body.start + WORD));
        }
        if !part.is_empty() {
            self.leave_slice(instance, Slice::covering(part));
        }
    }

    fn leave_slice(&mut self, instance: Instance, slice: Slice) {
        match self.mode {
            Mode::Cycle => self.scan_slice::<Any>(instance, slice),
            _ => self.gather(Task::slice(slice)),
        }
    }

    #[inline(always)]
    fn gather(&mut self, task: Task) {
        self.gathered += 1;
        self.push(task);
    }

    /// Scans a young object for a cycle, leaving no task that would have to follow its move. Returns whether the leader
    /// is to ask the host about it.
    pub fn scan_young(&mut self, object: ObjectRef) -> bool {
        let instance = object.instance();
        self.tally.work += if instance.ty().needs_scanning() { instance.size() } else { MIN_OBJECT_SIZE };
        self.scan_window(instance, None);
        self.trace.traits.calls_host(instance.ty())
    }

    pub fn ask_host_about_young(&mut self, object: ObjectRef) {
        if self.trace.traits.calls_host(object.ty()) {
            self.tally.work += object.size();
            self.ask_host::<Any>(object.instance(), Generation::NURSERY);
        }
    }
}

/// Leaves a task for each slot that has yet to be traced, and keeps the cards of the others.
struct Gatherer<'a, 'b> {
    worker: &'a mut Worker<'b>,
    /// Covers all targets that matter.
    fates: FateMap<'a>,
    generation: Generation,
}

impl Visitor for Gatherer<'_, '_> {
    #[inline(always)]
    fn may_matter(&self, word: usize) -> bool {
        self.fates.get(self.worker.trace.traits.encoding.as_pointer(word) - WORD).is_some()
    }

    #[inline(always)]
    fn strong(&mut self, edge: Edge) {
        let (space, address) = (self.worker.space, edge.address(&self.worker.trace.traits.encoding));
        let Some(fate) = self.fates.get(address).filter(|fate| !fate.is_settled()) else { return };
        if !(fate.is(Action::Stay) || fate.is_just(Action::Mark) && space.marks.get(address)) {
            self.worker.gather(Task::edge(edge));
        } else if fate.generation() < self.generation {
            space.cards.add(edge.slot.address());
        }
    }
}

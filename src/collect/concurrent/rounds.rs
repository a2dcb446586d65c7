//! What a pause does for a cycle, within its slice: the marking that needs a pause, beginning the next round, and trying to
//! get through that round there and then. If it does, the marks are complete. If not, the markers go on from there.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::limit::Limit;
use super::marking::{Marking, TASKS};
use crate::collect::trace::{Crew, Left, Scene, Unreached, Worker};
use crate::collect::work::Bag;
use crate::handles::{Handle, HandleKind, Scope};
use crate::host::RootPass;
use crate::pacing::{Advance, Evacuation, Help, Slice};
use crate::space::{Places, Promotion};

impl Marking {
    /// Begins the first round. A pause that `marks_all` goes on to do all of it.
    pub fn start(
        &self,
        scene: Scene,
        help: Help,
        evacuation: Evacuation,
        promotion: &Promotion,
        marks_all: bool,
    ) {
        self.choose_candidates(scene.scanner.stopped, evacuation, promotion);
        self.searches.all_handles.refill(0..self.handles.groups_with(HandleKind::IN_USE));
        let limit = Limit::new(Slice::ENDLESS, scene.meter.started);
        self.with_crew(scene, help, |crew| {
            self.begin_round(crew);
            self.scan_roots(crew);
            if marks_all {
                self.mark_all(&mut crew.leader, &limit);
            }
        });
    }

    /// Comes after a young collection. Only a pause that `may_end` the cycle tries to complete the marks.
    pub fn advance(&self, scene: Scene, help: Help, slice: Slice, may_end: bool) -> Advance {
        let (mut limit, mut advance) = (Limit::new(slice, scene.meter.started), Advance::default());
        self.with_crew(scene, help, |crew| {
            let (is_done, work) = self.count(&mut crew.leader, |it| self.mark_what_needs_a_pause(it, &limit));
            advance.pause_work = (!is_done).then_some(work);
            let is_round_over = is_done && crew.leader.stack.is_empty() && self.has_searched_all();
            if !is_round_over && slice != Slice::ENDLESS {
                return;
            }
            let (waiting, marked) = (self.progress().waiting, crew.leader.tally.marked);
            if self.counters.round.fetch_add(1, Relaxed) == 0 {
                self.counters.first_round_work.store(self.progress().work, Relaxed);
                self.counters.first_round_marked.store(self.progress().marked, Relaxed);
            }
            let grey = self.begin_round(crew);
            advance.backlog = Some(grey + waiting);
            limit.excuse(crew, |crew| self.scan_roots(crew));
            // Each round costs a look at the dying, so as much again is well spent on making this the last.
            if may_end && grey <= slice.most.saturating_add(waiting) {
                let before = crew.own_work();
                limit.allow_for_dying(waiting);
                advance.is_complete = self.complete(crew, &mut limit, waiting, marked);
                advance.queued_for_finalization = crew.leader.tally.outcome.queued_for_finalization;
                self.has_weak_roots.store(crew.has(Left::WEAK_ROOTS), Relaxed);
                crew.count_dying(before, limit.for_dying);
            }
        });
        advance
    }

    pub(super) fn with_crew<'a, 'm>(
        &'a self,
        scene: Scene<'a, 'm>,
        help: Help,
        work: impl FnOnce(&mut Crew<'a, 'm>),
    ) {
        let Scene { scanner, helpers, meter, .. } = scene;
        let mut crew = Crew::new(self.trace(Some(scanner.stopped)), scanner, helpers, help, meter);
        work(&mut crew);
        self.count(&mut crew.leader, Worker::rest);
        crew.meter_work(false);
    }

    /// Returns the bytes that have become grey.
    fn begin_round(&self, crew: &mut Crew) -> usize {
        let grey = self.space.absorb_watch(crew.stopped());
        self.search_all(&self.space.cycle.grey, &self.searches.grey);
        self.look_again(crew);
        self.searches.conditional_handles.refill(0..self.handles.groups_with(&[HandleKind::Conditional]));
        self.counters.last_asked.store(0, Relaxed);
        grey
    }

    fn search_all(&self, places: &Places, chunks: &Bag) {
        chunks.refill(places.chunks_below(self.space.frontier()));
    }

    /// The same, if there is anything to find.
    fn search_if_any(&self, places: &Places, chunks: &Bag) -> bool {
        let all = places.chunks_below(self.space.frontier());
        places.find_chunk(all.clone()).map(|first| chunks.refill(first..all.end)).is_some()
    }

    /// Has the markers look at all that is waiting.
    fn look_again(&self, crew: &mut Crew) {
        self.counters.looks.fetch_add(1, Relaxed);
        crew.leader.trace.unreached = self.unreached();
        self.searches.pending_handles.refill(0..self.handles.groups_with(HandleKind::IN_USE));
        self.search_all(&self.space.cycle.waiting, &self.searches.waiting);
        self.counters.waiting.store(0, Relaxed);
    }

    /// Visits the host's roots, and the young objects, which a cycle takes to be alive.
    fn scan_roots(&self, crew: &mut Crew) {
        let (host, stopped) = (crew.host(), crew.stopped());
        let usual = std::mem::replace(&mut crew.leader.trace.unreached, Unreached::Defer);
        crew.at_host_roots(|crew| host.scan_pins(stopped, 2, crew));
        self.scan_exact_roots(crew);
        crew.leader.trace.unreached = usual;
    }

    pub(super) fn scan_exact_roots(&self, crew: &mut Crew) {
        let (host, stopped) = (crew.host(), crew.stopped());
        crew.at_host_roots(|crew| host.scan_roots(stopped, RootPass::Trace, 2, crew));
        let (young, needs_host) = (self.space.young_regions(stopped), AtomicBool::new(false));
        crew.for_each(young.count(), 4, |marker, part| {
            for region in young.part(part) {
                region.for_each_object(stopped, |object| {
                    if marker.scan_young(object) && !needs_host.load(Relaxed) {
                        needs_host.store(true, Relaxed);
                    }
                });
            }
        });
        for region in young.iter().filter(|_| needs_host.load(Relaxed)) {
            region.for_each_object(stopped, |object| crew.leader.ask_host_about_young(object));
        }
    }

    /// Has the host judge a group of conditional handles, so that the last pause need ask only about the dying.
    fn ask_about_handles(&self, marker: &mut Worker) -> bool {
        let (handles, scope) = (&*self.handles, Scope::Pending);
        let group = self.searches.conditional_handles.take_first(|left| handles.find_group(left, scope));
        group.inspect(|&group| marker.reach_conditional((handles, scope), group..group + 1)).is_some()
    }

    /// Scans the objects that need a pause, and what they lead to. Like the next two, it returns whether it has got through.
    fn mark_what_needs_a_pause(&self, marker: &mut Worker, limit: &Limit) -> bool {
        while marker.drain(TASKS) || marker.stack.refill_as_leader() || self.ask_about_handles(marker) {
            if limit.is_reached(marker) {
                return false;
            }
        }
        true
    }

    /// Does the rest of the round.
    fn mark_all(&self, marker: &mut Worker, limit: &Limit) -> bool {
        let mark = |marker: &mut Worker| {
            // Tasks that found no memory have become grey places.
            while self.step(marker, &|it| limit.is_reached(it))
                || self.search_if_any(&self.space.cycle.grey, &self.searches.grey)
            {
                if limit.is_reached(marker) {
                    return false;
                }
            }
            true
        };
        self.count(marker, mark).0
    }

    /// Marks all that is reachable, with the values of the ephemerons whose keys are. The crew had marked `before` bytes
    /// when it began to look at those.
    fn mark_with_ephemerons(&self, crew: &mut Crew, limit: &mut Limit, mut before: usize) -> bool {
        while self.mark_all(&mut crew.leader, limit) {
            crew.reach_conditional((&self.handles, Scope::Pending));
            if !self.mark_all(&mut crew.leader, limit) {
                break;
            } else if !crew.take(Left::UNMARKED_VALUES) || crew.leader.tally.marked == before {
                return true;
            }
            before = self.look_again_now(crew, limit);
        }
        false
    }

    /// Also at what no place stands for. Returns what the crew had marked before.
    fn look_again_now(&self, crew: &mut Crew, limit: &mut Limit) -> usize {
        let before = crew.leader.tally.marked;
        self.look_again(crew);
        limit.allow_look();
        if crew.has(Left::WEAK_ROOTS) {
            limit.excuse(crew, |crew| self.scan_exact_roots(crew));
        }
        before
    }

    /// Whether the round is all that was left of the cycle: the roots have been scanned in this pause, no task, grey place or
    /// changed handle is left, and nothing was marked during the last look at the ephemerons.
    ///
    /// What the finalization queue then keeps alive may be any amount, so it is marked like the rest, and perhaps in later rounds.
    /// But the program must not run while it could bring a dead object back, since that may refer to one that is queued.
    fn complete(&self, crew: &mut Crew, limit: &mut Limit, waiting: usize, before: usize) -> bool {
        limit.expect_looks(waiting);
        limit.allow_look();
        if !self.mark_with_ephemerons(crew, limit, before) {
            return false;
        }
        let mut has_queued = false;
        limit.for_dying += limit.excuse(crew, |crew| has_queued = self.queue_finalizers(crew));
        !has_queued || {
            let (marked, queued) =
                (self.progress().marked, crew.leader.tally.outcome.queued_for_finalization);
            _ = self.counters.strongly_marked.compare_exchange(0, marked.max(1), Relaxed, Relaxed);
            limit.expect_looks(waiting.saturating_sub(queued * size_of::<Handle>()));
            let before = self.look_again_now(crew, limit);
            self.mark_with_ephemerons(crew, limit, before) || self.finish_if_exposed(crew, limit)
        }
    }

    fn finish_if_exposed(&self, crew: &mut Crew, limit: &mut Limit) -> bool {
        let (mut endless, mut is_done) = (Limit::new(Slice::ENDLESS, Instant::now()), false);
        limit.for_dying += limit.excuse(crew, |crew| {
            if crew.exposes_unreached((&self.handles, Scope::Pending)) {
                // The last look may have been cut short.
                let before = self.look_again_now(crew, &mut endless);
                is_done = self.mark_with_ephemerons(crew, &mut endless, before);
            }
        });
        is_done
    }
}

//! The workers of a pause, as its stages use them.
//!
//! The leader begins each bag of tasks alone, and calls the helpers once that pays. A bag is done when all who have come
//! have left, so each stage sees all that the last one wrote.

use std::ops::Range;
use std::time::{Duration, Instant};

use super::revisit::Pass;
use super::tally::{Left, Tally};
use super::terms::{Mode, Trace, Unreached};
use super::waiters::Waiters;
use super::worker::Worker;
use crate::collect::work::{Bag, Helpers};
use crate::handles::{Handle, HandleKind, Handles, Scope};
use crate::host::{Host, Scanner, Source, Stopped};
use crate::object::{Address, Edge, Lapse, RootScan, Runs, SLOT_GRAIN, Visitor};
use crate::os::{Lock, lock, rank};
use crate::pacing::Help;
use crate::report::{HostWork, Meter, Stage, Track};
use crate::space::{Fate, Places, Region, Regions, Space};

/// Between these many tasks a worker sees to it that others have something to steal.
const STEPS: usize = 64;
/// The regions that make one task, and the work of looking at one.
pub const REGION_GRAIN: usize = 32;
/// How long a leader that leaves all work to its helpers waits for the first of them to begin.
const HELPERS_START: Duration = Duration::from_millis(250);
const REGION_WORK: usize = 64;

/// Does some of a stage's work. Returns false if there is none left for this worker.
type Step<'s, 'a> = &'s (dyn Fn(&mut Worker<'a>) -> bool + Sync);

/// The regions of one task.
type Batch<'s, 'a> = &'s mut dyn Iterator<Item = Region<'a>>;

/// What any work in a pause needs. The allocation contexts have been retired, and the markers halted.
pub struct Scene<'a, 'm> {
    pub space: &'a Space,
    pub handles: &'a Handles,
    pub scanner: Scanner<'a>,
    pub helpers: &'a Helpers,
    pub meter: &'a mut Meter<'m>,
}

impl<'m> Scene<'_, 'm> {
    pub fn again(&mut self) -> Scene<'_, 'm> {
        Scene { meter: self.meter, ..*self }
    }
}

pub struct Crew<'a, 'm> {
    /// Its tally takes in those of the helpers.
    pub leader: Worker<'a>,
    host: &'a dyn Host,
    helpers: &'a Helpers,
    help: Help,
    /// What follows can be done by only one worker.
    is_alone: bool,
    meter: &'a mut Meter<'m>,
    /// The work that the meter has been told of.
    metered: usize,
    /// The survivors that the host has been told of.
    weighed: usize,
}

impl<'a, 'm> Crew<'a, 'm> {
    #[inline(always)]
    pub fn new(
        trace: Trace<'a>,
        scanner: Scanner<'a>,
        helpers: &'a Helpers,
        help: Help,
        meter: &'a mut Meter<'m>,
    ) -> Self {
        let help = if helpers.count == 0 { Help::None } else { help };
        let (leader, host) = (Worker::new(trace, 0, Some(scanner)), scanner.host);
        Self { leader, host, helpers, help, is_alone: false, meter, metered: 0, weighed: 0 }
    }

    pub fn host(&self) -> &'a dyn Host {
        self.host
    }

    pub fn stopped(&self) -> Stopped<'a> {
        self.leader.trace.stopped.expect("a crew works in a pause")
    }

    pub fn enter(&mut self, stage: Stage) {
        self.meter_work(false);
        self.meter.enter(stage);
    }

    /// Counts `work` for another stage than the present one.
    pub fn within(&mut self, stage: Stage, work: impl FnOnce(&mut Self)) {
        let present = self.meter.stage();
        self.enter(stage);
        work(self);
        self.enter(present);
    }

    pub fn meter_work(&mut self, was_shared: bool) {
        let (tally, cost) = (&mut self.leader.tally, &mut self.meter.cost);
        let work = tally.all_work() - std::mem::replace(&mut self.metered, tally.all_work());
        let serial_work = std::mem::take(&mut tally.serial_work);
        cost.work += work;
        cost.serial_work += if was_shared { serial_work.min(work) } else { work };
    }

    /// Runs `scan`, and counts its work as that of the host's roots, which no pause can put off.
    pub fn at_host_roots(&mut self, scan: impl FnOnce(&mut Self)) {
        let before = self.leader.tally.all_work();
        self.leader.space.spans.time_host(HostWork::Roots, || scan(self));
        self.meter.cost.root_work += self.leader.tally.all_work() - before;
    }

    /// The work so far, apart from that of the host's roots in this stage.
    pub fn own_work(&self) -> usize {
        self.leader.tally.all_work().wrapping_sub(self.meter.cost.root_work)
    }

    /// Counts up to `most` of the work since `own_work` was `before` as that of what a cycle has found dead.
    pub fn count_dying(&mut self, before: usize, most: usize) {
        self.meter.cost.dying_work += self.own_work().wrapping_sub(before).min(most);
    }

    fn wants_help(&self) -> bool {
        !self.is_alone && self.help.is_due_after(self.leader.tally.all_work())
    }

    /// Runs `work` with no helper.
    pub fn alone(&mut self, work: impl FnOnce(&mut Self)) {
        let was_alone = std::mem::replace(&mut self.is_alone, true);
        work(self);
        self.is_alone = was_alone;
    }

    /// Takes steps until there are none, on all workers from when the leader `has_spare`. Returns false if one has found
    /// no room for a copy, and then the leader is alone from now on.
    fn share(&mut self, has_spare: impl Fn(&Worker) -> bool, step: Step<'_, 'a>) -> bool {
        self.meter_work(false);
        let started = (!self.is_alone).then(Instant::now);
        loop {
            if self.wants_help() && has_spare(&self.leader) {
                break self.run_with_helpers(step);
            } else if !step(&mut self.leader) {
                break;
            }
        }
        self.meter_work(started.is_some());
        started.into_iter().for_each(|started| self.meter.count_shared_time(started));
        let had_room = !self.take(Left::UNCOPIED);
        self.is_alone |= !had_room;
        had_room
    }

    #[inline(never)]
    fn run_with_helpers(&mut self, step: Step<'_, 'a>) {
        let (trace, name, leader) = (self.leader.trace, self.meter.stage_name(), &mut self.leader);
        let total = Lock::<(Tally, Waiters), { rank::WORKER }>::default();
        let help = |number| {
            trace.space.spans.record(Track::Helper(number), name, || {
                let mut worker = Worker::new(trace, number, None);
                while step(&mut worker) {}
                worker.rest();
                let (work, (total, waiters)) = (worker.tally.all_work(), &mut *lock(&total));
                let helpers = total.outcome.helpers + usize::from(work != 0);
                total.add(&worker.tally);
                waiters.adopt(&mut worker.waiters);
                total.outcome.helpers = helpers;
                work
            });
        };
        let mode = leader.mode;
        leader.mode = if mode == Mode::Alone { Mode::Shared } else { mode };
        self.helpers.run(&help, || while step(leader) {});
        leader.mode = mode;
        leader.stack.rejoin();
        let (tally, mut waiters) = total.into_inner();
        leader.tally.add(&tally);
        leader.waiters.adopt(&mut waiters);
    }

    /// Whether any worker has left any of that undone.
    pub fn has(&self, left: Left) -> bool {
        self.leader.tally.left.intersects(left)
    }

    /// The same, and the caller sees to it.
    pub fn take(&mut self, left: Left) -> bool {
        let had = self.has(left);
        self.leader.tally.left.remove(left);
        had
    }

    /// Has some worker do `task` for each `grain` of the numbers below `count`. If it copies, it may be done again.
    pub fn for_each(
        &mut self,
        count: usize,
        grain: usize,
        task: impl Fn(&mut Worker<'a>, Range<usize>) + Sync,
    ) {
        if count <= grain {
            return task(&mut self.leader, 0..count);
        }
        let bag = Bag::new(0..count);
        let step = |worker: &mut Worker<'a>| bag.take(grain).map(|part| task(worker, part)).is_some();
        while !self.share(|_| bag.left().len() > grain, &step) {
            bag.refill(0..count);
        }
    }

    /// The same for a light task on each of some regions. A few take less time than waking a helper.
    pub fn for_each_of(
        &mut self,
        regions: Regions<'a>,
        task: impl Fn(&mut Worker<'a>, Batch<'_, 'a>) + Sync,
    ) {
        let is_few = regions.count() <= 8 * REGION_GRAIN && self.help != Help::Always;
        self.for_each(regions.count(), if is_few { usize::MAX } else { REGION_GRAIN }, |worker, part| {
            worker.tally.work += part.len() * REGION_WORK;
            task(worker, &mut regions.part(part));
        });
    }

    /// The same for all regions in use, from the lowest up.
    pub fn for_each_region(&mut self, task: impl Fn(&mut Worker<'a>, Batch<'_, 'a>) + Sync) {
        let (space, count) = (self.leader.space, self.leader.space.region_count());
        self.for_each(count, REGION_GRAIN, |worker, part| {
            worker.tally.work += part.len() * REGION_WORK;
            task(worker, &mut space.regions_in_use_at(part));
        });
    }

    /// The same for those whose fate is wanted, which takes no look at the others.
    pub fn for_each_fated(
        &mut self,
        is_wanted: impl Fn(Fate) -> bool + Sync,
        task: impl Fn(&mut Worker<'a>, Batch<'_, 'a>) + Sync,
    ) {
        let (space, count) = (self.leader.space, self.leader.space.region_count());
        self.for_each(count, REGION_GRAIN, |worker, part| {
            worker.tally.work += part.len();
            task(worker, &mut space.regions_at(part).filter(|region| is_wanted(region.fate())));
        });
    }

    /// The same for the groups of the handle table.
    #[inline(always)]
    pub fn for_each_group(&mut self, groups: usize, task: impl Fn(&mut Worker<'a>, Range<usize>) + Sync) {
        if groups != 0 {
            self.for_each(groups, groups.div_ceil(256), task);
        }
    }

    #[inline(always)]
    pub fn for_each_handle(
        &mut self,
        (handles, scope): (&Handles, Scope),
        kinds: &[HandleKind],
        visit: impl Fn(&mut Worker<'a>, &Handle) + Sync,
    ) {
        self.for_each_group(handles.groups_with(kinds), |worker, groups| {
            let visited = handles.visit(groups, scope, kinds, |handle| visit(worker, handle));
            worker.count_handles(visited);
        });
    }

    /// Empties `places`, and visits the survivors there. What that leaves to trace is the caller's.
    pub fn revisit(&mut self, places: &Places, pass: Pass) {
        let chunks = Bag::new(places.chunks_below(self.leader.space.frontier()));
        while let Some(first) = places.find_chunk(chunks.left()) {
            chunks.refill(first..chunks.left().end);
            self.leader.begin_revisits();
            self.share(|_| !chunks.left().is_empty(), &|worker| worker.revisit(places, &chunks, pass));
            if !chunks.left().is_empty() {
                self.drain();
            }
        }
    }

    /// Does all the tasks that there are, and those that they lead to.
    fn drain(&mut self) {
        if self.is_alone || self.leader.stack.is_empty() {
            while self.leader.drain(4 * STEPS) || self.leader.stack.refill() {}
            return;
        }
        let defers = self.help == Help::Always && self.wants_help();
        if defers {
            self.leader.stack.flush();
        }
        let (helpers, since) = (self.helpers, defers.then(Instant::now));
        let expects_help =
            || since.is_some_and(|since| helpers.have_begun() || since.elapsed() < HELPERS_START);
        self.share(|leader| !leader.stack.has_all_there_is(), &|worker| {
            let (is_shared, had_all) = (worker.mode == Mode::Shared, worker.stack.has_all_there_is());
            if is_shared && worker.scanner.is_some() && expects_help() && worker.stack.awaits_thief() {
                return true;
            }
            let before = worker.tally.all_work();
            let has_more = worker.drain(if is_shared { STEPS } else { 4 * STEPS });
            if had_all && worker.stack.has_all_there_is() {
                worker.tally.serial_work += worker.tally.all_work() - before;
            }
            if !is_shared {
                return has_more || worker.stack.refill();
            }
            worker.stack.share();
            has_more || worker.stack.await_refill(|| false)
        });
    }

    /// Scans until all that has been reached has been scanned.
    pub fn trace(&mut self) {
        self.drain();
        while self.take(Left::UNSCANNED) {
            self.alone(|crew| {
                crew.revisit(&crew.leader.space.unscanned, Pass::Scan);
                crew.drain();
            });
        }
    }

    /// If the host wants to know, traces and tells it what has survived since the last such call. Returns the bytes that this
    /// trace has reached.
    pub fn weigh(&mut self, source: Source) -> usize {
        if !self.host.weighs_sources() {
            return 0;
        }
        let before = self.leader.tally.reached();
        self.within(Stage::Trace, Self::trace);
        let reached = self.leader.tally.reached();
        self.host.traced(source, reached - std::mem::replace(&mut self.weighed, reached));
        reached - before
    }

    /// Traces until every ephemeron with a live key has a live value. `pass` is to visit those that are left.
    pub fn trace_ephemerons(&mut self, pass: impl Fn(&mut Self)) {
        loop {
            let before = self.leader.tally.reached();
            self.leader.trace.unreached = Unreached::Await;
            pass(self);
            self.trace();
            // What is left is dead, or forms chains, which no second worker could help with.
            self.alone(|crew| {
                while let Some(value) = crew.leader.waiters.next_due(crew.leader.space) {
                    crew.leader.reach(value);
                    crew.trace();
                }
            });
            self.leader.waiters.stop_waiting();
            self.leader.trace.unreached = Unreached::Defer;
            if !self.take(Left::UNAWAITED) || self.leader.tally.reached() == before {
                return;
            }
        }
    }
}

/// The leader takes the roots that the host reports one by one, and all workers those that it spreads.
impl Visitor for Crew<'_, '_> {
    fn strong(&mut self, edge: Edge) {
        self.leader.strong(edge);
    }

    fn weak(&mut self, edge: Edge, lapse: Lapse) {
        self.leader.weak(edge, lapse);
    }

    fn ephemeron(&mut self, key: Edge, value: Edge, lapse: Lapse) {
        self.leader.ephemeron(key, value, lapse);
    }

    fn runs(&mut self, runs: Runs) {
        match runs.shape().count {
            ..=SLOT_GRAIN => self.leader.runs(runs),
            count => {
                self.for_each(count, SLOT_GRAIN, |worker, part| runs.with_part(part, |it| worker.runs(it)))
            }
        }
    }

    fn pin(&mut self, pointer: Address) {
        Visitor::pin(&mut self.leader, pointer);
    }

    fn hold_in_place(&mut self, pointer: Address) {
        self.leader.hold_in_place(pointer);
    }

    fn count_read(&mut self, bytes: usize) {
        self.leader.count_read(bytes);
    }

    fn share(&mut self, count: usize, grain: usize, scan: RootScan) -> bool {
        self.for_each(count, grain, |worker, part| scan(part, worker));
        true
    }
}

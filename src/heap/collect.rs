//! Running a collection: taking the turn, stopping the threads, and all that surrounds the collector's work.

use std::ops::Deref;

use super::{Beginning, CollectMode, CollectionInfo, Ending, Heap, NoGcLoss, Reason, State};
use crate::collect::{Scene, adopt_new_objects, collect};
use crate::host::{Host, Milestone, Pause, Scanner, Stopped};
use crate::inspect::{Moment, Verifier};
use crate::os::{Guard, lock};
use crate::pacing::steps::RELEASED_TOGETHER;
use crate::pacing::{CycleStep, Outcome, Plan, Receipt, Way};
use crate::report::{Error, Meter, Result, Stage};
use crate::space::Generation;

/// The bytes of work of stopping a thread and retiring its context, and the part of the memory given back that counts as work.
const THREAD_WORK: usize = 1 << 10;
const RELEASED_PART: usize = 16;

impl Heap {
    /// Collects `generation` and the younger ones. It fails only if the host vetoes it.
    pub fn collect(&self, host: &dyn Host, generation: Generation, mode: CollectMode) -> Result<()> {
        if mode == CollectMode::Optimized && !self.is_due(generation) {
            return Ok(());
        }
        self.collect_for(host, Reason::Asked(generation, mode), None)
    }

    /// Whether an optional collection of `generation` is worth running.
    pub fn is_due(&self, generation: Generation) -> bool {
        self.state().policy.is_due(generation)
    }

    /// Frees all that can be freed, for a table that has found no memory.
    pub fn make_room(&self, host: &dyn Host) -> Result<()> {
        self.collect_for(host, Reason::LastResort, None)
    }

    /// Does nothing if the count of collections is no longer `seen`: another thread has done the work.
    pub(super) fn collect_for(&self, host: &dyn Host, reason: Reason, seen: Option<u64>) -> Result<()> {
        self.collect_and(host, reason, seen, &mut |_| {})
    }

    /// The same, and runs `afterwards` before the threads go on.
    pub(super) fn collect_and(
        &self,
        host: &dyn Host,
        reason: Reason,
        seen: Option<u64>,
        afterwards: &mut dyn FnMut(&mut State),
    ) -> Result<()> {
        let mut veto = host.veto();
        if veto.is_none() {
            if matches!(reason, Reason::Asked(Generation::OLD, _)) {
                self.finish_sweep(host);
            }
            self.in_turn(host, &mut || {
                if seen.is_none_or(|seen| seen == self.statistics.collections(0)) && self.prepare(reason) {
                    veto = self.pause_for(host, reason, afterwards);
                }
            });
        }
        let Some(veto) = veto else { return Ok(()) };
        let policy = &mut self.state().policy;
        policy.extend_budget();
        self.pressure.start_cycle(policy.budget.limit, false);
        Err(Error::InvalidOperation(format!("no collection can run, because {veto}")))
    }

    /// Stops the threads, collects, and lets them go on. Returns the host's veto, if it has one.
    fn pause_for(
        &self,
        host: &dyn Host,
        reason: Reason,
        afterwards: &mut dyn FnMut(&mut State),
    ) -> Option<&'static str> {
        let (space, handles, meter) = (&*self.space, &self.handles, &mut Meter::start(&self.space.spans));
        let pause = if reason == Reason::Idle { Pause::begin_if_harmless(host)? } else { Pause::begin(host) };
        self.state().background.halt();
        let (veto, mut finalizers_ready) = (host.veto(), false);
        let info = veto.is_none().then(|| {
            let state = &mut *self.state();
            // A helper that had to share its CPU would hold the others up.
            let helpers = &lock(&self.gang).helpers().without(usize::from(state.background.is_fetching()));
            let scanner = Scanner { host, traits: self.traits, stopped: pause.stopped() };
            let (info, kept) =
                self.collect_stopped(state, Scene { space, handles, scanner, helpers, meter }, reason);
            finalizers_ready = state.no_gc.take_news() || info.outcome.queued_for_finalization != 0;
            let witness = self.witness.get().inspect(|witness| {
                let (latency, budgets) = (state.policy.latency, state.budgets());
                witness.end(scanner.stopped, &Ending { info: &info, costs: &meter.costs, latency, budgets });
            });
            if self.picture_if_due(scanner, &info) || witness.is_some() {
                self.drop_nursery_index(scanner.stopped);
            }
            afterwards(state);
            (info, kept)
        });
        drop(pause);
        let info = info.map(|(mut info, kept)| {
            kept.into_iter().for_each(|kept| self.give_back(self.state(), reason, kept));
            self.statistics.amend_committed(&mut info, space);
            info
        });
        self.resume_background(host, reason);
        if finalizers_ready {
            host.finalizers_ready();
        }
        info.iter().for_each(|info| self.report_collection(host, info, &meter.costs));
        veto
    }

    /// Gives work memory back to the OS, and free memory until `kept` bytes are left. That goes in steps and after `state`
    /// has been dropped, since running threads need both locks.
    fn give_back(&self, state: impl Deref<Target = State>, reason: Reason, kept: usize) {
        state.shelves.trim(state.policy.work_memory_to_keep(reason));
        drop(state);
        // Poison that went back would read as zero.
        let surplus = if self.space.poisons { 0 } else { self.space.warm_bytes().saturating_sub(kept) };
        for step in (0..surplus.div_ceil(RELEASED_TOGETHER)).rev() {
            self.statistics
                .count_work_beside(self.space.release(kept + step * RELEASED_TOGETHER) / RELEASED_PART);
        }
    }

    /// Runs `work` while no other thread can start a pause. It may wait for one.
    pub fn in_turn(&self, host: &dyn Host, work: &mut dyn FnMut()) {
        host.blocking(&mut || {
            let _turn = lock(&self.turn);
            host.aside(work);
        });
    }

    fn resume_background(&self, host: &dyn Host, reason: Reason) {
        let state = &mut *self.state();
        let shortfall = || state.policy.shortfall(state.areas.nursery.inherited(), &self.figures(state));
        let shortfall = (reason == Reason::Budget && state.background.has_thread()).then(shortfall).flatten();
        self.resume_work_beside(state, shortfall);
        if reason != Reason::Idle && host.is_the_programs_thread() {
            self.renew_watch(state);
        } else {
            self.review(state, 0);
        }
    }

    fn resume_work_beside(&self, state: &State, shortfall: Option<usize>) {
        if state.has_spare_cpu {
            let marking = state.cycle.marking().map(|marking| (marking.clone(), lock(&self.gang).helpers()));
            state.background.resume(shortfall, marking);
        }
    }

    /// Does what need not be in the pause. Returns whether the collection is to go ahead.
    fn prepare(&self, reason: Reason) -> bool {
        self.measure_load(matches!(reason, Reason::Asked(Generation::OLD, _)));
        let mut state = self.state();
        let figures = self.figures(&state);
        let State { policy, no_gc, background, has_spare_cpu, cycle, shelves, .. } = &mut *state;
        let may_start_cycle =
            policy.may_want_cycle(reason, &figures) && self.prepare_cycle(cycle, shelves.workers());
        if *has_spare_cpu && (may_start_cycle || policy.wants_warmth()) {
            background.start(&self.space);
        }
        let goes_ahead = !(no_gc.is_open() && matches!(reason, Reason::Stress | Reason::NoGcRegion { .. }));
        // If the heap's own thread has fallen behind, the rest of its page faults would come in the pause.
        let unfetched = background.is_fetching().then(|| policy.likely_copies());
        let wants_helpers = policy.may_want_helpers(reason);
        drop(state);
        if wants_helpers {
            lock(&self.gang).start();
        }
        unfetched.into_iter().for_each(|bytes| self.space.touch_next(bytes));
        goes_ahead
    }

    /// Runs `work` with the threads stopped and their contexts retired, so that every object can be found.
    pub fn with_threads_stopped(&self, host: &dyn Host, mut work: impl FnMut(Stopped)) {
        self.in_turn(host, &mut || {
            let pause = Pause::begin(host);
            let state = self.with_walkable_heap(host, pause.stopped(), &mut work);
            drop(pause);
            self.resume_work_beside(&state, None);
        });
    }

    /// The same for a host that has stopped its threads by itself, so that no pause can begin.
    pub fn while_stopped(&self, host: &dyn Host, stopped: Stopped, mut work: impl FnMut(Stopped)) {
        self.resume_work_beside(&self.with_walkable_heap(host, stopped, &mut work), None);
    }

    /// Leaves the markers halted.
    fn with_walkable_heap(
        &self,
        host: &dyn Host,
        stopped: Stopped,
        work: &mut dyn FnMut(Stopped),
    ) -> Guard<'_, State> {
        let mut state = self.state();
        // Adoption goes by the marks, which a marker stores only after its scan.
        state.background.halt();
        self.retire_contexts(&mut state, host, stopped);
        adopt_new_objects(stopped, &self.space, &mut state.areas, true);
        work(stopped);
        self.drop_nursery_index(stopped);
        state
    }

    /// Also returns how much free memory to keep, unless the rest has gone back already.
    fn collect_stopped(
        &self,
        state: &mut State,
        mut scene: Scene,
        reason: Reason,
    ) -> (CollectionInfo, Option<usize>) {
        let (space, Scanner { host, stopped, .. }) = (scene.space, scene.scanner);
        scene.meter.enter(Stage::Plan);
        self.find_sampled_types(host);
        let threads = self.retire_contexts(state, host, stopped);
        scene.meter.count_serial(threads * THREAD_WORK);
        scene.meter.cost.root_work += threads * THREAD_WORK;
        state.no_gc.close(if reason.is_for_allocation() { NoGcLoss::Exceeded } else { NoGcLoss::Induced });
        let beside = state.cycle.marking().map(|marking| marking.take_cost_beside()).unwrap_or_default();
        self.statistics.count_work_beside(beside.work);
        let figures = self.figures_in_pause(state, stopped);
        let (prelude, plan) = state.policy.plan(reason, &figures);
        state.policy.begin(&plan, &figures);
        let begins_cycle = plan.begins_cycle();
        if reason.is_for_allocation() && (plan.is_full() || begins_cycle) {
            self.notifier.observe(0);
        }
        let before = self.statistics.begin_collection(plan.condemned.number(), space);
        scene.meter.enter(Stage::Condemn);
        // The verifier looks for the cards even before a collection that is skipped.
        let stays_young = prelude.unwrap_or(plan).way != Way::Skip || self.verifies;
        scene.meter.count_serial(adopt_new_objects(stopped, space, &mut state.areas, stays_young));
        if let Some(witness) = self.witness.get() {
            scene.meter.enter(Stage::Tools);
            let (generation, started) =
                (plan.condemned.number(), scene.meter.started - self.statistics.born());
            witness.begin(stopped, &Beginning { reason, generation, begins_cycle, started, before });
            scene.meter.enter(Stage::Condemn);
        }
        if reason == Reason::Stress {
            space.rewind();
        }
        if let Some(prelude) = prelude {
            self.run_plan(state, scene.again(), &prelude);
        }
        let (plan, outcome) = self.run_plan(state, scene.again(), &plan);
        let [began, ended] =
            [scene.meter.started, scene.meter.enter(Stage::Plan)].map(|it| it - self.statistics.born());
        let running = began.saturating_sub(std::mem::replace(&mut state.resumed, ended));
        let receipt = Receipt { outcome, stages: scene.meter.costs, beside, running, threads };
        let kept = state.policy.observe(reason, &plan, &receipt, &self.figures(state));
        state.areas.nursery.reuse = state.policy.reuse();
        self.pace_cycle(state);
        // Neither can wait for the restart: what a no-GC region is promised is reckoned in this pause.
        let is_urgent = space.ledger.is_over_limit() || matches!(reason, Reason::NoGcRegion { .. });
        if is_urgent {
            self.give_back(&*state, reason, kept);
        }
        self.pressure.start_cycle(state.policy.budget.limit, plan.is_full());
        let load = state.gauge.read(space);
        let info = self.statistics.end_collection(reason, (&plan, outcome), load, before, scene.meter, space);
        if plan.is_full() {
            self.notifier.full_collection_ended();
        } else {
            self.notifier.observe(state.policy.old_percent_left());
        }
        (info, (!is_urgent).then_some(kept))
    }

    /// Returns the plan as it has turned out.
    fn run_plan(&self, state: &mut State, mut scene: Scene, plan: &Plan) -> (Plan, Outcome) {
        let (scanner, mut is_complete) = (scene.scanner, false);
        let mut outcome = self.for_host(state, scene.again(), plan, |state, mut scene| {
            if plan.is_full() {
                self.drop_cycle(state, scanner);
            }
            let mut outcome = collect(scene.again(), plan, &mut state.areas, &mut state.shelves);
            if plan.cycle != CycleStep::None || state.cycle.marking().is_some() {
                scene.meter.enter(Stage::Cycle);
                is_complete = self.advance_cycle(state, scene, plan, &mut outcome);
            }
            outcome
        });
        if !is_complete {
            return (*plan, outcome);
        }
        if !plan.is_prelude {
            self.statistics.count_as_full();
        }
        let ending = plan.as_ending();
        outcome.add_ending(
            &self.for_host(state, scene, &ending, |state, scene| self.end_cycle(state, scene, &ending)),
        );
        (ending, outcome)
    }

    /// Runs `work` as one collection, in the eyes of the host and the verifier.
    fn for_host(
        &self,
        state: &mut State,
        mut scene: Scene,
        plan: &Plan,
        work: impl FnOnce(&mut State, Scene) -> Outcome,
    ) -> Outcome {
        let (Scanner { host, stopped, .. }, condemned) = (scene.scanner, plan.condemned.number());
        let ends_cycle = plan.is_full() && !plan.is_blocking();
        host.pass(stopped, Milestone::Starting { ends_cycle }, condemned);
        if !ends_cycle {
            self.verify(state, scene.again(), Moment::BeforeCollection);
        }
        let outcome = work(state, scene.again());
        self.verify(state, scene.again(), Moment::AfterCollection);
        host.pass(stopped, Milestone::Finished, condemned);
        self.drop_nursery_index(stopped);
        outcome
    }

    /// Returns how many threads had been allocating.
    fn retire_contexts(&self, state: &mut State, host: &dyn Host, stopped: Stopped) -> usize {
        let mut threads = 0;
        host.for_each_context(stopped, &mut |context| {
            threads += usize::from(context.piece_size() != 0);
            self.retire(state, context);
        });
        state.areas.nursery.make_walkable();
        // The thread that asked for a refill has retired its context already.
        threads + 1
    }

    fn drop_nursery_index(&self, stopped: Stopped) {
        self.space.young_regions(stopped).iter().for_each(|region| region.drop_index());
    }

    fn verify(&self, state: &mut State, scene: Scene, moment: Moment) {
        if self.verifies {
            scene.meter.enter(Stage::Verify);
            Verifier::new(scene.space, scene.scanner, moment, &mut state.advice).run(scene.handles);
        }
    }
}

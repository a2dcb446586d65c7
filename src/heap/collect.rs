//! Running a collection: taking the turn, stopping the threads, and all that surrounds the collector's work.

use std::time::Instant;

use super::{CollectMode, CollectionInfo, Heap, NoGcLoss, Reason, State};
use crate::collect::Collection;
use crate::host::{Host, Scanner, Stage};
use crate::inspect::{MarkAudit, Moment, Verifier};
use crate::os::lock;
use crate::pacing::{CycleStep, Outcome, Plan};
use crate::report::{Error, Result};
use crate::space::Generation;

impl Heap {
    /// Collects `generation` and the younger ones. It fails only if the host vetoes it.
    pub fn collect(&self, host: &dyn Host, generation: Generation, mode: CollectMode) -> Result<()> {
        if mode == CollectMode::Optimized && !lock(&self.state).policy.is_due(generation) {
            return Ok(());
        }
        self.collect_for(host, Reason::Asked(generation, mode), None)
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
        let (mut veto, mut finalizers_ready) = (host.veto(), false);
        if veto.is_none() {
            self.in_turn(host, &mut || {
                if seen.is_some_and(|seen| seen != self.statistics.collections(0)) || !self.prepare(reason) {
                    return;
                }
                let started = Instant::now();
                self.space.spans.phase("stop threads");
                if reason != Reason::Idle {
                    host.stop_threads();
                } else if !host.try_stop_threads() {
                    return self.space.spans.cancel_phase();
                }
                lock(&self.state).background.halt();
                veto = host.veto();
                self.space.spans.end_phase();
                let info = veto.is_none().then(|| {
                    let info = self.collect_stopped(host, reason, started);
                    let state = &mut *lock(&self.state);
                    finalizers_ready = state.no_gc.take_news() || info.outcome.queued_for_finalization != 0;
                    if self.picture_if_due(host, &info) {
                        self.drop_nursery_index(state);
                    }
                    afterwards(state);
                    info
                });
                host.restart_threads();
                self.resume_background(host, reason);
                if finalizers_ready {
                    host.finalizers_ready();
                }
                info.iter().for_each(|info| self.report_collection(host, info));
            });
        }
        let Some(veto) = veto else { return Ok(()) };
        let policy = &mut lock(&self.state).policy;
        policy.extend_budget();
        self.pressure.start_cycle(policy.budgets().0, false);
        Err(Error::InvalidOperation(format!("no collection can run, because {veto}")))
    }

    /// Runs `work` while no other thread can start a pause. It may wait for one.
    pub fn in_turn(&self, host: &dyn Host, work: &mut dyn FnMut()) {
        host.blocking(&mut || {
            let _turn = lock(&self.turn);
            host.aside(work);
        });
    }

    fn resume_background(&self, host: &dyn Host, reason: Reason) {
        let state = &mut *lock(&self.state);
        if state.has_spare_cpu {
            let at_hand = self.space.warm_bytes() + state.areas.nursery.inherited();
            let shortfall = state.policy.shortfall(at_hand, &self.space).filter(|_| reason == Reason::Budget);
            state.background.resume(shortfall, state.cycle.marking());
        }
        if reason != Reason::Idle && host.is_the_programs_thread() {
            self.renew_watch(state);
        } else {
            self.review(state, 0);
        }
    }

    /// Does what need not be in the pause. Returns whether the collection is to go ahead.
    fn prepare(&self, reason: Reason) -> bool {
        let State { policy, no_gc, gang, background, has_spare_cpu, cycle, .. } = &mut *lock(&self.state);
        if policy.may_want_helpers(reason) {
            gang.start();
        }
        let may_start_cycle = policy.may_want_cycle(reason, &self.space) && self.prepare_cycle(cycle);
        if *has_spare_cpu && (may_start_cycle || policy.wants_warmth()) {
            background.start(&self.space);
        }
        if policy.gauge.is_stale() || matches!(reason, Reason::Asked(Generation::OLD, _)) {
            policy.gauge.measure(&self.space);
        }
        !(no_gc.is_open() && matches!(reason, Reason::Stress | Reason::NoGcRegion { .. }))
    }

    /// Runs `work` with the threads stopped and their contexts retired, so that every object can be found.
    pub fn with_threads_stopped(&self, host: &dyn Host, mut work: impl FnMut()) {
        self.in_turn(host, &mut || {
            host.stop_threads();
            let state = &mut *lock(&self.state);
            self.retire_contexts(state, host);
            work();
            self.drop_nursery_index(state);
            host.restart_threads();
        });
    }

    fn collect_stopped(&self, host: &dyn Host, reason: Reason, started: Instant) -> CollectionInfo {
        let (space, state) = (&self.space, &mut *lock(&self.state));
        space.spans.phase("plan");
        self.find_sampled_types(host);
        let threads = self.retire_contexts(state, host);
        let is_for_allocation = matches!(reason, Reason::Budget | Reason::NoRoom | Reason::LastResort);
        state.no_gc.close(if is_for_allocation { NoGcLoss::Exceeded } else { NoGcLoss::Induced });
        let status = state.cycle.status(state.policy.allowance());
        let plan = state.policy.plan(reason, self.pressure.survivors(), status, space);
        if is_for_allocation && (plan.is_full() || plan.cycle != CycleStep::None) {
            self.notifier.observe(0);
        }
        let before = self.statistics.begin_collection(plan.condemned.number(), space);
        if reason == Reason::Stress {
            space.rewind();
        }
        let preludes = state.policy.preludes(reason, &plan, status).into_iter().flatten();
        let queued: usize =
            preludes.map(|plan| self.run_plan(state, host, plan).queued_for_finalization).sum();
        let mut outcome = self.run_plan(state, host, plan);
        outcome.queued_for_finalization += queued;
        outcome.fixed = host.fixed_work();
        let kept = state.policy.observe(reason, &plan, &outcome, (threads, started.elapsed()), space);
        self.pace_cycle(state, &outcome);
        space.spans.phase("release");
        // Poison that went back to the OS would read as zero.
        if !space.poisons {
            space.release(kept);
        }
        self.pressure.start_cycle(state.policy.budgets().0, plan.is_full());
        let (reason, load) = (state.policy.refine(reason, &plan, status), state.policy.gauge.read(space));
        space.spans.end_phase();
        let info = self.statistics.end_collection(reason, (&plan, outcome), load, before, started, space);
        if plan.is_full() {
            self.notifier.full_collection_ended();
        } else {
            self.notifier.observe(state.policy.old_percent_left());
        }
        info
    }

    fn run_plan(&self, state: &mut State, host: &dyn Host, plan: Plan) -> Outcome {
        let (scanner, condemned) = (Scanner { host, traits: self.traits }, plan.condemned.number());
        host.stage(Stage::Starting { ends_cycle: plan.cycle == CycleStep::Finish }, condemned);
        self.verify(state, scanner, Moment::BeforeCollection);
        let (space, handles) = (&*self.space, &self.handles);
        let audit = (self.verifies && plan.cycle == CycleStep::Finish)
            .then(|| MarkAudit::new(space, scanner, handles));
        let cycle = plan.is_full().then(|| self.end_marking(state, host, &plan)).flatten();
        let State { areas, pool, gang, .. } = state;
        let collection =
            Collection { space, handles, areas, pool, gang, scanner, plan, cycle: cycle.as_deref() };
        let mut outcome = collection.run(|| audit.iter().for_each(MarkAudit::check));
        if let Some(marking) = cycle {
            outcome.survived += marking.marked();
            marking.reset();
        }
        space.spans.phase("cycle");
        self.advance_cycle(state, scanner, &plan, &outcome);
        self.verify(state, scanner, Moment::AfterCollection);
        host.stage(Stage::Finished { demoted: outcome.demoted }, condemned);
        self.drop_nursery_index(state);
        outcome
    }

    /// Returns how many threads had been allocating.
    fn retire_contexts(&self, state: &mut State, host: &dyn Host) -> usize {
        let mut threads = 0;
        host.for_each_context(&mut |context| {
            threads += usize::from(context.piece_size() != 0);
            self.retire(state, context);
        });
        state.areas.nursery.make_walkable();
        // The thread that asked for a refill has retired its context already.
        threads + 1
    }

    fn drop_nursery_index(&self, state: &State) {
        state.areas.young.iter(&self.space).for_each(|region| region.drop_index());
    }

    fn verify(&self, state: &mut State, scanner: Scanner, moment: Moment) {
        if self.verifies {
            self.space.spans.phase("verify");
            Verifier::new(&self.space, scanner, moment, &mut state.advice).run(&self.handles);
        }
    }
}

//! The concurrent cycle of generation 2, as the heap runs it: what each pause does for it, the help that allocating
//! threads give, and the sweep that follows.

use std::sync::Arc;

use super::{Heap, State};
use crate::collect::concurrent::Marking;
use crate::collect::{BITMAP_WORK, Scene, sweep_lazily};
use crate::config::Settings;
use crate::host::{Host, Scanner};
use crate::os::Guard;
use crate::pacing::steps::{ASSIST, MAX_WAIT, regions_to_sweep};
use crate::pacing::{CycleStatus, CycleStep, MarkPacer, Outcome, Plan};
use crate::space::REGION_SIZE;

enum Phase {
    Idle,
    Marking(MarkPacer),
    Sweeping(MarkPacer),
}

pub(super) struct Cycle {
    is_enabled: bool,
    marking: Option<Arc<Marking>>,
    phase: Phase,
}

impl Cycle {
    pub fn new(settings: &Settings) -> Self {
        Self { is_enabled: settings.concurrent, marking: None, phase: Phase::Idle }
    }

    /// Only in a pause is it final.
    pub fn status(&self, allowance: usize) -> CycleStatus {
        match (&self.marking, &self.phase) {
            (None, _) => CycleStatus::Unavailable,
            (_, Phase::Idle) => CycleStatus::Idle,
            (_, Phase::Sweeping(_)) => CycleStatus::Sweeping,
            (Some(marking), Phase::Marking(pacer)) => CycleStatus::Marking {
                is_ready: pacer.is_ready(marking.is_dry(), marking.progress(), allowance),
            },
        }
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    /// Whether threads will have a share of it to do by the time that they have `spent` that much of the `budget`.
    pub fn is_owed(&self, spent: usize, budget: usize) -> bool {
        match (&self.marking, &self.phase) {
            (Some(marking), Phase::Marking(pacer)) => {
                pacer.debt(marking.progress(), spent, budget) >= *ASSIST.start()
            }
            _ => self.is_under_way(),
        }
    }

    /// While a cycle is marking.
    pub fn marking(&self) -> Option<&Arc<Marking>> {
        self.marking.as_ref().filter(|_| matches!(self.phase, Phase::Marking(_)))
    }
}

impl Heap {
    /// Gets what a cycle needs from the OS, before the pause that may start one. Returns whether one can.
    pub(super) fn prepare_cycle(&self, cycle: &mut Cycle, workers: usize) -> bool {
        if cycle.is_enabled && cycle.marking.is_none() {
            cycle.marking = Marking::new(self.space.clone(), self.traits, workers).ok().map(Arc::new);
        }
        cycle.marking.is_some()
    }

    fn set_marking(&self, Scanner { host, stopped, .. }: Scanner, marking: bool) {
        self.space.set_marking(stopped, marking);
        host.watch_writes(stopped, marking);
    }

    /// Comes before a full collection. Returns the marks that it is to go on from.
    pub(super) fn end_marking(&self, state: &mut State, scene: Scene, plan: &Plan) -> Option<Arc<Marking>> {
        let scanner = scene.scanner;
        self.sweep(state, usize::MAX);
        let marking = state.cycle.marking()?.clone();
        self.set_marking(scanner, false);
        let phase = std::mem::replace(&mut state.cycle.phase, Phase::Idle);
        if let (CycleStep::Finish, Phase::Marking(pacer)) = (plan.cycle, phase) {
            state.cycle.phase = Phase::Sweeping(pacer);
            return Some(marking);
        }
        marking.reset(scanner.stopped, true);
        None
    }

    /// Comes after any collection, while its host is still in it.
    pub(super) fn advance_cycle(&self, state: &mut State, mut scene: Scene, plan: &Plan, outcome: &Outcome) {
        let stopped = scene.scanner.stopped;
        // Under stress, what has died is poisoned at once.
        if plan.cycle != CycleStep::None && (self.stress != 0 || plan.cycle != CycleStep::Finish) {
            self.sweep(state, usize::MAX);
        }
        let State { cycle: Cycle { marking: Some(marking), phase, .. }, areas, policy, .. } = state else {
            return;
        };
        if let Phase::Marking(pacer) = phase {
            let is_round_over = pacer.round_is_over(marking.is_dry());
            pacer.observe_young(outcome, self.space.absorb_watch(stopped));
            if is_round_over {
                pacer.begin_round(marking.progress());
                marking.begin_round(scene.again(), plan.help);
            }
        } else if let CycleStep::Start(evacuation) = plan.cycle {
            *phase = Phase::Marking(MarkPacer::new(self.space.ledger.old_bytes()));
            self.set_marking(scene.scanner, true);
            marking.choose_candidates(stopped, evacuation, &areas.promotion);
            marking.begin_round(scene.again(), plan.help);
        }
        let Phase::Marking(pacer) = phase else { return };
        // Under stress all is marked at once, so that any store that the barrier misses is lost.
        let budget = if self.stress != 0 {
            marking.assist(usize::MAX);
            usize::MAX
        } else {
            policy.marking_in_pause(pacer.quota())
        };
        pacer.set_pause_work_done(marking.work_in_pause(scene, budget));
    }

    /// Comes once the next budgets are known.
    pub(super) fn pace_cycle(&self, state: &mut State, outcome: &Outcome) {
        if let Cycle { marking: Some(marking), phase: Phase::Marking(pacer), .. } = &mut state.cycle {
            let (budget, runway) = (state.policy.budget.limit, state.policy.old_runway());
            pacer.set_quota(marking.progress(), budget, outcome.promoted(), runway);
        }
    }

    /// Sweeps up to `regions`. Returns whether more are left.
    pub(super) fn sweep(&self, state: &mut State, regions: usize) -> bool {
        let Phase::Sweeping(MarkPacer { promoted, .. }) = state.cycle.phase else { return false };
        self.statistics.count_work_beside(regions.min(state.areas.unswept) * BITMAP_WORK);
        sweep_lazily(regions, &self.space, &mut state.areas);
        if state.areas.unswept == 0 {
            state.cycle.phase = Phase::Idle;
            state.policy.observe_sweep(promoted, &self.figures(state));
            self.statistics.amend_background(&self.space);
        }
        state.areas.unswept != 0
    }

    /// Does a running thread's share of the cycle, for an allocation of `size` bytes.
    pub(super) fn pay_for_cycle(&self, mut state: Guard<State>, host: &dyn Host, size: usize) {
        let size = size.max(REGION_SIZE);
        let (spent, budget) = (state.policy.budget.spent, state.policy.budget.limit);
        match &state.cycle {
            Cycle { marking: Some(marking), phase: Phase::Marking(pacer), .. } => {
                let (debt, marking) = (pacer.debt(marking.progress(), spent + size, budget), marking.clone());
                drop(state);
                if debt >= *ASSIST.start() {
                    host.aside(&mut || marking.pay(debt.min(size.max(*ASSIST.end())), MAX_WAIT));
                }
            }
            _ => {
                let regions = regions_to_sweep(state.areas.unswept, size, spent, budget);
                host.aside(&mut || _ = self.sweep(&mut state, regions));
            }
        }
    }
}

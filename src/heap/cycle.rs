//! The concurrent cycle of generation 2, as the heap runs it: what each pause does for it, the help that allocating
//! threads give, and the sweep that follows.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::{Heap, State};
use crate::collect::concurrent::Marking;
use crate::collect::sweep_lazily;
use crate::config::Settings;
use crate::host::{Host, Scanner};
use crate::os::Guard;
use crate::pacing::{CycleStep, MarkPacer, Outcome, Plan, Progress};
use crate::space::REGION_SIZE;

/// Less marking is not worth setting up for, and more would be felt as a stall.
const ASSIST: RangeInclusive<usize> = 16 << 10..=512 << 10;
const MIN_SWEPT_REGIONS: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum CycleStatus {
    /// None can run, or none has been prepared.
    Unavailable,
    Idle,
    Marking {
        is_ready: bool,
    },
    Sweeping,
}

enum Phase {
    Idle,
    Marking(MarkPacer),
    /// With the bytes that were promoted during the marking.
    Sweeping(usize),
}

pub(super) struct Cycle {
    is_enabled: bool,
    marking: Option<Arc<Marking>>,
    phase: Phase,
}

fn progress_of(marking: &Marking) -> Progress {
    Progress { marked: marking.marked(), work: marking.work() }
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
                is_ready: pacer.is_ready(marking.is_dry(), progress_of(marking), allowance),
            },
        }
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    /// While a cycle is marking.
    pub fn marking(&self) -> Option<&Arc<Marking>> {
        self.marking.as_ref().filter(|_| matches!(self.phase, Phase::Marking(_)))
    }
}

impl Heap {
    /// Gets what a cycle needs from the OS, before the pause that may start one. Returns whether one can.
    pub(super) fn prepare_cycle(&self, cycle: &mut Cycle) -> bool {
        if cycle.is_enabled && cycle.marking.is_none() {
            cycle.marking = Marking::new(self.space.clone(), self.traits).ok().map(Arc::new);
        }
        cycle.marking.is_some()
    }

    fn set_marking(&self, host: &dyn Host, marking: bool) {
        self.space.set_marking(marking);
        host.watch_writes(marking);
    }

    /// Comes before a full collection. Returns the marks that it is to go on from.
    pub(super) fn end_marking(
        &self,
        state: &mut State,
        host: &dyn Host,
        plan: &Plan,
    ) -> Option<Arc<Marking>> {
        self.sweep(state, usize::MAX);
        let marking = state.cycle.marking()?.clone();
        self.set_marking(host, false);
        let phase = std::mem::replace(&mut state.cycle.phase, Phase::Idle);
        if let (CycleStep::Finish, Phase::Marking(pacer)) = (plan.cycle, phase) {
            state.cycle.phase = Phase::Sweeping(pacer.promoted);
            return Some(marking);
        }
        marking.abandon();
        marking.reset();
        None
    }

    /// Comes after any collection, while its host is still in it.
    pub(super) fn advance_cycle(&self, state: &mut State, scanner: Scanner, plan: &Plan, outcome: &Outcome) {
        if plan.cycle != CycleStep::None && (self.is_checking() || plan.cycle != CycleStep::Finish) {
            self.sweep(state, usize::MAX);
        }
        let State { cycle: Cycle { marking: Some(marking), phase, .. }, areas, policy, .. } = state else {
            return;
        };
        if let Phase::Marking(pacer) = phase {
            let is_round_over = pacer.round_is_over(marking.is_dry());
            pacer.observe_young(outcome.promoted(), self.space.absorb_watch());
            if is_round_over {
                pacer.begin_round(progress_of(marking));
                marking.begin_round(scanner, &self.handles, &areas.young);
            }
        } else if let CycleStep::Start { evacuated } = plan.cycle {
            *phase = Phase::Marking(MarkPacer::new(self.space.ledger.old_bytes()));
            self.set_marking(scanner.host, true);
            marking.choose_candidates(evacuated, areas);
            marking.begin_round(scanner, &self.handles, &areas.young);
        }
        let Phase::Marking(pacer) = phase else { return };
        // Under stress all is marked at once, so that any store that the barrier misses is lost.
        let budget = if self.stress != 0 {
            marking.assist(usize::MAX);
            usize::MAX
        } else {
            pacer.quota().clamp(policy.allowance() / 2, 2 * policy.allowance())
        };
        pacer.set_pause_work_done(marking.work_in_pause(scanner, budget));
    }

    /// Comes once the next budgets are known.
    pub(super) fn pace_cycle(&self, state: &mut State, outcome: &Outcome) {
        if let Cycle { marking: Some(marking), phase: Phase::Marking(pacer), .. } = &mut state.cycle {
            let (budget, runway) = (state.policy.budgets().0, state.policy.old_runway());
            pacer.set_quota(progress_of(marking), budget, outcome.promoted(), runway);
        }
    }

    /// Sweeps up to `regions`. Returns whether more are left.
    pub(super) fn sweep(&self, state: &mut State, regions: usize) -> bool {
        let Phase::Sweeping(promoted) = state.cycle.phase else { return false };
        state.policy.count_gaps(sweep_lazily(regions, &self.space, &mut state.areas));
        if state.areas.unswept.is_empty() {
            state.cycle.phase = Phase::Idle;
            state.policy.observe_sweep(promoted, &self.space);
            self.statistics.amend_background(&self.space);
        }
        !state.areas.unswept.is_empty()
    }

    /// Does a running thread's share of the cycle, for an allocation of `size` bytes.
    pub(super) fn pay_for_cycle(&self, mut state: Guard<State>, host: &dyn Host, size: usize) {
        let size = size.max(REGION_SIZE);
        let (spent, budget) = (state.policy.spent(), state.policy.budgets().0);
        match &state.cycle {
            Cycle { marking: Some(marking), phase: Phase::Marking(pacer), .. } => {
                let (debt, marking) =
                    (pacer.debt(progress_of(marking), spent + size, budget), marking.clone());
                drop(state);
                if debt >= *ASSIST.start() {
                    host.aside(&mut || _ = marking.assist(debt.min(size.max(*ASSIST.end()))));
                }
            }
            // The holes should be known by the time that the next survivors need them.
            _ => {
                let refills_left = budget.saturating_sub(spent).max(budget / 4) / size + 1;
                let regions = (state.areas.unswept.len() / refills_left)
                    .clamp(MIN_SWEPT_REGIONS, 32 * MIN_SWEPT_REGIONS);
                host.aside(&mut || _ = self.sweep(&mut state, regions));
            }
        }
    }
}

//! The concurrent cycle of generation 2, as the heap runs it: what each pause does for it, the help that allocating
//! threads give, and the sweep that follows.

use std::sync::Arc;

use super::{Heap, Reason, State};
use crate::collect::concurrent::Marking;
use crate::collect::{BITMAP_WORK, Scene, sweep_lazily};
use crate::config::Settings;
use crate::handles::HandleKind;
use crate::host::{Host, Scanner};
use crate::inspect::MarkAudit;
use crate::os::{Guard, lock};
use crate::pacing::steps::{ASSIST, FIRST_PIECE, MAX_WAIT, SWEPT_TOGETHER, groups_to_tidy, regions_to_sweep};
use crate::pacing::{CycleStatus, CycleStep, MarkPacer, Outcome, Plan, Slice};
use crate::report::Result;
use crate::space::REGION_SIZE;

enum Phase {
    Idle,
    Marking(MarkPacer),
    Sweeping(Sweep),
}

struct Sweep {
    /// What has been promoted during the cycle.
    promoted: usize,
    /// The groups of handles that have yet to be tidied.
    groups: usize,
}

pub(super) struct Cycle {
    is_enabled: bool,
    marking: Option<Arc<Marking>>,
    phase: Phase,
    /// The heap's own thread is to see it through, whether or not the program allocates.
    pub is_hurried: bool,
}

impl Cycle {
    pub fn new(settings: &Settings) -> Self {
        Self { is_enabled: settings.concurrent, marking: None, phase: Phase::Idle, is_hurried: false }
    }

    /// Only in a pause is it final.
    pub fn status(&self) -> CycleStatus {
        match (&self.marking, &self.phase) {
            (None, _) => CycleStatus::Unavailable,
            (_, Phase::Idle) if self.is_enabled => CycleStatus::Idle,
            (_, Phase::Idle) => CycleStatus::Unavailable,
            (_, Phase::Sweeping(_)) => CycleStatus::Sweeping,
            (Some(marking), Phase::Marking(_)) => CycleStatus::Marking { is_dry: marking.is_dry() },
        }
    }

    pub fn is_under_way(&self) -> bool {
        !matches!(self.phase, Phase::Idle)
    }

    pub fn is_sweeping(&self) -> bool {
        matches!(self.phase, Phase::Sweeping(_))
    }

    /// Whether threads will have a share of it to do by the time that they have `spent` that much of the `budget`.
    pub fn is_owed(&self, spent: usize, budget: usize) -> bool {
        match (&self.marking, &self.phase) {
            (Some(marking), Phase::Marking(pacer)) => {
                pacer.debt(marking.progress(), spent, budget) >= *ASSIST.start() && !marking.is_dry()
            }
            _ => self.is_under_way(),
        }
    }

    /// The most that a thread should get at a time, so that it pays in small steps.
    pub fn piece_limit(&self, spent: usize, budget: usize) -> usize {
        match &self.phase {
            Phase::Marking(pacer) if self.is_owed(spent + REGION_SIZE, budget) => {
                pacer.bytes_per_step(budget).next_multiple_of(FIRST_PIECE)
            }
            _ => usize::MAX,
        }
    }

    /// While a cycle is marking.
    pub fn marking(&self) -> Option<&Arc<Marking>> {
        self.marking.as_ref().filter(|_| matches!(self.phase, Phase::Marking(_)))
    }

    /// Comes once the sweep is over, or the marks have been dropped.
    fn rest(&mut self) {
        (self.phase, self.is_hurried) = (Phase::Idle, false);
        // SAFETY: markers work only while the phase is that of marking, and none from the pause that ends it.
        self.marking.iter().for_each(|marking| unsafe { marking.reset() });
    }
}

impl Heap {
    /// Gets what a cycle needs from the OS, before the pause that may start one. Returns whether one can.
    pub(super) fn prepare_cycle(&self, cycle: &mut Cycle, workers: usize) -> bool {
        if cycle.is_enabled && cycle.marking.is_none() {
            let marking = Marking::new(self.space.clone(), self.handles.clone(), self.traits, workers);
            cycle.marking = marking.ok().map(Arc::new);
        }
        cycle.is_enabled && cycle.marking.is_some()
    }

    /// Whether any more may begin, as far as the settings have them at all.
    pub fn allow_cycles(&self, are_allowed: bool) {
        let state = &mut *self.state();
        state.cycle.is_enabled = are_allowed && lock(&self.settings).concurrent;
        state.policy.set_concurrent(state.cycle.is_enabled);
    }

    fn set_marking(&self, Scanner { host, stopped, .. }: Scanner, marking: bool) {
        self.space.set_marking(stopped, marking);
        host.watch_writes(stopped, marking);
    }

    /// Comes before a blocking full collection.
    pub(super) fn drop_cycle(&self, state: &mut State, scanner: Scanner) {
        self.sweep(state, usize::MAX);
        if let Some(marking) = state.cycle.marking() {
            self.set_marking(scanner, false);
            marking.abandon(scanner.stopped);
            state.cycle.rest();
        }
    }

    /// Comes after any collection, while its host is still in it. Returns whether the marks are complete, and then
    /// `end_cycle` must follow in the same pause.
    pub(super) fn advance_cycle(
        &self,
        state: &mut State,
        scene: Scene,
        plan: &Plan,
        outcome: &mut Outcome,
    ) -> bool {
        if plan.begins_cycle() {
            self.sweep(state, usize::MAX);
        }
        let (State { cycle, areas, policy, .. }, scanner) = (state, scene.scanner);
        let Some(marking) = &cycle.marking else { return false };
        if let Phase::Marking(pacer) = &mut cycle.phase {
            let slice =
                if plan.cycle == CycleStep::End { Slice::ENDLESS } else { pacer.slice(policy.slice()) };
            let is_due = plan.cycle == CycleStep::TryToEnd && pacer.is_past_first_round();
            let may_end =
                plan.cycle == CycleStep::End || is_due && !pacer.has_stale_waiting(marking.progress(), slice);
            let advance = marking.advance(scene, plan.help, slice, may_end);
            pacer.observe(policy.budget.spent + policy.budget.outside, outcome, advance, is_due);
            outcome.queued_for_finalization += advance.queued_for_finalization;
            return advance.is_complete;
        } else if let CycleStep::Start(evacuation) = plan.cycle {
            cycle.phase = Phase::Marking(MarkPacer::new(self.space.ledger.old_bytes()));
            self.set_marking(scanner, true);
            // Under stress all is marked at once, so that any store that the barrier misses is lost.
            marking.start(scene, plan.help, evacuation, &areas.promotion, self.stress != 0);
        }
        false
    }

    pub(super) fn end_cycle(&self, state: &mut State, scene: Scene, plan: &Plan) -> Outcome {
        let State { cycle: Cycle { marking: Some(marking), phase, .. }, areas, shelves, .. } = state else {
            unreachable!("a cycle has marks")
        };
        let Phase::Marking(MarkPacer { promoted, .. }) = *phase else { unreachable!("it is marking") };
        *phase = Phase::Sweeping(Sweep { promoted, groups: self.handles.groups_with(HandleKind::IN_USE) });
        self.set_marking(scene.scanner, false);
        let audit = self.verifies.then(|| MarkAudit::new(scene.space, scene.scanner, scene.handles));
        marking.end(scene, plan, (areas, shelves), || audit.iter().for_each(MarkAudit::check))
    }

    /// Comes once the next budgets are known.
    pub(super) fn pace_cycle(&self, state: &mut State) {
        if state.cycle.marking().is_some() {
            let figures = self.figures(state);
            if let Cycle { marking: Some(marking), phase: Phase::Marking(pacer), .. } = &mut state.cycle {
                state.policy.pace(pacer, marking.progress(), &figures);
            }
        }
    }

    /// Sweeps up to `regions`, and tidies some handles. Returns whether more are left.
    pub(super) fn sweep(&self, state: &mut State, regions: usize) -> bool {
        let Phase::Sweeping(Sweep { promoted, groups }) = &mut state.cycle.phase else { return false };
        self.statistics.count_work_beside(regions.min(self.space.unswept_count()) * BITMAP_WORK);
        sweep_lazily(regions, &self.space, &mut state.areas);
        let untidied = groups.saturating_sub(groups_to_tidy(regions));
        let tidied = untidied..std::mem::replace(groups, untidied);
        self.handles.free_empty_blocks(tidied.clone());
        self.handles.vacate(tidied, &self.space);
        if self.space.unswept_count() + untidied != 0 {
            return true;
        }
        let promoted = *promoted;
        self.handles.trim(&self.space);
        state.cycle.rest();
        state.policy.observe_sweep(promoted, &self.figures(state));
        self.statistics.amend_background(&self.space);
        false
    }

    /// Does all that is left of the sweep, and lets other threads have the lock and pause meanwhile.
    pub(super) fn finish_sweep(&self, host: &dyn Host) {
        while self.state().cycle.is_sweeping() {
            self.sweep_aside(self.state(), host, SWEPT_TOGETHER);
            host.blocking(&mut || {});
        }
    }

    /// Sweeps on a running thread.
    pub(super) fn sweep_aside(&self, mut state: Guard<State>, host: &dyn Host, regions: usize) {
        host.aside(&mut || _ = self.sweep(&mut state, regions));
    }

    /// Does a running thread's share of the cycle, before it allocates `size` bytes. For a big object that takes several
    /// steps, so it may collect.
    pub(super) fn pay_for_cycle(&self, host: &dyn Host, size: usize) {
        let mut unpaid = size;
        while let Some(paid) = self.pay_step(host, unpaid).filter(|&paid| paid < unpaid) {
            unpaid -= paid;
            host.blocking(&mut || {});
        }
    }

    /// Memory outside the heap uses up the budget too, so it must drive the cycle as fast.
    pub(super) fn spent_with_outside(&self, state: &State) -> usize {
        state.policy.budget.spent + self.pressure.budget_used()
    }

    /// Returns the bytes that it has paid for, unless nothing is owed.
    fn pay_step(&self, host: &dyn Host, size: usize) -> Option<usize> {
        let (seen, state) = (self.statistics.collections(0), self.state());
        let (spent, budget) = (self.spent_with_outside(&state), state.policy.budget.limit);
        let (marking, pacer) = match &state.cycle {
            Cycle { marking: Some(marking), phase: Phase::Marking(pacer), .. } => (marking.clone(), pacer),
            Cycle { phase: Phase::Sweeping(_), .. } => {
                let (regions, paid) = regions_to_sweep(size);
                self.sweep_aside(state, host, regions);
                return Some(paid);
            }
            _ => return None,
        };
        // An object that takes several budgets pays for each, with its pause if the cycle waits for one.
        let is_big = size > budget.max(REGION_SIZE) && !state.no_gc.is_open();
        let debt = if is_big {
            *ASSIST.end()
        } else {
            pacer.debt(marking.progress(), spent.saturating_add(size), budget)
        };
        let paid = 2 * pacer.bytes_per_step(budget);
        drop(state);
        if marking.is_dry() {
            return (is_big && self.collect_for(host, Reason::Budget, Some(seen)).is_ok()).then_some(budget);
        }
        (debt >= *ASSIST.start()).then(|| {
            host.aside(&mut || marking.pay(debt.min(*ASSIST.end()), MAX_WAIT));
            paid
        })
    }

    /// For a thread that has found no memory: it marks until the cycle ends, while the others may go on. It fails only if
    /// the host vetoes a pause.
    pub(super) fn finish_marking(&self, host: &dyn Host) -> Result<()> {
        let cycles = self.statistics.cycles();
        while self.statistics.cycles() == cycles {
            let seen = self.statistics.collections(0);
            let Some(marking) = self.state().cycle.marking().cloned() else { break };
            if marking.is_dry() {
                self.collect_for(host, Reason::NoRoom, Some(seen))?;
            } else {
                host.aside(&mut || marking.pay(*ASSIST.end(), MAX_WAIT));
                host.blocking(&mut || {});
            }
        }
        Ok(())
    }
}

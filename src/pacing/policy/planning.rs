//! Turning a reason to collect into a plan.

use super::{MIN_HEADROOM, MIN_HOLES, Policy};
use crate::pacing::old::OldVerdict;
use crate::pacing::{
    CollectMode, Compaction, CycleStatus, CycleStep, Evacuation, External, Figures, Help, LatencyMode,
    LohCompaction, Plan, QuietStage, Reason, Tenure, Way,
};
use crate::space::Generation;

/// A collection marks and sweeps this many bytes in the time that it copies one.
const MARKED_PER_COPIED: usize = 4;
/// Holes of this part of the live data cost less than moving it would.
const TOLERATED_PART: usize = 4;
/// A heap that its limit leaves less than this part of its size in free regions may have no place for a longer object.
const SPARE_PART: usize = 32;
/// A full collection that frees less than this part of the live data takes too much work for each byte.
const CRAMPED_PART: usize = 16;
const CLOSING_HOLES: Compaction = Compaction::IfSparse { percent_of_live: 0, besides: 0 };

fn full(way: Way, tenure: Tenure, compaction: Compaction) -> Plan {
    Plan { compaction, ..Plan::new(Generation::OLD, way, tenure) }
}

fn stepwise(condemned: Generation, compaction: Compaction) -> Plan {
    Plan { compaction, ..Plan::new(condemned, Way::Age, Tenure::STEPWISE) }
}

fn lacks_free_regions(figures: &Figures) -> bool {
    figures.headroom.min(figures.small_headroom) < figures.holes().min(figures.old_size() / SPARE_PART)
}

impl Policy {
    /// Asked before a pause, since none can start threads.
    pub fn may_want_helpers(&self, reason: Reason) -> bool {
        let is_full = !matches!(
            reason,
            Reason::Budget
                | Reason::NoYoungRoom
                | Reason::Idle
                | Reason::Asked(Generation::NURSERY | Generation::SURVIVOR, _)
        );
        let size = if is_full { self.old_size + self.budget.spent } else { self.old_size_now() };
        self.rules.eager_threads
            || self.last_work >= Help::WORTH_WAKING
            || size >= 2 * MARKED_PER_COPIED * Help::WORTH_WAKING
    }

    /// Likewise.
    pub fn may_want_cycle(&self, reason: Reason, figures: &Figures) -> bool {
        match reason {
            Reason::Asked(_, mode) => mode == CollectMode::Background,
            _ => {
                matches!(reason, Reason::Stress | Reason::Idle)
                    || self.prefers_cycle(self.course.chosen.way, figures)
            }
        }
    }

    /// The collection to run, and the *prelude* that is to run just before it, in the same pause.
    pub fn plan(&self, reason: Reason, figures: &Figures) -> (Option<Plan>, Plan) {
        let mut plan = self.outline(reason, figures);
        if !self.rules.barriers {
            plan = Plan { verdict: plan.verdict, ..full(plan.way, plan.tenure, plan.compaction) };
        }
        if self.promotes_for_verifier(figures) {
            (plan.way, plan.tenure) = (Way::InPlace, Tenure::NONE);
        } else if plan.way == Way::Promote && !self.rules.may_move {
            plan.way = Way::InPlace;
        }
        if self.compacts_once(&plan) && plan.compaction != Compaction::Everything {
            plan.compaction = Compaction::Thorough;
        }
        plan.help = self.help_for(&plan, figures);

        // Only a young collection loses an object to a missing barrier, and only one tells a new object from a resident.
        let is_stress = reason == Reason::Stress;
        let is_stepwise = matches!(reason, Reason::Asked(..)) && plan.is_full() && plan.way == Way::Age;
        plan.ages =
            !(is_stepwise && figures.recycled.holes != 0 && self.rules.barriers && self.rules.may_move);
        let cycle = if is_stress && figures.cycle.is_marking() { CycleStep::End } else { CycleStep::None };
        let prelude = Plan {
            cycle,
            help: plan.help,
            is_prelude: true,
            ..Plan::new(Generation::SURVIVOR, plan.way, plan.tenure)
        };
        ((is_stress && self.rules.barriers || !plan.ages).then_some(prelude), plan)
    }

    fn outline(&self, reason: Reason, figures: &Figures) -> Plan {
        let cycle = figures.cycle;
        match reason {
            Reason::Budget | Reason::NoRoom | Reason::Idle => self.unasked(reason, figures),
            Reason::NoYoungRoom => {
                Plan::new(Generation::SURVIVOR, self.unless_too_much(Way::InPlace, figures), Tenure::USUAL)
            }
            Reason::LastResort | Reason::LowerLimit | Reason::NoGcRegion { thorough: true } => {
                full(Way::InPlace, Tenure::NONE, Compaction::Thorough)
            }
            Reason::Stress => {
                // Every other one leaves a cycle under way, so that the barrier is tested in both states.
                let cycle = if cycle == CycleStatus::Idle {
                    self.start_cycle(usize::MAX / 4, figures)
                } else {
                    CycleStep::None
                };
                Plan { cycle, ..stepwise(Generation::OLD, Compaction::Everything) }
            }
            Reason::Asked(Generation::OLD, CollectMode::Compacting) => {
                stepwise(Generation::OLD, Compaction::Thorough)
            }
            Reason::Asked(Generation::OLD, CollectMode::Aggressive) => {
                full(Way::Promote, Tenure::USUAL, Compaction::Thorough)
            }
            Reason::Asked(Generation::OLD, CollectMode::Background) if cycle != CycleStatus::Unavailable => {
                let cycle = if cycle.is_marking() {
                    CycleStep::None
                } else {
                    self.start_cycle(self.allowance(), figures)
                };
                let way = self.unless_too_much(Way::Age, figures);
                Plan { cycle, way, ..stepwise(Generation::SURVIVOR, Compaction::None) }
            }
            Reason::Asked(Generation::OLD, _) | Reason::NoGcRegion { .. } => {
                stepwise(Generation::OLD, self.beyond_room(Way::Age, figures))
            }
            Reason::Asked(generation, _) => stepwise(generation, Compaction::None),
        }
    }

    fn unasked(&self, reason: Reason, figures: &Figures) -> Plan {
        // A cycle takes all that is young to be alive.
        let way = match self.course.next.way {
            Way::Age if self.quiet_stage() == QuietStage::Due => Way::Promote,
            way => way,
        };
        let way = self.unless_too_much(way, figures);
        let young = Plan::new(Generation::SURVIVOR, way, Tenure::USUAL);
        // A budget that is to be skipped is all of the room that is left, though the last object may not have fitted.
        let is_skipped = self.is_skipping() && reason == Reason::Budget;
        let unspent = if is_skipped { self.budget.limit.saturating_sub(self.budget.spent) } else { 0 };
        let size = self.old_size_with_outside(figures).saturating_add(unspent);
        match figures.cycle {
            CycleStatus::Marking { is_dry } => {
                let tenure = if is_dry { Tenure::BEFORE_ROUND } else { young.tenure };
                Plan { cycle: CycleStep::TryToEnd, tenure, ..young }
            }
            // Skipping frees nothing.
            _ if reason == Reason::NoRoom && way == Way::Skip && !self.starts_cycle(reason, figures) => {
                full(way, young.tenure, self.beyond_room(way, figures))
            }
            CycleStatus::Sweeping => young,
            _ if self.quiet_stage() == QuietStage::Compacting => full(way, young.tenure, CLOSING_HOLES),
            CycleStatus::Idle | CycleStatus::Unavailable => {
                self.with_old_if_due(young, reason, size, figures)
            }
        }
    }

    fn unless_too_much(&self, way: Way, figures: &Figures) -> Way {
        if self.has_too_much_to_scan(figures) { Way::Skip } else { way }
    }

    /// Why a thread that is refused memory first collects. If generation 2 has hardly grown, its holes do not fit the new
    /// objects, and collecting it would free little more than those. Old ones may have died too, so it has its turn when it is
    /// due, or once the young collections have cost as much.
    pub fn first_remedy(&self, figures: &Figures) -> Reason {
        let (live, spent) = (self.old.live(), self.budget.spent);
        let size = self.old_size_with_outside(figures);
        let has_young = self.rules.barriers && spent != 0 && !figures.cycle.is_marking();
        let old_can_wait = size < live + live / CRAMPED_PART
            && self.old.verdict(size, figures.headroom, spent) == OldVerdict::Wait
            && self.young_remedies < self.forecast.marked.get() * live as f64;
        if has_young && old_can_wait && !self.has_too_much_to_scan(figures) {
            Reason::NoYoungRoom
        } else {
            Reason::NoRoom
        }
    }

    /// Whether a collection of generation 2 that is due now would be a cycle.
    fn starts_cycle(&self, reason: Reason, figures: &Figures) -> bool {
        figures.cycle == CycleStatus::Idle
            && self.latency != LatencyMode::Batch
            && self.loh_compaction == LohCompaction::Default
            && (reason == Reason::Idle || self.prefers_cycle(self.course.chosen.way, figures))
    }

    fn with_old_if_due(&self, young: Plan, reason: Reason, size: usize, figures: &Figures) -> Plan {
        let is_short = figures.is_loaded || reason == Reason::NoRoom;
        let latency = if is_short && self.latency != LatencyMode::Batch {
            LatencyMode::Interactive
        } else {
            self.latency
        };
        let (is_concurrent, is_sparse) =
            (self.starts_cycle(reason, figures), self.wants_holes_closed(figures));
        let verdict = match (latency, self.old.verdict(size, figures.headroom, self.budget.spent)) {
            (LatencyMode::LowLatency, _) | (LatencyMode::SustainedLowLatency, OldVerdict::Stale) => {
                OldVerdict::Wait
            }
            (_, OldVerdict::Wait | OldVerdict::Near) if self.quiet_stage() == QuietStage::Due => {
                OldVerdict::Stale
            }
            // The thread is about to need that cycle.
            (_, OldVerdict::Wait) if is_concurrent && reason == Reason::NoRoom => OldVerdict::Near,
            (_, OldVerdict::Near) if !is_concurrent => OldVerdict::Wait,
            // One cycle can empty only so many regions, so they follow each other while that helps. If little is
            // alive, a blocking collection does the rest.
            (LatencyMode::Interactive, OldVerdict::Wait)
                if is_sparse && self.defragments && self.old.has_rested() =>
            {
                OldVerdict::Near
            }
            (_, OldVerdict::Wait)
                if is_concurrent && reason == Reason::Idle && self.is_due(Generation::OLD) =>
            {
                OldVerdict::Near
            }
            (_, verdict) => verdict,
        };
        let blocking = |compaction| full(young.way, young.tenure, compaction);
        let plan = match verdict {
            OldVerdict::Wait if self.rules.barriers => young,
            _ if is_concurrent => {
                // Holes that outlast the room are too small or too many to be filled.
                let unfilled = figures.holes().saturating_sub(self.old.remaining(size));
                let is_fragmented =
                    is_sparse || unfilled > (figures.usage[2].used / TOLERATED_PART).max(MIN_HOLES);
                let evacuates =
                    (is_fragmented || lacks_free_regions(figures)) && latency == LatencyMode::Interactive;
                let work = self.squeeze.widen(self.allowance(), self.old.live() / MARKED_PER_COPIED);
                Plan {
                    cycle: self.start_cycle(if evacuates { work } else { 0 }, figures),
                    tenure: Tenure::BEFORE_ROUND,
                    ..young
                }
            }
            _ if !latency.is_relaxed() => blocking(Compaction::None),
            // Only holes bring this about.
            OldVerdict::Near => blocking(CLOSING_HOLES),
            OldVerdict::Stale => blocking(self.beyond_room(Way::Age, figures)),
            _ => blocking(self.beyond_room(young.way, figures)),
        };
        Plan { verdict, ..plan }
    }

    fn quiet_stage(&self) -> QuietStage {
        if self.allows_looks() { self.quiet.stage() } else { QuietStage::Watching }
    }

    /// Outside memory may first grow by the same share as generation 2 itself.
    pub(super) fn old_size_with_outside(&self, figures: &Figures) -> usize {
        let External { old, promoted, .. } = figures.external;
        let outside = promoted.saturating_sub((old as f64 * self.thrift(figures)) as u64);
        self.old_size_now().saturating_add(External::as_size(outside))
    }

    /// Holes that will be filled before the next full collection are no waste. If new objects go there, all of the room
    /// is holes, and some more are too small for them.
    fn beyond_room(&self, way: Way, figures: &Figures) -> Compaction {
        let percent = (100.0 * self.thrift(figures).min(1.0)) as usize;
        match way.copies() {
            true => Compaction::IfSparse { percent_of_live: percent, besides: 0 },
            false => Compaction::IfSparse { percent_of_live: 2 * percent, besides: MIN_HOLES },
        }
    }

    fn start_cycle(&self, work: usize, figures: &Figures) -> CycleStep {
        let work = if self.rules.may_move { work } else { 0 };
        CycleStep::Start(Evacuation { work, is_desperate: lacks_free_regions(figures) })
    }

    fn help_for(&self, plan: &Plan, figures: &Figures) -> Help {
        let expected = if plan.is_blocking() { self.old.live() / MARKED_PER_COPIED } else { self.last_work };
        let is_checking = self.rules.verifies || self.rules.is_stressed;
        if self.rules.eager_threads && is_checking {
            Help::Always
        } else if figures.headroom.min(figures.small_headroom) < MIN_HEADROOM && plan.way.copies() {
            Help::None
        } else if expected >= Help::WORTH_WAKING {
            Help::AtOnce
        } else {
            Help::IfLong
        }
    }

    /// A cycle empties only a few regions, so it leaves the request standing.
    pub(super) fn compacts_once(&self, plan: &Plan) -> bool {
        plan.is_blocking() && self.loh_compaction == LohCompaction::CompactOnce
    }
}

//! Turning a reason to collect into a plan.

use super::Policy;
use crate::heap::cycle::CycleStatus;
use crate::heap::{CollectMode, LatencyMode, LohCompaction, Reason};
use crate::pacing::{Aging, Compaction, CycleStep, External, Help, OldVerdict, Plan, QuietStage};
use crate::space::{Account, Generation, Space};

/// A collection that the host asks for compacts if that frees this share of the live data.
const ASKED_COMPACTION_PERCENT: usize = 100;
/// Under a high memory load, generation 2 may grow by no more than this share.
const HIGH_LOAD_GROWTH_PERCENT: usize = 20;
const MIN_ALLOWED_FRAGMENTATION: usize = 8 << 20;
/// The nursery keeps gaps between pins for twice its budget, and at least this.
const MIN_WANTED_GAPS: usize = 4 << 20;
/// Waking a helper costs more than it gives for less work than this.
const MIN_SHARED_WORK: usize = 1 << 20;
/// With less room there are no helpers, which each fill regions of their own, and no cycles.
const MIN_HEADROOM: usize = 16 << 20;
/// With fewer bytes in holes than this, generation 2 is not worth defragmenting.
const MIN_HOLES: usize = 8 << 20;
/// A blocking collection marks and sweeps this many bytes in the time that a young one copies one.
const MARKED_PER_COPIED: usize = 4;

fn full(aging: Aging, compaction: Compaction) -> Plan {
    Plan { compaction, ..Plan::new(Generation::OLD, aging) }
}

fn finishing(aging: Aging) -> Plan {
    Plan { cycle: CycleStep::Finish, ..Plan::new(Generation::OLD, aging) }
}

impl Policy {
    /// Asked before a pause, since none can start threads.
    pub fn may_want_helpers(&self, reason: Reason) -> bool {
        let is_full = !matches!(
            reason,
            Reason::Budget | Reason::Idle | Reason::Asked(Generation::NURSERY | Generation::SURVIVOR, _)
        );
        let size = self.old_size + if is_full { self.spent } else { 0 };
        self.eager_threads || self.last_work >= MIN_SHARED_WORK || size >= 8 * MIN_SHARED_WORK
    }

    /// Likewise.
    pub fn may_want_cycle(&self, reason: Reason, space: &Space) -> bool {
        match reason {
            Reason::Asked(_, mode) => mode == CollectMode::Background,
            _ => matches!(reason, Reason::Stress | Reason::Idle) || self.prefers_cycle(space),
        }
    }

    /// A small generation 2 is collected within the pause goal anyway, and a cycle needs room to run in.
    fn prefers_cycle(&self, space: &Space) -> bool {
        let room = space.headroom() + space.ledger.usage()[2].fragmentation();
        let likely_live = (self.old.live() + self.old_size) / 2;
        likely_live > self.pause.markable() && room > (self.old_size / 4).max(MIN_HEADROOM)
    }

    pub(super) fn is_mostly_holes(&self, space: &Space) -> bool {
        let old = space.ledger.usage()[2];
        old.fragmentation() > old.used.max(2 * MIN_HOLES) && self.traits.may_move
    }

    pub(super) fn wants_holes_closed(&self, space: &Space) -> bool {
        self.is_mostly_holes(space) && self.latency == LatencyMode::Interactive
    }

    pub fn plan(&mut self, reason: Reason, external: External, cycle: CycleStatus, space: &Space) -> Plan {
        self.old.count_allocation(self.spent);
        let latency = self.steer(reason, space);
        let mut plan = match reason {
            Reason::Budget | Reason::NoRoom | Reason::Idle | Reason::Overrun => {
                self.plan_unasked(reason, self.old_size + self.old.weight_of(external), latency, cycle, space)
            }
            Reason::LastResort | Reason::LowerLimit | Reason::NoGcRegion { thorough: true } => {
                Plan { in_place: true, ..full(Aging::Skipped, Compaction::Thorough) }
            }
            Reason::Stress => {
                // Every other one leaves a cycle under way, so that the barrier is tested in both states.
                let starts = cycle == CycleStatus::Idle;
                let cycle = if starts { self.start_cycle(usize::MAX / 4) } else { CycleStep::None };
                Plan { cycle, ..full(Aging::Stepwise, Compaction::Everything) }
            }
            Reason::Asked(Generation::OLD, CollectMode::Compacting) => {
                full(Aging::Stepwise, Compaction::Thorough)
            }
            Reason::Asked(Generation::OLD, CollectMode::Aggressive) => {
                full(Aging::Skipped, Compaction::Thorough)
            }
            Reason::Asked(Generation::OLD, CollectMode::Background) if cycle != CycleStatus::Unavailable => {
                self.verdict = OldVerdict::Wait;
                let is_marking = matches!(cycle, CycleStatus::Marking { .. });
                let cycle = if is_marking { CycleStep::None } else { self.start_cycle(self.allowance()) };
                Plan { cycle, ..Plan::new(Generation::SURVIVOR, Aging::Stepwise) }
            }
            Reason::Asked(Generation::OLD, _) | Reason::NoGcRegion { .. } => {
                full(Aging::Stepwise, self.when_asked())
            }
            Reason::Asked(generation, _) => Plan::new(generation, Aging::Stepwise),
        };
        if !self.traits.barriers {
            plan.condemned = Generation::OLD;
        }
        if matches!(plan.cycle, CycleStep::Start { .. }) || plan.is_full() && plan.cycle != CycleStep::Finish
        {
            self.quiet.observe_start(self.born.elapsed());
        }
        plan.help = self.help_for(&plan, space);
        self.settle_pins(&mut plan, space);
        plan
    }

    /// `size` is that of generation 2, with what it holds outside the heap.
    fn plan_unasked(
        &mut self,
        reason: Reason,
        size: usize,
        latency: LatencyMode,
        cycle: CycleStatus,
        space: &Space,
    ) -> Plan {
        let quiet = if self.allows_looks() { self.quiet.stage() } else { QuietStage::Watching };
        // Generation 1 takes fresh regions, in which still more pins might land. And a cycle takes all in it to be alive.
        let aging = if self.surplus_gaps > self.budget || quiet == QuietStage::Due {
            Aging::Skipped
        } else {
            self.nursery.aging()
        };
        // Only a copy can fill the holes of generation 2.
        let has_few_holes = space.ledger.usage()[2].fragmentation() < MIN_HOLES.min(space.headroom() / 8);
        let keeps_regions = self.nursery.is_dense() && has_few_holes;
        let young = Plan { keeps_regions, ..Plan::new(Generation::SURVIVOR, aging) };
        match cycle {
            CycleStatus::Marking { is_ready } => {
                let must_end = reason == Reason::NoRoom || self.old.is_overrun(size, self.budget);
                return if is_ready || must_end { finishing(aging) } else { young };
            }
            CycleStatus::Sweeping => return young,
            _ if quiet == QuietStage::Compacting => {
                return full(aging, Compaction::IfSparse { percent_of_live: 0 });
            }
            CycleStatus::Idle | CycleStatus::Unavailable => {}
        }
        let is_concurrent = cycle == CycleStatus::Idle
            && latency != LatencyMode::Batch
            && self.loh_compaction == LohCompaction::Default
            && (reason == Reason::Idle || reason == Reason::Budget && self.prefers_cycle(space));
        let old = space.ledger.usage()[2];
        let is_fragmented = old.fragmentation() > (old.used / 4).max(MIN_HOLES);
        let evacuated =
            if is_fragmented && latency == LatencyMode::Interactive { self.allowance() / 2 } else { 0 };
        let is_sparse = self.wants_holes_closed(space);
        self.verdict = match (latency, self.old.verdict(size, space.headroom())) {
            (LatencyMode::LowLatency, _) | (LatencyMode::SustainedLowLatency, OldVerdict::Stale) => {
                OldVerdict::Wait
            }
            (_, OldVerdict::Wait | OldVerdict::Near) if quiet == QuietStage::Due => OldVerdict::Stale,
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
        match self.verdict {
            OldVerdict::Wait if self.traits.barriers => young,
            _ if is_concurrent => {
                self.defragments = !is_sparse;
                Plan { cycle: self.start_cycle(evacuated), ..young }
            }
            _ if !matches!(latency, LatencyMode::Batch | LatencyMode::Interactive) => {
                full(aging, Compaction::None)
            }
            OldVerdict::Stale => full(aging, self.when_asked()),
            // Only holes bring this about.
            OldVerdict::Near => full(aging, Compaction::IfSparse { percent_of_live: 0 }),
            // Holes that promotion will fill before the next full collection are no waste.
            _ => full(aging, Compaction::IfSparse { percent_of_live: self.old.growth_percent() }),
        }
    }

    /// The reason to report for a collection that has just ended.
    pub fn refine(&self, reason: Reason, plan: &Plan, cycle: CycleStatus) -> Reason {
        let is_early = plan.cycle == CycleStep::Finish && cycle == CycleStatus::Marking { is_ready: false };
        if is_early && reason != Reason::NoRoom { Reason::Overrun } else { reason }
    }

    fn start_cycle(&self, evacuated: usize) -> CycleStep {
        CycleStep::Start { evacuated: if self.traits.may_move { evacuated } else { 0 } }
    }

    fn when_asked(&self) -> Compaction {
        Compaction::IfSparse { percent_of_live: ASKED_COMPACTION_PERCENT.min(self.old.growth_percent()) }
    }

    fn help_for(&self, plan: &Plan, space: &Space) -> Help {
        let is_blocking = plan.is_full() && plan.cycle != CycleStep::Finish;
        let expected = if is_blocking { self.old.live() / MARKED_PER_COPIED } else { self.last_work };
        if self.always_shares {
            Help::Always
        } else if space.headroom().min(space.ledger.room_in(Account::Small)) < MIN_HEADROOM && !plan.in_place
        {
            Help::None
        } else if expected >= MIN_SHARED_WORK {
            Help::AtOnce
        } else {
            Help::IfLong
        }
    }

    /// Decides what becomes of the regions that cannot be emptied.
    fn settle_pins(&self, plan: &mut Plan, space: &Space) {
        let old = space.ledger.usage()[2];
        plan.allowed_fragmentation = (old.used / 2).max(self.budget / 2).max(MIN_ALLOWED_FRAGMENTATION);
        plan.allowed_fragmentation = plan.allowed_fragmentation.min(space.headroom() / 8);
        if self.ages_at_once && old.fragmentation() < plan.allowed_fragmentation && !plan.in_place {
            (plan.in_place, plan.compaction) = (true, Compaction::None);
        }
        if self.compacts_once(plan) && plan.compaction != Compaction::Everything {
            plan.compaction = Compaction::Thorough;
        }
        // Where nothing moves, or memory has run out, only the nursery can use a gap.
        if self.traits.may_move && self.traits.barriers && !plan.in_place {
            plan.wanted_gaps = (2 * self.budget).max(MIN_WANTED_GAPS);
        }
    }

    /// The collections that are to run just before `plan`, in the same pause.
    pub fn preludes(&self, reason: Reason, plan: &Plan, cycle: CycleStatus) -> [Option<Plan>; 2] {
        let is_stress = reason == Reason::Stress;
        // Only a young collection loses an object to a missing barrier, and only one promotes into gaps.
        let has_gaps = reason == Reason::Budget && plan.is_full() && self.surplus_gaps > self.budget;
        let young = (is_stress && self.traits.barriers || has_gaps)
            .then(|| Plan::new(Generation::SURVIVOR, plan.aging));
        let finish =
            (is_stress && matches!(cycle, CycleStatus::Marking { .. })).then(|| finishing(plan.aging));
        [young, finish]
            .map(|prelude| prelude.map(|it| Plan { wanted_gaps: plan.wanted_gaps, help: plan.help, ..it }))
    }

    /// Sets how far generation 2 may grow, and returns the latency mode that the memory at hand allows.
    fn steer(&mut self, reason: Reason, space: &Space) -> LatencyMode {
        let is_loaded = self.gauge.read(space).is_high();
        self.old.set_growth_percent(match self.latency {
            _ if is_loaded => self.growth_percent.min(HIGH_LOAD_GROWTH_PERCENT),
            LatencyMode::Batch if self.is_concurrent && reason != Reason::NoRoom => 2 * self.growth_percent,
            _ => self.growth_percent,
        });
        let is_short = is_loaded || reason == Reason::NoRoom;
        if is_short && self.latency != LatencyMode::Batch { LatencyMode::Interactive } else { self.latency }
    }

    /// The last pause of a cycle cannot compact, so it leaves the request standing.
    pub(super) fn compacts_once(&self, plan: &Plan) -> bool {
        plan.is_full() && plan.cycle != CycleStep::Finish && self.loh_compaction == LohCompaction::CompactOnce
    }
}

//! What memory to keep, and what to fetch ahead.

use super::Policy;
use crate::pacing::{CollectMode, CycleStatus, Figures, LohCompaction, Plan, Reason};
use crate::space::{Generation, REGION_SIZE, Reuse};

/// In bytes: the page faults of less are not worth waking a thread for.
const MIN_SHORTFALL: usize = 1 << 20;
/// A greater budget was set by hand, and may never be spent.
const MAX_WARMED: usize = 32 << 20;
/// The reserve is what this many budgets promote, but no more than this part of generation 2 and this many bytes. As great a
/// part of the holes stands in for it.
const RESERVED_BUDGETS: usize = 16;
const RESERVE_PART: usize = 16;
const MAX_RESERVE: usize = 16 << 20;
/// A task for each new object of the least size would take a third of the budget.
const WORK_MEMORY_PART: usize = 4;

impl Policy {
    pub(super) fn memory_to_keep(
        &mut self,
        reason: Reason,
        plan: &Plan,
        spent: usize,
        copied: usize,
        figures: &Figures,
    ) -> usize {
        if self.compacts_once(plan) {
            self.loh_compaction = LohCompaction::Default;
            return 0;
        }
        match reason {
            Reason::Asked(Generation::OLD, CollectMode::Aggressive) => 0,
            // What is free is about to be used, but a short run would stay charged for all of a warm region.
            Reason::NoGcRegion { .. } if figures.has_limit => 0,
            Reason::NoGcRegion { .. } => usize::MAX,
            _ if self.rules.retains_memory && !figures.is_loaded => usize::MAX,
            Reason::Asked(Generation::OLD, _) => self.retention.when_asked(),
            _ if figures.is_loaded => self.budget.limit + copied,
            _ => {
                let needed = spent.max(self.budget.limit).saturating_add(copied + self.reserve(figures));
                self.retention.after_cycle(figures.now, spent, needed, figures.warm)
            }
        }
    }

    /// What a collection has needed for its tasks, the next is likely to need too, and page faults would lengthen it.
    pub fn work_memory_to_keep(&self, reason: Reason) -> usize {
        if reason == Reason::Budget { self.budget.limit / WORK_MEMORY_PART } else { 0 }
    }

    pub fn gives_back(&self) -> bool {
        !self.rules.retains_memory
    }

    pub fn kept_when_quiet(&self) -> usize {
        self.retention.when_asked()
    }

    /// The free memory that a growing heap keeps ahead of its needs. A fresh huge page can take the kernel, or the machine
    /// under it, many milliseconds.
    fn reserve(&self, figures: &Figures) -> usize {
        let promoted = (self.last_promoted * self.last_small * self.budget.limit as f64) as usize;
        let wanted =
            (self.old_size / RESERVE_PART).min(MAX_RESERVE).min(promoted.saturating_mul(RESERVED_BUDGETS));
        // Once the room is used up, the garbage makes the next.
        let growth = if figures.cycle == CycleStatus::Sweeping { 0 } else { self.old_runway() };
        wanted.min(growth + self.old.likely_growth()).saturating_sub(figures.holes() / RESERVE_PART)
    }

    /// Whether the heap has shown that it is big enough for its page faults to be worth a thread.
    pub fn wants_warmth(&self) -> bool {
        self.last_copied >= MIN_SHORTFALL || self.budget.spent >= 4 * MIN_SHORTFALL
    }

    /// The bytes that the next collection is likely to copy, with a margin.
    pub fn likely_copies(&self) -> usize {
        // One that was skipped has copied nothing, and a sample may follow it.
        let forecast =
            self.forecast.passing() + self.forecast.lasting() * self.budget.limit.min(MAX_WARMED) as f64;
        let copies = self.course.next.way.copies() && self.rules.may_move;
        let bytes = if copies && self.last_copied == 0 { forecast as usize } else { self.last_copied };
        bytes + bytes / 4
    }

    /// The bytes that the next budget and its survivors are likely to need from the OS, if that is worth fetching ahead.
    /// The nursery has some in `gaps`.
    pub fn shortfall(&self, gaps: usize, figures: &Figures) -> Option<usize> {
        // Large objects may never touch most of theirs.
        let nursery = (self.budget.limit.min(MAX_WARMED) as f64 * self.last_small) as usize;
        let holes = match self.reuse {
            Reuse::None => 0,
            // They are sparse, so at least half of each is free.
            Reuse::AroundPins(spared) => figures.around_pins.saturating_sub(spared * REGION_SIZE) / 2,
            Reuse::All => figures.holes(),
        };
        let at_hand = figures.warm + gaps + holes;
        let needed = nursery + self.likely_copies() + self.reserve(figures);
        needed.checked_sub(at_hand).filter(|&bytes| bytes >= MIN_SHORTFALL && !figures.is_loaded)
    }
}

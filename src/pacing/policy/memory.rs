//! What memory to keep, and what to fetch ahead.

use super::Policy;
use crate::pacing::{CollectMode, Figures, LohCompaction, Plan, Reason};
use crate::space::{Generation, Reuse};

/// In bytes: the page faults of less are not worth waking a thread for.
const MIN_SHORTFALL: usize = 1 << 20;
/// A greater budget was set by hand, and may never be spent.
const MAX_WARMED: usize = 32 << 20;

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
                let needed = spent.max(self.budget.limit).saturating_add(copied);
                self.retention.after_cycle(figures.now, spent, needed, figures.warm)
            }
        }
    }

    pub fn gives_back(&self) -> bool {
        !self.rules.retains_memory
    }

    pub fn kept_when_quiet(&self) -> usize {
        self.retention.when_asked()
    }

    /// Whether the heap has shown that it is big enough for its page faults to be worth a thread.
    pub fn wants_warmth(&self) -> bool {
        self.last_copied >= MIN_SHORTFALL || self.budget.spent >= 4 * MIN_SHORTFALL
    }

    /// The bytes that the next budget and its survivors are likely to need from the OS, if that is worth fetching ahead.
    /// The nursery has some in `gaps`.
    pub fn shortfall(&self, gaps: usize, figures: &Figures) -> Option<usize> {
        // Large objects may never touch most of theirs.
        let nursery = (self.budget.limit.min(MAX_WARMED) as f64 * self.last_small) as usize;
        let at_hand = figures.warm + gaps + if self.reuse == Reuse::All { figures.holes() } else { 0 };
        let needed = nursery + self.last_copied + self.last_copied / 4;
        needed.checked_sub(at_hand).filter(|&bytes| bytes >= MIN_SHORTFALL && !figures.is_loaded)
    }
}

//! The events with a collection's figures, from which PerfView and TraceEvent make their tables.

use crate::coreclr::Gc;
use crate::coreclr::journal::{Manner, Record};
use crate::coreclr::runtime::GenerationHistory;
use crate::coreclr::trigger::Trigger;
use crate::heap::Ending;
use crate::report::Stage;

// The bits of the stock collector's mechanisms.
const CONCURRENT: u32 = 1;
const COMPACTION: u32 = 2;
const PROMOTION: u32 = 4;
const CARD_BUNDLES: u32 = 16;
/// Marks one of its reasons to compact, which is a single lower bit.
const HAS_REASON: u32 = 1 << 31;

/// Its phases, and the stages that come nearest to each. The weak references of all kinds are one stage here.
const PHASES: [&[Stage]; 8] = [
    &[],
    &[Stage::Pin, Stage::Roots, Stage::Cards, Stage::Trace, Stage::Cycle],
    &[Stage::Weak],
    &[],
    &[],
    &[Stage::Plan, Stage::Condemn],
    &[Stage::Sweep],
    &[Stage::Defragment],
];

/// What the last pause has left that a record does not hold.
#[derive(Clone, Copy, Default)]
pub struct Outlook {
    budgets: (usize, usize),
    latency: u32,
    microseconds: [u32; PHASES.len()],
}

impl Outlook {
    pub fn new(ending: &Ending) -> Self {
        let time =
            |stages: &[Stage]| stages.iter().map(|&it| ending.costs[it].nanoseconds).sum::<u64>() / 1000;
        let microseconds = PHASES.map(|stages| time(stages) as u32);
        Self { budgets: ending.budgets, latency: ending.latency as u32, microseconds }
    }
}

impl Record {
    /// By the generation that they were in. Young survivors are not counted apart, so generation 1 is taken to have all that
    /// became old, as far as it had so much.
    fn survivors(&self) -> [usize; 5] {
        let (outcome, [.., large, pinned]) = (&self.info.outcome, self.info.after.map(|it| it.used));
        let (young, aged) = (outcome.young_survivors(), outcome.promoted().min(self.info.before[1].used));
        match self.entry.generation {
            0 => [young, 0, 0, 0, 0],
            1 => [young.saturating_sub(aged), aged, 0, 0, 0],
            _ => {
                let young = young - (outcome.young_runs + outcome.promoted_runs).min(large);
                let old = self.survived.saturating_sub(young + large + pinned);
                [young.saturating_sub(aged), aged, old, large, pinned]
            }
        }
    }

    /// Why this generation was condemned: two bits each for the one asked for, the one collected and the one whose budget
    /// was spent, and a bit for each condition.
    fn condemnation(&self) -> (u32, u32) {
        let (generation, trigger) = (self.entry.generation as u32, self.entry.trigger);
        let (asked, spent) = if trigger.is_induced() { (generation, 0) } else { (0, generation) };
        let (induced, high_load, before_failure, not_forced) = (1, 1 << 2, 1 << 12, 1 << 14);
        let condition = match trigger {
            Trigger::InducedInBackground => not_forced,
            Trigger::NoSmallRoom | Trigger::NoLargeRoom if generation == 2 => before_failure,
            _ if trigger.is_induced() && generation == 2 => induced,
            _ => 0,
        };
        (
            asked | generation << 2 | spent << 4,
            condition | if self.info.load.is_high() { high_load } else { 0 },
        )
    }

    fn reason_to_compact(&self) -> u32 {
        let bit = match self.entry.trigger {
            _ if !self.info.is_compacting() => return 0,
            Trigger::InducedCompacting => 5,
            Trigger::InducedAggressive => 11,
            _ if self.entry.generation < 2 => 6,
            Trigger::NoSmallRoom | Trigger::NoLargeRoom => 4,
            _ => 1,
        };
        HAS_REASON | 1 << bit
    }
}

impl Gc {
    pub(super) fn announce_histories(&self, record: &Record, outlook: &Outlook) {
        let (Record { entry, info, .. }, events) = (record, self.runtime.events());
        let (generations, conditions) = record.condemnation();
        let (mechanism, phases) = match entry.manner {
            Manner::Background => (CONCURRENT, 5),
            _ if info.is_compacting() => (COMPACTION, 8),
            _ => (0, 7),
        };
        let (young_budget, old_budget) = outlook.budgets;
        #[rustfmt::skip]
        events.global_history(
            young_budget, 1, entry.generation as u32, 0, entry.trigger as u32, mechanism | PROMOTION | CARD_BUNDLES,
            outlook.latency, info.load.percent(), generations, conditions,
            phases, size_of::<u32>() as u32, &outlook.microseconds,
        );
        let entered = [0, info.outcome.copied_young, info.outcome.promoted(), 0, 0];
        let (budgets, survivors) =
            ([young_budget, young_budget, old_budget, old_budget, old_budget], record.survivors());
        let histories = std::array::from_fn(|index| GenerationHistory {
            before: [info.before[index].occupied, info.before[index].fragmentation(), 0],
            after: [info.after[index].occupied, info.after[index].fragmentation(), 0],
            entered: entered[index],
            pinned_survivors: 0,
            survivors: survivors[index],
            budget: budgets[index],
        });
        #[rustfmt::skip]
        events.heap_history(
            0, 0, 0, 0, 0, 0, 0, generations, conditions, record.reason_to_compact(), 0, 0, 0,
            histories.len() as u32, size_of::<GenerationHistory>() as u32, &histories,
        );
    }

    pub(super) fn announce_sizes(&self, record: &Record) {
        let [size0, size1, size2, large, pinned] = record.info.after.map(|usage| usage.occupied);
        let [promoted0, promoted1, promoted2, promoted_large, promoted_pinned] = record.survivors();
        let (outcome, sync_blocks) = (&record.info.outcome, self.runtime.sync_block_count());
        #[rustfmt::skip]
        self.runtime.events().heap_sizes(
            size0, promoted0, size1, promoted1, size2, promoted2, large, promoted_large, pinned, promoted_pinned,
            outcome.resurrected, outcome.queued_for_finalization,
            outcome.pinned as u32, sync_blocks, self.handle_count() as u32,
        );
    }
}

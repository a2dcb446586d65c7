//! What a collection is to do, and what it did.

use crate::host::FixedWork;
use crate::space::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aging {
    /// Every survivor moves up exactly one generation.
    Stepwise,
    /// So do small ones, but big ones stay young for longer.
    Adaptive,
    /// Small survivors go straight to generation 2.
    Skipped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compaction {
    None,
    /// Empty the sparse regions if that frees this share of the live data.
    IfSparse {
        percent_of_live: usize,
    },
    /// Empty every region that is not nearly full.
    Thorough,
    /// Move all that can move.
    Everything,
}

/// When to call for the other collector threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Help {
    None,
    /// If the trace turns out to be long.
    IfLong,
    AtOnce,
    /// And leave each trace to them at first, so that the checking modes test the shared paths.
    Always,
}

/// What a pause does to the concurrent cycle, besides advancing one that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleStep {
    None,
    /// Start one afterwards, which is to move about this many old bytes.
    Start {
        evacuated: usize,
    },
    /// Finish it. Any other full collection drops it.
    Finish,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The oldest generation to collect.
    pub condemned: Generation,
    pub aging: Aging,
    /// Promote young objects where they are, since there is no room to copy them.
    pub in_place: bool,
    /// Promote the small ones where they are, since so many survive that a copy would gain nothing.
    pub keeps_regions: bool,
    pub compaction: Compaction,
    /// The bytes in gaps between pins that the nursery has a use for. Further ones are left to promotion.
    pub wanted_gaps: usize,
    /// Sparse regions that cannot be emptied may become old while generation 2 has less than this in holes.
    pub allowed_fragmentation: usize,
    pub help: Help,
    pub cycle: CycleStep,
}

impl Plan {
    pub fn new(condemned: Generation, aging: Aging) -> Self {
        Self {
            condemned,
            aging,
            in_place: false,
            keeps_regions: false,
            compaction: Compaction::None,
            wanted_gaps: usize::MAX,
            allowed_fragmentation: 0,
            help: Help::None,
            cycle: CycleStep::None,
        }
    }

    pub fn is_full(&self) -> bool {
        self.condemned == Generation::OLD
    }
}

/// Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// All that survived in the generations collected.
    pub survived: usize,
    pub copied_young: usize,
    pub copied_old: usize,
    /// What became old in the regions that a plan kept.
    pub kept_old: usize,
    /// Other small young objects that survived in place.
    pub retained: usize,
    /// Young runs that survived and stay young, and those that became old.
    pub young_runs: usize,
    pub promoted_runs: usize,
    /// The gaps between pins that were more than the nursery wanted, and are in generation 2.
    pub surplus_gaps: usize,
    pub pinned: usize,
    pub cards: usize,
    /// The other collector threads that took part, in the stage that had most.
    pub helpers: usize,
    /// Exact roots, and conservative ones that pointed into the heap.
    pub roots_visited: usize,
    /// Objects that were stepped over to find what an address points into.
    pub indexed: usize,
    pub handles_visited: usize,
    pub ephemerons_visited: usize,
    pub queued_for_finalization: usize,
    pub compacted: bool,
    /// Old regions went back to the nursery.
    pub demoted: bool,
    pub fixed: FixedWork,
}

// Costs, in bytes copied.
const CARD_COST: usize = 128;
const PIN_COST: usize = 64;
const STEP_COST: usize = 12;
const HANDLE_COST: usize = 8;

impl Outcome {
    /// Takes in the counts of another worker.
    pub fn add(&mut self, other: &Self) {
        macro_rules! add {
            ($($count:ident)*) => { $(self.$count += other.$count;)* };
        }
        add!(survived kept_old retained young_runs promoted_runs surplus_gaps);
        add!(pinned cards roots_visited handles_visited ephemerons_visited);
        self.helpers = self.helpers.max(other.helpers);
        self.compacted |= other.compacted;
        self.demoted |= other.demoted;
    }

    pub fn copied(&self) -> usize {
        self.copied_young + self.copied_old
    }

    pub fn promoted_small(&self) -> usize {
        self.copied_old + self.kept_old
    }

    pub fn promoted(&self) -> usize {
        self.promoted_small() + self.promoted_runs
    }

    /// What the length of a young pause follows, in bytes copied.
    pub fn work(&self) -> usize {
        self.copied()
            + self.kept_old / 2
            + (self.retained + self.young_runs) / 64
            + self.cards * CARD_COST
            + self.pinned * PIN_COST
            + (self.indexed + self.roots_visited) * STEP_COST
            + self.handles_visited * HANDLE_COST
    }
}

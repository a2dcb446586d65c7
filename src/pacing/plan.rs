//! What a collection is to do.

use super::old::OldVerdict;
use crate::space::{Generation, REGION_SIZE};

/// What becomes of the small objects that are young.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Way {
    /// Survivors move up one generation. Where nothing moves, they stay young for their tenure.
    Age,
    /// They are copied straight to generation 2.
    Promote,
    /// They become old where they lie, and new objects fill the holes between them.
    InPlace,
    /// All become old where they lie, dead or alive, and are left to the next full collection.
    Skip,
}

impl Way {
    pub fn copies(self) -> bool {
        matches!(self, Self::Age | Self::Promote)
    }
}

/// For how many collections what does not move may stay young.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tenure {
    region: u8,
    run: u8,
    run_with_references: u8,
}

impl Tenure {
    /// Most pins are gone by the next collection. A big object costs nothing to keep young unless it must be scanned,
    /// and a short-lived buffer that is promoted costs a full collection.
    pub(super) const USUAL: Self = Self { region: 3, run: 6, run_with_references: 2 };
    /// As hosts expect of the collections that they ask for.
    pub(super) const STEPWISE: Self = Self { run: 2, ..Self::USUAL };
    /// Before a round of a cycle, which would scan in its pause what stays young.
    pub(super) const BEFORE_ROUND: Self = Self { run_with_references: 0, ..Self::USUAL };
    pub(super) const NONE: Self = Self { region: 0, run: 0, run_with_references: 0 };

    pub fn of_run(self, has_references: bool) -> u8 {
        if has_references { self.run_with_references } else { self.run }
    }

    /// For a small region with `used` bytes of survivors, which has had some for `age` collections in a row. One that has no
    /// more room for new objects waits one less.
    pub fn ends_for(self, age: u8, used: usize) -> bool {
        age.saturating_add(u8::from(!is_worth_reuse(used))) >= self.region
    }
}

/// Whether emptying or reusing a region gains more bytes than it has to move or scan.
pub fn is_sparse(used: usize) -> bool {
    used <= REGION_SIZE / 2
}

/// Whether new objects should have the rest of a region that they have just been in. It costs four bytes scanned for
/// each one gained at most, and wastes a fifth of the memory at most.
pub fn is_worth_reuse(used: usize) -> bool {
    used <= REGION_SIZE / 5 * 4
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Compaction {
    None,
    /// Empty the sparse regions if that frees this share of the live data, and this many bytes besides.
    IfSparse {
        percent_of_live: usize,
        besides: usize,
    },
    /// Empty every region that is not nearly full.
    Thorough,
    /// Move all that can move.
    Everything,
}

impl Compaction {
    /// In bytes: less is not worth the pass over all slots that a compaction takes.
    const LEAST_GAIN: usize = 1 << 20;

    /// The most bytes that a region may hold and still be emptied, and the least that all of those must free.
    pub fn terms(self, live: usize) -> Option<(usize, usize)> {
        match self {
            Self::None => None,
            Self::IfSparse { percent_of_live, besides } => Some((
                REGION_SIZE * 2 / 3,
                (live / 100 * percent_of_live).saturating_add(besides).max(Self::LEAST_GAIN),
            )),
            Self::Thorough => Some((REGION_SIZE - REGION_SIZE / 32, 1)),
            Self::Everything => Some((REGION_SIZE, 0)),
        }
    }
}

/// When to call for the other collector threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Help {
    None,
    /// If the pause turns out to be long.
    IfLong,
    AtOnce,
    /// And leave each trace to them at first, so that the checking modes test the shared paths.
    Always,
}

impl Help {
    /// In bytes: less work is over before a helper has woken.
    pub(super) const WORTH_WAKING: usize = 1 << 20;

    pub fn is_due_after(self, work: usize) -> bool {
        self != Self::None && (self != Self::IfLong || work >= Self::WORTH_WAKING)
    }
}

/// How much the last pause of a cycle may defragment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Evacuation {
    /// In bytes copied, here and below.
    pub work: usize,
    /// Regions that are mostly full are emptied too, since free ones are about to run out.
    pub is_desperate: bool,
}

impl Evacuation {
    /// Taking a fresh region and giving one back, and updating a place that refers to it.
    const REGION_COST: usize = 1 << 10;
    const PLACE_COST: usize = 24;

    pub fn is_worth_it(self, used: usize) -> bool {
        if self.is_desperate { used <= REGION_SIZE - REGION_SIZE / 8 } else { is_sparse(used) }
    }

    pub fn cost_of(used: usize) -> usize {
        used + Self::REGION_COST
    }

    /// With more incoming places it is given up. They may cost twice what the copies do.
    pub fn places(self) -> usize {
        self.work / (Self::PLACE_COST / 2)
    }
}

/// What a pause does to the concurrent cycle, besides advancing one that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CycleStep {
    None,
    /// Start one afterwards.
    Start(Evacuation),
    /// End it afterwards, if one slice of work suffices. A full collection drops it.
    TryToEnd,
    /// End it, whatever that takes.
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    /// The oldest generation to collect.
    pub condemned: Generation,
    /// Never `Skip` in a blocking one.
    pub way: Way,
    pub tenure: Tenure,
    /// False if a prelude has done the aging.
    pub ages: bool,
    pub compaction: Compaction,
    pub help: Help,
    pub cycle: CycleStep,
    /// A full collection follows in the same pause.
    pub is_prelude: bool,
    /// Why generation 2 is being collected, if it is.
    pub(super) verdict: OldVerdict,
}

impl Plan {
    pub fn new(condemned: Generation, way: Way, tenure: Tenure) -> Self {
        let way = if way == Way::Skip && condemned == Generation::OLD { Way::InPlace } else { way };
        let (compaction, help, cycle) = (Compaction::None, Help::None, CycleStep::None);
        Self {
            condemned,
            way,
            tenure,
            ages: true,
            compaction,
            help,
            cycle,
            is_prelude: false,
            verdict: OldVerdict::Wait,
        }
    }

    pub fn is_full(&self) -> bool {
        self.condemned == Generation::OLD
    }

    pub fn begins_cycle(&self) -> bool {
        matches!(self.cycle, CycleStep::Start(_))
    }

    /// What a young collection counts as once it has ended a cycle.
    pub fn as_ending(self) -> Self {
        Self { condemned: Generation::OLD, cycle: CycleStep::End, ..self }
    }

    /// Whether it marks all of generation 2 in its pause.
    pub fn is_blocking(&self) -> bool {
        self.is_full() && self.cycle != CycleStep::End
    }
}

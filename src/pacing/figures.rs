//! All that the policy is told. Sizes are in bytes.
//!
//! A heap has at most half of the addresses, so the sum of two of its sizes fits a `usize` on any target. A product may not,
//! and neither may what adds up over many collections.

use std::time::Duration;

use crate::report::{Cost, Costs};
use crate::space::{PLACE_SIZE, Recycled, Usage};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum CycleStatus {
    /// None can run, or none has been prepared.
    #[default]
    Unavailable,
    Idle,
    Marking {
        /// The markers have nothing left to do before the next pause.
        is_dry: bool,
    },
    Sweeping,
}

impl CycleStatus {
    pub fn is_marking(self) -> bool {
        matches!(self, Self::Marking { .. })
    }
}

/// The bytes that objects hold outside the heap.
#[derive(Clone, Copy, Debug, Default)]
pub struct External {
    /// Those that have come since the last collection, and the most that came at once.
    pub young: u64,
    pub largest: u64,
    /// Those that outlived the last full collection.
    pub old: u64,
    /// Those that have outlived a young one since.
    pub promoted: u64,
}

impl External {
    /// So many of them as a size of the heap's, which no budget passes.
    pub(super) fn as_size(bytes: u64) -> usize {
        bytes.min(isize::MAX as u64) as usize
    }
}

/// The heap at one moment.
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    /// Since it was made.
    pub now: Duration,
    /// By reported generation: 0, 1, 2, large and pinned.
    pub usage: [Usage; 5],
    /// What the limits still allow in all, and for small objects.
    pub headroom: usize,
    pub small_headroom: usize,
    pub has_limit: bool,
    /// The machine or the container is short of memory.
    pub is_loaded: bool,
    /// The free memory that needs no page faults.
    pub warm: usize,
    pub external: External,
    /// The size of the table of handles.
    pub handles: usize,
    /// The work for dirty cards, and for handles to young objects. Only a pause counts them, and only if they are many.
    pub remembered: usize,
    pub cycle: CycleStatus,
    /// The holes that new objects have had, and the old objects around them.
    pub recycled: Recycled,
    /// The old regions that pins keep sparse.
    pub around_pins: usize,
}

impl Figures {
    /// A collection reads a handle up to this many times.
    pub const HANDLE_PASSES: usize = 6;

    /// The objects of generation 2 and of the large and pinned heaps.
    pub(super) fn old_size(&self) -> usize {
        self.usage[2..].iter().map(|usage| usage.used).sum()
    }

    pub(super) fn holes(&self) -> usize {
        self.usage[2].fragmentation()
    }
}

/// What a collection found.
#[derive(Clone, Copy, Debug, Default)]
pub struct Outcome {
    /// All that survived in the generations collected.
    pub survived: usize,
    /// What was marked and has no slots.
    pub leaves: usize,
    /// The small young survivors, by where they are now.
    pub copied_young: usize,
    pub copied_old: usize,
    pub kept_young: usize,
    pub kept_old: usize,
    /// About how much of the last two had been kept before.
    pub lasted: usize,
    /// Young runs that survived and stay young, and those that became old.
    pub young_runs: usize,
    pub promoted_runs: usize,
    /// The survivors that were scanned with a trace callback, or for other than plain slots.
    pub special: usize,
    /// What became old because the collection was skipped.
    pub adopted: usize,
    pub recycled: Recycled,
    /// What the cards of the residents of recycled regions cover.
    pub residents: usize,
    /// The survivors that roots refer to directly.
    pub reached_from_roots: usize,
    /// Those that only the finalization queue keeps.
    pub resurrected: usize,
    /// About what marking once would have taken, of the cycle that it has ended. Later rounds scan much again.
    pub work_once: usize,
    pub pinned: usize,
    pub cards: usize,
    /// The other collector threads that took part, in the stage that had most.
    pub helpers: usize,
    /// Exact roots, and conservative ones that pointed into the heap.
    pub roots_visited: usize,
    pub handles_visited: usize,
    pub ephemerons_visited: usize,
    pub queued_for_finalization: usize,
    pub compacted: bool,
}

impl Outcome {
    /// Takes in the counts of another worker.
    pub fn add(&mut self, other: &Self) {
        macro_rules! add {
            ($($count:ident)*) => { $(self.$count += other.$count;)* };
        }
        add!(survived leaves kept_young kept_old lasted young_runs promoted_runs special adopted residents);
        add!(pinned cards roots_visited handles_visited ephemerons_visited);
        self.helpers = self.helpers.max(other.helpers);
        self.compacted |= other.compacted;
    }

    /// Takes in what the end of a cycle has found in the same pause.
    pub fn add_ending(&mut self, ending: &Self) {
        self.add(ending);
        self.resurrected += ending.resurrected;
        self.work_once = ending.work_once;
    }

    pub fn copied(&self) -> usize {
        self.copied_young + self.copied_old
    }

    /// Those that were visited for a store.
    pub fn dirty_cards(&self) -> usize {
        self.cards.saturating_sub(self.residents / PLACE_SIZE)
    }

    pub fn kept(&self) -> usize {
        self.kept_young + self.kept_old
    }

    /// What survived in generations 0 and 1.
    pub fn young_survivors(&self) -> usize {
        self.copied() + self.kept() + self.young_runs + self.promoted_runs + self.adopted
    }

    /// What was found alive, and made old.
    pub fn tenured(&self) -> usize {
        self.copied_old + self.kept_old + self.promoted_runs
    }

    /// What was made old unseen.
    pub fn untraced(&self) -> usize {
        self.adopted + self.recycled.adopted
    }

    pub fn promoted(&self) -> usize {
        self.tenured() + self.untraced()
    }
}

/// What a collection cost.
#[derive(Clone, Copy, Default)]
pub struct Receipt {
    pub outcome: Outcome,
    pub stages: Costs,
    /// The marking that was done beside the program since the last, in the time of all threads together.
    pub beside: Cost,
    /// How long the program had run since then.
    pub running: Duration,
    /// Those that had been allocating.
    pub threads: usize,
}

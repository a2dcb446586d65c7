//! Why a collection runs.

use std::ffi::CStr;

use crate::space::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CollectMode {
    Blocking,
    /// Only if the generation has used up much of its budget.
    Optimized,
    Compacting,
    /// Compacts, and gives all free memory back.
    Aggressive,
    /// Starts a concurrent cycle if it can, and is otherwise blocking.
    Background,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    /// The nursery's budget is spent.
    Budget,
    /// A limit or the OS refused memory.
    NoRoom,
    /// The same, where a young collection alone is worth a try.
    NoYoungRoom,
    /// It still did after a collection.
    LastResort,
    Stress,
    Asked(Generation, CollectMode),
    /// To make room for a no-GC region.
    NoGcRegion {
        thorough: bool,
    },
    /// The heap is over a limit that the host wants to set.
    LowerLimit,
    /// The host has time to spare.
    Idle,
}

impl Reason {
    /// As the log and the event callback give it.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Budget => c"budget",
            Self::NoRoom | Self::NoYoungRoom => c"no room",
            Self::LastResort => c"still no room",
            Self::Stress => c"stress",
            Self::Asked(..) => c"asked",
            Self::NoGcRegion { .. } => c"no-GC region",
            Self::LowerLimit => c"lower limit",
            Self::Idle => c"idle",
        }
    }

    pub fn is_for_allocation(self) -> bool {
        matches!(self, Self::Budget | Self::NoYoungRoom | Self::NoRoom | Self::LastResort)
    }

    /// Whether a blocking full collection for this reason is one that the heap would rather have done without.
    pub fn is_fallback(self) -> bool {
        matches!(self, Self::NoRoom | Self::LastResort)
    }
}

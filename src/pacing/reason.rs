//! Why a collection runs.

use std::ffi::CStr;

use super::{CycleStatus, CycleStep, Plan};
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
    /// Generation 2 grew too far for the concurrent cycle to be waited for.
    Overrun,
}

impl Reason {
    /// As the log and the event callback give it.
    pub fn name(self) -> &'static CStr {
        match self {
            Self::Budget => c"budget",
            Self::NoRoom => c"no room",
            Self::LastResort => c"still no room",
            Self::Stress => c"stress",
            Self::Asked(..) => c"asked",
            Self::NoGcRegion { .. } => c"no-GC region",
            Self::LowerLimit => c"lower limit",
            Self::Idle => c"idle",
            Self::Overrun => c"cycle overrun",
        }
    }

    pub fn is_for_allocation(self) -> bool {
        matches!(self, Self::Budget | Self::NoRoom | Self::LastResort)
    }

    /// The reason to report for a `plan` that was made while the `cycle` stood so.
    pub fn refined(self, plan: &Plan, cycle: CycleStatus) -> Self {
        let is_early = plan.cycle == CycleStep::Finish && cycle == CycleStatus::Marking { is_ready: false };
        if is_early && self != Self::NoRoom { Self::Overrun } else { self }
    }

    /// Whether a full collection for this reason is one that the heap would rather have done without.
    pub fn is_fallback(self) -> bool {
        matches!(self, Self::NoRoom | Self::LastResort | Self::Overrun)
    }
}

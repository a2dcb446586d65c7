//! Why a collection runs, in the runtime's terms.

use std::cell::Cell;

use crate::heap::Reason;

/// Its `gc_reason`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Trigger {
    #[default]
    SmallAllocation = 0,
    Induced = 1,
    LowMemory = 2,
    LargeAllocation = 4,
    NoSmallRoom = 5,
    NoLargeRoom = 6,
    InducedInBackground = 7,
    /// Stress, or a program that has gone quiet.
    Internal = 8,
    InducedCompacting = 10,
    InducedAggressive = 17,
}

thread_local! {
    /// What the thread has called the heap for.
    static ERRAND: Cell<Trigger> = const { Cell::new(Trigger::SmallAllocation) };
}

impl Trigger {
    /// Runs `work`, whose collections are for this reason.
    pub fn run<T>(self, work: impl FnOnce() -> T) -> T {
        let before = ERRAND.replace(self);
        let result = work();
        ERRAND.set(before);
        result
    }

    /// For a collection that the calling thread leads.
    pub fn of(reason: Reason) -> Self {
        match reason {
            Reason::Budget | Reason::Asked(..) => ERRAND.get(),
            Reason::NoRoom | Reason::NoYoungRoom | Reason::LastResort => {
                if ERRAND.get() == Self::LargeAllocation { Self::NoLargeRoom } else { Self::NoSmallRoom }
            }
            Reason::NoGcRegion { .. } => Self::Induced,
            Reason::LowerLimit => Self::LowMemory,
            Reason::Stress | Reason::Idle => Self::Internal,
        }
    }

    pub fn is_induced(self) -> bool {
        matches!(
            self,
            Self::Induced | Self::InducedInBackground | Self::InducedCompacting | Self::InducedAggressive
        )
    }
}

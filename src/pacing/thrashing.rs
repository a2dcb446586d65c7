//! When a heap at its limit should fail an allocation, rather than collect once more.

use super::{Figures, Reason};

/// It is thrashing when this many blocking full collections in a row each came after less than this part of it was allocated,
/// and left less than that free.
const MAX_FUTILE: u32 = 4;
const FUTILE_PART: usize = 16;

#[derive(Default)]
pub struct Thrashing {
    /// In bytes, since the last full collection.
    allocated: usize,
    futile: u32,
}

impl Thrashing {
    pub(super) fn observe(&mut self, reason: Reason, is_blocking: bool, allocated: usize, figures: &Figures) {
        self.allocated = self.allocated.saturating_add(allocated);
        if is_blocking && reason.is_for_allocation() {
            let allocated = std::mem::take(&mut self.allocated);
            let occupied: usize = figures.usage.iter().map(|usage| usage.occupied).sum();
            let holes = if reason == Reason::LastResort {
                0
            } else {
                figures.holes() + figures.usage[4].fragmentation()
            };
            let is_futile = allocated.max(figures.headroom + holes) < occupied / FUTILE_PART;
            // One that follows another at once is part of the same attempt.
            self.futile = if is_futile { self.futile + u32::from(allocated != 0) } else { 0 };
        }
    }

    /// Says so once, so that a host that drops data gets a fresh chance.
    pub fn take(&mut self) -> bool {
        self.futile >= MAX_FUTILE && std::mem::take(&mut self.futile) != 0
    }
}

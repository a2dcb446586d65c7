//! A thread's claim on the holes of a region, which are too small to be worth a lock each.

use super::Address;

/// All holes from some address to the end of its region. They hold old bytes, so a claim must be given up, and never dropped,
/// before the region is walked.
#[derive(Default)]
#[must_use]
pub struct Scraps {
    from: Address,
}

impl Scraps {
    /// # Safety
    /// The holes that the live bitmap shows from there on must be the caller's, and `from` must lie inside no object. The
    /// claim must go back to the same space by the next pause, which may change that bitmap.
    #[inline(always)]
    pub unsafe fn new(from: Address) -> Self {
        Self { from }
    }

    #[inline(always)]
    pub fn start(&self) -> Option<Address> {
        Some(self.from).filter(|from| !from.is_null())
    }
}

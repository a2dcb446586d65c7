//! Work whose length follows the arguments of a call. It is done in steps, so that other threads need not wait for all of it.

use std::ops::Range;

use super::running::Running;
use crate::pacing::steps::BYTES_BETWEEN_SAFEPOINTS;

impl Running {
    /// Runs `step` on consecutive parts of `count` items of `item_size` bytes, and may collect between two of them. So the
    /// objects that it uses must be roots, be fit to be scanned after each step, and be looked up anew.
    #[inline(always)]
    pub(super) fn in_steps(&self, count: usize, item_size: usize, mut step: impl FnMut(Range<usize>)) {
        let is_short = count * item_size <= BYTES_BETWEEN_SAFEPOINTS;
        let (most, mut done) =
            (if is_short { count } else { BYTES_BETWEEN_SAFEPOINTS.div_ceil(item_size) }, 0);
        loop {
            let end = count.min(done + most);
            step(done..end);
            if end == count {
                return;
            }
            done = end;
            self.poll();
        }
    }
}

//! Work whose length follows the arguments of a call. It is done in steps, so that other threads need not wait for all of it.

use std::cell::Cell;
use std::ops::Range;

use super::running::Running;
use crate::object::ObjectRef;
use crate::pacing::steps::{BYTES_BETWEEN_POLLS, BYTES_BETWEEN_SAFEPOINTS};

impl Running {
    /// Runs `step` on consecutive parts of `count` items of `item_size` bytes, and may collect between two of them. It keeps
    /// the `new` object, if there is one, alive and current, and each step must leave that fit to be scanned. Other objects
    /// that the steps use must be roots.
    #[inline(always)]
    pub(super) fn in_steps<const N: usize>(
        &self,
        new: [ObjectRef; N],
        (count, item_size): (usize, usize),
        mut step: impl FnMut([ObjectRef; N], Range<usize>),
    ) -> [ObjectRef; N] {
        if count * item_size <= BYTES_BETWEEN_SAFEPOINTS {
            step(new, 0..count);
            return new;
        }
        let most = BYTES_BETWEEN_POLLS.div_ceil(item_size);
        let new = self.with_roots(new, |new| {
            for start in (0..count).step_by(most) {
                if start != 0 {
                    self.poll();
                }
                step(new.each_ref().map(Cell::get), start..count.min(start + most));
            }
            new.each_ref().map(Cell::get)
        });
        new.into_iter().for_each(|object| self.renew(object));
        new
    }
}

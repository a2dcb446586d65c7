//! Memory that a C VM's objects hold outside the heap.

use super::records::Thread;
use super::world::Mode;
use crate::report::Result;

/// So many bytes are counted ahead, and the heap hears of a thread again when they are used up or have doubled.
const CREDIT: usize = 16 << 10;

impl Thread {
    /// Returns whether the thread's credit covers it.
    #[inline(always)]
    pub fn add_small_pressure(&self, delta: i64) -> bool {
        self.is_callers() && {
            let left = (self.pressure_credit.get() as u64).wrapping_sub(delta as u64);
            let is_covered = left <= 2 * CREDIT as u64 && left <= self.heap().pressure();
            self.pressure_credit.update(|credit| if is_covered { left as usize } else { credit });
            is_covered
        }
    }

    /// Never collects, but if a collection is due, this thread's next allocation runs it.
    pub fn add_pressure(&self, delta: i64) -> Result<()> {
        self.check_owner()?;
        let is_due = self.heap().add_pressure_on_credit(delta, self.pressure_credit.get(), CREDIT)?;
        self.pressure_credit.set(CREDIT);
        // A hook's context is empty already, and the lock of the hooks comes after the one that retiring takes.
        if is_due && self.mode.get() == Mode::Running && !self.is_in_hook.get() {
            self.find_newest();
            self.heap().retire_context(self.context());
            self.update_fast_limit(true);
        }
        Ok(())
    }
}

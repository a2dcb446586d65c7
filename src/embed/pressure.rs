//! Memory that a C VM's objects hold outside the heap.

use super::records::Thread;
use super::world::Mode;
use crate::report::Result;

impl Thread {
    /// Never collects, but if a collection is due, this thread's next allocation runs it.
    pub fn add_pressure(&self, delta: i64) -> Result<()> {
        self.check_owner()?;
        // A hook's context is empty already, and the lock of the hooks comes after the one that retiring takes.
        if self.heap().add_pressure(delta)? && self.mode.get() == Mode::Running && !self.is_in_hook.get() {
            self.find_newest();
            self.heap().retire_context(self.context());
            self.update_fast_limit(true);
        }
        Ok(())
    }
}

//! What tells that a thread must not be held.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, compiler_fence};

/// Only one thread writes it. Interrupting that thread orders it, and at other times it is a hint, so relaxed order serves.
#[derive(Default)]
pub struct Shield(AtomicBool);

impl Shield {
    /// Returns whether it was up before.
    #[inline(always)]
    pub fn set(&self, is_up: bool) -> bool {
        let before = self.is_up();
        compiler_fence(SeqCst);
        self.0.store(is_up, Relaxed);
        compiler_fence(SeqCst);
        before
    }

    #[inline(always)]
    pub fn is_up(&self) -> bool {
        self.0.load(Relaxed)
    }
}

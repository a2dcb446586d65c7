//! What a fork, and the end of the heap or the process, need of the heap's locks and its own threads.

use std::sync::atomic::Ordering::Relaxed;

use super::Heap;
use crate::os::{Held, lock};

impl Heap {
    /// Waits out any pause, keeps the next from starting, and halts the heap's own threads until then.
    pub fn take_turn(&self) -> Held<'_> {
        let turn = lock(&self.turn);
        self.state().background.halt();
        Box::new(turn)
    }

    /// Ends the heap's own threads. They start again if they are needed.
    pub fn dismiss_threads(&self) {
        // This one first, since its chore may start the others.
        let leaving = self.state().background.dismiss();
        let has_left = leaving.map(drop).is_some();
        let state = &mut *self.state();
        if has_left {
            state.background.forget_thread();
        }
        lock(&self.gang).dismiss();
    }

    /// In the child, which has none of the heap's own threads.
    pub fn forget_threads(&self) {
        let state = &mut *self.state();
        self.has_lost_thread.store(state.background.has_thread(), Relaxed);
        lock(&self.gang).forget_threads();
        state.background.forget_thread();
    }

    /// Takes every other lock, in the order in which they nest. The threads must be stopped.
    pub fn hold(&self) -> Held<'_> {
        let (state, settings, gang) = (self.state(), lock(&self.settings), lock(&self.gang));
        let inner = [self.handles.hold(), self.space.hold(), self.statistics.hold(), self.notifier.hold()];
        Box::new((inner, gang, settings, state))
    }
}

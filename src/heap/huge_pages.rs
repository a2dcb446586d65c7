//! Having the heap's own thread watch the big objects that may come to deserve huge pages.

use std::time::Instant;

use super::{Heap, State};
use crate::os::allocator::try_grow;
use crate::space::{FillingObject, Region};

impl State {
    pub(super) fn watch_filling(&mut self, run: Region) {
        let object = self.background.has_thread().then(|| FillingObject::new(run)).flatten();
        if let Some(object) = object.filter(|_| try_grow(&mut self.filling, 1)) {
            self.background.set_alarm(Some(object.next_look));
            self.filling.push(object);
        }
    }

    pub(super) fn next_look_at_filling(&self) -> Option<Instant> {
        self.filling.iter().map(|object| object.next_look).min()
    }
}

impl Heap {
    /// Looks at the one that is most overdue, if any is.
    pub(super) fn look_at_filling(&self) {
        let mut state = self.state();
        let due = state.next_look_at_filling().filter(|&time| time <= Instant::now());
        let Some(index) = state.filling.iter().position(|object| Some(object.next_look) == due) else {
            return;
        };
        let mut object = state.filling.swap_remove(index);
        drop(state);
        if object.look(&self.space) {
            let filling = &mut self.state().filling;
            if try_grow(filling, 1) {
                filling.push(object);
            }
        }
    }
}

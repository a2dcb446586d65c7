//! Root frames: a side stack of the addresses of local variables, which inline code pushes and pops.

use crate::object::{Address, Edge, Form, Slot, Visitor};
use crate::os::allocator::try_grow;

/// The low bits of an entry say how to read its variable.
const FORMS: [Form; 4] = [Form::Plain, Form::Value, Form::Interior, Form::Inert];
const FIRST_CAPACITY: usize = 16;

/// Frames that inline code is not using, such as those of a suspended fiber.
#[derive(Default)]
pub(super) struct ParkedFrames {
    memory: Vec<usize>,
    /// Beyond the memory, if entries have been lost.
    count: usize,
}

impl ParkedFrames {
    /// # Safety
    /// The first `count` entries must be as `push` asks.
    pub unsafe fn new(memory: Vec<usize>, count: usize) -> Self {
        Self { memory, count }
    }

    pub fn into_parts(self) -> (Vec<usize>, usize) {
        (self.memory, self.count)
    }

    /// With no memory for the entry, it is only counted.
    ///
    /// # Safety
    /// `entry` must be the address of a variable plus its form, and the variable must be valid until it is popped.
    pub unsafe fn push(&mut self, entry: usize) {
        let more = self.count.max(FIRST_CAPACITY);
        if self.count == self.memory.len() && try_grow(&mut self.memory, more) {
            self.memory.resize(self.count + more, 0);
        }
        if let Some(place) = self.memory.get_mut(self.count) {
            *place = entry;
        }
        self.count = self.count.wrapping_add(1);
    }

    pub fn scan(&self, visitor: &mut dyn Visitor) {
        // SAFETY: promised to `new` and `push`.
        self.memory[..self.count].iter().for_each(|&entry| unsafe { visit(entry, visitor) });
    }
}

/// # Safety
/// `entry` must have been pushed, and not popped.
pub(super) unsafe fn visit(entry: usize, visitor: &mut dyn Visitor) {
    // SAFETY: its variable is valid until then.
    visitor.strong(Edge { slot: unsafe { Slot::at(Address(entry & !3)) }, form: FORMS[entry & 3] });
}

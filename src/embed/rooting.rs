//! The root frames that a thread is using.

use std::cell::Cell;

use super::frames::{ParkedFrames, visit};
use super::records::Thread;
use super::running::Running;
use crate::object::{ObjectRef, Visitor};

/// Pops what was pushed after it was made, also in a panic.
struct Mark<'a>(&'a Cell<usize>, usize);

impl Drop for Mark<'_> {
    fn drop(&mut self) {
        self.0.set(self.1);
    }
}

impl Thread {
    /// Whether roots were pushed that there was no memory to record, or more were popped than pushed. No
    /// collection may run until that is put right.
    pub(super) fn has_lost_roots(&self) -> bool {
        let (_, count, capacity) = self.frame_cells();
        count.get() > capacity.get()
    }

    /// Gives the thread other frames, and returns those that it had.
    pub(super) fn swap_frames(&self, frames: ParkedFrames) -> ParkedFrames {
        let ((entries, count, capacity), (mut memory, used)) = (self.frame_cells(), frames.into_parts());
        entries.set(memory.as_mut_ptr());
        capacity.set(memory.len());
        // SAFETY: inline code pushes on the same terms as `push_root`.
        unsafe { ParkedFrames::new(self.root_memory.replace(memory), count.replace(used)) }
    }

    /// Pushes an entry, growing the stack if need be.
    ///
    /// # Safety
    /// The record must be the calling thread's, and no collection may be reading its frames. `entry` must be the address
    /// of a variable plus its form, and the variable must be valid until it is popped.
    pub unsafe fn push_root(&self, entry: usize) {
        let (entries, count, capacity) = self.frame_cells();
        if count.get() < capacity.get() {
            // SAFETY: there is room.
            return unsafe { entries.get().add(count.replace(count.get() + 1)).write(entry) };
        }
        let mut frames = self.swap_frames(ParkedFrames::default());
        // SAFETY: the caller's promise.
        unsafe { frames.push(entry) };
        self.swap_frames(frames);
    }

    /// For a thread whose frames are gone. If it is native, the lock keeps a collection from being in them.
    pub(super) fn forget_root_frames(&self) {
        let (_, count, _) = self.frame_cells();
        self.vm.world.exclusively(|| count.set(0));
    }

    pub(super) fn scan_root_frames(&self, visitor: &mut dyn Visitor) {
        let (entries, count, capacity) = self.frame_cells();
        for index in 0..count.get().min(capacity.get()) {
            // SAFETY: the entry lies in the memory, and has not been popped.
            unsafe { visit(entries.get().add(index).read(), visitor) };
        }
    }
}

impl Running {
    /// Runs `work`, which may collect, with `objects` kept alive and current.
    pub(super) fn with_roots<const N: usize, T>(
        &self,
        objects: [ObjectRef; N],
        work: impl FnOnce(&[Cell<ObjectRef>; N]) -> T,
    ) -> T {
        let (variables, (_, count, _)) = (objects.map(Cell::new), self.frame_cells());
        let _mark = Mark(count, count.get());
        // SAFETY: the thread is running, and the mark is dropped before the variables.
        variables.iter().for_each(|variable| unsafe { self.push_root(variable.as_ptr() as usize) });
        work(&variables)
    }
}

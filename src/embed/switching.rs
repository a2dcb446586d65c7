//! What a thread does with fibers. It has a claim on the one that it is on.

use std::ops::Range;
use std::sync::Arc;

use super::encoding::pointer_in;
use super::fibers::{FiberId, FiberStack, Parked};
use super::records::Thread;
use super::running::Running;
use super::stack::{Depth, ParkedStack};
use crate::os::cpu::Registers;
use crate::os::stack;
use crate::report::{Error, Result};

impl Running {
    /// # Safety
    /// `stack` must stay mapped until the fiber is destroyed.
    pub unsafe fn create_fiber(&self, stack: Range<usize>) -> Result<FiberId> {
        // SAFETY: a new fiber is claimed, and the thread is running.
        self.vm.fibers.add(stack).inspect(|&id| unsafe { self.vm.fibers.let_go(id, Parked::default()) })
    }

    pub fn destroy_fiber(&self, id: FiberId) -> Result<()> {
        // SAFETY: it has just been claimed, and the thread is running.
        self.vm.fibers.claim(id).map(|()| unsafe { self.vm.fibers.remove(id) })
    }

    /// Notes that a suspended fiber's variables have been written to.
    pub fn fiber_barrier(&self, id: Option<FiberId>) -> Result<()> {
        id.or(self.fibers.get().map(|(own, _)| own)).map_or(Ok(()), |id| self.vm.fibers.touch(id))
    }

    /// Suspends the present stack. `None` stands for the thread's own. Not inlined, so that the registers it
    /// saves are those of its callers.
    #[inline(never)]
    pub fn switch_fiber(&self, next: Option<FiberId>) -> Result<()> {
        self.capture_stack(Depth::Library);
        self.switch_captured(next)
    }

    /// Not inlined either, since all the library's frames at the capture must fit in `Depth::Library`.
    #[inline(never)]
    fn switch_captured(&self, next: Option<FiberId>) -> Result<()> {
        if let Some(fault) = self.fault_in_roots(None) {
            return Err(Error::InvalidOperation(format!("no fiber can be switched to, because {fault}")));
        }
        let fibers = &self.vm.fibers;
        let (own, present) = match self.fibers.get() {
            Some(known) => known,
            None => {
                let own = fibers.add(self.presence.stack.clone().unwrap_or_default())?;
                self.fibers.set(Some((own, own)));
                (own, own)
            }
        };
        let next = next.unwrap_or(own);
        if next == present {
            return Ok(());
        }
        fibers.claim(next)?;
        self.fibers.set(Some((own, next)));
        let listed = fibers.touch(present);
        // SAFETY: the thread is running, and has claimed both. Their stacks are as promised to `create_fiber`.
        unsafe {
            let left = fibers.with_claimed(next, |resumed| {
                let Parked { stack: parked, frames } = std::mem::take(&mut resumed.parked);
                let stack = self.stack.as_ref().map(|stack| stack.exchange(parked, &resumed.memory().bounds));
                Parked { stack: stack.unwrap_or_default(), frames: self.swap_frames(frames) }
            });
            fibers.let_go(present, left);
        }
        listed
    }
}

impl Thread {
    /// The fiber of any heap's that the thread is on, if `pointer` lies in its stack. For the thread itself, and for a
    /// collector that holds it.
    pub(super) fn fiber_at(&self, pointer: usize) -> Option<Arc<FiberStack>> {
        self.presence.search(|record| {
            let (_, present) = record.fibers.get()?;
            // SAFETY: this thread has the claim.
            Some(unsafe { record.vm.fibers.memory_of(present) })
                .filter(|it| stack::holds(&it.bounds, pointer))
        })
    }

    /// Captures the stack that `registers` are on, if another heap knows it. Returns whether it could.
    #[cold]
    pub(super) fn capture_as_guest(&self, registers: &Registers) -> bool {
        let Some(fiber) = self.fiber_at(registers.stack_pointer) else { return false };
        let heap = self.heap();
        let matters = move |word| pointer_in(word, heap).is_some();
        // SAFETY: the registers are on this stack, and a guest is scanned only until its fiber is destroyed.
        let stack = unsafe { ParkedStack::whole(registers, fiber.bounds.end, matters) };
        stack.map(|stack| self.vm.guests.insert(&fiber, stack)).is_some()
    }

    pub(super) fn is_on_scanned_own_stack(&self) -> bool {
        self.stack.is_some() && self.fibers.get().is_none_or(|(own, present)| own == present)
    }

    /// The fiber that the thread was on can never go on, but is still the host's to destroy.
    pub(super) fn abandon_fibers(&self) {
        let (Some((own, present)), fibers) = (self.fibers.take(), &self.vm.fibers) else { return };
        // SAFETY: the thread has claimed `present`, and is the running caller or has ended.
        unsafe {
            fibers.let_go(present, Parked::default());
            if fibers.claim(own).is_ok() {
                fibers.remove(own);
            }
        }
    }
}

//! What Linux does differently on each processor: the registers that it gives a signal's handler, the instruction of a
//! system call, and the thread pointer.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(target_arch = "x86", path = "x86.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod this;

use std::ops::Range;

pub use this::{HAS_LOCALS_BELOW, ProgramHeader, Symbol, interrupted, thread_pointer};

/// The code that a signal has interrupted.
pub struct Interrupted {
    /// The lowest address that it may have been using.
    pub stack_pointer: usize,
    /// Where the kernel has put the general registers, and those for vectors and floating point.
    pub registers: [Range<usize>; 2],
    /// Whether a scan of those would miss a reference.
    pub may_hide_a_reference: bool,
    /// The address of its next instruction.
    next: usize,
    /// The register in which a system call returns.
    result: isize,
    /// The bytes of the instruction that makes one.
    system_call: &'static [u8],
}

impl Interrupted {
    /// Whether a system call is about to be restarted, or has just failed for the signal.
    ///
    /// # Safety
    /// The code must still be mapped.
    pub unsafe fn is_in_system_call(&self) -> bool {
        let is_at = |address: usize| {
            let mut bytes = (address..).zip(self.system_call);
            // SAFETY: it reads no further than the instruction that is there, which was to run or has just run.
            bytes.all(|(address, &byte)| unsafe { (address as *const u8).read() } == byte)
        };
        is_at(self.next) || self.result == -libc::EINTR as isize && is_at(self.next - self.system_call.len())
    }
}

fn range_of<T>(place: *const T) -> Range<usize> {
    place.addr()..place.addr() + size_of::<T>()
}

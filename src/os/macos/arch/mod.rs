//! The registers of a suspended thread, as Mach gives them on each processor.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod this;

use std::ops::Range;

use super::mach::Port;
use super::pages::try_copy;

/// Code may use this much below its stack pointer.
const RED_ZONE: usize = 128;

pub struct Registers {
    general: [usize; this::GENERAL_WORDS],
    vectors: [usize; this::VECTOR_BYTES.div_ceil(size_of::<usize>())],
}

impl Registers {
    pub fn of(thread: &Port) -> Option<Self> {
        Some(Self {
            general: thread.state(this::GENERAL_STATE, size_of::<[usize; this::GENERAL_WORDS]>())?,
            vectors: thread.state(this::VECTOR_STATE, this::VECTOR_BYTES)?,
        })
    }

    /// The lowest address that its code may have been using.
    pub fn stack_pointer(&self) -> usize {
        self.general[this::STACK_POINTER] - RED_ZONE
    }

    pub fn places(&self) -> [Range<usize>; 2] {
        [self.general.as_ptr_range(), self.vectors.as_ptr_range()].map(|it| it.start.addr()..it.end.addr())
    }

    /// While a call lasts, the next instruction is the one behind it.
    pub fn is_in_system_call(&self) -> bool {
        let mut code = this::SYSTEM_CALL.map(|_| 0);
        let address = self.general[this::NEXT].wrapping_sub(code.len());
        try_copy(address, &mut code) == Some(true) && code == this::SYSTEM_CALL
    }

    /// Whether that call is `__ulock_wait` or `__ulock_wait2`, in which threads queue for malloc's locks.
    pub fn waits_for_a_word(&self) -> bool {
        [515, 544].map(|number| this::UNIX_CALLS + number).contains(&self.general[this::CALL_NUMBER])
    }
}

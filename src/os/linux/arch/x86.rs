//! 32-bit x86. Each item means what its namesake for x64 does.

use std::ops::Range;

pub use libc::{Elf32_Phdr as ProgramHeader, Elf32_Sym as Symbol};

use super::{Interrupted, range_of};

pub const HAS_LOCALS_BELOW: bool = true;

/// The kernel puts what `fxsave` writes behind the record of the x87. These bytes of that are the MMX and SSE registers.
const VECTORS: Range<usize> = 32..288;

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the word that it points at holds its own address.
    unsafe { std::arch::asm!("mov {}, gs:0", out(reg) pointer, options(nostack, readonly)) };
    pointer
}

pub unsafe fn interrupted(context: &libc::ucontext_t) -> Interrupted {
    // SAFETY: the record lies in the same frame as the context.
    let (general, x87) = (&context.uc_mcontext.gregs, unsafe { context.uc_mcontext.fpregs.as_ref() });
    let vectors = x87.map(|it| range_of(it).end).map_or(0..0, |at| at + VECTORS.start..at + VECTORS.end);
    Interrupted {
        stack_pointer: general[libc::REG_ESP as usize] as usize,
        registers: [range_of(general), vectors],
        may_hide_a_reference: x87.is_some_and(holds_a_nan),
        next: general[libc::REG_EIP as usize] as usize,
        result: general[libc::REG_EAX as usize] as isize,
        // The vDSO has this `int 0x80` behind its `sysenter`, and the kernel resumes or restarts a call as if it had run.
        system_call: &[0xCD, 0x80],
    }
}

/// The x87 shifts the payload of a NaN by 11 bits. Its stack is empty at any call, so this takes an inline system call.
fn holds_a_nan(x87: &libc::_libc_fpstate) -> bool {
    const EMPTY: libc::c_ulong = 3;
    const NAN_EXPONENT: u16 = 0x7FFF;
    // The values are listed from the top of the stack, but their tags by the number of the register.
    let tags = (x87.sw >> 11 & 7..).map(|number| x87.tag >> (number % 8 * 2) & 3);
    x87._st.iter().zip(tags).any(|(value, tag)| tag != EMPTY && value.exponent & NAN_EXPONENT == NAN_EXPONENT)
}

//! 64-bit ARM. Each item means what its namesake for x64 does.

pub use libc::{Elf64_Phdr as ProgramHeader, Elf64_Sym as Symbol};

use super::{Interrupted, range_of};

pub const HAS_LOCALS_BELOW: bool = false;

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: this only reads a register.
    unsafe { std::arch::asm!("mrs {}, tpidr_el0", out(reg) pointer, options(nostack, nomem)) };
    pointer
}

pub unsafe fn interrupted(context: &libc::ucontext_t) -> Interrupted {
    let machine = &context.uc_mcontext;
    // The record of the vector registers comes first of those that follow the state word.
    let vectors = range_of(&machine.pstate).end.next_multiple_of(16) + 16;
    Interrupted {
        stack_pointer: machine.sp as usize,
        registers: [range_of(&machine.regs), vectors..vectors + 32 * 16],
        may_hide_a_reference: false,
        next: machine.pc as usize,
        result: machine.regs[0] as isize,
        system_call: &[0x01, 0, 0, 0xD4],
    }
}

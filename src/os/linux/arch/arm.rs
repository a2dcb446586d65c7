//! ARMv7. Each item means what its namesake for x64 does.

use std::ops::Range;

pub use libc::{Elf32_Phdr as ProgramHeader, Elf32_Sym as Symbol};

use super::{Interrupted, range_of};

pub const HAS_LOCALS_BELOW: bool = false;

/// The bit of the status register that is set in Thumb code.
const THUMB: libc::c_ulong = 1 << 5;
const VFP_MAGIC: u32 = 0x5646_5001;

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: this only reads a register.
    unsafe { std::arch::asm!("mrc p15, 0, {}, c13, c0, 3", out(reg) pointer, options(nostack, nomem)) };
    pointer
}

pub unsafe fn interrupted(context: &libc::ucontext_t) -> Interrupted {
    let machine = &context.uc_mcontext;
    Interrupted {
        stack_pointer: machine.arm_sp as usize,
        registers: [range_of(machine), doubles_in(context)],
        may_hide_a_reference: false,
        next: machine.arm_pc as usize,
        result: machine.arm_r0 as isize,
        system_call: if machine.arm_cpsr & THUMB != 0 { &[0, 0xDF] } else { &[0, 0, 0, 0xEF] },
    }
}

/// d0 to d31. Each coprocessor has a record that starts with a magic number and its size, and a zero ends the list.
fn doubles_in(context: &libc::ucontext_t) -> Range<usize> {
    let space = range_of(&context.uc_regspace);
    let mut record = space.start;
    while record + 8 <= space.end {
        // SAFETY: the head lies in the context, and sizes are multiples of 8.
        match unsafe { (record as *const [u32; 2]).read() } {
            [VFP_MAGIC, _] => return record + 8..record + 8 + 32 * 8,
            [0, _] | [_, 0] => break,
            [_, size] => record += size as usize,
        }
    }
    0..0
}

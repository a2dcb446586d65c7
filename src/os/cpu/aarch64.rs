//! 64-bit ARM. Each function does what its namesake for x64 does.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;

/// Compilers also spill integers into d8 to d15.
pub const PRESERVED_WORDS: usize = 20;

#[inline(always)]
pub fn save_preserved(words: &mut [usize; PRESERVED_WORDS]) -> usize {
    let stack_pointer;
    // SAFETY: the stores stay inside `words`.
    unsafe {
        asm!(
            "stp x19, x20, [x0]", "stp x21, x22, [x0, 16]", "stp x23, x24, [x0, 32]",
            "stp x25, x26, [x0, 48]", "stp x27, x28, [x0, 64]", "stp x29, x30, [x0, 80]",
            "stp d8, d9, [x0, 96]", "stp d10, d11, [x0, 112]", "stp d12, d13, [x0, 128]",
            "stp d14, d15, [x0, 144]", "mov x1, sp",
            in("x0") words.as_mut_ptr(), out("x1") stack_pointer, options(nostack, preserves_flags),
        );
    }
    stack_pointer
}

/// Apple's assembler takes a semicolon for the start of a comment, so each statement has a line.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: usize) {
    naked_asm!(
        ".cfi_startproc",
        "stp x29, x30, [sp, -16]!\n .cfi_def_cfa_offset 16\n .cfi_offset x29, -16\n .cfi_offset x30, -8",
        "mov x29, sp\n .cfi_def_cfa_register x29",
        "mov sp, x2\n blr x1",
        "mov sp, x29\n .cfi_def_cfa_register sp",
        "ldp x29, x30, [sp], 16\n .cfi_def_cfa_offset 0\n .cfi_restore x29\n .cfi_restore x30",
        "ret",
        ".cfi_endproc",
    );
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, preserves_flags)) };
}

#[inline(always)]
pub fn prefetch_to_write(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prfm pstl1keep, [{}]", in(reg) address, options(nostack, preserves_flags)) };
}

#[inline(always)]
pub fn valgrind_request(arguments: &[usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: the rotations add up to two whole turns.
    unsafe {
        asm!(
            "ror x12, x12, 3", "ror x12, x12, 13", "ror x12, x12, 51", "ror x12, x12, 61", "orr x10, x10, x10",
            in("x4") arguments.as_ptr(), inout("x3") answer, options(nostack),
        );
    }
    answer
}

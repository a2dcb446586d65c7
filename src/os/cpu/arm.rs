//! ARMv7 with hardware floating point. Each function does what its namesake for x64 does.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;

/// r4 to r11, and d8 to d15, where a NaN-boxed value is at home.
pub const PRESERVED_WORDS: usize = 24;

#[inline(always)]
pub fn save_preserved(words: &mut [usize; PRESERVED_WORDS]) -> usize {
    let stack_pointer;
    // SAFETY: the stores stay inside `words`.
    unsafe {
        asm!(
            "stmia r0!, {{r4-r11}}", "vstmia r0, {{d8-d15}}", "mov r0, sp",
            inout("r0") words.as_mut_ptr() as usize => stack_pointer, options(nostack, preserves_flags),
        );
    }
    stack_pointer
}

/// The directives are those of ARM's own tables for unwinding.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: usize) {
    naked_asm!(
        ".fnstart",
        "push {{r4, lr}}; .save {{r4, lr}}",
        "mov r4, sp; .movsp r4",
        "mov sp, r2; blx r1",
        "mov sp, r4",
        "pop {{r4, pc}}",
        ".fnend",
    );
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("pld [{}]", in(reg) address, options(nostack, preserves_flags)) };
}

/// Only processors with the extension for several cores have `pldw`.
#[inline(always)]
pub fn prefetch_to_write(address: usize) {
    prefetch(address);
}

#[inline(always)]
pub fn valgrind_request(arguments: &[usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: the rotations add up to two whole turns.
    unsafe {
        asm!(
            "mov r12, r12, ror #3", "mov r12, r12, ror #13", "mov r12, r12, ror #29", "mov r12, r12, ror #19",
            "orr r10, r10, r10",
            in("r4") arguments.as_ptr(), inout("r3") answer, options(nostack),
        );
    }
    answer
}

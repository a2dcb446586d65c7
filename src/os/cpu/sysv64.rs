//! The calling convention of System V on x64.

use std::arch::{asm, naked_asm};
use std::ffi::c_void;

pub const PRESERVED_WORDS: usize = 6;

/// Returns the stack pointer.
#[inline(always)]
pub fn save_preserved(words: &mut [usize; PRESERVED_WORDS]) -> usize {
    let stack_pointer;
    // SAFETY: the stores stay inside `words`.
    unsafe {
        asm!(
            "mov [rdi], rbx", "mov [rdi + 8], rbp", "mov [rdi + 16], r12", "mov [rdi + 24], r13",
            "mov [rdi + 32], r14", "mov [rdi + 40], r15", "mov rax, rsp",
            in("rdi") words.as_mut_ptr(), out("rax") stack_pointer, options(nostack, preserves_flags),
        );
    }
    stack_pointer
}

/// Calls `function(argument)` with the stack pointer at `top`. The directives let a debugger walk back to the caller.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push rbp; .cfi_def_cfa_offset 16; .cfi_offset rbp, -16",
        "mov rbp, rsp; .cfi_def_cfa_register rbp",
        "mov rsp, rdx; call rsi",
        "leave; .cfi_def_cfa rsp, 8",
        "ret",
        ".cfi_endproc",
    );
}

//! The calling convention of Windows on x64. To change stacks takes more than the processor knows: see `spare_stack`.

use std::arch::asm;

/// Eight registers of one word, and ten of two.
pub const PRESERVED_WORDS: usize = 28;

/// Returns the stack pointer.
#[inline(always)]
pub fn save_preserved(words: &mut [usize; PRESERVED_WORDS]) -> usize {
    let stack_pointer;
    // SAFETY: the stores stay inside `words`.
    unsafe {
        asm!(
            "mov [rcx], rbx", "mov [rcx + 8], rbp", "mov [rcx + 16], rsi", "mov [rcx + 24], rdi",
            "mov [rcx + 32], r12", "mov [rcx + 40], r13", "mov [rcx + 48], r14", "mov [rcx + 56], r15",
            "movups [rcx + 64], xmm6", "movups [rcx + 80], xmm7", "movups [rcx + 96], xmm8",
            "movups [rcx + 112], xmm9", "movups [rcx + 128], xmm10", "movups [rcx + 144], xmm11",
            "movups [rcx + 160], xmm12", "movups [rcx + 176], xmm13", "movups [rcx + 192], xmm14",
            "movups [rcx + 208], xmm15", "mov rax, rsp",
            in("rcx") words.as_mut_ptr(), out("rax") stack_pointer, options(nostack, preserves_flags),
        );
    }
    stack_pointer
}

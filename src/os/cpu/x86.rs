//! 32-bit x86. Each function does what its namesake for x64 does.

use std::arch::x86::{_MM_HINT_T0, _mm_prefetch};
use std::arch::{asm, naked_asm};
use std::ffi::c_void;

pub const PRESERVED_WORDS: usize = 4;

#[inline(always)]
pub fn save_preserved(words: &mut [usize; PRESERVED_WORDS]) -> usize {
    let stack_pointer;
    // SAFETY: the stores stay inside `words`.
    unsafe {
        asm!(
            "mov [ecx], ebx", "mov [ecx + 4], ebp", "mov [ecx + 8], esi", "mov [ecx + 12], edi", "mov eax, esp",
            in("ecx") words.as_mut_ptr(), out("eax") stack_pointer, options(nostack, preserves_flags),
        );
    }
    stack_pointer
}

/// Arguments go on the stack, which must be aligned to 16 bytes at a call.
#[unsafe(naked)]
pub unsafe extern "C" fn call_on(argument: *mut c_void, function: extern "C" fn(*mut c_void), top: usize) {
    naked_asm!(
        ".cfi_startproc",
        "push ebp; .cfi_def_cfa_offset 8; .cfi_offset ebp, -8",
        "mov ebp, esp; .cfi_def_cfa_register ebp",
        "mov esp, [ebp + 16]; sub esp, 12",
        "push dword ptr [ebp + 8]; call dword ptr [ebp + 12]",
        "leave; .cfi_def_cfa esp, 4",
        "ret",
        ".cfi_endproc",
    );
}

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults, and Rust's i686 has SSE.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) };
}

/// `prefetchw` is illegal on some processors that have only 32 bits.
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
            "rol edi, 3", "rol edi, 13", "rol edi, 29", "rol edi, 19", "xchg ebx, ebx",
            in("eax") arguments.as_ptr(), inout("edx") answer, options(nostack),
        );
    }
    answer
}

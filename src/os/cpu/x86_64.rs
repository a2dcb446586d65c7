//! x64.

#[cfg_attr(not(windows), path = "sysv64.rs")]
#[cfg_attr(windows, path = "win64.rs")]
mod convention;

use std::arch::asm;
use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};

pub use convention::*;

#[inline(always)]
pub fn prefetch(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { _mm_prefetch::<_MM_HINT_T0>(address as *const i8) };
}

/// The same, but it also takes the line from any other core.
#[inline(always)]
pub fn prefetch_to_write(address: usize) {
    // SAFETY: a prefetch never faults.
    unsafe { asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags)) };
}

/// Valgrind recognises these instructions. On a real processor they change nothing, and the answer is 0.
#[inline(always)]
pub fn valgrind_request(arguments: &[usize; 6]) -> usize {
    let mut answer = 0;
    // SAFETY: the rotations add up to two whole turns.
    unsafe {
        asm!(
            "rol rdi, 3", "rol rdi, 13", "rol rdi, 61", "rol rdi, 51", "xchg rbx, rbx",
            in("rax") arguments.as_ptr(), inout("rdx") answer, options(nostack),
        );
    }
    answer
}

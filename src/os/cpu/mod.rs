//! What differs between processors: the registers that a call preserves, changing stacks, and hints to the caches.

#[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
#[cfg_attr(target_arch = "arm", path = "arm.rs")]
#[cfg_attr(target_arch = "x86", path = "x86.rs")]
#[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
mod arch;

#[cfg(unix)]
pub(super) use arch::call_on;
pub(super) use arch::valgrind_request;
pub use arch::{prefetch, prefetch_to_write};

/// The size of an address.
pub const WORD: usize = size_of::<usize>();
/// Whether this is a 32-bit target, where a double or a NaN-boxed value takes two words.
pub const HAS_SHORT_WORDS: bool = WORD < size_of::<u64>();

/// About how many times more words small frames take than on 64-bit Linux. Those of Windows have more registers to save, and
/// room for their callees' arguments. With 32-bit words, fewer values fit in registers, and many take two.
pub const FRAME_SCALE: usize = if cfg!(windows) || HAS_SHORT_WORDS { 2 } else { 1 };

/// The registers that a call preserves, and so the only ones in which a caller can still hold a reference.
#[derive(Clone, Copy, Default)]
pub struct Registers {
    pub preserved: [usize; arch::PRESERVED_WORDS],
    pub stack_pointer: usize,
}

impl Registers {
    /// Inlined, so that whatever the caller has spilled lies above `stack_pointer`. This is assembly because
    /// glibc's `setjmp` scrambles some registers.
    #[inline(always)]
    pub fn capture(&mut self) {
        self.stack_pointer = arch::save_preserved(&mut self.preserved);
    }
}

/// Has the code that follows start a cache line. Otherwise a hot loop's speed changes by a fifth with the length of
/// unrelated functions.
#[inline(always)]
pub fn align_code() {
    // SAFETY: the padding is instructions that do nothing.
    unsafe { std::arch::asm!(".p2align 6", options(nomem, nostack, preserves_flags)) };
}

/// Runs `count` with the instruction that counts bits, which older x86 processors lack.
#[inline(always)]
pub fn with_popcnt<T>(count: impl FnOnce() -> T) -> T {
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    if std::arch::is_x86_feature_detected!("popcnt") {
        #[target_feature(enable = "popcnt")]
        fn compiled_for_it<T>(count: impl FnOnce() -> T) -> T {
            count()
        }
        // SAFETY: the CPU has the instruction.
        return unsafe { compiled_for_it(count) };
    }
    count()
}

//! Leaving no addresses on the host's stack. A later frame with slots that it never writes would make roots of them.

use std::mem::MaybeUninit;

use super::cpu::FRAME_SCALE;

/// The words that the frames of a quick call take, those of one that copies in steps, and those of one that may collect.
pub const SHALLOW: usize = if cfg!(target_env = "musl") { 96 } else { 48 } * SCALE;
pub const MIDDLING: usize = 128 * SCALE;
pub const DEEP: usize = 128 + 192 * FRAME_SCALE;
/// Assertions make frames bigger.
const SCALE: usize = FRAME_SCALE * if cfg!(debug_assertions) { 3 } else { 1 };

/// Zeroes the words below the caller's frame.
#[cfg(unix)]
#[inline(never)]
pub fn wipe<const WORDS: usize>() {
    let mut words = MaybeUninit::<[usize; WORDS]>::uninit();
    // SAFETY: it has that size. Nothing lives across this call, or a register that may hold the result would be saved here.
    unsafe { super::system::scrub(words.as_mut_ptr().cast(), size_of_val(&words)) };
}

#[cfg(windows)]
#[inline(always)]
pub fn wipe<const WORDS: usize>() {
    super::system::wipe_below(WORDS);
}

/// Runs `work` in frames of its own, and then wipes those and what it has captured. So it should own any address.
#[inline(always)]
pub fn wiping<const WORDS: usize, T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_own_frame<T, Work: FnOnce() -> T>(work: &mut MaybeUninit<Work>) -> T {
        // SAFETY: the one caller has just filled it, and does not use it again.
        unsafe {
            let result = work.assume_init_read()();
            std::ptr::write_volatile(work, MaybeUninit::zeroed());
            result
        }
    }
    let result = in_own_frame(&mut MaybeUninit::new(work));
    wipe::<WORDS>();
    result
}

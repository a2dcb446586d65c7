//! Leaving no addresses on the host's stack. A later frame with slots that it never writes would make roots of them.

/// The words that the frames of a quick call take, and those of one that may collect.
pub const SHALLOW: usize = 48;
pub const DEEP: usize = 320;

/// Zeroes the words below the caller's frame.
#[inline(never)]
pub fn wipe<const WORDS: usize>() {
    std::hint::black_box(&mut [0usize; WORDS]);
}

/// Runs `work` in frames of its own, and then wipes those.
#[inline(always)]
pub fn wiping<const WORDS: usize, T>(work: impl FnOnce() -> T) -> T {
    #[inline(never)]
    fn in_own_frame<T>(work: impl FnOnce() -> T) -> T {
        work()
    }
    let result = in_own_frame(work);
    wipe::<WORDS>();
    result
}

//! Alignment beyond that of a word.

use super::{Address, WORD};

/// The address `offset` bytes past an object's reference is a multiple of `size`, a power of two.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alignment {
    size: u16,
    offset: u16,
}

impl Alignment {
    pub const MAX: usize = 64;
    /// What every object has.
    pub const WORD: Self = Self::new(WORD, 0);

    /// `offset` must be whole words, unless `size` is no more than one.
    pub const fn new(size: usize, offset: usize) -> Self {
        let (size, offset) = if size > WORD { (size, offset % size) } else { (WORD, 0) };
        assert!(size.is_power_of_two() && size <= Self::MAX && offset.is_multiple_of(WORD));
        Self { size: size as u16, offset: offset as u16 }
    }

    /// The bytes to skip so that an object whose memory would begin at `start` is aligned.
    #[inline(always)]
    pub fn padding_at(self, start: Address) -> usize {
        (start + WORD + usize::from(self.offset)).0.wrapping_neg() & (usize::from(self.size) - 1)
    }

    /// The most that this can be.
    #[inline(always)]
    pub fn slack(self) -> usize {
        usize::from(self.size) - WORD
    }
}

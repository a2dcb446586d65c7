//! Which words are slots of solid ranges, for a scan of the memory around them.

use std::iter::Peekable;
use std::ops::Range;

use super::patches::{PATCH_SIZE, Patch, locate};
use crate::object::{Address, WORD};

/// What the ranges of all the patches with one base take.
pub(super) struct Cover {
    base: Address,
    /// A bit for each word of the patch.
    words: u64,
    /// Where the last one ends. That may be past the patch.
    end: Address,
}

impl Cover {
    fn of(patch: &Patch) -> Self {
        let (count, last) = (patch.shape.slots.count, patch.starts.ilog2() as usize);
        let words = (0..count.min(u64::BITS as usize)).fold(0, |words, index| words | patch.starts << index);
        Self { base: patch.base, words, end: patch.base + (last + count) * WORD }
    }

    /// Its unbroken end, if that is long enough to be worth stepping over.
    pub fn long_stretch(&self) -> Option<Range<usize>> {
        let start = self.base + PATCH_SIZE - self.words.leading_ones() as usize * WORD;
        Some(start.0..self.end.0).filter(|stretch| stretch.len() >= PATCH_SIZE)
    }
}

/// `patches` come in the order of their bases.
pub(super) fn covers<'a>(patches: impl Iterator<Item = &'a Patch>) -> impl Iterator<Item = Cover> {
    let mut each = patches.map(Cover::of).peekable();
    std::iter::from_fn(move || {
        let mut cover = each.next()?;
        while let Some(other) = each.next_if(|other| other.base == cover.base) {
            (cover.words, cover.end) = (cover.words | other.words, cover.end.max(other.end));
        }
        Some(cover)
    })
}

/// Answers for words that are asked about in the order of their addresses.
pub(super) struct Coverage<I: Iterator> {
    ahead: Peekable<I>,
    /// How far those that have been passed reach.
    end: Address,
}

impl<I: Iterator<Item = Cover>> Coverage<I> {
    pub fn new(covers: I) -> Self {
        Self { ahead: covers.peekable(), end: Address::NULL }
    }

    pub fn has(&mut self, word: Address) -> bool {
        let (base, bit) = locate(word);
        while let Some(passed) = self.ahead.next_if(|cover| cover.base < base) {
            self.end = self.end.max(passed.end);
        }
        word < self.end || self.ahead.peek().is_some_and(|cover| cover.base == base && cover.words & bit != 0)
    }
}

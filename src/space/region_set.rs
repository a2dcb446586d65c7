//! Sets of regions, by index.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::table::Table;

/// One bit for each region. The pool's lock orders the relaxed accesses.
pub(super) struct RegionSet(pub Table<AtomicU64>);

impl RegionSet {
    pub fn contains(&self, index: usize) -> bool {
        self.0[index / 64].load(Relaxed) >> (index % 64) & 1 != 0
    }

    pub fn assign(&mut self, index: usize, member: bool) {
        let word = &self.0[index / 64];
        word.store(word.load(Relaxed) & !(1 << (index % 64)) | u64::from(member) << (index % 64), Relaxed);
    }

    /// The first index in `range` whose membership is `member`.
    pub fn find(&self, range: Range<usize>, member: bool) -> Option<usize> {
        let flip = if member { 0 } else { u64::MAX };
        let mut index = range.start;
        while index < range.end {
            let bits = (self.0[index / 64].load(Relaxed) ^ flip) >> (index % 64);
            if bits != 0 {
                return Some(index + bits.trailing_zeros() as usize).filter(|&found| found < range.end);
            }
            index = (index / 64 + 1) * 64;
        }
        None
    }

    pub fn last_below(&self, end: usize) -> Option<usize> {
        let words = self.0[..end.div_ceil(64)].iter().map(|word| word.load(Relaxed));
        let (number, bits) = words.enumerate().rfind(|&(_, bits)| bits != 0)?;
        Some(number * 64 + bits.ilog2() as usize)
    }
}

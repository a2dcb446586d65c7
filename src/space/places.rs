//! Sets of places, in the geometry of the CLR's cards: a bit for 256 bytes, and a byte for each bundle of 2 MiB.
//!
//! A barrier sets the whole byte of a bundle. Here each of its bits stands for an eighth, a *chunk*, which is what one
//! worker takes at a time. A place is added before its bundle and taken after it, with release and acquire order, so
//! one that is added while others are being taken is never lost.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU8, AtomicU64};

use super::table::Table;
use crate::object::Address;

pub const CARD_SHIFT: u32 = 11;
pub const BUNDLE_SHIFT: u32 = 21;
pub const PLACE_SIZE: usize = 1 << (CARD_SHIFT - 3);

/// The bytes that a word of places covers.
pub(super) const GROUP_SIZE: usize = 64 * PLACE_SIZE;
const CHUNK_SIZE: usize = 1 << (BUNDLE_SHIFT - 3);
const GROUPS_IN_CHUNK: usize = CHUNK_SIZE / GROUP_SIZE;

// The barriers set bytes, which are read here as words.
const _: () = assert!(cfg!(target_endian = "little"));

pub struct Places {
    base: Address,
    groups: Table<AtomicU64>,
    bundles: Table<AtomicU8>,
}

/// Each stretch of set bits, of which each stands for `unit` bytes from `start` on.
#[inline(always)]
pub(super) fn stretches(mut bits: u64, start: Address, unit: usize) -> impl Iterator<Item = Range<Address>> {
    std::iter::from_fn(move || {
        let first = (bits != 0).then(|| bits.trailing_zeros())?;
        let end = first + (bits >> first).trailing_ones();
        bits &= u64::MAX.checked_shl(end).unwrap_or(0);
        Some(start + first as usize * unit..start + end as usize * unit)
    })
}

/// The indices of the words that have the bits for `offsets`, each with those bits. A bit stands for `unit` bytes.
#[inline(always)]
pub(super) fn words_over(offsets: Range<usize>, unit: usize) -> impl Iterator<Item = (usize, u64)> {
    let (first, end) = (offsets.start / unit, offsets.end.div_ceil(unit));
    (first / 64..if first < end { end.div_ceil(64) } else { 0 }).map(move |index| {
        let (low, high) = (first.saturating_sub(64 * index), (end - 1 - 64 * index).min(63));
        (index, u64::MAX << low & u64::MAX >> (63 - high))
    })
}

impl Places {
    pub(super) fn new(base: Address, groups: Table<AtomicU64>, bundles: Table<AtomicU8>) -> Self {
        Self { base, groups, bundles }
    }

    /// For a barrier: both are indexed by offset from the heap's base.
    pub fn tables(&self) -> [Address; 2] {
        [self.groups.start(), self.bundles.start()]
    }

    pub fn contains(&self, address: Address) -> bool {
        let offset = address - self.base;
        self.groups[offset / GROUP_SIZE].load(Relaxed) >> (offset / PLACE_SIZE % 64) & 1 != 0
            && self.has_chunk(offset / CHUNK_SIZE)
    }

    /// Returns whether it is new.
    #[inline(always)]
    pub fn add(&self, address: Address) -> bool {
        let offset = address - self.base;
        self.add_bits(offset / GROUP_SIZE, 1 << (offset / PLACE_SIZE % 64))
    }

    pub fn add_range(&self, range: Range<Address>) {
        for (group, bits) in words_over(range.start - self.base..range.end - self.base, PLACE_SIZE) {
            self.add_bits(group, bits);
        }
    }

    #[inline(always)]
    fn add_bits(&self, group: usize, bits: u64) -> bool {
        let is_new = self.groups[group].load(Relaxed) & bits != bits;
        if is_new {
            self.groups[group].fetch_or(bits, Relaxed);
            self.bundles[(group * GROUP_SIZE) >> BUNDLE_SHIFT].store(0xFF, Release);
        }
        is_new
    }

    /// Adds those of the 64 places from `start` on that have a bit in `places`. No other thread may be using the set.
    pub(super) fn add_group(&self, start: Address, places: u64) {
        if places != 0 {
            let group = &self.groups[(start - self.base) / GROUP_SIZE];
            group.store(group.load(Relaxed) | places, Relaxed);
            self.bundles[(start - self.base) >> BUNDLE_SHIFT].store(0xFF, Relaxed);
        }
    }

    /// Removes the places of whole regions.
    pub fn remove(&self, regions: Range<Address>) {
        let groups =
            &self.groups[(regions.start - self.base) / GROUP_SIZE..(regions.end - self.base) / GROUP_SIZE];
        // Reading first leaves untouched pages of the table unbacked.
        groups.iter().filter(|group| group.load(Relaxed) != 0).for_each(|group| group.store(0, Relaxed));
    }

    /// The bytes of its places below `end`, or zero if its chunks show that they cannot be `least`.
    pub fn size_if_at_least(&self, least: usize, end: Address) -> usize {
        let all = self.chunks_below(end);
        let chunks =
            std::iter::successors(self.find_chunk(all.clone()), |last| self.find_chunk(last + 1..all.end));
        if chunks.clone().nth(least / CHUNK_SIZE).is_none() {
            return 0;
        }
        let groups = chunks.flat_map(|chunk| &self.groups[chunk * GROUPS_IN_CHUNK..][..GROUPS_IN_CHUNK]);
        groups.map(|group| group.load(Relaxed).count_ones() as usize * PLACE_SIZE).sum()
    }

    /// The chunks of the bundles that reach below `end`.
    pub fn chunks_below(&self, end: Address) -> Range<usize> {
        0..8 * (end - self.base).div_ceil(1 << BUNDLE_SHIFT)
    }

    fn has_chunk(&self, chunk: usize) -> bool {
        self.bundles[chunk / 8].load(Relaxed) >> (chunk % 8) & 1 != 0
    }

    /// The first of `chunks` that may have a place. They end with a bundle.
    pub fn find_chunk(&self, chunks: Range<usize>) -> Option<usize> {
        let mut wanted = 0xFF << (chunks.start % 8);
        self.bundles[chunks.start / 8..chunks.end / 8].iter().enumerate().find_map(|(index, bundle)| {
            let bits = bundle.load(Relaxed) & std::mem::replace(&mut wanted, 0xFF);
            (bits != 0).then(|| 8 * (chunks.start / 8 + index) + bits.trailing_zeros() as usize)
        })
    }

    /// Removes the places of `chunk`, and visits them in stretches that each lie in one region. The visit may add any.
    #[inline(always)]
    pub fn take(&self, chunk: usize, mut visit: impl FnMut(Range<Address>)) {
        self.bundles[chunk / 8].fetch_and(!(1 << (chunk % 8)), Acquire);
        let first = chunk * GROUPS_IN_CHUNK;
        for (index, group) in self.groups[first..first + GROUPS_IN_CHUNK].iter().enumerate() {
            if group.load(Relaxed) != 0 {
                let start = self.base + (first + index) * GROUP_SIZE;
                stretches(group.swap(0, Relaxed), start, PLACE_SIZE).for_each(&mut visit);
            }
        }
    }

    /// The same for all below `end`.
    pub fn take_all(&self, end: Address, mut visit: impl FnMut(Range<Address>)) {
        let mut chunks = self.chunks_below(end);
        while let Some(chunk) = self.find_chunk(chunks.clone()) {
            self.take(chunk, &mut visit);
            chunks.start = chunk + 1;
        }
    }
}

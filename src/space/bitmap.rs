//! One bit for each word of the heap.
//!
//! An object sets the bit of every word but its header. So a one after a zero is a reference, and a stretch
//! of zeros is a hole followed by a header: one bitmap gives both object starts and free space.
//!
//! Workers that mark side by side, in a pause or beside the program, agree through a bit on who scans an object. All else
//! is written by one worker in a stage of a pause, or under the heap's lock, which order the relaxed accesses.

use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::REGION_SIZE;
use super::table::Table;
use crate::object::{Address, ObjectRef, WORD};
use crate::os::cpu::with_popcnt;

/// The bytes of heap that one word of a bitmap covers.
pub const BLOCK_SIZE: usize = 64 * WORD;

pub struct Bitmap {
    base: Address,
    pub(super) words: Table<AtomicU64>,
}

impl Bitmap {
    pub(super) fn new(base: Address, words: Table<AtomicU64>) -> Self {
        Self { base, words }
    }

    #[inline(always)]
    fn position(&self, address: Address) -> (usize, usize) {
        let word = (address - self.base) / WORD;
        (word / 64, word % 64)
    }

    #[inline(always)]
    fn address_of(&self, index: usize, bit: u32) -> Address {
        self.base + index * BLOCK_SIZE + bit as usize * WORD
    }

    #[inline(always)]
    fn words_of(&self, blocks: Range<Address>) -> &[AtomicU64] {
        &self.words[self.position(blocks.start).0..self.position(blocks.end).0]
    }

    /// The words of the region that starts at `start`.
    #[inline(always)]
    pub fn region(&self, start: Address) -> &[AtomicU64; REGION_SIZE / BLOCK_SIZE] {
        self.words[self.position(start).0..].first_chunk().expect("the table covers whole regions")
    }

    /// The word that covers `address`.
    #[inline(always)]
    pub fn block(&self, address: Address) -> &AtomicU64 {
        &self.words[self.position(address).0]
    }

    /// Fetches the word that covers `address`, which may be any.
    #[inline(always)]
    pub fn prefetch(&self, address: Address) {
        (self.words.start() + self.position(address).0 * size_of::<AtomicU64>()).prefetch();
    }

    #[inline(always)]
    pub fn get(&self, address: Address) -> bool {
        let (index, bit) = self.position(address);
        self.words[index].load(Relaxed) >> bit & 1 != 0
    }

    /// Whether an object's reference is `address`.
    pub fn is_object(&self, address: Address) -> bool {
        self.get(address) && !self.get(address - WORD)
    }

    /// Sets the bits of an object of `size` bytes.
    #[inline(always)]
    pub fn set_object(&self, object: Address, size: usize) {
        let (index, bit) = self.position(object);
        let count = size / WORD - 1;
        debug_assert!(!self.get(object - WORD), "an object overlaps the one before it");
        if bit + count < 64 {
            self.or(index, ((1 << count) - 1) << bit);
        } else {
            self.set_across_words(index, bit, count);
        }
    }

    #[inline(never)]
    fn set_across_words(&self, first: usize, bit: usize, count: usize) {
        self.or(first, u64::MAX << bit);
        self.set_tail(first + 1, bit + count - 64, Self::or);
    }

    #[inline(always)]
    fn set_tail(&self, first: usize, count: usize, or: impl Fn(&Self, usize, u64)) {
        let last = first + count / 64;
        self.words[first..last].iter().for_each(|word| word.store(u64::MAX, Relaxed));
        if !count.is_multiple_of(64) {
            or(self, last, (1 << (count % 64)) - 1);
        }
    }

    /// `set_object` in a race with other threads. Returns whether this one was first. Release order is for
    /// `for_each_marked_in`, which finds objects by their marks alone.
    #[inline(always)]
    pub fn race_to_set_object(&self, object: Address, size: usize) -> bool {
        let (index, bit) = self.position(object);
        let count = size / WORD - 1;
        let head = if bit + count < 64 { ((1 << count) - 1) << bit } else { u64::MAX << bit };
        let is_first = self.words[index].fetch_or(head, Release) >> bit & 1 == 0;
        if is_first && bit + count > 64 {
            // A search may come upon the tail alone.
            fence(Release);
            self.set_tail(index + 1, bit + count - 64, |it, last, bits| {
                _ = it.words[last].fetch_or(bits, Relaxed)
            });
        }
        is_first
    }

    /// Sets the bits in `range`, which is not empty, that `source` has.
    pub fn add_from(&self, source: &Bitmap, range: Range<Address>) {
        let ((first, low), (last, high)) = (self.position(range.start), self.position(range.end - WORD));
        for index in first..=last {
            let from = if index == first { u64::MAX << low } else { u64::MAX };
            let to = if index == last { u64::MAX >> (63 - high) } else { u64::MAX };
            self.or(index, source.words[index].load(Relaxed) & from & to);
        }
    }

    #[inline(always)]
    fn or(&self, index: usize, bits: u64) {
        let word = &self.words[index];
        word.store(word.load(Relaxed) | bits, Relaxed);
    }

    /// `blocks` is aligned to whole blocks, here and below.
    pub fn clear(&self, blocks: Range<Address>) {
        self.words_of(blocks).iter().for_each(|word| word.store(0, Relaxed));
    }

    /// Replaces this bitmap's part with that of `source`, and clears the latter. A part that is the same is not
    /// written, so that it stays shared after a fork.
    pub fn move_from(&self, source: &Bitmap, blocks: Range<Address>) {
        let pairs = self.words_of(blocks.clone()).iter().zip(source.words_of(blocks.clone()));
        let changed = pairs.skip_while(|(to, from)| to.load(Relaxed) == from.load(Relaxed));
        changed.for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
        source.clear(blocks);
    }

    /// Whether it has every bit that `other` has there.
    pub fn covers(&self, other: &Bitmap, blocks: Range<Address>) -> bool {
        let mut pairs = self.words_of(blocks.clone()).iter().zip(other.words_of(blocks));
        pairs.all(|(own, other)| other.load(Relaxed) & !own.load(Relaxed) == 0)
    }

    /// The total size of the objects in a region.
    pub fn object_bytes(&self, region: Range<Address>) -> usize {
        with_popcnt(
            #[inline(always)]
            || {
                let (mut words, mut next_starts_set) = (0, 0);
                for word in self.words_of(region).iter().rev() {
                    let bits = word.load(Relaxed);
                    // Each zero before a one is a header.
                    words += (bits | bits >> 1 | next_starts_set << 63).count_ones() as usize;
                    next_starts_set = bits & 1;
                }
                words * WORD
            },
        )
    }

    /// The first word in `range` whose bit is `value`.
    #[inline(always)]
    fn find(&self, range: Range<Address>, value: bool) -> Option<Address> {
        if range.is_empty() {
            return None;
        }
        let flip = if value { 0 } else { u64::MAX };
        let (mut index, bit) = self.position(range.start);
        let last = self.position(range.end - WORD).0;
        let mut bits = (self.words[index].load(Relaxed) ^ flip) & u64::MAX << bit;
        while bits == 0 && index < last {
            index += 1;
            bits = self.words[index].load(Relaxed) ^ flip;
        }
        Some(self.address_of(index, bits.trailing_zeros())).filter(|&found| found < range.end)
    }

    /// The last word in `range`, which starts a block, whose bit is set.
    pub fn last_set(&self, range: Range<Address>) -> Option<Address> {
        let (first, (last, bit)) = (self.position(range.start).0, self.position(range.end));
        let mask = |index| if index == last { (1 << bit) - 1 } else { u64::MAX };
        let mut words = (first..=last).map(|index| (index, self.words[index].load(Relaxed) & mask(index)));
        words.rfind(|&(_, bits)| bits != 0).map(|(index, bits)| self.address_of(index, bits.ilog2()))
    }

    /// The object that has a word other than its header at `address`.
    #[inline(always)]
    pub fn object_covering(&self, address: Address) -> Option<ObjectRef> {
        if !self.get(address) {
            return None;
        }
        let (mut index, bit) = self.position(address);
        let mut zeros = !self.words[index].load(Relaxed) & u64::MAX >> (63 - bit);
        // The first word of a region is never set, so this stays inside it.
        while zeros == 0 {
            index -= 1;
            zeros = !self.words[index].load(Relaxed);
        }
        // SAFETY: bits are set only for objects, and the word after a header is a reference.
        Some(unsafe { ObjectRef::at(self.address_of(index, 64 - zeros.leading_zeros())) })
    }

    /// The objects that overlap `range`, a part of one region, each with its end.
    #[inline(always)]
    pub fn objects(&self, range: Range<Address>) -> impl Iterator<Item = (ObjectRef, Address)> {
        let region_end = Address(range.end.0.next_multiple_of(REGION_SIZE));
        let mut cursor = self.object_covering(range.start).map_or(range.start, ObjectRef::address);
        std::iter::from_fn(move || {
            let reference = self.find(cursor..range.end, true)?;
            cursor = self.find(reference..region_end, false).unwrap_or(region_end);
            // SAFETY: the search began at a reference or at a zero, so the first one is a reference.
            Some((unsafe { ObjectRef::at(reference) }, cursor))
        })
    }

    /// Visits the same objects, and is quicker for not finding their ends.
    #[inline(always)]
    pub fn for_each_object(&self, range: Range<Address>, mut visit: impl FnMut(ObjectRef)) {
        let ((first, low), (last, high)) = (self.position(range.start), self.position(range.end - WORD));
        let mut covering = self.object_covering(range.start);
        for index in first..=last {
            // A visit may set the bits of an object that reaches into this word, so the last is read again.
            let (from, carry) = if index == first {
                (u64::MAX << low, u64::from(covering.is_some()) << low)
            } else {
                (u64::MAX, self.words[index - 1].load(Relaxed) >> 63)
            };
            let to = if index == last { u64::MAX >> (63 - high) } else { u64::MAX };
            let bits = self.words[index].load(Relaxed) & from;
            let mut references = bits & !(bits << 1 | carry) & to;
            while covering.is_some() || references != 0 {
                visit(covering.take().unwrap_or_else(|| {
                    let bit = references.trailing_zeros();
                    references &= references - 1;
                    // SAFETY: a one after a zero is a reference.
                    unsafe { ObjectRef::at(self.address_of(index, bit)) }
                }));
            }
        }
    }

    /// The words of a block that lie in holes. A zero before a one is a header.
    #[inline(always)]
    fn free_in(&self, index: usize) -> u64 {
        // No header lies in a region's last word, and the next region's bits may not be there to read.
        let next =
            Some(index + 1).filter(|next| next % (REGION_SIZE / BLOCK_SIZE) != 0).map(|it| &self.words[it]);
        let bits = self.words[index].load(Relaxed);
        !(bits | bits >> 1 | next.map_or(0, |next| next.load(Relaxed) << 63))
    }

    #[inline(always)]
    pub fn free_at(&self, block: Address) -> u64 {
        self.free_in(self.position(block).0)
    }

    /// The first hole in `range`, which ends where the room of its region does and starts inside no object.
    #[inline(always)]
    pub fn next_hole(&self, range: Range<Address>) -> Option<Range<Address>> {
        if range.is_empty() {
            return None;
        }
        let ((mut index, bit), last) = (self.position(range.start), self.position(range.end - WORD).0);
        let mut free = self.free_in(index) & u64::MAX << bit;
        while free == 0 && index < last {
            index += 1;
            free = self.free_in(index);
        }
        let start = Some(self.address_of(index, free.trailing_zeros())).filter(|&it| it < range.end)?;
        let reference = self.find(start..range.end, true);
        Some(start..reference.map_or(range.end, |reference| reference - WORD))
    }

    /// The number of holes from `range.start`, which is an object's header, to the end of its region's room, and their bytes.
    pub fn survey(&self, range: Range<Address>) -> (usize, usize) {
        if range.is_empty() {
            return (0, 0);
        }
        let ((first, bit), (last, high)) = (self.position(range.start), self.position(range.end - WORD));
        debug_assert_eq!(high, 63);
        with_popcnt(
            #[inline(always)]
            || {
                let (mut holes, mut words, mut carry, mut mask) = (0, 0, 0, u64::MAX << bit);
                for index in first..=last {
                    let free = self.free_in(index) & std::mem::replace(&mut mask, u64::MAX);
                    holes += (free & !(free << 1 | std::mem::replace(&mut carry, free >> 63))).count_ones();
                    words += free.count_ones();
                }
                (holes as usize, words as usize * WORD)
            },
        )
    }

    #[inline(always)]
    pub fn holes(&self, mut rest: Range<Address>) -> impl Iterator<Item = Range<Address>> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let hole = self.next_hole(rest.clone());
                rest.start = hole.as_ref().map_or(rest.end, |hole| hole.end);
                hole
            },
        )
    }
}

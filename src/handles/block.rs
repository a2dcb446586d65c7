//! Blocks of handles, and the groups that index them.
//!
//! The sets of bits only say where to look, and a pause orders what it reads of them, so most accesses are relaxed.

use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};

use super::handle::{Handle, HandleKind};
use crate::space::Zeroed;

pub(super) const BLOCK_LENGTH: usize = 60;
pub(super) const GROUP_LENGTH: usize = 64;
const ALL_USED: u64 = (1 << BLOCK_LENGTH) - 1;

#[derive(Default)]
pub(super) struct Bits(AtomicU64);

impl Bits {
    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }

    pub fn set(&self, bits: u64) {
        self.0.store(bits, Relaxed);
    }

    pub fn has(&self, index: usize) -> bool {
        self.get() >> index & 1 != 0
    }

    pub fn insert(&self, index: usize) {
        if !self.has(index) {
            self.0.fetch_or(1 << index, Relaxed);
        }
    }

    pub fn remove(&self, index: usize) {
        if self.has(index) {
            self.0.fetch_and(!(1 << index), Relaxed);
        }
    }
}

/// A set that markers empty while others add to it. A bit is added after the change that it stands for, and taken before
/// that is read. Sequential consistency sees to it that a bit which `insert` finds there has yet to be taken.
#[derive(Default)]
pub(super) struct SharedBits(AtomicU64);

impl SharedBits {
    pub fn get(&self) -> u64 {
        self.0.load(SeqCst)
    }

    pub fn add(&self, bits: u64) {
        self.0.fetch_or(bits, SeqCst);
    }

    /// For a change that is itself an `add`.
    pub fn insert(&self, index: usize) {
        if self.get() >> index & 1 == 0 {
            self.add(1 << index);
        }
    }

    pub fn take(&self) -> u64 {
        self.0.swap(0, SeqCst)
    }
}

#[repr(C, align(64))]
pub(super) struct Block {
    pub handles: [Handle; BLOCK_LENGTH],
    /// A bit for each handle in use, below the kind. So no thread takes one from a block that has changed its kind.
    /// Release and acquire order pass a handle from one owner to the next.
    pub state: AtomicU64,
    /// At least the handles that refer to a young object.
    pub young: Bits,
    /// While a cycle is marking, at least those that it has seen and is not done with, and those that have changed.
    pub pending: SharedBits,
}

/// Each set has a bit for each of its blocks.
#[derive(Default)]
pub(super) struct Group {
    /// The free kind has the blocks that no other has. A finalizable block may also count as ready.
    pub of_kind: [Bits; HandleKind::ALL.len()],
    pub young: Bits,
    pub pending: SharedBits,
    /// Those that are worth moving on to. A free block is, unless its group is vacated.
    pub roomy: Bits,
}

/// The answers hold for as long as the table's lock is held.
impl Group {
    pub fn is_free(&self) -> bool {
        self.of_kind[HandleKind::Free as usize].get() == u64::MAX
    }

    /// Whether the memory of its blocks has been given back. They still read as free, which is all zeros.
    pub fn is_vacated(&self) -> bool {
        self.is_free() && self.roomy.get() == 0
    }
}

pub(super) fn blocks_in(group: usize) -> Range<usize> {
    group * GROUP_LENGTH..(group + 1) * GROUP_LENGTH
}

/// Room to note that all the registrations of a block are dying.
pub(super) type Notes = [AtomicU64; BLOCK_LENGTH];

// SAFETY: only atomic integers.
unsafe impl Zeroed for Block {}
// SAFETY: likewise.
unsafe impl Zeroed for Group {}
// SAFETY: likewise.
unsafe impl Zeroed for Notes {}

fn empty(kind: HandleKind) -> u64 {
    (kind as u64) << BLOCK_LENGTH
}

impl Block {
    pub fn used(&self) -> u64 {
        self.state.load(Relaxed) & ALL_USED
    }

    pub fn kind(&self) -> HandleKind {
        HandleKind::ALL[(self.state.load(Relaxed) >> BLOCK_LENGTH) as usize]
    }

    /// Takes a free handle, if the block has one and is of that kind.
    pub fn claim(&self, kind: HandleKind) -> Option<&Handle> {
        let has_room = |state: &u64| state ^ empty(kind) < ALL_USED;
        let take_lowest = |state: u64| Some(state).filter(has_room).map(|state| state | (state + 1));
        let before = self.state.fetch_update(Acquire, Relaxed, take_lowest).ok()?;
        Some(&self.handles[before.trailing_ones() as usize])
    }

    /// Returns how many are free now.
    pub fn give_back(&self, index: usize) -> usize {
        let before = self.state.fetch_and(!(1 << index), Release);
        debug_assert!(before >> index & 1 != 0, "a handle is given back twice");
        BLOCK_LENGTH + 1 - (before & ALL_USED).count_ones() as usize
    }

    /// Fails if any of its handles is in use. Release: whoever claims a handle next sees its serial.
    pub fn change_kind(&self, from: HandleKind, to: HandleKind) -> bool {
        self.state.compare_exchange(empty(from), empty(to), Release, Relaxed).is_ok()
    }
}

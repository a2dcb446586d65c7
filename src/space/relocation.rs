//! Where the objects of a region go when it is defragmented. Their addresses are computed from the live bitmap and two
//! bytes for each of its blocks. No forwarding pointer is left behind, so the region's memory can go back at once.
//!
//! One stage of a pause writes the table and the next reads it, so accesses are relaxed.

use std::sync::atomic::{AtomicU16, AtomicU32, Ordering::Relaxed};

use super::table::Zeroed;
use super::{BLOCK_SIZE, REGION_SIZE, Region, Space};
use crate::object::{Address, WORD};

// In a block's entry, above the word of its first reference.
const IN_SECOND_HOME: u16 = 1 << 14;
/// Its objects keep their distances, and so their alignment.
const VERBATIM: u16 = 1 << 15;

pub(super) struct Relocation {
    /// The objects fill the end of one region, and go on in the next.
    homes: [AtomicU32; 2],
    blocks: [AtomicU16; REGION_SIZE / BLOCK_SIZE],
}

// SAFETY: only atomic integers.
unsafe impl Zeroed for Relocation {}

impl Region<'_> {
    /// Records that the objects which start in the block of `first` go to `to`, in order. `home` counts the regions
    /// that were begun for this one's objects.
    pub fn relocate_block(self, first: Address, to: Address, home: usize, is_verbatim: bool) {
        let (relocation, region) = (&self.space.relocations[self.index], self.space.region_of(to));
        relocation.homes[home].store(region.index as u32, Relaxed);
        let entry = ((to - region.start()) / WORD) as u16
            | (home as u16 * IN_SECOND_HOME)
            | (u16::from(is_verbatim) * VERBATIM);
        relocation.blocks[(first - self.start()) / BLOCK_SIZE].store(entry, Relaxed);
    }
}

impl Space {
    /// Runs `work` with the table open, if the OS allows that. Afterwards its memory goes back.
    pub fn with_relocations(&self, work: impl FnOnce()) {
        let (start, size) =
            (self.relocations.start().0, self.frontier.load(Relaxed) * size_of::<Relocation>());
        let range = start..(start + size).next_multiple_of(self.page_size);
        if self.reservation.open(range.clone()) {
            work();
            // SAFETY: the table is open, and is written anew before it is read again.
            unsafe { self.reservation.give_back(range) };
        }
    }

    /// Where the object at `address` goes, whose block has been relocated.
    #[inline(always)]
    pub fn relocated(&self, address: Address) -> Address {
        let (block, region) = (Address(address.0 & !(BLOCK_SIZE - 1)), self.region_of(address));
        let bits = self.live.block(block).load(Relaxed);
        let continued = block != region.start() && self.live.get(block - WORD);
        let references = bits & !(bits << 1 | u64::from(continued));
        let (first, own) = (references.trailing_zeros(), ((address - block) / WORD) as u32);
        let between = (1 << own) - (1 << first);
        let relocation = &self.relocations[region.index];
        let entry = relocation.blocks[(block - region.start()) / BLOCK_SIZE].load(Relaxed);
        let home =
            self.region(relocation.homes[usize::from(entry & IN_SECOND_HOME != 0)].load(Relaxed) as usize);
        // Each object passed has its set bits, and the header of the next.
        let packed = || (bits & between).count_ones() + (references & between).count_ones();
        let distance = if entry & VERBATIM != 0 { own - first } else { packed() };
        home.start() + (usize::from(entry % IN_SECOND_HOME) + distance as usize) * WORD
    }
}

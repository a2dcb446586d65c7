//! How much a cycle may defragment in a heap that is full of holes which its new objects do not fit.
//!
//! A pause's worth of copying frees a few regions, for the price of marking the whole heap. If those are used up at once, cycles
//! follow each other with the threads waiting through each, which is worse than one longer pause.

/// A cycle is cramped if less than this part of the holes has been allocated since the last one began.
const USED_PART: usize = 4;
const MAX_DOUBLINGS: u32 = 12;

#[derive(Default)]
pub struct Squeeze {
    /// In bytes, since the last cycle began.
    allocated: usize,
    doublings: u32,
}

impl Squeeze {
    pub fn count_allocation(&mut self, bytes: usize) {
        self.allocated = self.allocated.saturating_add(bytes);
    }

    /// Learns that a cycle has begun with so many bytes of `holes`, perhaps because a thread `was_refused` memory.
    pub fn observe_start(&mut self, was_refused: bool, holes: usize) {
        let is_cramped = std::mem::take(&mut self.allocated) < holes / USED_PART && was_refused;
        self.doublings = if is_cramped { MAX_DOUBLINGS.min(self.doublings + 1) } else { self.doublings / 2 };
    }

    /// The bytes that the next may copy, for a pause that should copy `allowance`. Copying more than the `most` would keep the
    /// threads waiting for longer than the cycle that it saves.
    pub fn widen(&self, allowance: usize, most: usize) -> usize {
        allowance.saturating_mul(1 << self.doublings).min(most).max(allowance)
    }
}

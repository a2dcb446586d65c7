//! Fetching the holes of a region before they are filled. They have been out of use for long, and the processor foresees only what
//! lies in a row.

use std::ops::Range;

use super::{BLOCK_SIZE, Space};
use crate::object::{Address, LINE_SIZE, WORD};

/// The holes that lie this many bytes ahead are fetched, and no more than this many bytes of them at once. In a longer one the
/// processor takes over.
const FETCHED_AHEAD: usize = 1 << 10;
const MAX_FETCHED: usize = 2 << 10;

impl Space {
    /// For a search that is about to begin in `room`.
    pub(super) fn fetch_first_holes(&self, room: Range<Address>) {
        self.fetch_holes(room.start..room.end.min(room.start + FETCHED_AHEAD));
    }

    /// For one that has just `passed` that much, and goes on to `end`.
    #[inline(always)]
    pub(super) fn fetch_holes_ahead(&self, passed: Range<Address>, end: Address) {
        self.fetch_holes(passed.start + FETCHED_AHEAD..end.min(passed.end + FETCHED_AHEAD));
    }

    #[inline(always)]
    fn fetch_holes(&self, range: Range<Address>) {
        let (first, end) = (range.start.0.max(range.end.0.saturating_sub(MAX_FETCHED)), range.end.0);
        for block in (first.next_multiple_of(BLOCK_SIZE)..end).step_by(BLOCK_SIZE).map(Address) {
            let free = self.live.free_at(block);
            for line in 0..BLOCK_SIZE / LINE_SIZE {
                let has_hole = free >> (line * LINE_SIZE / WORD) << (64 - LINE_SIZE / WORD) != 0;
                std::hint::select_unpredictable(has_hole, block + line * LINE_SIZE, range.start).prefetch();
            }
        }
    }
}

//! How finely work is cut up outside pauses. A step is long enough to be worth setting up, and too short to be felt.

use std::ops::RangeInclusive;
use std::time::Duration;

use crate::space::{REGION_SIZE, Tap};

/// In bytes: a thread's pieces double from this size after each collection, so idle threads hold little of the budget.
pub const FIRST_PIECE: usize = 4 << 10;
/// A piece that is zeroed in advance should still be in the first-level cache when it is used.
const MAX_ZEROED_PIECE: usize = 16 << 10;
/// With more than this in gaps and holes, the nursery is taken to have left the cache. Cold gaps defeat the prefetcher,
/// and zeroing one whole is the quickest way to fetch it.
pub const MAX_CACHED_GAPS: usize = 4 << 20;

pub fn next_piece(last: usize, is_zeroed: bool) -> usize {
    (2 * last).clamp(FIRST_PIECE, if is_zeroed { MAX_ZEROED_PIECE } else { REGION_SIZE })
}

/// The bytes to take for the tap at most. A program that has `spent` little is not charged for much.
pub fn to_lend(spent: usize) -> usize {
    spent.saturating_mul(4).clamp(REGION_SIZE, Tap::CAPACITY)
}

/// The bytes of scraps that an object of `size` may pass over. A tiny one leaves only what few others could use. A bigger one
/// wastes no more than it takes, since it can go elsewhere for the price of a lock.
pub fn scraps_to_waste(size: usize) -> usize {
    if size <= 128 { usize::MAX } else { size }
}

/// The bytes that a call of the library zeroes, copies or converts while a pause may be waiting for it.
pub const BYTES_BETWEEN_SAFEPOINTS: usize = 256 << 10;
/// A longer one polls more often, since each page of so big an object is likely to be a fault.
pub const BYTES_BETWEEN_POLLS: usize = 32 << 10;

/// The bytes of marking that a thread does in one step.
pub const ASSIST: RangeInclusive<usize> = 16 << 10..=256 << 10;
/// It waits no longer for others to do that marking.
pub const MAX_WAIT: Duration = Duration::from_micros(250);
/// The most regions that it sweeps in one step.
pub const SWEPT_TOGETHER: usize = 128;
/// And the bytes for each one that it allocates. So the holes come faster than they are filled, and wherever the garbage
/// lies, the heap grows by no more than this part of its size meanwhile.
const SWEEP_RATE: usize = 32;

/// The regions to sweep next for an allocation of `size` bytes, and how many of those that pays for.
pub fn regions_to_sweep(size: usize) -> (usize, usize) {
    let regions = size.div_ceil(REGION_SIZE / SWEEP_RATE).clamp(SWEEP_RATE / 2, SWEPT_TOGETHER);
    (regions, regions * (REGION_SIZE / SWEEP_RATE))
}

/// The groups of handles to tidy beside so many regions, which takes about as long.
pub fn groups_to_tidy(regions: usize) -> usize {
    regions.div_ceil(8)
}

/// The bytes that go back to the OS under one hold of the lock that threads take regions under.
pub const RELEASED_TOGETHER: usize = 2 << 20;

// Idle work between two looks at the clock, which takes some tens of microseconds.
pub const IDLY_MARKED_BYTES: usize = 32 << 10;
pub const IDLY_SWEPT_REGIONS: usize = 256;
pub const IDLY_RELEASED_BYTES: usize = 8 << 20;

/// In bytes: a heap that has no other use for a thread starts one once it has this much to give back.
pub const WORTH_A_THREAD: u64 = 64 << 20;
/// Between two tasks, the heap's own thread leaves the locks to others.
pub const BREATHER: Duration = Duration::from_micros(500);
/// A thread that allocates works for a quiet heap this long at most, and then rests so many times as long.
pub const MAX_SLICE: Duration = Duration::from_millis(50);
pub const REST: u32 = 4;
/// How long the next pause waits if one could not be had.
pub const POSTPONEMENT: Duration = Duration::from_secs(1);
/// A heap that no thread of its own looks after is reviewed at least this often.
pub const REVIEW_INTERVAL: Duration = Duration::from_millis(50);
/// Asking the OS for the memory load costs more than a small collection.
pub const LOAD_LIFETIME: Duration = Duration::from_millis(100);

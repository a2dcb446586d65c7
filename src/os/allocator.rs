//! The library's own small allocations. Rust ends the process when one fails, so what malloc refuses comes from a
//! fixed reserve. That carries a call to its end, and calls that would keep memory ask `has_room` first.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const UNIT: usize = 512;
/// A block is up to 64 units in a row, all on one shelf.
const SHELVES: usize = 16;
const UNITS: usize = 64 * SHELVES;
/// What a call may keep without asking malloc first.
const SMALL: usize = 4 << 10;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator::new();

/// Whether the caller may go on to keep about `bytes` more. Most of the reserve is left for calls that cannot fail.
pub fn has_room(bytes: usize) -> bool {
    bytes <= SMALL && ALLOCATOR.units_taken() < UNITS / 4 || malloc_grants(bytes.saturating_add(SMALL))
}

/// Where the reserve lies. It holds the library's own records, whose words are no roots.
pub fn reserve() -> std::ops::Range<usize> {
    ALLOCATOR.reserve.get().addr()..ALLOCATOR.reserve.get().addr() + UNITS * UNIT
}

/// `Vec::try_reserve`, but it cannot use the reserve up.
#[must_use]
pub fn try_grow<T>(vector: &mut Vec<T>, more: usize) -> bool {
    let is_full = vector.capacity() - vector.len() < more;
    !is_full || has_room(2 * (vector.len() + more) * size_of::<T>()) && vector.try_reserve(more).is_ok()
}

fn malloc_grants(bytes: usize) -> bool {
    // SAFETY: the size is not zero, and the block is freed unused. The compiler would otherwise assume that the call
    // succeeds.
    Layout::array::<u8>(bytes).is_ok_and(|layout| unsafe {
        let block = NonNull::new(std::hint::black_box(System.alloc(layout)));
        block.inspect(|block| System.dealloc(block.as_ptr(), layout)).is_some()
    })
}

/// It takes no lock, so a fork may come at any time.
#[repr(C, align(512))]
struct Allocator {
    reserve: UnsafeCell<[[u8; UNIT]; UNITS]>,
    /// A bit for each unit. Taking acquires and freeing releases, which hands the memory from owner to owner.
    taken: [AtomicU64; SHELVES],
}

// SAFETY: a unit belongs to the thread that has set its bit.
unsafe impl Sync for Allocator {}

fn bits_for(size: usize) -> u64 {
    u64::MAX >> (64 - size.div_ceil(UNIT))
}

impl Allocator {
    const fn new() -> Self {
        Self { reserve: UnsafeCell::new([[0; UNIT]; UNITS]), taken: [const { AtomicU64::new(0) }; SHELVES] }
    }

    /// Only an estimate, so relaxed order serves.
    fn units_taken(&self) -> usize {
        self.taken.iter().map(|shelf| shelf.load(Relaxed).count_ones() as usize).sum()
    }

    #[cold]
    fn take(&self, layout: Layout) -> Option<*mut u8> {
        let wanted =
            (layout.size() <= 64 * UNIT && layout.align() <= UNIT).then(|| bits_for(layout.size()))?;
        let place_among = |taken: u64| (0..=wanted.leading_zeros()).find(|&at| taken & wanted << at == 0);
        self.taken.iter().enumerate().find_map(|(number, shelf)| {
            let claim = |taken| Some(taken | wanted << place_among(taken)?);
            let place = place_among(shelf.fetch_update(Acquire, Relaxed, claim).ok()?)?;
            Some(self.reserve.get().cast::<u8>().wrapping_add((64 * number + place as usize) * UNIT))
        })
    }

    fn unit_of(&self, block: *mut u8) -> Option<usize> {
        Some(block.addr().wrapping_sub(self.reserve.get().addr()) / UNIT).filter(|&unit| unit < UNITS)
    }
}

// SAFETY: a block comes from the system or is units that nobody else has, and goes back where it came from.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { self.take(layout).unwrap_or(block) } else { block }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        match self.unit_of(block) {
            Some(unit) => {
                _ = self.taken[unit / 64].fetch_and(!(bits_for(layout.size()) << (unit % 64)), Release)
            }
            // SAFETY: the caller's promise.
            None => unsafe { System.dealloc(block, layout) },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_reserve_gives_each_unit_out_once_and_gets_it_back() {
        static OWN: Allocator = Allocator::new();
        let layout = |size| Layout::from_size_align(size, 8).unwrap();
        let sizes = [1, UNIT, UNIT + 1, 64 * UNIT, 7 * UNIT].map(layout).into_iter().cycle().take(200);
        let mut blocks: Vec<_> = sizes.filter_map(|layout| Some((OWN.take(layout)?, layout))).collect();
        blocks.extend(std::iter::from_fn(|| Some((OWN.take(layout(1))?, layout(1)))));
        blocks.sort_by_key(|&(block, _)| block);
        let mut next = 0;
        for (block, layout) in blocks {
            assert_eq!(OWN.unit_of(block), Some(next));
            next += layout.size().div_ceil(UNIT);
            // SAFETY: it came from this allocator.
            unsafe { OWN.dealloc(block, layout) };
        }
        assert_eq!((next, OWN.units_taken()), (UNITS, 0));
        assert_eq!(OWN.take(layout(64 * UNIT + 1)), None);
    }
}

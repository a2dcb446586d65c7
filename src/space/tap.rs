//! Pieces of the nursery for threads that hold no lock.
//!
//! The tap is a span of the nursery in one atomic number, from which each thread cuts its next piece. Whoever takes the
//! heap's lock shuts it and takes the rest back, so all that is under the lock counts exactly. Release and acquire order
//! pass on what was written to take the regions.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::{Nursery, REGION_SIZE};
use crate::object::{Address, Span, WORD};

/// The size in words lies below the start.
const SIZE_BITS: u32 = (Tap::CAPACITY / WORD).ilog2() + 1;

/// Alone in its cache lines, since all threads write to it.
#[derive(Default)]
#[repr(align(128))]
pub struct Tap(AtomicU64);

fn pack(start: Address, end: Address) -> u64 {
    ((start.0 / WORD) as u64) << SIZE_BITS | ((end - start) / WORD) as u64
}

fn unpack(word: u64) -> (Address, Address) {
    let start = Address((word >> SIZE_BITS) as usize * WORD);
    (start, start + (word % (1 << SIZE_BITS)) as usize * WORD)
}

impl Tap {
    pub const CAPACITY: usize = 2 << 20;

    pub fn open(&self, span: Span) {
        assert!(span.size() <= Self::CAPACITY && unpack(pack(span.start(), span.end())).0 == span.start());
        debug_assert_eq!(self.0.load(Relaxed), 0, "the tap is open already");
        self.0.store(pack(span.start(), span.end()), Release);
    }

    #[inline]
    pub fn is_open(&self) -> bool {
        self.0.load(Relaxed) != 0
    }

    /// Returns what is left.
    pub fn shut(&self) -> Span {
        let (start, end) = unpack(self.0.swap(0, Acquire));
        // SAFETY: the tap owned it, and no thread can cut from it now.
        unsafe { Span::new(start, end) }
    }

    /// A piece in one region, of at least `least` bytes and up to `wanted`. It takes in the `unused` end of the
    /// caller's last piece if that is its neighbour. Otherwise that is left as it is, and is too small to be reused.
    #[inline]
    pub fn draw(&self, least: usize, wanted: usize, unused: &mut Span) -> Option<Span> {
        let mut word = self.0.load(Relaxed);
        loop {
            let (cursor, end) = unpack(word);
            let joins = unused.end() == cursor && !cursor.0.is_multiple_of(REGION_SIZE);
            let passed = if joins { unused.start() } else { cursor };
            let edge = |from: Address| end.min(Address((from.0 + 1).next_multiple_of(REGION_SIZE)));
            let start = if edge(passed) - passed < least { edge(passed) } else { passed };
            let stop = edge(start).min(start + wanted.max(least)).max(cursor);
            let wastes = Nursery::is_usable(start - passed) || !joins && Nursery::is_usable(unused.size());
            if word == 0 || stop - start < least || wastes {
                return None;
            }
            match self.0.compare_exchange_weak(word, pack(stop, end), Acquire, Relaxed) {
                Err(newer) => word = newer,
                Ok(_) => {
                    unused.take_at_most(if joins { usize::MAX } else { 0 });
                    // SAFETY: what lies before `cursor` was the caller's, and the rest has just become so.
                    let [waste, piece] = unsafe { [Span::new(passed, start), Span::new(start, stop)] };
                    waste.into_filler();
                    return Some(piece);
                }
            }
        }
    }
}

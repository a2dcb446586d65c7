//! A range of numbers, of which each goes to one worker. It guards nothing, so accesses are relaxed.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[derive(Default)]
pub struct Bag {
    next: AtomicUsize,
    end: AtomicUsize,
}

impl Bag {
    pub fn new(numbers: Range<usize>) -> Self {
        Self { next: numbers.start.into(), end: numbers.end.into() }
    }

    /// While no worker is taking any.
    pub fn refill(&self, numbers: Range<usize>) {
        self.next.store(numbers.start, Relaxed);
        self.end.store(numbers.end, Relaxed);
    }

    pub fn left(&self) -> Range<usize> {
        self.next.load(Relaxed)..self.end.load(Relaxed)
    }

    /// The next `grain` numbers, or all that are left.
    pub fn take(&self, grain: usize) -> Option<Range<usize>> {
        let (start, end) = (self.next.fetch_add(grain, Relaxed), self.end.load(Relaxed));
        (start < end).then(|| start..end.min(start + grain))
    }

    /// The number that `find` picks among those that are left. All before it are dropped.
    pub fn take_first(&self, find: impl Fn(Range<usize>) -> Option<usize>) -> Option<usize> {
        let (end, mut found) = (self.end.load(Relaxed), None);
        let advance = |next| {
            found = (next < end).then(|| find(next..end))?;
            Some(found.map_or(end, |number| number + 1))
        };
        self.next.fetch_update(Relaxed, Relaxed, advance).ok().and(found)
    }
}

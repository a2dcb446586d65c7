//! Memory for the collector's own tables: it grows in place, without malloc, and is charged to the heap.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::{Space, Zeroed};
use crate::object::Address;
use crate::os::memory::{Reservation, page_size};
use crate::os::{Lock, lock, rank};
use crate::report::{Error, Result};

const UNIT: usize = 1 << 20;

pub struct Arena {
    reservation: Reservation,
    capacity: usize,
    opened: usize,
    charged: usize,
    used: usize,
    is_charged: bool,
}

impl Arena {
    /// Reserves addresses for `capacity` bytes, or for as many as the OS allows.
    pub fn new(capacity: usize) -> Result<Self> {
        let halved = |&size: &usize| (size > UNIT).then(|| (size / 2).next_multiple_of(UNIT));
        std::iter::successors(Some(capacity.max(1).next_multiple_of(UNIT)), halved)
            .find_map(|capacity| {
                let reservation = Reservation::new(capacity)?;
                Some(Self { reservation, capacity, opened: 0, charged: 0, used: 0, is_charged: true })
            })
            .ok_or_else(|| Error::out_of_memory("the OS refused to reserve addresses for the heap's tables"))
    }

    /// Keeps it out of the heap's ledger.
    pub fn uncharged(self) -> Self {
        Self { is_charged: false, ..self }
    }

    pub fn start(&self) -> Address {
        Address(self.reservation.start())
    }

    pub fn is_empty(&self) -> bool {
        self.used == 0
    }

    /// The next `size` bytes, which are zero unless they have been given out before.
    pub fn grow(&mut self, size: usize, space: &Space) -> Option<Address> {
        let end = self.used + size;
        if end > self.charged {
            let needed = end.next_multiple_of(page_size());
            if needed > self.capacity
                || !self.open(needed)
                || self.is_charged && !space.try_charge(needed - self.charged)
            {
                return None;
            }
            self.charged = needed;
        }
        Some(self.start() + std::mem::replace(&mut self.used, end))
    }

    /// Opens its first part before that is needed, if the OS allows. Opening waits for other threads' page faults.
    pub fn open_ahead(&mut self) {
        self.open(UNIT);
    }

    fn open(&mut self, end: usize) -> bool {
        if end > self.opened {
            let target = end.next_power_of_two().min(self.capacity);
            if !self.reservation.open(self.start().0 + self.opened..self.start().0 + target) {
                return false;
            }
            self.opened = target;
        }
        true
    }

    /// Takes back all that it has given out, and keeps the memory.
    ///
    /// # Safety
    /// None of that may be used again.
    pub unsafe fn rewind(&mut self) {
        self.used = 0;
    }

    /// Gives back the memory after the first `kept` bytes that is not in use.
    pub fn trim(&mut self, kept: usize, space: &Space) {
        // SAFETY: it takes nothing back.
        unsafe { self.truncate_over_vacated(self.used, kept, 0, space) };
    }

    /// Takes back all after the first `used` bytes, and gives back the memory after the first `kept`, of which `vacated`
    /// bytes have been refunded already.
    ///
    /// # Safety
    /// Nothing that it takes back may be used again.
    unsafe fn truncate_over_vacated(&mut self, used: usize, kept: usize, vacated: usize, space: &Space) {
        let kept = kept.max(used).next_multiple_of(page_size());
        if self.charged > kept {
            // SAFETY: the caller's promise.
            unsafe { self.reservation.discard(self.start().0 + kept..self.start().0 + self.charged) };
            space.ledger.refund(if self.is_charged { self.charged - kept - vacated } else { 0 });
            self.charged = kept;
        }
        self.used = used;
    }
}

/// An array in an arena. It is read with no lock, even while it grows or shrinks.
pub struct GrowingTable<T> {
    start: Address,
    /// Stored with release order once an entry's memory is open.
    length: AtomicUsize,
    arena: Lock<Arena, { rank::WORK_MEMORY }>,
    entries: PhantomData<T>,
}

impl<T: Zeroed> GrowingTable<T> {
    pub fn new(arena: Arena) -> Self {
        Self { start: arena.start(), length: 0.into(), arena: Lock::new(arena), entries: PhantomData }
    }

    #[inline(always)]
    pub fn entries(&self) -> &[T] {
        // SAFETY: the arena has had this many, never moves or closes them, and zeros are a `T`.
        unsafe { std::slice::from_raw_parts(self.start.pointer(), self.length.load(Acquire)) }
    }

    /// Adds an entry, which is zeros or one that `truncate` has dropped. Returns its index.
    pub fn grow(&self, space: &Space) -> Option<usize> {
        let mut arena = lock(&self.arena);
        arena.grow(size_of::<T>(), space).map(|_| self.length.fetch_add(1, Release))
    }

    /// The entries from `length` on may turn to zeros.
    pub fn truncate(&self, length: usize, space: &Space) {
        self.truncate_over_vacated(length, std::iter::empty(), space);
    }

    /// Like `truncate`, where `vacated` are all the ranges from `length` on that are vacated. None may straddle it.
    pub fn truncate_over_vacated(
        &self,
        length: usize,
        vacated: impl Iterator<Item = Range<usize>>,
        space: &Space,
    ) {
        let vacated = vacated.map(|entries| self.pages_within(entries).len()).sum();
        let mut arena = lock(&self.arena);
        let length = self.length.fetch_min(length, Release).min(length);
        // SAFETY: a thread that still looks at such an entry sees atomics change.
        unsafe { arena.truncate_over_vacated(length * size_of::<T>(), 0, vacated, space) };
    }

    /// Gives back the memory of `entries`, which may turn to zeros. They can still be read, but writing them takes
    /// a `reoccupy`. The caller remembers which ranges are vacated.
    pub fn vacate(&self, entries: Range<usize>, space: &Space) {
        let arena = lock(&self.arena);
        assert!(entries.end <= self.entries().len());
        let pages = self.pages_within(entries);
        space.ledger.refund(if arena.is_charged { pages.len() } else { 0 });
        // SAFETY: the pages are open, and a thread that looks at such an entry sees atomics change.
        unsafe { arena.reservation.discard(pages) };
    }

    /// Charges for a vacated range again, unless a limit forbids it.
    #[must_use]
    pub fn reoccupy(&self, entries: Range<usize>, space: &Space) -> bool {
        !lock(&self.arena).is_charged || space.try_charge(self.pages_within(entries).len())
    }

    /// The addresses of the pages that hold nothing but `entries`.
    fn pages_within(&self, entries: Range<usize>) -> Range<usize> {
        let [start, end] = [entries.start, entries.end].map(|index| self.start.0 + index * size_of::<T>());
        let start = start.next_multiple_of(page_size());
        start..(end - end % page_size()).max(start)
    }
}

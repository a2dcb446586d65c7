//! Memory for the collector's own tables: it grows in place, without malloc, and is charged to the heap.

use super::Space;
use crate::object::Address;
use crate::os::memory::{Reservation, page_size};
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

    /// The next `size` bytes, which are zero unless a `truncate` has kept them.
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

    /// Takes back all after the first `used` bytes, and gives back the memory after the first `kept`.
    ///
    /// # Safety
    /// Nothing that it takes back may be used again.
    pub unsafe fn truncate(&mut self, used: usize, kept: usize, space: &Space) {
        let kept = kept.max(used).next_multiple_of(page_size());
        if self.charged > kept {
            // SAFETY: the caller's promise.
            unsafe { self.reservation.discard(self.start().0 + kept..self.start().0 + self.charged) };
            space.ledger.refund(if self.is_charged { self.charged - kept } else { 0 });
            self.charged = kept;
        }
        self.used = used;
    }
}

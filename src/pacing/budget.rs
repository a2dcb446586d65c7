//! What may be allocated before the next collection, and what has been. Sizes are in bytes.

use super::External;
use crate::space::Account;

/// Memory outside the heap counts like that in it, since malloc too hands out again what is still in cache. But each collection
/// catches a buffer in use, so a budget has room for this many of the largest, up to this many bytes.
const OUTSIDE_BUFFERS: u64 = 64;
const MAX_FOR_BUFFERS: u64 = 8 << 20;

#[derive(Clone, Copy, Debug, Default)]
pub struct Budget {
    pub limit: usize,
    /// For the objects that are neither big nor pinned.
    pub(super) small_limit: usize,
    pub spent: usize,
    /// The parts of that which went to big and to pinned objects.
    pub(super) large: usize,
    pub(super) pinned: usize,
    /// The big objects with references, which the next collection would scan whole.
    pub references: usize,
    /// What memory outside the heap had used up besides, when the collection began.
    pub outside: usize,
}

impl Budget {
    /// The first allocation after a collection is allowed whatever its size. `outside` is from `share_of_outside`.
    pub fn allows(&self, size: usize, outside: usize) -> bool {
        let size = if self.spent == 0 { 1 } else { size };
        (self.spent + outside).saturating_add(size) <= self.limit && self.small_left() != 0
    }

    pub fn small_left(&self) -> usize {
        self.small_limit.saturating_sub(self.small())
    }

    pub(super) fn small(&self) -> usize {
        self.spent.saturating_sub(self.large + self.pinned)
    }

    pub fn spend(&mut self, bytes: usize, account: Account) {
        self.spent += bytes;
        match account {
            Account::Small => {}
            Account::Large => self.large += bytes,
            Account::Pinned => self.pinned += bytes,
        }
    }

    /// For small objects.
    pub fn refund(&mut self, bytes: usize) {
        self.spent = self.spent.saturating_sub(bytes);
    }

    /// The part of a budget of `limit` that the new memory outside the heap uses up.
    pub fn share_of_outside(&External { young, largest, .. }: &External, limit: usize) -> usize {
        let (limit, for_buffers) = (limit as u64, (OUTSIDE_BUFFERS * largest).min(MAX_FOR_BUFFERS));
        External::as_size(if young == 0 || for_buffers <= limit {
            young
        } else {
            (young as u128 * limit as u128 / for_buffers as u128) as u64
        })
    }
}

//! What the heap has committed, against its limits.
//!
//! These are plain counters that guard no other memory, so all accesses are relaxed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{Account, REGION_SIZE};

/// The part of a hard limit that allocation leaves alone, so that a full heap can still be traced and
/// compacted.
const COLLECTOR_RESERVE: usize = 3 * REGION_SIZE;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spender {
    /// Memory for objects.
    Objects,
    /// The collector's own tables, which may use the reserve.
    Collector,
}

/// The memory of one reported generation.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    /// All that its regions take.
    pub occupied: usize,
    /// The part that holds objects.
    pub used: usize,
}

impl Usage {
    pub fn fragmentation(&self) -> usize {
        self.occupied.saturating_sub(self.used)
    }
}

#[derive(Default)]
pub struct Ledger {
    committed: AtomicUsize,
    /// Zero means none, here and below.
    limit: AtomicUsize,
    account_limits: [AtomicUsize; 3],
    occupied: [AtomicUsize; 5],
    used: [AtomicUsize; 5],
    /// What blank runs take of each account. They are in no generation yet.
    blank: [AtomicUsize; 3],
}

impl Ledger {
    /// Sets the limit of the whole heap and those of its three accounts. Zero means none.
    pub(super) fn set_limits(&self, total: usize, accounts: [usize; 3]) {
        self.limit.store(total, Relaxed);
        self.account_limits.iter().zip(accounts).for_each(|(limit, bytes)| limit.store(bytes, Relaxed));
    }

    pub fn limit(&self) -> Option<usize> {
        Some(self.limit.load(Relaxed)).filter(|&limit| limit != 0)
    }

    pub fn account_limit(&self, account: Account) -> Option<usize> {
        Some(self.account_limits[account as usize].load(Relaxed)).filter(|&limit| limit != 0)
    }

    pub fn committed(&self) -> usize {
        self.committed.load(Relaxed)
    }

    /// The most that may be committed after a charge by `spender`.
    pub(super) fn ceiling(&self, spender: Spender) -> usize {
        let reserve = if spender == Spender::Objects { COLLECTOR_RESERVE } else { 0 };
        self.limit().map_or(usize::MAX, |limit| limit.saturating_sub(reserve))
    }

    /// Whether defragmenting, which is never refused, has taken more than objects may.
    pub fn is_overdrawn(&self) -> bool {
        self.committed() > self.ceiling(Spender::Objects)
    }

    /// Whether that has even gone beyond the reserve, which the collector's tables may have been using.
    pub fn is_over_limit(&self) -> bool {
        self.committed() > self.ceiling(Spender::Collector)
    }

    /// What the account's own limit still allows.
    pub fn room_in(&self, account: Account) -> usize {
        self.account_limit(account)
            .map_or(usize::MAX, |limit| limit.saturating_sub(self.occupied_by(account)))
    }

    pub fn occupied_by(&self, account: Account) -> usize {
        let generations = match account {
            Account::Small => 0..3,
            Account::Large => 3..4,
            Account::Pinned => 4..5,
        };
        let parts = self.occupied[generations].iter().chain([&self.blank[account as usize]]);
        parts.map(|bytes| bytes.load(Relaxed)).sum()
    }

    /// By reported generation.
    pub fn usage(&self) -> [Usage; 5] {
        std::array::from_fn(|index| Usage {
            occupied: self.occupied[index].load(Relaxed),
            used: self.used[index].load(Relaxed),
        })
    }

    /// The bytes of the objects in generation 2 and in the large and pinned heaps.
    pub fn old_bytes(&self) -> usize {
        self.usage()[2..].iter().map(|usage| usage.used).sum()
    }

    pub(super) fn charge(&self, bytes: usize) {
        self.committed.fetch_add(bytes, Relaxed);
    }

    pub(super) fn refund(&self, bytes: usize) {
        let before = self.committed.fetch_sub(bytes, Relaxed);
        debug_assert!(bytes <= before, "more is refunded than was charged");
    }

    pub(super) fn tally_blank(&self, account: Account, bytes: isize) {
        self.blank[account as usize].fetch_add(bytes as usize, Relaxed);
    }

    /// Returns whether there were any blank runs.
    pub(super) fn forget_blank(&self) -> bool {
        self.blank.iter().map(|bytes| bytes.swap(0, Relaxed)).sum::<usize>() != 0
    }

    pub(super) fn tally(&self, generation: usize, occupied: isize, used: isize) {
        self.occupied[generation].fetch_add(occupied as usize, Relaxed);
        self.used[generation].fetch_add(used as usize, Relaxed);
    }
}

//! Sharing the process's addresses between its heaps and the host.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::machine::{address_space_limit, highest_address, mapped_bytes};
use super::memory::Reservation;

const MIN_SHARE: usize = 64 << 20;
/// However many heaps there are, one more may take this part of what is left.
const MAX_DIVISOR: usize = 512;

/// Only advice hangs on it, so relaxed order serves.
static HEAPS: AtomicUsize = AtomicUsize::new(0);

/// Counts a heap for as long as it lasts.
pub struct Tenant(());

impl Default for Tenant {
    fn default() -> Self {
        HEAPS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for Tenant {
    fn drop(&mut self) {
        HEAPS.fetch_sub(1, Relaxed);
    }
}

/// The most that one more heap should reserve unasked.
pub fn fair_share() -> usize {
    let total = highest_address().min(address_space_limit().unwrap_or(usize::MAX));
    let ours = Reservation::total();
    // An emulator counts its own mappings.
    let mapped = mapped_bytes().filter(|&it| it < total);
    share_of(total - mapped.unwrap_or(0).saturating_sub(ours), ours, HEAPS.load(Relaxed))
}

/// Of the addresses that the host has left `unused`, a quarter always stays its own. The first heap may take two
/// thirds of the rest, and each later one a smaller part of what is left, so that thousands more still find room.
fn share_of(unused: usize, reserved: usize, heaps: usize) -> usize {
    let left = (unused - unused / 4).saturating_sub(reserved);
    (left / (3 + heaps).min(MAX_DIVISOR) * 2).max(MIN_SHARE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `heaps` reserve in all, with their tables, if each wants 48 GiB.
    fn reserved_by(heaps: usize, total: usize) -> usize {
        (0..heaps).fold(0, |reserved, heap| reserved + share_of(total, reserved, heap).min(48 << 30) / 5 * 6)
    }

    #[test]
    fn heaps_leave_the_host_a_part_of_any_address_space() {
        assert!(reserved_by(13, 1 << 39) < 3 << 37);
        assert!(reserved_by(500, 1 << 39) < 7 << 36);
        assert!(reserved_by(10_000, 1 << 47) < 25 << 42);
        assert_eq!(reserved_by(1, 1 << 39), reserved_by(1, 1 << 47));
    }
}

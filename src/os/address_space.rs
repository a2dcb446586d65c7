//! Sharing the process's addresses between its heaps and the host.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::machine::{address_space_limit, highest_address, mapped_bytes};
use super::memory::Reservation;

/// Whether this is a 32-bit target, whose 3 or 4 GiB of addresses may run out before the machine's memory does.
pub const IS_SMALL: bool = super::cpu::HAS_SHORT_WORDS;

const MIN_SHARE: usize = if IS_SMALL { 16 << 20 } else { 64 << 20 };
/// However many heaps there are, one more may take this part of what is left.
const MAX_DIVISOR: usize = 512;
/// Of a small address space, the heaps divide this much between them. The first gets half, which is over 1 GiB of 3. Its
/// tables take 36% more, and the host still has the greater part.
const SMALL_PERCENT: usize = 72;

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

/// How many addresses the process has, or `ulimit -v` leaves it.
pub fn size() -> usize {
    highest_address().min(address_space_limit().unwrap_or(usize::MAX))
}

/// The most that one more heap should reserve unasked.
pub fn fair_share() -> usize {
    let (total, ours, heaps) = (size(), Reservation::total(), HEAPS.load(Relaxed));
    // An emulator counts its own mappings.
    let mapped = mapped_bytes().filter(|&it| it < total);
    let share = share_of(total - mapped.unwrap_or(0).saturating_sub(ours), ours, heaps);
    if IS_SMALL { share.min(share_of_small(total, ours, heaps)) } else { share }
}

/// Of the addresses that the host has left `unused`, a quarter always stays its own. The first heap may take two
/// thirds of the rest, and each later one a smaller part of what is left, so that thousands more still find room.
fn share_of(unused: usize, reserved: usize, heaps: usize) -> usize {
    let left = (unused - unused / 4).saturating_sub(reserved);
    (left / (3 + heaps).min(MAX_DIVISOR) * 2).max(MIN_SHARE)
}

/// The shares fall faster here, so that dozens of heaps find room.
fn share_of_small(total: usize, reserved: usize, heaps: usize) -> usize {
    ((total / 100 * SMALL_PERCENT).saturating_sub(reserved) / (2 + heaps)).max(MIN_SHARE)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// What `heaps` reserve in all, with their tables, if each wants 48 GiB.
    fn reserved_by(heaps: usize, total: u64) -> u64 {
        let share = |reserved, heap| share_of(total as usize, reserved as usize, heap) as u64;
        (0..heaps).fold(0, |reserved, heap| reserved + share(reserved, heap).min(48 << 30) / 5 * 6)
    }

    #[test]
    fn the_first_heap_gets_over_one_gib_of_three_and_later_ones_much_less() {
        let first = share_of_small(3 << 30, 0, 0);
        let reserved = first / 100 * 136;
        assert!(first > (1 << 30) + (1 << 26) && reserved < 3 << 29);
        assert!(share_of_small(3 << 30, reserved, 1) < first / 4);
    }

    #[test]
    fn heaps_leave_the_host_a_part_of_any_address_space() {
        if IS_SMALL {
            return eprintln!("skipped: this target has no address space of these sizes");
        }
        assert!(reserved_by(13, 1 << 39) < 3 << 37);
        assert!(reserved_by(500, 1 << 39) < 7 << 36);
        assert!(reserved_by(10_000, 1 << 47) < 25 << 42);
        assert_eq!(reserved_by(1, 1 << 39), reserved_by(1, 1 << 47));
    }
}

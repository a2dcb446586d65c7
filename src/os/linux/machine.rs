//! How much the process may use, and how much is in use.

use std::path::Path;

use once_cell::race::OnceBox;

use super::cgroup::Cgroups;
use super::figures::{sum_of_fields, word};
use super::stack::first_top;
use crate::os::address_space::IS_SMALL;
use crate::os::memory::{MemoryUse, page_size};
pub use crate::os::unix::limits::{address_space_limit, physical_memory, writable_limit};

/// Threads race to find them, since the child of a fork would wait for good on one that was at it.
fn cgroups() -> &'static Cgroups {
    static CGROUPS: OnceBox<Cgroups> = OnceBox::new();
    CGROUPS.get_or_init(|| Box::new(Cgroups::find(Path::new("/"))))
}

/// The container's limit as it is now, if that is less than the physical memory.
pub fn container_memory() -> Option<u64> {
    cgroups().memory_limit().filter(|&limit| limit < physical_memory())
}

/// The container's share, rounded up to whole CPUs.
pub fn cpu_quota() -> Option<usize> {
    cgroups().cpu_quota()
}

/// About where the process's addresses end. The first stack lies there, which is at 39 bits on many ARM boards.
pub fn highest_address() -> usize {
    let end = first_top().checked_next_power_of_two().unwrap_or(first_top());
    if IS_SMALL && has_addresses_above(end) { usize::MAX } else { end }
}

/// QEMU puts the stack of a 32-bit program low, and gives it all 4 GiB. A kernel passes over a hint beyond the end.
fn has_addresses_above(end: usize) -> bool {
    const HINT: usize = 0xE000_0000;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: without MAP_FIXED it replaces no mapping, and it unmaps only the one that it has made.
    unsafe {
        let page = libc::mmap(HINT as *mut _, page_size(), libc::PROT_NONE, flags, -1, 0);
        page != libc::MAP_FAILED && libc::munmap(page, page_size()) == 0 && page.addr() > end
    }
}

/// How many of them are taken.
pub fn mapped_bytes() -> Option<usize> {
    word::<usize>(Path::new("/proc/self/statm"), 0)?.checked_mul(page_size())
}

/// What the kernel cannot take back: in the container if it has a limit or a throttle, or else on the machine.
pub fn memory_use() -> Option<MemoryUse> {
    let total = physical_memory();
    cgroups().memory_use().filter(|group| group.total < total).or_else(|| {
        let available_kib = sum_of_fields(Path::new("/proc/meminfo"), &["MemAvailable:"])?;
        Some(MemoryUse { in_use: total.saturating_sub(available_kib << 10), total })
    })
}

/// This process's part of that.
pub fn resident_memory() -> Option<u64> {
    word(Path::new("/proc/self/statm"), 1).map(|pages: u64| pages * page_size() as u64)
}

/// Whether the program has more rights than whoever started it, by setuid, setgid or file capabilities.
pub fn is_privileged() -> bool {
    // SAFETY: getauxval has no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

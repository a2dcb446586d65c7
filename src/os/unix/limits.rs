//! The size of the memory, and what `ulimit` allows of it.

use crate::os::memory::page_size;

pub fn physical_memory() -> u64 {
    // SAFETY: sysconf has no preconditions.
    let pages = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) };
    (pages.max(0) as u64).saturating_mul(page_size() as u64)
}

fn soft_limit(get: impl FnOnce(&mut libc::rlimit) -> libc::c_int) -> Option<usize> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    let is_set = get(&mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY;
    // With musl a limit has 64 bits on any target.
    usize::try_from(limit.rlim_cur).ok().filter(|_| is_set)
}

/// What `ulimit -v` allows.
pub fn address_space_limit() -> Option<usize> {
    // SAFETY: the limit is a valid place to write to.
    soft_limit(|limit| unsafe { libc::getrlimit(libc::RLIMIT_AS, limit) })
}

/// How much `ulimit -d` lets the process open.
pub fn writable_limit() -> Option<usize> {
    // SAFETY: as above.
    soft_limit(|limit| unsafe { libc::getrlimit(libc::RLIMIT_DATA, limit) })
}

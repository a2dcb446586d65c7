//! The dynamic loader's lock needs no care. musl runs none of the host's code while it has it, so a thread at a safepoint
//! is not its owner. Nor is one that has passed its trial, and `fork` takes the lock itself.

pub fn find_lock() {}

pub fn is_locked_by(_id: i32) -> bool {
    false
}

/// # Safety
/// As for glibc.
pub unsafe fn reset_lock() {}

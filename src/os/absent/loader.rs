//! For a system where no stopped thread can have a lock that a visit of the modules takes.

pub fn find_lock() {}

pub fn is_locked_by<Id>(_: Id) -> bool {
    false
}

/// # Safety
/// It asks nothing here.
pub unsafe fn reset_lock() {}

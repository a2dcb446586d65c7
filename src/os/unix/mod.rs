//! What POSIX systems have in common.

pub mod files;
pub(super) mod limits;
pub(super) mod mapping;
pub(super) mod roster;
pub mod sanitizer;
pub(super) mod spare_stack;
pub mod spawn;
pub(super) mod thread;

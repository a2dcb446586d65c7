//! What POSIX systems have in common.

pub mod files;
pub(super) mod spare_stack;

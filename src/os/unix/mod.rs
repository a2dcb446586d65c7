//! What POSIX systems have in common.

pub mod files;

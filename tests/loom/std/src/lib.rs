//! The standard library, with loom's locks and atomics in place of its own.

mod atomic;
mod locks;

pub use loom;
pub use std::*;

pub mod sync {
    pub use std::sync::{Arc, LockResult, PoisonError};

    pub use crate::locks::{Condvar, Mutex, MutexGuard};

    pub mod atomic {
        pub use crate::atomic::*;
    }
}

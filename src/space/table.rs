//! Arrays of atomics in reserved memory.

use std::ops::Deref;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64};

use crate::object::Address;

/// # Safety
/// All zeros must be a valid value, and the type must change only through shared references.
pub unsafe trait Zeroed: Sync {}
// SAFETY: an atomic integer.
unsafe impl Zeroed for AtomicU8 {}
// SAFETY: an atomic integer.
unsafe impl Zeroed for AtomicU32 {}
// SAFETY: an atomic integer.
unsafe impl Zeroed for AtomicU64 {}

/// A side table. Its owner also owns the reservation that it lies in.
pub struct Table<T: 'static>(&'static [T]);

impl<T: Zeroed> Table<T> {
    /// # Safety
    /// The memory must be aligned, hold zeros or values of `T`, outlive the table, and be open where it is used.
    pub unsafe fn new(start: Address, length: usize) -> Self {
        // SAFETY: the caller's promise. The lifetime never escapes, since `deref` shortens it.
        Self(unsafe { std::slice::from_raw_parts(start.pointer(), length) })
    }

    pub fn start(&self) -> Address {
        Address::of(self.0.as_ptr())
    }
}

impl<T> Deref for Table<T> {
    type Target = [T];

    #[inline(always)]
    fn deref(&self) -> &[T] {
        self.0
    }
}

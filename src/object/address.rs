//! Addresses, and slots: the addresses of words that may hold a reference.

use std::fmt;
use std::ops::{Add, AddAssign, Sub};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::os::cpu;

/// What the caches fetch at a time.
pub const LINE_SIZE: usize = 64;

/// Any address. Holding one promises nothing about the memory behind it.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Address(pub usize);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn of<T>(pointer: *const T) -> Self {
        Self(pointer as usize)
    }

    pub fn pointer<T>(self) -> *mut T {
        self.0 as *mut T
    }

    pub fn is_null(self) -> bool {
        self.0 == 0
    }

    pub fn offset(self, bytes: isize) -> Self {
        Self(self.0.wrapping_add_signed(bytes))
    }

    /// # Safety
    /// A `T` must lie here, aligned.
    #[inline(always)]
    pub unsafe fn read<T: Copy>(self) -> T {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>().read() }
    }

    /// # Safety
    /// The caller must own room for a `T` here, aligned.
    #[inline(always)]
    pub unsafe fn write<T>(self, value: T) {
        // SAFETY: the caller's promise.
        unsafe { self.pointer::<T>().write(value) }
    }

    /// Fetches about a small object's worth.
    #[inline(always)]
    pub fn prefetch_object(self) {
        self.prefetch();
        (self + 48).prefetch();
    }

    /// The same as the next, but it also takes the line from any other core.
    #[inline(always)]
    pub fn prefetch_to_write(self) {
        cpu::prefetch_to_write(self.0);
    }

    #[inline(always)]
    pub fn prefetch(self) {
        cpu::prefetch(self.0);
    }
}

// The arithmetic wraps, so that one unsigned comparison can test a range.
impl Add<usize> for Address {
    type Output = Self;
    fn add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

impl AddAssign<usize> for Address {
    fn add_assign(&mut self, bytes: usize) {
        *self = *self + bytes;
    }
}

impl Sub<usize> for Address {
    type Output = Self;
    fn sub(self, bytes: usize) -> Self {
        Self(self.0.wrapping_sub(bytes))
    }
}

impl Sub for Address {
    type Output = usize;
    fn sub(self, other: Self) -> usize {
        self.0.wrapping_sub(other.0)
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:#x}", self.0)
    }
}

/// A word that may hold a reference: a field, an element or a root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct Slot(Address);

impl Slot {
    /// # Safety
    /// `address` must be an aligned word that stays readable and writable while the slot is in use.
    #[inline(always)]
    pub unsafe fn at(address: Address) -> Self {
        Self(address)
    }

    pub fn address(self) -> Address {
        self.0
    }

    /// Relaxed, like `store`: stopping and restarting the threads orders the collector's accesses.
    #[inline(always)]
    pub fn load(self) -> usize {
        self.word().load(Relaxed)
    }

    #[inline(always)]
    pub fn store(self, value: usize) {
        self.word().store(value, Relaxed);
    }

    #[inline(always)]
    pub(super) fn word(&self) -> &AtomicUsize {
        // SAFETY: promised when the slot was made.
        unsafe { AtomicUsize::from_ptr(self.0.pointer()) }
    }
}

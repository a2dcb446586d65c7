//! A list that only grows. It has no lock, so a signal's handler may read it and a fork may come at any time. Its entries
//! last for good, and are meant to be used again.

use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

pub struct Roster<T: 'static>(AtomicPtr<Entry<T>>);

struct Entry<T: 'static> {
    next: Option<&'static Self>,
    value: T,
}

impl<T: Sync> Roster<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()))
    }

    /// The newest comes first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> {
        // SAFETY: entries are published with release order, and last for good.
        let newest = unsafe { self.0.load(Acquire).as_ref() };
        std::iter::successors(newest, |entry| entry.next).map(|entry| &entry.value)
    }

    pub fn add(&self, value: T) -> &'static T {
        let entry = Box::into_raw(Box::new(Entry { next: None, value }));
        // SAFETY: the entry is ours until the exchange succeeds, and lasts for good, as does the next.
        unsafe {
            _ = self.0.fetch_update(AcqRel, Acquire, |newest| {
                (*entry).next = newest.as_ref();
                Some(entry)
            });
            &(*entry).value
        }
    }
}

//! Ephemerons whose keys have not been reached. Any worker notes them. Then the leader, alone, has each wait in its key's
//! type word, which the trace reads anyway, so a chain of them takes linear work in any order.

use super::survivor::survivor_of;
use crate::collect::work::Shelves;
use crate::object::{Address, Header, ObjectRef, TypeWord};
use crate::space::Space;

#[repr(C)]
pub(super) struct Waiter {
    displaced: TypeWord,
    /// It is in the key's type word.
    is_waiting: bool,
    key: ObjectRef,
    value: ObjectRef,
    next: List,
    next_woken: List,
}

/// Null, or a waiter that lasts until the collection ends.
#[derive(Clone, Copy, Default)]
struct List(Address);

impl List {
    fn first(&mut self) -> Option<&mut Waiter> {
        // SAFETY: lists come from `add`, and a `Waiters` borrows one waiter at a time.
        unsafe { self.0.pointer::<Waiter>().as_mut() }
    }
}

#[derive(Default)]
pub(super) struct Waiters {
    noted: List,
    /// The newest first.
    waiting: List,
    woken: List,
}

impl Waiters {
    /// Returns false if there is no memory to wait in.
    pub fn add(&mut self, key: ObjectRef, value: ObjectRef, shelves: &Shelves) -> bool {
        let Some(address) = shelves.allocate(size_of::<Waiter>()) else { return false };
        let (displaced, next) = (key.type_word(), std::mem::replace(&mut self.noted, List(address)));
        // SAFETY: the memory has just been given out.
        unsafe {
            address.write(Waiter {
                displaced,
                is_waiting: false,
                key,
                value,
                next,
                next_woken: List::default(),
            })
        };
        true
    }

    /// Takes over what another worker has noted.
    pub fn adopt(&mut self, other: &mut Self) {
        while let (mut first, Some(next)) = (other.noted, other.noted.first().map(|waiter| waiter.next)) {
            first.first().into_iter().for_each(|waiter| waiter.next = self.noted);
            (self.noted, other.noted) = (first, next);
        }
    }

    /// The value of an ephemeron whose key has been reached. Those whose keys have not begin to wait.
    pub fn next_due(&mut self, space: &Space) -> Option<ObjectRef> {
        while let (first, Some(waiter)) = (self.noted, { self.noted }.first()) {
            self.noted = waiter.next;
            if survivor_of(waiter.key, space).is_some() {
                return Some(waiter.value);
            }
            (waiter.displaced, waiter.is_waiting, waiter.next) = (waiter.key.type_word(), true, self.waiting);
            self.waiting = first;
            // SAFETY: the waiter begins with the word, and `stop_waiting` runs before the collection ends.
            unsafe { waiter.key.await_with(first.0) };
        }
        let mut woken = self.woken;
        let waiter = woken.first()?;
        self.woken = waiter.next_woken;
        Some(waiter.value)
    }

    /// Releases whatever waits for `key`, which has just been reached.
    #[inline(always)]
    pub fn wake(&mut self, key: ObjectRef) {
        while let Header::Awaited(address) = key.header() {
            let before = std::mem::replace(&mut self.woken, List(address));
            self.woken.first().into_iter().for_each(|waiter| waiter.leave_key().next_woken = before);
        }
    }

    /// Gives the keys that were never reached their types back, for the host may yet look at them.
    pub fn stop_waiting(&mut self) {
        while let Some(waiter) = self.waiting.first() {
            self.waiting = waiter.leave_key().next;
        }
    }
}

impl Waiter {
    /// The waiters for one key leave it in the reverse of the order in which they came.
    fn leave_key(&mut self) -> &mut Self {
        if std::mem::take(&mut self.is_waiting) {
            // SAFETY: so this is the word that it has displaced.
            unsafe { self.key.restore(self.displaced) };
        }
        self
    }
}

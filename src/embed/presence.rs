//! What the library knows of one of the OS's threads while that is attached to any heap.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::records::{HeapId, Presence, Thread};
use super::standing::{self, Standing};
use crate::os::hold::Holdable;
use crate::os::locals::ThreadLocals;
use crate::os::sanitizer::FakeStack;
use crate::os::stack;
use crate::os::thread::LifeSign;

thread_local! {
    /// Null while the thread has no record. The records own it, and their heaps own them, so that nothing leaks if
    /// the thread ends without a word.
    static OWN: Cell<*const Presence> = const { Cell::new(std::ptr::null()) };
}

/// `None` if the thread has no record.
#[inline(always)]
fn with_own<T>(read: impl FnOnce(&Presence) -> Option<T>) -> Option<T> {
    // SAFETY: a record keeps it alive until `forget` clears this, and `detach` is not called while it is lent.
    unsafe { OWN.get().as_ref() }.and_then(read)
}

impl Presence {
    /// The calling thread's. A new one lasts if a record is added.
    pub fn of_this_thread() -> Arc<Self> {
        with_own(|own| own.search(|thread| Some(thread.presence.clone()))).unwrap_or_else(|| {
            let (standing, mut stack) = (standing::own(), stack::own_bounds());
            let locals = stack.as_mut().filter(|_| standing == Standing::Host).map(ThreadLocals::split_from);
            Arc::new(Self {
                holdable: Holdable::of_this_thread(),
                life: LifeSign::of_this_thread(),
                standing,
                is_counted: AtomicBool::new(standing == Standing::Host),
                stack,
                fake_stack: FakeStack::current(),
                locals,
                records: RefCell::default(),
            })
        })
    }

    pub fn is_own(&self) -> bool {
        std::ptr::eq(self, OWN.get())
    }

    /// For the calling thread.
    ///
    /// # Safety
    /// The record must be of this presence, and last until `forget`.
    pub unsafe fn add(&self, thread: &Arc<Thread>) {
        self.records.borrow_mut().insert(thread.vm.id, Arc::downgrade(thread));
        OWN.set(self);
    }

    /// For the calling thread.
    pub fn forget(&self, heap: HeapId) {
        let mut records = self.records.borrow_mut();
        records.remove(&heap);
        if records.is_empty() {
            OWN.set(std::ptr::null());
        }
    }

    /// For a thread that first attached in the last round of its destructors, and so got no call of the exit hook.
    pub fn discount_if_ended(&self) {
        if self.life.has_ended() && self.is_counted.swap(false, Relaxed) {
            standing::HOST_COUNT.fetch_sub(1, Relaxed);
        }
    }

    /// The first answer that `ask` gives for its records.
    pub fn search<T>(&self, ask: impl FnMut(Arc<Thread>) -> Option<T>) -> Option<T> {
        self.records.borrow().values().filter_map(Weak::upgrade).find_map(ask)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        self.discount_if_ended();
    }
}

pub fn record_in(heap: HeapId) -> Option<Arc<Thread>> {
    with_own(|own| own.records.borrow().get(&heap)?.upgrade())
}

pub(super) fn own_records() -> Vec<Arc<Thread>> {
    with_own(|own| Some(own.records.borrow().values().filter_map(Weak::upgrade).collect()))
        .unwrap_or_default()
}

/// # Safety
/// Only for the child of a fork, before it has started a thread.
pub(super) unsafe fn renew_own() {
    with_own(|own| {
        own.holdable.renew();
        // SAFETY: the child has no other thread, and holds none of its parent's mutexes.
        unsafe { own.life.renew() };
        Some(())
    });
}

/// Says whether the thread must not be held, and returns what was said before.
#[inline(always)]
pub(super) fn shield(is_shielded: bool) -> bool {
    with_own(|own| Some(own.holdable.shield(is_shielded))).unwrap_or(false)
}

/// Runs a callback that may do all that the host can.
pub fn in_host(callback: impl FnOnce()) {
    shield(false);
    callback();
    shield(true);
}

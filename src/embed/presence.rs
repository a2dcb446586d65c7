//! What the library knows of one of the OS's threads while that is attached to any heap.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Weak};

use super::hosts::{self, Standing};
use super::{HeapId, Thread, fork};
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

pub(super) struct Presence {
    pub holdable: Holdable,
    pub life: LifeSign,
    pub standing: Standing,
    /// It counts among the host's threads. Whoever clears this takes it off, so relaxed order serves.
    pub is_counted: AtomicBool,
    /// `None` if the OS will not say.
    pub stack: Option<Range<usize>>,
    pub fake_stack: Option<FakeStack>,
    /// `None` for a thread that is ending. Its stack then includes them.
    pub locals: Option<ThreadLocals>,
    records: RefCell<BTreeMap<HeapId, Weak<Thread>>>,
}

// SAFETY: the records belong to its thread, and to a collector that holds the thread.
unsafe impl Sync for Presence {}

fn own<'a>() -> Option<&'a Presence> {
    // SAFETY: a record keeps it alive until `forget` clears this.
    unsafe { OWN.get().as_ref() }
}

impl Presence {
    /// The calling thread's. A new one lasts if a record is added.
    pub fn of_this_thread() -> Arc<Self> {
        own().and_then(|own| own.search(|thread| Some(thread.presence.clone()))).unwrap_or_else(|| {
            let (standing, mut stack) = (hosts::standing(), stack::own_bounds());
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
    pub fn add(&self, thread: &Arc<Thread>) {
        self.records.borrow_mut().insert(thread.vm.id, Arc::downgrade(thread));
        OWN.set(self);
    }

    /// Likewise.
    pub fn forget(&self, heap: HeapId) {
        let mut records = self.records.borrow_mut();
        records.remove(&heap);
        if records.is_empty() {
            OWN.set(std::ptr::null());
        }
    }

    /// The first answer that `ask` gives for its records.
    pub fn search<T>(&self, ask: impl FnMut(Arc<Thread>) -> Option<T>) -> Option<T> {
        self.records.borrow().values().filter_map(Weak::upgrade).find_map(ask)
    }
}

impl Drop for Presence {
    fn drop(&mut self) {
        hosts::discount_if_ended(self);
    }
}

pub fn record_in(heap: HeapId) -> Option<Arc<Thread>> {
    own()?.records.borrow().get(&heap)?.upgrade()
}

pub(super) fn own_records() -> Vec<Arc<Thread>> {
    own().map(|own| own.records.borrow().values().filter_map(Weak::upgrade).collect()).unwrap_or_default()
}

/// In the child of a fork.
pub(super) fn renew_own() {
    if let Some(own) = own() {
        own.holdable.renew();
        // SAFETY: the child has no other thread, and holds none of its parent's mutexes.
        unsafe { own.life.renew() };
    }
}

#[inline(always)]
fn shield(is_shielded: bool) -> bool {
    own().is_some_and(|own| own.holdable.shield(is_shielded))
}

/// Runs a call of the host's. Meanwhile no signal stops the thread, since it may hold our locks or half an object.
#[inline(always)]
pub fn in_library<T>(call: impl FnOnce() -> T) -> T {
    let was_shielded = shield(true);
    let fork = fork::interrupt();
    let result = call();
    fork.into_iter().for_each(fork::go_on);
    shield(was_shielded);
    result
}

/// Runs a callback that may do all that the host can.
pub fn in_host(callback: impl FnOnce()) {
    shield(false);
    callback();
    shield(true);
}

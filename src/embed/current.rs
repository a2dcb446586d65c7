//! Which heap each thread is in. It runs in one at a time, and is native in the others.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};

use super::presence::record_in;
use super::records::Thread;
use super::world::Mode;
use crate::report::{Error, Result};

thread_local! {
    /// One of the thread's records, or null. All the others are native.
    static CURRENT: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

/// Lends the calling thread's record in the heap that it is in, if any.
#[inline(always)]
pub fn with_attached_thread<T>(work: impl FnOnce(Option<&Thread>) -> T) -> T {
    // SAFETY: its heap keeps the record alive until `detach` clears this, which is not called while it is lent.
    work(unsafe { CURRENT.get().as_ref() })
}

pub(super) fn check_outside_collector() -> Result<()> {
    with_attached_thread(|thread| thread.filter(|it| !it.is_native()).map_or(Ok(()), Thread::check_running))
}

/// Takes the calling thread out of a heap. Dropping the result frees the record.
///
/// # Safety
/// If it succeeds, no reference to the record that was lent without an `Arc` may be used once the result is dropped.
/// Nor may a `Running` of it.
pub unsafe fn detach(thread: &Thread) -> Result<Option<Arc<Thread>>> {
    thread.check_owner()?;
    check_outside_collector()?;
    let record = record_in(thread.vm.id);
    thread.visit(|| {
        thread.abandon();
        thread.presence.forget(thread.vm.id);
        thread.vm.world.remove(thread);
    });
    if std::ptr::eq(CURRENT.get(), thread) {
        CURRENT.set(std::ptr::null());
    }
    Ok(record)
}

impl Thread {
    pub fn is_native(&self) -> bool {
        self.mode.get() == Mode::Native
    }

    pub fn is_parked(&self) -> bool {
        self.is_parked.load(Acquire)
    }

    /// # Safety
    /// A `Running` that the thread has had before must not be used again.
    pub unsafe fn enter_native(&self) -> Result<()> {
        self.check_running()?;
        self.heap().expect_sleep();
        self.leave_heap(Mode::Native);
        Ok(())
    }

    /// # Safety
    /// A `Running` that the thread has had before must not be used again.
    pub unsafe fn leave_native(&self) -> Result<()> {
        self.check_owner()?;
        if !self.is_native() {
            return Err(Error::InvalidOperation("the thread is not in native mode".into()));
        }
        check_outside_collector()?;
        self.switch_to();
        self.poll();
        Ok(())
    }

    pub(super) fn switch_to(&self) {
        if self.is_native() {
            with_attached_thread(|other| {
                let running = other.filter(|other| other.mode.get() == Mode::Running);
                running.into_iter().for_each(|other| other.leave_heap(Mode::Native));
            });
            CURRENT.set(self);
            self.enter_heap();
        }
    }

    /// Runs `work` in this heap, and then goes back to where the thread was.
    fn visit(&self, work: impl FnOnce()) {
        with_attached_thread(|before| {
            let before = before.map(|thread| (thread, thread.mode.get()));
            self.switch_to();
            work();
            if before.is_some_and(|(thread, mode)| std::ptr::eq(thread, self) && mode == Mode::Running) {
                return;
            }
            self.leave_heap(Mode::Native);
            CURRENT.set(before.map_or(std::ptr::null(), |(thread, _)| thread));
            before.into_iter().filter(|(_, mode)| *mode == Mode::Running).for_each(|(it, _)| it.enter_heap());
        });
    }

    /// Leaves the heap as a thread that ends does, but stays listed. Its next FCALL attaches it as usual.
    pub(super) fn park(&self) {
        if check_outside_collector().is_ok() {
            self.switch_to();
            self.abandon();
            self.leave_heap(Mode::Native);
            CURRENT.set(std::ptr::null());
            self.is_parked.store(true, Release);
        }
    }

    /// Runs callbacks that may not touch any heap.
    pub(super) fn as_collector(&self, callbacks: impl FnOnce()) {
        self.visit(|| {
            self.leave_heap(Mode::Blocked);
            callbacks();
            self.enter_heap();
        });
    }
}

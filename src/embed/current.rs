//! Which heap each thread is in. It runs in one at a time, and is native in the others.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::presence::{Presence, record_in};
use super::world::Mode;
use super::{HeapId, Thread, Vm, heaps, hosts};
use crate::os::aside::aside;
use crate::report::{Error, Result, check_room};

thread_local! {
    /// One of the thread's records, or null. All the others are native.
    static CURRENT: Cell<*const Thread> = const { Cell::new(std::ptr::null()) };
}

/// The calling thread's record in the heap that it is in, if any. It is good until the thread detaches.
#[inline(always)]
pub fn attached_thread<'a>() -> Option<&'a Thread> {
    // SAFETY: its heap keeps the record alive until `detach` clears this.
    unsafe { CURRENT.get().as_ref() }
}

/// The same, but a thread that is in no heap joins the default one.
#[inline]
pub fn current_thread<'a>() -> Result<&'a Thread> {
    attached_thread().map_or_else(|| attach(heaps::default()?), Ok)
}

pub(super) fn check_outside_collector() -> Result<()> {
    attached_thread().filter(|thread| !thread.is_native()).map_or(Ok(()), Thread::check_running)
}

/// Makes the calling thread run in `heap`, which it joins if it has not yet.
pub fn attach<'a>(heap: HeapId) -> Result<&'a Thread> {
    check_outside_collector()?;
    // The list stays locked until the thread has joined, so that the heap is not destroyed in between.
    let join_open = || aside(|| join(heaps::find_open(&heaps::all(), heap)?));
    let thread = record_in(heap).map_or_else(join_open, Ok)?;
    if thread.is_parked() {
        heaps::find_open(&heaps::all(), heap).map(|_| thread.is_parked.store(false, Relaxed))?;
    }
    thread.switch_to();
    Ok(attached_thread().expect("it has just been set"))
}

pub(super) fn join(vm: &Arc<Vm>) -> Result<Arc<Thread>> {
    if !hosts::admit() {
        return Err(Error::out_of_memory("the OS has no room to note this thread's exit"));
    }
    // The list of threads may double.
    check_room(2 * vm.world.thread_count() * size_of::<Arc<Thread>>())?;
    let thread = Arc::new(Thread::new(vm.clone(), Presence::of_this_thread())?);
    thread.presence.add(&thread);
    vm.world.add(thread.clone());
    Ok(thread)
}

/// Takes the calling thread out of a heap. Dropping the result frees the record.
pub fn detach(thread: &Thread) -> Result<Option<Arc<Thread>>> {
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

    pub fn enter_native(&self) -> Result<()> {
        self.check_running()?;
        self.heap().expect_sleep();
        self.leave_heap(Mode::Native);
        Ok(())
    }

    pub fn leave_native(&self) -> Result<()> {
        self.check_owner()?;
        if !self.is_native() {
            return Err(Error::InvalidOperation("the thread is not in native mode".into()));
        }
        check_outside_collector()?;
        self.switch_to();
        self.poll();
        Ok(())
    }

    fn switch_to(&self) {
        if self.is_native() {
            let running = attached_thread().filter(|other| other.mode.get() == Mode::Running);
            running.into_iter().for_each(|other| other.leave_heap(Mode::Native));
            CURRENT.set(self);
            self.enter_heap();
        }
    }

    /// Runs `work` in this heap, and then goes back to where the thread was.
    fn visit(&self, work: impl FnOnce()) {
        let before = attached_thread().map(|thread| (thread, thread.mode.get()));
        self.switch_to();
        work();
        if before.is_some_and(|(thread, mode)| std::ptr::eq(thread, self) && mode == Mode::Running) {
            return;
        }
        self.leave_heap(Mode::Native);
        CURRENT.set(before.map_or(std::ptr::null(), |(thread, _)| thread));
        before.into_iter().filter(|(_, mode)| *mode == Mode::Running).for_each(|(it, _)| it.enter_heap());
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

//! Stopping and restarting a heap's threads: each runs until it polls, and a thread that has left the heap holds
//! nothing up.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU8, AtomicU32};
use std::sync::{Arc, Condvar};
use std::time::Duration;

use crate::os::{self, Held, Lock, lock, rank};

/// What a thread's poll flag holds while a pause waits for it.
pub(super) const STOP_REQUESTED: u32 = 1;
/// Most threads reach a safepoint sooner than a sleeping one could be woken.
const SPINS: u32 = os::spins(400);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mode {
    /// It may touch the heap.
    Running,
    /// The host has said that it does not.
    Native,
    /// It is inside the library: collecting, or waiting for its turn to.
    Blocked,
    /// It wants to run, and the restart will let it.
    Waiting,
}

/// A thread stores its mode and then loads `stopping`; the collector stores `stopping` and then loads the
/// modes. All four are sequentially consistent, so at least one side sees the other. They also hand over all
/// that was written to the heap.
pub(super) struct ModeCell(AtomicU8);

impl ModeCell {
    pub fn new() -> Self {
        Self(AtomicU8::new(Mode::Native as u8))
    }

    #[inline(always)]
    pub fn get(&self) -> Mode {
        [Mode::Running, Mode::Native, Mode::Blocked, Mode::Waiting][self.0.load(SeqCst) as usize & 3]
    }

    fn set(&self, mode: Mode) {
        self.0.store(mode as u8, SeqCst);
    }
}

/// What the handshake needs of a thread.
pub(super) trait Member {
    fn mode(&self) -> &ModeCell;

    fn poll_flag(&self) -> &AtomicU32;

    /// Whether it keeps the threads from counting as stopped. Only for the one that stops them.
    fn holds_up(&self) -> bool;
}

pub(super) struct World<T> {
    threads: Lock<Vec<Arc<T>>, { rank::THREADS }>,
    /// Changes under the lock.
    stopping: AtomicBool,
    /// The stop has found no thread that holds it up. The lock guards it.
    is_still: AtomicBool,
    left: Condvar,
    restarted: Condvar,
}

impl<T> Default for World<T> {
    fn default() -> Self {
        let (left, restarted) = (Condvar::new(), Condvar::new());
        let (stopping, is_still) = (AtomicBool::new(false), AtomicBool::new(false));
        Self { threads: Lock::new(Vec::new()), stopping, is_still, left, restarted }
    }
}

impl<T: Member> World<T> {
    /// Adds a thread that is in native mode.
    pub fn add(&self, thread: Arc<T>) {
        lock(&self.threads).push(thread);
    }

    /// Removes a thread that is running, or has ended.
    pub fn remove(&self, thread: &T) {
        lock(&self.threads).retain(|other| !std::ptr::eq(&**other, thread));
        self.left.notify_one();
    }

    pub fn thread_count(&self) -> usize {
        lock(&self.threads).len()
    }

    pub fn find_thread(&self, is_wanted: impl Fn(&T) -> bool) -> Option<Arc<T>> {
        lock(&self.threads).iter().find(|thread| is_wanted(thread)).cloned()
    }

    pub fn count_threads(&self, is_wanted: impl Fn(&T) -> bool) -> usize {
        lock(&self.threads).iter().filter(|thread| is_wanted(thread)).count()
    }

    pub fn any_thread(&self, is_wanted: impl Fn(&T) -> bool) -> bool {
        lock(&self.threads).iter().any(|thread| is_wanted(thread))
    }

    pub fn is_locked(&self) -> bool {
        self.threads.try_lock().is_none()
    }

    pub fn hold(&self) -> Held<'_> {
        Box::new(lock(&self.threads))
    }

    pub fn leave(&self, cell: &ModeCell, mode: Mode) {
        cell.set(mode);
        if self.stopping.load(SeqCst) {
            // With the lock, the collector is either before its check of the modes or asleep.
            let _threads = lock(&self.threads);
            self.left.notify_one();
        }
    }

    pub fn enter(&self, cell: &ModeCell) {
        self.enter_unless(cell, &self.stopping);
    }

    /// The same, but a stop that is still waiting for others waits for this thread too. It is for one that will leave at
    /// once, and that those others may be waiting for.
    pub fn slip_in(&self, cell: &ModeCell) {
        self.enter_unless(cell, &self.is_still);
    }

    #[inline(always)]
    fn enter_unless(&self, cell: &ModeCell, must_wait: &AtomicBool) {
        cell.set(Mode::Running);
        if !self.stopping.load(SeqCst) {
            return;
        }
        let threads = lock(&self.threads);
        if must_wait.load(SeqCst) {
            cell.set(Mode::Waiting);
            self.left.notify_one();
            drop(threads.wait_while(&self.restarted, |_| cell.get() == Mode::Waiting));
        }
    }

    /// Asks all threads to stop. The caller is not running.
    pub fn begin_stop(&self) {
        let threads = lock(&self.threads);
        self.stopping.store(true, SeqCst);
        threads.iter().for_each(|thread| thread.poll_flag().store(STOP_REQUESTED, Relaxed));
    }

    /// Only this and the next two may tell that a stop is complete, since their yes shuts out `slip_in`.
    pub fn is_stopped_now(&self) -> bool {
        self.find_still(&lock(&self.threads))
    }

    pub fn is_stopped_soon(&self) -> bool {
        for _ in 0..SPINS {
            if self.is_stopped_now() {
                return true;
            }
            (0..8).for_each(|_| std::hint::spin_loop());
        }
        false
    }

    pub fn is_stopped_within(&self, patience: Duration) -> bool {
        let is_late = |threads: &Vec<Arc<T>>| threads.iter().any(|thread| thread.holds_up());
        self.find_still(&lock(&self.threads).wait_at_most_while(&self.left, patience, is_late))
    }

    /// Whether one of those has said yes since the last restart.
    pub fn is_still(&self) -> bool {
        self.is_still.load(Relaxed)
    }

    /// The caller has the lock.
    fn find_still(&self, threads: &[Arc<T>]) -> bool {
        let is_still = !threads.iter().any(|thread| thread.holds_up());
        self.is_still.store(is_still, Relaxed);
        is_still
    }

    /// Waiting threads are made running here, so that back-to-back collections cannot starve them.
    pub fn restart(&self) {
        let threads = lock(&self.threads);
        self.stopping.store(false, SeqCst);
        self.is_still.store(false, Relaxed);
        let mut any_waiting = false;
        for thread in threads.iter() {
            thread.poll_flag().store(0, Relaxed);
            if thread.mode().get() == Mode::Waiting {
                thread.mode().set(Mode::Running);
                any_waiting = true;
            }
        }
        drop(threads);
        if any_waiting {
            self.restarted.notify_all();
        }
    }

    /// Runs `work` while no collection is looking at any thread.
    pub fn exclusively<R>(&self, work: impl FnOnce() -> R) -> R {
        let _threads = lock(&self.threads);
        work()
    }

    /// Like the next, `work` must not call the host.
    pub fn with_threads(&self, work: impl FnOnce(&[Arc<T>])) {
        work(&lock(&self.threads));
    }

    pub fn for_each_thread(&self, visit: impl FnMut(&T)) {
        lock(&self.threads).iter().map(Arc::as_ref).for_each(visit);
    }
}

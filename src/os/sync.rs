//! Locks that know their [rank](super::rank), and ways to wait.

use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicUsize, fence};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::{rank, spins};

#[derive(Default)]
pub struct Lock<T, const RANK: u8>(Mutex<T>);

pub struct Guard<'a, T> {
    inner: MutexGuard<'a, T>,
    ticket: Ticket,
}

/// Poisoning says nothing here, since a panic cannot leave the library: the C boundary aborts.
pub fn lock<T, const RANK: u8>(lock: &Lock<T, RANK>) -> Guard<'_, T> {
    let ticket = Ticket::in_order(RANK);
    Guard { inner: lock.0.lock().unwrap_or_else(PoisonError::into_inner), ticket }
}

impl<T, const RANK: u8> Lock<T, RANK> {
    pub const fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    /// It never waits, so it may come out of order.
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        self.0.try_lock().ok().map(|inner| Guard { inner, ticket: Ticket::new(RANK) })
    }

    pub fn into_inner(self) -> T {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Guard<'_, T> {
    /// Lets go of the lock until `changed` is notified, or for no reason.
    pub fn wait(self, changed: &Condvar) -> Self {
        Self { inner: changed.wait(self.inner).unwrap_or_else(PoisonError::into_inner), ticket: self.ticket }
    }

    pub fn wait_at_most(self, changed: &Condvar, time: Duration) -> Self {
        let waited = changed.wait_timeout(self.inner, time).unwrap_or_else(PoisonError::into_inner);
        Self { inner: waited.0, ticket: self.ticket }
    }

    pub fn wait_while(mut self, changed: &Condvar, condition: impl Fn(&T) -> bool) -> Self {
        while condition(&self) {
            self = self.wait(changed);
        }
        self
    }

    /// Gives up after `time`, when `condition` may still hold.
    pub fn wait_at_most_while(
        self,
        changed: &Condvar,
        time: Duration,
        condition: impl Fn(&T) -> bool,
    ) -> Self {
        let waited = changed.wait_timeout_while(self.inner, time, |value| condition(value));
        Self { inner: waited.unwrap_or_else(PoisonError::into_inner).0, ticket: self.ticket }
    }
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        &mut self.inner
    }
}

#[cfg(debug_assertions)]
thread_local! {
    /// A bit for each rank that this thread holds.
    static HELD: std::cell::Cell<u64> = const { std::cell::Cell::new(0) };
}

/// In a debug build, the bit that a lock has added to `HELD`.
struct Ticket(#[cfg(debug_assertions)] u64);

#[cfg(debug_assertions)]
impl Ticket {
    fn in_order(rank: u8) -> Self {
        let held = HELD.with(|held| held.get());
        let may_repeat = held >> rank::FORK & 1 != 0;
        if held >> rank > u64::from(may_repeat) {
            let [wanted, last] = [rank as usize, held.ilog2() as usize].map(|it| rank::NAMES[it]);
            panic!("the lock {wanted} is taken while {last} is held");
        }
        Self::new(rank)
    }

    fn new(rank: u8) -> Self {
        Self(HELD.with(|held| 1 << rank & !held.replace(held.get() | 1 << rank)))
    }
}

#[cfg(debug_assertions)]
impl Drop for Ticket {
    fn drop(&mut self) {
        HELD.with(|held| held.set(held.get() & !self.0));
    }
}

#[cfg(not(debug_assertions))]
impl Ticket {
    fn in_order(_rank: u8) -> Self {
        Self()
    }

    fn new(_rank: u8) -> Self {
        Self()
    }
}

/// Locks of any kind that are held across a fork, so that the child inherits none from a thread that is gone.
pub type Held<'a> = Box<dyn Anything + 'a>;

/// For a fork, which takes each heap's locks in one go. They are checked against each other, but not against the rest.
pub fn apart<'a>(take: impl FnOnce() -> Held<'a>) -> Held<'a> {
    #[cfg(debug_assertions)]
    let before = HELD.with(|held| held.replace(held.get() & 1 << rank::FORK));
    let locks = take();
    #[cfg(debug_assertions)]
    HELD.with(|held| held.set(before));
    locks
}

pub trait Anything {}
impl<T> Anything for T {}

/// For waiting on atomics. Whoever changes them rings, which takes no lock unless a thread has gone to sleep.
#[derive(Default)]
pub struct Bell {
    sleepers: AtomicUsize,
    lock: Lock<(), { rank::BELL }>,
    rung: Condvar,
}

impl Bell {
    /// Asks `ready` until it has an answer. It must take no lock.
    pub fn wait_for<T>(&self, mut ready: impl FnMut() -> Option<T>) -> T {
        // About as long as it takes to wake a thread.
        for _ in 0..spins(1500) {
            match ready() {
                Some(answer) => return answer,
                None => std::hint::spin_loop(),
            }
        }
        let mut guard = lock(&self.lock);
        self.sleepers.fetch_add(1, Relaxed);
        // With the fence in `ring`: either the change is seen here, or this sleeper there.
        fence(SeqCst);
        loop {
            if let Some(answer) = ready() {
                self.sleepers.fetch_sub(1, Relaxed);
                return answer;
            }
            guard = guard.wait(&self.rung);
        }
    }

    pub fn wait_until(&self, is_ready: impl Fn() -> bool) {
        self.wait_for(|| is_ready().then_some(()));
    }

    pub fn ring(&self) {
        fence(SeqCst);
        if self.sleepers.load(Relaxed) != 0 {
            drop(lock(&self.lock));
            self.rung.notify_all();
        }
    }
}

#[cfg(all(test, debug_assertions))]
mod tests {
    use super::*;

    #[test]
    #[should_panic(expected = "the lock TURN is taken while STATE is held")]
    fn a_lock_that_comes_out_of_order_is_named() {
        let (turn, state) = (Lock::<(), { rank::TURN }>::new(()), Lock::<(), { rank::STATE }>::new(()));
        drop((lock(&turn), lock(&state)));
        drop((lock(&state), lock(&turn)));
    }

    #[test]
    #[should_panic(expected = "the lock STATE is taken while STATE is held")]
    fn only_a_fork_takes_two_locks_of_one_rank() {
        let [first, second] = [(); 2].map(Lock::<(), { rank::STATE }>::new);
        drop((lock(&Lock::<(), { rank::FORK }>::new(())), lock(&first), lock(&second)));
        drop((lock(&first), lock(&second)));
    }
}

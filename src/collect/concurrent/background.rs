//! The thread that works between pauses: it fetches the memory that the next collection will need, it marks, and when
//! its alarm rings it does the heap's chore. With none of these to do, it never wakes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar};
use std::time::Instant;

use super::marking::Marking;
use crate::collect::work::Helpers;
use crate::os::spawn::OwnThread;
use crate::os::{Guard, Lock, lock, rank, spins};
use crate::space::Space;

type Chore = Arc<dyn Fn() + Send + Sync>;

#[derive(Default)]
struct Orders {
    /// The bytes to fetch.
    shortfall: Option<usize>,
    marking: Option<(Arc<Marking>, Helpers)>,
    /// What it is marking for at present.
    at_work: Option<Arc<Marking>>,
    alarm: Option<Instant>,
    dismissed: bool,
}

#[derive(Default)]
struct Desk {
    orders: Lock<Orders, { rank::BACKGROUND }>,
    changed: Condvar,
    /// Only hurries the thread along to the lock, so relaxed order serves.
    halting: AtomicBool,
    /// A hint, likewise.
    is_fetching: AtomicBool,
}

pub struct Background {
    desk: Arc<Desk>,
    thread: Option<OwnThread>,
    is_allowed: bool,
    /// It has been started, or refused, or has yet to end.
    is_tried: bool,
    cpus: Vec<usize>,
    chore: Option<Chore>,
    /// What the thread was last told.
    alarm: Option<Instant>,
}

impl Background {
    pub fn new(is_allowed: bool, cpus: Vec<usize>) -> Self {
        Self {
            desk: Arc::default(),
            thread: None,
            is_allowed,
            is_tried: false,
            cpus,
            chore: None,
            alarm: None,
        }
    }

    /// Comes before the thread starts.
    pub fn set_chore(&mut self, chore: Chore) {
        self.chore = Some(chore);
    }

    /// Not in a pause, since it calls malloc. If the OS refuses the thread, all goes on without it.
    #[inline]
    pub fn start(&mut self, space: &Arc<Space>) {
        if self.is_allowed && !std::mem::replace(&mut self.is_tried, true) {
            let (desk, space, chore) = (self.desk.clone(), space.clone(), self.chore.clone());
            let serve = move || desk.serve(&space, chore.as_ref());
            self.thread = OwnThread::spawn(c"clrheap-marker", &self.cpus, serve);
        }
    }

    pub fn has_thread(&self) -> bool {
        self.thread.is_some()
    }

    /// Whether it has a CPU although it may have been halted.
    pub fn is_fetching(&self) -> bool {
        self.desk.is_fetching.load(Relaxed)
    }

    pub fn has_alarm(&self) -> bool {
        self.alarm.is_some()
    }

    /// An alarm that is set to ring earlier stands. The chore is to clear it before it sets the next.
    pub fn set_alarm(&mut self, alarm: Option<Instant>) {
        if self.has_thread() && alarm.zip(self.alarm).map_or(alarm != self.alarm, |(new, old)| new < old) {
            (self.alarm, lock(&self.desk.orders).alarm) = (alarm, alarm);
            self.desk.changed.notify_all();
        }
    }

    /// Gives it its work until the next pause.
    pub fn resume(&self, shortfall: Option<usize>, marking: Option<(Arc<Marking>, Helpers)>) {
        if self.has_thread() && (shortfall.is_some() || marking.is_some()) {
            let mut orders = lock(&self.desk.orders);
            self.desk.halting.store(false, Relaxed);
            (orders.shortfall, orders.marking) = (shortfall, marking);
            drop(orders);
            self.desk.changed.notify_all();
        }
    }

    /// Returns once it has put its tasks on the shelves. A page fault under way is not waited for.
    pub fn halt(&self) {
        let Desk { orders, changed, halting, .. } = &*self.desk;
        let mut given = lock(orders);
        halting.store(true, Relaxed);
        (given.shortfall, given.marking) = (None, None);
        let Some(marking) = &given.at_work else { return };
        marking.wake();
        drop(given);
        // It is nearly there, and a sleep would take longer.
        (0..spins(1000)).take_while(|_| lock(orders).at_work.is_some()).for_each(|_| std::hint::spin_loop());
        drop(lock(orders).wait_while(changed, |orders| orders.at_work.is_some()));
    }

    /// Tells the thread to end. Its chore may need the caller's locks, so drop the result without them, and then call
    /// `forget_thread`.
    pub fn dismiss(&mut self) -> Option<OwnThread> {
        let thread = self.thread.take()?;
        self.halt();
        lock(&self.desk.orders).dismissed = true;
        self.desk.changed.notify_all();
        Some(thread)
    }

    /// For a thread that is gone, as in the child of a fork. Another may start.
    pub fn forget_thread(&mut self) {
        self.thread.take().into_iter().for_each(OwnThread::forget);
        (self.desk, self.is_tried, self.alarm) = (Arc::default(), false, None);
    }
}

impl Desk {
    fn serve(&self, space: &Space, chore: Option<&Chore>) {
        let is_halted = || self.halting.load(Relaxed);
        loop {
            let mut orders = self.await_orders();
            if orders.dismissed {
                return;
            } else if let Some(mut left) = orders.shortfall.take() {
                drop(orders);
                self.is_fetching.store(true, Relaxed);
                while left != 0 && !is_halted() {
                    left = space.warm_up().map_or(0, |bytes| left.saturating_sub(bytes));
                }
                self.is_fetching.store(false, Relaxed);
            } else if let Some((marking, helpers)) = orders.marking.take() {
                orders.at_work = Some(marking.clone());
                drop(orders);
                marking.work_in_background(&helpers, is_halted);
                drop((marking, helpers));
                lock(&self.orders).at_work = None;
                self.changed.notify_all();
            } else {
                orders.alarm = None;
                drop(orders);
                chore.into_iter().for_each(|chore| chore());
            }
        }
    }

    fn await_orders(&self) -> Guard<'_, Orders> {
        let mut orders = lock(&self.orders);
        while orders.shortfall.is_none() && orders.marking.is_none() && !orders.dismissed {
            orders = match orders.alarm.map(|alarm| alarm.saturating_duration_since(Instant::now())) {
                None => orders.wait(&self.changed),
                Some(left) if left.is_zero() => break,
                Some(left) => orders.wait_at_most(&self.changed, left),
            };
        }
        orders
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.dismiss();
    }
}

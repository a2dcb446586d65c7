//! Stopping a heap whose threads do not all come to a safepoint.
//!
//! A thread that has ended is taken off the list. One that runs on is waited for, and named. One that is blocked in the
//! kernel is held there, once such threads have cost the heap enough time: a host that uses native mode
//! blocks only for moments, as in malloc, and is never interrupted.

use std::ops::{Range, RangeInclusive};
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use super::patience::{Grip, Urgency};
use super::records::{Thread, Vm};
use super::stack::scan_interrupted;
use super::world::{Member, Mode, ModeCell};
use crate::host::Stopped;
use crate::object::{Address, WORD};
use crate::os::hold::{Interruption, sparing_locks_of_fork};
use crate::os::{self, SLEEP_GRAIN, lock, stack};
use crate::report::log;

/// The waits between two looks at the threads that are late. Each is twice the last.
const NAPS: RangeInclusive<Duration> = Duration::from_micros(200)..=Duration::from_millis(1);
const ANSWER_TIME: Duration = Duration::from_millis(1);
/// A thread that keeps a collection waiting for this long is named, and again each time the wait doubles.
const FIRST_WARNING: Duration = Duration::from_secs(2);

impl Vm {
    /// Returns once no thread can touch the heap, or false with all running on. The caller has the turn.
    pub(super) fn stop(&self, urgency: Urgency) -> bool {
        let may_hold = urgency != Urgency::Idle && self.flags.allows_signals;
        self.bury_the_dead();
        self.world.begin_stop();
        if may_hold && lock(&self.impatience).is_complete() {
            // A thread that was held last time has been interrupted anyway, so it is not worth making sure that it sleeps.
            self.hold_sleepers(urgency, |it| {
                it.straggler.grip.get() == Grip::Released && it.presence.holdable.stands_still()
            });
        }
        let is_stopped = self.world.is_stopped_soon() || self.await_stragglers(urgency, may_hold);
        assert_eq!(is_stopped, self.world.is_still());
        self.world.for_each_thread(Thread::settle_grip);
        if !is_stopped {
            self.restart();
        }
        is_stopped
    }

    /// The same, but only if every thread is in native mode already.
    pub(super) fn stop_if_unattended(&self) -> bool {
        self.bury_the_dead();
        self.world.begin_stop();
        self.world.is_stopped_now() || {
            self.restart();
            false
        }
    }

    pub(super) fn restart(&self) {
        self.world.for_each_thread(Thread::release);
        self.world.restart();
    }

    fn await_stragglers(&self, urgency: Urgency, may_hold: bool) -> bool {
        let (since, mut warning, mut nap) = (Instant::now(), FIRST_WARNING, *NAPS.start());
        let mut any_asleep = false;
        loop {
            let napping = Instant::now();
            let is_stopped = self.nap(nap, since);
            if any_asleep && may_hold {
                lock(&self.impatience).add(napping.elapsed().min(nap + SLEEP_GRAIN));
            }
            if is_stopped || any_asleep && urgency == Urgency::Idle {
                return is_stopped;
            }
            self.bury_the_dead();
            if since.elapsed() >= warning {
                self.name_stragglers(since.elapsed());
                warning *= 2;
            }
            any_asleep = self.world.any_thread(|it| it.holds_up() && it.presence.holdable.is_asleep());
            if any_asleep && may_hold && lock(&self.impatience).is_complete() {
                self.hold_sleepers(urgency, |it| it.presence.holdable.is_asleep());
            } else {
                nap = (2 * nap).min(*NAPS.end());
            }
        }
    }

    /// Returns whether the threads have stopped. It stays awake for as long as a sleep would multiply the wait.
    fn nap(&self, time: Duration, waiting_since: Instant) -> bool {
        if waiting_since.elapsed() >= SLEEP_GRAIN {
            return self.world.is_stopped_within(time);
        }
        let end = Instant::now() + time;
        while !self.world.is_stopped_now() {
            if Instant::now() >= end {
                return false;
            }
            std::thread::yield_now();
        }
        true
    }

    fn hold_sleepers(&self, urgency: Urgency, sleeps: impl Fn(&Thread) -> bool) {
        let hold = || self.ask_and_await(sleeps);
        if urgency == Urgency::Fork { sparing_locks_of_fork(hold) } else { hold() }
    }

    /// All are asked before any is waited for.
    fn ask_and_await(&self, sleeps: impl Fn(&Thread) -> bool) {
        self.world.for_each_thread(|thread| {
            let holdable = &thread.presence.holdable;
            let is_asked = thread.straggler.grip.get() == Grip::Asked;
            if !is_asked && thread.holds_up() && sleeps(thread) && holdable.ask() {
                thread.straggler.grip.set(Grip::Asked);
            }
        });
        let deadline = Instant::now() + ANSWER_TIME;
        let answer = |thread: &Thread| {
            (thread.straggler.grip.get() == Grip::Asked).then(|| thread.presence.holdable.answer())
        };
        // Waking from a sleep would take as long again as the answers do.
        while self.world.any_thread(|thread| answer(thread) == Some(None)) && Instant::now() < deadline {
            std::thread::yield_now();
        }
        self.world.for_each_thread(|thread| {
            if answer(thread) == Some(Some(false)) {
                thread.withdraw_request();
            }
        });
    }

    fn name_stragglers(&self, waited: Duration) {
        let mut late = Vec::new();
        self.world.for_each_thread(|thread| {
            if thread.holds_up() {
                late.push(thread.presence.holdable.id());
                // The request may have gone astray.
                thread.withdraw_request();
            }
        });
        for id in late {
            log::warn(&format!(
                "thread {id} ({:?}) has kept a collection waiting for {} s. An attached thread must call ClrPoll in \
                 long loops, and ClrEnterNative before it blocks.",
                os::thread::name_of(id),
                waited.as_secs()
            ));
        }
    }

    /// A thread that attaches or is parked in the last round of its destructors gets no further call of the exit hook.
    fn bury_the_dead(&self) {
        // Asking may take a system call.
        self.remove_threads(|thread| !thread.presence.is_own() && thread.presence.life.has_ended());
    }

    /// For threads that are gone. No other may be collecting.
    pub(super) fn remove_threads(&self, is_gone: impl Fn(&Thread) -> bool) {
        while let Some(thread) = self.world.find_thread(&is_gone) {
            thread.abandon();
            self.world.remove(&thread);
        }
    }
}

impl Member for Thread {
    fn mode(&self) -> &ModeCell {
        &self.mode
    }

    fn poll_flag(&self) -> &AtomicU32 {
        self.poll_flag()
    }

    fn holds_up(&self) -> bool {
        self.mode.get() == Mode::Running && !self.is_held()
    }
}

impl Thread {
    pub(super) fn is_held(&self) -> bool {
        match self.straggler.grip.get() {
            Grip::Asked => self.presence.holdable.answer() == Some(true),
            grip => grip == Grip::Held,
        }
    }

    fn withdraw_request(&self) {
        if self.straggler.grip.get() == Grip::Asked {
            self.presence.holdable.let_go();
            self.straggler.grip.set(Grip::None);
        }
    }

    /// Keeps hold of the thread only if it is still in this heap.
    fn settle_grip(&self) {
        if self.is_held() && self.mode.get() == Mode::Running {
            self.straggler.grip.set(Grip::Held);
            self.update_fast_limit(false);
            self.find_newest();
        } else {
            self.withdraw_request();
            self.straggler.grip.set(Grip::None);
        }
    }

    fn release(&self) {
        if self.straggler.grip.get() == Grip::Held {
            self.update_write_watch();
            self.straggler.grip.set(Grip::Released);
            self.presence.holdable.let_go();
        }
    }

    /// For a running thread, with null at a safepoint.
    pub(super) fn set_newest(&self, pointer: Address) {
        self.straggler.newest.set((pointer, self.context().allocated_bytes()));
    }

    /// Catches up with what inline code has allocated. It comes before the context is retired.
    pub(super) fn find_newest(&self) {
        if self.straggler.newest.get().1 != self.context().allocated_bytes() {
            self.set_newest(self.context().limit() - self.context().remaining() - WORD);
        }
    }

    /// Comes after a collection, which may have made that object old.
    pub(super) fn remember_newest(&self, stopped: Stopped) {
        let newest =
            self.is_held().then(|| self.heap().space.object_at(stopped, self.straggler.newest.get().0));
        newest.flatten().into_iter().for_each(|object| self.vm.object_barrier(object));
    }

    pub(super) fn held(&self) -> Option<HeldThread<'_>> {
        // SAFETY: this heap has asked, and the thread stays held until the restart.
        let interruption = self.is_held().then(|| unsafe { self.presence.holdable.interruption() })?;
        let pointer = interruption.stack_pointer & !(WORD - 1);
        let own = self.presence.stack.clone().filter(|bounds| stack::holds(bounds, pointer));
        let bounds = self.fiber_at(pointer).map(|fiber| fiber.bounds.clone()).or(own);
        Some(HeldThread { thread: self, interruption, in_use: bounds.map(|bounds| pointer..bounds.end) })
    }
}

/// A thread that is held in the kernel.
pub(super) struct HeldThread<'a> {
    thread: &'a Thread,
    interruption: Interruption,
    /// `None` on a stack that is not known.
    pub in_use: Option<Range<usize>>,
}

impl HeldThread<'_> {
    /// Its host did not expect a collection, so this is done in any heap.
    pub fn scan(&self, visit: &mut impl FnMut(usize)) {
        visit(self.thread.straggler.newest.get().0.0);
        for words in self.interruption.registers.iter().chain(&self.in_use) {
            // SAFETY: these lie in the stacks of a thread that is held.
            unsafe { scan_interrupted(words.clone(), self.thread.presence.fake_stack, visit) };
        }
    }
}

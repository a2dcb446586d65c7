//! Holding a thread that is blocked in the kernel, so that it cannot wake up while others use its memory.
//!
//! The thread is suspended, and let go again unless it still waits in a system call outside the library. No signal is sent.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::arch::Registers;
use super::mach::Port;
use crate::os::shield::Shield;

// Whoever takes a thread out of `FREE` is the one to put it back.
const FREE: u8 = 0;
const DECLINED: u8 = 1;
const HELD: u8 = 2;

/// One thread, as others can hold it.
pub struct Holdable {
    thread: Port,
    shield: Shield,
    /// Its changes hand over `registers`.
    state: AtomicU8,
    registers: UnsafeCell<Option<Registers>>,
}

// SAFETY: the registers belong to whoever has taken the state out of `FREE`.
unsafe impl Sync for Holdable {}

/// Where a held thread was. It is good until the thread is let go.
pub struct Interruption {
    pub stack_pointer: usize,
    pub registers: [Range<usize>; 2],
}

impl Holdable {
    /// For the calling thread, which starts shielded.
    pub fn of_this_thread() -> Self {
        let shield = Shield::default();
        shield.set(true);
        Self { thread: Port::of_this_thread(), shield, state: FREE.into(), registers: None.into() }
    }

    pub fn id(&self) -> u32 {
        self.thread.name()
    }

    /// In the child of a fork, where the calling thread has a new port.
    pub fn renew(&self) {
        self.thread.renew();
    }

    /// Says whether the calling thread must not be held, and returns what was said before.
    #[inline(always)]
    pub fn shield(&self, is_shielded: bool) -> bool {
        self.shield.set(is_shielded)
    }

    /// Whether it waits in the kernel, and has no shield.
    pub fn is_asleep(&self) -> bool {
        self.sleeping_info().is_some()
    }

    /// Here nothing is cheaper to learn than that.
    pub fn stands_still(&self) -> bool {
        self.is_asleep()
    }

    fn sleeping_info(&self) -> Option<libc::thread_basic_info> {
        let info = (!self.shield.is_up()).then(|| self.thread.info().ok())?;
        info.filter(|info| info.run_state == libc::TH_STATE_WAITING)
    }

    /// Tries to hold the thread. If this returns true, the caller must `let_go`, whatever the answer.
    pub fn ask(&self) -> bool {
        let is_ours = self.state.compare_exchange(FREE, DECLINED, Acquire, Relaxed).is_ok();
        if let Some(registers) = is_ours.then(|| self.suspend_in_its_sleep()).flatten() {
            // SAFETY: the exchange has made them ours.
            unsafe { *self.registers.get() = Some(registers) };
            self.state.store(HELD, Release);
        }
        is_ours
    }

    fn suspend_in_its_sleep(&self) -> Option<Registers> {
        let user_time = |info: libc::thread_basic_info| (info.user_time.seconds, info.user_time.microseconds);
        let before = self.sleeping_info().filter(|_| self.thread.suspend())?;
        // One that has woken meanwhile may be in another call, such as one that malloc makes under its lock.
        let has_slept_on = self.thread.info().map(user_time) == Ok(user_time(before)) && !self.shield.is_up();
        let registers = has_slept_on.then(|| Registers::of(&self.thread)).flatten();
        let registers = registers.filter(Registers::is_in_system_call);
        match &registers {
            None => self.thread.resume(),
            // An unlock wakes one waiter, so this one must leave the queue. It waits again when it is let go.
            Some(registers) if registers.waits_for_a_word() => self.thread.interrupt(),
            Some(_) => {}
        }
        registers
    }

    /// Whether the thread is held. The answer is there as soon as it has been asked.
    pub fn answer(&self) -> Option<bool> {
        Some(self.state.load(Acquire) == HELD)
    }

    /// # Safety
    /// The caller must have asked, and the thread must be held.
    pub unsafe fn interruption(&self) -> Interruption {
        // SAFETY: nobody writes them until the thread is let go.
        let registers = unsafe { &*self.registers.get() }.as_ref().expect("the thread is held");
        Interruption { stack_pointer: registers.stack_pointer(), registers: registers.places() }
    }

    pub fn let_go(&self) {
        if self.state.load(Relaxed) == HELD {
            self.thread.resume();
        }
        self.state.store(FREE, Release);
    }
}

/// `fork` takes the lock of `dlopen`, which no call keeps. So this waits for any thread that has it, just before `work`.
pub fn sparing_locks_of_fork(work: impl FnOnce()) {
    // SAFETY: the path is terminated. That library is always loaded, and needs no closing.
    unsafe { libc::dlopen(c"/usr/lib/libSystem.B.dylib".as_ptr(), libc::RTLD_LAZY | libc::RTLD_NOLOAD) };
    work();
}

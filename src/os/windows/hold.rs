//! Holding a thread that is blocked in the kernel, so that it cannot wake up while others use its memory.
//!
//! The thread is suspended, and let go again unless it turns out to be in a system call outside the library. The call
//! itself goes on, and the thread notices nothing but the delay.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};

use windows_sys::Win32::System::Diagnostics::Debug::{
    CONTEXT, CONTEXT_EXCEPTION_REPORTING_AMD64, CONTEXT_EXCEPTION_REQUEST_AMD64, CONTEXT_FULL_AMD64,
    CONTEXT_SERVICE_ACTIVE_AMD64, GetThreadContext, RtlVirtualUnwind, UNW_FLAG_NHANDLER,
};
use windows_sys::Win32::System::Memory::GetProcessHeap;
use windows_sys::Win32::System::Threading::{ResumeThread, SuspendThread};
use windows_sys::Win32::System::WindowsProgramming::QueryThreadCycleTime;

use super::loaded;
use super::pages::{words_at, words_at_any};
use super::thread::{Handle, current_id};
use crate::os::shield::Shield;

// Whoever takes a thread out of `FREE` is the one to put it back.
const FREE: u8 = 0;
const DECLINED: u8 = 1;
const HELD: u8 = 2;

/// A thread that is found in malloc again and again, with no such gap, is held once that has gone on for this long.
const GAP_IN_MALLOC: Duration = Duration::from_millis(100);
const STUCK_IN_MALLOC: Duration = Duration::from_secs(1);

/// One thread, as others can hold it.
pub struct Holdable {
    thread: Handle,
    id: u32,
    shield: Shield,
    /// Its changes hand over `findings`.
    state: AtomicU8,
    findings: UnsafeCell<Findings>,
}

// SAFETY: the findings belong to whoever has taken the state out of `FREE`.
unsafe impl Sync for Holdable {}

#[derive(Default)]
struct Findings {
    context: Context,
    /// When it was first and last found there.
    in_malloc: Option<(Instant, Instant)>,
}

#[derive(Clone, Default)]
#[repr(align(16))]
struct Context(CONTEXT);

/// Where a held thread was. It is good until the thread is let go.
pub struct Interruption {
    /// The lowest address that its code may have been using.
    pub stack_pointer: usize,
    pub registers: [Range<usize>; 2],
}

impl Holdable {
    /// For the calling thread, which starts shielded.
    pub fn of_this_thread() -> Self {
        let (thread, id) = (Handle::of_this_thread(), current_id());
        let shield = Shield::default();
        shield.set(true);
        Self { thread, id, shield, state: FREE.into(), findings: UnsafeCell::default() }
    }

    pub fn id(&self) -> u32 {
        self.id
    }

    /// It is for the child of a fork.
    pub fn renew(&self) {}

    /// Says whether the calling thread must not be held, and returns what was said before.
    #[inline(always)]
    pub fn shield(&self, is_shielded: bool) -> bool {
        self.shield.set(is_shielded)
    }

    /// Whether it is on no CPU, and has no shield. It may only be waiting for one.
    pub fn stands_still(&self) -> bool {
        let cycles = || {
            let mut cycles = 0;
            // SAFETY: the count is a valid place to write to.
            unsafe { QueryThreadCycleTime(self.thread.raw(), &mut cycles) };
            cycles
        };
        !self.shield.is_up() && cycles() == cycles()
    }

    /// Whether it is also in a system call, which takes suspending it for a moment.
    pub fn is_asleep(&self) -> bool {
        self.stands_still() && self.suspend_if(&mut Context::default(), |_| true) && {
            self.resume();
            true
        }
    }

    /// Tries to hold the thread. If this returns true, the caller must `let_go`, whatever the answer.
    pub fn ask(&self) -> bool {
        if self.state.compare_exchange(FREE, DECLINED, Acquire, Relaxed).is_err() {
            return false;
        }
        // SAFETY: the exchange has made them ours.
        let Findings { context, in_malloc } = unsafe { &mut *self.findings.get() };
        // It is about to go on, and the host's callbacks may need the lock that it has or is in line for.
        let may_stay = |context: &Context| {
            let now = Instant::now();
            let since =
                in_malloc.filter(|&(_, last)| now - last < GAP_IN_MALLOC).map_or(now, |(first, _)| first);
            *in_malloc = context.is_in_malloc().then_some((since, now));
            in_malloc.is_none() || now - since >= STUCK_IN_MALLOC
        };
        if self.suspend_if(context, may_stay) {
            self.state.store(HELD, Release);
        }
        true
    }

    /// Whether the thread is held. The answer is there as soon as it has been asked.
    pub fn answer(&self) -> Option<bool> {
        Some(self.state.load(Acquire) == HELD)
    }

    /// # Safety
    /// The caller must have asked, and the thread must be held.
    pub unsafe fn interruption(&self) -> Interruption {
        // SAFETY: nobody writes them until the thread is let go.
        let context = unsafe { &(*self.findings.get()).context.0 };
        // SAFETY: all of the union is plain bits.
        let vectors = unsafe { context.Anonymous.FltSave.XmmRegisters.as_ptr_range() };
        let general = (&raw const context.Rax).addr()..(&raw const context.Rip).addr();
        Interruption {
            stack_pointer: context.Rsp as usize,
            registers: [general, vectors.start.addr()..vectors.end.addr()],
        }
    }

    pub fn let_go(&self) {
        if self.state.swap(FREE, Release) == HELD {
            self.resume();
        }
    }

    /// Leaves the thread suspended if it is in a system call, has no shield and `may_stay`. Returns whether it has.
    fn suspend_if(&self, context: &mut Context, may_stay: impl FnOnce(&Context) -> bool) -> bool {
        context.0.ContextFlags = CONTEXT_FULL_AMD64 | CONTEXT_EXCEPTION_REQUEST_AMD64;
        // SAFETY: the caller has a shield, so it is another thread and is not being suspended in turn.
        if unsafe { SuspendThread(self.thread.raw()) } == u32::MAX {
            return false;
        }
        // SAFETY: the context is aligned. Only this call waits until the thread has really stopped.
        let is_stopped = unsafe { GetThreadContext(self.thread.raw(), &mut context.0) } != 0;
        let stays = is_stopped && !self.shield.is_up() && context.is_in_system_call() && may_stay(context);
        if !stays {
            self.resume();
        }
        stays
    }

    fn resume(&self) {
        // SAFETY: it undoes a suspension of ours.
        unsafe { ResumeThread(self.thread.raw()) };
    }
}

impl Context {
    /// Where the system does not say, the instruction before the next tells.
    fn is_in_system_call(&self) -> bool {
        const SYSCALL_AND_RETURN: &[u8] = &[0x0F, 0x05, 0xC3];
        if self.0.ContextFlags & CONTEXT_EXCEPTION_REPORTING_AMD64 != 0 {
            return self.0.ContextFlags & CONTEXT_SERVICE_ACTIVE_AMD64 != 0;
        }
        let start = (self.0.Rip as usize).saturating_sub(2);
        let code = words_at_any::<2>(start & !7).map(|words| words.map(usize::to_ne_bytes));
        code.is_some_and(|code| code.as_flattened()[start & 7..].starts_with(SYSCALL_AND_RETURN))
    }

    /// Whether the process's heap has made the system call. Its code is in ntdll.dll, and keeps the heap's address in a
    /// register that calls preserve.
    fn is_in_malloc(&self) -> bool {
        // SAFETY: it has no preconditions, and takes no lock.
        let heap = unsafe { GetProcessHeap() } as u64;
        let with_heap = |Self(frame): &Self| {
            let preserved =
                [frame.Rbx, frame.Rbp, frame.Rsi, frame.Rdi, frame.R12, frame.R13, frame.R14, frame.R15];
            preserved.iter().fold(0u8, |bits, &register| bits << 1 | u8::from(register == heap))
        };
        let (mut frame, mut registers) = (self.clone(), with_heap(self));
        while frame.return_from_ntdll() {
            registers |= with_heap(&frame);
        }
        // What the caller has there is its own affair.
        registers & !with_heap(&frame) != 0
    }

    /// Unwinds one frame, if that is of ntdll.dll. The system's own search for the function would take a lock.
    fn return_from_ntdll(&mut self) -> bool {
        let (ntdll, Self(frame)) = (loaded::ntdll(), self);
        if !ntdll.range().contains(&(frame.Rip as usize)) {
            return false;
        }
        if let Some(function) = ntdll.function_at(frame.Rip as usize) {
            let (base, mut data, none) =
                (ntdll.range().start as u64, std::ptr::null_mut(), std::ptr::null_mut());
            // SAFETY: the entry is that of the frame, whose thread is suspended.
            unsafe {
                RtlVirtualUnwind(UNW_FLAG_NHANDLER, base, frame.Rip, function, frame, &mut data, &mut 0, none)
            };
        } else {
            frame.Rip = words_at(frame.Rsp as usize).map_or(0, |[caller]| caller as u64);
            frame.Rsp += size_of::<usize>() as u64;
        }
        true
    }
}

/// Windows has no `fork`.
pub fn sparing_locks_of_fork(work: impl FnOnce()) {
    work();
}

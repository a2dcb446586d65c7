//! Holding a thread that is blocked in the kernel, so that it cannot wake up while others use its memory.
//!
//! A signal's handler does the holding. It declines unless it has interrupted a system call outside the library, since
//! the thread may have woken meanwhile. When it returns, the kernel restarts the call if it can.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32};
use std::time::Duration;

pub use super::arch::Interrupted as Interruption;
use super::c_library::{self, TRIAL};
use super::thread::{cpu_time_of, current_id, keeping_errno};
use super::{arch, futex, loader, signals};
use crate::os::shield::Shield;
use crate::os::unix::roster::Roster;

// Whoever takes a post out of `FREE` is the one to put it back. The handler answers, and the asker ends a trial that
// is passed.
const FREE: u32 = 0;
const ASKED: u32 = 1;
const DECLINED: u32 = 2;
const ON_TRIAL: u32 = 3;
const HELD: u32 = 4;

/// A thread that is on trial for this long may have a lock that the asker is waiting for, and runs on.
const TRIAL_TIME: Duration = Duration::from_millis(20);

thread_local! {
    static IS_FORKING: Cell<bool> = const { Cell::new(false) };
}

/// Those that `work` asks for are not held while they have a lock that `fork` needs.
pub fn sparing_locks_of_fork(work: impl FnOnce()) {
    IS_FORKING.set(true);
    c_library::keeping_locks_of_fork(work);
    IS_FORKING.set(false);
}

/// A handler can use neither a lock nor a thread-local variable, so it finds its post by the thread's id.
static POSTS: Roster<Post> = Roster::new();

#[derive(Default)]
struct Post {
    /// Zero while no thread has it.
    id: AtomicI32,
    /// Its changes hand over `context`, and all that the thread has written.
    state: AtomicU32,
    context: AtomicPtr<libc::ucontext_t>,
    shield: Shield,
    /// Only the asker uses it.
    is_for_fork: AtomicBool,
}

impl Post {
    fn await_release(&self) {
        if self.state.load(Relaxed) == ON_TRIAL {
            futex::wait_at(self.state.as_ptr().addr(), ON_TRIAL, Some(TRIAL_TIME));
            _ = self.state.compare_exchange(ON_TRIAL, DECLINED, AcqRel, Relaxed);
        }
        while self.state.load(Acquire) == HELD {
            futex::wait(&self.state, HELD);
        }
    }
}

/// One thread, as others can hold it.
pub struct Holdable {
    post: &'static Post,
}

impl Holdable {
    /// For the calling thread, which starts shielded.
    pub fn of_this_thread() -> Self {
        let id = current_id();
        let post = POSTS.iter().find(|post| post.id.compare_exchange(0, id, Acquire, Relaxed).is_ok());
        let post = post.unwrap_or_else(|| POSTS.add(Post { id: id.into(), ..Post::default() }));
        post.shield.set(true);
        Self { post }
    }

    pub fn id(&self) -> i32 {
        self.post.id.load(Relaxed)
    }

    /// In the child of a fork, where the calling thread has a new id.
    pub fn renew(&self) {
        self.post.id.store(current_id(), Relaxed);
    }

    /// Says whether the calling thread must not be held, and returns what was said before.
    #[inline(always)]
    pub fn shield(&self, is_shielded: bool) -> bool {
        self.post.shield.set(is_shielded)
    }

    /// Whether it is on no CPU, and has no shield. It may only be waiting for one.
    pub fn stands_still(&self) -> bool {
        let is_shielded = || self.post.shield.is_up();
        !is_shielded() && cpu_time_of(self.id()) == cpu_time_of(self.id()) && !is_shielded()
    }

    /// Whether it also sleeps in the kernel, which takes reading a file. Without /proc, it is taken to.
    pub fn is_asleep(&self) -> bool {
        self.stands_still() && signals::is_asleep(self.id()).unwrap_or(true) && self.stands_still()
    }

    /// Signals the thread. If this returns true, the caller must `let_go`, whatever the answer.
    pub fn ask(&self) -> bool {
        if self.post.state.compare_exchange(FREE, ASKED, AcqRel, Relaxed).is_err() {
            return false;
        }
        self.post.is_for_fork.store(IS_FORKING.get(), Relaxed);
        signals::send(self.id(), on_signal) || {
            self.let_go();
            false
        }
    }

    /// Whether the thread is held, or `None` if it has yet to answer.
    pub fn answer(&self) -> Option<bool> {
        let state = &self.post.state;
        if let Some(passes) = TRIAL.filter(|_| state.load(Acquire) == ON_TRIAL) {
            let verdict = if passes(self.post.is_for_fork.load(Relaxed)) { HELD } else { DECLINED };
            _ = state.compare_exchange(ON_TRIAL, verdict, AcqRel, Relaxed);
        }
        Some(state.load(Acquire))
            .filter(|state| ![ASKED, ON_TRIAL].contains(state))
            .map(|state| state == HELD)
    }

    /// It is good until the thread is let go.
    ///
    /// # Safety
    /// The caller must have asked, and the thread must be held.
    pub unsafe fn interruption(&self) -> Interruption {
        // SAFETY: the handler waits with this context on its stack.
        unsafe { arch::interrupted(&*self.post.context.load(Relaxed)) }
    }

    pub fn let_go(&self) {
        if self.post.state.swap(FREE, AcqRel) != ASKED {
            futex::wake_all(&self.post.state);
        }
    }
}

impl Drop for Holdable {
    fn drop(&mut self) {
        // In the child of a fork, it may have been held.
        self.post.state.store(FREE, Relaxed);
        self.post.id.store(0, Release);
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: these are the kernel's arguments.
    unsafe { signals::pass_on(signal, info, context) };
    let id = current_id();
    let Some(post) = POSTS.iter().find(|it| it.id.load(Relaxed) == id && it.state.load(Acquire) == ASKED)
    else {
        return;
    };
    let is_free = !post.shield.is_up() && !loader::is_locked_by(id);
    // SAFETY: the kernel passes the context of the code that it has interrupted.
    let may_hold = is_free
        && unsafe {
            let code = arch::interrupted(&*context.cast());
            code.is_in_system_call() && !code.may_hide_a_reference
        };
    let answer = if may_hold { TRIAL.map_or(HELD, |_| ON_TRIAL) } else { DECLINED };
    post.context.store(context.cast(), Relaxed);
    if post.state.compare_exchange(ASKED, answer, AcqRel, Relaxed).is_ok() {
        keeping_errno(|| post.await_release());
    }
}

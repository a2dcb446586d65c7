//! What POSIX offers for threads.

use std::ffi::c_void;
use std::num::NonZeroUsize;

use once_cell::race::OnceNonZeroUsize;

use crate::os::thread::{CANCEL_DISABLE, errno_location};

/// No other living thread has the same. Unlike the id, it takes no system call.
pub fn current_handle() -> usize {
    // SAFETY: pthread_self has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Calls a function when a thread that has armed it exits. Unlike a Rust thread-local's destructor, it runs
/// again if the host's own destructors arm it anew, and never for a process that is exiting. And glibc ends
/// the process if it has no memory to note such a destructor.
pub struct ExitHook {
    hook: extern "C" fn(*mut c_void),
    /// Plus one. Threads that race to make it may leave a key unused.
    key: OnceNonZeroUsize,
}

impl ExitHook {
    pub const fn new(hook: extern "C" fn(*mut c_void)) -> Self {
        Self { hook, key: OnceNonZeroUsize::new() }
    }

    /// False if the C library has no key or no memory left. A later call tries again.
    pub fn arm(&self) -> bool {
        self.arm_with(std::ptr::dangling())
    }

    /// The same, with an argument for the hook that is not null.
    pub(in crate::os) fn arm_with(&self, argument: *const c_void) -> bool {
        // SAFETY: the key is never deleted.
        self.key().is_some_and(|key| unsafe { libc::pthread_setspecific(key, argument) } == 0)
    }

    #[inline]
    pub(in crate::os) fn key(&self) -> Option<libc::pthread_key_t> {
        let create = || {
            let mut key = 0;
            // SAFETY: `key` is a valid place to write to.
            let error = unsafe { libc::pthread_key_create(&mut key, Some(self.hook)) };
            if error == 0 { Ok(NonZeroUsize::MIN.saturating_add(key as usize)) } else { Err(error) }
        };
        self.key.get_or_try_init(create).ok().map(|key| (key.get() - 1) as libc::pthread_key_t)
    }
}

/// Runs `work` where the thread cannot be cancelled.
#[inline(always)]
pub(in crate::os) fn uncancelled(work: impl FnOnce()) {
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: libc::c_int, before: &mut libc::c_int) -> libc::c_int;
    }
    let mut before = 0;
    pthread_setcancelstate(CANCEL_DISABLE, &mut before);
    work();
    pthread_setcancelstate(before, &mut 0);
}

/// Runs `work`, and then puts errno back.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own errno.
    unsafe {
        let before = *errno_location();
        let result = work();
        *errno_location() = before;
        result
    }
}

/// Has the three functions called around every later `fork`. glibc needs no memory for the first 48 such sets.
pub fn at_fork(before: extern "C" fn(), in_parent: extern "C" fn(), in_child: extern "C" fn()) {
    // SAFETY: the functions stay mapped, since the library is never unloaded.
    unsafe { libc::pthread_atfork(Some(before), Some(in_parent), Some(in_child)) };
}

/// Has `exit` call `hook`, unless the C library has no room to note it.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the function lasts.
    unsafe { libc::atexit(hook) };
}

/// Whether the calling thread is known to be exiting, with no call of a hook to come. A key's destructor cannot tell.
pub fn is_past_exit_hooks() -> bool {
    false
}

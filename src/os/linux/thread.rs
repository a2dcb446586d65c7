//! A thread's identity, and its end.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::num::NonZeroUsize;
use std::time::Duration;

use once_cell::race::OnceNonZeroUsize;

use super::c_library;

pub fn current_id() -> i32 {
    // SAFETY: gettid has no preconditions. glibc has a function for it only from 2.30.
    unsafe { libc::syscall(libc::SYS_gettid) as i32 }
}

/// The name of the thread of this process that has the id `id`.
pub fn name_of(id: i32) -> String {
    let name = std::fs::read(format!("/proc/self/task/{id}/comm")).unwrap_or_default();
    String::from_utf8_lossy(name.trim_ascii_end()).into_owned()
}

/// How long the thread `id` of this process has run, or zero if it is gone.
pub fn cpu_time_of(id: i32) -> Duration {
    // The kernel's number for a thread's clock, as pthread_getcpuclockid makes it.
    let (clock, mut time) = (!id << 3 | 6, libc::timespec::default());
    // SAFETY: `time` is a valid place to write to.
    unsafe { libc::clock_gettime(clock, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Tells whether a thread has ended, however it did: a robust mutex that it holds, which the kernel then gives up.
pub struct LifeSign(Box<UnsafeCell<libc::pthread_mutex_t>>);

// SAFETY: only the C library's calls touch the mutex.
unsafe impl Sync for LifeSign {}

impl LifeSign {
    pub fn of_this_thread() -> Self {
        let sign = Self(Box::new(UnsafeCell::new(libc::PTHREAD_MUTEX_INITIALIZER)));
        // SAFETY: no thread knows of it yet.
        unsafe { sign.take() };
        sign
    }

    /// Makes it the calling thread's again.
    ///
    /// # Safety
    /// Only for the child of a fork, on the thread that had it, before that has started another.
    pub unsafe fn renew(&self) {
        // SAFETY: the caller's promise.
        unsafe {
            c_library::unlist_inherited(self.0.get());
            self.take();
        }
    }

    /// # Safety
    /// No thread may hold it or be asking.
    unsafe fn take(&self) {
        let mut attributes = MaybeUninit::uninit();
        // SAFETY: the attributes are initialised first, and the mutex is free by the caller's promise.
        unsafe {
            libc::pthread_mutexattr_init(attributes.as_mut_ptr());
            libc::pthread_mutexattr_setrobust(attributes.as_mut_ptr(), libc::PTHREAD_MUTEX_ROBUST);
            libc::pthread_mutex_init(self.0.get(), attributes.as_ptr());
            libc::pthread_mutex_lock(self.0.get());
        }
    }

    /// While one thread is being told so, another is not.
    pub fn has_ended(&self) -> bool {
        // SAFETY: the mutex is initialised. It is left free, so that the next to ask gets it too.
        unsafe {
            libc::pthread_mutex_trylock(self.0.get()) != libc::EBUSY && {
                libc::pthread_mutex_consistent(self.0.get());
                libc::pthread_mutex_unlock(self.0.get()) == 0
            }
        }
    }
}

/// The C library lists the robust mutexes that a thread holds, so the last owner must be that thread, or outlive it.
impl Drop for LifeSign {
    fn drop(&mut self) {
        // SAFETY: a robust mutex that the caller does not hold is left alone.
        unsafe { libc::pthread_mutex_unlock(self.0.get()) };
    }
}

/// No other living thread has the same. Unlike the id, it takes no system call.
pub fn current_handle() -> usize {
    // SAFETY: pthread_self has no preconditions.
    unsafe { libc::pthread_self() as usize }
}

/// Calls a function when a thread that has armed it exits. Unlike a Rust thread-local's destructor, it runs
/// again if the host's own destructors arm it anew, and never for a process that is exiting. And glibc ends
/// the process if it has no memory to note such a destructor.
pub struct ExitHook {
    hook: extern "C" fn(*mut std::ffi::c_void),
    /// Plus one. Threads that race to make it may leave a key unused.
    key: OnceNonZeroUsize,
}

impl ExitHook {
    pub const fn new(hook: extern "C" fn(*mut std::ffi::c_void)) -> Self {
        Self { hook, key: OnceNonZeroUsize::new() }
    }

    /// False if the C library has no key or no memory left. A later call tries again.
    pub fn arm(&self) -> bool {
        let create = || {
            let mut key = 0;
            // SAFETY: `key` is a valid place to write to.
            let error = unsafe { libc::pthread_key_create(&mut key, Some(self.hook)) };
            if error == 0 { Ok(NonZeroUsize::MIN.saturating_add(key as usize)) } else { Err(error) }
        };
        let Ok(key) = self.key.get_or_try_init(create) else { return false };
        // SAFETY: the key is never deleted, and the value only has to be non-null.
        unsafe {
            libc::pthread_setspecific((key.get() - 1) as libc::pthread_key_t, std::ptr::dangling()) == 0
        }
    }
}

/// Runs `work` where the thread cannot be cancelled.
#[inline(always)]
pub(in crate::os) fn uncancelled(work: impl FnOnce()) {
    const PTHREAD_CANCEL_DISABLE: libc::c_int = 1;
    unsafe extern "C" {
        safe fn pthread_setcancelstate(state: libc::c_int, before: &mut libc::c_int) -> libc::c_int;
    }
    let mut before = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before);
    work();
    pthread_setcancelstate(before, &mut 0);
}

/// Runs `work`, and then puts errno back.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: the location is this thread's own errno.
    unsafe {
        let before = *libc::__errno_location();
        let result = work();
        *libc::__errno_location() = before;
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

//! A thread's identity, and its end.

use std::cell::UnsafeCell;
use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::time::Duration;

pub(in crate::os) use libc::__errno_location as errno_location;

use super::c_library;
pub use crate::os::unix::thread::*;

pub(in crate::os) const CANCEL_DISABLE: libc::c_int = 1;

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

/// Names the calling thread.
pub(in crate::os) fn take_name(name: &CStr) {
    // SAFETY: the name is terminated.
    unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
}

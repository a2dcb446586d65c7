//! A thread's identity, and its end.

use std::ffi::CStr;

pub(in crate::os) use libc::__error as errno_location;

use super::mach::Port;
pub use crate::os::unix::thread::*;

pub(in crate::os) const CANCEL_DISABLE: libc::c_int = 0;

/// The name of the thread of this process whose port has the name `id`.
pub fn name_of(id: u32) -> String {
    let mut name = [0u8; 64];
    // SAFETY: the C library looks for the thread in its list both times, and the size is the buffer's.
    unsafe {
        libc::pthread_getname_np(libc::pthread_from_mach_thread_np(id), name.as_mut_ptr().cast(), name.len())
    };
    CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned()
}

/// Names the calling thread.
pub(in crate::os) fn take_name(name: &CStr) {
    // SAFETY: the name is terminated.
    unsafe { libc::pthread_setname_np(name.as_ptr()) };
}

/// Tells whether a thread has ended, however it did: its port is then dead.
pub struct LifeSign(Port);

impl LifeSign {
    pub fn of_this_thread() -> Self {
        Self(Port::of_this_thread())
    }

    /// Makes it the calling thread's again.
    ///
    /// # Safety
    /// Only for the child of a fork, on the thread that had it, before that has started another.
    pub unsafe fn renew(&self) {
        self.0.renew();
    }

    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }
}

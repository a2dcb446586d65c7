//! The library's own threads. Those of the standard library call malloc at once, for which glibc would reserve an
//! arena of 64 MiB each.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::os::affinity::{allowed_cpus, bind_current_thread};
use crate::os::aside::aside;
use crate::os::locals::fixed_size;
use crate::os::thread::take_name;

const STACK_SIZE: usize = 1 << 20;

type Body = Box<dyn Fn() + Send + Sync>;

/// Dropping it waits for the thread to end.
pub struct OwnThread {
    handle: libc::pthread_t,
    body: Option<Arc<Body>>,
}

// SAFETY: any thread may join it. Some C libraries make the handle a pointer.
unsafe impl Send for OwnThread {}

impl OwnThread {
    /// Runs `body` on `cpus`, or with none on those of the process. The thread takes none of the host's signals.
    pub fn spawn(
        name: &'static CStr,
        cpus: &[usize],
        body: impl Fn() + Send + Sync + 'static,
    ) -> Option<Self> {
        aside(|| Self::spawn_here(name, cpus, body))
    }

    fn spawn_here(
        name: &'static CStr,
        cpus: &[usize],
        body: impl Fn() + Send + Sync + 'static,
    ) -> Option<Self> {
        extern "C" fn start(body: *mut c_void) -> *mut c_void {
            // SAFETY: the body lasts until the thread has been joined.
            let body = unsafe { &*body.cast::<Body>() };
            body();
            std::ptr::null_mut()
        }
        // It would inherit those of its creator, which the host may have bound to one.
        let cpus = if cpus.is_empty() { allowed_cpus() } else { cpus.to_vec() };
        let body = Arc::<Body>::new(Box::new(move || {
            take_name(name);
            bind_current_thread(&cpus);
            body();
        }));
        let (mut handle, mut attributes) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: each value is written before it is read. A new thread inherits its creator's signal mask.
        unsafe {
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), STACK_SIZE + fixed_size());
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), before.as_mut_ptr());
            let argument = Arc::as_ptr(&body).cast_mut().cast();
            let error = libc::pthread_create(handle.as_mut_ptr(), attributes.as_ptr(), start, argument);
            libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            (error == 0).then(|| Self { handle: handle.assume_init(), body: Some(body) })
        }
    }

    /// In the child of a fork, where the thread is gone.
    pub fn forget(mut self) {
        self.body = None;
    }
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        if self.body.is_some() {
            // SAFETY: the thread is ours, and has not been joined.
            unsafe { libc::pthread_join(self.handle, std::ptr::null_mut()) };
        }
    }
}

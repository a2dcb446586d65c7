//! The library's own threads.
//!
//! A thread can neither start nor end while another has the loader's lock, as one that is exiting or in a `DllMain` does.
//! So only a thread's body is waited for, and one that has yet to begin it never does.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use windows_sys::Win32::System::Threading::{CreateThread, GetCurrentThread, SetThreadDescription};

use super::affinity::{allowed_cpus, bind_current_thread};
use super::spare_stack::FIRST_COMMIT;
use super::thread::Handle;
use crate::os::aside::aside;

/// Its thread has the lock while it runs it.
type Body = Mutex<Option<Box<dyn Fn() + Send + Sync>>>;

/// Dropping it waits for the thread's body to end.
pub struct OwnThread {
    handle: Handle,
    body: Arc<Body>,
}

impl OwnThread {
    /// Runs `body` on `cpus`, or with none on those of the process.
    pub fn spawn(
        name: &'static CStr,
        cpus: &[usize],
        body: impl Fn() + Send + Sync + 'static,
    ) -> Option<Self> {
        extern "system" fn start(body: *mut c_void) -> u32 {
            // SAFETY: it is the reference that was counted for this thread.
            let body = unsafe { Arc::from_raw(body.cast::<Body>()) };
            body.lock().unwrap_or_else(PoisonError::into_inner).iter().for_each(|body| body());
            0
        }
        aside(|| {
            // It would stay in one processor group.
            let cpus = if cpus.is_empty() { allowed_cpus() } else { cpus.to_vec() };
            let name: Vec<u16> = name.to_bytes_with_nul().iter().map(|&byte| byte.into()).collect();
            let body = Arc::<Body>::new(Mutex::new(Some(Box::new(move || {
                // SAFETY: the name is terminated.
                unsafe { SetThreadDescription(GetCurrentThread(), name.as_ptr()) };
                bind_current_thread(&cpus);
                body();
            }))));
            let (argument, no_id) = (Arc::into_raw(body.clone()), std::ptr::null_mut());
            // SAFETY: the thread takes over the reference, if there is a thread.
            unsafe {
                let handle =
                    CreateThread(std::ptr::null(), FIRST_COMMIT, Some(start), argument.cast(), 0, no_id);
                if handle.is_null() {
                    drop(Arc::from_raw(argument));
                    return None;
                }
                Some(Self { handle: Handle::adopt(handle), body })
            }
        })
    }

    /// It is for the child of a fork.
    pub fn forget(self) {}
}

impl Drop for OwnThread {
    fn drop(&mut self) {
        // A process that is exiting kills it with the lock held.
        if !self.handle.has_ended() {
            *self.body.lock().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }
}

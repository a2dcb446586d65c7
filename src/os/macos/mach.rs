//! Mach's calls for a thread. None allocates or takes a lock in this process.

use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use libc::{KERN_SUCCESS, KERN_TERMINATED, kern_return_t, mach_port_t, thread_basic_info};

/// What sending to a thread that is gone gives.
const MACH_SEND_INVALID_DEST: kern_return_t = 0x1000_0003;

unsafe extern "C" {
    static mach_task_self_: mach_port_t;
    safe fn mach_thread_self() -> mach_port_t;
    pub fn mach_port_deallocate(task: mach_port_t, name: mach_port_t) -> kern_return_t;
    fn thread_suspend(thread: mach_port_t) -> kern_return_t;
    fn thread_resume(thread: mach_port_t) -> kern_return_t;
    fn thread_abort_safely(thread: mach_port_t) -> kern_return_t;
    fn thread_get_state(thread: mach_port_t, flavor: i32, state: *mut u32, count: &mut u32) -> kern_return_t;
}

pub fn this_task() -> mach_port_t {
    // SAFETY: it is written only before a process runs any code of ours.
    unsafe { mach_task_self_ }
}

/// A right to a thread's port, which keeps the port's name from being used again after the thread has ended. The child of
/// a fork inherits no rights, so there the name may be anything's and is left alone.
pub struct Port {
    /// They change only while no other thread is asking, so relaxed order serves.
    name: AtomicU32,
    process: AtomicU32,
}

impl Port {
    pub fn of_this_thread() -> Self {
        Self { name: mach_thread_self().into(), process: std::process::id().into() }
    }

    /// Makes it the calling thread's. No other thread may be using it, or its answers mean nothing.
    pub fn renew(&self) {
        let Self { name, process } = &Self::of_this_thread();
        // The old right is dropped in place of the new one.
        name.store(self.name.swap(name.load(Relaxed), Relaxed), Relaxed);
        process.store(self.process.swap(process.load(Relaxed), Relaxed), Relaxed);
    }

    pub fn name(&self) -> mach_port_t {
        self.name.load(Relaxed)
    }

    fn call(&self, call: impl FnOnce(mach_port_t) -> kern_return_t) -> Result<(), kern_return_t> {
        let is_ours = self.process.load(Relaxed) == std::process::id();
        let result = if is_ours { call(self.name()) } else { KERN_TERMINATED };
        if result == KERN_SUCCESS { Ok(()) } else { Err(result) }
    }

    pub fn info(&self) -> Result<thread_basic_info, kern_return_t> {
        let (mut info, mut count) =
            (MaybeUninit::<thread_basic_info>::zeroed(), libc::THREAD_BASIC_INFO_COUNT);
        // SAFETY: the count is the record's, for which all zeros is a value.
        unsafe {
            let flavor = libc::THREAD_BASIC_INFO as u32;
            self.call(|name| libc::thread_info(name, flavor, info.as_mut_ptr().cast(), &mut count))?;
            Ok(info.assume_init())
        }
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.info(), Err(KERN_TERMINATED | MACH_SEND_INVALID_DEST))
    }

    /// Returns once the thread is on no CPU. A system call that it is in goes on. False if it has ended.
    pub fn suspend(&self) -> bool {
        // SAFETY: the name is that of a thread.
        self.call(|name| unsafe { thread_suspend(name) }).is_ok()
    }

    pub fn resume(&self) {
        // SAFETY: as above.
        _ = self.call(|name| unsafe { thread_resume(name) });
    }

    /// Has the system call that a suspended thread waits in fail with EINTR.
    pub fn interrupt(&self) {
        // SAFETY: as above.
        _ = self.call(|name| unsafe { thread_abort_safely(name) });
    }

    /// The registers of some `flavor`, which take `bytes`.
    pub fn state<const WORDS: usize>(&self, flavor: i32, bytes: usize) -> Option<[usize; WORDS]> {
        let mut words = [0usize; WORDS];
        let mut count = (bytes.min(size_of_val(&words)) / size_of::<u32>()) as u32;
        // SAFETY: there is room for that count.
        self.call(|name| unsafe { thread_get_state(name, flavor, words.as_mut_ptr().cast(), &mut count) })
            .ok()?;
        Some(words)
    }
}

impl Drop for Port {
    fn drop(&mut self) {
        // SAFETY: the right is ours.
        _ = self.call(|name| unsafe { mach_port_deallocate(this_task(), name) });
    }
}

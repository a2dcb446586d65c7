//! The proof that a thread may touch its heap.

use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::atomic::Ordering::Relaxed;

use super::abi::CLR_ABI_VERSION;
use super::records::Thread;
use super::world::Mode;
use crate::report::{Error, Result};

/// The calling thread's record, while that runs in its heap and is in no callback of the collector. It cannot be passed
/// to another thread, and the calls that leave a heap are unsafe.
#[repr(transparent)]
pub struct Running(Thread, PhantomData<*const ()>);

impl Thread {
    #[inline(always)]
    pub fn running(&self) -> Result<&Running> {
        self.if_running().map_or_else(|| Err(self.why_not_running()), Ok)
    }

    #[inline(always)]
    pub fn if_running(&self) -> Option<&Running> {
        let is_running = self.is_callers() && self.mode.get() == Mode::Running && !self.is_in_hook.get();
        // SAFETY: the wrapper is transparent.
        is_running.then(|| unsafe { &*std::ptr::from_ref(self).cast() })
    }

    /// Succeeds if the caller may touch the heap through this record.
    #[inline(always)]
    pub fn check_running(&self) -> Result<()> {
        self.running().map(drop)
    }
}

impl Deref for Running {
    type Target = Thread;

    fn deref(&self) -> &Thread {
        &self.0
    }
}

impl Running {
    /// For the calls of the core that take a host.
    pub fn host(&self) -> &Thread {
        &self.0
    }

    /// Runs `work`, which may collect, with its frames hidden from the scan of the stack.
    #[inline(always)]
    pub fn unscanned<T>(&self, work: impl FnOnce() -> T) -> T {
        self.0.unscanned(work)
    }

    /// Lets a waiting collection run.
    #[inline]
    pub fn poll(&self) {
        self.0.poll();
    }

    /// What the thread has been given to allocate from, and holds no object.
    pub fn unused_bytes(&self) -> usize {
        self.context().remaining() + self.context().padding()
    }

    pub fn check_abi(&self, version: u32) -> Result<()> {
        if version != CLR_ABI_VERSION {
            return Err(Error::InvalidOperation(format!(
                "abiVersion is {version}, but this library has {CLR_ABI_VERSION}; rebuild with its headers"
            )));
        }
        self.abi_checked.set(true);
        Ok(())
    }

    /// Keeps collections from running until as many calls of `allow_collections`.
    pub fn defer_collections(&self) {
        self.deferrals.update(|count| count + 1);
        self.vm.deferrals.fetch_add(1, Relaxed);
    }

    pub fn allow_collections(&self) -> Result<()> {
        let unbalanced = || Error::InvalidOperation("the thread has not deferred collections".into());
        self.deferrals.set(self.deferrals.get().checked_sub(1).ok_or_else(unbalanced)?);
        self.vm.deferrals.fetch_sub(1, Relaxed);
        Ok(())
    }
}

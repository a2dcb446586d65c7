//! Stopping the threads, and the proof of it that the operations of a pause ask for.

use std::marker::PhantomData;

use super::Host;

/// The host's threads go on when it is dropped.
pub struct Pause<'a>(&'a dyn Host);

/// None of the host's threads touches the heap while this lasts. A `Pause` gives one.
#[derive(Clone, Copy)]
pub struct Stopped<'a>(PhantomData<&'a ()>);

impl Stopped<'_> {
    /// For a call from a host that has stopped its threads by itself.
    ///
    /// # Safety
    /// They must stay stopped while this is in use.
    pub unsafe fn assumed() -> Self {
        Self(PhantomData)
    }

    /// For a unit test that has one thread.
    #[cfg(test)]
    pub fn for_test() -> Self {
        Self(PhantomData)
    }
}

impl<'a> Pause<'a> {
    pub fn begin(host: &'a dyn Host) -> Self {
        host.stop_threads();
        Self(host)
    }

    /// `None` if stopping would disturb the threads.
    pub fn begin_if_harmless(host: &'a dyn Host) -> Option<Self> {
        host.try_stop_threads().then(|| Self(host))
    }

    pub fn stopped(&self) -> Stopped<'_> {
        Stopped(PhantomData)
    }
}

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.restart_threads();
    }
}

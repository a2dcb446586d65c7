//! The parts of the interface that Windows has nothing for.

/// Modules are visited without the loader's lock, so its owner may be stopped.
pub mod loader {
    pub fn find_lock() {}

    pub fn is_locked_by(_id: u32) -> bool {
        false
    }

    /// # Safety
    /// It asks nothing here.
    pub unsafe fn reset_lock() {}
}

/// AddressSanitizer leaves local variables on the real stack, unless it is asked to find uses after a return.
pub mod sanitizer {
    #[derive(Clone, Copy)]
    pub enum FakeStack {}

    impl FakeStack {
        pub fn current() -> Option<Self> {
            None
        }

        /// # Safety
        /// It asks nothing here.
        pub unsafe fn frame_at(self, _word: usize) -> Option<std::ops::Range<usize>> {
            match self {}
        }
    }
}

/// A thread's time is counted in ticks that are longer than most pauses, and its waits and page faults not at all.
pub mod usage {
    #[derive(Clone, Copy)]
    pub struct ThreadUsage {
        pub cpu_time: std::time::Duration,
        pub waits: u64,
        pub preemptions: u64,
        pub page_faults: u64,
    }

    impl ThreadUsage {
        pub fn now() -> Option<Self> {
            None
        }
    }
}

//! The library's locks, over loom's threads and memory from malloc.

/// The order of locks is checked for each of a model's threads.
macro_rules! thread_local {
    ($(#[$comment:meta])* static $name:ident: $type:ty = const $value:block;) => {
        std::loom::thread_local!(static $name: $type = $value);
    };
}

#[path = "../../../src/os/cpu/mod.rs"]
pub mod cpu;
#[path = "../../../src/os/rank.rs"]
pub mod rank;
#[path = "../../../src/os/sync.rs"]
mod sync;

pub use sync::*;

/// A second spin would only repeat the first.
pub const fn spins(_usual: u32) -> u32 {
    1
}

pub mod address_space {
    pub fn fair_share() -> usize {
        0
    }
}

pub mod thread {
    /// All threads share a lane of the handle table, which is the harder case.
    pub fn current_handle() -> usize {
        0
    }
}

pub mod memory {
    use std::mem::MaybeUninit;
    use std::ops::Range;

    #[repr(align(64))]
    struct Line([u8; 64]);

    pub fn page_size() -> usize {
        size_of::<Line>()
    }

    pub struct Reservation(Box<[MaybeUninit<Line>]>, usize);

    impl Reservation {
        pub fn new(size: usize) -> Option<Self> {
            let mut lines = Box::new_uninit_slice(size.div_ceil(page_size()));
            let start = lines.as_mut_ptr() as usize;
            Some(Self(lines, start))
        }

        pub fn start(&self) -> usize {
            self.1
        }

        pub fn open(&self, range: Range<usize>) -> bool {
            // SAFETY: nothing is in use before it is opened.
            unsafe { self.discard(range) };
            true
        }

        /// # Safety
        /// Its users must bear that the range turns to zeros.
        pub unsafe fn discard(&self, range: Range<usize>) {
            assert!(self.start() <= range.start && range.end <= self.start() + size_of_val(&*self.0));
            // SAFETY: it lies in the reservation.
            unsafe { (range.start as *mut u8).write_bytes(0, range.len()) };
        }
    }
}

pub mod spawn {
    use std::ffi::CStr;
    use std::loom::thread::{JoinHandle, spawn};

    pub struct OwnThread(Option<JoinHandle<()>>);

    impl OwnThread {
        pub fn spawn(_name: &CStr, _cpus: &[usize], body: impl Fn() + 'static) -> Option<Self> {
            Some(Self(Some(spawn(body))))
        }

        pub fn forget(mut self) {
            self.0 = None;
        }
    }

    impl Drop for OwnThread {
        fn drop(&mut self) {
            self.0.take().into_iter().for_each(|thread| thread.join().unwrap());
        }
    }
}

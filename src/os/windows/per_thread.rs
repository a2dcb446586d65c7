//! The library's own thread-local variables, in the image's TLS section.
//!
//! With MinGW, those of the standard library are allocated at their first use, which a pause may not do. They also
//! change `GetLastError`, and are reset before the destructors of the host's have run. So this macro takes the place of
//! that one in the whole crate. It runs no destructors.

use std::cell::{Cell, UnsafeCell};

use windows_sys::Win32::System::SystemServices::IMAGE_TLS_DIRECTORY64;

use super::teb;

macro_rules! thread_local {
    ($($(#[$comment:meta])* $visibility:vis static $name:ident: $type:ty = const $value:block;)*) => {$(
        $(#[$comment])*
        // The linker sorts it between the C runtime's marks of the section's start and end.
        #[unsafe(link_section = ".tls$")]
        $visibility static $name: $crate::os::per_thread::PerThread<$type> = {
            const fn first_value() -> $type $value
            // SAFETY: it is in that section.
            unsafe { $crate::os::per_thread::PerThread::new(first_value()) }
        };
    )*};
}

// The C runtime defines them, and the loader fills in the index.
unsafe extern "C" {
    static _tls_used: IMAGE_TLS_DIRECTORY64;
    static _tls_index: u32;
}

/// The template, from which the loader makes each thread's copy.
pub struct PerThread<T>(UnsafeCell<T>);

// SAFETY: each thread reaches only its own copy.
unsafe impl<T> Sync for PerThread<T> {}

impl<T> PerThread<T> {
    /// # Safety
    /// It must be the value of a static in the TLS section, and be valid in any number of copies.
    pub const unsafe fn new(value: T) -> Self {
        assert!(!std::mem::needs_drop::<T>() && align_of::<T>() <= size_of::<usize>());
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn with<R>(&'static self, work: impl FnOnce(&T) -> R) -> R {
        // SAFETY: every thread has a copy of the section at that index, for as long as it runs any code.
        work(unsafe {
            let block = (teb::word::<{ teb::TLS_BLOCKS }>() as *const usize).add(_tls_index as usize).read();
            &*((block + (self.0.get().addr() - _tls_used.StartAddressOfRawData as usize)) as *const T)
        })
    }
}

impl<T> PerThread<Cell<T>> {
    #[inline(always)]
    pub fn get(&'static self) -> T
    where
        T: Copy,
    {
        self.with(Cell::get)
    }

    #[inline(always)]
    pub fn set(&'static self, value: T) {
        self.with(|cell| cell.set(value));
    }

    pub fn replace(&'static self, value: T) -> T {
        self.with(|cell| cell.replace(value))
    }

    pub fn take(&'static self) -> T
    where
        T: Default,
    {
        self.with(Cell::take)
    }
}

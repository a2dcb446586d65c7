//! C++ objects with virtual methods, laid out by hand.

use std::ops::Deref;

use super::Gc;

pub const S_OK: i32 = 0;
pub const E_FAIL: i32 = 0x8000_4005_u32 as i32;

/// An entry of a vtable: an `extern "C"` function whose first argument is `This`.
#[repr(transparent)]
pub struct Method(pub *const ());

// SAFETY: it is the address of code.
unsafe impl Sync for Method {}

/// Lists the methods of an interface with their slot numbers, which are checked at compile time.
macro_rules! vtable {
    ($($slot:literal $method:path),* $(,)?) => {{
        let mut expected = 0;
        $(assert!($slot == expected); expected += 1;)*
        let _ = expected;
        [$($crate::coreclr::interface::Method($method as *const ())),*]
    }};
}
pub(super) use vtable;

#[repr(C)]
pub struct Interface {
    vtable: &'static Method,
    gc: &'static Gc,
}

pub type This = &'static Interface;

impl Interface {
    pub fn leak(vtable: &'static [Method], gc: &'static Gc) -> This {
        Box::leak(Box::new(Self { vtable: &vtable[0], gc }))
    }

    pub fn gc(&self) -> &'static Gc {
        self.gc
    }
}

impl Deref for Interface {
    type Target = Gc;

    #[inline(always)]
    fn deref(&self) -> &Gc {
        self.gc
    }
}

// In the C convention a callee may ignore its arguments, so these fit any method with the same result.

pub extern "C" fn nothing() {}

pub extern "C" fn yes() -> bool {
    true
}

pub extern "C" fn no() -> bool {
    false
}

/// Also null, and `S_OK`.
pub extern "C" fn zero() -> usize {
    0
}

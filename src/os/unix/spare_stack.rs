//! A stack of the library's, for work that runs aside.

use std::ffi::c_void;

use crate::os::cpu::call_on;
use crate::os::memory::{Reservation, page_size};
use crate::os::valgrind::KnownStack;

pub struct SpareStack {
    _known: KnownStack,
    _memory: Reservation,
    top: usize,
}

impl SpareStack {
    pub fn new(size: usize) -> Option<Self> {
        let memory = Reservation::new(size)?;
        let usable = memory.start() + page_size()..memory.start() + size;
        let known = memory.open(usable.clone()).then(|| KnownStack::new(&usable))?;
        Some(Self { _known: known, _memory: memory, top: usable.end })
    }

    #[inline(always)]
    pub fn call(&mut self, function: extern "C" fn(*mut c_void), argument: *mut c_void) {
        // SAFETY: the stack is ours, and its top is page-aligned. A panic ends the process in `function`.
        unsafe { call_on(argument, function, self.top) };
    }
}

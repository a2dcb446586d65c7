//! A stack of the library's, for work that runs aside.

use std::ffi::c_void;
use std::ops::Range;

use crate::os::cpu::call_on;
use crate::os::memory::{Reservation, page_size};
use crate::os::valgrind::request;

// The numbers of Valgrind's client requests.
const REGISTER_STACK: usize = 0x1501;
const FORGET_STACK: usize = 0x1502;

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

/// Without this, Valgrind would take a switch to a nearby stack for a huge frame.
struct KnownStack(usize);

impl KnownStack {
    fn new(stack: &Range<usize>) -> Self {
        Self(request(REGISTER_STACK, stack.start, stack.end))
    }
}

impl Drop for KnownStack {
    fn drop(&mut self) {
        request(FORGET_STACK, self.0, 0);
    }
}

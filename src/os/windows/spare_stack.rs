//! A stack of the library's, for work that runs aside.
//!
//! As for a fiber, the thread's environment block describes it while the thread is on it. So stack probes and exceptions
//! work there, and Windows commits more of it whenever its guard page is touched.

use std::arch::naked_asm;
use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;

use windows_sys::Win32::System::Memory::{MEM_COMMIT, PAGE_GUARD, PAGE_READWRITE, VirtualAlloc};

use super::teb::{self, HANDLERS, STACK_BOTTOM, STACK_LIMIT, STACK_TOP};
use crate::os::memory::{Reservation, page_size};

/// A stack that cannot grow ends the process, so a collection must fit in what is committed at once.
pub const FIRST_COMMIT: usize = 256 << 10;

thread_local! {
    /// While the thread is on a spare stack, the bottom and the top of the one that it came from.
    static LEFT: Cell<Option<(usize, usize)>> = const { Cell::new(None) };
}

pub struct SpareStack {
    _memory: Reservation,
    bounds: Bounds,
}

#[repr(C)]
struct Bounds {
    top: usize,
    limit: usize,
    bottom: usize,
}

pub fn host_bounds() -> Range<usize> {
    let (bottom, top) = LEFT.get().unwrap_or_else(|| (teb::word::<STACK_BOTTOM>(), teb::word::<STACK_TOP>()));
    bottom..top
}

impl SpareStack {
    pub fn new(size: usize) -> Option<Self> {
        let (memory, page) = (Reservation::new(size)?, page_size());
        let (bottom, top) = (memory.start(), memory.start() + size);
        let limit = top - FIRST_COMMIT;
        // SAFETY: the page is in the reservation.
        let guard =
            unsafe { VirtualAlloc((limit - page) as _, page, MEM_COMMIT, PAGE_READWRITE | PAGE_GUARD) };
        (!guard.is_null() && memory.open(limit..top))
            .then_some(Self { _memory: memory, bounds: Bounds { top, limit, bottom } })
    }

    #[inline(always)]
    pub fn call(&mut self, function: extern "C" fn(*mut c_void), argument: *mut c_void) {
        let host = host_bounds();
        let outer = LEFT.replace(Some((host.start, host.end)));
        // SAFETY: the stack is ours, and its top is page-aligned. A panic ends the process in `function`.
        unsafe { call_on(argument, function, &mut self.bounds) };
        LEFT.set(outer);
    }
}

/// Calls `function(argument)` on the stack that has these `bounds`, and notes how far that has grown. The directives let
/// a debugger walk back to the caller.
#[unsafe(naked)]
unsafe extern "C" fn call_on(
    argument: *mut c_void,
    function: extern "C" fn(*mut c_void),
    bounds: &mut Bounds,
) {
    naked_asm!(
        ".seh_proc {this}",
        "push rbp; .seh_pushreg rbp",
        "mov rbp, rsp; .seh_setframe rbp, 0",
        ".seh_endprologue",
        "push r8; push qword ptr gs:[{top}]; push qword ptr gs:[{limit}]; push qword ptr gs:[{bottom}]",
        "push qword ptr gs:[{handlers}]; mov qword ptr gs:[{handlers}], -1",
        "mov rax, [r8 + 16]; mov gs:[{bottom}], rax",
        "mov rax, [r8 + 8]; mov gs:[{limit}], rax",
        "mov rax, [r8]; mov gs:[{top}], rax",
        // The callee may keep its arguments in the four words above its return address.
        "lea rsp, [rax - 32]; call rdx",
        "mov r8, [rbp - 8]; mov rax, gs:[{limit}]; mov [r8 + 8], rax",
        "lea rsp, [rbp - 40]; pop qword ptr gs:[{handlers}]",
        "pop qword ptr gs:[{bottom}]; pop qword ptr gs:[{limit}]; pop qword ptr gs:[{top}]",
        "lea rsp, [rbp]; pop rbp; ret",
        ".seh_endproc",
        this = sym call_on,
        handlers = const HANDLERS,
        top = const STACK_TOP,
        limit = const STACK_LIMIT,
        bottom = const STACK_BOTTOM,
    );
}

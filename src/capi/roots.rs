//! Registered roots, and the slow path of root frames.

use std::ffi::c_void;
use std::mem::offset_of;

use super::arguments::{Arg, check_count, required, word_address};
use super::growable::Growable;
use super::slots::{CLR_SLOT_OPEN, ClrSlots, Terms};
use super::status::{ClrStatus, status};
use crate::embed::abi::ClrThread;
use crate::embed::{Role, RootRange, Thread};
use crate::object::{Address, Slot, SlotRun, WORD};
use crate::report::{Error, Result, check_room};

/// Roots of any kind in the host's own memory. Set `size`, and leave zero what you do not need.
#[repr(C)]
pub struct ClrRootRange {
    /// `sizeof(ClrRootRange)`.
    pub size: usize,
    /// Where the slots' offset counts from.
    pub variables: *mut c_void,
    /// All that there is room for.
    pub slots: ClrSlots,
    /// NULL, or the address of a pointer, such as the top of a value stack. Each collection reads it, and takes
    /// only the slots below where it points.
    pub top: *const c_void,
}

// SAFETY: it begins with `size`, and each of its fields may be zero.
unsafe impl Growable for ClrRootRange {
    const FIRST_SIZE: usize = offset_of!(Self, top) + WORD;
}

/// # Safety
/// The range must stay valid until it is removed.
unsafe fn add(thread: &Thread, variables: *mut c_void, range: RootRange) -> Result<()> {
    let start = word_address(variables, "variables")?;
    for (name, address) in [("variables", Some(start)), ("range->top", range.top.map(Slot::address))] {
        if let Some(address) = address.filter(|&address| thread.heap().space.contains(address)) {
            return Err(Error::Argument(format!("{name} is {address:?}, which lies in the heap")));
        }
    }
    check_room(0)?;
    // SAFETY: the caller's promise.
    unsafe { thread.vm.roots.add(start, range) }
}

/// Makes `count` references in a row roots of the thread's heap: globals, or memory from malloc. Stores into them
/// need no barrier. Registering the same address again replaces its count. Never collects.
///
/// Fails with CLR_ARGUMENT if they are misaligned or lie in the heap, and with CLR_ARGUMENT_OUT_OF_RANGE for a
/// count that no memory holds.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrAddRoots(
    thread: Arg<*mut ClrThread>,
    variables: *mut c_void,
    count: usize,
) -> ClrStatus {
    let range = RootRange { slots: SlotRun::references(0, count), role: Role::Exact, top: None };
    // SAFETY: the C API's contract: the variables stay valid until they are removed.
    status(|| unsafe {
        check_count::<usize>(count, "variables")?;
        add(thread.running()?, variables, range)
    })
}

/// The general form of `ClrAddRoots`. The struct is copied. Never collects.
///
/// Fails with CLR_ARGUMENT also for a count of 0, for slots that cannot be used, and for a top that lies in the
/// heap.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrAddRootRange(
    thread: Arg<*mut ClrThread>,
    range: Arg<*const ClrRootRange>,
) -> ClrStatus {
    // SAFETY: the C API's contract: the variables and their top stay valid until they are removed.
    status(|| unsafe {
        let (thread, ClrRootRange { variables, slots, top, .. }) =
            (thread.running()?, range.read_struct("range")?);
        let top = (!top.is_null()).then(|| word_address(top, "range->top")).transpose()?;
        let (is_open, slots) =
            (slots.kind & CLR_SLOT_OPEN != 0, ClrSlots { kind: slots.kind & !CLR_SLOT_OPEN, ..slots });
        let terms =
            Terms { may_be_conservative: true, has_wide_values: thread.heap().traits.encoding.is_wide() };
        let run = slots.check_aligned().and(slots.to_nonempty_run(terms, || None))?;
        check_count::<u8>(run.count.saturating_mul(run.stride), "range->slots")?;
        let role = match (is_open, slots.is_conservative()) {
            (false, false) => Role::Exact,
            (false, true) => Role::Conservative,
            (true, false) if run.is_strong() => Role::Open,
            _ => return Err(Error::Argument("range->slots are open, but not exact and strong".into())),
        };
        let range = RootRange { slots: run, role, top: top.map(|top| Slot::at(top)) };
        add(thread, variables, range)
    })
}

/// Undoes `ClrAddRoots` or `ClrAddRootRange`. Never collects.
///
/// Fails with CLR_ARGUMENT if no registered roots start at `variables`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrRemoveRoots(thread: Arg<*mut ClrThread>, variables: *mut c_void) -> ClrStatus {
    status(|| thread.running()?.vm.roots.remove(Address::of(variables)))
}

/// Leaves the `size` bytes at `start` out of the scan of global and thread-local variables in the thread's heap: a weak
/// table, or a big array of numbers. Roots that are registered there still count. Giving the same address again
/// replaces its size, and a size of 0 undoes the call. Never collects.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a size that no memory holds.
#[unsafe(no_mangle)]
pub extern "C" fn ClrExcludeRoots(
    thread: Arg<*mut ClrThread>,
    start: *const c_void,
    size: usize,
) -> ClrStatus {
    status(|| {
        let thread = thread.running()?;
        let start = required(Some(start.addr()).filter(|&start| start != 0), "start")?;
        check_count::<u8>(size, "start")?;
        thread.vm.globals.exclude(start..start.saturating_add(size))
    })
}

/// The slow path of `ClrPushRoot`: grows the stack and pushes. If there is no memory for that, no collection runs
/// until the root is popped. Never collects.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrPushRootSlow(thread: Arg<*mut ClrThread>, entry: usize) {
    // SAFETY: only its own thread uses a record, and the host keeps a variable valid until it is popped.
    status(|| thread.attached().map(|thread| unsafe { thread.push_root(entry) }));
}

//! Running heavy work aside: on a stack of the library's, and where the thread cannot be cancelled.
//!
//! A host's fiber may have only a few KiB left, and a thread that is cancelled in one of our system calls would end
//! with the heap's locks and the host's held. The stacks are shared, so their number follows the threads that are
//! aside at one time.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::spare_stack::SpareStack;
use super::thread::uncancelled;

/// The host's callbacks run here too, so it is what a thread usually gets.
const STACK_SIZE: usize = 8 << 20;

/// Taking acquires and putting back releases. There is no lock, so a fork may come at any time.
static SPARE: [AtomicPtr<SpareStack>; 4] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 4];

thread_local! {
    /// While the thread is aside, an address in the stack that it came from.
    static ORIGIN: Cell<Option<usize>> = const { Cell::new(None) };
}

fn take_stack() -> Option<Box<SpareStack>> {
    #[cold]
    fn new() -> Option<Box<SpareStack>> {
        SpareStack::new(STACK_SIZE).map(Box::new)
    }
    let mut spares = SPARE.iter().map(|place| place.swap(std::ptr::null_mut(), Acquire));
    // SAFETY: it comes from `put_back`, and the swap has made it ours alone.
    spares.find(|it| !it.is_null()).map(|it| unsafe { Box::from_raw(it) }).or_else(new)
}

fn put_back(stack: Box<SpareStack>) {
    let own = Box::into_raw(stack);
    if SPARE.iter().all(|place| place.compare_exchange(std::ptr::null_mut(), own, AcqRel, Relaxed).is_err()) {
        // SAFETY: no place has taken it.
        drop(unsafe { Box::from_raw(own) });
    }
}

/// About where the calling thread is, or was, in the stack that its host gave it.
pub fn host_stack_pointer() -> usize {
    let here = 0u8;
    ORIGIN.get().unwrap_or((&raw const here).addr())
}

/// The thread must not leave a heap in `work`, since that records where its stack ends.
#[inline]
pub fn aside<T>(work: impl FnOnce() -> T) -> T {
    let (mut work, mut result) = (Some(work), None);
    run_aside(&mut || result = work.take().map(|work| work()));
    result.expect("the work has run")
}

#[inline(never)]
fn run_aside(mut work: &mut dyn FnMut()) {
    extern "C" fn start(work: *mut c_void) {
        // SAFETY: it is the pointer given below, whose frame is waiting.
        unsafe { (*work.cast::<&mut dyn FnMut()>())() }
    }
    if ORIGIN.get().is_some() {
        return work();
    }
    ORIGIN.set(Some(host_stack_pointer()));
    uncancelled(|| match take_stack() {
        Some(mut stack) => {
            stack.call(start, (&raw mut work).cast());
            put_back(stack);
        }
        // A collection cannot fail, and most stacks are big enough.
        None => work(),
    });
    ORIGIN.set(None);
}

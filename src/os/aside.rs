//! Running heavy work aside: on a stack of the library's, and where the thread cannot be cancelled.
//!
//! A host's fiber may have only a few KiB left, and a thread that is cancelled in one of our system calls would end
//! with the heap's locks and the host's held. The stacks are shared, so their number follows the threads that are
//! aside at one time.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use super::cpu::call_on;
use super::memory::{Reservation, page_size};
use super::thread::uncancelled;
use super::valgrind::KnownStack;

/// The host's callbacks run here too, so it is what a thread usually gets.
const STACK_SIZE: usize = 8 << 20;

/// Taking acquires and putting back releases. There is no lock, so a fork may come at any time.
static SPARE: [AtomicPtr<SpareStack>; 4] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 4];

thread_local! {
    /// While the thread is aside, an address in the stack that it came from.
    static ORIGIN: Cell<Option<usize>> = const { Cell::new(None) };
}

struct SpareStack {
    _known: KnownStack,
    _memory: Reservation,
    top: usize,
}

impl SpareStack {
    fn take() -> Option<Box<Self>> {
        let mut spares = SPARE.iter().map(|place| place.swap(std::ptr::null_mut(), Acquire));
        // SAFETY: it comes from `put_back`, and the swap has made it ours alone.
        spares.find(|it| !it.is_null()).map(|it| unsafe { Box::from_raw(it) }).or_else(Self::new)
    }

    #[cold]
    fn new() -> Option<Box<Self>> {
        let memory = Reservation::new(STACK_SIZE)?;
        let usable = memory.start() + page_size()..memory.start() + STACK_SIZE;
        let known = memory.open(usable.clone()).then(|| KnownStack::new(&usable))?;
        Some(Box::new(Self { _known: known, _memory: memory, top: usable.end }))
    }

    fn put_back(self: Box<Self>) {
        let own = Box::into_raw(self);
        if SPARE
            .iter()
            .all(|place| place.compare_exchange(std::ptr::null_mut(), own, AcqRel, Relaxed).is_err())
        {
            // SAFETY: no place has taken it.
            drop(unsafe { Box::from_raw(own) });
        }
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
    uncancelled(|| match SpareStack::take() {
        Some(stack) => {
            // SAFETY: the stack is ours, and its top is page-aligned. A panic ends the process in `start`.
            unsafe { call_on((&raw mut work).cast(), start, stack.top) };
            stack.put_back();
        }
        // A collection cannot fail, and most stacks are big enough.
        None => work(),
    });
    ORIGIN.set(None);
}

//! The lock that the dynamic loader holds while its list of modules is read or changed.
//!
//! Reading globals takes that lock, so a collection must not stop its owner, and the child of a fork must not inherit it
//! from a thread that is gone. glibc has no call for either. It is a recursive mutex among the loader's own variables,
//! and is recognised there by how it changes when it is taken twice. If none is found, these calls do nothing.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicPtr};

use crate::os::image::{MAY_BE_TORN, for_each_module};
use crate::os::thread::current_id;

/// The start of glibc's `pthread_mutex_t`. What follows depends on the word size, and may be left as it is.
#[repr(C)]
struct RecursiveMutex {
    state: AtomicI32,
    count: AtomicI32,
    owner: AtomicI32,
}

/// Those who need it are ordered after `find_lock` by the start of a heap, so relaxed order serves.
static LOCK: AtomicPtr<RecursiveMutex> = AtomicPtr::new(std::ptr::null_mut());

fn the_lock() -> Option<&'static RecursiveMutex> {
    // SAFETY: the loader is never unloaded.
    unsafe { LOCK.load(Relaxed).as_ref() }
}

pub fn find_lock() {
    if the_lock().is_some() {
        return;
    }
    let id = current_id();
    // The kernel says where the loader is only if that is not itself the program that was started.
    for_each_module(|module| {
        for data in module.data().filter(|_| module.exports()(b"_dl_debug_state")) {
            let step = align_of::<libc::pthread_mutex_t>();
            for address in
                (data.start.next_multiple_of(step)..data.end - size_of::<RecursiveMutex>()).step_by(step)
            {
                // SAFETY: it is aligned, and lies in the loader's data.
                let mutex = unsafe { &*(address as *const RecursiveMutex) };
                if mutex.owner.load(Relaxed) == id {
                    let count = mutex.count.load(Relaxed);
                    for_each_module(|_| {
                        if mutex.count.load(Relaxed) == count.wrapping_add(1) {
                            LOCK.store(address as *mut _, Relaxed);
                        }
                    });
                }
            }
        }
    });
}

/// Final for the calling thread, and for one that is stopped.
pub fn is_locked_by(id: i32) -> bool {
    the_lock().is_some_and(|lock| lock.owner.load(Relaxed) == id)
}

/// For the child of a fork, where any owner is gone or has another id. glibc does the same for its other locks.
///
/// # Safety
/// The process must have no other thread.
pub unsafe fn reset_lock() {
    if let Some(RecursiveMutex { state, count, owner }) = the_lock() {
        MAY_BE_TORN.fetch_or(state.load(Relaxed) != 0, Relaxed);
        [state, count, owner].iter().for_each(|field| field.store(0, Relaxed));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_is_found_and_names_its_owner() {
        find_lock();
        for_each_module(|_| assert!(is_locked_by(current_id())));
        assert!(!is_locked_by(current_id()));
    }
}

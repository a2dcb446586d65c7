//! What rests on the insides of musl, from 1.2.2 on. Each item means what its namesake for glibc does.

// musl runs none of the host's code under its loader's lock, and `fork` takes that lock itself. The rest is the trial's job.
#[path = "../../absent/loader.rs"]
pub mod loader;
pub mod locals;

use std::ptr::null_mut;

use super::image::for_each_module;
use super::thread::current_id;

/// musl's own locks have no owner, and no call keeps one. So a thread is first held on trial, while another passes
/// through those that a pause needs, or also a fork. If it has one, it runs on when the trial's time is up.
pub const TRIAL: Option<fn(bool) -> bool> = Some(pass_through_locks);

unsafe extern "C" {
    fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> libc::c_int;
}

/// False if it could not get to all.
fn pass_through_locks(is_for_fork: bool) -> bool {
    for_each_module(|_| {});
    // Whoever starts a thread keeps `dlopen` waiting, which then has the loader's lock.
    // SAFETY: all zeros is a valid record, and changes nothing, since the default sizes only ever grow.
    unsafe { pthread_setattr_default_np(&std::mem::zeroed()) };
    !is_for_fork || pass_through_those_of_fork()
}

/// Those that are kept across a call that may block: syslog's, and those of malloc and the list of stdio's streams.
fn pass_through_those_of_fork() -> bool {
    // SAFETY: a mask of zero changes nothing, and the stream has a buffer of its own.
    unsafe {
        libc::setlogmask(0);
        let stream = libc::fmemopen(null_mut(), 1, c"r+".as_ptr());
        !stream.is_null() && libc::fclose(stream) == 0
    }
}

/// The trial does this job.
pub fn keeping_locks_of_fork(work: impl FnOnce()) {
    work();
}

/// musl does that once, at the first cancellation. A descriptor of zeros passes for a thread that has ended.
pub fn install_own_handler() {
    let mut ended = [0usize; 128];
    // SAFETY: it is bigger than a descriptor, in which musl sets a flag, takes a lock and finds no thread to signal.
    unsafe { libc::pthread_cancel(ended.as_mut_ptr().cast()) };
}

/// musl keeps a mutex on its owner's list in the child of a fork, but under the id that the owner had in the parent.
///
/// # Safety
/// The caller must be the only thread, and have held the mutex when it forked.
pub unsafe fn unlist_inherited(mutex: *mut libc::pthread_mutex_t) {
    // SAFETY: the owner's id follows the kind of mutex.
    unsafe {
        mutex.cast::<i32>().add(1).write(current_id());
        libc::pthread_mutex_unlock(mutex);
    }
}

//! What rests on the insides of glibc.

pub mod loader;
pub mod locals;

/// glibc's locks that matter can be held or asked for their owner, so a thread needs no trial before it is held.
pub const TRIAL: Option<fn(bool) -> bool> = None;

unsafe extern "C" {
    safe fn _IO_list_lock();
    safe fn _IO_list_unlock();
}

/// Runs `work` while no other thread has the lock on the list of stdio's streams, which `fork` needs.
pub fn keeping_locks_of_fork(work: impl FnOnce()) {
    _IO_list_lock();
    work();
    _IO_list_unlock();
}

/// Has the C library install its handler of the signal. glibc has by the time that a process has two threads.
pub fn install_own_handler() {}

/// glibc empties the list of robust mutexes in the child of a fork.
pub unsafe fn unlist_inherited(_: *mut libc::pthread_mutex_t) {}

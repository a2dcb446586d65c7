//! The handlers of a fork. The host's own may wait for its threads, so ours must run inside them, and are installed when
//! the library is loaded. If the host's are older still, `freeze` lets the heaps go on whenever they call it.

use super::current::check_outside_collector;
use super::presence::renew_own;
use super::{freeze, hosts, registry};
use crate::os;

os::at_load!(pub(super) static AT_LOAD = install_handlers);

extern "C" fn install_handlers() {
    // Ours use malloc, and one that has handlers of its own installs them at its first call.
    drop(std::hint::black_box(Box::new(0u8)));
    os::thread::at_fork(before_fork, after_fork, after_fork);
    hosts::admit_first();
}

extern "C" fn before_fork() {
    // A callback of the collector can only mean to exec, and would wait for its own collection.
    if check_outside_collector().is_ok() {
        // SAFETY: it asks for no more than that.
        unsafe { freeze::begin(start_child) };
    }
}

extern "C" fn after_fork() {
    os::thread::keeping_errno(freeze::end);
}

/// # Safety
/// Only for the child of a fork, before it has started a thread.
unsafe fn start_child() {
    // SAFETY: the caller's promise.
    unsafe {
        os::loader::reset_lock();
        renew_own();
    }
    hosts::admit_first();
    for vm in registry::listed() {
        vm.heap.forget_threads();
        // SAFETY: this is the only thread, and it is not allocating.
        unsafe { vm.heap.space.free_blank_runs() };
        vm.heap.space.forget_fetch();
        vm.heap.space.inherit_old_regions();
        vm.remove_threads(|thread| !thread.presence.is_own());
    }
}

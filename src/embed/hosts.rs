//! The host's threads, as they come and go. A process ends with its last thread, so when the last of them that has to
//! do with the library ends, the heaps' own threads must too.

use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::current::detach;
use super::freeze::in_library;
use super::presence::own_records;
use super::records::{Thread, Vm};
use super::registry;
use super::stack::Stack;
use super::standing::{self, HOST_COUNT, STANDING, Standing};
use crate::os::aside::aside;
use crate::os::locals;
use crate::os::thread::ExitHook;

/// Until then the count cannot fall to zero. Only a hint, so relaxed order serves.
static FIRST_HAS_ENDED: AtomicBool = AtomicBool::new(false);
static EXIT_HOOK: ExitHook = ExitHook::new(at_exit);
static FIRST_EXIT_HOOK: ExitHook = ExitHook::new(at_exit_unless_attached);

fn admit_through(hook: &'static ExitHook) -> bool {
    let is_armed = standing::own() == Standing::Ours || hook.arm();
    if is_armed && standing::own() == Standing::Stranger {
        STANDING.set(Standing::Host);
        HOST_COUNT.fetch_add(1, Relaxed);
    }
    is_armed
}

/// For a thread that is about to attach. False if there is no room to note its exit.
pub(super) fn admit() -> bool {
    admit_through(&EXIT_HOOK)
}

/// For the thread that loads the library or is left by a fork, which may never attach but outlive those that do.
pub(super) fn admit_first() {
    HOST_COUNT.store(usize::from(standing::own() == Standing::Host), Relaxed);
    admit_through(&FIRST_EXIT_HOOK);
}

extern "C" fn at_exit_unless_attached(_: *mut c_void) {
    FIRST_HAS_ENDED.store(true, Relaxed);
    if in_library(own_records).is_empty() {
        at_exit(std::ptr::null_mut());
    }
}

/// The destructors of the host's keys come later, and may use what the thread's variables and those keys refer to. So a
/// heap that scans them keeps the thread, in native mode, until the next round, or where there is none until it has ended.
extern "C" fn at_exit(_: *mut c_void) {
    in_library(|| {
        let records = own_records();
        // All first, since each detachment may wait for a collection while another heap runs one too.
        records.iter().for_each(|thread| thread.forget_root_frames());
        records.iter().for_each(|thread| thread.presence.is_counted.store(false, Relaxed));
        let is_first_round = STANDING.replace(Standing::Ending) == Standing::Host;
        // A destructor is given its value after the key has lost it.
        let key_values = std::hint::black_box(locals::key_values());
        records.iter().for_each(|thread| thread.is_in_exit_hook.set(true));
        for thread in &records {
            if is_first_round && thread.is_on_scanned_own_stack() && EXIT_HOOK.arm() {
                thread.stack.iter().for_each(Stack::expect_to_vanish);
                thread.park();
                forget_ended(&thread.vm);
            } else {
                // It fails only for a thread that exits inside a callback of the collector, which nothing can mend.
                // SAFETY: the calls that the thread was in will never go on.
                _ = unsafe { detach(thread) };
            }
        }
        records.into_iter().for_each(|thread| thread.is_in_exit_hook.set(false));
        std::hint::black_box(&key_values);
        for vm in FIRST_HAS_ENDED.load(Relaxed).then(registry::listed).unwrap_or_default() {
            vm.world.for_each_thread(|thread| thread.presence.discount_if_ended());
        }
        let counted = usize::from(is_first_round);
        if HOST_COUNT.fetch_sub(counted, Relaxed) == counted {
            aside(|| registry::listed().iter().for_each(|vm| vm.heap.dismiss_threads()));
        }
    });
}

/// Otherwise parked threads would pile up in a heap that never collects. They hold nothing but their variables.
fn forget_ended(vm: &Vm) {
    while let Some(thread) =
        vm.world.find_thread(|it: &Thread| it.is_parked() && it.presence.life.has_ended())
    {
        vm.world.remove(&thread);
    }
}

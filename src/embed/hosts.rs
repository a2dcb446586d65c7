//! The host's threads, as they come and go. A process ends with its last thread, so when the last of them that has to
//! do with the library ends, the heaps' own threads must too.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::presence::{Presence, in_library, own_records};
use super::{detach, heaps};
use crate::os::aside::aside;
use crate::os::locals;
use crate::os::thread::ExitHook;

/// The threads that have loaded the library or attached, and have not ended. A plain count.
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// Until then the count cannot fall to zero. Only a hint, so relaxed order serves.
static FIRST_HAS_ENDED: AtomicBool = AtomicBool::new(false);
static EXIT_HOOK: ExitHook = ExitHook::new(at_exit);
static FIRST_EXIT_HOOK: ExitHook = ExitHook::new(at_exit_unless_attached);

thread_local! {
    static STANDING: Cell<Standing> = const { Cell::new(Standing::Stranger) };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Standing {
    Stranger,
    Host,
    /// It is in the destructors of its keys, and may get no further call of the exit hook.
    Ending,
    /// One of the library's threads.
    Ours,
}

pub(super) fn standing() -> Standing {
    STANDING.get()
}

pub(super) fn declare_ours() {
    STANDING.set(Standing::Ours);
}

fn admit_through(hook: &ExitHook) -> bool {
    let is_armed = standing() == Standing::Ours || hook.arm();
    if is_armed && standing() == Standing::Stranger {
        STANDING.set(Standing::Host);
        COUNT.fetch_add(1, Relaxed);
    }
    is_armed
}

/// For a thread that is about to attach. False if there is no room to note its exit.
pub(super) fn admit() -> bool {
    admit_through(&EXIT_HOOK)
}

/// For the thread that loads the library or is left by a fork, which may never attach but outlive those that do.
pub(super) fn admit_first() {
    COUNT.store(usize::from(standing() == Standing::Host), Relaxed);
    admit_through(&FIRST_EXIT_HOOK);
}

/// For a thread that first attached in the last round of its destructors, and so got no call of the exit hook.
pub(super) fn discount_if_ended(presence: &Presence) {
    if presence.life.has_ended() && presence.is_counted.swap(false, Relaxed) {
        COUNT.fetch_sub(1, Relaxed);
    }
}

extern "C" fn at_exit_unless_attached(_: *mut c_void) {
    FIRST_HAS_ENDED.store(true, Relaxed);
    if in_library(own_records).is_empty() {
        at_exit(std::ptr::null_mut());
    }
}

/// The destructors of the host's keys come later, and may use what the thread's variables and those keys refer to. So a
/// heap that scans them keeps the thread, in native mode, until the next round.
extern "C" fn at_exit(_: *mut c_void) {
    in_library(|| {
        let records = own_records();
        // All first, since each detachment may wait for a collection while another heap runs one too.
        records.iter().for_each(|thread| thread.forget_root_frames());
        records.iter().for_each(|thread| thread.presence.is_counted.store(false, Relaxed));
        let is_first_round = STANDING.replace(Standing::Ending) == Standing::Host;
        // A destructor is given its value after the key has lost it.
        let key_values = std::hint::black_box(locals::key_values());
        for thread in records {
            if is_first_round && thread.is_on_scanned_own_stack() && EXIT_HOOK.arm() {
                thread.park();
            } else {
                // It fails only for a thread that exits inside a callback of the collector, which nothing can mend.
                _ = detach(&thread);
            }
        }
        std::hint::black_box(&key_values);
        for vm in FIRST_HAS_ENDED.load(Relaxed).then(heaps::listed).unwrap_or_default() {
            vm.world.for_each_thread(|thread| discount_if_ended(&thread.presence));
        }
        let counted = usize::from(is_first_round);
        if COUNT.fetch_sub(counted, Relaxed) == counted {
            aside(|| heaps::listed().iter().for_each(|vm| vm.heap.dismiss_threads()));
        }
    });
}

//! Completing the profile and the timeline when the process exits, since the runtime does not shut its collector down.

use std::sync::OnceLock;

use super::Gc;
use crate::os;

pub(super) fn write_at_exit(gc: &'static Gc) {
    static PROFILED: OnceLock<&Gc> = OnceLock::new();
    extern "C" fn write() {
        PROFILED.get().into_iter().for_each(|&gc| gc.heap.finish_outputs(Some(gc)));
    }
    if gc.heap.has_unfinished_reports() && PROFILED.set(gc).is_ok() {
        os::thread::at_exit(write);
    }
}

//! The runtime stops its threads itself, but keeps the flag and the event that they wait on in the collector.

use std::sync::Condvar;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use super::interface::This;
use crate::os::{Lock, lock, rank};

#[derive(Default)]
pub struct Suspension {
    /// Sequentially consistent, because the runtime orders it against flags of its own.
    in_progress: AtomicBool,
    holds_threads: Lock<bool, { rank::SUSPENSION }>,
    released: Condvar,
}

pub extern "C" fn is_in_progress(gc: This) -> bool {
    gc.suspension.in_progress.load(SeqCst)
}

pub extern "C" fn set_in_progress(gc: This, in_progress: bool) {
    gc.suspension.in_progress.store(in_progress, SeqCst);
}

pub extern "C" fn hold_threads(gc: This) {
    *lock(&gc.suspension.holds_threads) = true;
}

pub extern "C" fn release_threads(gc: This) {
    *lock(&gc.suspension.holds_threads) = false;
    gc.suspension.released.notify_all();
}

pub extern "C" fn wait_for_release(gc: This) -> u32 {
    if is_in_progress(gc) {
        drop(lock(&gc.suspension.holds_threads).wait_while(&gc.suspension.released, |held| *held));
    }
    0
}

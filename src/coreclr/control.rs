//! How a program steers the collector: collections, modes and notifications.

use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::interface::This;
use super::trigger::Trigger;
use crate::heap::{CollectMode, LatencyMode, LohCompaction};
use crate::host::Host;
use crate::space::Generation;

const NON_BLOCKING: i32 = 1;
const OPTIMIZED: i32 = 4;
const COMPACTING: i32 = 8;
const AGGRESSIVE: i32 = 16;

/// `ERROR_TIMEOUT`, as an HRESULT.
const TIMED_OUT: i32 = 0x8007_05B4_u32 as i32;
const NEVER_VETOED: &str = "the runtime vetoes no collection";

/// A negative generation means all of them.
pub extern "C" fn collect(gc: This, generation: i32, low_memory: bool, mode: i32) -> i32 {
    let generation = usize::try_from(generation).map_or(Generation::OLD, Generation::from_number);
    if mode & OPTIMIZED != 0 && !gc.heap.is_due(generation) {
        return 0;
    }
    let (trigger, mode) = match mode {
        _ if low_memory => (Trigger::LowMemory, CollectMode::Aggressive),
        _ if mode & AGGRESSIVE != 0 => (Trigger::InducedAggressive, CollectMode::Aggressive),
        _ if mode & COMPACTING != 0 => (Trigger::InducedCompacting, CollectMode::Compacting),
        _ if mode & NON_BLOCKING != 0 => (Trigger::InducedInBackground, CollectMode::Background),
        _ => (Trigger::Induced, CollectMode::Blocking),
    };
    let collected = trigger.run(|| match mode {
        CollectMode::Background
            if generation == Generation::OLD && gc.heap.latency_mode() != LatencyMode::Batch =>
        {
            gc.heap.collect_beside(gc.gc())
        }
        CollectMode::Background => gc.heap.collect(gc.gc(), generation, CollectMode::Blocking),
        _ => gc.heap.collect(gc.gc(), generation, mode),
    });
    collected.expect(NEVER_VETOED);
    0
}

/// The runtime takes one off its count of full collections while this holds, and frees unloaded types by the result.
pub extern "C" fn is_in_cycle(gc: This) -> bool {
    gc.journal.has_cycle()
}

// A profiler that attaches to follow objects has the runtime call the next five.

/// It may ask in a pause too, so this does not take the heap's lock.
pub extern "C" fn allows_cycles(gc: This) -> bool {
    gc.heap.settings().concurrent && !gc.forbids_cycles.load(Relaxed)
}

pub extern "C" fn allow_cycles(gc: This) {
    gc.forbids_cycles.store(false, Relaxed);
    gc.heap.allow_cycles(true);
}

pub extern "C" fn forbid_cycles(gc: This) {
    gc.forbids_cycles.store(true, Relaxed);
    gc.heap.allow_cycles(false);
}

pub extern "C" fn await_cycle(gc: This) {
    await_cycle_for(gc, -1);
}

/// No pause waits for the thread that calls this, so it must not mark.
pub extern "C" fn await_cycle_for(gc: This, milliseconds: i32) -> i32 {
    let started = Instant::now();
    while is_in_cycle(gc) {
        if timeout(milliseconds).is_some_and(|timeout| started.elapsed() >= timeout) {
            return TIMED_OUT;
        } else if gc.heap.hurry_cycle() {
            gc.blocking(&mut || std::thread::sleep(Duration::from_millis(1)));
        } else {
            gc.heap.collect(gc.gc(), Generation::OLD, CollectMode::Blocking).expect(NEVER_VETOED);
        }
    }
    0
}

pub extern "C" fn latency_mode(gc: This) -> i32 {
    gc.heap.latency_mode() as i32
}

/// Returns 1 inside a no-GC region. The runtime has checked the number.
pub extern "C" fn set_latency_mode(gc: This, mode: i32) -> i32 {
    // The stock collector passes over these two, and programs that set them count on full collections all the same.
    let mode = LatencyMode::from_number(mode.into()).map(|mode| match mode {
        LatencyMode::LowLatency if gc.heap.settings().server => gc.heap.latency_mode(),
        LatencyMode::SustainedLowLatency if !gc.heap.settings().concurrent => gc.heap.latency_mode(),
        mode => mode,
    });
    mode.is_none_or(|mode| gc.heap.set_latency_mode(mode).is_err()).into()
}

pub extern "C" fn loh_compaction_mode(gc: This) -> i32 {
    gc.heap.loh_compaction() as i32
}

pub extern "C" fn set_loh_compaction_mode(gc: This, mode: i32) {
    let is_once = mode == LohCompaction::CompactOnce as i32;
    gc.heap.set_loh_compaction(if is_once { LohCompaction::CompactOnce } else { LohCompaction::Default });
}

pub extern "C" fn register_for_notification(gc: This, old_percent: u32, large_percent: u32) -> bool {
    gc.heap.register_for_full_gc_notification(old_percent as usize, large_percent as usize).is_ok()
}

pub extern "C" fn cancel_notification(gc: This) -> bool {
    gc.heap.cancel_full_gc_notification();
    true
}

pub extern "C" fn wait_for_approach(gc: This, milliseconds: i32) -> i32 {
    gc.heap.wait_for_full_gc_approach(gc.gc(), timeout(milliseconds)) as i32
}

pub extern "C" fn wait_for_completion(gc: This, milliseconds: i32) -> i32 {
    gc.heap.wait_for_full_gc_complete(gc.gc(), timeout(milliseconds)) as i32
}

/// A negative one is infinite.
fn timeout(milliseconds: i32) -> Option<Duration> {
    milliseconds.try_into().ok().map(Duration::from_millis)
}

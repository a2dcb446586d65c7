//! The heap's figures, in the runtime's units.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::interface::This;
use super::journal::{Manner, Record};
use super::runtime::MAX_GENERATION;
use crate::heap::CollectionKind;
use crate::space::REGION_SIZE;

/// Those of `TimeSpan`.
fn ticks(duration: Duration) -> u64 {
    (duration.as_nanos() / 100) as u64
}

pub extern "C" fn max_generation() -> i32 {
    MAX_GENERATION
}

pub extern "C" fn segment_size() -> usize {
    REGION_SIZE
}

/// `GetGcCount`.
pub extern "C" fn pauses(gc: This) -> u32 {
    gc.heap.statistics.collections(0) as u32
}

/// With `special`, only background collections count.
pub extern "C" fn collections_of(gc: This, generation: u32, special: i32) -> i32 {
    if special != 0 {
        gc.heap.statistics.cycles() as i32
    } else {
        gc.journal.count(generation as usize) as i32
    }
}

pub extern "C" fn bytes_in_use(gc: This) -> usize {
    gc.heap.statistics.bytes_in_use(&gc.heap.space)
}

/// The runtime subtracts what dead threads did not use, and for a precise figure what live ones have not.
pub extern "C" fn allocated_bytes(gc: This) -> u64 {
    gc.heap.statistics.granted_bytes() + gc.unused_by_dead_threads.load(Relaxed) as u64
}

pub extern "C" fn total_pause(gc: This) -> u64 {
    ticks(gc.heap.statistics.total_pause())
}

pub extern "C" fn last_pause_percent(gc: This) -> u32 {
    gc.journal.pause_percent()
}

pub extern "C" fn last_generation_size(gc: This, generation: u32) -> usize {
    let last = gc.heap.statistics.last(CollectionKind::Any);
    last.after.get(generation as usize).map_or(0, |usage| usage.occupied)
}

pub extern "C" fn generation_budget(gc: This, generation: i32) -> usize {
    let (young, old) = gc.heap.budgets();
    if generation < MAX_GENERATION { young } else { old }
}

pub extern "C" fn memory_load(gc: This) -> u32 {
    gc.heap.memory_load().percent()
}

// `GC.AddMemoryPressure` spaces its collections with the next three, which are in milliseconds.

pub extern "C" fn now(gc: This) -> usize {
    gc.heap.statistics.age().as_millis() as usize
}

pub extern "C" fn last_start(gc: This, generation: u32) -> usize {
    gc.journal.times(generation as usize).0.as_millis() as usize
}

pub extern "C" fn last_duration(gc: This, generation: u32) -> usize {
    gc.journal.times(generation as usize).1.as_millis() as usize
}

/// `GC.GetGCMemoryInfo`.
pub extern "C" fn memory_info(
    gc: This,
    high_load_threshold: &mut u64,
    available: &mut u64,
    load: &mut u64,
    heap_size: &mut usize,
    fragmentation: &mut usize,
    committed: &mut usize,
    promoted: &mut usize,
    pinned: &mut usize,
    finalizable: &mut usize,
    index: &mut u64,
    generation: &mut u32,
    pause_share: &mut u32,
    compacted: &mut bool,
    concurrent: &mut bool,
    generations: &mut [[usize; 4]; 5],
    pauses: &mut [u64; 2],
    kind: i32,
) {
    let record = gc.journal.last(match kind {
        1 => CollectionKind::Young,
        2 => CollectionKind::FullBlocking,
        3 => CollectionKind::Background,
        _ => CollectionKind::Any,
    });
    let Record { entry, info: mut last, .. } = record;
    *concurrent = entry.manner == Manner::Background;
    if *concurrent {
        // The sweep has shown since what the cycle has left.
        let swept = gc.heap.statistics.last(CollectionKind::Background);
        last.after = if swept.index == last.index { swept.after } else { last.after };
    }
    let bounds = gc.heap.memory_bounds();
    (*high_load_threshold, *available, *load) = (bounds.high_threshold, bounds.available, last.load.in_use);
    (*heap_size, *fragmentation, *committed) = (last.heap_size(), last.fragmentation(), last.committed);
    (*promoted, *pinned) = (record.survived, last.outcome.pinned);
    *finalizable = last.outcome.queued_for_finalization;
    (*index, *generation, *pause_share) = (entry.index.into(), entry.generation as u32, last.pause_share);
    (*compacted, *pauses) = (last.is_compacting(), record.pauses.map(ticks));
    *generations = std::array::from_fn(|index| {
        let (before, after) = (last.before[index], last.after[index]);
        [before.occupied, before.fragmentation(), after.occupied, after.fragmentation()]
    });
}

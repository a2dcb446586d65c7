//! Asking for collections, and for the heap's figures.

use std::time::{Duration, Instant};

use super::arguments::{Arg, ClrObject};
use super::growable::Growable;
use super::status::{ClrStatus, or_fail, status};
use crate::embed::abi::ClrThread;
use crate::heap::{CollectMode, CollectionKind};
use crate::os::wipe::{SHALLOW, wipe};
use crate::report::{Error, Result};
use crate::space::Generation;

/// A mode of `ClrCollect`: collect now. A full collection compacts if the heap is fragmented.
pub const CLR_COLLECT_BLOCKING: u32 = 0;
/// A mode: collect only if the generation has used up two thirds of its budget.
pub const CLR_COLLECT_OPTIMIZED: u32 = 1;
/// A mode: a full collection compacts every region that is not nearly full.
pub const CLR_COLLECT_COMPACTING: u32 = 2;
/// A mode, for generation 2 only: compact, and give all free memory back to the OS.
pub const CLR_COLLECT_AGGRESSIVE: u32 = 3;
/// A mode: for generation 2, only collect the young ones and start a concurrent cycle, unless one is marking.
/// Allocation or `ClrCollectIdle` finishes it. Without ConcurrentGC it is blocking.
pub const CLR_COLLECT_BACKGROUND: u32 = 4;

fn generation_number(generation: i32) -> Result<usize> {
    let negative =
        |_| Error::ArgumentOutOfRange(format!("generation is {generation}, but must not be negative"));
    usize::try_from(generation).map_err(negative)
}

/// `GC.Collect`: collects `generation` and the younger ones, where any number over 2 means 2. Each survivor that
/// is not pinned moves up one generation. May collect.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE for a negative generation or an unknown mode, with CLR_ARGUMENT for
/// CLR_COLLECT_AGGRESSIVE below generation 2, and with CLR_INVALID_OPERATION while no collection can run: while
/// they are deferred, the roots of a thread cannot be found, or another thread has stopped in a callback of
/// `dl_iterate_phdr`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCollect(thread: Arg<*mut ClrThread>, generation: i32, mode: u32) -> ClrStatus {
    // The first frames of the call are scanned, and have slots that they never write.
    wipe::<SHALLOW>();
    collect(thread, generation, mode)
}

#[inline(never)]
fn collect(thread: Arg<*mut ClrThread>, generation: i32, mode: u32) -> ClrStatus {
    status(|| {
        let thread = thread.running()?;
        let condemned = Generation::from_number(generation_number(generation)?);
        let mode = match mode {
            CLR_COLLECT_BLOCKING => CollectMode::Blocking,
            CLR_COLLECT_OPTIMIZED => CollectMode::Optimized,
            CLR_COLLECT_BACKGROUND => CollectMode::Background,
            CLR_COLLECT_COMPACTING => CollectMode::Compacting,
            CLR_COLLECT_AGGRESSIVE if condemned == Generation::OLD => CollectMode::Aggressive,
            CLR_COLLECT_AGGRESSIVE => {
                return Err(Error::Argument(format!(
                    "generation is {generation}, but the aggressive mode needs 2"
                )));
            }
            _ => {
                return Err(Error::ArgumentOutOfRange(format!(
                    "mode is {mode}, which is no CLR_COLLECT_ mode"
                )));
            }
        };
        thread.unscanned(|| thread.heap().collect(thread.host(), condemned, mode))
    })
}

/// Uses up to `nanoseconds`, such as the rest of a frame, for work that would otherwise stall the threads later:
/// the concurrent cycle, freeing released types after it, a collection that is nearly due and is expected to fit, and
/// giving back what a quiet program has dropped. That last may take one blocking collection, however long. Returns 1 if
/// work is left, 0 if none is or only a pause that would not fit in so short a time or would need a signal, and -1 on
/// failure. A time too short for any work, such as 0, just asks whether some is due. May collect.
///
/// Fails with CLR_INVALID_OPERATION like `ClrCollect`, and with CLR_ARGUMENT_OUT_OF_RANGE for a negative time.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCollectIdle(thread: Arg<*mut ClrThread>, nanoseconds: i64) -> i32 {
    or_fail(-1, || {
        let thread = thread.running()?;
        let negative =
            |_| Error::ArgumentOutOfRange(format!("nanoseconds is {nanoseconds}, but must not be negative"));
        let deadline = Instant::now() + Duration::from_nanos(nanoseconds.try_into().map_err(negative)?);
        thread.unscanned(|| thread.collect_idle(deadline)).map(i32::from)
    })
}

/// `GC.GetGeneration`: 0, 1 or 2, where large and pinned objects count as 2, and so does one that was put
/// between old objects while a concurrent cycle was marking. It is INT32_MAX for an object
/// outside the heap, and -1 on failure. Never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetGeneration(thread: Arg<*mut ClrThread>, object: Arg<*const ClrObject>) -> i32 {
    or_fail(-1, move || {
        let (thread, object) = (thread.running()?, object.object("object")?);
        Ok(thread.heap().reported_generation(object).map_or(i32::MAX, |generation| generation as i32))
    })
}

/// `GC.CollectionCount`: how many collections have included `generation`, which is 0 for one over 2. It touches no
/// heap, and never collects.
///
/// Fails with -1 and CLR_ARGUMENT_OUT_OF_RANGE for a negative generation.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCollectionCount(thread: Arg<*mut ClrThread>, generation: i32) -> i64 {
    or_fail(-1, || {
        let heap = thread.attached()?.heap();
        Ok(heap.statistics.collections(generation_number(generation)?) as i64)
    })
}

/// `GC.GetTotalPauseDuration`, in nanoseconds, or -1 on failure. It touches no heap, and never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetTotalPauseDuration(thread: Arg<*mut ClrThread>) -> i64 {
    or_fail(-1, || Ok(thread.attached()?.heap().statistics.total_pause().as_nanos() as i64))
}

/// `GC.GetTotalMemory`: the bytes of all objects that are not known to be dead, or -1 on failure. What other
/// threads have been given to allocate from counts as used. Collects if `forceFullCollection` says so, and then
/// fails like `ClrCollect`.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetTotalMemory(thread: Arg<*mut ClrThread>, force_full_collection: bool) -> i64 {
    wipe::<SHALLOW>();
    or_fail(-1, || {
        let thread = thread.running()?;
        let heap = thread.heap();
        if force_full_collection {
            thread.unscanned(|| heap.collect(thread.host(), Generation::OLD, CollectMode::Blocking))?;
        }
        Ok((heap.statistics.bytes_in_use(&heap.space) - thread.unused_bytes()) as i64)
    })
}

/// `GC.GetTotalAllocatedBytes`: the bytes that all threads have ever allocated in this heap, or -1 on failure. It
/// never falls. With `precise` it stops the other threads to count to the byte, and may wait for a collection.
/// Without, it touches no heap, never collects, and lags by up to 64 KiB for each thread.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetTotalAllocatedBytes(thread: Arg<*mut ClrThread>, precise: bool) -> i64 {
    or_fail(-1, || {
        let heap = thread.attached()?.heap();
        if precise {
            // Stopping the threads settles what each has allocated.
            heap.with_threads_stopped(thread.running()?.host(), |_| {});
        }
        Ok(heap.statistics.settled_bytes() as i64)
    })
}

/// A kind of collection: any.
pub const CLR_COLLECTION_ANY: u32 = 0;
/// A kind of collection: of generation 0 or 1.
pub const CLR_COLLECTION_EPHEMERAL: u32 = 1;
/// A kind of collection: of generation 2, with the threads stopped throughout.
pub const CLR_COLLECTION_FULL_BLOCKING: u32 = 2;
/// A kind of collection: of generation 2, beside the running threads.
pub const CLR_COLLECTION_BACKGROUND: u32 = 3;

/// One generation around a collection. A size includes its fragmentation. This struct will not grow.
#[repr(C)]
pub struct ClrGenerationInfo {
    pub size_before_bytes: i64,
    pub fragmentation_before_bytes: i64,
    pub size_after_bytes: i64,
    pub fragmentation_after_bytes: i64,
}

/// `GCMemoryInfo`: the heap as a collection left it. The threshold and the available memory are those of now.
#[repr(C)]
pub struct ClrMemoryInfo {
    /// `sizeof(ClrMemoryInfo)`, which the caller sets.
    pub size: usize,
    /// The collection's number, counting from 1. It is 0 if none of the kind has run.
    pub index: i64,
    /// The oldest generation that it collected.
    pub generation: i32,
    /// Whether it moved objects to close gaps, as every young collection does.
    pub compacted: bool,
    /// Whether it ran beside the threads, as CLR_COLLECTION_BACKGROUND does.
    pub concurrent: bool,
    /// The sum of the generations' sizes after it.
    pub heap_size_bytes: i64,
    /// The sum of their fragmentation.
    pub fragmented_bytes: i64,
    /// All the memory that counts against a hard limit.
    pub total_committed_bytes: i64,
    /// The memory in use on the machine or in the container, by any process. Or in the heap's range, if that is the fuller.
    pub memory_load_bytes: i64,
    /// The load from which the heap gives up speed to stay small.
    pub high_memory_load_threshold_bytes: i64,
    /// The hard limit, or else all the memory of the machine or the container, or the heap's range if that is less.
    pub total_available_memory_bytes: i64,
    /// What survived in the generations collected, which is what .NET means by promoted.
    pub promoted_bytes: i64,
    /// The objects that it could not move for pins.
    pub pinned_objects_count: i64,
    /// The objects that it queued for finalization.
    pub finalization_pending_count: i64,
    /// Its pause in nanoseconds and then 0, or the first and the last pause of a concurrent one.
    pub pause_durations: [i64; 2],
    /// The share of the heap's life so far that its threads have been paused.
    pub pause_time_percentage: f64,
    /// Generations 0, 1 and 2, the large object heap and the pinned object heap.
    pub generations: [ClrGenerationInfo; 5],
    /// Its work, in counts that do not depend on the machine: exact roots, and conservative ones that pointed into
    /// the heap.
    pub roots_visited: i64,
    /// Dirty cards, of 256 bytes each.
    pub cards_visited: i64,
    /// Handles and registrations for finalization or release, once for each pass over them.
    pub handles_visited: i64,
    /// Ephemerons and dependent handles, likewise.
    pub ephemerons_visited: i64,
    /// The threads that shared that work, counting the one that collected.
    pub threads: i64,
    /// In the heap's life so far: the concurrent cycles that it has finished.
    pub background_count: i64,
    /// And the full collections that stopped the threads throughout because time or memory had run out.
    pub fallback_count: i64,
}

// SAFETY: it begins with `size`, and each of its fields may be zero.
unsafe impl Growable for ClrMemoryInfo {
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, fallback_count) + size_of::<i64>();
}

/// `GC.GetGCMemoryInfo`: describes the last collection of a CLR_COLLECTION_ kind. It touches no heap, and never
/// collects.
///
/// Fails with CLR_ARGUMENT_OUT_OF_RANGE for an unknown kind.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetMemoryInfo(
    thread: Arg<*mut ClrThread>,
    kind: u32,
    info: Arg<*mut ClrMemoryInfo>,
) -> ClrStatus {
    status(|| {
        let heap = thread.attached()?.heap();
        let last = heap.statistics.last(match kind {
            CLR_COLLECTION_ANY => CollectionKind::Any,
            CLR_COLLECTION_EPHEMERAL => CollectionKind::Young,
            CLR_COLLECTION_FULL_BLOCKING => CollectionKind::FullBlocking,
            CLR_COLLECTION_BACKGROUND => CollectionKind::Background,
            _ => {
                return Err(Error::ArgumentOutOfRange(format!(
                    "kind is {kind}, which is no kind of collection"
                )));
            }
        });
        let bounds = heap.memory_bounds();
        let value = ClrMemoryInfo {
            size: size_of::<ClrMemoryInfo>(),
            index: last.index as i64,
            generation: last.generation as i32,
            compacted: last.is_compacting(),
            concurrent: last.first_pause.is_some(),
            heap_size_bytes: last.heap_size() as i64,
            fragmented_bytes: last.fragmentation() as i64,
            total_committed_bytes: last.committed as i64,
            memory_load_bytes: last.load.in_use as i64,
            high_memory_load_threshold_bytes: bounds.high_threshold as i64,
            total_available_memory_bytes: bounds.available as i64,
            promoted_bytes: last.outcome.survived as i64,
            pinned_objects_count: last.outcome.pinned as i64,
            finalization_pending_count: last.outcome.queued_for_finalization as i64,
            pause_durations: last.pauses().map(|pause| pause.as_nanos() as i64),
            pause_time_percentage: f64::from(last.pause_share) / 100.0,
            threads: (last.outcome.helpers + usize::from(last.index != 0)) as i64,
            background_count: heap.statistics.cycles() as i64,
            fallback_count: heap.statistics.fallbacks() as i64,
            roots_visited: last.outcome.roots_visited as i64,
            cards_visited: last.outcome.dirty_cards() as i64,
            handles_visited: last.outcome.handles_visited as i64,
            ephemerons_visited: last.outcome.ephemerons_visited as i64,
            generations: std::array::from_fn(|index| ClrGenerationInfo {
                size_before_bytes: last.before[index].occupied as i64,
                fragmentation_before_bytes: last.before[index].fragmentation() as i64,
                size_after_bytes: last.after[index].occupied as i64,
                fragmentation_after_bytes: last.after[index].fragmentation() as i64,
            }),
        };
        info.write_struct("info", value)
    })
}

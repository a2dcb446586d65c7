//! `IGCHeap`. Where a slot has a fixed answer, the comment gives the runtime's name for it.

use super::interface::{Method, no, nothing, vtable, yes, zero};
use super::{allocation, configuration, control, counters, events, no_gc, objects, start, suspension};

pub static HEAP: [Method; 89] = vtable![
    0 yes, // IsValidSegmentSize: this and the next three served hosting APIs that are gone
    1 yes, // IsValidGen0MaxSize
    2 counters::segment_size,
    3 nothing, // SetReservedVMLimit
    4 nothing, // WaitUntilConcurrentGCComplete: up to slot 9, for profilers and debuggers
    5 control::is_in_cycle,
    6 nothing, // TemporaryEnableConcurrentGC
    7 nothing, // TemporaryDisableConcurrentGC
    8 control::is_concurrent,
    9 zero, // WaitUntilConcurrentGCCompleteAsync
    10 allocation::finalizable_count,
    11 allocation::next_finalizable,
    12 counters::memory_info,
    13 counters::memory_load,
    14 control::latency_mode,
    15 control::set_latency_mode,
    16 control::loh_compaction_mode,
    17 control::set_loh_compaction_mode,
    18 control::register_for_notification,
    19 control::cancel_notification,
    20 control::wait_for_approach,
    21 control::wait_for_completion,
    22 objects::generation,
    23 counters::collections_of,
    24 no_gc::start,
    25 no_gc::end,
    26 counters::bytes_in_use,
    27 counters::allocated_bytes,
    28 control::collect,
    29 counters::max_generation,
    30 allocation::suppress_finalizer,
    31 allocation::register_finalizer,
    32 counters::last_pause_percent,
    33 counters::last_generation_size,
    34 start::initialize,
    35 objects::is_reached,
    36 objects::is_in_heap,
    37 objects::condemned_generation,
    38 suspension::is_in_progress,
    39 counters::collections,
    40 yes, // IsThreadUsingAllocationContextHeap: one thread scans every stack
    41 objects::is_young,
    42 suspension::wait_for_release,
    43 allocation::retire_context,
    44 counters::bytes_in_use,
    45 suspension::set_in_progress,
    46 yes, // RuntimeStructuresValid
    47 nothing, // SetSuspensionPending: a hint for spin locks, like the next
    48 nothing, // SetYieldProcessorScalingFactor
    49 nothing, // Shutdown
    50 counters::last_start,
    51 counters::last_duration,
    52 counters::now,
    53 allocation::allocate,
    54 nothing, // PublishObject: objects are read only in pauses, when all have their types
    55 suspension::release_threads,
    56 suspension::hold_threads,
    57 objects::is_large,
    58 nothing, // ValidateObjectMember: up to slot 70, for profilers, debuggers and checked runtimes
    59 zero, // NextObj
    60 zero, // GetContainingObject
    61 nothing, // DiagWalkObject
    62 nothing, // DiagWalkObject2
    63 nothing, // DiagWalkHeap
    64 nothing, // DiagWalkSurvivorsWithType
    65 nothing, // DiagWalkFinalizeQueue
    66 nothing, // DiagScanFinalizeQueue
    67 nothing, // DiagScanHandles
    68 nothing, // DiagScanDependentHandles
    69 nothing, // DiagDescrGenerations
    70 nothing, // DiagTraceGCSegments
    71 configuration::trace_settings,
    72 no, // StressHeap
    73 objects::add_frozen_segment,
    74 objects::remove_frozen_segment,
    75 objects::is_frozen,
    76 events::control, // ControlEvents
    77 nothing, // ControlPrivateEvents
    78 objects::generation_with_range,
    79 counters::total_pause,
    80 configuration::enumerate,
    81 nothing, // UpdateFrozenSegment
    82 configuration::refresh_memory_limit,
    83 no_gc::set_callback,
    84 no_gc::take_due_callbacks,
    85 counters::generation_budget,
    86 allocation::loh_threshold,
    87 nothing, // DiagWalkHeapWithACHandling
    88 nothing, // NullBridgeObjectsWeakRefs: for Android
];

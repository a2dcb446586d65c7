//! `IGCHeap`. Where a slot has a fixed answer, the comment gives the runtime's name for it.

use super::interface::{Method, no, nothing, vtable, yes, zero};
use super::tools::{events, ranges, survivors, walks};
use super::{allocation, configuration, control, counters, frozen, no_gc, objects, start, suspension};

pub static HEAP: [Method; 89] = vtable![
    0 yes, // IsValidSegmentSize: this and the next three served hosting APIs that are gone
    1 yes, // IsValidGen0MaxSize
    2 counters::segment_size,
    3 nothing, // SetReservedVMLimit
    4 control::await_cycle,
    5 control::is_in_cycle,
    6 control::allow_cycles,
    7 control::forbid_cycles,
    8 control::allows_cycles,
    9 control::await_cycle_for,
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
    39 counters::pauses,
    40 yes, // IsThreadUsingAllocationContextHeap: one thread scans every stack
    41 objects::is_young,
    42 suspension::wait_for_release,
    43 allocation::retire_context,
    44 counters::bytes_in_use,
    45 suspension::set_in_progress,
    46 objects::are_readable,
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
    58 nothing, // ValidateObjectMember: this and the next serve the runtime's own heap checks
    59 zero, // NextObj
    60 walks::containing,
    61 walks::references,
    62 walks::slots,
    63 walks::heap,
    64 survivors::walk,
    65 survivors::walk_queued,
    66 walks::finalization_queue,
    67 walks::handles,
    68 walks::dependent_handles,
    69 ranges::describe,
    70 ranges::announce_segments,
    71 configuration::trace_settings,
    72 no, // StressHeap
    73 frozen::add,
    74 frozen::remove,
    75 frozen::contains,
    76 events::control, // ControlEvents
    77 nothing, // ControlPrivateEvents
    78 ranges::of_object,
    79 counters::total_pause,
    80 configuration::enumerate,
    81 frozen::update,
    82 configuration::refresh_memory_limit,
    83 no_gc::set_callback,
    84 no_gc::take_due_callbacks,
    85 counters::generation_budget,
    86 allocation::loh_threshold,
    87 walks::suspended_heap,
    88 nothing, // NullBridgeObjectsWeakRefs: for Android
];

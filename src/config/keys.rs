//! The table of keys. Parsing, range checks, enumeration and the reference page all come from it.

use std::ops::RangeInclusive;

use super::diagnostics::{log_path, path};
use super::key::{Effect, InsideDotnet};
use super::{Key, Kind, Value};
use crate::os::address_space;
use crate::os::affinity::MAX_CPUS;

const KIB: u64 = 1 << 10;
const MIB: u64 = 1 << 20;
/// Half of the 47-bit address space: more can never be reserved, and small multiples cannot overflow.
const MAX_MEMORY: u64 = 1 << 46;
/// On a 32-bit target it is what an `isize` holds, so there only the sum of two sizes cannot overflow.
const MAX_SIZE: u64 = if address_space::IS_SMALL { (1 << 31) - REGION_RANGE_UNIT } else { MAX_MEMORY };

pub(super) const MIN_HARD_LIMIT: u64 = 2 * MIB;
pub(super) const MIN_ACCOUNT_LIMIT: u64 = MIB;
/// The address range is a whole number of huge pages.
pub(super) const REGION_RANGE_UNIT: u64 = 2 * MIB;
pub(super) const REGION_RANGE_BOUNDS: RangeInclusive<u64> = 8 * MIB..=MAX_SIZE;

// What an entry leaves unsaid, by its kind.
const COUNT: Key = Key {
    name: c"",
    private_key: "",
    public_key: None,
    kind: Kind::Count,
    default: 0,
    range: 0..=u64::MAX,
    description: "",
    is_for_32_bits: false,
    yields_to: None,
    inside_dotnet: InsideDotnet::Also,
    is_diagnostic: false,
    get: |_| 0.into(),
    set: Effect::Joint,
};
const SIZE: Key = Key { kind: Kind::Size, ..COUNT };
const PERCENT: Key = Key { kind: Kind::Percent, range: 1..=100, ..COUNT };
const LEVEL: Key = Key { kind: Kind::Level, ..COUNT };
const BOOLEAN: Key = Key { kind: Kind::Boolean, ..COUNT };
const TEXT: Key = Key { kind: Kind::Text, ..COUNT };
const OUTPUT: Key = Key { is_diagnostic: true, ..TEXT };
const IGNORED: Key = Key { set: Effect::None, ..LEVEL };

pub static KEYS: &[Key] = &[
    // Limits
    Key {
        name: c"GCHeapHardLimit",
        private_key: "GCHeapHardLimit",
        public_key: Some(c"System.GC.HeapHardLimit"),
        range: MIN_HARD_LIMIT..=MAX_SIZE,
        description: "The most memory that the heap commits. By default 75% of a container's limit, or \
                      else none.",
        get: |settings| settings.hard_limit.into(),
        ..SIZE
    },
    Key {
        name: c"GCHeapHardLimitPercent",
        private_key: "GCHeapHardLimitPercent",
        public_key: Some(c"System.GC.HeapHardLimitPercent"),
        yields_to: Some("GCHeapHardLimit"),
        description: "The hard limit as a share of the total memory.",
        get: |settings| settings.hard_limit_percent.into(),
        ..PERCENT
    },
    Key {
        name: c"GCHeapHardLimitSOH",
        private_key: "GCHeapHardLimitSOH",
        public_key: Some(c"System.GC.HeapHardLimitSOH"),
        range: MIN_ACCOUNT_LIMIT..=MAX_SIZE,
        description: "The most memory for small objects.",
        get: |settings| settings.account_limits[0].into(),
        ..SIZE
    },
    Key {
        name: c"GCHeapHardLimitLOH",
        private_key: "GCHeapHardLimitLOH",
        public_key: Some(c"System.GC.HeapHardLimitLOH"),
        range: MIN_ACCOUNT_LIMIT..=MAX_SIZE,
        description: "The most memory for large objects.",
        get: |settings| settings.account_limits[1].into(),
        ..SIZE
    },
    Key {
        name: c"GCHeapHardLimitPOH",
        private_key: "GCHeapHardLimitPOH",
        public_key: Some(c"System.GC.HeapHardLimitPOH"),
        range: MIN_ACCOUNT_LIMIT..=MAX_SIZE,
        description: "The most memory for pinned objects.",
        get: |settings| settings.account_limits[2].into(),
        ..SIZE
    },
    Key {
        name: c"GCHeapHardLimitSOHPercent",
        private_key: "GCHeapHardLimitSOHPercent",
        public_key: Some(c"System.GC.HeapHardLimitSOHPercent"),
        yields_to: Some("GCHeapHardLimitSOH"),
        description: "The limit for small objects as a share of the total memory.",
        get: |settings| settings.account_percents[0].into(),
        ..PERCENT
    },
    Key {
        name: c"GCHeapHardLimitLOHPercent",
        private_key: "GCHeapHardLimitLOHPercent",
        public_key: Some(c"System.GC.HeapHardLimitLOHPercent"),
        yields_to: Some("GCHeapHardLimitLOH"),
        description: "The limit for large objects as a share of the total memory.",
        get: |settings| settings.account_percents[1].into(),
        ..PERCENT
    },
    Key {
        name: c"GCHeapHardLimitPOHPercent",
        private_key: "GCHeapHardLimitPOHPercent",
        public_key: Some(c"System.GC.HeapHardLimitPOHPercent"),
        yields_to: Some("GCHeapHardLimitPOH"),
        description: "The limit for pinned objects as a share of the total memory.",
        get: |settings| settings.account_percents[2].into(),
        ..PERCENT
    },
    Key {
        name: c"GCTotalPhysicalMemory",
        private_key: "GCTotalPhysicalMemory",
        range: MIN_HARD_LIMIT..=MAX_MEMORY,
        description: "The total memory, taken as a container's limit. By default the container's or the \
                      machine's.",
        get: |settings| Value::of_bits(settings.total_physical_memory),
        ..SIZE
    },
    Key {
        name: c"GCRegionRange",
        private_key: "GCRegionRange",
        public_key: Some(c"System.GC.RegionRange"),
        range: REGION_RANGE_BOUNDS,
        description: "The address space that the heap reserves. By default five times the hard limit, or \
                      else twice the total memory, as far as the process has addresses to spare.",
        get: |settings| settings.region_range.into(),
        set: Effect::Number(|settings, size| settings.region_range = size),
        ..SIZE
    },
    // Memory and pacing
    Key {
        name: c"GCHighMemPercent",
        private_key: "GCHighMemPercent",
        public_key: Some(c"System.GC.HighMemoryPercent"),
        default: 90,
        range: 1..=99,
        description: "The memory load from which the heap collects harder to stay small.",
        get: |settings| settings.high_memory_percent.into(),
        set: Effect::Number(|settings, percent| settings.high_memory_percent = percent),
        ..PERCENT
    },
    Key {
        name: c"GCConserveMem",
        private_key: "GCConserveMemory",
        public_key: Some(c"System.GC.ConserveMemory"),
        range: 0..=9,
        description: "Trades time for a smaller heap, the more the higher it is.",
        get: |settings| settings.conserve_memory.into(),
        set: Effect::Number(|settings, level| settings.conserve_memory = level),
        ..LEVEL
    },
    Key {
        name: c"RetainVM",
        private_key: "GCRetainVM",
        public_key: Some(c"System.GC.RetainVM"),
        description: "Keeps freed memory for reuse instead of giving it back to the OS.",
        get: |settings| settings.retain_vm.into(),
        set: Effect::Number(|settings, on| settings.retain_vm = on != 0),
        ..BOOLEAN
    },
    Key {
        name: c"GCLargePages",
        private_key: "GCLargePages",
        public_key: Some(c"System.GC.LargePages"),
        description: "True asks for huge pages for the whole heap, and false for none. Unset, it reports false, \
                      and the heap has them where they will be full.",
        get: |settings| settings.large_pages.into(),
        set: Effect::Number(|settings, on| settings.large_pages = on != 0),
        ..BOOLEAN
    },
    Key {
        name: c"LOHThreshold",
        private_key: "GCLOHThreshold",
        public_key: Some(c"System.GC.LOHThreshold"),
        default: 85_000,
        range: 85_000..=MAX_SIZE,
        description: "Objects of at least this size belong to the large object heap.",
        get: |settings| settings.loh_threshold.into(),
        set: Effect::Number(|settings, size| settings.loh_threshold = size),
        ..SIZE
    },
    Key {
        name: c"DoubleArrayToLargeObjectHeap",
        private_key: "DoubleArrayToLargeObjectHeap",
        default: 1000,
        range: 0..=u32::MAX as u64,
        is_for_32_bits: true,
        inside_dotnet: InsideDotnet::Never,
        description: "Only on 32-bit targets, an array of at least this many doubles belongs to the large object \
                      heap. As in the CLR, 0 sends them all there.",
        get: |settings| settings.double_array_threshold.into(),
        set: Effect::Number(|settings, length| settings.double_array_threshold = length),
        ..COUNT
    },
    Key {
        name: c"Gen0Size",
        private_key: "GCgen0size",
        range: 64 * KIB..=MAX_SIZE,
        description: "Fixes the bytes allocated between young collections. By default the budget adapts.",
        get: |settings| settings.gen0_size.into(),
        set: Effect::Number(|settings, size| settings.gen0_size = size),
        ..SIZE
    },
    Key {
        name: c"GCGen0MaxBudget",
        private_key: "GCGen0MaxBudget",
        public_key: Some(c"System.GC.Gen0MaxBudget"),
        default: 32 * MIB,
        range: 64 * KIB..=MAX_SIZE,
        description: "The most that the adapting young budget grows to. Never less than Gen0Size. Unless either is \
                      set, the budget may pass it to pay for the roots that every collection reads.",
        get: |settings| settings.gen0_max_budget.into(),
        set: Effect::Number(|settings, size| settings.gen0_max_budget = size),
        ..SIZE
    },
    // Collector threads
    Key {
        name: c"ServerGC",
        private_key: "gcServer",
        public_key: Some(c"System.GC.Server"),
        description: "Lifts the default of at most 8 collector threads, and starts them at the first \
                      collection. Off with one CPU.",
        get: |settings| settings.server.into(),
        set: Effect::Number(|settings, on| settings.server = on != 0),
        ..BOOLEAN
    },
    Key {
        name: c"ConcurrentGC",
        private_key: "gcConcurrent",
        public_key: Some(c"System.GC.Concurrent"),
        default: 1,
        description: "Marks generation 2 while the program runs.",
        get: |settings| settings.concurrent.into(),
        set: Effect::Number(|settings, on| settings.concurrent = on != 0),
        ..BOOLEAN
    },
    Key {
        name: c"GCPauseGoal",
        private_key: "GCPauseGoal",
        kind: Kind::Milliseconds,
        default: 4,
        range: 1..=60_000,
        description: "The milliseconds that a pause should take at most. It bounds the young budget while \
                      much survives, and what a pause does for a concurrent cycle. Unless it is set, a small \
                      heap in which most survives may take twice as long, since that halves the work.",
        get: |settings| settings.pause_goal_ms.into(),
        set: Effect::Number(|settings, goal| settings.pause_goal_ms = goal),
        ..COUNT
    },
    Key {
        name: c"HeapCount",
        private_key: "GCHeapCount",
        public_key: Some(c"System.GC.HeapCount"),
        range: 1..=MAX_CPUS as u64,
        description: "The threads that work in a pause, counting the one that collects. By default the CPUs \
                      available, up to 8, started only when a heap is big enough to gain.",
        get: |settings| settings.collector_threads.into(),
        ..COUNT
    },
    Key {
        name: c"MaxHeapCount",
        private_key: "GCMaxHeapCount",
        public_key: Some(c"System.GC.MaxHeapCount"),
        range: 1..=MAX_CPUS as u64,
        description: "The most collector threads.",
        get: |settings| settings.max_collector_threads.into(),
        ..COUNT
    },
    Key {
        name: c"NoAffinitize",
        private_key: "GCNoAffinitize",
        public_key: Some(c"System.GC.NoAffinitize"),
        description: "Ignores the affinity mask and ranges.",
        get: |settings| settings.no_affinity.into(),
        set: Effect::Number(|settings, on| settings.no_affinity = on != 0),
        ..BOOLEAN
    },
    Key {
        name: c"GCHeapAffinitizeMask",
        private_key: "GCHeapAffinitizeMask",
        public_key: Some(c"System.GC.HeapAffinitizeMask"),
        yields_to: Some("GCHeapAffinitizeRanges"),
        description: "The CPUs for collector threads, a bit each. By default any.",
        get: |settings| Value::of_bits(settings.affinity_mask()),
        ..COUNT
    },
    Key {
        name: c"GCHeapAffinitizeRanges",
        private_key: "GCHeapAffinitizeRanges",
        public_key: Some(c"System.GC.HeapAffinitizeRanges"),
        kind: Kind::Cpus,
        description: "The same as a list, such as 0-3,8.",
        get: |settings| settings.affinity_ranges().as_deref().into(),
        ..TEXT
    },
    // Debugging
    Key {
        name: c"HeapVerifyLevel",
        private_key: "HeapVerify",
        range: 0..=1,
        description: "Checks the whole heap before and after each collection.",
        get: |settings| usize::from(settings.heap_verify).into(),
        set: Effect::Number(|settings, on| settings.heap_verify = on != 0),
        ..LEVEL
    },
    Key {
        name: c"GCStress",
        private_key: "GCStress",
        range: 0..=u32::MAX as u64,
        inside_dotnet: InsideDotnet::Never,
        description: "Collects at every Nth allocation, moves all that can move and poisons what is left.",
        get: |settings| settings.stress.into(),
        set: Effect::Number(|settings, interval| settings.stress = interval),
        ..LEVEL
    },
    Key {
        name: c"GCCountedTime",
        private_key: "GCCountedTime",
        description: "Has budgets follow counted work in place of measured time, so that a busy machine does not \
                      change them.",
        get: |settings| settings.counts_time.into(),
        set: Effect::Number(|settings, on| settings.counts_time = on != 0),
        ..BOOLEAN
    },
    // Diagnostics
    Key {
        name: c"GCLog",
        private_key: "GCLog",
        description: "The file that gets a line for each collection, or stdout or stderr.",
        get: |settings| settings.diagnostics.log.as_deref().into(),
        set: Effect::Text(|settings, text| settings.diagnostics.log = log_path(text)),
        ..OUTPUT
    },
    Key {
        name: c"GCTimeline",
        private_key: "GCTimeline",
        description: "The file for a timeline in Chrome's trace format.",
        get: |settings| settings.diagnostics.timeline.as_deref().into(),
        set: Effect::Text(|settings, text| settings.diagnostics.timeline = path(text, "clrheap-%p-%h.json")),
        ..OUTPUT
    },
    Key {
        name: c"GCProfile",
        private_key: "GCProfile",
        description: "The file for an allocation profile in pprof's format.",
        get: |settings| settings.diagnostics.profile.as_deref().into(),
        set: Effect::Text(|settings, text| settings.diagnostics.profile = path(text, "clrheap-%p-%h.pprof")),
        ..OUTPUT
    },
    Key {
        name: c"GCSampleInterval",
        private_key: "GCSampleInterval",
        range: 1..=64 * MIB,
        is_diagnostic: true,
        description: "The mean bytes between sampled allocations. By default 512 KiB with a profile, or else \
                      none is sampled.",
        get: |settings| settings.diagnostics.sample_interval().into(),
        set: Effect::Number(|settings, size| settings.diagnostics.asked_interval = size),
        ..SIZE
    },
    Key {
        name: c"GCSnapshot",
        private_key: "GCSnapshot",
        description: "The file for a heap snapshot that Chrome's DevTools opens.",
        get: |settings| settings.diagnostics.snapshot.as_deref().into(),
        set: Effect::Text(|settings, text| {
            settings.diagnostics.snapshot = path(text, "clrheap-%p-%h.heapsnapshot")
        }),
        ..OUTPUT
    },
    Key {
        name: c"GCCensus",
        private_key: "GCCensus",
        description: "The file for a table of the live objects by type.",
        get: |settings| settings.diagnostics.census.as_deref().into(),
        set: Effect::Text(|settings, text| settings.diagnostics.census = path(text, "clrheap-%p-%h.txt")),
        ..OUTPUT
    },
    // Keys of .NET's that change nothing here
    Key {
        name: c"GCName",
        private_key: "GCName",
        public_key: Some(c"System.GC.Name"),
        inside_dotnet: InsideDotnet::Only,
        description: "Inside .NET, the file name by which the runtime loaded the collector.",
        get: |settings| settings.library_name.as_deref().into(),
        set: Effect::Text(|settings, text| settings.library_name = Some(text)),
        ..TEXT
    },
    Key {
        name: c"GCPath",
        private_key: "GCPath",
        public_key: Some(c"System.GC.Path"),
        inside_dotnet: InsideDotnet::Only,
        description: "Inside .NET, the path by which the runtime loaded the collector.",
        get: |settings| settings.library_path.as_deref().into(),
        set: Effect::Text(|settings, text| settings.library_path = Some(text)),
        ..TEXT
    },
    Key {
        name: c"GCCpuGroup",
        private_key: "GCCpuGroup",
        public_key: Some(c"System.GC.CpuGroup"),
        kind: Kind::Boolean,
        description: "Linux has no CPU groups.",
        get: |_| false.into(),
        ..IGNORED
    },
    Key {
        name: c"GCRegionSize",
        private_key: "GCRegionSize",
        public_key: Some(c"System.GC.RegionSize"),
        kind: Kind::Size,
        description: "Regions are always 64 KiB.",
        get: |_| Value::of_bits(64 * KIB),
        ..IGNORED
    },
    Key {
        name: c"UOHWaitBGCSizeIncPercent",
        private_key: "UOHWaitBGCSizeIncPercent",
        public_key: Some(c"System.GC.UOHWaitBGCSizeIncPercent"),
        description: "Large objects have no rule of their own for waiting on a concurrent collection.",
        ..IGNORED
    },
    Key {
        name: c"GCDynamicAdaptationMode",
        private_key: "GCDynamicAdaptationMode",
        public_key: Some(c"System.GC.DynamicAdaptationMode"),
        description: "There is one heap, so there is no number of heaps to adapt.",
        ..IGNORED
    },
    Key {
        name: c"GCDTargetTCP",
        private_key: "GCDTargetTCP",
        public_key: Some(c"System.GC.DTargetTCP"),
        description: "It tunes dynamic adaptation, which is off.",
        ..IGNORED
    },
    Key {
        name: c"GCDGen0GrowthPercent",
        private_key: "GCDGen0GrowthPercent",
        public_key: Some(c"System.GC.DGen0GrowthPercent"),
        description: "It tunes dynamic adaptation, which is off.",
        ..IGNORED
    },
    Key {
        name: c"GCDGen0GrowthMinFactor",
        private_key: "GCDGen0GrowthMinFactor",
        public_key: Some(c"System.GC.DGen0GrowthMinFactor"),
        description: "It tunes dynamic adaptation, which is off.",
        ..IGNORED
    },
    Key {
        name: c"GCDGen0GrowthMaxFactor",
        private_key: "GCDGen0GrowthMaxFactor",
        public_key: Some(c"System.GC.DGen0GrowthMaxFactor"),
        description: "It tunes dynamic adaptation, which is off.",
        ..IGNORED
    },
];

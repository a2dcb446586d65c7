//! The one order of all locks. A thread takes only a lock that comes later than all that it holds, which debug builds
//! assert. So no two threads can wait for each other.

macro_rules! ranks {
    ($($(#[$comment:meta])* $name:ident,)*) => {
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        enum Order { $($name,)* }
        $($(#[$comment])* pub const $name: u8 = Order::$name as u8;)*
        pub const NAMES: &[&str] = &[$(stringify!($name),)*];
    };
}

ranks! {
    // Held while other threads are stopped and started.
    /// Its holder takes the locks of all heaps, so it may hold several of one rank.
    FORK,
    TURN,
    IMPATIENCE,

    // Held while a heap starts or changes its limits.
    DEFAULT_HEAP,
    ACCEPTED_LIMITS,

    // Held while the host's callbacks run, so these come before all that a callback may take.
    STATE,
    STREAMS,
    PROFILE,
    TYPE_NAMES,
    SURVIVORS,
    GLOBALS_CHECK,
    GLOBALS_NOTES,
    GLOBALS_EXCLUDED,
    HOOKS,

    // Held while a heap is searched for instances of released types.
    CENSUS,

    // The process's lists.
    HEAPS,
    RETIRED_TYPES,
    TYPES,
    FCALLS,
    USERS,

    // A C host's roots. They are held while they are scanned, so they come before all that tracing takes.
    THREADS,
    FIBERS,
    GUESTS,
    FIBER_STACK,
    ROOTS,

    // Held only to read or replace what they guard.
    NEWS,
    LAST_FAULT,
    SETTINGS,

    // The collector's threads, and then what they work on, down to the memory that all of it comes from.
    BACKGROUND,
    GANG,
    WORKER,
    NURSERY_INDEX,
    HANDLES,
    FINALIZATION,
    AREAS,
    HOLES,
    SHELF,
    WORK_MEMORY,
    REGIONS,

    // Figures and small tables, which may be wanted under any of the above.
    HISTORY,
    JOURNAL,
    TOOLS,
    MEMORY_BOUNDS,
    NOTIFIER,
    SAMPLER,
    SPANS,
    FROZEN_SEGMENTS,
    SUSPENSION,

    // Any thread may warn, or wake another, whatever it holds.
    LOG_SINK,
    BELL,
}

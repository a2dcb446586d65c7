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
    /// Its holder takes the locks of all heaps, so it may hold several of one rank.
    FORK,
    TURN,
    DEFAULT_HEAP,
    HEAPS,
    IMPATIENCE,
    ACCEPTED_LIMITS,
    STATE,
    STREAMS,
    PROFILE,
    GLOBALS_CHECK,
    GLOBALS_NOTES,
    GLOBALS_EXCLUDED,
    HOOKS,
    RETIRED_TYPES,
    TYPES,
    FCALLS,
    USERS,
    THREADS,
    FIBERS,
    GUESTS,
    FIBER_STACK,
    ROOTS,
    NEWS,
    LAST_FAULT,
    SETTINGS,
    BACKGROUND,
    GANG,
    GANG_ORDERS,
    WORKER,
    NURSERY_INDEX,
    HANDLES,
    FINALIZATION,
    AREAS,
    HOLES,
    SHELF,
    WORK_MEMORY,
    REGIONS,
    HISTORY,
    MEMORY_BOUNDS,
    NOTIFIER,
    SAMPLER,
    SPANS,
    FROZEN_SEGMENTS,
    SUSPENSION,
    LOG_SINK,
    BELL,
}

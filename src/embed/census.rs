//! What a heap keeps for its search for instances of released types.

use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::object::Address;
use crate::os::{Lock, rank};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Stage {
    #[default]
    Over,
    /// The regions below this index are left.
    Searching(usize),
    /// The released types from this address on are left.
    Acquitting(Address),
}

/// The atomics change in pauses or under the lock of the released types, or only set a pace, so relaxed order serves.
#[derive(Default)]
pub(super) struct Census {
    /// Only running threads and the one with the turn take this lock, so a fork finds it free.
    pub stage: Lock<Stage, { rank::CENSUS }>,
    /// How many censuses have begun.
    pub number: AtomicUsize,
    /// The running collection is the last pause of a cycle.
    pub ends_cycle: AtomicBool,
    /// How many released types the heap may hold instances of.
    pub suspects: AtomicUsize,
    /// How many it has ever been told of.
    pub released: AtomicUsize,
    /// Those that came while others were waiting to be freed, and have not brought a collection on yet.
    pub arrears: AtomicUsize,
}

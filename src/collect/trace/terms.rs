//! The terms that a worker traces on: what it shares with the others, and how it must take account of them.

use std::sync::atomic::AtomicUsize;

use super::awaited::Awaited;
use crate::collect::work::Shelves;
use crate::host::{Stopped, Traits};
use crate::object::Lapse;
use crate::space::{Promotion, Space};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// In a pause, with no other worker.
    Alone,
    /// In a pause, with others that may be reaching the same objects.
    Shared,
    /// Marking generation 2 for a concurrent cycle. It writes to no object, but to clear weak slots once the marks are complete.
    Cycle,
}

/// What the compiler knows of a worker's mode. The hot paths are compiled for each, and the rest for `Any`.
pub trait Known {
    const MODE: Option<Mode>;
}

macro_rules! known {
    ($($name:ident = $mode:expr),*) => {$(
        pub struct $name;
        impl Known for $name {
            const MODE: Option<Mode> = $mode;
        }
    )*};
}
known!(Alone = Some(Mode::Alone), Shared = Some(Mode::Shared), Cycle = Some(Mode::Cycle), Any = None);

/// What the workers of one trace have in common.
#[derive(Clone, Copy)]
pub struct Trace<'a> {
    pub space: &'a Space,
    pub traits: Traits,
    pub shelves: &'a Shelves,
    pub goal: Goal<'a>,
    /// `None` beside the running threads.
    pub stopped: Option<Stopped<'a>>,
    pub unreached: Unreached,
}

impl<'a> Trace<'a> {
    pub fn new(
        space: &'a Space,
        traits: Traits,
        shelves: &'a Shelves,
        goal: Goal<'a>,
        stopped: Option<Stopped<'a>>,
    ) -> Self {
        Self { space, traits, shelves, goal, stopped, unreached: Unreached::Defer }
    }
}

#[derive(Clone, Copy)]
pub enum Goal<'a> {
    Collect(&'a Promotion),
    MarkForCycle(&'a CycleNotes),
}

/// What the markers of a cycle tell each other, besides marks and places.
#[derive(Default)]
pub struct CycleNotes {
    /// How many more places may be noted as incoming. Zero without candidates.
    pub incoming_room: AtomicUsize,
    pub awaited: Awaited,
}

/// What to do with a weak slot or an ephemeron whose target has not been reached.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unreached {
    Defer,
    /// Make ephemerons wait for their keys.
    Await,
    ClearWeak,
    ClearAll,
}

impl Unreached {
    pub fn clears(self, lapse: Lapse) -> bool {
        self == Self::ClearAll || self == Self::ClearWeak && !lapse.is_long
    }
}

//! What a host chooses when it makes a heap.

use crate::config::Sources;
use crate::host::Traits;
use crate::object::{TypeFlags, ValueEncoding};

pub struct Options {
    pub sources: Sources,
    pub flags: Flags,
    pub traits: Traits,
}

/// What a host has chosen, beyond the traits that the core knows of.
#[derive(Clone, Copy)]
pub struct Flags {
    /// And with them, global and thread-local variables.
    pub scans_stacks: bool,
    /// What they point into stays in place, but may die.
    pub stacks_only_pin: bool,
    pub skips_idle_fibers: bool,
    pub allows_signals: bool,
    pub calls_back_on_any_thread: bool,
}

impl Options {
    pub(super) fn for_blocks() -> Self {
        let usual = Self::default();
        Self { traits: Traits { barriers: false, may_move: false, ..usual.traits }, ..usual }
    }
}

impl Default for Options {
    fn default() -> Self {
        let traits = Traits {
            zeroed_contexts: false,
            described_types: true,
            barriers: true,
            watches_pages: false,
            may_move: true,
            allows_threads: true,
            charges_handles: true,
            encoding: ValueEncoding::PLAIN,
            critical_finalizer: TypeFlags::CRITICAL_FINALIZER,
        };
        let flags = Flags {
            scans_stacks: true,
            stacks_only_pin: false,
            skips_idle_fibers: false,
            allows_signals: true,
            calls_back_on_any_thread: false,
        };
        Self { sources: Sources::default(), flags, traits }
    }
}

//! A heap as a C VM has it: with its threads, its fibers and its registered roots.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::encoding;
use super::fibers::Fibers;
use super::globals::Globals;
use super::guests::Guests;
use super::hooks::HookList;
use super::roots::Roots;
use super::stragglers::Impatience;
use super::unattended::News;
use super::unregistered::GlobalsCheck;
use super::world::World;
use crate::config::Sources;
use crate::heap::Heap;
use crate::host::Traits;
use crate::object::ValueEncoding;
use crate::os::{Lock, rank};
use crate::report::Result;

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
    pub skips_idle_fibers: bool,
    pub allows_signals: bool,
    pub calls_back_on_any_thread: bool,
}

impl Default for Options {
    fn default() -> Self {
        let traits = Traits {
            zeroed_contexts: false,
            described_types: true,
            barriers: true,
            may_move: true,
            allows_threads: true,
            charges_handles: true,
            encoding: ValueEncoding::PLAIN,
        };
        let flags = Flags {
            scans_stacks: true,
            skips_idle_fibers: false,
            allows_signals: true,
            calls_back_on_any_thread: false,
        };
        Self { sources: Sources::default(), flags, traits }
    }
}

/// Never reused, so a heap that has been destroyed is recognised.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeapId(pub usize);

pub struct Vm {
    pub id: HeapId,
    pub heap: Heap,
    pub roots: Roots,
    pub globals: Globals,
    pub hooks: HookList,
    pub(super) world: World,
    pub(super) fibers: Lock<Fibers, { rank::FIBERS }>,
    pub(super) guests: Guests,
    pub(super) flags: Flags,
    /// Only running threads and the one with the turn take these two locks, so a fork finds them free.
    pub(super) impatience: Lock<Impatience, { rank::IMPATIENCE }>,
    pub(super) news: Lock<Vec<News>, { rank::NEWS }>,
    /// What the last scan for pins read of globals and fibers. Only the thread with the turn uses it.
    pub(super) scanned_bytes: AtomicUsize,
    /// Its destruction has begun. The lock of the list of heaps guards this, so relaxed order serves.
    pub(super) is_closed: AtomicBool,
    /// The sum of the threads' deferrals. Only running threads change it, so stopping them makes it final.
    pub(super) deferrals: AtomicUsize,
    pub(super) globals_check: Lock<GlobalsCheck, { rank::GLOBALS_CHECK }>,
    /// What has last kept a collection from finding the roots.
    pub(super) last_fault: Lock<Option<&'static str>, { rank::LAST_FAULT }>,
}

impl Vm {
    pub(super) fn new(options: &Options) -> Result<Self> {
        /// Only a source of distinct numbers, so relaxed order serves.
        static NEXT_ID: AtomicUsize = AtomicUsize::new(1);
        let heap = Heap::new(&options.sources, options.traits)?;
        encoding::check_fit(&options.traits.encoding, &heap.space)?;
        Ok(Self {
            id: HeapId(NEXT_ID.fetch_add(1, Relaxed)),
            heap,
            roots: Roots::default(),
            globals: Globals::default(),
            hooks: HookList::default(),
            world: World::default(),
            fibers: Lock::new(Fibers::new(options.flags.skips_idle_fibers)),
            guests: Guests::default(),
            flags: options.flags,
            impatience: Lock::default(),
            news: Lock::default(),
            scanned_bytes: AtomicUsize::new(0),
            is_closed: AtomicBool::new(false),
            deferrals: AtomicUsize::new(0),
            globals_check: Lock::default(),
            last_fault: Lock::default(),
        })
    }
}

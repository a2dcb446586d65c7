//! The three records that refer to each other: a heap, a thread in it, and the OS's thread behind that. What they do is
//! in the files above this one.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use super::abi::ClrThread;
use super::census::Census;
use super::encoding;
use super::fibers::{FiberId, Fibers};
use super::globals::{Globals, GlobalsCheck};
use super::guests::Guests;
use super::hooks::{HookList, News};
use super::options::{Flags, Options};
use super::patience::{Impatience, Straggler};
use super::roots::Roots;
use super::stack::Stack;
use super::standing::Standing;
use super::world::{ModeCell, World};
use crate::handles::Pen;
use crate::heap::Heap;
use crate::object::TypeRef;
use crate::os::hold::Holdable;
use crate::os::locals::ThreadLocals;
use crate::os::sanitizer::FakeStack;
use crate::os::thread::LifeSign;
use crate::os::{Lock, rank};
use crate::report::Result;

/// Never reused, so a heap that has been destroyed is recognised.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct HeapId(pub usize);

/// A heap as a C VM has it: with its threads, its fibers and its registered roots.
pub struct Vm {
    pub id: HeapId,
    pub heap: Heap,
    pub roots: Roots,
    pub globals: Globals,
    pub hooks: HookList,
    pub(super) world: World<Thread>,
    pub(super) fibers: Fibers,
    pub(super) guests: Guests,
    pub(super) census: Census,
    pub(super) flags: Flags,
    /// Only running threads and the one with the turn take these two locks, so a fork finds them free.
    pub(super) impatience: Lock<Impatience, { rank::IMPATIENCE }>,
    pub(super) news: Lock<Vec<News>, { rank::NEWS }>,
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
            fibers: Fibers::new(options.flags.skips_idle_fibers),
            guests: Guests::default(),
            census: Census::default(),
            flags: options.flags,
            impatience: Lock::default(),
            news: Lock::default(),
            is_closed: AtomicBool::new(false),
            deferrals: AtomicUsize::new(0),
            globals_check: Lock::default(),
            last_fault: Lock::default(),
        })
    }
}

/// One thread in one heap. Its cells belong to its own thread while that is running, and to the collector while it is not.
#[repr(C)]
pub struct Thread {
    pub(super) shared: UnsafeCell<ClrThread>,
    pub(super) mode: ModeCell,
    /// What `fast_limit` is to inline code, this is to the FCALLs.
    pub(super) may_bump: AtomicBool,
    pub vm: Arc<Vm>,
    pub(super) owner: usize,
    pub(super) presence: Arc<Presence>,
    pub(super) straggler: Straggler,
    /// It is ending, and only its variables still count. Cleared under the lock of the list of heaps.
    pub(super) is_parked: AtomicBool,
    /// Its thread is in the exit hook, where on Windows it has a lock that others need to end.
    pub(super) is_in_exit_hook: Cell<bool>,
    /// Inline code stays off until it has shown that it was compiled for these layouts.
    pub(super) abi_checked: Cell<bool>,
    /// The memory behind `shared.roots`.
    pub(super) root_memory: Cell<Vec<usize>>,
    pub(super) stack: Option<Stack>,
    /// Once it has switched: the fiber that stands for its own stack, and the one that it is on.
    pub(super) fibers: Cell<Option<(FiberId, FiberId)>>,
    pub(super) deferrals: Cell<usize>,
    pub(super) hash_state: Cell<u64>,
    /// The bytes of memory pressure that the heap has counted ahead for it. Only its own thread uses this.
    pub(super) pressure_credit: Cell<usize>,
    pub(super) pen: Pen,
    /// The types of blocks by their contents, once its heap has been found fit for them.
    pub(super) block_types: Cell<Option<[TypeRef; 2]>>,
    /// The steps of a census that its allocation had come to when it last looked.
    pub(super) census_steps: Cell<usize>,
    /// It is running, but in a hook that may not touch the heap.
    pub(super) is_in_hook: Cell<bool>,
}

// SAFETY: the handshake in `world` hands the cells back and forth, and orders the accesses.
unsafe impl Sync for Thread {}
// SAFETY: the raw pointers point into the heap and the root stack, which any thread may drop.
unsafe impl Send for Thread {}

/// One of the OS's threads, while it is attached to any heap.
pub(super) struct Presence {
    pub holdable: Holdable,
    pub life: LifeSign,
    pub standing: Standing,
    /// It counts among the host's threads. Whoever clears this takes it off, so relaxed order serves.
    pub is_counted: AtomicBool,
    /// `None` if the OS will not say.
    pub stack: Option<Range<usize>>,
    pub fake_stack: Option<FakeStack>,
    /// `None` for a thread that is ending. Its stack then includes them.
    pub locals: Option<ThreadLocals>,
    pub records: RefCell<BTreeMap<HeapId, Weak<Thread>>>,
}

// SAFETY: the records belong to its thread, and to a collector that holds the thread.
unsafe impl Sync for Presence {}

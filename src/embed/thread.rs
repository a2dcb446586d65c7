//! One thread in one heap: the part that it shares with inline code, and how it leaves and enters the heap.

use std::cell::{Cell, UnsafeCell};
use std::mem::offset_of;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::abi::{self, CLR_INLINE_SLACK, ClrThread};
use super::current::with_attached_thread;
use super::encoding::pointer_in;
use super::patience::Straggler;
use super::records::{Presence, Thread, Vm};
use super::stack::{Depth, Stack};
use super::standing::Standing;
use super::types;
use super::world::{Mode, ModeCell};
use crate::handles::Pen;
use crate::heap::Heap;
use crate::host::AllocContext;
use crate::object::{Address, TypeRef};
use crate::report::{Error, Result};
use crate::{os, space};

/// What the poll flag holds when the heap's own thread wants help.
const SUMMONED: u32 = 2;

const _: () = {
    assert!(
        offset_of!(ClrThread, heap_base) - offset_of!(ClrThread, alloc_pointer) >= size_of::<AllocContext>()
    );
    assert!(abi::CLR_REGION_SHIFT == space::REGION_SHIFT && abi::CLR_CARD_SHIFT == space::CARD_SHIFT);
    assert!(abi::CLR_WATCH_SHIFT == space::WATCH_SHIFT && abi::CLR_BUNDLE_SHIFT == space::BUNDLE_SHIFT);
};

impl Thread {
    /// A record for the calling thread, which starts in native mode.
    pub(super) fn new(vm: Arc<Vm>, presence: Arc<Presence>) -> Result<Self> {
        let space = &vm.heap.space;
        let [cards, bundles] = space.cards.tables().map(Address::pointer);
        let shared = ClrThread {
            fast_limit: 0,
            alloc_pointer: 0,
            alloc_limit: 0,
            small_bytes: 0,
            other_bytes: 0,
            reserved: [0; 3],
            heap_base: space.base().0,
            heap_size: space.size(),
            address_mask: vm.heap.traits.encoding.address_mask,
            generations: space.generation_table().pointer(),
            cards,
            bundles,
            write_watch: std::ptr::null_mut(),
            roots: std::ptr::null_mut(),
            root_count: 0,
            root_capacity: 0,
            string_type: types::string_type().address().pointer(),
            poll_requested: 0,
        };
        let is_scanned = vm.flags.scans_stacks && presence.standing != Standing::Ours;
        let may_vanish = presence.standing == Standing::Ending || os::thread::is_past_exit_hooks();
        Ok(Self {
            shared: UnsafeCell::new(shared),
            mode: ModeCell::new(),
            may_bump: AtomicBool::new(false),
            stack: is_scanned.then(|| Stack::new(presence.stack.clone(), may_vanish)).transpose()?,
            vm,
            owner: os::thread::current_handle(),
            presence,
            straggler: Straggler::default(),
            is_parked: AtomicBool::new(false),
            is_in_exit_hook: Cell::new(false),
            abi_checked: Cell::new(false),
            root_memory: Cell::default(),
            fibers: Cell::new(None),
            deferrals: Cell::new(0),
            hash_state: Cell::new(0),
            pressure_credit: Cell::new(0),
            pen: Pen::default(),
            block_types: Cell::new(None),
            census_steps: Cell::new(0),
            is_in_hook: Cell::new(false),
        })
    }

    pub fn as_ptr(&self) -> *mut ClrThread {
        self.shared.get()
    }

    /// Where the entries of the root frames lie, how many there are, and how many there is room for. Inline code reads
    /// and writes these too.
    #[inline(always)]
    pub(super) fn frame_cells(&self) -> (&Cell<*mut usize>, &Cell<usize>, &Cell<usize>) {
        let shared = self.shared.get();
        // SAFETY: a cell has the layout of its field, and these lie in an `UnsafeCell`.
        unsafe {
            let (count, capacity) = (&raw const (*shared).root_count, &raw const (*shared).root_capacity);
            (&*(&raw const (*shared).roots).cast(), &*count.cast(), &*capacity.cast())
        }
    }

    #[inline(always)]
    pub(super) fn context(&self) -> &AllocContext {
        // SAFETY: these fields have the layout of a context, which is all cells.
        unsafe { &*(&raw const (*self.shared.get()).alloc_pointer).cast() }
    }

    /// Only a hint, so accesses are relaxed.
    pub(super) fn poll_flag(&self) -> &AtomicU32 {
        // SAFETY: everyone accesses this field atomically.
        unsafe { AtomicU32::from_ptr(&raw mut (*self.shared.get()).poll_requested) }
    }

    #[inline(always)]
    pub(super) fn string_type(&self) -> TypeRef {
        // SAFETY: it was set from a type, which lasts for good.
        unsafe { TypeRef::at(Address::of((*self.shared.get()).string_type)) }
    }

    pub fn heap(&self) -> &Heap {
        &self.vm.heap
    }

    pub(super) fn allocated_bytes(&self) -> i64 {
        let read = || self.context().allocated_bytes();
        // A collection may be retiring the context of a thread that is not running.
        if self.mode.get() == Mode::Running { read() } else { self.vm.world.exclusively(read) }
    }

    #[inline(always)]
    pub(super) fn is_callers(&self) -> bool {
        self.owner == os::thread::current_handle()
    }

    pub fn check_owner(&self) -> Result<()> {
        if self.is_callers() {
            return Ok(());
        }
        Err(Error::InvalidOperation("thread belongs to another thread; each must use its own".into()))
    }

    #[cold]
    pub(super) fn why_not_running(&self) -> Error {
        if let Err(error) = self.check_owner() {
            return error;
        }
        let state = match self.mode.get() {
            Mode::Native if with_attached_thread(|it| it.is_some_and(|it| !std::ptr::eq(it, self))) => {
                "has gone on to another heap; call ClrAttachThread or ClrLeaveNative to come back"
            }
            Mode::Native => "is in native mode; call ClrLeaveNative first",
            _ => "is inside a callback of the collector, which may not do this",
        };
        Error::InvalidOperation(format!("the thread {state}"))
    }

    /// Any thread may clear it, which only sends the next allocation to the library. So accesses are relaxed.
    fn fast_limit(&self) -> &AtomicUsize {
        // SAFETY: the library accesses the field's low word atomically, and inline code only reads it.
        unsafe { AtomicUsize::from_ptr((&raw mut (*self.shared.get()).fast_limit).cast()) }
    }

    /// Lets inline code allocate from the context, or stops it.
    pub(super) fn update_fast_limit(&self, running: bool) {
        let limit = self.context().limit().0.saturating_sub(CLR_INLINE_SLACK);
        let may_bump = running && self.poll_flag().load(Relaxed) == 0;
        self.may_bump.store(may_bump, Relaxed);
        self.fast_limit().store(if may_bump && self.abi_checked.get() { limit } else { 0 }, Relaxed);
    }

    pub(super) fn update_write_watch(&self) {
        let space = &self.heap().space;
        let write_watch = if space.is_marking() { space.write_watch() } else { Address::NULL };
        // SAFETY: the field is one of the cells, and nothing refers to it.
        unsafe { (*self.shared.get()).write_watch = write_watch.pointer() };
    }

    /// Stops touching the heap. Not inlined, so that the registers it saves are those of its callers.
    #[inline(never)]
    pub(super) fn leave_heap(&self, mode: Mode) {
        self.update_fast_limit(false);
        self.capture_stack(if mode == Mode::Native { Depth::Host } else { Depth::Library });
        self.set_newest(Address::NULL);
        self.note_activity();
        self.vm.world.leave(&self.mode, mode);
    }

    /// A running thread may drop references with no call at all.
    fn note_activity(&self) {
        if !self.is_ours() {
            self.heap().note_activity();
        }
    }

    #[inline(always)]
    pub(super) fn capture_stack(&self, depth: Depth) {
        if let Some(stack) = &self.stack {
            let heap = self.heap();
            let matters = move |word| pointer_in(word, heap).is_some();
            stack.capture(depth, matters, |registers| self.capture_as_guest(registers));
        }
    }

    /// Runs `work`, which may collect, with its frames hidden from the scan of the stack. The library keeps its own
    /// references in root frames, and the slots that it never writes would keep the host's garbage alive.
    #[inline(always)]
    pub(super) fn unscanned<T>(&self, work: impl FnOnce() -> T) -> T {
        match &self.stack {
            Some(stack) => stack.end_here_during(work),
            None => work(),
        }
    }

    /// Waits out any collection, and may then touch the heap again.
    pub(super) fn enter_heap(&self) {
        match self.is_in_exit_hook.get() {
            true => self.vm.world.slip_in(&self.mode),
            false => self.vm.world.enter(&self.mode),
        }
        self.update_write_watch();
        self.update_fast_limit(true);
        self.note_activity();
    }

    /// Lets a waiting collection run, or runs one that the heap's own thread has asked for.
    #[inline]
    pub(super) fn poll(&self) {
        if self.poll_flag().load(Relaxed) != 0 {
            self.unscanned(|| {
                if self.poll_flag().compare_exchange(SUMMONED, 0, Relaxed, Relaxed).is_ok() {
                    self.answer_summons();
                } else {
                    self.leave_heap(Mode::Blocked);
                    self.enter_heap();
                }
            });
        }
    }

    /// Has the thread come by at its next poll or allocation, or when it leaves native mode. Any thread may call it.
    pub(super) fn summon(&self) {
        if self.poll_flag().compare_exchange(0, SUMMONED, Relaxed, Relaxed).is_ok() {
            self.may_bump.store(false, Relaxed);
            self.fast_limit().store(0, Relaxed);
        }
    }

    /// Gives up all that a thread holds, since it will never run in the heap again.
    pub(super) fn abandon(&self) {
        self.heap().retire_context(self.context());
        self.note_activity();
        self.heap().take_back_pressure(self.pressure_credit.take());
        self.vm.deferrals.fetch_sub(self.deferrals.take(), Relaxed);
        self.abandon_fibers();
    }
}

//! `IGCToCLR`: the calls that the collector makes into the runtime.

use std::ffi::{c_char, c_void};

use super::barrier::Parameters;
use super::tools::survivors::Walk;
use crate::host::AllocContext;
use crate::object::{Address, ObjectRef, Slot, TypeRef};

pub const MAX_GENERATION: i32 = 2;

/// The runtime's `ScanContext`, followed by what our callbacks need. The runtime hands the pointer back.
#[repr(C)]
pub struct Scan<'a> {
    thread: usize,
    worker: i32,
    workers: i32,
    stack_limit: usize,
    /// The scan keeps objects alive, so it also reports what has no slot to update.
    promotion: bool,
    concurrent: bool,
    runtime_private: [usize; 3],
    pub visit: &'a mut dyn FnMut(Slot, u32),
}

impl<'a> Scan<'a> {
    pub fn new(promotion: bool, visit: &'a mut dyn FnMut(Slot, u32)) -> Self {
        Self {
            thread: 0,
            worker: 0,
            workers: 1,
            stack_limit: 0,
            promotion,
            concurrent: false,
            runtime_private: [0; 3],
            visit,
        }
    }
}

/// The runtime's `gc_generation_data`.
#[repr(C)]
pub struct GenerationHistory {
    /// Its size, the free space in that which can be used, and that which cannot.
    pub before: [usize; 3],
    pub after: [usize; 3],
    pub entered: usize,
    pub pinned_survivors: usize,
    pub survivors: usize,
    pub budget: usize,
}

pub type ContextVisitor<'a> = &'a mut dyn FnMut(&AllocContext);

#[derive(Clone, Copy, Debug)]
#[repr(transparent)]
pub struct Runtime(*const *const *const c_void);

// SAFETY: the interface has no state of its own, and any thread may call it.
unsafe impl Send for Runtime {}
// SAFETY: as above.
unsafe impl Sync for Runtime {}

/// `IGCToCLREventSink`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Events(*const *const *const c_void);

macro_rules! methods {
    ($interface:ty: $($slot:literal fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        #[allow(clippy::too_many_arguments)]
        impl $interface {$(
            pub fn $name(self, $($argument: $type),*) $(-> $result)? {
                // SAFETY: start-up accepts only the versions of the interface in which the slot has this type.
                let method: extern "C" fn(Self, $($type),*) $(-> $result)? = unsafe { *(*self.0).add($slot).cast() };
                method(self, $($argument),*)
            }
        )*}
    };
}
pub(super) use methods;

impl Runtime {
    /// An address in its library.
    pub fn code(self) -> Address {
        // SAFETY: an interface has at least one slot.
        Address(unsafe { **self.0 }.addr())
    }
}

methods! { Runtime:
    0 fn suspend(reason: i32);
    1 fn restart(finished: bool);
    2 fn scan_roots(report: extern "C" fn(Slot, &mut Scan, u32), condemned: i32, oldest: i32, scan: &mut Scan);
    3 fn start_work(condemned: i32, oldest: i32);
    4 fn before_scan_roots(condemned: i32, background: bool, concurrent: bool);
    5 fn after_scan_roots(condemned: i32, oldest: i32, scan: &mut Scan);
    6 fn done(condemned: i32);
    7 fn is_ref_counted_handle_strong(target: ObjectRef) -> bool;
    8 fn scan_sync_blocks(report: extern "C" fn(Slot, usize, &mut Scan, usize), scan: &mut Scan, unused: usize);
    10 fn promote_sync_blocks(oldest: i32);
    11 fn sync_block_count() -> u32;
    13 fn enter_preemptive_mode() -> bool;
    14 fn leave_preemptive_mode();
    17 fn for_each_context(report: extern "C" fn(&AllocContext, &mut ContextVisitor), visit: &mut ContextVisitor);
    18 fn loader_allocator_of(object: ObjectRef) -> Option<ObjectRef>;
    20 fn tell_start(condemned: i32, is_induced: bool);
    22 fn tell_end(index: usize, condemned: i32, reason: i32, is_background: bool);
    23 fn offer_queued(object: ObjectRef);
    24 fn offer_survivors(walk: &mut Walk, have_moved: bool);
    26 fn offer_survivors_of_cycle(walk: &mut Walk);
    27 fn set_write_barrier(parameters: &Parameters);
    28 fn wake_finalizer_thread(has_work: bool);
    30 fn finalize_eagerly(object: ObjectRef) -> bool;
    31 fn filler_type() -> TypeRef;
    32 fn boolean_setting(private_key: *const c_char, public_key: *const c_char, value: &mut bool) -> bool;
    33 fn integer_setting(private_key: *const c_char, public_key: *const c_char, value: &mut i64) -> bool;
    34 fn text_setting(private_key: *const c_char, public_key: *const c_char, value: &mut *const c_char) -> bool;
    35 fn free_text_setting(value: *const c_char);
    40 fn events() -> Events;
}

methods! { Events:
    1 fn started(index: u32, generation: u32, reason: u32, kind: u32);
    2 fn ended(index: u32, generation: u32);
    3 fn generation_range(generation: u8, start: Address, used: usize, size: usize);
    4 fn heap_sizes(
        size0: usize, promoted0: usize, size1: usize, promoted1: usize, size2: usize, promoted2: usize,
        large: usize, promoted_large: usize, pinned: usize, promoted_pinned: usize,
        finalizable_bytes: usize, finalizable: usize, pins: u32, sync_blocks: u32, handles: u32
    );
    5 fn segment_created(start: Address, size: usize, kind: u32);
    9 fn triggered(reason: u32);
    10 fn marked(heap: u32, kind: u32, bytes: usize);
    12 fn global_history(
        young_budget: usize, heaps: i32, generation: u32, reductions: u32, reason: u32, mechanisms: u32,
        latency: u32, load_percent: u32, generations: u32, conditions: u32,
        count: u32, size: u32, microseconds: &[u32; 8]
    );
    14 fn allocated(amount: usize, kind: u32, heap: u32, object: Address, size: usize);
    17 fn heap_history(
        from_free_list: usize, rejected: usize, at_segment_end: usize, in_condemned: usize, at_pins: usize,
        past_pins: usize, efficiency: u32, generations: u32, conditions: u32, compaction: u32, expansion: u32,
        heap: u32, spare_commit: usize, count: u32, size: u32, histories: &[GenerationHistory; 5]
    );
}

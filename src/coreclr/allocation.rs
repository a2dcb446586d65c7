//! Allocation, and the registration of finalizers.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use super::Gc;
use super::interface::This;
use super::tools::events::COLLECTIONS;
use crate::handles::HandleKind;
use crate::heap::Request;
use crate::host::AllocContext;
use crate::object::{Address, MIN_OBJECT_SIZE, ObjectRef, SyncBits, WORD};
use crate::space::Account;

const FINALIZABLE: u32 = 1;
const HAS_REFERENCES: u32 = 2;
const ZEROING_OPTIONAL: u32 = 16;
const LARGE: u32 = 32;
const PINNED: u32 = 64;

thread_local! {
    pub static IS_FINALIZER_THREAD: Cell<bool> = const { Cell::new(false) };
}

/// Null makes the runtime throw `OutOfMemoryException`. Most calls fit the context, which is zeroed already.
pub extern "C" fn allocate(gc: This, context: &AllocContext, size: usize, flags: u32) -> Address {
    if flags & (FINALIZABLE | LARGE | PINNED) == 0
        && let Some(span) = context.bump(size.next_multiple_of(WORD))
    {
        return span.object_address();
    }
    gc.allocate_slowly(context, size, flags).unwrap_or(Address::NULL)
}

impl Gc {
    #[inline(never)]
    fn allocate_slowly(&self, context: &AllocContext, size: usize, flags: u32) -> Option<Address> {
        // .NET 8 does not ask for the threshold, so its flag may say otherwise.
        let account = match flags {
            _ if flags & PINNED != 0 => Account::Pinned,
            _ if size >= self.heap.loh_threshold() => Account::Large,
            _ => Account::Small,
        };
        let request = Request {
            size: size.next_multiple_of(WORD),
            account,
            zeroed: flags & ZEROING_OPTIONAL == 0,
            has_references: flags & HAS_REFERENCES != 0,
            alignment: None,
            ty: None,
        };
        if COLLECTIONS.is_shown() {
            return self
                .allocate_watched(context, &request, || self.allocate_registered(context, &request, flags));
        }
        self.allocate_registered(context, &request, flags)
    }

    #[inline(always)]
    fn allocate_registered(&self, context: &AllocContext, request: &Request, flags: u32) -> Option<Address> {
        if flags & FINALIZABLE == 0 {
            return self.heap.allocate(self, context, request).ok();
        }
        for is_last_try in [false, true] {
            let address = self.heap.allocate(self, context, request).ok()?;
            // SAFETY: registering does not look into the object.
            if self.register(unsafe { ObjectRef::at(address) }) {
                return Some(address);
            }
            // SAFETY: the memory is ours, and the filler type has one byte for each element.
            unsafe {
                ObjectRef::initialize(address, self.runtime.filler_type(), request.size - MIN_OBJECT_SIZE)
            };
            if !is_last_try {
                self.heap.make_room(self).ok()?;
            }
        }
        None
    }

    fn register(&self, object: ObjectRef) -> bool {
        self.heap.handles.create(HandleKind::Finalizable, Some(object), 0, &self.heap.space).is_ok()
    }
}

/// Called when a thread ends.
pub extern "C" fn retire_context(gc: This, context: &AllocContext) {
    gc.unused_by_dead_threads.fetch_add(context.remaining(), Relaxed);
    gc.heap.retire_context(context);
}

pub extern "C" fn loh_threshold(gc: This) -> usize {
    gc.heap.loh_threshold()
}

pub extern "C" fn suppress_finalizer(_: This, object: ObjectRef) {
    object.set(SyncBits::FINALIZER_SUPPRESSED);
}

/// Suppression is one bit, while registrations add up.
pub extern "C" fn register_finalizer(gc: This, _generation: i32, object: ObjectRef) -> bool {
    object.take(SyncBits::FINALIZER_SUPPRESSED) || gc.register(object)
}

pub extern "C" fn finalizable_count(gc: This) -> usize {
    gc.heap.handles.ready_count()
}

pub extern "C" fn next_finalizable(gc: This) -> Option<ObjectRef> {
    IS_FINALIZER_THREAD.set(true);
    gc.heap.handles.next_ready().map(|(object, _)| object)
}

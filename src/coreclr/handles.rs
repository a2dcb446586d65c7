//! `IGCHandleManager` and `IGCHandleStore`. The runtime uses one store, which is the heap's handle table.

use super::Gc;
use super::interface::{Interface, Method, This, nothing, vtable, yes, zero};
use crate::handles::{Handle, HandleKind, Scope};
use crate::object::{Address, ObjectRef};
use crate::report::log;

pub static MANAGER: [Method; 18] = vtable![
    0 yes, // Initialize
    1 nothing, // Shutdown
    2 global_store, // asked for once
    3 zero, // CreateHandleStore
    4 nothing, // DestroyHandleStore
    5 create,
    6 duplicate,
    7 destroy, // with its type
    8 destroy,
    9 set_extra,
    10 extra,
    11 store,
    12 store_if_null,
    13 set_secondary,
    14 secondary,
    15 compare_exchange,
    16 type_of,
    17 for_each_ref_counted,
];

static STORE: [Method; 8] = vtable![
    0 nothing, // Uproot
    1 contains,
    2 create,
    3 create, // with a heap number
    4 create_with_extra,
    5 create_dependent,
    6 nothing, // the two destructors
    7 nothing,
];

/// The runtime's numbers for the kinds that it creates.
const TYPES: [(i32, HandleKind); 7] = [
    (0, HandleKind::WeakShort),
    (1, HandleKind::WeakLong),
    (2, HandleKind::Strong),
    (3, HandleKind::Pinned),
    (5, HandleKind::Conditional),
    (6, HandleKind::Dependent),
    (10, HandleKind::WeakInterior),
];

/// Null makes the runtime throw `OutOfMemoryException`.
type Created = Option<&'static Handle>;
type Target = Option<ObjectRef>;

impl Gc {
    pub(super) fn handle_count(&self) -> usize {
        TYPES.iter().map(|&(_, kind)| self.heap.handles.count(kind)).sum()
    }
}

/// The extra word is as `set_extra` asks. The thread is in cooperative mode if it holds any reference.
fn add(gc: This, kind: HandleKind, target: Target, extra: usize) -> Created {
    let handle = gc.heap.handles.create(kind, target, 0, &gc.heap.space).ok()?;
    set_extra(gc, handle, 0, extra);
    Some(handle)
}

extern "C" fn global_store(this: This) -> This {
    Interface::leak(&STORE, this.gc())
}

extern "C" fn contains(gc: This, handle: Address) -> bool {
    gc.heap.handles.around(handle).is_some()
}

extern "C" fn create(gc: This, target: Target, ty: i32) -> Created {
    create_with_extra(gc, target, ty, 0)
}

extern "C" fn create_with_extra(gc: This, target: Target, ty: i32, extra: usize) -> Created {
    let Some(&(_, kind)) = TYPES.iter().find(|(number, _)| *number == ty) else {
        log::warn(&format!("the runtime asked for a handle of type {ty}, which is not supported"));
        return None;
    };
    add(gc, kind, target, extra)
}

extern "C" fn create_dependent(gc: This, primary: Target, secondary: Target) -> Created {
    add(gc, HandleKind::Dependent, primary, ObjectRef::address_of(secondary).0)
}

extern "C" fn duplicate(gc: This, handle: &Handle) -> Created {
    add(gc, handle.kind(), handle.target(), handle.extra())
}

extern "C" fn destroy(gc: This, handle: &Handle) {
    gc.heap.handles.free(handle);
}

extern "C" fn type_of(_: This, handle: &Handle) -> i32 {
    TYPES.iter().find(|(_, kind)| *kind == handle.kind()).map_or(-1, |&(number, _)| number)
}

extern "C" fn set_extra(gc: This, handle: &Handle, _type: i32, extra: usize) {
    // SAFETY: the runtime gives a dependent handle a reference, and a weak interior one a pointer that outlives it.
    unsafe {
        match handle.kind() {
            HandleKind::Dependent => set_secondary(gc, handle, ObjectRef::or_null(Address(extra))),
            _ => handle.set_extra(extra),
        }
    }
}

extern "C" fn extra(_: This, handle: &Handle) -> usize {
    handle.extra()
}

extern "C" fn store(gc: This, handle: &Handle, target: Target) {
    gc.heap.handles.store(handle, target, &gc.heap.space);
}

extern "C" fn store_if_null(gc: This, handle: &Handle, target: Target) -> bool {
    compare_exchange(gc, handle, target, None).is_none()
}

extern "C" fn compare_exchange(gc: This, handle: &Handle, new: Target, expected: Target) -> Target {
    gc.heap.handles.compare_exchange(handle, new, expected, &gc.heap.space)
}

extern "C" fn set_secondary(gc: This, handle: &Handle, secondary: Target) {
    gc.heap.handles.store_secondary(handle, secondary, &gc.heap.space);
}

extern "C" fn secondary(_: This, handle: &Handle) -> Target {
    handle.secondary()
}

extern "C" fn for_each_ref_counted(
    gc: This,
    visit: extern "C" fn(&Handle, Address, usize, usize),
    first: usize,
    second: usize,
) {
    gc.heap.handles.for_each(Scope::All, &[HandleKind::Conditional], |handle| {
        if handle.target().is_some() {
            visit(handle, Address::NULL, first, second);
        }
    });
}

//! Questions about objects.

use std::sync::atomic::Ordering::Relaxed;

use super::frozen;
use super::interface::This;
use crate::collect::survivor_of;
use crate::object::{Address, ObjectRef};
use crate::space::Account;

pub extern "C" fn generation(gc: This, object: ObjectRef) -> u32 {
    gc.heap.reported_generation(object).map_or(i32::MAX as u32, |generation| generation as u32)
}

/// By its real age: a large object reports generation 2, but may die in a young collection.
pub extern "C" fn is_young(gc: This, object: ObjectRef) -> bool {
    gc.heap.space.is_young(object)
}

/// Whether the running collection has reached `object`, or the cycle that is about to queue its finalizers.
pub extern "C" fn is_reached(gc: This, object: Option<ObjectRef>) -> bool {
    let space = &gc.heap.space;
    let is_for_cycle = space.is_marking() && condemned_generation(gc) == 2;
    object.is_none_or(|object| {
        survivor_of(object, space).is_some()
            && !space.awaits_sweep(object)
            && !(is_for_cycle && space.is_old_and_unmarked(object.address()))
    })
}

pub extern "C" fn condemned_generation(gc: This) -> u32 {
    gc.condemned.load(Relaxed) as u32
}

/// The runtime checks objects only while this holds.
pub extern "C" fn are_readable(gc: This) -> bool {
    !gc.is_collecting.load(Relaxed)
}

pub extern "C" fn is_in_heap(gc: This, address: Address, small_only: bool) -> bool {
    let space = &gc.heap.space;
    if space.contains(address) {
        !small_only || space.region_of(address).head().account() == Account::Small
    } else {
        frozen::contains(gc, address)
    }
}

pub extern "C" fn is_large(gc: This, object: ObjectRef) -> bool {
    let space = &gc.heap.space;
    space.contains(object.address()) && space.region_of(object.address()).account() == Account::Large
}

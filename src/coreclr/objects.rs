//! Questions about objects, and the frozen segments, whose objects lie outside the heap and never die.

use std::sync::atomic::Ordering::Relaxed;

use super::interface::This;
use crate::collect::survivor_of;
use crate::object::{Address, ObjectRef};
use crate::os::lock;
use crate::space::Account;

pub extern "C" fn generation(gc: This, object: ObjectRef) -> u32 {
    gc.heap.reported_generation(object).map_or(i32::MAX as u32, |generation| generation as u32)
}

/// By its real age: a large object reports generation 2, but may die in a young collection.
pub extern "C" fn is_young(gc: This, object: ObjectRef) -> bool {
    gc.heap.space.is_young(object)
}

/// Whether the running collection has reached `object`.
pub extern "C" fn is_reached(gc: This, object: Option<ObjectRef>) -> bool {
    let space = &gc.heap.space;
    object.is_none_or(|object| survivor_of(object, space).is_some() && !space.awaits_sweep(object))
}

pub extern "C" fn condemned_generation(gc: This) -> u32 {
    gc.condemned.load(Relaxed) as u32
}

pub extern "C" fn is_in_heap(gc: This, address: Address, small_only: bool) -> bool {
    let space = &gc.heap.space;
    if space.contains(address) {
        !small_only || space.region_of(address).head().account() == Account::Small
    } else {
        is_frozen(gc, address)
    }
}

pub extern "C" fn is_large(gc: This, object: ObjectRef) -> bool {
    object.size() >= gc.heap.loh_threshold()
}

/// The runtime's `segment_info`. All but the first are offsets.
#[repr(C)]
pub struct Segment {
    start: Address,
    first_object: usize,
    used: usize,
    committed: usize,
    reserved: usize,
}

/// The whole reservation counts, so its growth needs no following. The token is its start.
pub extern "C" fn add_frozen_segment(gc: This, segment: &Segment) -> Address {
    lock(&gc.frozen_segments).push(segment.start..segment.start + segment.reserved);
    segment.start
}

pub extern "C" fn remove_frozen_segment(gc: This, token: Address) {
    lock(&gc.frozen_segments).retain(|segment| segment.start != token);
}

pub extern "C" fn is_frozen(gc: This, address: Address) -> bool {
    lock(&gc.frozen_segments).iter().any(|segment| segment.contains(&address))
}

/// For profilers: the generation of `object`, and the start, the used end and the end of a range that holds it.
pub extern "C" fn generation_with_range(
    gc: This,
    object: ObjectRef,
    start: &mut Address,
    used: &mut Address,
    end: &mut Address,
) -> u32 {
    let after = object.address() + object.size();
    (*start, *used, *end) = (object.address(), after, after);
    generation(gc, object)
}

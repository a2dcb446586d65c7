//! The frozen segments, whose objects lie outside the heap and never die.

use super::interface::This;
use crate::object::{Address, ObjectRef};
use crate::os::{Lock, lock, rank};

/// The runtime's `segment_info`. All but the first are offsets.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Segment {
    start: Address,
    first_object: usize,
    used: usize,
    committed: usize,
    reserved: usize,
}

#[derive(Default)]
pub struct Frozen(Lock<Vec<Segment>, { rank::FROZEN_SEGMENTS }>);

impl Frozen {
    /// The threads must be stopped. `visit` may ask about the segments.
    pub fn for_each_object(&self, mut visit: impl FnMut(ObjectRef)) {
        let segments = lock(&self.0).clone();
        for Segment { start, first_object, used, .. } in segments {
            let mut address = start + first_object;
            while address < start + used {
                // SAFETY: objects tile what the runtime has said is used.
                let object = unsafe { ObjectRef::at(address) };
                address += object.size();
                visit(object);
            }
        }
    }
}

/// The token is its start.
pub extern "C" fn add(gc: This, segment: &Segment) -> Address {
    lock(&gc.frozen.0).push(*segment);
    segment.start
}

pub extern "C" fn update(gc: This, token: Address, used_end: Address) {
    lock(&gc.frozen.0).iter_mut().filter(|it| it.start == token).for_each(|it| it.used = used_end - token);
}

pub extern "C" fn remove(gc: This, token: Address) {
    lock(&gc.frozen.0).retain(|segment| segment.start != token);
}

pub extern "C" fn contains(gc: This, address: Address) -> bool {
    lock(&gc.frozen.0).iter().any(|it| (it.start..it.start + it.reserved).contains(&address))
}

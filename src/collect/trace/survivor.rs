//! What the running collection has made of an object so far.

use crate::object::{Header, ObjectRef};
use crate::space::{Action, Generation, Region, RegionFlags, Space};

/// Where an object is after the collection, and a generation that it is at least as old as.
pub type Survivor = (ObjectRef, Generation);

/// Where `object` is, if it has been reached or is not being collected.
#[inline]
pub fn survivor_of(object: ObjectRef, space: &Space) -> Option<Survivor> {
    let fate = space.fate_of(object.address());
    let in_place = fate.is(Action::Mark) || fate.is(Action::MarkRun);
    if fate.is(Action::Stay) {
        Some((object, fate.generation()))
    } else if fate.is(Action::Relocate) {
        // SAFETY: a region gets this fate once its objects have been moved.
        Some((unsafe { ObjectRef::at(space.relocated(object.address())) }, fate.generation()))
    } else if !fate.is(Action::Copy) && space.is_marked(object.address()) {
        let stays = || least_age_in(space.region_of(object.address()));
        Some((object, if in_place { fate.generation() } else { stays() }))
    } else if let (false, Header::Forwarded(copy)) = (in_place, object.header()) {
        Some((copy, fate.generation()))
    } else {
        None
    }
}

/// The same for what stays behind in a region that is being emptied. The sweep may keep that in the nursery.
pub(super) fn least_age_in(region: Region) -> Generation {
    if region.has(RegionFlags::RECYCLED) { Generation::OLD } else { Generation::NURSERY }
}

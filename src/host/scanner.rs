//! All the edges of an object: those that its type describes, and those that only the host knows.

use std::ops::Range;

use super::{Host, Stopped, Traits};
use crate::object::{
    Address, Alignment, Edge, Extension, Grip, Instance, ObjectRef, Scanning, Slot, TypeFlags, TypeRef,
    Visitor,
};

/// What the thread that has stopped the others needs to read any object.
#[derive(Clone, Copy)]
pub struct Scanner<'a> {
    pub host: &'a dyn Host,
    pub traits: Traits,
    pub stopped: Stopped<'a>,
}

impl Traits {
    #[inline(always)]
    pub fn extension_of(&self, ty: TypeRef) -> Option<&'static Extension> {
        // SAFETY: the type is special, and the host says that such types are described.
        let extension =
            (ty.has(TypeFlags::SPECIAL) && self.described_types).then(|| unsafe { ty.extension() });
        extension.map(|it| it.wide.as_deref().filter(|_| self.encoding.is_wide()).unwrap_or(it))
    }

    #[inline(always)]
    pub fn alignment_of(&self, ty: TypeRef) -> Option<Alignment> {
        // SAFETY: the host describes its types.
        self.described_types.then(|| unsafe { ty.alignment() })?
    }

    /// Who may scan an instance of `ty`.
    #[inline(always)]
    pub fn scanning_of(&self, ty: TypeRef) -> Scanning {
        match self.extension_of(ty) {
            Some(extension) => extension.scanning,
            None if ty.has(TypeFlags::SPECIAL) => Scanning::ByLeader,
            None => Scanning::Concurrent,
        }
    }

    /// Whether the host knows slots of an instance that `ty` does not describe.
    #[inline(always)]
    pub fn calls_host(&self, ty: TypeRef) -> bool {
        self.extension_of(ty).map_or(ty.has(TypeFlags::SPECIAL), |extension| extension.trace.is_some())
    }

    #[inline(always)]
    pub fn grip_of(&self, ty: TypeRef) -> Grip {
        let undescribed = if ty.has(TypeFlags::SPECIAL) { Grip::Joint } else { Grip::Lone };
        self.extension_of(ty).map_or(undescribed, |extension| extension.grip)
    }

    /// The part of an object that its described slots lie in at present.
    #[inline(always)]
    pub fn body_in_use(&self, instance: Instance) -> Range<Address> {
        // SAFETY: the extension is that of the instance's type.
        unsafe { instance.body_in_use(self.extension_of(instance.ty())) }
    }

    /// Visits the slots that the type describes: all, or at least those in `window`.
    #[inline(always)]
    pub fn scan(&self, instance: Instance, window: Option<Range<Address>>, visitor: impl Visitor) {
        // SAFETY: the extension is that of the instance's type.
        unsafe { instance.scan(self.extension_of(instance.ty()), window, visitor) }
    }
}

impl Scanner<'_> {
    #[inline(never)]
    pub fn scan(&self, object: ObjectRef, visitor: &mut dyn Visitor) {
        self.traits.scan(object.instance(), None, &mut *visitor);
        self.ask_host(object, visitor);
    }

    /// Visits the slots that only the host knows. They may lie outside the heap, and then the place of the object's
    /// type word stands for them in every table.
    pub fn ask_host(&self, object: ObjectRef, visitor: &mut dyn Visitor) {
        if let Some(extension) = self.traits.extension_of(object.ty()) {
            extension.trace.iter().for_each(|trace| trace(object, visitor));
        } else if object.ty().has(TypeFlags::SPECIAL) {
            visit_owner(self.host, object, visitor);
        }
    }
}

/// Visits the object that owns the type of `object`. The host finds it through a weak handle, so no copy is written back.
pub fn visit_owner(host: &dyn Host, object: ObjectRef, visitor: &mut dyn Visitor) {
    let mut owner = ObjectRef::address_of(host.owner_of_type(object));
    // SAFETY: the variable outlives the visit.
    visitor.strong(Edge::plain(unsafe { Slot::at(Address::of(&raw mut owner)) }));
}

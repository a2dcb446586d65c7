//! The verifier's search for references that a type's descriptor has left out. A word may only look like one, so what
//! it finds is a warning.

use std::cell::LazyCell;

use super::Graph;
use crate::handles::{HandleKind, Handles, Scope};
use crate::host::Scanner;
use crate::object::{Address, Edge, Form, ObjectRef, Slot, Suspects, SyncBits, WORD};
use crate::os::HashSet;
use crate::report::log;
use crate::space::{Account, Space};

/// Each field is named once, which `advice` keeps track of.
pub(super) fn report(space: &Space, scanner: Scanner, handles: &Handles, advice: &mut HashSet<String>) {
    let graph = LazyCell::new(|| Graph::new(space, scanner, handles).ok());
    let is_alive = |object| graph.as_ref().is_none_or(|graph| graph.objects.contains(object));
    let pinned = LazyCell::new(|| {
        let mut pins = HashSet::default();
        handles.for_each(Scope::All, &[HandleKind::Pinned], |it| {
            _ = pins.insert(ObjectRef::address_of(it.target()))
        });
        pins
    });
    let is_pinned = |object: ObjectRef| {
        space.region_of(object.address()).account() == Account::Pinned
            || object.has(SyncBits::IMMOVABLE)
            || pinned.contains(&object.address())
    };
    let mut suspects = Vec::new();
    let mut check = |holder: ObjectRef| {
        suspects.extend(pointers_in(holder, space, scanner));
        if !suspects.is_empty() {
            scanner.scan(holder, &mut Suspects(&mut suspects));
        }
        for (word, target) in
            suspects.drain(..).filter_map(|(word, to)| Some((word, space.object_at(scanner.stopped, to)?)))
        {
            // A bare pointer to what cannot move is right, for as long as something else keeps that alive.
            if is_pinned(target) && (is_alive(target) || !is_alive(holder)) {
                continue;
            }
            let (name, field) = (scanner.host.type_name(holder.ty()), describe_field(holder, word));
            if advice.insert(format!("{name} {field}")) {
                let target = if target == holder {
                    "into that object itself".into()
                } else {
                    format!("to a {:?}", scanner.host.type_name(target.ty()))
                };
                log::warn(&format!(
                    "{field} of the {name:?} at {:?} points {target}, but the type's descriptor has no slot there",
                    holder.address()
                ));
            }
        }
    };
    space.regions_in_use().for_each(|region| region.for_each_object(scanner.stopped, &mut check));
}

/// Elements that are not whole words are data. And a trace callback may rightly leave out slots that are not in use.
fn pointers_in(
    holder: ObjectRef,
    space: &Space,
    scanner: Scanner,
) -> impl Iterator<Item = (Address, Address)> {
    let (ty, encoding) = (holder.ty(), scanner.traits.encoding);
    let size = match ty.has_elements() {
        _ if scanner.traits.extension_of(ty).is_some_and(|extension| extension.trace.is_some()) => 0,
        true if !ty.element_size().is_multiple_of(WORD) => ty.base_size(),
        _ => scanner.traits.body_in_use(holder.instance()).end - holder.start(),
    };
    (2..size / WORD).map(move |index| holder.start() + index * WORD).filter_map(move |word| {
        // SAFETY: the word lies in the object.
        let slot = unsafe { Slot::at(word) };
        let has_room = !encoding.is_wide() || word + WORD < holder.start() + size;
        let value =
            if has_room { Edge { slot, form: Form::Value }.address(&encoding) } else { Address::NULL };
        Some((word, [Address(slot.load()), value].into_iter().find(|&to| space.contains(to))?))
    })
}

fn describe_field(holder: ObjectRef, word: Address) -> String {
    let (ty, offset) = (holder.ty(), word - holder.address());
    match offset.checked_sub(ty.base_size() - WORD).filter(|_| ty.has_elements()) {
        Some(within) => format!("the word at offset {} of an element", within % ty.element_size()),
        None => format!("the word at offset {offset}"),
    }
}

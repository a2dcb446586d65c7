//! The heap verifier. A fault ends the process with a report that names the type and the field.

use super::undescribed;
use crate::handles::{Handle, HandleKind, Handles, Scope};
use crate::host::{RootPass, Scanner};
use crate::object::{
    ARRAY_HEAD, Address, Edge, Extension, Form, MIN_OBJECT_SIZE, ObjectRef, Slot, Span, Visitor, WORD,
};
use crate::os::HashSet;
use crate::report::log;
use crate::space::{Kind, Region, Space};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Moment {
    BeforeCollection,
    AfterCollection,
}

pub struct Verifier<'a> {
    space: &'a Space,
    scanner: Scanner<'a>,
    moment: Moment,
    /// `None` while roots are checked.
    holder: Option<ObjectRef>,
    /// Types that have been found good, by a few bits of their address.
    known_types: [Address; 64],
    /// What the host has been told already.
    advice: &'a mut HashSet<String>,
}

impl<'a> Verifier<'a> {
    pub fn new(
        space: &'a Space,
        scanner: Scanner<'a>,
        moment: Moment,
        advice: &'a mut HashSet<String>,
    ) -> Self {
        Self { space, scanner, moment, holder: None, known_types: [Address(1); 64], advice }
    }

    pub fn run(mut self, handles: &Handles) {
        let (space, scanner) = (self.space, self.scanner);
        space.regions_in_use().for_each(|region| self.check_layout(region));
        space.check(scanner.stopped).unwrap_or_else(|fault| self.fail(&fault));
        for region in space.regions_in_use() {
            region.for_each_object(scanner.stopped, |object| {
                self.holder = Some(object);
                scanner.scan(object, &mut self);
            });
        }
        self.holder = None;
        scanner.host.scan_roots(scanner.stopped, RootPass::Update, 2, &mut self);
        handles.for_each(Scope::All, HandleKind::IN_USE, |handle| self.check_handle(handle, handles));
        if self.moment == Moment::BeforeCollection && scanner.traits.described_types {
            undescribed::report(space, scanner, handles, self.advice);
        }
    }

    fn fail(&self, fault: &str) -> ! {
        let when = if self.moment == Moment::BeforeCollection { "before" } else { "after" };
        log::corrupt(&format!("{fault} (found {when} a collection)"))
    }

    /// Checks that each object has a type, and the size that the heap has on record.
    fn check_layout(&mut self, region: Region) {
        let (mut previous, stopped) = (None, self.scanner.stopped);
        let mut check = |object: ObjectRef, least: usize, most: usize| {
            let size = self.checked_size(object, previous.replace(object));
            if size < least || size > most {
                self.fail(&format!(
                    "{} claims a size of {size} bytes, which it has not",
                    self.describe(object)
                ));
            }
            size
        };
        if region.kind() == Kind::Run {
            region.occupant().into_iter().for_each(|it| _ = check(it, region.used(), region.used()));
        } else if !region.is_indexed() {
            let range = region.range();
            // SAFETY: each size is checked against the object's type.
            unsafe {
                region.walk(stopped, |object| check(object, MIN_OBJECT_SIZE, range.end - object.start()))
            };
        } else {
            for (object, end) in region.objects().objects(region.range()) {
                check(object, end - object.start(), end - object.start());
            }
        }
    }

    fn checked_size(&mut self, object: ObjectRef, previous: Option<ObjectRef>) -> usize {
        let ty = object.type_word().bits();
        let known = &mut self.known_types[ty.0 / WORD % 61];
        if *known != ty && !self.scanner.host.is_type(ty) {
            let suspect =
                previous.map(|previous| format!("; was {} written past its end?", self.describe(previous)));
            self.fail(&format!(
                "the object at {:?} has {ty:?} for a type{}",
                object.address(),
                suspect.unwrap_or_default()
            ));
        }
        *known = ty;
        object.size()
    }

    fn describe(&self, object: ObjectRef) -> String {
        format!("the {:?} at {:?}", self.scanner.host.type_name(object.ty()), object.address())
    }

    /// The slot's place in its holder.
    fn describe_field(&self, slot: Slot, holder: ObjectRef) -> String {
        match slot.address() - holder.address() {
            offset if offset < holder.size() => format!("the field at offset {offset}"),
            _ => "a slot that the host reports".into(),
        }
    }

    fn describe_slot(&self, slot: Slot) -> String {
        match self.holder {
            Some(holder) => format!("{} of {}", self.describe_field(slot, holder), self.describe(holder)),
            None => format!("the root at {:?}", slot.address()),
        }
    }

    fn is_bad(&self, address: Address, form: Form) -> bool {
        let may_be_inside = form == Form::Interior || self.space.has_blocks();
        let object = || self.space.object_at(self.scanner.stopped, address);
        let found = || object().is_some_and(|it| may_be_inside || it.address() == address);
        // A runtime may leave an interior root that it no longer uses.
        let is_excused = form == Form::Interior && self.holder.is_none();
        address + if form == Form::Elements { ARRAY_HEAD } else { 0 } == Address(Span::POISONED_WORD)
            || self.space.contains(address) && !is_excused && !found()
    }

    fn check_handle(&self, handle: &Handle, handles: &Handles) {
        for target in [handle.target(), handle.secondary()].into_iter().flatten() {
            if self.is_bad(target.address(), Form::Plain) {
                self.fail(&format!(
                    "a {:?} handle holds {:?}, which is no object",
                    handle.kind(),
                    target.address()
                ));
            }
        }
        if handle.is_young(self.space) && !handles.is_listed(handle) {
            self.fail(&format!("a {:?} handle to a young object is not listed as young", handle.kind()));
        }
    }

    /// Any dirty card has the host asked for all the slots that it reports, and its barrier dirties the first.
    fn is_remembered(&self, slot: Slot, holder: ObjectRef) -> bool {
        let (cards, extension) = (&self.space.cards, self.scanner.traits.extension_of(holder.ty()));
        cards.contains(self.space.place_of(slot, holder.address()))
            || extension.is_some_and(Extension::is_only_traced) && cards.contains(holder.address())
    }

    fn report_missed_barrier(&mut self, slot: Slot, holder: ObjectRef, target: ObjectRef) {
        if self.scanner.traits.barriers {
            let (slot, target) = (self.describe_slot(slot), self.describe(target));
            self.fail(&format!(
                "a store missed the write barrier: {slot} refers to a younger object, {target}"
            ));
        }
        let name = self.scanner.host.type_name(holder.ty());
        let key = format!(
            "{name} {}",
            if holder.ty().has_elements() { 0 } else { slot.address() - holder.address() }
        );
        if self.advice.insert(key) {
            log::warn(&format!("a store would need the write barrier: {}", self.describe_slot(slot)));
        }
    }
}

impl Visitor for Verifier<'_> {
    fn strong(&mut self, edge: Edge) {
        if matches!(edge.form, Form::Ambiguous | Form::Inert) {
            return;
        }
        let (space, encoding) = (self.space, &self.scanner.traits.encoding);
        let address = edge.address(encoding);
        if self.is_bad(address, edge.form) {
            let or_else = if edge.form == Form::Elements {
                ", or has its array fields before its elements"
            } else {
                ""
            };
            self.fail(&format!(
                "{} holds a bad reference, {address:?}; was it kept across a collection without a root{or_else}?",
                self.describe_slot(edge.slot)
            ));
        }
        if let Some((holder, target)) = self.holder.zip(space.target_of(self.scanner.stopped, edge, encoding))
            && space.age_of(target) < space.generation_of(holder.address())
            && !self.is_remembered(edge.slot, holder)
        {
            self.report_missed_barrier(edge.slot, holder, target);
        }
    }
}

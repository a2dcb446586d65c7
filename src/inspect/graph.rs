//! The objects that the roots reach, and the references between them. Finding them changes nothing in the heap.

use std::ffi::CStr;

use super::object_set::ObjectSet;
use crate::handles::{HandleKind, Handles, Scope};
use crate::host::{RootGroup, Scanner};
use crate::object::{Address, Edge, Lapse, ObjectRef, TypeRef, Visitor};
use crate::os::HashMap;
use crate::report::Result;
use crate::space::Space;

/// Further objects wait in a set, so that a wide array costs no memory.
const MAX_STACK: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Root {
    Registered,
    Handle,
    Finalizer,
    Global,
    Stack,
}

impl Root {
    /// Those that last come first.
    pub const ALL: [Self; 5] = [Self::Registered, Self::Handle, Self::Finalizer, Self::Global, Self::Stack];

    pub fn name(self) -> &'static CStr {
        match self {
            Self::Registered => c"registered root",
            Self::Handle => c"handle",
            Self::Finalizer => c"finalization queue",
            Self::Global => c"global variable",
            Self::Stack => c"stack",
        }
    }
}

/// Where an object has a reference.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Place {
    /// From the object's reference.
    Offset(usize),
    /// In a slot that the host reports.
    Outside,
    /// The object is the key of an ephemeron or a dependent handle, and this is the value.
    Dependent,
}

#[derive(Clone, Copy)]
pub struct Reference {
    pub target: ObjectRef,
    pub place: Place,
    pub is_weak: bool,
}

pub struct Graph<'a> {
    pub(super) space: &'a Space,
    scanner: Scanner<'a>,
    /// In the order of `Root::ALL`.
    pub(super) roots: Vec<(Root, ObjectRef)>,
    pub(super) objects: ObjectSet,
    /// By key.
    dependents: HashMap<Address, Vec<ObjectRef>>,
}

/// Passes on each reference, with the key that it depends on, if any.
struct Reader<'a, F> {
    graph: &'a Graph<'a>,
    holder: Option<ObjectRef>,
    found: F,
}

impl<F: FnMut(Reference, Option<ObjectRef>)> Reader<'_, F> {
    fn target_of(&self, edge: Edge) -> Option<ObjectRef> {
        self.graph.space.target_of(self.graph.scanner.stopped, edge, &self.graph.scanner.traits.encoding)
    }

    fn report(&mut self, edge: Edge, is_weak: bool, key: Option<ObjectRef>) {
        let Some(target) = self.target_of(edge) else { return };
        let offset =
            |holder: ObjectRef| Some(edge.slot.address() - holder.address()).filter(|&it| it < holder.size());
        let place = self.holder.and_then(offset).map_or(Place::Outside, Place::Offset);
        (self.found)(Reference { target, place, is_weak }, key);
    }
}

impl<F: FnMut(Reference, Option<ObjectRef>)> Visitor for Reader<'_, F> {
    fn strong(&mut self, edge: Edge) {
        self.report(edge, false, None);
    }

    fn weak(&mut self, edge: Edge, _lapse: Lapse) {
        self.report(edge, true, None);
    }

    fn ephemeron(&mut self, key: Edge, value: Edge, _lapse: Lapse) {
        let key_object = self.target_of(key);
        self.report(key, true, None);
        self.report(value, key_object.is_some(), key_object);
    }

    fn pin(&mut self, pointer: Address) {
        if let Some(target) = self.graph.space.object_at(self.graph.scanner.stopped, pointer) {
            (self.found)(Reference { target, place: Place::Outside, is_weak: false }, None);
        }
    }
}

/// The state of the search.
struct Search {
    reached: ObjectSet,
    stack: Vec<ObjectRef>,
    waiting: ObjectSet,
    waiting_count: usize,
    cursor: usize,
    dependents: HashMap<Address, Vec<ObjectRef>>,
}

impl Search {
    fn reach(&mut self, object: ObjectRef) {
        if !self.reached.insert(object) {
        } else if self.stack.len() < MAX_STACK {
            self.stack.push(object);
        } else {
            self.waiting.insert(object);
            self.waiting_count += 1;
        }
    }

    fn depend(&mut self, key: ObjectRef, value: ObjectRef) {
        self.dependents.entry(key.address()).or_default().push(value);
        if self.reached.contains(key) {
            self.reach(value);
        }
    }

    fn next(&mut self) -> Option<ObjectRef> {
        let object = self.stack.pop().or_else(|| {
            self.waiting_count = self.waiting_count.checked_sub(1)?;
            self.waiting.take_next(&mut self.cursor)
        })?;
        for value in self.dependents.get(&object.address()).cloned().unwrap_or_default() {
            self.reach(value);
        }
        Some(object)
    }
}

impl<'a> Graph<'a> {
    /// The threads must be stopped, and their contexts retired.
    pub fn new(space: &'a Space, scanner: Scanner<'a>, handles: &Handles) -> Result<Self> {
        let mut search = Search {
            reached: ObjectSet::new(space)?,
            stack: Vec::new(),
            waiting: ObjectSet::new(space)?,
            waiting_count: 0,
            cursor: 0,
            dependents: HashMap::default(),
        };
        let objects = ObjectSet::default();
        let graph = Self { space, scanner, roots: Vec::new(), objects, dependents: HashMap::default() };
        let roots = graph.find_roots(handles, &mut search);
        roots.iter().for_each(|&(_, object)| search.reach(object));
        while let Some(object) = search.next() {
            graph.read(object, |reference, key| match key {
                Some(key) => search.depend(key, reference.target),
                None if reference.is_weak => {}
                None => search.reach(reference.target),
            });
        }
        Ok(Self { roots, objects: search.reached, dependents: search.dependents, ..graph })
    }

    fn find_roots(&self, handles: &Handles, search: &mut Search) -> Vec<(Root, ObjectRef)> {
        let (space, host, mut roots) = (self.space, self.scanner.host, Vec::new());
        for (group, root) in [
            (RootGroup::Registered, Root::Registered),
            (RootGroup::Globals, Root::Global),
            (RootGroup::Stacks, Root::Stack),
        ] {
            let found = |reference: Reference, key| match key {
                Some(key) => search.depend(key, reference.target),
                None => roots.extend((!reference.is_weak).then_some((root, reference.target))),
            };
            host.scan_root_group(
                self.scanner.stopped,
                group,
                &mut Reader { graph: self, holder: None, found },
            );
        }
        let inside = |object: Option<ObjectRef>| object.filter(|object| space.contains(object.address()));
        handles.for_each(Scope::All, HandleKind::IN_USE, |handle| {
            match (handle.kind(), inside(handle.target()), inside(handle.secondary())) {
                (HandleKind::Strong | HandleKind::Pinned, Some(target), _) => {
                    roots.push((Root::Handle, target))
                }
                (HandleKind::Conditional, Some(target), _) if host.holds_strongly(target) => {
                    roots.push((Root::Handle, target));
                }
                (HandleKind::Ready, Some(target), _) => roots.push((Root::Finalizer, target)),
                (HandleKind::Dependent, Some(key), Some(value)) => search.depend(key, value),
                // A key outside the heap never dies.
                (HandleKind::Dependent, None, Some(value)) if handle.target().is_some() => {
                    roots.push((Root::Handle, value));
                }
                _ => {}
            }
        });
        roots.sort_unstable_by_key(|&(root, object)| (root as u8, object.address()));
        roots.dedup();
        roots
    }

    fn read(&self, object: ObjectRef, found: impl FnMut(Reference, Option<ObjectRef>)) {
        self.scanner.scan(object, &mut Reader { graph: self, holder: Some(object), found });
    }

    /// In the order of their addresses.
    pub fn objects(&self) -> impl Iterator<Item = ObjectRef> {
        self.objects.iter()
    }

    /// Visits the references of `object` whose targets are in the graph.
    pub(super) fn for_each_reference(&self, object: ObjectRef, mut visit: impl FnMut(Reference)) {
        self.read(object, |reference, _| {
            if !reference.is_weak || self.objects.contains(reference.target) {
                visit(reference);
            }
        });
        for &target in self.dependents.get(&object.address()).into_iter().flatten() {
            visit(Reference { target, place: Place::Dependent, is_weak: false });
        }
    }

    pub(super) fn type_name(&self, ty: TypeRef) -> String {
        self.scanner.host.type_name(ty)
    }
}

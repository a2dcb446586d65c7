//! Checking a concurrent mark against a plain one, made with the threads stopped.

use crate::handles::HandleKind::{Pinned, Ready, Strong};
use crate::handles::{Handles, Scope};
use crate::host::{RootPass, Scanner};
use crate::object::{Address, Edge, Lapse, ObjectRef, Visitor};
use crate::os::HashMap;
use crate::report::log;
use crate::space::{Fate, Space};

pub struct MarkAudit<'a> {
    space: &'a Space,
    scanner: Scanner<'a>,
    /// What is strongly reachable, each with the object that it was found in.
    reached: HashMap<Address, (ObjectRef, Option<ObjectRef>)>,
    unscanned: Vec<ObjectRef>,
    holder: Option<ObjectRef>,
    /// The places of old slots that refer to a candidate, each with its target and its holder.
    incoming: Vec<(Address, ObjectRef, ObjectRef)>,
}

impl<'a> MarkAudit<'a> {
    /// Marks the heap, once the cycle takes its own marks to be complete.
    pub fn new(space: &'a Space, scanner: Scanner<'a>, handles: &Handles) -> Self {
        let (reached, unscanned, incoming) = Default::default();
        let mut audit = Self { space, scanner, reached, unscanned, holder: None, incoming };
        scanner.host.scan_roots(scanner.stopped, RootPass::Update, 2, &mut audit);
        handles.for_each(Scope::All, &[Strong, Pinned, Ready], |handle| audit.reach(handle.target()));
        while let Some(object) = audit.unscanned.pop() {
            audit.holder = Some(object);
            scanner.scan(object, &mut audit);
        }
        audit
    }

    fn reach(&mut self, object: Option<ObjectRef>) {
        if let Some(object) = object.filter(|object| self.space.contains(object.address())) {
            self.reached.entry(object.address()).or_insert_with(|| {
                self.unscanned.push(object);
                (object, self.holder)
            });
        }
    }

    /// Ends the process unless the cycle has found all of that too, and every slot that defragmenting must update.
    pub fn check(&self) {
        let is_lost = |object: ObjectRef| self.space.awaits_sweep(object);
        let name = |object: ObjectRef| {
            format!("the {:?} at {:?}", self.scanner.host.type_name(object.ty()), object.address())
        };
        let mut lost = self.reached.values().filter(|(object, _)| is_lost(*object));
        let first_lost = lost.find(|(_, holder)| !holder.is_some_and(is_lost)).copied();
        let is_unnoted = |&&(place, target, _): &&(Address, ObjectRef, _)| {
            self.space.fate_of(target.address()).is_candidate() && !self.space.incoming.contains(place)
        };
        let unnoted =
            self.incoming.iter().find(is_unnoted).map(|&(_, target, holder)| (target, Some(holder)));
        if let Some((object, holder)) = first_lost.or(unnoted) {
            log::corrupt(&format!(
                "concurrent marking missed {}, which {} refers to; did a store miss the write barrier?",
                name(object),
                holder.map_or("a root".into(), name)
            ));
        }
    }
}

impl Visitor for MarkAudit<'_> {
    fn strong(&mut self, edge: Edge) {
        let (space, target) =
            (self.space, self.space.target_of(self.scanner.stopped, edge, &self.scanner.traits.encoding));
        let is_candidate = |object: ObjectRef| space.old_fate_of(object.address()).map(Fate::is_candidate);
        if let Some((holder, target)) = self.holder.zip(target)
            && (is_candidate(holder), is_candidate(target)) == (Some(false), Some(true))
        {
            self.incoming.push((space.place_of(edge.slot, holder.address()), target, holder));
        }
        self.reach(target);
    }

    fn weak(&mut self, _edge: Edge, _lapse: Lapse) {}

    /// One whose key is found later is left to the check of the whole heap that follows.
    fn ephemeron(&mut self, key: Edge, value: Edge, _lapse: Lapse) {
        let key = self.space.target_of(self.scanner.stopped, key, &self.scanner.traits.encoding);
        if key.is_none_or(|key| self.reached.contains_key(&key.address())) {
            self.strong(value);
        }
    }
}

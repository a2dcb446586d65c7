//! What a host has asked to be called for, heap by heap.

use super::abi::ClrThread;
use crate::host::Sample;
use crate::object::{Address, ObjectRef, Visitor};
use crate::os::{Lock, lock, rank};
use crate::report::{CollectionEvent, Result, check_room};

pub trait Hooks: Send {
    /// Whether a collection needs `scan_roots` or `sweep_weak_tables`.
    fn run_in_pauses(&self) -> bool;

    fn sweeps(&self) -> bool;

    fn scan_roots(&self, visitor: &mut dyn Visitor);

    fn sweep_weak_tables(&self, condemned: usize, survivor: &mut dyn FnMut(ObjectRef) -> Option<ObjectRef>);

    fn finalizers_ready(&self);

    fn collected(&self, event: &CollectionEvent);

    fn sampled(&self, thread: *mut ClrThread, sample: &mut Sample);
}

/// What a host is told after a collection. It may have to wait for one of the host's threads.
pub(super) enum News {
    FinalizersReady,
    Collected(CollectionEvent),
    Warning(String),
}

/// Hooks are called with the lock held, so they never overlap. They may not touch the heap, so none can ask for it
/// again.
#[derive(Default)]
pub struct HookList(Lock<Vec<(Address, Box<dyn Hooks>)>, { rank::HOOKS }>);

impl HookList {
    /// Replaces or removes what was set for `context`.
    pub fn set(&self, context: Address, hooks: Option<Box<dyn Hooks>>) -> Result<()> {
        let list = &mut *lock(&self.0);
        if hooks.is_some() {
            check_room(2 * size_of_val(&list[..]))?;
        }
        list.retain(|(other, _)| *other != context);
        list.extend(hooks.map(|hooks| (context, hooks)));
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        lock(&self.0).is_empty()
    }

    pub(super) fn any_run_in_pauses(&self) -> bool {
        lock(&self.0).iter().any(|(_, hooks)| hooks.run_in_pauses())
    }

    pub(super) fn any_sweeps(&self) -> bool {
        lock(&self.0).iter().any(|(_, hooks)| hooks.sweeps())
    }

    pub(super) fn for_each(&self, mut call: impl FnMut(&dyn Hooks)) {
        lock(&self.0).iter().for_each(|(_, hooks)| call(&**hooks));
    }
}

//! One entry of the handle table.

use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use crate::host::Stopped;
use crate::object::{Address, ObjectRef};
use crate::space::Space;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleKind {
    Free,
    /// Cleared before finalization.
    WeakShort,
    /// Follows an object through finalization and resurrection.
    WeakLong,
    Strong,
    Pinned,
    /// Strong while the host says so, and long weak otherwise.
    Conditional,
    /// Long weak, and the extra word is a reference that lives as long as the target.
    Dependent,
    /// Long weak, and the extra word is the address of a pointer into the target, which moves with it.
    WeakInterior,
    /// The target wants its finalizer run.
    Finalizable,
    /// The target is dead, and waits in the finalization queue.
    Ready,
    /// The host is told when the target is gone for good.
    Release,
}

impl HandleKind {
    pub const ALL: [Self; 11] = [
        Self::Free,
        Self::WeakShort,
        Self::WeakLong,
        Self::Strong,
        Self::Pinned,
        Self::Conditional,
        Self::Dependent,
        Self::WeakInterior,
        Self::Finalizable,
        Self::Ready,
        Self::Release,
    ];
    pub const IN_USE: &[Self] = Self::ALL.split_at(1).1;

    #[inline(always)]
    pub(super) fn set_of(kinds: &[Self]) -> u64 {
        kinds.iter().fold(0, |set, &kind| set | 1 << kind as u32)
    }

    /// Whether a collection notes such a handle as dying.
    pub(super) fn is_registration(self) -> bool {
        matches!(self, Self::Finalizable | Self::Release)
    }

    pub(super) fn follows_extra(self) -> bool {
        matches!(self, Self::Dependent | Self::WeakInterior)
    }
}

/// Hosts read the first word directly. A target is stored with release order and loaded with acquire order,
/// so that a thread that finds an object in a handle sees it initialised.
#[repr(C)]
pub struct Handle {
    pub(super) target: AtomicUsize,
    pub(super) extra: AtomicUsize,
    /// A link in the finalization queue.
    pub(super) next: AtomicU32,
    /// It tells a stale handle from its successor, and orders finalizers.
    pub(super) serial: AtomicU32,
    pub(super) kind: AtomicU8,
}

impl Handle {
    /// Acquire: a collection may meet a handle that a native thread is creating.
    pub fn kind(&self) -> HandleKind {
        HandleKind::ALL[self.kind.load(Acquire) as usize]
    }

    pub fn serial(&self) -> u32 {
        self.serial.load(Relaxed)
    }

    pub fn target(&self) -> Option<ObjectRef> {
        // SAFETY: only references are stored, and collections keep them current.
        unsafe { ObjectRef::or_null(Address(self.target.load(Acquire))) }
    }

    pub fn extra(&self) -> usize {
        self.extra.load(Acquire)
    }

    /// # Safety
    /// For a weak interior handle, `extra` must be the address of a word that stays valid until the handle is freed. A
    /// dependent handle's is set by `Handles::store_secondary`.
    pub unsafe fn set_extra(&self, extra: usize) {
        self.extra.store(extra, Release);
    }

    pub fn is_young(&self, space: &Space) -> bool {
        [self.target(), self.secondary()].into_iter().flatten().any(|object| space.is_young(object))
    }

    pub fn secondary(&self) -> Option<ObjectRef> {
        let word = if self.kind() == HandleKind::Dependent { self.extra() } else { 0 };
        // SAFETY: a dependent handle's extra word is treated like its target.
        unsafe { ObjectRef::or_null(Address(word)) }
    }

    pub(super) fn write_target(&self, target: Option<ObjectRef>) {
        self.target.store(ObjectRef::address_of(target).0, Release);
    }

    pub(super) fn exchange_target(
        &self,
        expected: Option<ObjectRef>,
        new: Option<ObjectRef>,
    ) -> Option<ObjectRef> {
        let [expected, new] = [expected, new].map(|object| ObjectRef::address_of(object).0);
        let (Ok(seen) | Err(seen)) = self.target.compare_exchange(expected, new, AcqRel, Acquire);
        // SAFETY: as in `target`.
        unsafe { ObjectRef::or_null(Address(seen)) }
    }

    /// Follows what has moved, and clears what is dead. A native thread may be freeing the handle and making another
    /// in its place, so only what is still there is replaced.
    #[inline(always)]
    pub fn update(&self, _: Stopped, mut survivor: impl FnMut(ObjectRef) -> Option<ObjectRef>) {
        let (before, extra, kind) = (self.target(), self.extra(), self.kind());
        let after = before.and_then(&mut survivor);
        if after != before && self.exchange_target(before, after) != before {
            return;
        }
        match (kind, before.zip(after)) {
            (HandleKind::Dependent, _) => {
                let secondary = ObjectRef::address_of(after.and(self.secondary()).and_then(survivor)).0;
                if secondary != extra {
                    _ = self.extra.compare_exchange(extra, secondary, Release, Relaxed);
                }
            }
            (HandleKind::WeakInterior, Some((before, after))) if before != after && extra != 0 => {
                let pointer = Address(extra);
                // SAFETY: promised to `set_extra`.
                unsafe { pointer.write(pointer.read::<Address>() + (after.address() - before.address())) };
            }
            _ => {}
        }
    }
}

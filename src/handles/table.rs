//! The table: creating and freeing handles, and visiting those that a collection needs.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, AtomicUsize};

use super::finalization::Queue;
use super::{Handle, HandleKind};
use crate::object::{Address, ObjectRef};
use crate::os::address_space::fair_share;
use crate::os::{Held, Lock, lock, rank};
use crate::report::{Error, Result};
use crate::space::{Arena, Space};

const MAX_HANDLES: usize = 1 << 30;
const MIN_UNCHARGED_BYTES: usize = 4 << 30;
/// A table with fewer free entries is not worth tidying.
const MIN_TRIMMED: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// At least those that refer to a young object.
    Young,
    All,
}

pub(super) struct State {
    arena: Arena,
    free: u32,
    /// What is freed in a pause is not reused in it, since the collector may be about to write to it.
    freed_in_pause: Option<u32>,
    serial: u32,
    /// Ordinary finalizers, then critical ones.
    pub queues: [Queue; 2],
}

pub struct Handles {
    start: Address,
    /// Stored with release order once an entry's memory is open.
    length: AtomicUsize,
    /// The list of young handles. Running threads push; it is read in pauses, so relaxed order serves.
    young: AtomicU32,
    /// By kind. Changed under the lock, and read only to skip a pass or to report.
    counts: [AtomicUsize; HandleKind::ALL.len()],
    pub(super) state: Lock<State, { rank::HANDLES }>,
}

impl Handles {
    pub fn new(space: &Space, is_charged: bool) -> Result<Self> {
        // A host that cannot bear a refusal gets room for many, as far as addresses are plentiful.
        let least = if is_charged { 0 } else { MIN_UNCHARGED_BYTES.min(fair_share() / 8) };
        let arena = Arena::new((space.size() / 8).max(least).min(MAX_HANDLES * size_of::<Handle>()))?;
        let arena = if is_charged { arena } else { arena.uncharged() };
        Ok(Self {
            start: arena.start(),
            length: AtomicUsize::new(0),
            young: AtomicU32::new(0),
            counts: Default::default(),
            state: Lock::new(State {
                arena,
                free: 0,
                freed_in_pause: None,
                serial: 0,
                queues: Default::default(),
            }),
        })
    }

    pub fn hold(&self) -> Held<'_> {
        Box::new(lock(&self.state))
    }

    fn entries(&self) -> &[Handle] {
        // SAFETY: the arena holds this many, never moves them, and zeros are a free handle.
        unsafe { std::slice::from_raw_parts(self.start.pointer(), self.length.load(Acquire)) }
    }

    pub(super) fn follow(&self, link: u32) -> Option<&Handle> {
        link.checked_sub(1).map(|index| &self.entries()[index as usize])
    }

    pub(super) fn link_to(&self, handle: &Handle) -> u32 {
        ((Address::of(handle) - self.start) / size_of::<Handle>() + 1) as u32
    }

    /// The entry at `address`, free or not, if it is one of this table's.
    pub fn at(&self, address: Address) -> Option<&Handle> {
        let offset = address - self.start;
        self.entries()
            .get(offset / size_of::<Handle>())
            .filter(|_| offset.is_multiple_of(size_of::<Handle>()))
    }

    pub fn count(&self, kind: HandleKind) -> usize {
        self.counts[kind as usize].load(Relaxed)
    }

    pub fn create(
        &self,
        kind: HandleKind,
        target: Option<ObjectRef>,
        extra: usize,
        space: &Space,
    ) -> Result<&Handle> {
        let state = &mut *lock(&self.state);
        let handle = match self.follow(state.free) {
            Some(handle) => handle,
            None => {
                let no_room = Error::out_of_memory("there is no memory left for another handle");
                state.arena.grow(size_of::<Handle>(), space).ok_or(no_room)?;
                let index = self.length.fetch_add(1, Release);
                &self.entries()[index]
            }
        };
        state.free = if state.free == 0 { 0 } else { handle.next.load(Relaxed) };
        state.serial = state.serial.wrapping_add(1);
        handle.serial.store(state.serial, Relaxed);
        handle.write_target(target);
        handle.set_extra(extra);
        self.set_kind(handle, kind);
        self.list_if_young(handle, space);
        Ok(handle)
    }

    /// The caller holds the lock.
    pub(super) fn set_kind(&self, handle: &Handle, kind: HandleKind) {
        for (kind, change) in [(handle.kind(), -1), (kind, 1)] {
            let count = &self.counts[kind as usize];
            count.store(count.load(Relaxed).wrapping_add_signed(change), Relaxed);
        }
        handle.kind.store(kind as u8, Release);
    }

    /// Any thread may call this at any time, also in a pause. Freeing twice does nothing.
    pub fn free(&self, handle: &Handle) {
        self.free_locked(handle, &mut lock(&self.state));
    }

    pub(super) fn free_locked(&self, handle: &Handle, state: &mut State) {
        if handle.kind() != HandleKind::Free {
            self.set_kind(handle, HandleKind::Free);
            handle.write_target(None);
            let list = state.freed_in_pause.as_mut().unwrap_or(&mut state.free);
            handle.next.store(std::mem::replace(list, self.link_to(handle)), Relaxed);
        }
    }

    pub fn store(&self, handle: &Handle, target: Option<ObjectRef>, space: &Space) {
        handle.write_target(target);
        self.list_if_young(handle, space);
    }

    pub fn store_secondary(&self, handle: &Handle, secondary: Option<ObjectRef>, space: &Space) {
        handle.set_extra(ObjectRef::address_of(secondary).0);
        self.list_if_young(handle, space);
    }

    /// Stores `new` if the handle holds `expected`. Returns what it held.
    pub fn compare_exchange(
        &self,
        handle: &Handle,
        new: Option<ObjectRef>,
        expected: Option<ObjectRef>,
        space: &Space,
    ) -> Option<ObjectRef> {
        let seen = handle.exchange_target(expected, new);
        self.list_if_young(handle, space);
        seen
    }

    pub fn is_young(handle: &Handle, space: &Space) -> bool {
        [handle.target(), handle.secondary()].into_iter().flatten().any(|object| space.is_young(object))
    }

    /// Whether a young collection would visit `handle`.
    pub fn is_listed(handle: &Handle) -> bool {
        handle.listed_young.load(Relaxed)
    }

    fn list_if_young(&self, handle: &Handle, space: &Space) {
        if !Self::is_listed(handle)
            && Self::is_young(handle, space)
            && !handle.listed_young.swap(true, Relaxed)
        {
            handle.next_young.store(self.young.swap(self.link_to(handle), Relaxed), Relaxed);
        }
    }

    pub fn begin_pause(&self) {
        lock(&self.state).freed_in_pause = Some(0);
    }

    pub fn end_pause(&self) {
        let state = &mut *lock(&self.state);
        let mut link = state.freed_in_pause.take().unwrap_or(0);
        while let Some(handle) = self.follow(link) {
            let rest = handle.next.swap(state.free, Relaxed);
            (state.free, link) = (link, rest);
        }
    }

    /// For the end of a full collection, which has just visited all entries anyway. If most are free, it gives back
    /// those at the end, and has the lowest reused first.
    pub fn trim(&self, space: &Space) {
        let (state, entries) = (&mut *lock(&self.state), self.entries());
        let in_use: usize = HandleKind::ALL[1..].iter().map(|&kind| self.count(kind)).sum();
        if entries.len() - in_use < in_use.max(MIN_TRIMMED) {
            return;
        }
        let is_needed = |handle: &Handle| handle.kind() != HandleKind::Free || Self::is_listed(handle);
        let length = entries.iter().rposition(is_needed).map_or(0, |last| last + 1);
        state.free = 0;
        for handle in entries[..length].iter().rev().filter(|handle| handle.kind() == HandleKind::Free) {
            handle.next.store(std::mem::replace(&mut state.free, self.link_to(handle)), Relaxed);
        }
        self.length.store(length, Release);
        // SAFETY: these entries are free and on no list. A thread that still looks at one reads it as free.
        unsafe { state.arena.truncate(length * size_of::<Handle>(), 0, space) };
    }

    /// Visits the handles of the given kinds with no lock held, and returns how many entries it looked at.
    pub fn for_each<'a>(
        &'a self,
        scope: Scope,
        kinds: &[HandleKind],
        mut visit: impl FnMut(&'a Handle),
    ) -> usize {
        if kinds.iter().all(|&kind| self.count(kind) == 0) {
            return 0;
        }
        let wanted = kinds.iter().fold(0u32, |set, &kind| set | 1 << kind as u32);
        let mut seen = 0;
        let offer = |handle: &'a Handle| {
            seen += 1;
            if wanted >> handle.kind.load(Acquire) & 1 != 0 {
                visit(handle);
            }
        };
        match scope {
            Scope::Young => self.young_list(self.young.load(Relaxed)).for_each(offer),
            Scope::All => self.entries().iter().for_each(offer),
        }
        seen
    }

    pub fn in_use(&self) -> impl Iterator<Item = &Handle> {
        self.entries().iter().filter(|handle| handle.kind() != HandleKind::Free)
    }

    /// Reads each link before it yields the handle, so the handle may be listed anew.
    fn young_list(&self, head: u32) -> impl Iterator<Item = &Handle> {
        std::iter::successors(self.follow(head), |handle| self.follow(handle.next_young.load(Relaxed)))
    }

    /// Rebuilds the young list once the generations are final. `Scope::All` finds what has become younger.
    pub fn relist(&self, scope: Scope, space: &Space) {
        let mut head = 0;
        let mut judge = |handle: &Handle| {
            let is_young = handle.kind() != HandleKind::Free && Self::is_young(handle, space);
            handle.listed_young.store(is_young, Relaxed);
            if is_young {
                handle.next_young.store(std::mem::replace(&mut head, self.link_to(handle)), Relaxed);
            }
        };
        match scope {
            Scope::Young => self.young_list(self.young.load(Relaxed)).for_each(judge),
            Scope::All => self.entries().iter().for_each(&mut judge),
        }
        self.young.store(head, Relaxed);
    }
}

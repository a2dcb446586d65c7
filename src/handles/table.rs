//! The table: making, changing and freeing handles.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Relaxed, Release};

use super::block::{BLOCK_LENGTH, Bits, Block, GROUP_LENGTH, Group, Notes, blocks_in};
use super::finalization::Queues;
use super::handle::{Handle, HandleKind};
use super::newcomers::Newcomers;
use crate::object::{Address, ObjectRef, ones};
use crate::os::address_space::fair_share;
use crate::os::thread::current_handle;
use crate::os::{Held, Lock, lock, rank};
use crate::report::{Error, Result};
use crate::space::{Arena, GrowingTable, Space};

const MAX_BYTES: u64 = 32 << 30;
const MIN_UNCHARGED_BYTES: u64 = 4 << 30;
const KINDS: usize = HandleKind::ALL.len();
/// A block is used again once this many of its handles are free, so that few calls need the lock.
const ROOMY: usize = BLOCK_LENGTH / 4;
const LANES: usize = 64;

pub struct Handles {
    pub(super) blocks: GrowingTable<Block>,
    pub(super) groups: GrowingTable<Group>,
    /// At least one for each block of registrations.
    pub(super) notes: GrowingTable<Notes>,
    /// The block that the threads of each lane take each kind from. Any number is harmless, so relaxed order serves.
    lanes: Box<[[AtomicU32; KINDS]]>,
    /// At least the kinds that there are handles of.
    pub(super) kinds: Bits,
    /// These two guard nothing. The first orders finalizers.
    pub(super) registrations: AtomicU32,
    blocks_made: AtomicU32,
    /// By kind, a group before which no block is roomy. The lock is held to change a block's kind.
    pub(super) first_roomy: Lock<[usize; KINDS], { rank::HANDLES }>,
    /// A group before which none is vacated. That lock guards it too.
    pub(super) first_vacated: AtomicU32,
    pub(super) queues: Queues,
    pub(super) newcomers: Newcomers,
}

impl Handles {
    pub fn new(space: &Space, is_charged: bool) -> Result<Self> {
        // A host that cannot bear a refusal gets room for many, as far as addresses are plentiful.
        let least = if is_charged { 0 } else { MIN_UNCHARGED_BYTES.min(fair_share() as u64 / 8) };
        let bytes = (space.size() as u64 / 8).max(least).min(MAX_BYTES) as usize;
        let arena = |bytes| Arena::new(bytes).map(|arena| if is_charged { arena } else { arena.uncharged() });
        let groups = (bytes / size_of::<Block>()).div_ceil(GROUP_LENGTH);
        Ok(Self {
            blocks: GrowingTable::new(arena(bytes)?),
            groups: GrowingTable::new(arena(groups * size_of::<Group>())?),
            notes: GrowingTable::new(arena(groups * GROUP_LENGTH * size_of::<Notes>())?),
            lanes: (0..LANES).map(|_| Default::default()).collect(),
            kinds: Bits::default(),
            registrations: 0.into(),
            blocks_made: 0.into(),
            first_roomy: Lock::default(),
            first_vacated: 0.into(),
            queues: Queues::default(),
            newcomers: Newcomers::new(GrowingTable::new(arena(bytes / 4)?)),
        })
    }

    pub fn hold(&self) -> Held<'_> {
        Box::new((lock(&self.first_roomy), self.queues.hold()))
    }

    /// In bytes, with the free blocks that have yet to be given back.
    pub fn size(&self) -> usize {
        size_of_val(self.blocks.entries())
    }

    /// The entry that `address` lies in, free or not, if it is one of this table's.
    pub fn around(&self, address: Address) -> Option<&Handle> {
        let (block, index) = self.position(address);
        self.blocks.entries().get(block)?.handles.get(index)
    }

    pub(super) fn position(&self, address: Address) -> (usize, usize) {
        let offset = address - Address::of(self.blocks.entries().as_ptr());
        (offset / size_of::<Block>(), offset % size_of::<Block>() / size_of::<Handle>())
    }

    /// The group of a block, and its bit there.
    pub(super) fn group_of(&self, block: usize) -> (&Group, usize) {
        (&self.groups.entries()[block / GROUP_LENGTH], block % GROUP_LENGTH)
    }

    /// A kind whose extra word the collector follows must start without one.
    pub fn create(
        &self,
        kind: HandleKind,
        target: Option<ObjectRef>,
        extra: usize,
        space: &Space,
    ) -> Result<&Handle> {
        assert!(kind != HandleKind::Free && (extra == 0 || !kind.follows_extra()));
        // The top bits of a product depend on all of a thread's address.
        let lane =
            ((current_handle() as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> (64 - LANES.ilog2())) as usize;
        let current = &self.lanes[lane][kind as usize];
        let handle = match self.claim_in(current.load(Relaxed) as usize, kind) {
            Some(handle) => handle,
            None => self.claim_elsewhere(current, kind, space)?,
        };
        let is_ordered = kind == HandleKind::Finalizable;
        let serial = if is_ordered { self.registrations.fetch_add(1, Relaxed) } else { handle.serial() };
        handle.serial.store(serial.wrapping_add(1), Relaxed);
        handle.write_target(target);
        handle.extra.store(extra, Release);
        handle.kind.store(kind as u8, Release);
        self.note_store(handle, target, space);
        Ok(handle)
    }

    fn claim_in(&self, block: usize, kind: HandleKind) -> Option<&Handle> {
        self.blocks.entries().get(block)?.claim(kind)
    }

    #[cold]
    fn claim_elsewhere(&self, current: &AtomicU32, kind: HandleKind, space: &Space) -> Result<&Handle> {
        let first_roomy = &mut *lock(&self.first_roomy);
        self.kinds.insert(kind as usize);
        while let Some(block) =
            self.take_roomy(kind, first_roomy).or_else(|| self.assign(kind, first_roomy, space))
        {
            if let Some(handle) = self.claim_in(block, kind) {
                current.store(block as u32, Relaxed);
                return Ok(handle);
            }
        }
        let any = self.blocks.entries().iter().find_map(|block| block.claim(kind));
        any.ok_or_else(|| Error::out_of_memory("there is no memory left for another handle"))
    }

    fn take_roomy(&self, kind: HandleKind, first_roomy: &mut [usize; KINDS]) -> Option<usize> {
        let first = &mut first_roomy[kind as usize];
        while let Some(group) = self.groups.entries().get(*first) {
            if let Some(bit) = ones(group.roomy.get() & group.of_kind[kind as usize].get()).next() {
                group.roomy.remove(bit);
                return Some(*first * GROUP_LENGTH + bit);
            }
            *first += 1;
        }
        None
    }

    /// Gives `kind` a block that is free or new.
    fn assign(&self, kind: HandleKind, first_roomy: &mut [usize; KINDS], space: &Space) -> Option<usize> {
        let notes = self.notes.entries().len();
        if kind.is_registration() {
            self.notes.grow(space)?;
        }
        let block = self.take_roomy(HandleKind::Free, first_roomy);
        let Some(block) = block.or_else(|| self.reoccupy(first_roomy, space)).or_else(|| self.grow(space))
        else {
            self.notes.truncate(notes, space);
            return None;
        };
        let (group, bit) = self.group_of(block);
        group.of_kind[HandleKind::Free as usize].remove(bit);
        group.of_kind[kind as usize].insert(bit);
        let was_free = self.blocks.entries()[block].change_kind(HandleKind::Free, kind);
        debug_assert!(was_free);
        Some(block)
    }

    /// Takes a block of the first vacated group, and makes the others roomy.
    fn reoccupy(&self, first_roomy: &mut [usize; KINDS], space: &Space) -> Option<usize> {
        let (groups, first) = (self.groups.entries(), self.first_vacated.load(Relaxed) as usize);
        let number = first + groups[first..].iter().take_while(|group| !group.is_vacated()).count();
        self.first_vacated.store(number as u32, Relaxed);
        if number == groups.len() || !self.blocks.reoccupy(blocks_in(number), space) {
            return None;
        }
        blocks_in(number).for_each(|block| self.renew_serials(block));
        groups[number].roomy.set(u64::MAX);
        // No other group has a free block that is roomy.
        first_roomy[HandleKind::Free as usize] = number;
        self.take_roomy(HandleKind::Free, first_roomy)
    }

    fn grow(&self, space: &Space) -> Option<usize> {
        if self.blocks.entries().len() == self.groups.entries().len() * GROUP_LENGTH {
            self.groups.grow(space)?;
        }
        let block = self.blocks.grow(space)?;
        self.renew_serials(block);
        Some(block)
    }

    /// Another block may have lain here, whose handles must not pass for these.
    fn renew_serials(&self, block: usize) {
        let serial = self.blocks_made.fetch_add(1, Relaxed).wrapping_mul(0x9E37);
        self.blocks.entries()[block].handles.iter().for_each(|handle| handle.serial.store(serial, Relaxed));
    }

    /// Any thread may call this at any time, also in a pause. Freeing twice does nothing.
    pub fn free(&self, handle: &Handle) {
        if handle.kind.swap(HandleKind::Free as u8, Relaxed) == HandleKind::Free as u8 {
            return;
        }
        handle.write_target(None);
        let (number, index) = self.position(Address::of(handle));
        let (block, (group, bit)) = (&self.blocks.entries()[number], self.group_of(number));
        let kind = block.kind();
        if block.give_back(index) >= ROOMY && !group.roomy.has(bit) {
            let first = &mut lock(&self.first_roomy)[kind as usize];
            // Tidying may have found the block empty meanwhile.
            if block.kind() == kind {
                group.roomy.insert(bit);
                *first = (*first).min(number / GROUP_LENGTH);
            }
        }
    }

    pub fn store(&self, handle: &Handle, target: Option<ObjectRef>, space: &Space) {
        handle.write_target(target);
        self.note_store(handle, target, space);
    }

    /// For a dependent handle.
    pub fn store_secondary(&self, handle: &Handle, secondary: Option<ObjectRef>, space: &Space) {
        assert!(handle.kind() != HandleKind::WeakInterior);
        handle.extra.store(ObjectRef::address_of(secondary).0, Release);
        self.note_store(handle, secondary, space);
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
        self.note_store(handle, new, space);
        seen
    }

    /// The barrier of handles.
    fn note_store(&self, handle: &Handle, stored: Option<ObjectRef>, space: &Space) {
        let is_young = stored.is_some_and(|object| space.is_young(object));
        if is_young || stored.is_some() && space.is_marking() {
            let (number, index) = self.position(Address::of(handle));
            let (block, (group, bit)) = (&self.blocks.entries()[number], self.group_of(number));
            if is_young {
                block.young.insert(index);
                group.young.insert(bit);
            }
            if space.is_marking() {
                block.pending.add(1 << index);
                group.pending.insert(bit);
            }
        }
    }
}

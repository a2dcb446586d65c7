//! Visiting the handles that a collection needs, a range of groups at a time.

use std::ops::Range;

use super::block::{Bits, Block, GROUP_LENGTH, SharedBits};
use super::handle::{Handle, HandleKind};
use super::table::Handles;
use crate::host::Stopped;
use crate::object::{Address, ones};
use crate::space::Space;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// At least those that refer to a young object.
    Young,
    /// At least those that a concurrent cycle is not done with, once it has sifted them all.
    Pending,
    All,
}

impl Scope {
    #[inline(always)]
    fn pick(self, young: &Bits, pending: &SharedBits) -> u64 {
        match self {
            Self::Young => young.get(),
            Self::Pending => pending.get(),
            Self::All => u64::MAX,
        }
    }
}

impl Handles {
    /// How many groups a pass over `kinds` has to look at.
    pub fn groups_with(&self, kinds: &[HandleKind]) -> usize {
        if self.kinds.get() & HandleKind::set_of(kinds) == 0 { 0 } else { self.groups.entries().len() }
    }

    /// The blocks of `group` that have a bit in `bits`.
    pub(super) fn blocks_of(&self, group: usize, bits: u64) -> impl Iterator<Item = (usize, &Block)> {
        ones(bits).filter_map(move |bit| Some((bit, self.blocks.entries().get(group * GROUP_LENGTH + bit)?)))
    }

    /// Visits the handles of `kinds` in `groups`, with no lock held. Returns how many it has looked at.
    pub fn visit<'a>(
        &'a self,
        groups: Range<usize>,
        scope: Scope,
        kinds: &[HandleKind],
        mut visit: impl FnMut(&'a Handle),
    ) -> usize {
        let (wanted, mut seen) = (HandleKind::set_of(kinds), 0);
        for (number, group) in groups.clone().zip(&self.groups.entries()[groups]) {
            let of_kinds = || ones(wanted).fold(0, |blocks, kind| blocks | group.of_kind[kind].get());
            let in_scope = scope.pick(&group.young, &group.pending);
            for (_, block) in self.blocks_of(number, if in_scope == 0 { 0 } else { in_scope & of_kinds() }) {
                for handle in ones(block.used() & scope.pick(&block.young, &block.pending))
                    .map(|index| &block.handles[index])
                {
                    seen += 1;
                    if wanted >> handle.kind() as u32 & 1 != 0 {
                        visit(handle);
                    }
                }
            }
        }
        seen
    }

    /// The first of `groups` that may have a handle in `scope`.
    pub fn find_group(&self, mut groups: Range<usize>, scope: Scope) -> Option<usize> {
        let entries = self.groups.entries();
        groups.find(|&number| scope.pick(&entries[number].young, &entries[number].pending) != 0)
    }

    /// Visits the handles of a group for a cycle, and leaves those pending for which that returns true. Other threads may
    /// be changing them. Returns how many it has looked at.
    pub fn sift(&self, number: usize, scope: Scope, mut is_pending: impl FnMut(&Handle) -> bool) -> usize {
        let (group, mut seen) = (&self.groups.entries()[number], 0);
        let all = if scope == Scope::All { u64::MAX } else { 0 };
        let assigned = !group.of_kind[HandleKind::Free as usize].get();
        for (bit, block) in self.blocks_of(number, group.pending.take() | all & assigned) {
            let taken = (block.pending.take() | all) & block.used();
            let left = ones(taken).filter(|&index| is_pending(&block.handles[index]));
            let left = left.fold(0, |bits, index| bits | 1 << index);
            if left != 0 {
                block.pending.add(left);
                group.pending.insert(bit);
            }
            seen += taken.count_ones() as usize;
        }
        seen
    }

    pub fn for_each<'a>(&'a self, scope: Scope, kinds: &[HandleKind], visit: impl FnMut(&'a Handle)) {
        self.visit(0..self.groups_with(kinds), scope, kinds, visit);
    }

    /// It stops at the first group that has one.
    pub fn has_any(&self, kind: HandleKind) -> bool {
        (0..self.groups_with(&[kind])).any(|group| {
            let mut found = false;
            self.visit(group..group + 1, Scope::All, &[kind], |_| found = true);
            found
        })
    }

    pub fn count(&self, kind: HandleKind) -> usize {
        let mut count = 0;
        self.for_each(Scope::All, &[kind], |_| count += 1);
        count
    }

    /// The bytes of the handles that a young collection would visit, or zero if their blocks show that they cannot be `least`.
    pub fn young_size_if_at_least(&self, least: usize) -> usize {
        let groups = self.groups.entries();
        let blocks: usize = groups.iter().map(|group| group.young.get().count_ones() as usize).sum();
        if blocks * size_of::<Block>() < least {
            return 0;
        }
        let blocks =
            groups.iter().enumerate().flat_map(|(number, it)| self.blocks_of(number, it.young.get()));
        blocks.map(|(_, it)| (it.young.get() & it.used()).count_ones() as usize * size_of::<Handle>()).sum()
    }

    /// Whether a young collection would visit `handle`.
    pub fn is_listed(&self, handle: &Handle) -> bool {
        let (block, index) = self.position(Address::of(handle));
        let (group, bit) = self.group_of(block);
        group.young.has(bit) && self.blocks.entries()[block].young.has(index)
    }

    /// Notes what is young once the generations are final. Returns how many handles it has looked at.
    pub fn relist(&self, _: Stopped, groups: Range<usize>, space: &Space) -> usize {
        let mut seen = 0;
        for (number, group) in groups.clone().zip(&self.groups.entries()[groups]) {
            let mut young_blocks = 0;
            for (bit, block) in self.blocks_of(number, group.young.get()) {
                let listed = block.used() & block.young.get();
                let young = ones(listed).filter(|&index| block.handles[index].is_young(space));
                block.young.set(young.fold(0, |bits, index| bits | 1 << index));
                young_blocks |= u64::from(block.young.get() != 0) << bit;
                seen += listed.count_ones() as usize;
            }
            group.young.set(young_blocks);
        }
        seen
    }

    /// The same if nothing is young any more.
    pub fn forget_young(&self, _: Stopped) {
        for (number, group) in self.groups.entries().iter().enumerate().filter(|(_, it)| it.young.get() != 0)
        {
            self.blocks_of(number, group.young.get()).for_each(|(_, block)| block.young.set(0));
            group.young.set(0);
        }
    }

    /// Once the queue has been drained, a pass over the ready need not look among the finalizable.
    pub fn forget_drained(&self, _: Stopped) {
        if self.ready_count() == 0 {
            let groups = &self.groups.entries()[..self.groups_with(&[HandleKind::Ready])];
            groups.iter().for_each(|group| group.of_kind[HandleKind::Ready as usize].set(0));
            self.kinds.remove(HandleKind::Ready as usize);
        }
    }
}

//! Visiting the handles that a collection needs, a range of groups at a time, and tidying the table afterwards.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::block::{Block, GROUP_LENGTH, blocks_in, ones};
use super::handle::{Handle, HandleKind};
use super::table::Handles;
use crate::host::Stopped;
use crate::object::Address;
use crate::os::lock;
use crate::space::Space;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scope {
    /// At least those that refer to a young object.
    Young,
    All,
}

impl Handles {
    /// How many groups a pass over `kinds` has to look at.
    pub fn groups_with(&self, kinds: &[HandleKind]) -> usize {
        if self.kinds.get() & HandleKind::set_of(kinds) == 0 { 0 } else { self.groups.entries().len() }
    }

    /// The blocks of `group` that have a bit in `bits`.
    fn blocks_of(&self, group: usize, bits: u64) -> impl Iterator<Item = (usize, &Block)> {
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
        let (wanted, all, mut seen) =
            (HandleKind::set_of(kinds), if scope == Scope::All { u64::MAX } else { 0 }, 0);
        for (number, group) in groups.clone().zip(&self.groups.entries()[groups]) {
            let of_kinds = || ones(wanted).fold(0, |blocks, kind| blocks | group.of_kind[kind].get());
            let in_scope = group.young.get() | all;
            for (_, block) in self.blocks_of(number, if in_scope == 0 { 0 } else { in_scope & of_kinds() }) {
                for handle in
                    ones(block.used() & (block.young.get() | all)).map(|index| &block.handles[index])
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

    /// Once the queue has been drained, a pass over the ready need not look among the finalizable.
    pub fn forget_drained(&self, _: Stopped) {
        if self.ready_count() == 0 {
            let groups = &self.groups.entries()[..self.groups_with(&[HandleKind::Ready])];
            groups.iter().for_each(|group| group.of_kind[HandleKind::Ready as usize].set(0));
            self.kinds.remove(HandleKind::Ready as usize);
        }
    }

    /// Lets any kind have the blocks that are empty.
    pub fn free_empty_blocks(&self, _: Stopped, groups: Range<usize>) {
        for (number, group) in groups.clone().zip(&self.groups.entries()[groups]) {
            let is_empty =
                |(_, block): &(usize, &Block)| block.used() == 0 && block.kind() != HandleKind::Free;
            let mut first_roomy = None;
            // Even reading a vacated block would cost a page fault.
            let assigned = !group.of_kind[HandleKind::Free as usize].get();
            for (bit, block) in self.blocks_of(number, assigned).filter(is_empty) {
                let first = &mut first_roomy.get_or_insert_with(|| lock(&self.first_roomy))
                    [HandleKind::Free as usize];
                if block.change_kind(block.kind(), HandleKind::Free) {
                    group.of_kind.iter().for_each(|blocks| blocks.remove(bit));
                    [&group.of_kind[HandleKind::Free as usize], &group.roomy]
                        .iter()
                        .for_each(|it| it.insert(bit));
                    *first = number.min(*first);
                }
            }
        }
    }

    /// Gives back the memory of the free blocks at the end, of the groups that are all free, and of the notes
    /// that no block needs.
    pub fn trim(&self, _: Stopped, space: &Space) {
        let (_unchanging, blocks) = (lock(&self.first_roomy), self.blocks.entries());
        let length =
            blocks.iter().rposition(|block| block.kind() != HandleKind::Free).map_or(0, |last| last + 1);
        let groups = self.groups.entries();
        let vacated = (length / GROUP_LENGTH..groups.len()).filter(|&number| groups[number].is_vacated());
        self.blocks.truncate_over_vacated(length, vacated.map(blocks_in), space);
        for (group, bit) in (length..blocks.len()).map(|block| self.group_of(block)) {
            [&group.of_kind[HandleKind::Free as usize], &group.roomy].iter().for_each(|it| it.remove(bit));
        }
        self.vacate_free_groups(space);
        let blocks_with =
            |kind: usize| groups.iter().map(|it| it.of_kind[kind].get().count_ones() as usize).sum();
        let (mut kinds, mut notes) = (0, 0);
        for kind in ones(self.kinds.get()) {
            let count: usize = blocks_with(kind);
            kinds |= u64::from(count != 0) << kind;
            notes += if HandleKind::ALL[kind].is_registration() { count } else { 0 };
        }
        self.kinds.set(kinds);
        self.notes.truncate(notes, space);
    }

    /// The caller holds the lock, without which no free block gets a kind.
    fn vacate_free_groups(&self, space: &Space) {
        for (number, group) in self.groups.entries().iter().enumerate() {
            if group.is_free() && !group.is_vacated() {
                group.roomy.set(0);
                // Or `relist` would write to its blocks.
                group.young.set(0);
                self.blocks.vacate(blocks_in(number), space);
                self.first_vacated.fetch_min(number as u32, Relaxed);
            }
        }
    }
}

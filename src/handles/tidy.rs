//! Giving back what the table no longer needs, after a full collection or during the sweep of a cycle. Any thread may be
//! making and freeing handles meanwhile, but no pass may be visiting them.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::block::{Block, GROUP_LENGTH, Group, blocks_in};
use super::handle::HandleKind;
use super::table::Handles;
use crate::object::ones;
use crate::os::lock;
use crate::space::Space;

impl Handles {
    /// Lets any kind have the blocks that are empty.
    pub fn free_empty_blocks(&self, groups: Range<usize>) {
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
    pub fn trim(&self, space: &Space) {
        let (unchanging, blocks, groups) =
            (lock(&self.first_roomy), self.blocks.entries(), self.groups.entries());
        let free_in = |group: &Group| group.of_kind[HandleKind::Free as usize].get();
        let is_assigned = |&block: &usize| free_in(self.group_of(block).0) >> (block % GROUP_LENGTH) & 1 == 0;
        let length = (0..blocks.len()).rfind(is_assigned).map_or(0, |last| last + 1);
        let vacated = (length / GROUP_LENGTH..groups.len()).filter(|&number| groups[number].is_vacated());
        self.blocks.truncate_over_vacated(length, vacated.map(blocks_in), space);
        for (number, group) in groups.iter().enumerate().skip(length / GROUP_LENGTH) {
            let kept = (1 << length.saturating_sub(number * GROUP_LENGTH)) - 1;
            [&group.of_kind[HandleKind::Free as usize], &group.roomy]
                .iter()
                .for_each(|it| it.set(it.get() & kept));
        }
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
        drop(unchanging);
        self.vacate(0..groups.len(), space);
    }

    /// Gives back the memory of those of `groups` that are all free.
    pub fn vacate(&self, groups: Range<usize>, space: &Space) {
        // Without it no free block gets a kind.
        let _unchanging = lock(&self.first_roomy);
        for (number, group) in groups.clone().zip(&self.groups.entries()[groups]) {
            if group.is_free() && !group.is_vacated() {
                group.roomy.set(0);
                // Or `relist` and `sift` would write to its blocks.
                group.young.set(0);
                group.pending.take();
                self.blocks.vacate(blocks_in(number), space);
                self.first_vacated.fetch_min(number as u32, Relaxed);
            }
        }
    }
}

//! Small objects that are born old and never move: the pinned ones, and large ones that would waste most of a run.

use super::{Account, Generation, HoleAllocator, HoleLists, Space};
use crate::object::Span;

/// One area for each of those two accounts.
#[derive(Default)]
pub struct FixedAreas([(HoleLists, HoleAllocator); 2]);

fn index_of(account: Account) -> usize {
    debug_assert_ne!(account, Account::Small);
    usize::from(account == Account::Pinned)
}

impl FixedAreas {
    pub fn holes(&self, account: Account) -> &HoleLists {
        &self.0[index_of(account)].0
    }

    /// `size` bytes, of which `slack` will hold no object. The caller sets the object's live bits before it takes more.
    pub fn take(&mut self, account: Account, size: usize, slack: usize, space: &Space) -> Option<Span> {
        let (holes, allocator) = &mut self.0[index_of(account)];
        let room = allocator
            .bump(size)
            .or_else(|| allocator.search(size, space, holes, (account, Generation::OLD)))?;
        allocator.settle_without(slack, room.start(), space);
        Some(room)
    }
}

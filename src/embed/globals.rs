//! What a heap keeps for its scans of global and thread-local variables.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use crate::object::Address;
use crate::os::allocator::try_grow;
use crate::os::{Lock, lock, rank};
use crate::report::{Result, check_room};

const FIRST_NOTES: usize = 2 << 10;

/// Only running threads and the one with the turn take these locks, so a fork finds them free.
#[derive(Default)]
pub struct Globals {
    /// From start to end.
    pub(super) excluded: Lock<BTreeMap<usize, usize>, { rank::GLOBALS_EXCLUDED }>,
    pub(super) notes: Lock<Notes, { rank::GLOBALS_NOTES }>,
}

#[derive(Default)]
pub(super) struct Notes {
    /// Variables, and where they point. Null if that is struck off.
    pub found: Vec<(Address, Address)>,
    /// How many the last scan had. A pause cannot make room, so it takes those that do not fit as roots.
    pub wanted: usize,
}

impl Globals {
    /// Replaces any range with the same start. An empty one only removes.
    pub fn exclude(&self, range: Range<usize>) -> Result<()> {
        let mut excluded = lock(&self.excluded);
        if range.is_empty() {
            excluded.remove(&range.start);
        } else {
            check_room(0)?;
            excluded.insert(range.start, range.end);
        }
        Ok(())
    }

    /// Comes before a pause.
    pub(super) fn make_room(&self) {
        let Notes { found, wanted } = &mut *lock(&self.notes);
        _ = try_grow(found, FIRST_NOTES.max(*wanted + *wanted / 2));
    }
}

/// How far the verifier's search for variables that are not roots has got.
#[derive(Default)]
pub(super) struct GlobalsCheck {
    /// The bytes that have been searched in advance.
    pub debt: usize,
    pub reported: BTreeSet<Address>,
}

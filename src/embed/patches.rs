//! The table of registered roots. Ranges of one shape that start in the same 64 words make one *patch*, so a million
//! that were registered singly are scanned much like one block. The patches lie in arrays, which workers can share out,
//! and an index finds them by address.

use std::collections::BTreeSet;
use std::ops::Range;

use crate::object::{Address, SLOT_GRAIN, Slot, SlotRun, WORD};
use crate::os::allocator::{has_room, try_grow};
use crate::report::{Error, Result};

pub(super) const PATCH_SIZE: usize = u64::BITS as usize * WORD;
/// A list is not shrunk below this.
const MIN_CAPACITY: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Exact,
    /// The words may hold anything, and pin what they point into.
    Conservative,
    /// Exact, and the host stores into their objects with no barrier.
    Open,
}

#[derive(PartialEq)]
pub struct RootRange {
    pub slots: SlotRun,
    pub role: Role,
    /// A variable that holds the address where the part in use ends.
    pub top: Option<Slot>,
}

impl RootRange {
    /// Whether it is nothing but slots, from its start on.
    pub(super) fn is_solid(&self) -> bool {
        let SlotRun { offset, stride, value, .. } = self.slots;
        offset == 0 && stride == WORD && value.is_none()
    }
}

pub(super) struct Patch {
    pub base: Address,
    /// A bit for each word where a range starts. It is never zero.
    pub starts: u64,
    pub shape: RootRange,
}

#[derive(Default)]
pub(super) struct PatchList {
    pub patches: Vec<Patch>,
    /// How many slots they have room for, counting one task's worth of a long range.
    pub slots: usize,
}

/// A patch's base, its list, and its place there.
type Key = (Address, u8, u32);

#[derive(Default)]
pub(super) struct Patches {
    lists: [PatchList; 6],
    index: BTreeSet<Key>,
}

fn list_number(role: Role, is_long: bool) -> u8 {
    2 * role as u8 + u8::from(is_long)
}

/// The base of the patches that `address` lies in, and its bit there.
pub(super) fn locate(address: Address) -> (Address, u64) {
    (address - address.0 % PATCH_SIZE, 1 << (address.0 % PATCH_SIZE / WORD))
}

impl Patches {
    /// A long range is more than one worker's task.
    pub fn list(&self, role: Role, is_long: bool) -> &PatchList {
        &self.lists[usize::from(list_number(role, is_long))]
    }

    fn at(&self, (_, list, place): Key) -> &Patch {
        &self.lists[usize::from(list)].patches[place as usize]
    }

    /// Those that may have a start in `area`, in the order of their bases.
    pub fn within(&self, area: Range<usize>) -> impl Iterator<Item = &Patch> {
        let (first, _) = locate(Address(area.start));
        self.index.range((first, 0, 0)..(Address(area.end), 0, 0)).map(|&key| self.at(key))
    }

    fn find(&self, base: Address, is_wanted: impl Fn(&Patch) -> bool) -> Option<Key> {
        let there = self.index.range((base, 0, 0)..).take_while(|key| key.0 == base);
        there.copied().find(|&key| is_wanted(self.at(key)))
    }

    /// Replaces any range with the same start. If it fails, that one stays.
    pub fn insert(&mut self, start: Address, shape: RootRange) -> Result<()> {
        let ((base, bit), count) = (locate(start), shape.slots.count);
        let number = list_number(shape.role, count > SLOT_GRAIN);
        if !try_grow(&mut self.lists[usize::from(number)].patches, 1) {
            return Err(Error::out_of_memory("malloc has no memory left for more roots"));
        }
        self.take_out(start);
        let alike = self.find(base, |patch| patch.shape == shape);
        let list = &mut self.lists[usize::from(number)];
        list.slots += count.min(SLOT_GRAIN);
        if let Some((_, _, place)) = alike {
            list.patches[place as usize].starts |= bit;
        } else {
            self.index.insert((base, number, list.patches.len() as u32));
            list.patches.push(Patch { base, starts: bit, shape });
        }
        Ok(())
    }

    /// Returns whether a range started there.
    pub fn remove(&mut self, start: Address) -> bool {
        let Some(PatchList { patches, .. }) = self.take_out(start) else { return false };
        let kept = MIN_CAPACITY.max(2 * patches.len());
        if patches.capacity() > 2 * kept && has_room(kept * size_of::<Patch>()) {
            patches.shrink_to(kept);
        }
        true
    }

    /// Returns the list that the range was in.
    fn take_out(&mut self, start: Address) -> Option<&mut PatchList> {
        let (base, bit) = locate(start);
        let key @ (_, number, place) =
            self.find(base, |patch| patch.starts & bit != 0).filter(|_| start.0.is_multiple_of(WORD))?;
        let list = &mut self.lists[usize::from(number)];
        let patch = &mut list.patches[place as usize];
        patch.starts &= !bit;
        list.slots -= patch.shape.slots.count.min(SLOT_GRAIN);
        if patch.starts == 0 {
            self.index.remove(&key);
            list.patches.swap_remove(place as usize);
            if let Some(moved) = list.patches.get(place as usize) {
                self.index.remove(&(moved.base, number, list.patches.len() as u32));
                self.index.insert((moved.base, number, place));
            }
        }
        Some(list)
    }
}

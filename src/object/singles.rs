//! The slots of a small object, listed one by one. Most of a VM's objects have a handful, and setting up the sieve of a run
//! would cost several times as much as visiting those.

use super::{Address, SlotRun, Strength, Visitor};

/// The most slots of a head, and of an element, that are listed.
const MAX_LISTED: usize = 16;

/// Runs of one slot each, all strong. A key comes with its value, which is also listed itself.
pub struct Singles {
    head: Box<[SlotRun]>,
    element: Box<[SlotRun]>,
}

fn listed(runs: &[SlotRun]) -> Option<Box<[SlotRun]>> {
    let mut singles = Vec::new();
    for run in runs {
        for column in [Some(*run), run.values()].iter().flatten() {
            if column.kind.strength != Strength::Strong || singles.len() + column.count > MAX_LISTED {
                return None;
            }
            singles.extend((0..column.count).map(|index| column.part(index..index + 1)));
        }
    }
    Some(singles.into())
}

impl Singles {
    pub fn of(fields: &[SlotRun], element_slots: &[SlotRun]) -> Option<Self> {
        Some(Self { head: listed(fields)?, element: listed(element_slots)? })
    }

    /// # Safety
    /// `object` must be of their type, and have `count` elements of `size` bytes from `first` on.
    #[inline(always)]
    pub(super) unsafe fn visit(
        &self,
        object: Address,
        (first, mut count, size): (Address, usize, usize),
        visitor: &mut impl Visitor,
    ) {
        let (mut base, mut slots, mut next) = (object, &self.head, first);
        loop {
            for slot in slots {
                // SAFETY: the caller's promise.
                unsafe { slot.visit_single(base, visitor) };
            }
            if count == 0 {
                return;
            }
            (base, slots, next, count) = (next, &self.element, next + size, count - 1);
        }
    }
}

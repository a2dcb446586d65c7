//! A run that is being made ready for its object. It is *blank*: out of the pool and charged for, but its regions still
//! count as free to all who look for objects. So pauses pass it by, and its taker need not hold them up while it zeroes.

use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use super::{Account, Generation, Kind, REGION_SIZE, Region, Space};
use crate::object::Span;
use crate::os::lock;

/// Zeroing this many regions takes far longer than asking the kernel whether they are resident.
const SAMPLED_TOGETHER: usize = 16;

#[must_use]
pub struct BlankRun<'a> {
    head: Region<'a>,
    /// The memory of its object.
    object: Span,
    account: Account,
}

impl Space {
    /// A run for an object of `size` bytes that begins `offset` bytes into it.
    pub fn take_run(&self, offset: usize, size: usize, account: Account) -> Option<BlankRun<'_>> {
        let head = self.take(Kind::Run, (offset + size).next_multiple_of(self.page_size), account, true)?;
        // SAFETY: the regions have just been taken.
        let object = unsafe { Span::new(head.start() + offset, head.start() + offset + size) };
        let run = BlankRun { head, object, account };
        self.ledger.tally_blank(account, run.extent() as isize);
        Some(run)
    }

    /// # Safety
    /// Their takers must be gone, as in the child of a fork.
    pub unsafe fn free_blank_runs(&self) {
        if self.ledger.forget_blank() {
            let pool = &mut *lock(&self.pool);
            for region in self.regions_at(0..self.region_count()).filter(|it| it.kind() == Kind::Free) {
                if pool.taken.contains(region.index) {
                    pool.deposit(region);
                }
            }
        }
    }
}

impl<'a> BlankRun<'a> {
    pub fn object(&self) -> &Span {
        &self.object
    }

    fn extent(&self) -> usize {
        (self.object.end() - self.head.start()).next_multiple_of(self.head.space.page_size)
    }

    fn indices(&self) -> Range<usize> {
        self.head.index..self.head.index + self.extent().div_ceil(REGION_SIZE)
    }

    /// Skips the pages that come fresh from the OS. Where a big run's last owner has left most pages untouched, it
    /// drops the rest instead of touching them all.
    pub fn zero(&self) {
        let (space, indices, end) = (self.head.space, self.indices(), self.object.end());
        let soiled = |region: Region| {
            region.start()..end.min(region.start() + region.info().soiled.load(Relaxed) as usize)
        };
        for first in indices.clone().step_by(SAMPLED_TOGETHER) {
            let part = first..indices.end.min(first + SAMPLED_TOGETHER);
            let (range, dirty) = (space.addresses_of(&part), space.regions_at(part.clone()).map(soiled));
            let range = range.start..range.end.min(self.head.start().0 + self.extent());
            let dirty_bytes = || dirty.clone().map(|it| it.end - it.start).sum::<usize>();
            // SAFETY: the run is ours, and holds no object yet.
            unsafe {
                if part.len() == SAMPLED_TOGETHER
                    && dirty_bytes() != 0
                    && space.reservation.resident_bytes(range.clone()) < dirty_bytes() / 8
                {
                    space.reservation.discard(range);
                } else {
                    dirty.for_each(|it| Span::new(it.start, it.end).zero());
                }
            }
        }
    }

    /// Makes it a part of `generation`, and gives the memory of its object. That needs a type before the next pause.
    pub fn enter_service(self, generation: Generation) -> (Region<'a>, Span) {
        let (head, space) = (self.head, self.head.space);
        head.info().offset.store((self.object.start() - head.start()) as u32, Relaxed);
        head.info().used.store(self.object.size(), Relaxed);
        head.enter_service(Kind::Run, self.account, generation);
        space.ledger.tally_blank(self.account, -(self.extent() as isize));
        head.claim_tails(1);
        (head, self.object)
    }
}

//! Letting an object grow where it lies.

use super::{Heap, Reason};
use crate::host::{AllocContext, Host};
use crate::object::{ObjectRef, WORD};
use crate::space::{Account, Generation, Kind, REGION_SIZE, RegionFlags};

impl Heap {
    /// Does what allocating `size` bytes would for the cycle and the budget. It may collect.
    pub fn prepare_to_extend(&self, host: &dyn Host, size: usize) {
        if self.state().cycle.is_under_way() {
            self.pay_for_cycle(host, size);
        }
        let (seen, state) = (self.statistics.collections(0), self.state());
        let is_due = !state.no_gc.is_open() && !state.policy.budget.allows(size, self.pressure.budget_used());
        drop(state);
        if is_due {
            // A host that will not have a collection now gets a bigger heap instead.
            _ = self.collect_for(host, Reason::Budget, Some(seen));
        }
    }

    /// Gives `object` zeroed memory up to `size` bytes, if that is free behind it. It never collects.
    ///
    /// # Safety
    /// The object must be in this heap and no bigger. If this succeeds, it must have that size before the next safepoint.
    pub unsafe fn extend(&self, context: &AllocContext, object: ObjectRef, size: usize) -> bool {
        let (region, added) = (self.space.region_of(object.address()), size - object.size());
        if region.kind() == Kind::Small {
            // SAFETY: the caller's promise.
            return unsafe { self.extend_in_context(context, object, added) };
        }
        let state = &mut *self.state();
        let is_old = region.generation() == Generation::OLD;
        let stays_in_account = region.account() != Account::Small || size < self.loh_threshold;
        // SAFETY: markers read only old objects, and the caller promises the rest.
        let is_extended = stays_in_account
            && !self.counts_each_piece(state)
            && !(is_old && self.space.is_marking())
            && unsafe { region.extend_run(size) };
        if is_extended {
            state.policy.budget.spend(added, if is_old { Account::Pinned } else { Account::Large });
            state.policy.budget.references +=
                if !is_old && region.has(RegionFlags::REFERENCES) { added } else { 0 };
            state.watch_filling(region);
            self.statistics.count_object(added, false);
            context.other_bytes.update(|bytes| bytes + added as i64);
        }
        is_extended
    }

    /// The same for an object of a small region, which gets `added` bytes. It takes no lock.
    ///
    /// # Safety
    /// As for `extend`.
    #[inline(always)]
    pub unsafe fn extend_in_context(&self, context: &AllocContext, object: ObjectRef, added: usize) -> bool {
        let end = object.start() + object.size();
        let is_last =
            end + WORD + context.remaining() == context.limit() && !end.0.is_multiple_of(REGION_SIZE);
        // No bitmap may have its size yet.
        let is_new = || {
            self.space.generation_of(object.address()) == Generation::NURSERY
                && !self.space.live.get(object.address())
        };
        is_last && is_new() && context.bump(added).inspect(|span| span.zero()).is_some()
    }
}

//! Defragmenting within a pause goal. A cycle picks the sparsest regions as it starts, and its markers note the places that
//! refer to them, so that its last pause need look nowhere else.

use std::sync::atomic::Ordering::Relaxed;

use super::marking::Marking;
use crate::host::Stopped;
use crate::pacing::Evacuation;
use crate::space::{Generation, Promotion, REGION_SIZE, Region, RegionFlags};

/// Regions are ranked by their used bytes, in steps of this size.
const STEP: usize = REGION_SIZE / 32;

impl Marking {
    /// Picks regions that hold about as much as the pause may move.
    pub(super) fn choose_candidates(&self, _: Stopped, evacuation: Evacuation, promotion: &Promotion) {
        if evacuation.work == 0 {
            return;
        }
        let is_eligible = |region: &Region| {
            region.is_old_and_small()
                && evacuation.is_worth_it(region.used())
                && !region.has(RegionFlags::IMMOVABLE)
        };
        let (mut quotas, cost) =
            ([0; REGION_SIZE / STEP], |region: Region| Evacuation::cost_of(region.used()));
        self.space.regions_in_use().filter(is_eligible).for_each(|it| quotas[it.used() / STEP] += cost(it));
        let mut left = evacuation.work;
        for quota in &mut quotas {
            *quota = left.min(*quota);
            left -= *quota;
        }
        // From the top, which promotion would have come to last.
        for region in self.space.regions_in_use().rev().filter(is_eligible) {
            let quota = &mut quotas[region.used() / STEP];
            if let Some(rest) = quota.checked_sub(cost(region)) {
                *quota = rest;
                region.make_candidate();
                self.notes.incoming_room.store(evacuation.places(), Relaxed);
            }
        }
        if self.has_candidates() {
            promotion.forget_destinations(Generation::OLD);
        }
    }

    /// False also once more places refer to them than a pause could update.
    pub(super) fn has_candidates(&self) -> bool {
        self.notes.incoming_room.load(Relaxed) != 0
    }

    /// For a cycle that has given them up. The sweep resets their fates.
    pub(super) fn drop_candidates(&self) {
        self.space.incoming.take_all(self.space.frontier(), drop);
    }
}

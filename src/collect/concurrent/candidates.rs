//! Defragmenting within a pause goal. A cycle picks the sparsest regions as it starts, and its markers note the places that
//! refer to them, so that its last pause need look nowhere else.

use std::sync::atomic::Ordering::Relaxed;

use super::marking::Marking;
use crate::host::Stopped;
use crate::space::{Generation, Promotion, REGION_SIZE, Region, RegionFlags};

/// Regions are ranked by their used bytes, in steps of this size. Those over half full are never worth it.
const STEP: usize = REGION_SIZE / 32;
const RANKS: usize = 16;
/// In bytes copied: what emptying any region costs, and what an incoming place does.
const REGION_COST: usize = 1 << 10;
const PLACE_COST: usize = 24;

fn cost(region: Region) -> usize {
    region.used() + REGION_COST
}

impl Marking {
    /// Picks regions that hold about `budget` bytes.
    pub fn choose_candidates(&self, _: Stopped, budget: usize, promotion: &Promotion) {
        let is_eligible = |region: &Region| {
            region.is_old_and_small() && region.used() < RANKS * STEP && !region.has(RegionFlags::IMMOVABLE)
        };
        let mut quotas = [0; RANKS];
        self.space.regions_in_use().filter(is_eligible).for_each(|it| quotas[it.used() / STEP] += cost(it));
        let mut left = budget;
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
                self.incoming_room.store(2 * budget / PLACE_COST, Relaxed);
            }
        }
        if self.has_candidates() {
            promotion.forget_destinations(Generation::OLD);
        }
    }

    /// False also once more places refer to them than a pause could update.
    pub fn has_candidates(&self) -> bool {
        self.incoming_room.load(Relaxed) != 0
    }
}

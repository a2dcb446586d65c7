//! The reserved range, its regions and side tables, and the allocators that carve it up.

mod arena;
mod barrier;
mod bitmap;
mod cards;
mod filling;
mod grey;
mod holes;
mod huge;
mod layout;
mod ledger;
mod limits;
mod lookup;
mod marking;
mod nursery;
mod pool;
mod region;
mod table;

use std::ops::Range;

use crate::os::{Lock, lock, rank};
pub use arena::Arena;
pub use bitmap::{BLOCK_SIZE, Bitmap};
pub use cards::{BUNDLE_SHIFT, CARD_SHIFT, Cards, DirtyCards};
pub use filling::FillingObject;
pub use grey::{Grey, GreyPages, WATCH_SHIFT};
pub use holes::{HoleAllocator, HoleLists};
pub use huge::HugePages;
pub use layout::{FateMap, Space};
pub use ledger::{Ledger, Spender, Usage};
pub use nursery::Nursery;
pub use region::{
    Account, Action, Fate, Generation, Kind, REGION_SHIFT, REGION_SIZE, Region, RegionFlags, RegionList,
};

/// Bigger objects would pack badly in a region, so the slow path gives each a run of its own.
pub const MAX_SMALL_SIZE: usize = REGION_SIZE / 4;

/// Where one collector thread copies to: generation 1, and generation 2.
pub type Destinations = [HoleAllocator; 2];

/// The allocators' state between collections. Whoever holds it may change which regions are in use.
#[derive(Default)]
pub struct Areas {
    pub nursery: Nursery,
    /// Every small region and every run of generation 0 or 1.
    pub young: RegionList,
    /// One for each collector thread, which goes on filling them from one young collection to the next.
    pub destinations: Box<[Lock<Destinations, { rank::WORKER }>]>,
    /// Where young collections promote to.
    pub old_holes: HoleLists,
    /// The small objects of the pinned heap.
    pub pinned_holes: HoleLists,
    pub pinned: HoleAllocator,
    /// The indices of the regions that may still await the sweep of a concurrent cycle.
    pub unswept: Range<usize>,
}

impl Areas {
    pub fn new(collector_threads: usize) -> Self {
        Self { destinations: (0..collector_threads).map(|_| Lock::default()).collect(), ..Self::default() }
    }

    /// Has each thread take other regions for what it copies to `generation`.
    pub fn forget_destinations(&self, generation: Generation) {
        let which = usize::from(generation == Generation::OLD);
        self.destinations
            .iter()
            .for_each(|destinations| lock(destinations)[which] = HoleAllocator::default());
    }
}

//! The reserved range, its regions and side tables, and the allocators that carve it up.
//!
//! The heap is *regions* of 64 KiB, each of one generation. A region is shared by small objects, or is part of a *run*,
//! which holds one big object that never moves. The `pool` gives out regions and takes them back, and the `ledger` counts
//! them against the limits. Near one, `trim` gives back the pages behind the last object of each.
//!
//! New small objects go to the `nursery`, which hands threads *pieces* to bump a pointer in, through the `tap` or under
//! the heap's lock. Survivors and `fixed` objects go to the `holes` between older objects. A *gap* is a hole in the nursery,
//! which may also take those of old regions, by `recycling` them. A thread then goes through a region's `scraps` by itself.
//!
//! Each side table means one thing, which `Space` states beside it. There are two kinds: a `bitmap` has a bit for each
//! word and shows objects, and a set of `places` has a bit for 256 bytes and shows where to look again.

mod arena;
mod barrier;
mod bitmap;
mod bitmap_pages;
mod blank;
mod carving;
mod ceilings;
mod extension;
mod fetching;
mod filling;
mod fixed;
mod hole_prefetch;
mod holes;
mod huge;
mod inherited;
mod invariants;
mod layout;
mod ledger;
mod lookup;
mod marking;
mod marks;
mod nursery;
mod opening;
mod places;
mod pool;
mod recycling;
mod region;
mod region_set;
mod relocation;
mod scraps;
mod table;
mod tap;
#[cfg(test)]
mod tests;
mod trim;
mod unswept;
mod young;

pub use arena::{Arena, GrowingTable};
pub use bitmap::{BLOCK_SIZE, Bitmap};
pub use blank::BlankRun;
pub use filling::FillingObject;
pub use fixed::FixedAreas;
pub use holes::{Destinations, HoleAllocator, HoleLists, Promotion, Reuse};
pub use huge::HugePages;
pub use layout::{FateMap, Space};
pub use ledger::{Ledger, Spender, Usage};
pub use lookup::Certainty;
pub use marking::{CyclePlaces, WATCH_SHIFT};
pub use nursery::{Nursery, Recycled};
pub use places::{BUNDLE_SHIFT, CARD_SHIFT, PLACE_SIZE, Places};
pub use region::{
    Account, Action, Fate, Generation, Kind, REGION_SHIFT, REGION_SIZE, Region, RegionFlags, RegionList,
};
pub use table::Zeroed;
pub use tap::Tap;
pub use young::Regions;

/// Objects of up to this size always share regions.
pub const MAX_SMALL_SIZE: usize = REGION_SIZE / 4;

/// Whether the slow path puts an object with others: if two or more of its size fill three quarters of a region. Any
/// other gets a run, and wastes no more than a ninth of that by ending in the middle of a page of 4 KiB.
#[inline(always)]
pub fn shares_region(size: usize) -> bool {
    size <= MAX_SMALL_SIZE || size <= REGION_SIZE / 2 && REGION_SIZE % size <= REGION_SIZE / 4
}

/// The allocators' state between collections. Whoever holds it may change which regions are in use.
#[derive(Default)]
pub struct Areas {
    pub nursery: Nursery,
    pub promotion: Promotion,
    pub fixed: FixedAreas,
}

impl Areas {
    /// For when the holes of generation 2 are about to change.
    pub fn forget_old_holes(&mut self) {
        self.promotion.forget(Generation::OLD);
        self.fixed = FixedAreas::default();
    }
}

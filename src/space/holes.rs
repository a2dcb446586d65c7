//! Bump allocation into the exact holes between old objects, found lazily in the live bitmap.

use std::ops::Range;

use super::{Account, Generation, REGION_SIZE, Region, RegionFlags, RegionList, Space};
use crate::object::{Address, Span};
use crate::os::{Lock, lock, rank};

/// Bigger objects search with a cursor of their own, so that they do not waste the small holes they pass.
const MAX_TINY_SIZE: usize = 256;

/// How many regions an object searches before it takes a fresh one. What a tiny one passes by leaves the lists, so it goes on
/// for longer, or regions of useless holes would hide all others after every sweep. Only a survivor's search lengthens a pause.
const MAX_SEARCH: usize = 4;
const MAX_TINY_SEARCH: usize = 128;
const MAX_TINY_SURVIVORS_SEARCH: usize = 8;

#[derive(Default)]
struct Lists {
    unvisited: RegionList,
    /// Those that bigger objects have been through.
    leftovers: RegionList,
    /// Those that are best left shared with the parent process, until there is no other memory.
    shared: RegionList,
    /// Those that pins keep sparse, and how many. Promotion alone might never fill them.
    around_pins: RegionList,
    pinned: usize,
}

impl Lists {
    fn pop_around_pins<'a>(&mut self, space: &'a Space) -> Option<Region<'a>> {
        self.around_pins.pop(space).inspect(|_| self.pinned -= 1)
    }
}

/// Which holes of generation 2 the nursery takes before fresh memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Reuse {
    #[default]
    None,
    /// Those around pins, while more regions than this have such.
    AroundPins(usize),
    All,
}

/// The regions of one account that have room. Collector threads share them, and each takes whole regions.
#[derive(Default)]
pub struct HoleLists(Lock<Lists, { rank::HOLES }>);

impl HoleLists {
    /// Lists a region that has just been swept, if its holes are worth the search.
    pub fn offer(&self, region: Region) {
        if region.used() <= REGION_SIZE - REGION_SIZE / 16 {
            lock(&self.0).unvisited.push(region);
        }
    }

    /// The same for a sparse one that cannot be emptied.
    pub fn offer_around_pins(&self, region: Region) {
        let lists = &mut *lock(&self.0);
        lists.around_pins.push(region);
        lists.pinned += 1;
    }

    /// The bytes of the regions that wait there.
    pub fn around_pins(&self) -> usize {
        lock(&self.0).pinned * REGION_SIZE
    }

    pub fn has_any(&self, reuse: Reuse) -> bool {
        let Lists { unvisited, leftovers, pinned, .. } = &*lock(&self.0);
        match reuse {
            Reuse::None => false,
            Reuse::AroundPins(spared) => *pinned > spared,
            Reuse::All => *pinned != 0 || !unvisited.is_empty() || !leftovers.is_empty(),
        }
    }

    fn take<'a>(&self, is_tiny: bool, reuse: Reuse, space: &'a Space) -> Option<Region<'a>> {
        let lists = &mut *lock(&self.0);
        loop {
            let region = match reuse {
                Reuse::None => None,
                Reuse::AroundPins(spared) => (lists.pinned > spared).then(|| lists.pop_around_pins(space))?,
                Reuse::All => {
                    let leftover = is_tiny.then(|| lists.leftovers.pop(space)).flatten();
                    leftover.or_else(|| lists.unvisited.pop(space)).or_else(|| lists.pop_around_pins(space))
                }
            }?;
            if region.is_best_left_shared() {
                lists.shared.push(region);
            } else if !region.fate().is_candidate() {
                return Some(region);
            }
        }
    }

    fn take_shared<'a>(&self, space: &'a Space) -> Option<Region<'a>> {
        let shared = &mut lock(&self.0).shared;
        std::iter::from_fn(|| shared.pop(space)).find(|region| !region.fate().is_candidate())
    }

    /// A region with a hole of `size` bytes. Unless it `insists`, it gives up after a few that have none.
    pub(super) fn take_fitting<'a>(
        &self,
        size: usize,
        reuse: Reuse,
        insists: bool,
        space: &'a Space,
    ) -> Option<Region<'a>> {
        let is_tiny = size <= MAX_TINY_SIZE;
        let regions = std::iter::from_fn(|| self.take(is_tiny, reuse, space));
        let regions = regions.chain(std::iter::from_fn(|| insists.then(|| self.take_shared(space))?));
        let most = if is_tiny { MAX_TINY_SEARCH } else { MAX_SEARCH };
        regions.take(if insists { usize::MAX } else { most }).find(|&region| {
            let fits = region.holes().any(|hole| hole.end - hole.start >= size);
            if !fits && !is_tiny {
                lock(&self.0).leftovers.push(region);
            }
            fits
        })
    }
}

impl<'a> Region<'a> {
    /// Those of a small region whose live bitmap is current.
    pub fn holes(self) -> impl Iterator<Item = Range<Address>> + 'a {
        self.space.live.holes(self.room())
    }
}

/// Where one worker copies to: generation 1, and generation 2.
pub type Destinations = [HoleAllocator; 2];

/// Where survivors go.
#[derive(Default)]
pub struct Promotion {
    /// One for each worker, which goes on filling them from one young collection to the next.
    pub destinations: Box<[Lock<Destinations, { rank::WORKER }>]>,
    pub old_holes: HoleLists,
}

impl Promotion {
    pub fn new(workers: usize) -> Self {
        Self { destinations: (0..workers).map(|_| Lock::default()).collect(), ..Self::default() }
    }

    /// Forgets all the room that it knows of in `generation`.
    pub fn forget(&self, generation: Generation) {
        self.forget_destinations(generation);
        if generation == Generation::OLD {
            *lock(&self.old_holes.0) = Lists::default();
        }
    }

    /// Has each worker take other regions for what it copies to `generation`.
    pub fn forget_destinations(&self, generation: Generation) {
        let which = usize::from(generation == Generation::OLD);
        self.destinations
            .iter()
            .for_each(|destinations| lock(destinations)[which] = HoleAllocator::default());
    }
}

#[derive(Default)]
struct Cursor {
    hole: Span,
    /// Where the hole began when its region's count of used bytes was last right.
    counted_to: Address,
    /// The end of the room of the region being searched, or null.
    region_end: Address,
}

impl Cursor {
    fn settle(&mut self, space: &Space) {
        if self.hole.start() != self.counted_to {
            let region = space.region_of(self.counted_to);
            region.set_used(region.used() + (self.hole.start() - self.counted_to));
            // Fixed objects are allocated beside the marker, which finds them like any other.
            if space.is_marking()
                && region.generation() == Generation::OLD
                && region.account() == Account::Small
            {
                space.mark_promoted(self.counted_to..self.hole.start());
            }
            self.counted_to = self.hole.start();
        }
    }

    fn move_to(&mut self, hole: Span) {
        self.counted_to = hole.start();
        self.hole = hole;
    }

    /// Moves on to the next hole of the region that has `size` bytes.
    fn search(&mut self, size: usize, space: &Space) -> bool {
        let rest = self.hole.end()..self.region_end;
        let found = space.live.holes(rest.clone()).find(|hole| hole.end - hole.start >= size);
        found.iter().for_each(|hole| space.fetch_holes_ahead(rest.start..hole.end, rest.end));
        // SAFETY: the live bitmap shows every object in the region, and only this cursor is in it.
        found.map(|hole| self.move_to(unsafe { Span::new(hole.start, hole.end) })).is_some()
    }

    fn enter(&mut self, region: Region) {
        region.take(RegionFlags::INHERITED);
        self.region_end = region.room().end;
        region.space.fetch_first_holes(region.room());
        // SAFETY: an empty span owns nothing.
        self.move_to(unsafe { Span::new(region.start(), region.start()) });
    }
}

/// Whoever takes memory from it sets the object's bits in the live bitmap before taking more.
#[derive(Default)]
pub struct HoleAllocator {
    tiny: Cursor,
    bigger: Cursor,
}

impl HoleAllocator {
    /// `size` bytes from the present hole.
    #[inline(always)]
    pub fn bump(&mut self, size: usize) -> Option<Span> {
        self.tiny.hole.take(size)
    }

    /// `size` bytes from another hole or from a fresh region.
    pub fn search(
        &mut self,
        size: usize,
        space: &Space,
        lists: &HoleLists,
        (account, generation): (Account, Generation),
    ) -> Option<Span> {
        // With no holes to preserve, one cursor packs better than two.
        let is_tiny = size <= MAX_TINY_SIZE || self.tiny.region_end.is_null();
        let cursor = if is_tiny { &mut self.tiny } else { &mut self.bigger };
        if let Some(span) = cursor.hole.take(size) {
            return Some(span);
        }
        cursor.settle(space);
        let most = if size <= MAX_TINY_SIZE { MAX_TINY_SURVIVORS_SEARCH } else { MAX_SEARCH };
        for searched in 0.. {
            if cursor.search(size, space) {
                break;
            }
            let passed = std::mem::take(cursor).region_end;
            if !is_tiny && !passed.is_null() && generation == Generation::OLD {
                lock(&lists.0).leftovers.push(space.region_of(passed - 1));
            }
            let listed = || lists.take(is_tiny, Reuse::All, space);
            let take_fresh = || space.take_small(account, generation);
            let next =
                if searched < most { listed().or_else(take_fresh) } else { take_fresh().or_else(listed) };
            cursor.enter(next.or_else(|| lists.take_shared(space))?);
        }
        cursor.hole.take(size)
    }

    /// Takes back what it has just given out.
    pub fn undo(&mut self, span: Span) {
        // The two cursors are in different regions, but one may end where the other starts.
        let is_tiny = span.start() >= self.tiny.counted_to && span.end() == self.tiny.hole.start();
        if is_tiny { &mut self.tiny } else { &mut self.bigger }.hole.rejoin(span);
    }

    /// Brings the regions' counts of used bytes up to date.
    pub fn settle(&mut self, space: &Space) {
        self.tiny.settle(space);
        self.bigger.settle(space);
    }

    /// The same, but `padding` bytes of what it gave out at `address` hold no object.
    pub fn settle_without(&mut self, padding: usize, address: Address, space: &Space) {
        self.settle(space);
        let region = space.region_of(address);
        region.set_used(region.used() - padding);
    }
}

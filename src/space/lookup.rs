//! Finding objects from addresses, mostly in a pause that has retired the contexts.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use super::{Account, Bitmap, Generation, Kind, REGION_SIZE, Region, RegionFlags, Space};
use crate::host::Stopped;
use crate::object::{Address, Edge, ObjectRef, Span, ValueEncoding, WORD};
use crate::os::lock;

/// How many holes, and how many bytes, are fetched before their objects are stepped over.
const HOLES_AHEAD: usize = 8;
const INDEXED_AHEAD: usize = 1024;

/// What a marker can tell of an address in generation 2 while the program runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Certainty {
    Object,
    /// It was no object's at the last pause.
    NoObject,
    /// Objects that are born old are made beside the markers, and are in the tables before they have a type.
    OnlyInAPause,
}

impl Space {
    #[inline(always)]
    pub fn certainty_of(&self, address: Address) -> Certainty {
        let region = self.region_of(address);
        let is_object = match region.kind() {
            _ if region.account() == Account::Pinned => return Certainty::OnlyInAPause,
            Kind::Small if region.account() == Account::Large => return Certainty::OnlyInAPause,
            Kind::Small => address.0.is_multiple_of(WORD) && self.live.is_object(address),
            Kind::Run => region.run_object().address() == address,
            Kind::Free | Kind::RunTail => false,
        };
        if is_object { Certainty::Object } else { Certainty::NoObject }
    }

    /// The object that `pointer` points into or just past. Any word may be asked about.
    pub fn object_at(&self, stopped: Stopped, pointer: Address) -> Option<ObjectRef> {
        // Less the header, every such pointer lies in the object's own memory, and so in its region.
        let inside = Address(pointer.0 & !(WORD - 1)) - WORD;
        if inside - self.base() >= self.region_count() * REGION_SIZE {
            return None;
        }
        let region = self.region_of(inside).head();
        match region.kind() {
            Kind::Free | Kind::RunTail => None,
            Kind::Run => region.occupant().filter(|object| inside - object.start() < region.used()),
            Kind::Small => {
                // A clear bit is the header of the object that the next word belongs to, or a hole.
                let next = if inside + WORD == region.range().end { inside } else { inside + WORD };
                let objects = region.objects();
                let find = || objects.object_covering(if objects.get(inside) { inside } else { next });
                if region.is_indexed() {
                    // Pairs with `index_all`.
                    fence(Acquire);
                    return find();
                } else if self.has_blocks() {
                    region.index_all(stopped);
                    return find();
                }
                let _turn = lock(&self.indexing[region.index % self.indexing.len()]);
                find().or_else(|| {
                    let known = self.live.last_set(region.start()..inside);
                    region.index_within(
                        stopped,
                        known.map_or(region.start(), |last| last + WORD)..inside + WORD,
                    );
                    find()
                })
            }
        }
    }

    /// How many objects lookups have had to step over since this was last asked.
    pub fn take_indexed_count(&self) -> usize {
        self.indexed_objects.swap(0, Relaxed)
    }

    /// The object in this heap that `edge` refers to.
    #[inline(always)]
    pub fn target_of(&self, stopped: Stopped, edge: Edge, encoding: &ValueEncoding) -> Option<ObjectRef> {
        let address = edge.address(encoding);
        if edge.form.needs_search() || self.has_blocks() {
            return self.object_at(stopped, address);
        }
        // SAFETY: an exact slot that points into the heap holds a reference.
        self.contains(address).then(|| unsafe { ObjectRef::at(address) })
    }
}

impl<'a> Region<'a> {
    /// Whether the live bitmap has every object here. In the nursery it has only those that have survived in
    /// place or been looked for, since allocation leaves it alone.
    pub fn is_indexed(self) -> bool {
        self.generation() != Generation::NURSERY || self.has(RegionFlags::INDEXED)
    }

    /// The bitmap that shows the objects that were alive at the end of the last collection, or have come since.
    #[inline(always)]
    pub fn objects(self) -> &'a Bitmap {
        if self.is_unswept() { &self.space.marks } else { &self.space.live }
    }

    fn index_within(self, stopped: Stopped, starts: Range<Address>) {
        self.set(RegionFlags::HAS_BITS);
        self.space.indexed_objects.fetch_add(self.index_range(stopped, starts), Relaxed);
    }

    /// Spares further lookups the lock.
    #[inline(never)]
    fn index_all(self, stopped: Stopped) {
        let _turn = lock(&self.space.indexing[self.index % self.space.indexing.len()]);
        if !self.is_indexed() {
            self.index_holes(stopped);
            fence(Release);
            self.set(RegionFlags::INDEXED | RegionFlags::HAS_BITS);
        }
    }

    /// Indexes all that is not indexed yet. Each object's size leads to the next, so only their starts can be fetched ahead.
    pub(super) fn index_holes(self, stopped: Stopped) {
        let (mut later, mut objects) = (self.holes(), 0);
        let mut fetch = || later.next().inspect(|hole| hole.start.prefetch_object());
        let mut ahead: [_; HOLES_AHEAD] = std::array::from_fn(|_| fetch());
        for turn in (0..HOLES_AHEAD).cycle() {
            let Some(hole) = std::mem::replace(&mut ahead[turn], fetch()) else { break };
            objects += self.index_range(stopped, hole);
        }
        self.space.indexed_objects.fetch_add(objects, Relaxed);
    }

    /// Returns how many objects there are.
    #[inline(always)]
    fn index_range(self, stopped: Stopped, starts: Range<Address>) -> usize {
        let mut objects = 0;
        self.walk_nursery(stopped, starts, |object| {
            let size = object.instance_during_collection().size();
            self.space.live.set_object(object.address(), size);
            (object.address() + INDEXED_AHEAD).prefetch();
            objects += 1;
            size
        });
        objects
    }

    /// Steps through the objects of a nursery region. `visit` returns each one's size.
    ///
    /// # Safety
    /// That must be the true size.
    pub unsafe fn walk(self, stopped: Stopped, visit: impl FnMut(ObjectRef) -> usize) {
        self.walk_nursery(stopped, self.range(), visit);
    }

    /// Only those that begin in `starts`, which itself begins at an object or a filler.
    fn walk_nursery(self, _: Stopped, starts: Range<Address>, mut visit: impl FnMut(ObjectRef) -> usize) {
        let (mut cursor, end) = (starts.start, starts.end.min(self.room().end));
        while cursor < end {
            // SAFETY: objects and fillers tile the room of a nursery region.
            cursor +=
                unsafe { Span::filler_size(cursor).unwrap_or_else(|| visit(ObjectRef::at(cursor + WORD))) };
        }
    }

    /// Comes before the region is allocated in again.
    pub fn drop_index(self) {
        self.take(RegionFlags::INDEXED);
    }

    /// Visits the objects of this small region or run that overlap `window`, as far as `bitmap` knows them.
    #[inline(always)]
    pub fn for_each_object_in(self, window: Range<Address>, bitmap: &Bitmap, visit: impl FnMut(ObjectRef)) {
        let head = self.head();
        match head.kind() {
            Kind::Small => bitmap.for_each_object(window, visit),
            Kind::Run => head.occupant().into_iter().for_each(visit),
            Kind::Free | Kind::RunTail => {}
        }
    }

    /// Visits every object of this small region or run.
    pub fn for_each_object(self, stopped: Stopped, visit: impl FnMut(ObjectRef)) {
        if self.kind() == Kind::Small && !self.is_indexed() {
            self.index_all(stopped);
        }
        self.for_each_object_in(self.range(), self.objects(), visit);
    }

    /// The same with their sizes, for a collection that may have forwarded them, or discarded their memory.
    pub fn for_each_extent(self, stopped: Stopped, mut visit: impl FnMut(ObjectRef, usize)) {
        if self.kind() == Kind::Run {
            return self.occupant().into_iter().for_each(|object| visit(object, self.used()));
        } else if !self.is_indexed() {
            self.index_all(stopped);
        }
        self.objects().objects(self.range()).for_each(|(object, end)| visit(object, end - object.start()));
    }
}

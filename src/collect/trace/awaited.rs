//! The ephemerons of a concurrent cycle whose keys are not marked, by key. With it, markers follow a chain of them in linear
//! work, and write to no object as `waiters` do.
//!
//! It only saves rounds. One that is missing is found when the cycle looks at its place again, and one that has changed
//! since keeps its old value until the next cycle.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::collect::work::Shelves;
use crate::object::{Address, ObjectRef};
use crate::space::{BLOCK_SIZE, REGION_SIZE};

/// Regions that lie this many apart share their lists.
const REGIONS: usize = 4096;
/// Each round meets an ephemeron again, so it is looked for among this many.
const MAX_COMPARED: usize = 64;

/// Null, or the address of something in the shelves' memory. Release and acquire order publish that.
type Link = AtomicUsize;
/// One for each block of a region.
type Lists = [Link; REGION_SIZE / BLOCK_SIZE];

struct Entry {
    key: ObjectRef,
    value: ObjectRef,
    next: Link,
}

pub struct Awaited {
    regions: Box<[Link]>,
    is_used: AtomicBool,
}

impl Default for Awaited {
    fn default() -> Self {
        Self { regions: (0..REGIONS).map(|_| Link::default()).collect(), is_used: false.into() }
    }
}

impl Awaited {
    fn region_of(&self, object: ObjectRef) -> &Link {
        &self.regions[object.address().0 / REGION_SIZE % REGIONS]
    }

    fn list_of(&self, key: ObjectRef) -> Option<&Link> {
        // SAFETY: it comes from `add`, and lasts until `clear`.
        let lists = unsafe { Address(self.region_of(key).load(Acquire)).pointer::<Lists>().as_ref() }?;
        Some(&lists[key.address().0 % REGION_SIZE / BLOCK_SIZE])
    }

    fn entries_near(&self, key: ObjectRef) -> impl Iterator<Item = &Entry> {
        // SAFETY: likewise.
        let follow = |link: &Link| unsafe { Address(link.load(Acquire)).pointer::<Entry>().as_ref() };
        std::iter::successors(self.list_of(key).and_then(follow), move |entry| follow(&entry.next))
    }

    /// Whether any object in the region of `object` may be a key.
    #[inline(always)]
    pub fn has_keys_near(&self, object: ObjectRef) -> bool {
        self.is_used.load(Relaxed) && self.region_of(object).load(Relaxed) != 0
    }

    pub fn values_of(&self, key: ObjectRef) -> impl Iterator<Item = ObjectRef> {
        self.entries_near(key).filter(move |entry| entry.key == key).map(|entry| entry.value)
    }

    /// Both are old. It does nothing if there is no memory.
    ///
    /// # Safety
    /// `clear` must be called before `shelves` are reset, and they must last as long as this is used.
    pub unsafe fn add(&self, key: ObjectRef, value: ObjectRef, shelves: &Shelves) {
        if self.list_of(key).is_none() {
            let Some(lists) = shelves.allocate(size_of::<Lists>()) else { return };
            // SAFETY: the memory has just been given out.
            unsafe { lists.write::<Lists>(std::array::from_fn(|_| Link::default())) };
            _ = self.region_of(key).compare_exchange(0, lists.0, Release, Relaxed);
            self.is_used.store(true, Relaxed);
        }
        let is_known = self.entries_near(key).take(MAX_COMPARED).any(|it| (it.key, it.value) == (key, value));
        if let Some(list) = self.list_of(key).filter(|_| !is_known)
            && let Some(entry) = shelves.allocate(size_of::<Entry>())
        {
            _ = list.fetch_update(Release, Acquire, |next| {
                // SAFETY: likewise, and no other thread has its address yet.
                unsafe { entry.write(Entry { key, value, next: next.into() }) };
                Some(entry.0)
            });
        }
    }

    /// Comes while no marker is at work.
    pub fn clear(&self) {
        if self.is_used.swap(false, Relaxed) {
            self.regions.iter().for_each(|link| link.store(0, Relaxed));
        }
    }
}

//! Fibers: stacks that a host switches between. If it reports its stores into those that are suspended, young
//! collections leave alone each that refers only to what is old.
//!
//! A fiber's entry never moves, and a thread claims it with one atomic operation, so a switch takes no lock. Only
//! running threads and the one with the turn change an entry, so neither a pause nor a fork finds one half changed.

use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Arc, OnceLock};

use super::encoding::pointer_in;
use super::frames::ParkedFrames;
use super::stack::ParkedStack;
use crate::heap::Heap;
use crate::host::Stopped;
use crate::object::{Edge, HAS_SHORT_WORDS, Visitor};
use crate::os::allocator::try_grow;
use crate::os::{Lock, lock, rank};
use crate::report::{Error, Result, check_room};

/// The entries lie in chunks, each twice as long as the last.
const FIRST_CHUNK: usize = 16;
const CHUNKS: usize = (INDEX_BITS - FIRST_CHUNK.ilog2()) as usize;
/// With 32 bits, more fibers than this many bits count would not have room for their stacks.
const INDEX_BITS: u32 = if HAS_SHORT_WORDS { 18 } else { 31 };
/// The top bits of each id, so that none passes for an address in a heap.
const MARK: usize = !(usize::MAX >> if HAS_SHORT_WORDS { 6 } else { 2 });
/// The state of a free entry. That of any other is its id, less `SUSPENDED` while a thread is on it.
const FREE: usize = 0;
const SUSPENDED: usize = 1 << (usize::BITS - 1);

/// An index, below a serial that tells the fiber from one that was destroyed or is of another heap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FiberId(pub usize);

impl FiberId {
    fn index(self) -> usize {
        self.0 % (1 << INDEX_BITS)
    }

    fn claimed(self) -> usize {
        self.0 & !SUSPENDED
    }

    fn unknown(self) -> Error {
        Error::Argument(format!("fiber is {:#x}, which has been destroyed or is not of this heap", self.0))
    }
}

/// The heaps that a fiber has visited hold this weakly.
pub(super) struct FiberStack {
    pub bounds: Range<usize>,
    /// Only running threads and one with a heap's turn take the lock, so a fork finds it free.
    is_destroyed: Lock<bool, { rank::FIBER_STACK }>,
}

impl FiberStack {
    /// The host cannot free the stack during `read`.
    pub fn unless_destroyed(&self, read: impl FnOnce()) {
        let is_destroyed = lock(&self.is_destroyed);
        if !*is_destroyed {
            read();
        }
    }
}

/// The roots of a suspended fiber. While it runs, its thread has them.
#[derive(Default)]
pub(super) struct Parked {
    pub stack: ParkedStack,
    pub frames: ParkedFrames,
}

#[derive(Default)]
pub(super) struct Fiber {
    /// `None` in a free entry.
    memory: Option<Arc<FiberStack>>,
    pub parked: Parked,
}

impl Fiber {
    pub fn memory(&self) -> &Arc<FiberStack> {
        self.memory.as_ref().expect("the fiber is in use")
    }
}

/// On cache lines of its own, since its neighbours are switched by other threads.
#[derive(Default)]
#[repr(align(64))]
struct Entry {
    /// Claiming acquires and letting go releases, which hands `fiber` from thread to thread.
    state: AtomicUsize,
    /// Whether it is in the young list. Stopping the threads orders this and the next, so relaxed order serves.
    is_listed: AtomicBool,
    /// Entry `n` holds item `n` of the young list. So the list has room for all, and a collection never grows it.
    young_item: AtomicU32,
    fiber: UnsafeCell<Fiber>,
}

// SAFETY: `fiber` belongs to whoever has claimed the entry, or has taken it off the free list. Pauses only read it.
unsafe impl Sync for Entry {}

pub(super) struct Fibers {
    skips_idle: bool,
    chunks: [OnceLock<Vec<Entry>>; CHUNKS],
    /// How many entries have ever been used. It changes under the lock.
    used: AtomicUsize,
    /// All entries from this one on are free. It falls only in a pause.
    end: AtomicUsize,
    /// It has room for all.
    free: Lock<Vec<u32>, { rank::FIBERS }>,
    /// The length of the young list, which has at least the fibers that refer to something young.
    young: AtomicUsize,
}

/// The chunk of an index, and its place there.
fn locate(index: usize) -> (usize, usize) {
    let chunk = (index / FIRST_CHUNK + 1).ilog2() as usize;
    (chunk, index + FIRST_CHUNK - (FIRST_CHUNK << chunk))
}

impl Fibers {
    pub fn new(skips_idle: bool) -> Self {
        let (chunks, used, end, free, young) = Default::default();
        Self { skips_idle, chunks, used, end, free, young }
    }

    fn get(&self, index: usize) -> Option<&Entry> {
        let (chunk, place) = locate(index);
        self.chunks.get(chunk)?.get()?.get(place)
    }

    fn entry(&self, index: usize) -> &Entry {
        self.get(index).expect("the entry has been used")
    }

    fn take_free_index(&self) -> Option<usize> {
        let mut free = lock(&self.free);
        if let Some(index) = free.pop() {
            return Some(index as usize);
        }
        let index = self.used.load(Relaxed);
        if self.get(index).is_none() {
            let (chunk, mut entries) = (locate(index).0, Vec::new());
            let (place, length) = (self.chunks.get(chunk)?, FIRST_CHUNK << chunk);
            (try_grow(&mut free, index + length) && try_grow(&mut entries, length)).then_some(())?;
            entries.resize_with(length, Entry::default);
            place.get_or_init(|| entries);
        }
        self.used.store(index + 1, Relaxed);
        Some(index)
    }

    /// A fiber that the caller has claimed.
    pub fn add(&self, bounds: Range<usize>) -> Result<FiberId> {
        /// Only a source of distinct numbers, so relaxed order serves.
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        check_room(0)?;
        let full = || Error::out_of_memory("there is no memory left for another fiber");
        let index = self.take_free_index().ok_or_else(full)?;
        let id = FiberId(index | (SERIAL.fetch_add(1, Relaxed) as usize) << INDEX_BITS | MARK);
        let (entry, memory) = (self.entry(index), FiberStack { bounds, is_destroyed: Lock::new(false) });
        // SAFETY: the entry was free, and no pause reads a free one.
        unsafe { (*entry.fiber.get()).memory = Some(Arc::new(memory)) };
        entry.state.store(id.claimed(), Relaxed);
        self.end.fetch_max(index + 1, Relaxed);
        Ok(id)
    }

    /// Makes a suspended fiber the caller's, until `let_go` or `remove`.
    #[inline]
    pub fn claim(&self, id: FiberId) -> Result<()> {
        let claim = |entry: &Entry| entry.state.compare_exchange(id.0, id.claimed(), Acquire, Relaxed);
        match self.get(id.index()).filter(|_| id.0 & MARK == MARK).map(claim) {
            Some(Ok(_)) => Ok(()),
            Some(Err(state)) if state == id.claimed() => {
                Err(Error::InvalidOperation(format!("fiber is {:#x}, which a thread is on", id.0)))
            }
            _ => Err(id.unknown()),
        }
    }

    /// # Safety
    /// The fiber must be claimed by the caller, or by a thread that cannot run. No pause may be scanning the fibers, and
    /// `change` must not reach this one in another way.
    #[inline]
    pub unsafe fn with_claimed<T>(&self, id: FiberId, change: impl FnOnce(&mut Fiber) -> T) -> T {
        // SAFETY: the caller's promise.
        change(unsafe { &mut *self.entry(id.index()).fiber.get() })
    }

    /// # Safety
    /// The fiber must be claimed by the caller, or by a thread that cannot run.
    pub unsafe fn memory_of(&self, id: FiberId) -> Arc<FiberStack> {
        // SAFETY: only the claimant could change it.
        unsafe { &*self.entry(id.index()).fiber.get() }.memory().clone()
    }

    /// Suspends a fiber with these roots.
    ///
    /// # Safety
    /// As for `with_claimed`.
    #[inline]
    pub unsafe fn let_go(&self, id: FiberId, parked: Parked) {
        // SAFETY: the caller's promise.
        unsafe { self.with_claimed(id, |fiber| fiber.parked = parked) };
        self.entry(id.index()).state.store(id.0, Release);
    }

    /// # Safety
    /// As for `with_claimed`.
    pub unsafe fn remove(&self, id: FiberId) {
        // SAFETY: the caller's promise.
        let fiber = unsafe { self.with_claimed(id, std::mem::take) };
        self.entry(id.index()).state.store(FREE, Relaxed);
        *lock(&fiber.memory().is_destroyed) = true;
        lock(&self.free).push(id.index() as u32);
    }

    /// Notes that a fiber may refer to something young.
    #[inline]
    pub fn touch(&self, id: FiberId) -> Result<()> {
        let is_its = |entry: &&Entry| id.0 & MARK == MARK && entry.state.load(Relaxed) | SUSPENDED == id.0;
        self.get(id.index()).filter(is_its).map(|_| self.list(id.index())).ok_or_else(|| id.unknown())
    }

    #[inline]
    fn list(&self, index: usize) {
        let is_listed = &self.entry(index).is_listed;
        if self.skips_idle && !is_listed.load(Relaxed) && !is_listed.swap(true, Relaxed) {
            // This thread or an earlier one here has seen an entry at least so far on, and with it the chunk.
            self.entry(self.young.fetch_add(1, AcqRel)).young_item.store(index as u32, Relaxed);
        }
    }

    fn scans_all(&self, condemned: usize) -> bool {
        condemned == 2 || !self.skips_idle
    }

    /// How many places a collection of `condemned` must look at. Final while the threads are stopped.
    pub fn count(&self, condemned: usize) -> usize {
        if self.scans_all(condemned) { self.end.load(Relaxed) } else { self.young.load(Relaxed) }
    }

    /// The suspended fibers at some of those `places`. Any number of threads may ask at once.
    pub fn suspended<'a>(
        &'a self,
        stopped: Stopped<'a>,
        condemned: usize,
        places: Range<usize>,
    ) -> impl Iterator<Item = &'a Parked> {
        let scans_all = self.scans_all(condemned);
        places.filter_map(move |place| {
            let index = if scans_all { place } else { self.entry(place).young_item.load(Relaxed) as usize };
            self.entry(index).parked(stopped)
        })
    }

    /// Shortens the young list after a collection.
    pub fn relist(&self, stopped: Stopped, heap: &Heap) {
        let last = (0..self.end.load(Relaxed)).rfind(|&index| self.entry(index).state.load(Relaxed) != FREE);
        self.end.store(last.map_or(0, |last| last + 1), Relaxed);
        if !self.skips_idle {
            return;
        }
        let mut kept = 0;
        for place in 0..self.young.load(Relaxed) {
            let index = self.entry(place).young_item.load(Relaxed);
            let entry = self.entry(index as usize);
            if entry.parked(stopped).is_some_and(|parked| parked.refers_to_young(stopped, heap)) {
                self.entry(kept).young_item.store(index, Relaxed);
                kept += 1;
            } else {
                entry.is_listed.store(false, Relaxed);
            }
        }
        self.young.store(kept, Relaxed);
    }
}

impl Entry {
    /// `None` unless it is suspended.
    fn parked<'a>(&'a self, _: Stopped<'a>) -> Option<&'a Parked> {
        let state = self.state.load(Acquire);
        // SAFETY: only a running thread could claim it.
        (state & SUSPENDED != 0).then(|| unsafe { &(*self.fiber.get()).parked })
    }
}

impl Parked {
    fn refers_to_young(&self, stopped: Stopped, heap: &Heap) -> bool {
        struct Search<'a>(&'a Heap, bool, Stopped<'a>);
        impl Visitor for Search<'_> {
            fn strong(&mut self, edge: Edge) {
                let (space, encoding) = (&self.0.space, &self.0.traits.encoding);
                self.1 |=
                    space.target_of(self.2, edge, encoding).is_some_and(|object| space.is_young(object));
            }
        }
        let mut search = Search(heap, false, stopped);
        self.frames.scan(&mut search);
        // A word that points at no object now can never become a reference.
        self.stack.scan(&mut |word| {
            let object = pointer_in(word, heap).and_then(|pointer| heap.space.object_at(stopped, pointer));
            search.1 |= object.is_some_and(|object| heap.space.is_young(object));
        });
        search.1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn add_suspended(fibers: &Fibers) -> FiberId {
        let id = fibers.add(0..0).unwrap();
        // SAFETY: it has just been claimed.
        unsafe { fibers.let_go(id, Parked::default()) };
        id
    }

    #[test]
    fn ranges_share_out_the_fibers_that_a_collection_must_scan() {
        let fibers = Fibers::new(true);
        let ids: Vec<_> = (0..100).map(|_| add_suspended(&fibers)).collect();
        ids.iter().chain(&ids).step_by(10).for_each(|&id| fibers.touch(id).unwrap());
        fibers.claim(ids[0]).unwrap();
        let found = |condemned| -> usize {
            let count = fibers.count(condemned);
            [0..7, 7..count]
                .map(|part| fibers.suspended(Stopped::for_test(), condemned, part).count())
                .iter()
                .sum()
        };
        assert_eq!([found(0), found(2)], [9, 99]);
    }

    #[test]
    fn a_claim_tells_a_running_fiber_from_one_that_is_gone() {
        let fibers = Fibers::new(false);
        let id = add_suspended(&fibers);
        fibers.claim(id).unwrap();
        assert!(matches!(fibers.claim(id), Err(Error::InvalidOperation(_))));
        assert!(matches!(fibers.claim(FiberId(id.claimed())), Err(Error::Argument(_))));
        // SAFETY: it has been claimed.
        unsafe { fibers.remove(id) };
        assert!(matches!(fibers.claim(FiberId(FREE)), Err(Error::Argument(_))));
        assert_eq!(add_suspended(&fibers).index(), id.index());
        assert!(matches!(fibers.claim(id), Err(Error::Argument(_))) && fibers.touch(id).is_err());
    }

    #[test]
    fn one_thread_at_a_time_has_a_fiber() {
        let (fibers, claimants) = (Fibers::new(true), AtomicUsize::new(0));
        let id = add_suspended(&fibers);
        let contend = || {
            for _ in (0..20_000).filter(|_| fibers.claim(id).is_ok()) {
                assert_eq!(claimants.fetch_add(1, Relaxed), 0);
                fibers.touch(id).unwrap();
                claimants.fetch_sub(1, Relaxed);
                // SAFETY: it has been claimed.
                unsafe { fibers.let_go(id, Parked::default()) };
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| _ = scope.spawn(contend)));
        assert_eq!(fibers.count(0), 1);
    }
}

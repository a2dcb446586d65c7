//! Fibers: stacks that a host switches between. If it reports its stores into those that are suspended, young
//! collections leave alone each that refers only to what is old.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Thread;
use super::frames::ParkedFrames;
use super::host::pointer_in;
use super::stack::{Depth, ParkedStack};
use crate::heap::Heap;
use crate::object::{Edge, Visitor};
use crate::os::allocator::try_grow;
use crate::os::{Lock, lock, rank, stack};
use crate::report::{Error, Result, check_room};

/// An index, below a serial that tells the fiber from one that was destroyed or is of another heap.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct FiberId(pub usize);

impl FiberId {
    fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// The heaps that a fiber has visited hold this weakly.
#[derive(Default)]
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

#[derive(Default)]
pub(super) struct Fiber {
    /// `None` for a free entry.
    id: Option<FiberId>,
    memory: Arc<FiberStack>,
    /// Then its thread has its stack and its frames.
    is_running: bool,
    is_listed: bool,
    pub stack: ParkedStack,
    pub frames: ParkedFrames,
}

pub(super) struct Fibers {
    skips_idle: bool,
    entries: Vec<Fiber>,
    free: Vec<usize>,
    /// At least those that refer to something young. It has room for all, so a collection never grows it.
    young: Vec<usize>,
}

impl Fibers {
    pub fn new(skips_idle: bool) -> Self {
        Self { skips_idle, entries: Vec::new(), free: Vec::new(), young: Vec::new() }
    }

    fn add(&mut self, bounds: Range<usize>, is_running: bool) -> Result<FiberId> {
        /// Only a source of distinct numbers, so relaxed order serves.
        static SERIAL: AtomicU32 = AtomicU32::new(0);
        check_room(0)?;
        if self.free.is_empty() {
            let count = self.entries.len() + 1;
            let unlisted = count - self.young.len();
            if !(try_grow(&mut self.entries, 1)
                && try_grow(&mut self.young, unlisted)
                && try_grow(&mut self.free, count))
            {
                return Err(Error::out_of_memory("there is no memory left for another fiber"));
            }
            self.free.push(self.entries.len());
            self.entries.push(Fiber::default());
        }
        let index = self.free.pop().expect("one has just been freed");
        let id = FiberId(index | (SERIAL.fetch_add(1, Relaxed) as usize) << 32 | 1 << 63);
        let entry = &mut self.entries[index];
        let memory = Arc::new(FiberStack { bounds, is_destroyed: Lock::new(false) });
        (entry.id, entry.memory, entry.is_running) = (Some(id), memory, is_running);
        Ok(id)
    }

    fn find(&mut self, id: FiberId) -> Result<&mut Fiber> {
        self.entries.get_mut(id.index()).filter(|fiber| fiber.id == Some(id)).ok_or_else(|| {
            Error::Argument(format!("fiber is {:#x}, which has been destroyed or is not of this heap", id.0))
        })
    }

    fn find_suspended(&mut self, id: FiberId) -> Result<&mut Fiber> {
        let running = || Error::InvalidOperation(format!("fiber is {:#x}, which a thread is on", id.0));
        Some(self.find(id)?).filter(|fiber| !fiber.is_running).ok_or_else(running)
    }

    fn remove(&mut self, id: FiberId) {
        let entry = &mut self.entries[id.index()];
        *lock(&entry.memory.is_destroyed) = true;
        *entry = Fiber { is_listed: entry.is_listed, ..Fiber::default() };
        self.free.push(id.index());
    }

    fn list(&mut self, index: usize) {
        if !std::mem::replace(&mut self.entries[index].is_listed, true) {
            self.young.push(index);
        }
    }

    /// Visits the suspended fibers that a collection of `condemned` must scan.
    pub fn for_each(&self, condemned: usize, visit: impl FnMut(&Fiber)) {
        let is_suspended = |fiber: &&Fiber| !fiber.is_running;
        if condemned == 2 || !self.skips_idle {
            self.entries.iter().filter(is_suspended).for_each(visit);
        } else {
            self.young.iter().map(|&index| &self.entries[index]).filter(is_suspended).for_each(visit);
        }
    }

    /// Shortens the young list after a collection. One that `demoted` may have made any fiber young.
    pub fn relist(&mut self, demoted: bool, heap: &Heap) {
        if !self.skips_idle {
            return;
        }
        if demoted {
            (0..self.entries.len()).for_each(|index| self.list(index));
        }
        self.young.retain(|&index| {
            let fiber = &mut self.entries[index];
            fiber.is_listed = !fiber.is_running && fiber.refers_to_young(heap);
            fiber.is_listed
        });
    }
}

impl Fiber {
    fn refers_to_young(&self, heap: &Heap) -> bool {
        struct Search<'a>(&'a Heap, bool);
        impl Visitor for Search<'_> {
            fn strong(&mut self, edge: Edge) {
                let (space, encoding) = (&self.0.space, &self.0.traits.encoding);
                self.1 |= space.target_of(edge, encoding).is_some_and(|object| space.is_young(object));
            }
        }
        let mut search = Search(heap, false);
        self.frames.scan(&mut search);
        // A word that points at no object now can never become a reference.
        self.stack.scan(&mut |word| {
            let object = pointer_in(word, heap).and_then(|pointer| heap.space.object_at(pointer));
            search.1 |= object.is_some_and(|object| heap.space.is_young(object));
        });
        search.1
    }
}

impl Thread {
    pub fn create_fiber(&self, stack: Range<usize>) -> Result<FiberId> {
        lock(&self.vm.fibers).add(stack, false)
    }

    pub fn destroy_fiber(&self, id: FiberId) -> Result<()> {
        let fibers = &mut *lock(&self.vm.fibers);
        fibers.find_suspended(id)?;
        fibers.remove(id);
        Ok(())
    }

    /// Notes that a suspended fiber's variables have been written to.
    pub fn fiber_barrier(&self, id: Option<FiberId>) -> Result<()> {
        let Some(id) = id.or(self.fibers.get().map(|(own, _)| own)) else { return Ok(()) };
        let fibers = &mut *lock(&self.vm.fibers);
        fibers.find(id)?;
        fibers.list(id.index());
        Ok(())
    }

    /// Suspends the present stack. `None` stands for the thread's own. Not inlined, so that the registers it
    /// saves are those of its callers.
    #[inline(never)]
    pub fn switch_fiber(&self, next: Option<FiberId>) -> Result<()> {
        self.capture_stack(Depth::Library);
        if let Some(fault) = self.fault_in_roots(None) {
            return Err(Error::InvalidOperation(format!("no fiber can be switched to, because {fault}")));
        }
        let fibers = &mut *lock(&self.vm.fibers);
        let (own, present) = match self.fibers.get() {
            Some(known) => known,
            None => {
                let own = fibers.add(self.presence.stack.clone().unwrap_or_default(), true)?;
                self.fibers.set(Some((own, own)));
                (own, own)
            }
        };
        let next = next.unwrap_or(own);
        if next == present {
            return Ok(());
        }
        let resumed = fibers.find_suspended(next)?;
        resumed.is_running = true;
        let (memory, frames) = (resumed.memory.clone(), std::mem::take(&mut resumed.frames));
        let parked = std::mem::take(&mut resumed.stack);
        self.fibers.set(Some((own, next)));
        self.fiber_stack.replace(Arc::downgrade(&memory));

        fibers.list(present.index());
        let suspended = &mut fibers.entries[present.index()];
        (suspended.is_running, suspended.frames) = (false, self.swap_frames(frames));
        if let Some(stack) = &self.stack {
            suspended.stack = stack.exchange(parked, &memory.bounds);
        }
        Ok(())
    }

    /// The fiber of any heap's that the thread is on, if `pointer` lies in its stack.
    pub(super) fn fiber_at(&self, pointer: usize) -> Option<Arc<FiberStack>> {
        let is_on = |fiber: &Arc<FiberStack>| stack::holds(&fiber.bounds, pointer);
        self.presence.search(|record| record.fiber_stack.borrow().upgrade().filter(is_on))
    }

    pub(super) fn is_on_scanned_own_stack(&self) -> bool {
        self.stack.is_some() && self.fibers.get().is_none_or(|(own, present)| own == present)
    }

    /// The fiber that the thread was on can never go on, but is still the host's to destroy.
    pub(super) fn abandon_fibers(&self) {
        if let Some((own, present)) = self.fibers.take() {
            let fibers = &mut *lock(&self.vm.fibers);
            let left = &mut fibers.entries[present.index()];
            (left.is_running, left.stack) = Default::default();
            fibers.remove(own);
        }
    }
}

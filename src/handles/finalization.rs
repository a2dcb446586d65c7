//! The finalization queue. Objects found dead together are queued in the order of their registration, and
//! critical finalizers wait until no ordinary one is left.
//!
//! The links are guarded by the queue's lock, so all accesses are relaxed.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::block::BLOCK_LENGTH;
use super::handle::{Handle, HandleKind};
use super::table::Handles;
use crate::object::{Address, ObjectRef};
use crate::os::{Held, Lock, lock, rank};

/// The number of a handle plus one, or zero for none. It is below 2^31.
pub(super) type Link = u32;

#[derive(Default)]
struct Queue {
    first: Link,
    last: Link,
}

#[derive(Default)]
pub(super) struct Queues {
    /// Ordinary finalizers, then critical ones.
    queues: Lock<[Queue; 2], { rank::FINALIZATION }>,
    length: AtomicUsize,
}

impl Queues {
    pub fn hold(&self) -> Held<'_> {
        Box::new(lock(&self.queues))
    }
}

impl Handles {
    pub(super) fn link_to(&self, handle: &Handle) -> Link {
        let (block, index) = self.position(Address::of(handle));
        (block * BLOCK_LENGTH + index + 1) as Link
    }

    pub(super) fn follow(&self, link: Link) -> Option<&Handle> {
        let number = link.checked_sub(1)? as usize;
        Some(&self.blocks.entries()[number / BLOCK_LENGTH].handles[number % BLOCK_LENGTH])
    }

    /// Grows with the time of registration, also where the serials wrap around.
    pub(super) fn rank_of(&self, handle: &Handle) -> u32 {
        !self.registrations.load(Relaxed).wrapping_sub(handle.serial())
    }

    /// The caller goes on to `enqueue` the link.
    pub(super) fn make_ready(&self, handle: &Handle) -> Link {
        debug_assert_eq!(handle.kind(), HandleKind::Finalizable);
        handle.kind.store(HandleKind::Ready as u8, Relaxed);
        handle.next.store(0, Relaxed);
        let (group, bit) = self.group_of(self.position(Address::of(handle)).0);
        group.of_kind[HandleKind::Ready as usize].insert(bit);
        self.kinds.insert(HandleKind::Ready as usize);
        self.link_to(handle)
    }

    /// Each comes with whether its finalizer is critical.
    pub(super) fn enqueue(&self, links: impl ExactSizeIterator<Item = (Link, bool)>) {
        let queues = &mut *lock(&self.queues.queues);
        self.queues.length.store(self.ready_count() + links.len(), Relaxed);
        for (link, is_critical) in links {
            let queue = &mut queues[usize::from(is_critical)];
            match self.follow(std::mem::replace(&mut queue.last, link)) {
                Some(last) => last.next.store(link, Relaxed),
                None => queue.first = link,
            }
        }
    }

    /// How many objects wait for their finalizers.
    pub fn ready_count(&self) -> usize {
        self.queues.length.load(Relaxed)
    }

    /// The next object to finalize, and the extra word that it was registered with.
    pub fn next_ready(&self) -> Option<(ObjectRef, usize)> {
        let mut queues = lock(&self.queues.queues);
        let queue = queues.iter_mut().find(|queue| queue.first != 0)?;
        let handle = self.follow(queue.first)?;
        queue.first = handle.next.load(Relaxed);
        match self.follow(queue.first) {
            Some(next) => self.prefetch_ready(next),
            None => queue.last = 0,
        }
        self.queues.length.store(self.ready_count() - 1, Relaxed);
        drop(queues);
        let ready = handle.target().map(|object| (object, handle.extra()));
        self.free(handle);
        ready
    }

    /// The queue leads all over the table and the heap. The last call has fetched `next` itself.
    fn prefetch_ready(&self, next: &Handle) {
        next.target().inspect(|object| object.start().prefetch());
        Address::of(&self.blocks.entries()[self.position(Address::of(next)).0].state).prefetch();
        self.follow(next.next.load(Relaxed)).inspect(|&later| Address::of(later).prefetch());
    }
}

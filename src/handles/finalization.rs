//! The finalization queue. Objects found dead together are queued in the order of their registration, and
//! critical finalizers wait until no ordinary one is left.
//!
//! The links are guarded by the queue's lock, or belong to a stage of a pause, so all accesses are relaxed.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::block::BLOCK_LENGTH;
use super::handle::{Handle, HandleKind};
use super::table::Handles;
use crate::host::Stopped;
use crate::object::{Address, ObjectRef};
use crate::os::{Held, Lock, lock, rank};

/// Links are the numbers of handles, plus one.
#[derive(Default)]
struct Queue {
    first: u32,
    last: u32,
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

/// Registrations whose objects are dead. Any worker adds to it, and then the one that may call the host takes them.
pub struct Dying<'a> {
    handles: &'a Handles,
    first: AtomicU32,
}

impl<'a> Dying<'a> {
    pub fn new(handles: &'a Handles, _: Stopped<'a>) -> Self {
        Self { handles, first: 0.into() }
    }

    pub fn add(&self, handle: &Handle) {
        handle.next.store(self.first.swap(self.handles.link_to(handle), Relaxed), Relaxed);
    }

    pub fn take(self) -> impl Iterator<Item = (&'a Handle, ObjectRef)> {
        let handles = self.handles;
        let first = handles.follow(self.first.load(Relaxed));
        // It reads each link before it yields the handle.
        let all = std::iter::successors(first, |handle| handles.follow(handle.next.load(Relaxed)));
        all.filter_map(|handle| Some((handle, handle.target()?)))
    }

    /// Queues the objects that `is_due` picks, and drops the other registrations. Returns how many it has queued.
    pub fn queue(self, mut is_due: impl FnMut(ObjectRef) -> bool) -> usize {
        let (handles, mut batch, mut length) = (self.handles, 0, 0);
        for (handle, object) in self.take() {
            if is_due(object) {
                handle.next.store(std::mem::replace(&mut batch, handles.link_to(handle)), Relaxed);
                length += 1;
            } else {
                handles.free(handle);
            }
        }
        if length != 0 {
            handles.enqueue(handles.sort_by_serial(&mut batch, length));
        }
        length
    }
}

impl Handles {
    fn link_to(&self, handle: &Handle) -> u32 {
        let (block, index) = self.position(Address::of(handle));
        (block * BLOCK_LENGTH + index + 1) as u32
    }

    fn follow(&self, link: u32) -> Option<&Handle> {
        let number = link.checked_sub(1)? as usize;
        Some(&self.blocks.entries()[number / BLOCK_LENGTH].handles[number % BLOCK_LENGTH])
    }

    fn enqueue(&self, mut link: u32) {
        let (queues, length) = (&mut *lock(&self.queues.queues), &self.queues.length);
        self.kinds.insert(HandleKind::Ready as usize);
        while let Some(handle) = self.follow(link) {
            debug_assert_eq!(handle.kind(), HandleKind::Finalizable);
            handle.kind.store(HandleKind::Ready as u8, Relaxed);
            let (group, bit) = self.group_of((link as usize - 1) / BLOCK_LENGTH);
            group.of_kind[HandleKind::Ready as usize].insert(bit);
            let is_critical = handle.target().is_some_and(|object| object.ty().has_critical_finalizer());
            let queue = &mut queues[usize::from(is_critical)];
            match self.follow(std::mem::replace(&mut queue.last, link)) {
                Some(last) => last.next.store(link, Relaxed),
                None => queue.first = link,
            }
            length.store(length.load(Relaxed) + 1, Relaxed);
            link = handle.next.load(Relaxed);
            handle.next.store(0, Relaxed);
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
        if queue.first == 0 {
            queue.last = 0;
        }
        self.queues.length.store(self.ready_count() - 1, Relaxed);
        drop(queues);
        let ready = handle.target().map(|object| (object, handle.extra()));
        self.free(handle);
        ready
    }

    /// Takes `length` handles off `list` and returns them sorted. A merge sort in place needs no memory.
    fn sort_by_serial(&self, list: &mut u32, length: usize) -> u32 {
        if length <= 1 {
            let first = if length == 1 { *list } else { 0 };
            *list = self.follow(first).map_or(*list, |handle| handle.next.swap(0, Relaxed));
            return first;
        }
        let mut halves = [length / 2, length - length / 2].map(|half| self.sort_by_serial(list, half));
        let (mut first, mut last) = (0, None::<&Handle>);
        loop {
            let (side, handle) = match halves.map(|link| self.follow(link)) {
                [Some(left), Some(right)] if (right.serial().wrapping_sub(left.serial()) as i32) < 0 => {
                    (1, right)
                }
                [Some(left), _] => (0, left),
                [None, Some(right)] => (1, right),
                [None, None] => return first,
            };
            let link = std::mem::replace(&mut halves[side], handle.next.swap(0, Relaxed));
            match last.replace(handle) {
                Some(previous) => previous.next.store(link, Relaxed),
                None => first = link,
            }
        }
    }
}

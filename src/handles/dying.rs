//! The registrations whose objects a collection has found dead. They are noted in an array, which can be sorted and
//! fetched ahead of. Room for a note is set aside as the table grows, so that a collection needs no memory.
//!
//! The notes belong to a stage of a pause, so all accesses are relaxed.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::finalization::Link;
use super::handle::Handle;
use super::sort::sort;
use super::table::Handles;
use crate::host::Stopped;
use crate::object::{Address, ObjectRef, TypeFlags};

/// How many notes ahead an object is fetched. Its handle is fetched as far ahead of that.
const PREFETCH_DISTANCE: usize = 8;
/// How many notes a worker gathers before it takes room for them.
const BATCH_LENGTH: usize = 64;
/// The work of following a note to its handle, and of reading a dead object's head.
const NOTE_WORK: usize = size_of::<u64>() + size_of::<Handle>();
const OBJECT_WORK: usize = 16;

/// A note has the handle's link in its lower half, with this bit once its finalizer is known to be critical.
const CRITICAL: u64 = 1 << 31;

fn link_in(note: &AtomicU64) -> Link {
    (note.load(Relaxed) & (CRITICAL - 1)) as Link
}

/// Any worker adds to it, and then the one that may call the host takes them. There is one at a time.
pub struct Dying<'a> {
    handles: &'a Handles,
    count: AtomicUsize,
}

/// What one worker is adding. It is all there once this is dropped.
pub struct Batch<'d, 'a> {
    dying: &'d Dying<'a>,
    links: [Link; BATCH_LENGTH],
    length: usize,
}

impl Batch<'_, '_> {
    /// `handle` is of a kind that is a registration.
    pub fn add(&mut self, handle: &Handle) {
        self.links[self.length] = self.dying.handles.link_to(handle);
        self.length += 1;
        if self.length == BATCH_LENGTH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        let links = &self.links[..std::mem::take(&mut self.length)];
        let first = self.dying.count.fetch_add(links.len(), Relaxed);
        let notes = &self.dying.room()[first..first + links.len()];
        notes.iter().zip(links).for_each(|(note, &link)| note.store(link.into(), Relaxed));
    }
}

impl Drop for Batch<'_, '_> {
    fn drop(&mut self) {
        if self.length != 0 {
            self.flush();
        }
    }
}

impl<'a> Dying<'a> {
    pub fn new(handles: &'a Handles, _: Stopped<'a>) -> Self {
        Self { handles, count: 0.into() }
    }

    pub fn batch(&self) -> Batch<'_, 'a> {
        Batch { dying: self, links: [0; BATCH_LENGTH], length: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.count.load(Relaxed) == 0
    }

    fn room(&self) -> &'a [AtomicU64] {
        self.handles.notes.entries().as_flattened()
    }

    /// The handle of `notes[index]`, if there are that many.
    fn handle_at(&self, notes: &[AtomicU64], index: usize) -> Option<&'a Handle> {
        self.handles.follow(link_in(notes.get(index)?))
    }

    /// Visits each with its object, and returns the work. The visit may overwrite the notes up to its own.
    fn for_each(&self, mut visit: impl FnMut(&'a Handle, ObjectRef)) -> usize {
        let notes = &self.room()[..self.count.load(Relaxed)];
        for index in 0..notes.len() {
            let [now, soon, later] =
                [0, 1, 2].map(|it| self.handle_at(notes, index + it * PREFETCH_DISTANCE));
            later.inspect(|&handle| Address::of(handle).prefetch());
            soon.and_then(Handle::target).inspect(|object| object.start().prefetch());
            if let Some((handle, object)) = now.zip(now.and_then(Handle::target)) {
                visit(handle, object);
            }
        }
        notes.len() * (NOTE_WORK + OBJECT_WORK)
    }

    /// Calls `release` with each object and its extra word, and drops the registrations. Returns the work.
    pub fn release(self, mut release: impl FnMut(ObjectRef, usize)) -> usize {
        self.for_each(|handle, object| {
            release(object, handle.extra());
            self.handles.free(handle);
        })
    }

    /// Queues the objects that `is_due` picks, in the order of their registration, and drops the other registrations.
    /// Returns how many it has queued, and the work.
    pub fn queue(self, critical: TypeFlags, mut is_due: impl FnMut(ObjectRef) -> bool) -> (usize, usize) {
        let (handles, room, mut count) = (self.handles, self.room(), 0);
        let picking = self.for_each(|handle, object| {
            if !is_due(object) {
                return handles.free(handle);
            }
            let critical = if object.ty().has_critical_finalizer(critical) { CRITICAL } else { 0 };
            let note =
                u64::from(handles.rank_of(handle)) << 32 | critical | u64::from(handles.make_ready(handle));
            room[count].store(note, Relaxed);
            count += 1;
        });
        let due = &room[..count];
        let sorting = sort(due);
        handles.enqueue(due.iter().enumerate().map(|(index, note)| {
            self.handle_at(due, index + 2 * PREFETCH_DISTANCE).inspect(|&it| Address::of(it).prefetch());
            (link_in(note), note.load(Relaxed) & CRITICAL != 0)
        }));
        (count, picking + sorting + count * NOTE_WORK)
    }
}

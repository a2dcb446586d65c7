//! Young objects that have a release callback. Most die young, so each is only noted in an array, and gets a handle once
//! it is old.
//!
//! A thread writes only to the *sheet* that it has taken, and a pause orders the rest, so all accesses are relaxed.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::handle::HandleKind;
use super::table::Handles;
use crate::host::Stopped;
use crate::object::{Address, ObjectRef};
use crate::space::{GrowingTable, Space, Zeroed};

const SHEET_LENGTH: usize = 128;
/// The array is not cut shorter than this many sheets.
const KEPT_SHEETS: usize = 16;
const PREFETCH_DISTANCE: usize = 8;

/// Each note is an object, or zero.
pub(super) type Sheet = [AtomicUsize; SHEET_LENGTH];

// SAFETY: only atomic integers.
unsafe impl Zeroed for Sheet {}

pub(super) struct Newcomers {
    sheets: GrowingTable<Sheet>,
    taken: AtomicUsize,
    /// How often the notes have been packed, which takes all sheets back.
    epoch: AtomicUsize,
}

/// Where one thread makes its next note, and in which epoch.
#[derive(Default)]
pub struct Pen(Cell<(usize, usize)>);

/// Room for one note, until the next pause.
pub struct Blank<'a>(&'a AtomicUsize);

impl Blank<'_> {
    #[inline(always)]
    pub fn note(self, object: ObjectRef) {
        self.0.store(object.address().0, Relaxed);
    }
}

impl Newcomers {
    pub fn new(sheets: GrowingTable<Sheet>) -> Self {
        Self { sheets, taken: 0.into(), epoch: 0.into() }
    }

    fn notes(&self) -> &[AtomicUsize] {
        let sheets = self.sheets.entries();
        sheets[..self.taken.load(Relaxed).min(sheets.len())].as_flattened()
    }

    #[inline(always)]
    fn blank_at(&self, index: usize, pen: &Pen) -> Blank<'_> {
        pen.0.set((index + 1, self.epoch.load(Relaxed)));
        Blank(&self.sheets.entries().as_flattened()[index])
    }

    /// Returns the index of its first note.
    fn take_sheet(&self, space: &Space) -> Option<usize> {
        let sheet = self.taken.fetch_add(1, Relaxed);
        while self.sheets.entries().len() <= sheet {
            self.sheets.grow(space)?;
        }
        Some(sheet * SHEET_LENGTH)
    }
}

fn object_in(note: &AtomicUsize) -> Option<ObjectRef> {
    // SAFETY: only references are noted, and collections keep them current.
    unsafe { ObjectRef::or_null(Address(note.load(Relaxed))) }
}

impl Handles {
    /// `None` if the thread has none left on its sheet. `pen` is the calling thread's in this heap.
    #[inline(always)]
    pub fn room_on_sheet(&self, pen: &Pen) -> Option<Blank<'_>> {
        let (next, epoch) = pen.0.get();
        let is_current = !next.is_multiple_of(SHEET_LENGTH) && epoch == self.newcomers.epoch.load(Relaxed);
        is_current.then(|| self.newcomers.blank_at(next, pen))
    }

    /// The same on any sheet, unless there is no memory.
    pub fn room_for_newcomer(&self, pen: &Pen, space: &Space) -> Option<Blank<'_>> {
        self.room_on_sheet(pen)
            .or_else(|| Some(self.newcomers.blank_at(self.newcomers.take_sheet(space)?, pen)))
    }

    pub fn newcomers(&self) -> impl Iterator<Item = ObjectRef> {
        self.newcomers.notes().iter().filter_map(object_in)
    }

    /// Keeps the note of each newcomer that `survivor` gives a place for, or makes it a handle if that is old and there is
    /// memory. Returns how many there were, and how many of them are handles now.
    #[inline(always)]
    pub fn settle_newcomers(
        &self,
        _: Stopped,
        space: &Space,
        mut survivor: impl FnMut(ObjectRef) -> Option<ObjectRef>,
    ) -> (usize, usize) {
        let (newcomers, mut kept, mut seen, mut handles) = (&self.newcomers, 0, 0, 0);
        let notes = newcomers.notes();
        for (index, note) in notes.iter().enumerate() {
            notes
                .get(index + PREFETCH_DISTANCE)
                .inspect(|later| Address(later.load(Relaxed)).prefetch_object());
            let Some(object) = object_in(note) else { continue };
            note.store(0, Relaxed);
            seen += 1;
            let Some(object) = survivor(object) else { continue };
            if !space.is_young(object) && self.create(HandleKind::Release, Some(object), 0, space).is_ok() {
                handles += 1;
            } else {
                Blank(&notes[kept]).note(object);
                kept += 1;
            }
        }
        newcomers.taken.store(kept.div_ceil(SHEET_LENGTH), Relaxed);
        newcomers.epoch.fetch_add(1, Relaxed);
        let enough = (2 * notes.len() / SHEET_LENGTH).max(KEPT_SHEETS);
        if newcomers.sheets.entries().len() > 2 * enough {
            newcomers.sheets.truncate(enough, space);
        }
        (seen, handles)
    }
}

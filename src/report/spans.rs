//! What the collector's threads did when. They note it without malloc, and the timeline takes it after a pause.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use crate::os::{Lock, lock, rank};

/// The phases of a few collections, and one span for each of the most helpers that there can be.
const CAPACITY: usize = 4096;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Track {
    /// Whichever thread has stopped the others.
    Pauses,
    Marker,
    /// Counts from 1.
    Helper(usize),
}

#[derive(Clone, Copy)]
pub struct Span {
    pub track: Track,
    pub name: &'static str,
    pub start: Instant,
    pub end: Instant,
}

#[derive(Default)]
struct Notes {
    spans: Vec<Span>,
    phase: Option<(&'static str, Instant)>,
}

#[derive(Default)]
pub struct Spans {
    /// The lock guards the notes, so relaxed order serves.
    is_on: AtomicBool,
    notes: Lock<Notes, { rank::SPANS }>,
}

impl Notes {
    fn push(&mut self, span: Span) {
        if self.spans.len() < self.spans.capacity() {
            self.spans.push(span);
        }
    }
}

impl Spans {
    pub fn switch(&self, on: bool) {
        *lock(&self.notes) = Notes { spans: Vec::with_capacity(if on { CAPACITY } else { 0 }), phase: None };
        self.is_on.store(on, Relaxed);
    }

    /// Ends the pause's present phase, and begins the next.
    #[inline]
    pub fn phase(&self, name: &'static str) {
        if self.is_on.load(Relaxed) {
            self.change_phase(Some(name));
        }
    }

    #[inline]
    pub fn end_phase(&self) {
        if self.is_on.load(Relaxed) {
            self.change_phase(None);
        }
    }

    /// For a pause that has not come about.
    pub fn cancel_phase(&self) {
        lock(&self.notes).phase = None;
    }

    #[cold]
    fn change_phase(&self, next: Option<&'static str>) {
        let (notes, end) = (&mut *lock(&self.notes), Instant::now());
        if let Some((name, start)) = std::mem::replace(&mut notes.phase, next.map(|name| (name, end))) {
            notes.push(Span { track: Track::Pauses, name, start, end });
        }
    }

    /// A span that lasts until the result is dropped.
    pub fn open(&self, track: Track, name: &'static str) -> Option<OpenSpan<'_>> {
        self.is_on.load(Relaxed).then(|| OpenSpan { spans: self, track, name, start: Instant::now() })
    }

    pub fn take(&self) -> Vec<Span> {
        lock(&self.notes).spans.drain(..).collect()
    }
}

pub struct OpenSpan<'a> {
    spans: &'a Spans,
    track: Track,
    name: &'static str,
    start: Instant,
}

impl Drop for OpenSpan<'_> {
    fn drop(&mut self) {
        let Self { spans, track, name, start } = *self;
        lock(&spans.notes).push(Span { track, name, start, end: Instant::now() });
    }
}

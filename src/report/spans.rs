//! What the collector's threads did when. They note it without malloc, and the timeline takes it after a pause.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

use super::delays::Delays;
use super::host_time::{HostClock, HostTimes, HostWork};
use crate::os::{Lock, lock, rank};

/// The stages of a few collections, for each of many helpers.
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
    pub work: usize,
    /// Measured only for the leader of a pause.
    pub delays: Option<Delays>,
}

#[derive(Default)]
pub struct Spans {
    /// The lock guards the spans, so relaxed order serves.
    is_on: AtomicBool,
    /// The log shows delays too, but takes no spans.
    is_logged: AtomicBool,
    host: HostClock,
    spans: Lock<Vec<Span>, { rank::SPANS }>,
}

impl Spans {
    pub fn switch(&self, on: bool) {
        *lock(&self.spans) = Vec::with_capacity(if on { CAPACITY } else { 0 });
        self.is_on.store(on, Relaxed);
    }

    pub fn set_logged(&self, is_logged: bool) {
        self.is_logged.store(is_logged, Relaxed);
    }

    /// They cost system calls, so they are measured only for a reader.
    pub(super) fn wants_delays(&self) -> bool {
        self.is_on.load(Relaxed) || self.is_logged.load(Relaxed)
    }

    #[inline]
    pub(super) fn add(&self, span: Span) {
        if self.is_on.load(Relaxed) {
            let mut spans = lock(&self.spans);
            if spans.len() < spans.capacity() {
                spans.push(span);
            }
        }
    }

    /// Runs `task`, which returns the work that it has done.
    pub fn record(&self, track: Track, name: &'static str, task: impl FnOnce() -> usize) {
        let (start, work) = (self.is_on.load(Relaxed).then(Instant::now), task());
        if let Some(start) = start {
            self.add(Span { track, name, start, end: Instant::now(), work, delays: None });
        }
    }

    /// Runs `task`, which is a part of a pause.
    #[inline(always)]
    pub fn time_host(&self, work: HostWork, task: impl FnOnce()) {
        let start = self.is_logged.load(Relaxed).then(Instant::now);
        task();
        start.into_iter().for_each(|start| self.host.add(work, start));
    }

    pub fn take_host_times(&self) -> HostTimes {
        self.host.take()
    }

    pub fn take(&self) -> Vec<Span> {
        lock(&self.spans).drain(..).collect()
    }
}

//! The events that traces and `EventListener` get for each collection.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::histories::Outlook;
use crate::coreclr::Gc;
use crate::coreclr::journal::{Entry, Record};
use crate::host::Source;

/// The keyword and the least level of some events. The runtime drops those that nobody wants, but they take work to make.
#[derive(Clone, Copy)]
pub struct Interest(u32, u32);

pub const COLLECTIONS: Interest = Interest(1, 4);
pub const ALLOCATIONS: Interest = Interest(1, 5);
pub const MOVEMENT: Interest = Interest(0x40_0000, 4);

/// The listeners' level, above their keywords. It guards nothing.
static WANTED: AtomicU64 = AtomicU64::new(0);

/// The runtime says what its listeners want, also before the heap is initialised.
pub extern "C" fn control(_: *const c_void, keywords: u32, level: u32) {
    WANTED.store(u64::from(level) << 32 | u64::from(keywords), Relaxed);
}

impl Interest {
    #[inline]
    pub fn is_shown(self) -> bool {
        let (Self(keyword, level), wanted) = (self, WANTED.load(Relaxed));
        wanted as u32 & keyword != 0 && (wanted >> 32) as u32 >= level
    }
}

impl Gc {
    pub(super) fn announce_start(&self, entry: &Entry) {
        if COLLECTIONS.is_shown() {
            let events = self.runtime.events();
            events.triggered(entry.trigger as u32);
            events.started(entry.index, entry.generation as u32, entry.trigger as u32, entry.manner as u32);
        }
        self.announce_ranges();
    }

    /// Says how many `bytes` have survived for `source`, and for none before it.
    pub fn announce_traced(&self, source: Source, bytes: usize) {
        let kind = match source {
            Source::Roots => 0,
            Source::FinalizationQueue => 1,
            Source::Handles => 2,
            Source::Cards => 3,
            Source::Ephemerons => 6,
            Source::Dying => 7,
        };
        self.runtime.events().marked(0, kind, bytes);
    }

    pub(super) fn announce_end(&self, record: &Record, outlook: &Outlook) {
        let is_wanted = COLLECTIONS.is_shown();
        if is_wanted {
            self.announce_histories(record, outlook);
        }
        self.announce_ranges();
        if is_wanted {
            self.runtime.events().ended(record.entry.index, record.entry.generation as u32);
            self.announce_sizes(record);
        }
    }
}

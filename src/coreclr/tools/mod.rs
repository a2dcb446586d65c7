//! What the runtime's tools get from the collector: the `events` and the `histories` of traces, the `walks` of heap dumps and
//! profilers, the `survivors` that both follow, and allocation `ticks`. `names` goes the other way, for our own reports.
//!
//! This file has the order of it all. The runtime knows who is listening, so it is told of every collection, and calls back for
//! whatever is wanted.

pub mod events;
mod histories;
pub mod names;
pub mod ranges;
pub mod survivors;
pub mod ticks;
pub mod walks;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::Gc;
use super::journal::Record;
use crate::heap::{Beginning, CollectionKind, Ending, Witness};
use crate::host::Stopped;
use crate::inspect::Survivors;
use crate::os::{Lock, lock, rank};
use histories::Outlook;

/// What the thread with the turn keeps from one call to the next.
#[derive(Default)]
struct Notes {
    outlook: Outlook,
    /// The cycle that the present pause has ended.
    ended_cycle: Option<Record>,
}

#[derive(Default)]
pub struct Tools {
    notes: Lock<Notes, { rank::TOOLS }>,
    /// Only in a pause, and only if someone follows objects.
    survivors: Lock<Option<Survivors>, { rank::SURVIVORS }>,
    /// A profiler has walked the heap at the start of this pause. Only the thread with the turn uses it.
    is_profiled: AtomicBool,
    ticks: ticks::Ticks,
}

impl Witness for Gc {
    fn begin(&self, stopped: Stopped, beginning: &Beginning) {
        let &Beginning { generation, begins_cycle, .. } = beginning;
        self.tools.is_profiled.store(false, Relaxed);
        walks::allowing(stopped, || {
            if generation == 2 {
                self.drop_cycle(beginning);
            } else if begins_cycle {
                self.begin_cycle(beginning);
            }
            let is_followed = self.is_followed();
            let Some(entry) = self.journal.open_pause(beginning, is_followed) else { return };
            self.announce_start(&entry);
            // A profiler that follows objects must be told of every generation in which some may die.
            let told = if is_followed { generation } else { entry.generation };
            self.runtime.tell_start(told as i32, entry.trigger.is_induced());
            if is_followed {
                self.begin_following(stopped, generation);
            }
        });
    }

    fn end(&self, stopped: Stopped, ending: &Ending) {
        let (info, outlook) = (ending.info, Outlook::new(ending));
        let (reason, now) = (info.reason.expect("it has run"), info.started + info.pause);
        let record = self.journal.close_pause(info);
        self.report_survivors();
        walks::allowing(stopped, || {
            if let Some(record @ Record { entry, .. }) = &record {
                // A heap dump is written here, and its readers stop at the event of the end.
                self.runtime.tell_end(
                    entry.index as usize,
                    entry.generation as i32,
                    entry.trigger as i32,
                    false,
                );
                self.announce_end(record, &outlook);
            }
            // Only stress begins a cycle after a blocking collection.
            if info.begins_cycle && info.generation == 2 {
                let before = info.after;
                self.begin_cycle(&Beginning {
                    reason,
                    generation: 2,
                    begins_cycle: true,
                    started: now,
                    before,
                });
            }
        });
        let ended_cycle = info.first_pause.and_then(|_| self.journal.close_cycle(info, now));
        self.journal.note_whether_in_cycle();
        *lock(&self.tools.notes) = Notes { outlook, ended_cycle };
    }
}

impl Gc {
    fn begin_cycle(&self, beginning: &Beginning) {
        let entry = self.journal.open_cycle(beginning);
        self.announce_start(&entry);
        self.runtime.tell_start(2, entry.trigger.is_induced());
    }

    /// Ends any cycle that a blocking collection cuts short.
    fn drop_cycle(&self, beginning: &Beginning) {
        let last = self.heap.statistics.last(CollectionKind::Any);
        if let Some(record) = self.journal.close_cycle(&last, beginning.started) {
            self.report_all_as_surviving();
            self.end_cycle(&record);
        }
    }

    /// Comes after the restart. Until then, readers of a trace give every event to the foreground collection.
    pub(super) fn announce_ended_cycle(&self) {
        let Some(record) = lock(&self.tools.notes).ended_cycle.take() else { return };
        self.report_survivors_of_cycle();
        self.end_cycle(&record);
    }

    fn end_cycle(&self, record: &Record) {
        let outlook = lock(&self.tools.notes).outlook;
        self.runtime.tell_end(record.entry.index as usize, 2, record.entry.trigger as i32, true);
        self.announce_end(record, &outlook);
    }
}

//! The collections as .NET counts them.
//!
//! The heap numbers its pauses, and a cycle counts once it has ended. To .NET a cycle is one *background* collection, which
//! has its number from its start. The pause that begins it is part of it, and so is any that runs only for its sake. Others
//! in between are *foreground* collections.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::time::Duration;

use super::trigger::Trigger;
use crate::heap::{Beginning, CollectionInfo, CollectionKind, Reason};
use crate::os::{Lock, lock, rank};

/// Every automatic young collection takes in generation 1. It counts for that once this many nurseries' worth has survived
/// since the last that did, so that the count follows what lives for a while, as operators expect.
const NURSERIES_PER_GENERATION_1: usize = 2;

/// The runtime's `gc_etw_type`.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Manner {
    #[default]
    Blocking,
    Background,
    Foreground,
}

/// A collection that has begun.
#[derive(Clone, Copy, Default)]
pub struct Entry {
    /// Counts from 1.
    pub index: u32,
    pub generation: usize,
    pub manner: Manner,
    pub trigger: Trigger,
    /// Since the heap was made.
    started: Duration,
}

/// One that has ended.
#[derive(Clone, Copy, Default)]
pub struct Record {
    pub entry: Entry,
    /// Of its last pause, but for its generation and the sizes before it.
    pub info: CollectionInfo,
    pub survived: usize,
    /// For a background collection the first, and the rest together.
    pub pauses: [Duration; 2],
}

#[derive(Default)]
struct Pages {
    /// The collection of the present pause, unless that is part of the cycle.
    pause: Option<Entry>,
    cycle: Option<Record>,
    /// The last young, blocking and background collection, and which of them ended last.
    last: [Record; 3],
    newest: usize,
    /// For each generation: when its last collection began, and how long the last that has ended took.
    times: [(Duration, Duration); 3],
    /// What has survived young collections since the last that counted for generation 1.
    aged: usize,
    /// When the last pause ended, and its share of the time since the one before.
    resumed: Duration,
    pause_percent: u32,
}

#[derive(Default)]
pub struct Journal {
    /// Sequentially consistent, so that whoever sees a cycle in the counts also sees that it has yet to end.
    counts: [AtomicU32; 3],
    has_cycle: AtomicBool,
    pages: Lock<Pages, { rank::JOURNAL }>,
}

impl Pages {
    fn file(&mut self, mut record: Record, now: Duration) -> Record {
        let Entry { generation, manner, started, .. } = record.entry;
        record.info.generation = generation;
        self.newest = if manner == Manner::Background { 2 } else { generation / 2 };
        self.last[self.newest] = record;
        self.times[..=generation].iter_mut().for_each(|(_, duration)| *duration = now - started);
        record
    }
}

impl Journal {
    fn enter(&self, pages: &mut Pages, entry: Entry) -> Entry {
        self.counts[..=entry.generation].iter().for_each(|count| _ = count.fetch_add(1, SeqCst));
        pages.times[..=entry.generation].iter_mut().for_each(|(started, _)| *started = entry.started);
        Entry { index: self.count(0), ..entry }
    }

    /// Returns the pause's own collection, if it has one. It always has if someone `follows_objects`, since a collection can
    /// report only one move of each.
    pub fn open_pause(&self, beginning: &Beginning, follows_objects: bool) -> Option<Entry> {
        let (pages, &Beginning { reason, started, .. }) = (&mut *lock(&self.pages), beginning);
        let (is_young, is_in_cycle) = (beginning.generation < 2, pages.cycle.is_some());
        if is_young && !follows_objects && (beginning.begins_cycle || is_in_cycle && reason == Reason::Idle) {
            return None;
        }
        let generation = match reason {
            Reason::Asked(..) => beginning.generation,
            _ if is_young => usize::from(pages.aged > NURSERIES_PER_GENERATION_1 * beginning.before[0].used),
            _ => 2,
        };
        let manner =
            if is_in_cycle && !beginning.begins_cycle { Manner::Foreground } else { Manner::Blocking };
        let entry = Entry { index: 0, generation, manner, trigger: Trigger::of(reason), started };
        pages.pause = Some(self.enter(pages, entry));
        pages.pause
    }

    pub fn close_pause(&self, info: &CollectionInfo) -> Option<Record> {
        let (pages, now) = (&mut *lock(&self.pages), info.started + info.pause);
        let period = now - std::mem::replace(&mut pages.resumed, now);
        pages.pause_percent = (100.0 * info.pause.div_duration_f64(period)) as u32;
        if let Some(cycle) = pages.cycle.as_mut().filter(|_| pages.pause.is_none() || info.begins_cycle) {
            cycle.pauses[usize::from(!info.begins_cycle)] += info.pause;
        }
        let entry = pages.pause.take()?;
        let survived =
            if entry.generation < 2 { info.outcome.young_survivors() } else { info.outcome.survived };
        pages.aged = if entry.generation == 0 { pages.aged + survived } else { 0 };
        Some(pages.file(Record { entry, info: *info, survived, pauses: [info.pause, Duration::ZERO] }, now))
    }

    pub fn open_cycle(&self, beginning: &Beginning) -> Entry {
        let (pages, &Beginning { reason, started, before, .. }) = (&mut *lock(&self.pages), beginning);
        self.has_cycle.store(true, SeqCst);
        let (manner, trigger) = (Manner::Background, Trigger::of(reason));
        let entry = self.enter(pages, Entry { index: 0, generation: 2, manner, trigger, started });
        let info = CollectionInfo { before, ..CollectionInfo::default() };
        (pages.cycle, pages.aged) = (Some(Record { entry, info, ..Record::default() }), 0);
        entry
    }

    /// Ends the background collection, if there is one, at the time `now`. `last` is the last pause so far.
    pub fn close_cycle(&self, last: &CollectionInfo, now: Duration) -> Option<Record> {
        let pages = &mut *lock(&self.pages);
        let Record { entry, info, pauses: [first, rest], .. } = pages.cycle.take()?;
        let pauses = [first, if rest.is_zero() { last.pause } else { rest }];
        let info = CollectionInfo { before: info.before, ..*last };
        // One that is cut short has freed nothing.
        let all = || info.after.iter().map(|usage| usage.used).sum();
        let survived = if last.first_pause.is_some() { last.outcome.survived } else { all() };
        Some(pages.file(Record { entry, info, survived, pauses }, now))
    }

    /// Comes at the end of each pause. A cycle that has been cut short is not over until the blocking collection is.
    pub fn note_whether_in_cycle(&self) {
        self.has_cycle.store(lock(&self.pages).cycle.is_some(), SeqCst);
    }

    pub fn has_cycle(&self) -> bool {
        self.has_cycle.load(SeqCst)
    }

    /// Memory goes back after a pause.
    pub fn amend_committed(&self, pause: u64, committed: usize) {
        let last = &mut lock(&self.pages).last;
        last.iter_mut().filter(|it| it.info.index == pause).for_each(|it| it.info.committed = committed);
    }

    /// How many collections that include `generation` have begun.
    pub fn count(&self, generation: usize) -> u32 {
        self.counts.get(generation).map_or(0, |count| count.load(SeqCst))
    }

    pub fn last(&self, kind: CollectionKind) -> Record {
        let pages = lock(&self.pages);
        pages.last[match kind {
            CollectionKind::Any => pages.newest,
            CollectionKind::Young => 0,
            CollectionKind::FullBlocking => 1,
            CollectionKind::Background => 2,
        }]
    }

    /// When the last collection of `generation` began, and how long the last that has ended took.
    pub fn times(&self, generation: usize) -> (Duration, Duration) {
        lock(&self.pages).times[generation.min(2)]
    }

    pub fn pause_percent(&self) -> u32 {
        lock(&self.pages).pause_percent
    }
}

//! Giving a big object huge pages where it turns out to be written densely. No call tells of that, so its pages are
//! looked at: often while it is filling, ever more rarely when it is not, and in the end no more.

use std::ops::{Range, RangeInclusive};
use std::time::{Duration, Instant};

use super::huge::HUGE_PAGE_SIZE;
use super::{Kind, Region, Space};
use crate::os::allocator::has_room;
use crate::os::pages::PageMap;

const INTERVALS: RangeInclusive<Duration> = Duration::from_millis(1)..=Duration::from_secs(4);
/// Looking at what stays as it is takes no more than this part of the time.
const TIME_PART: u32 = 10;
/// The thread that looks has other work too.
const MAX_COPYING: Duration = Duration::from_millis(4);
/// A writer that goes in order finds this many ready, but no more than it has filled.
const MAX_AHEAD: usize = 32;

/// Pages are huge ones here, and go by their numbers.
pub struct FillingObject {
    /// The first region and the size of its run, by which its death shows.
    run: (usize, usize),
    /// The pages that lie wholly in it.
    pages: Range<usize>,
    /// Those that are not huge yet, the last first.
    small: Vec<usize>,
    /// How much of those was written at the last look.
    written: usize,
    interval: Duration,
    pub next_look: Instant,
}

impl FillingObject {
    /// `None` if it has nothing to gain.
    pub fn new(run: Region) -> Option<Self> {
        let start = run.start() - run.space.base();
        let pages = start.div_ceil(HUGE_PAGE_SIZE)..(start + run.used()) / HUGE_PAGE_SIZE;
        let interval = *INTERVALS.start();
        (pages.len() > 1 && run.space.rations_huge_pages() && has_room(8 * pages.len())).then(|| Self {
            run: (run.index, run.used()),
            small: pages.clone().rev().collect(),
            pages,
            written: 0,
            interval,
            next_look: Instant::now() + interval,
        })
    }

    /// Returns whether to look again. It takes no lock: should the object die meanwhile, its memory is still the heap's.
    pub fn look(&mut self, space: &Space) -> bool {
        let (run, started) = (space.region(self.run.0), Instant::now());
        let is_alive = run.kind() == Kind::Run && run.used() == self.run.1 && space.has_huge_pages();
        let map = is_alive.then(PageMap::open).flatten();
        let is_watched = map.is_some_and(|mut map| {
            let (small, written) = (self.small.len(), self.written);
            self.make_huge(space, &mut map);
            self.interval = match () {
                () if self.small.len() < small => *INTERVALS.start(),
                () if self.written > written => (TIME_PART * started.elapsed()).max(*INTERVALS.start()),
                () => (TIME_PART * started.elapsed()).max(2 * self.interval),
            };
            !self.small.is_empty() && self.interval <= *INTERVALS.end()
        });
        self.next_look = Instant::now() + self.interval;
        if is_watched {
            let next = self.small[self.small.len() - 1];
            let ahead = (next - self.pages.start).min(MAX_AHEAD);
            space.advise(next..self.pages.end.min(next + ahead), true);
        } else {
            space.advise(self.pages.clone(), false);
        }
        is_watched
    }

    /// A page that is half written costs at most twice as much when it is huge.
    fn make_huge(&mut self, space: &Space, map: &mut PageMap) {
        let deadline = Instant::now() + MAX_COPYING;
        self.written = 0;
        for index in (0..self.small.len()).rev() {
            let page = self.small[index]..self.small[index] + 1;
            let written = map.written_bytes(space.addresses_of_pages(&page));
            if written < HUGE_PAGE_SIZE / 2 {
                self.written += written;
                continue;
            }
            space.advise(page.clone(), true);
            if space.reservation.collapse(space.addresses_of_pages(&page)) {
                self.small.remove(index);
            }
            space.advise(page, false);
            if Instant::now() >= deadline {
                return;
            }
        }
    }
}

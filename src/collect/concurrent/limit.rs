//! Where a pause stops working for a cycle: at the end of its slice, which what cannot be put off does not use up.

use std::time::Instant;

use crate::collect::trace::{Crew, Worker};
use crate::pacing::Slice;

/// How often it may look at what is waiting beyond its slice. The second look is for the keys that the first has found.
const LOOKS: usize = 2;

/// By the leader's count of work, and by the clock.
pub(super) struct Limit {
    least: usize,
    most: usize,
    deadline: Option<Instant>,
    /// The work of a look at what is waiting, and how many more are allowed.
    look: usize,
    looks_left: usize,
    /// All that has been allowed for the dying.
    pub for_dying: usize,
}

impl Limit {
    pub fn new(Slice { least, most, time }: Slice, pause_began: Instant) -> Self {
        let deadline = time.map(|time| (pause_began + time.end).max(Instant::now() + time.least));
        Self { least, most, deadline, look: 0, looks_left: 0, for_dying: 0 }
    }

    pub fn is_reached(&self, marker: &Worker) -> bool {
        let work = marker.tally.work;
        work >= self.most || work >= self.least && self.deadline.is_some_and(|it| Instant::now() >= it)
    }

    fn extend(&mut self, work: usize) {
        (self.least, self.most) = (self.least.saturating_add(work), self.most.saturating_add(work));
    }

    /// Runs `work` outside the slice, and returns how much it was.
    pub fn excuse<'a, 'm>(&mut self, crew: &mut Crew<'a, 'm>, work: impl FnOnce(&mut Crew<'a, 'm>)) -> usize {
        let (before, started) = (crew.leader.tally.work, Instant::now());
        work(crew);
        self.extend(crew.leader.tally.work - before);
        self.deadline = self.deadline.map(|deadline| deadline + started.elapsed());
        crew.leader.tally.work - before
    }

    pub fn allow_for_dying(&mut self, work: usize) {
        self.for_dying += work;
        self.extend(work);
    }

    /// Learns the work of a look at what is waiting. After a whole round, that is dying, and no pause can be spared it.
    pub fn expect_looks(&mut self, look: usize) {
        (self.look, self.looks_left) = (look, LOOKS);
    }

    pub fn allow_look(&mut self) {
        if self.looks_left != 0 {
            self.looks_left -= 1;
            self.allow_for_dying(self.look);
        }
    }
}

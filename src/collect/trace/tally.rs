//! What a worker has done, and what it has left undone.

use crate::pacing::Outcome;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Left: u8 {
        /// Some places are unscanned.
        const UNSCANNED = 1;
        /// It found no room for a copy, and could not know whether another worker would.
        const UNCOPIED = 2;
        const WEAK_SLOTS = 4;
        const EPHEMERONS = 8;
        /// No place stands for some of those two: they are roots, or young objects to a cycle.
        const WEAK_ROOTS = 16;
        /// An ephemeron found no memory to wait in.
        const UNAWAITED = 32;
        /// Some ephemeron has an unreached value, which its key may yet keep alive.
        const UNMARKED_VALUES = 64;
    }
}

/// Sizes and work are in bytes.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    /// To generation 1 and to generation 2.
    pub copied: [usize; 2],
    pub marked: usize,
    /// Apart from copying.
    pub work: usize,
    /// The part of all work that only one worker at a time could do.
    pub serial_work: usize,
    /// The work of looking again at the places and the handles that it has left waiting for a cycle.
    pub waiting: usize,
    pub left: Left,
    pub outcome: Outcome,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.copied = [0, 1].map(|which| self.copied[which] + other.copied[which]);
        self.marked += other.marked;
        self.work += other.work;
        self.serial_work += other.serial_work;
        self.waiting += other.waiting;
        self.left |= other.left;
        self.outcome.add(&other.outcome);
    }

    pub fn all_work(&self) -> usize {
        self.work + self.copied[0] + self.copied[1]
    }

    pub fn reached(&self) -> usize {
        self.marked + self.copied[0] + self.copied[1]
    }

    pub fn count_serial(&mut self, work: usize) {
        self.work += work;
        self.serial_work += work;
    }
}

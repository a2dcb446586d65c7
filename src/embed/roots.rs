//! Roots that the host registers: globals, and ranges of its own memory.

use std::ops::Range;

use super::cover::{Cover, covers};
use super::patches::{Patch, PatchList, Patches, Role, RootRange};
use crate::object::{Address, LINE_SIZE, Runs, SLOT_GRAIN, SlotRun, Visitor, WORD};
use crate::os::valgrind::word_reader;
use crate::os::{Lock, lock, rank};
use crate::report::{Error, Result};

/// How many patches ahead the host's memory is fetched.
const PREFETCH_DISTANCE: usize = 4;

impl Patch {
    fn runs(&self) -> Runs<'_> {
        // SAFETY: promised to `Roots::add`.
        unsafe { Runs::new(self.base, self.starts, &self.shape.slots) }
    }

    /// Lends the slots that are in use.
    #[inline(always)]
    fn with_runs_in_use(&self, mut work: impl FnMut(Runs)) {
        let Some(top) = self.shape.top else { return work(self.runs()) };
        let SlotRun { offset, stride, count, .. } = self.shape.slots;
        self.runs().for_each_run(|start, run| {
            let below = top.load().saturating_sub(start.0 + offset).div_ceil(stride);
            run.with_part(0..below.min(count), &mut work);
        });
    }

    /// Fetches the cache lines that have a first slot.
    fn prefetch(&self) {
        let first = self.base + self.shape.slots.offset;
        const WORDS: usize = LINE_SIZE / WORD;
        (0..64 / WORDS)
            .filter(|line| self.starts >> (WORDS * line) & ((1 << WORDS) - 1) != 0)
            .for_each(|line| (first + LINE_SIZE * line).prefetch());
    }
}

#[derive(Default)]
pub struct Roots(Lock<Patches, { rank::ROOTS }>);

impl Roots {
    /// Replaces any range with the same start.
    ///
    /// # Safety
    /// `start` must be aligned, and the range must stay valid until it is removed.
    pub unsafe fn add(&self, start: Address, range: RootRange) -> Result<()> {
        lock(&self.0).insert(start, range)
    }

    pub fn remove(&self, start: Address) -> Result<()> {
        let unknown = || Error::Argument(format!("variables is {start:?}, where no registered roots start"));
        lock(&self.0).remove(start).then_some(()).ok_or_else(unknown)
    }

    pub(super) fn scan_exact(&self, visitor: &mut dyn Visitor) {
        self.spread(Role::Exact, visitor, |runs, visitor| visitor.runs(runs));
        self.scan_open(visitor);
    }

    pub(super) fn scan_open(&self, visitor: &mut dyn Visitor) {
        self.spread(Role::Open, visitor, |runs, visitor| visitor.runs(runs));
    }

    /// Pins what `target_of` makes of each word.
    pub(super) fn scan_conservative(
        &self,
        visitor: &mut dyn Visitor,
        target_of: impl Fn(usize) -> Option<Address> + Sync + Copy,
    ) {
        // SAFETY: it is given only slots of ranges, which was promised to `add`.
        let read = unsafe { word_reader() };
        self.spread(Role::Conservative, visitor, |runs, visitor| {
            visitor.count_read(runs.bytes_read());
            // The loop keeps these copies in registers.
            let (read, target_of) = (read, target_of);
            runs.for_each_address(|at| target_of(read(at.0)).into_iter().for_each(|it| visitor.pin(it)));
        });
    }

    /// Has `scan` read what is in use of the ranges of one kind: many short ones at a time, and a long one in parts.
    fn spread(&self, role: Role, visitor: &mut dyn Visitor, scan: impl Fn(Runs, &mut dyn Visitor) + Sync) {
        let all = lock(&self.0);
        let PatchList { patches, slots } = all.list(role, false);
        let grain = (SLOT_GRAIN as u64 * patches.len() as u64 / *slots.max(&1) as u64).max(1) as usize;
        visitor.spread(patches.len(), grain, &|part, visitor| {
            visitor.count_read(part.len() * size_of::<Patch>());
            for index in part {
                patches.get(index + PREFETCH_DISTANCE).inspect(|later| later.prefetch());
                patches[index].with_runs_in_use(|runs| scan(runs, visitor));
            }
        });
        for patch in &all.list(role, true).patches {
            patch.with_runs_in_use(|runs| {
                let scan_part =
                    |part, visitor: &mut dyn Visitor| runs.with_part(part, |it| scan(it, visitor));
                visitor.spread(runs.shape().count, SLOT_GRAIN, &scan_part);
            });
        }
    }

    /// Lends a way to walk the memory of the solid ranges that are registered within `area`.
    pub(super) fn with_solid_ranges<T>(&self, area: Range<usize>, work: impl FnOnce(SolidRanges) -> T) -> T {
        work(SolidRanges { all: &lock(&self.0), area })
    }

    /// Visits the slots of the other ranges there, also those that are not in use.
    pub(super) fn scan_loose_ranges(&self, area: Range<usize>, visitor: &mut dyn Visitor) {
        let all = lock(&self.0);
        all.within(area).filter(|patch| !patch.shape.is_solid()).for_each(|it| visitor.runs(it.runs()));
    }
}

pub(super) struct SolidRanges<'a> {
    all: &'a Patches,
    area: Range<usize>,
}

impl SolidRanges<'_> {
    pub fn covers(&self) -> impl Iterator<Item = Cover> {
        covers(self.all.within(self.area.clone()).filter(|patch| patch.shape.is_solid()))
    }
}

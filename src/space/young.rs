//! The young regions, in an array: workers add to it with no lock, and share it out by index.
//!
//! It is read in pauses, and not in the stage that adds to it, so accesses are relaxed.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use super::table::Table;
use super::{FateMap, Region, Space};
use crate::host::Stopped;

pub(super) struct Young {
    /// A collection reads the one while it fills the other.
    arrays: [Table<AtomicU32>; 2],
    current: AtomicUsize,
    length: AtomicUsize,
    /// All regions that are young, or were at the start of the running collection, lie between these indices.
    bounds: [[AtomicUsize; 2]; 2],
}

impl Young {
    pub fn new(arrays: [Table<AtomicU32>; 2]) -> Self {
        let bounds = [(); 2].map(|()| [usize::MAX.into(), 0.into()]);
        Self { arrays, current: 0.into(), length: 0.into(), bounds }
    }
}

/// Small regions and the first regions of runs.
#[derive(Clone, Copy)]
pub struct Regions<'a> {
    space: &'a Space,
    indices: &'a [AtomicU32],
}

impl<'a> Regions<'a> {
    pub fn count(self) -> usize {
        self.indices.len()
    }

    pub fn part(self, part: Range<usize>) -> impl Iterator<Item = Region<'a>> {
        self.indices[part].iter().map(move |index| self.space.region(index.load(Relaxed) as usize))
    }

    pub fn iter(self) -> impl Iterator<Item = Region<'a>> {
        self.part(0..self.count())
    }
}

impl Space {
    /// Lists a region of generation 0 or 1, which is not listed yet.
    pub fn add_young(&self, region: Region) {
        let Young { arrays, current, length, .. } = &self.young;
        arrays[current.load(Relaxed)][length.fetch_add(1, Relaxed)].store(region.index as u32, Relaxed);
        self.widen_young(region);
    }

    /// Has the bounds take in all of a young region or run.
    pub(super) fn widen_young(&self, region: Region) {
        let ([low, high], indices) = (&self.young.bounds[self.young.current.load(Relaxed)], region.indices());
        if indices.start < low.load(Relaxed) || indices.end > high.load(Relaxed) {
            low.fetch_min(indices.start, Relaxed);
            high.fetch_max(indices.end, Relaxed);
        }
    }

    pub fn young_regions(&self, _: Stopped) -> Regions<'_> {
        let Young { arrays, current, length, .. } = &self.young;
        Regions { space: self, indices: &arrays[current.load(Relaxed)][..length.load(Relaxed)] }
    }

    /// Empties the list. What it held can be read until the next call.
    pub fn take_young_regions(&self, stopped: Stopped) -> Regions<'_> {
        let (regions, young) = (self.young_regions(stopped), &self.young);
        let [low, high] = &young.bounds[young.current.fetch_xor(1, Relaxed) ^ 1];
        [(low, usize::MAX), (high, 0), (&young.length, 0)]
            .iter()
            .for_each(|(it, value)| it.store(*value, Relaxed));
        regions
    }

    /// The fates of at least all young regions. Its bounds filter out most other addresses, with no load.
    pub fn young_fates(&self, _: Stopped) -> FateMap<'_> {
        let [first, second] =
            self.young.bounds.each_ref().map(|bounds| bounds.each_ref().map(|it| it.load(Relaxed)));
        let end = first[1].max(second[1]);
        self.fate_map().part(first[0].min(second[0]).min(end)..end)
    }
}

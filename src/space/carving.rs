//! Hands out the side tables at the start of a reservation, each on pages of its own.
//!
//! Those that are opened later are carved first, so that the rest can be opened at once, as one range.

use std::ops::Range;

use super::REGION_SIZE;
use super::table::{Table, Zeroed};
use crate::object::Address;
use crate::os::memory::{COMMITS_ON_OPENING, page_size};

/// A part of the reservation that has `stride` bytes for each region.
#[derive(Clone, Copy)]
pub(super) struct Column {
    pub start: Address,
    pub stride: usize,
}

pub(super) struct Carver {
    regions: usize,
    /// The tables that open with their regions.
    pub columns: Vec<Column>,
    /// The tables that are to be open from the start. The next one comes at its end.
    pub to_open: Range<Address>,
}

impl Carver {
    pub fn new(start: Address, regions: usize) -> Self {
        Self { regions, columns: Vec::new(), to_open: start..start }
    }

    /// One that is open from the start.
    ///
    /// # Safety
    /// The memory must be as `Table::new` asks, and large enough.
    pub unsafe fn table<T: Zeroed>(&mut self, length: usize) -> Table<T> {
        let start = self.to_open.end;
        self.to_open.end += (length * size_of::<T>()).next_multiple_of(page_size());
        // SAFETY: the caller's promise.
        unsafe { Table::new(start, length) }
    }

    /// One that its user opens.
    ///
    /// # Safety
    /// As for `table`.
    pub unsafe fn closed_table<T: Zeroed>(&mut self, length: usize) -> Table<T> {
        assert!(self.to_open.is_empty());
        // SAFETY: the caller's promise.
        let table = unsafe { self.table(length) };
        self.to_open.start = self.to_open.end;
        table
    }

    /// One that has an entry for each `unit` of the heap, and opens with its regions.
    ///
    /// # Safety
    /// As for `table`.
    pub unsafe fn big_column<T: Zeroed>(&mut self, unit: usize) -> Table<T> {
        self.columns.push(Column { start: self.to_open.end, stride: REGION_SIZE / unit * size_of::<T>() });
        // SAFETY: the caller's promise.
        unsafe { self.closed_table(REGION_SIZE / unit * self.regions) }
    }

    /// The same, but open from the start where that costs nothing.
    ///
    /// # Safety
    /// As for `table`.
    pub unsafe fn column<T: Zeroed>(&mut self, unit: usize) -> Table<T> {
        // SAFETY: the caller's promise.
        unsafe {
            if COMMITS_ON_OPENING {
                self.big_column(unit)
            } else {
                self.table(REGION_SIZE / unit * self.regions)
            }
        }
    }
}

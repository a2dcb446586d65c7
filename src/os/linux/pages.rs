//! What the kernel knows of single pages. Asking does not allocate, so a pause may.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::time::Duration;

use once_cell::race::OnceBool;

use super::futex;
use crate::os::cpu::WORD;
use crate::os::memory::{Reservation, page_size};
use crate::os::valgrind::{unnoticed, word_reader};

/// Reading less takes no longer than asking which pages to leave out.
const MIN_SIFTED: usize = 256 << 10;

// Bits of an entry of /proc/self/pagemap.
const EXCLUSIVE: u64 = 1 << 56;
const SWAPPED: u64 = 1 << 62;
const PRESENT: u64 = 1 << 63;

/// Whether the four aligned bytes at `address` can be read.
pub(super) fn is_readable(address: usize) -> bool {
    // The kernel reads the word to compare it. Should it match, the wait is over at once.
    let wait =
        || futex::wait_at(address, 0x7E57_AB1E, Some(Duration::ZERO)).map_or(0, |error| error as usize);
    unnoticed(wait) != libc::EFAULT as usize
}

/// Visits the address of each word in `range` that passes the `sieve`, with what that gives. Returns how many it has read. It lies in `area`, a piece of
/// someone else's private memory. Pages that cannot be read, such as guards, are left out, and those never written may be.
///
/// # Safety
/// The pages that the area shares with its neighbours must be readable, and no page may become unreadable meanwhile.
#[inline]
pub unsafe fn for_each_word<T>(
    range: Range<usize>,
    area: &Range<usize>,
    sieve: impl Fn(usize) -> Option<T> + Copy,
    visit: &mut dyn FnMut(usize, T),
) -> usize {
    let (words, page, mut count) =
        (range.start.next_multiple_of(WORD)..range.end & !(WORD - 1), page_size(), 0);
    let mut map = (words.len() >= MIN_SIFTED).then(PageMap::open).flatten();
    for start in (words.start & !(page - 1)..words.end).step_by(page) {
        let part = start.max(words.start)..(start + page).min(words.end);
        let is_written = map.as_mut().is_none_or(|map| map.entry(start) & (PRESENT | SWAPPED) != 0);
        let is_shared = start < area.start || area.end < start + page;
        if is_written && (is_shared || is_readable(start)) {
            count += part.len() / WORD;
            // SAFETY: the page is readable, and stays so by the caller's promise.
            let read = unsafe { word_reader() };
            for address in part.step_by(WORD) {
                sieve(read(address)).into_iter().for_each(|it| visit(address, it));
            }
        }
    }
    count
}

pub struct PageMap {
    file: File,
    page_size: usize,
    /// The numbers of the pages whose entries have been read.
    known: Range<usize>,
    entries: [[u8; 8]; 512],
}

impl PageMap {
    pub fn open() -> Option<Self> {
        let file = File::open("/proc/self/pagemap").ok()?;
        let mut map = Self { file, page_size: page_size(), known: 0..0, entries: [[0; 8]; 512] };
        static IS_OURS: OnceBool = OnceBool::new();
        IS_OURS.get_or_try_init(|| map.shows_a_write().ok_or(())).ok()?.then_some(map)
    }

    /// An emulator passes on the map of its own addresses, which are not quite ours.
    fn shows_a_write(&mut self) -> Option<bool> {
        let memory = Reservation::new(3 * self.page_size)?;
        let pages = [0, 1, 2].map(|index| memory.start() + index * self.page_size);
        memory.open(pages[1]..pages[2]).then_some(())?;
        // SAFETY: the page has just been opened.
        unsafe { (pages[1] as *mut u8).write_volatile(1) };
        let shown = pages.map(|page| self.entry(page) & PRESENT != 0);
        self.known = 0..0;
        Some(shown == [false, true, false])
    }

    /// How many bytes of `range` are on pages that this process has written to and has in memory.
    pub fn written_bytes(&mut self, range: Range<usize>) -> usize {
        let pages = range.step_by(self.page_size).filter(|&page| self.entry(page) & EXCLUSIVE != 0);
        pages.count() * self.page_size
    }

    /// A page whose entry cannot be read is taken to be there.
    fn entry(&mut self, address: usize) -> u64 {
        let number = address / self.page_size;
        if !self.known.contains(&number) {
            let read = self.file.read_at(self.entries.as_flattened_mut(), 8 * number as u64);
            self.known = number..number + read.unwrap_or(0) / 8;
        }
        let entry = self.entries[..self.known.len()].get(number - self.known.start);
        entry.map_or(PRESENT, |&entry| u64::from_ne_bytes(entry))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn guards_and_unwritten_pages_are_left_out() {
        let (page, size) = (page_size(), 4 * MIN_SIFTED);
        let memory = Reservation::new(size).unwrap();
        let (start, written) = (memory.start(), memory.start() + size - page);
        assert!(memory.open(start + page..start + size));
        let mut found = Vec::new();
        // SAFETY: the page is open, and the reservation outlives the scans.
        let counts = unsafe {
            (written as *mut usize).write(7);
            [start..start + size, start..start + 2 * page].map(|range| {
                for_each_word(
                    range.clone(),
                    &range,
                    |word| (word != 0).then_some(word),
                    &mut |address, word| found.push((address, word)),
                )
            })
        };
        assert_eq!((found, counts), (vec![(written, 7)], [page / WORD; 2]));
    }
}

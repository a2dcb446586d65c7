//! Finding the thread-local variables that GCC emulates for MinGW.
//!
//! Each has a *descriptor* among its module's data, which gets a number at the first use. Each thread has a *table* with
//! its copies by those numbers, and each copy is a block from malloc. With GCC's win32 threads, a slot of `TlsAlloc`
//! points to the table. With its posix threads, a slot points to winpthreads' record of the thread, and one of the keys
//! there to the table. None of this has a symbol, so all is recognised by its shape. A mistake only scans too much.

use std::ops::Range;

use super::image::Module;
use super::pages::{readable_parts, words_at, words_at_any};
use crate::os::cpu::WORD;
use crate::os::memory::{Reservation, page_size};

/// Generous bounds on a variable's size and alignment, and on the length of a table.
const MAX_SIZE: usize = 1 << 30;
const MAX_ALIGNMENT: usize = 8 << 10;
const MAX_LENGTH: usize = 1 << 20;
/// A table starts with room for this many beyond the first that is used.
const SPARE_LENGTH: usize = 32;

/// The words of winpthreads' record that have the number of its keys, the address of their values, and the thread's id.
const KEY_COUNT: usize = 9;
const KEY_VALUES: usize = 10;
const THREAD_ID: usize = 14;

struct Descriptor {
    size: usize,
    alignment: usize,
    /// From 1, or 0 if no thread has used the variable yet.
    number: usize,
}

/// The addresses of what looked like descriptors when their module was first seen.
#[derive(Default)]
pub struct Descriptors {
    /// The loader's notices may not call malloc.
    memory: Option<Reservation>,
    count: usize,
}

impl Descriptor {
    /// The last of its words points to the variable's first value, unless that is zero.
    fn new([size, alignment, number, first_value]: [usize; 4], module: &Range<usize>) -> Option<Self> {
        let is_one = alignment.is_power_of_two()
            && alignment <= MAX_ALIGNMENT
            && (1..=MAX_SIZE).contains(&size)
            && number <= MAX_LENGTH
            && (first_value == 0 || module.contains(&first_value));
        is_one.then_some(Self { size, alignment, number })
    }

    /// The word before a copy has the address that malloc gave, which is a little lower.
    fn copy_in(&self, (table, length): (usize, usize)) -> Option<Range<usize>> {
        let [copy] =
            (1..=length).contains(&self.number).then(|| words_at_any(table + self.number * WORD))??;
        let [block] = words_at_any(copy.checked_sub(WORD)?)?;
        (WORD..WORD + self.alignment).contains(&copy.checked_sub(block)?).then_some(copy..copy + self.size)
    }
}

impl Descriptors {
    /// Those in the initialised `data` of a `module`. `None` if there is no memory to list them.
    pub fn find(data: Range<usize>, module: &Range<usize>) -> Option<Self> {
        let places = || {
            readable_parts(data.clone())
                .flat_map(|it| (it.start..it.end.saturating_sub(3 * WORD)).step_by(WORD))
        };
        // SAFETY: the four words are readable, and the module is loaded.
        let words = |address: usize| unsafe { (address as *const [usize; 4]).read_volatile() };
        let addresses = || places().filter(|&address| Descriptor::new(words(address), module).is_some());
        let count = addresses().count();
        if count == 0 {
            return Some(Self::default());
        }
        let size = (count * WORD).next_multiple_of(page_size());
        let memory = Reservation::new(size).filter(|it| it.open(it.start()..it.start() + size))?;
        // SAFETY: it has just been opened.
        let list = unsafe { std::slice::from_raw_parts_mut(memory.start() as *mut usize, size / WORD) };
        let count = list.iter_mut().zip(addresses()).map(|(place, address)| *place = address).count();
        Some(Self { memory: Some(memory), count })
    }

    /// Those of variables that some thread has used.
    fn in_use(&self, module: Range<usize>) -> impl Iterator<Item = Descriptor> {
        // SAFETY: `find` has written that many.
        let list =
            |it: &Reservation| unsafe { std::slice::from_raw_parts(it.start() as *const usize, self.count) };
        let addresses = self.memory.as_ref().map_or(&[][..], list).iter();
        addresses.filter_map(move |&it| Descriptor::new(words_at(it)?, &module)).filter(|it| it.number != 0)
    }
}

fn values_in(slots: Range<usize>) -> impl Iterator<Item = usize> {
    slots.step_by(WORD).map_while(words_at).map(|[value]| value)
}

/// Where the values of the keys lie, if `address` is that of winpthreads' record of the `thread`.
fn keys_at(address: usize, thread: u32) -> Option<Range<usize>> {
    let record: [usize; THREAD_ID + 1] = words_at_any(address)?;
    let (values, count) = (record[KEY_VALUES], record[KEY_COUNT] as u32 as usize);
    (record[THREAD_ID] as u32 == thread && values != 0).then(|| values..values + count.min(MAX_LENGTH) * WORD)
}

/// A table begins with its length.
fn table_at(address: usize) -> Option<(usize, usize)> {
    let [length] = words_at_any(address)?;
    (SPARE_LENGTH + 1..=MAX_LENGTH).contains(&length).then_some((address, length))
}

/// One `thread`'s copies of the variables of `module`, given where its `slots` lie. The values of its keys of
/// `pthread_setspecific` count as the executable's.
pub fn blocks_of(
    module: &Module,
    thread: u32,
    slots: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let descriptors = || module.facts.descriptors.in_use(module.image.range());
    let has_keys = module.is_executable() && module.image.is_from_gnu_linker();
    let is_worth_a_look = has_keys || descriptors().next().is_some();
    slots.filter(move |_| is_worth_a_look).flat_map(values_in).flat_map(move |value| {
        let keys = keys_at(value, thread);
        let tables = keys.clone().into_iter().flat_map(values_in).chain([value]).filter_map(table_at);
        let copies = tables.flat_map(move |table| descriptors().filter_map(move |it| it.copy_in(table)));
        keys.filter(|_| has_keys).into_iter().chain(copies)
    })
}

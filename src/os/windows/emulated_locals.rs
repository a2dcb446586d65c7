//! Finding the thread-local variables that GCC emulates for MinGW.
//!
//! Each has a *descriptor* among its module's data, which gets a number at the first use. Each thread has a *table* with
//! its copies by those numbers, and each copy is a block from malloc. With GCC's win32 threads, a slot of `TlsAlloc`
//! points to the table. With its posix threads, a slot points to winpthreads' record of the thread, and one of the keys
//! there to the table. None of this has a symbol, so all is recognised by its shape. A mistake only scans too much.

use std::ops::Range;

use super::image::Module;
use super::pages::{words_at, words_at_any};

const WORD: usize = size_of::<usize>();
/// Generous bounds on a variable's size and alignment, and on the length of a table.
const MAX_SIZE: usize = 1 << 30;
const MAX_ALIGNMENT: usize = 8 << 10;
const MAX_LENGTH: usize = 1 << 20;
/// A table starts with room for this many beyond the first that is used.
const SPARE_LENGTH: usize = 32;

/// winpthreads' record starts with this, and has the number of its keys and the address of their values at these words.
const LIVING_THREAD: u32 = 0xBAB1_F00D;
const KEY_COUNT: usize = 9;
const KEY_VALUES: usize = 10;

struct Descriptor {
    size: usize,
    alignment: usize,
    /// From 1, or 0 if no thread has used the variable yet.
    number: usize,
}

impl Descriptor {
    /// The last of its words points to the variable's first value, unless that is zero.
    fn at(address: usize, module: &Range<usize>) -> Option<Self> {
        // SAFETY: the callers pass addresses in the data of a module that stays loaded.
        let [size, alignment, number, first_value] =
            unsafe { (address as *const [usize; 4]).read_volatile() };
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

fn descriptors_in(data: Range<usize>, module: Range<usize>) -> impl Iterator<Item = (usize, Descriptor)> {
    let addresses = (data.start..data.end.saturating_sub(3 * WORD)).step_by(WORD);
    addresses.filter_map(move |address| Some((address, Descriptor::at(address, &module)?)))
}

/// From the first descriptor in the `data` of a `module` to the last.
pub fn span_of_descriptors(data: impl Iterator<Item = Range<usize>>, module: &Range<usize>) -> Range<usize> {
    let all = data.flat_map(|section| descriptors_in(section, module.clone()));
    all.map(|(address, _)| address..address + 4 * WORD)
        .reduce(|first, last| first.start..last.end)
        .unwrap_or_default()
}

fn values_in(slots: Range<usize>) -> impl Iterator<Item = usize> {
    slots.step_by(WORD).filter_map(|slot| words_at(slot).map(|[value]| value))
}

/// Where the values of the keys lie, if `address` is that of a record of winpthreads.
fn keys_at(address: usize) -> Option<Range<usize>> {
    let record: [usize; KEY_VALUES + 1] = words_at_any(address)?;
    let (values, count) = (record[KEY_VALUES], record[KEY_COUNT] as u32 as usize);
    (record[0] as u32 == LIVING_THREAD && values != 0).then(|| values..values + count.min(MAX_LENGTH) * WORD)
}

/// A table begins with its length.
fn table_at(address: usize) -> Option<(usize, usize)> {
    let [length] = words_at_any(address)?;
    (SPARE_LENGTH + 1..=MAX_LENGTH).contains(&length).then_some((address, length))
}

/// One thread's copies of the variables of `module`, given where its `slots` lie.
pub fn blocks_of(
    module: &Module,
    slots: impl Iterator<Item = Range<usize>>,
) -> impl Iterator<Item = Range<usize>> {
    let descriptors =
        || descriptors_in(module.facts.descriptors.clone(), module.image.range()).map(|it| it.1);
    let any_is_used = descriptors().any(|it| it.number != 0);
    let values = slots.filter(move |_| any_is_used).flat_map(values_in);
    let with_keys = values.flat_map(|value| keys_at(value).into_iter().flat_map(values_in).chain([value]));
    with_keys
        .filter_map(table_at)
        .flat_map(move |table| descriptors().filter_map(move |it| it.copy_in(table)))
}

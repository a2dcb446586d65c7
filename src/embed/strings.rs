//! Operations on strings.

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::AtomicUsize;

use once_cell::race::OnceBox;

use super::allocate::AllocFlags;
use super::running::Running;
use super::types::{definition_of, string_type};
use crate::object::{Address, ObjectRef, WORD};
use crate::report::{Error, Result};
use crate::space::Kind;

/// Decoding a byte of UTF-8 takes about as long as copying this many.
const DECODING_COST: usize = 8;

/// A reference to a string.
#[derive(Clone, Copy)]
pub struct Str(ObjectRef);

impl Str {
    pub fn check(object: ObjectRef, argument: &str) -> Result<Self> {
        if object.ty() == string_type() {
            return Ok(Self(object));
        }
        Err(Error::Argument(format!("{argument} is a {:?}, not a string", definition_of(&object.ty()).name)))
    }

    /// The one empty string that operations return. It lies outside every heap.
    pub fn empty() -> ObjectRef {
        static MEMORY: OnceBox<[AtomicUsize; 4]> = OnceBox::new();
        let memory =
            MEMORY.get_or_init(|| Box::new([0, string_type().address().0, 0, 0].map(AtomicUsize::new)));
        // SAFETY: these words are a header, a type, and a length of zero with its terminator.
        unsafe { ObjectRef::at(Address::of(memory) + WORD) }
    }

    /// Good until the next call that may collect.
    fn units(&self) -> &[u16] {
        // SAFETY: a string has this many units.
        unsafe { std::slice::from_raw_parts(self.0.chars().pointer(), self.0.length()) }
    }

    /// Like `snprintf`, but writes whole characters only. A lone surrogate becomes U+FFFD.
    ///
    /// # Safety
    /// `buffer` must have `capacity` writable bytes.
    pub unsafe fn write_utf8(&self, buffer: *mut u8, capacity: usize) -> usize {
        let (mut needed, mut written) = (0, 0);
        for unit in char::decode_utf16(self.units().iter().copied()) {
            let character = unit.unwrap_or(char::REPLACEMENT_CHARACTER);
            needed += character.len_utf8();
            if needed < capacity {
                // SAFETY: the buffer has `capacity` bytes.
                let place = unsafe { std::slice::from_raw_parts_mut(buffer.add(written), needed - written) };
                written += character.encode_utf8(place).len();
            }
        }
        if capacity != 0 {
            // SAFETY: `written` is less than `capacity`.
            unsafe { buffer.add(written).write(0) };
        }
        needed
    }
}

/// # Safety
/// Nobody else may have the string, and the result must not outlast a safepoint.
unsafe fn units_of_new<'a>(string: ObjectRef) -> &'a mut [u16] {
    // SAFETY: a string has this many units, and the caller promises the rest.
    unsafe { std::slice::from_raw_parts_mut(string.chars().pointer(), string.length()) }
}

/// All of these may collect.
impl Running {
    /// A string of `length` units that `fill` writes and returns, given roots of the `sources`.
    fn build_string<const N: usize>(
        &self,
        length: usize,
        sources: [ObjectRef; N],
        fill: impl FnOnce([ObjectRef; 1], &[Cell<ObjectRef>; N]) -> [ObjectRef; 1],
    ) -> Result<ObjectRef> {
        if length == 0 {
            return Ok(Str::empty());
        }
        self.with_roots(sources, |sources| {
            Ok(fill([self.allocate_string(length as i64, AllocFlags::ZEROING_OPTIONAL)?], sources)[0])
        })
    }

    /// Copies the `units` of a string that is a root to the index `at` of a `new` one.
    #[inline(always)]
    fn copy_units(
        &self,
        new: [ObjectRef; 1],
        at: usize,
        source: &Cell<ObjectRef>,
        units: Range<usize>,
    ) -> [ObjectRef; 1] {
        self.in_steps(new, (units.len(), size_of::<u16>()), |[new], part| {
            // SAFETY: the string is new, and a step has no safepoint.
            let places = unsafe { &mut units_of_new(new)[at..][part.clone()] };
            places.copy_from_slice(&Str(source.get()).units()[units.start..][part]);
        })
    }

    pub fn substring(&self, source: Str, start: i32, length: i32) -> Result<ObjectRef> {
        let whole = source.0.length();
        let out_of_range = |message| Err(Error::ArgumentOutOfRange(message));
        let Some(from) = usize::try_from(start).ok().filter(|&from| from <= whole) else {
            return out_of_range(format!(
                "startIndex is {start}, but must be 0 to the string's length, {whole}"
            ));
        };
        let Some(count) = usize::try_from(length).ok().filter(|&count| count <= whole - from) else {
            return out_of_range(format!(
                "length is {length}, but must be 0 to the {} units left",
                whole - from
            ));
        };
        if count == whole && count != 0 {
            return Ok(source.0);
        }
        self.build_string(count, [source.0], |string, [source]| {
            self.copy_units(string, 0, source, from..from + count)
        })
    }

    pub fn concatenate(&self, first: Str, second: Str) -> Result<ObjectRef> {
        match (first.0.length(), second.0.length()) {
            (1.., 0) => Ok(first.0),
            (0, 1..) => Ok(second.0),
            (head, tail) => self.build_string(head + tail, [first.0, second.0], |string, [first, second]| {
                self.copy_units(self.copy_units(string, 0, first, 0..head), head, second, 0..tail)
            }),
        }
    }

    /// Invalid sequences become U+FFFD.
    pub fn string_from_utf8(&self, bytes: &[u8]) -> Result<ObjectRef> {
        let (space, start) = (&self.heap().space, Address::of(bytes.as_ptr()));
        if bytes.is_empty() || !space.contains(start) {
            return self.decode_utf8(bytes);
        }
        // A run stays where it is for as long as it lives. A small object may move.
        match space.region_of(start).head() {
            run if run.kind() == Kind::Run => {
                self.with_roots([run.run_object()], |_| self.decode_utf8(bytes))
            }
            _ => self.decode_utf8(&Vec::from(bytes)),
        }
    }

    /// The bytes must outlast collections.
    fn decode_utf8(&self, bytes: &[u8]) -> Result<ObjectRef> {
        let decode = |part: Range<usize>| {
            String::from_utf8_lossy(&bytes[boundary(bytes, part.start)..boundary(bytes, part.end)])
        };
        let (all, mut text, mut length) = ((bytes.len(), DECODING_COST), Cow::default(), 0);
        self.in_steps([], all, |[], part| {
            text = decode(part);
            length += if text.is_ascii() { text.len() } else { text.encode_utf16().count() };
        });
        self.build_string(length, [], |string, []| {
            let mut at = 0;
            self.in_steps(string, all, |[string], part| {
                // A short text has been decoded already.
                if part.len() != bytes.len() {
                    text = decode(part);
                }
                // SAFETY: the string is new, and a step has no safepoint.
                let places = unsafe { &mut units_of_new(string)[at..] };
                at += if text.is_ascii() {
                    put(places, text.bytes().map(u16::from))
                } else {
                    put(places, text.encode_utf16())
                };
            })
        })
    }
}

/// Returns how many of the `units` it has found places for.
fn put(places: &mut [u16], units: impl Iterator<Item = u16>) -> usize {
    places.iter_mut().zip(units).map(|(place, unit)| *place = unit).count()
}

/// The nearest index up to `index` at which UTF-8, valid or not, can be cut with no change in how it decodes.
fn boundary(bytes: &[u8], index: usize) -> usize {
    let starts_character =
        |&index: &usize| index == 0 || bytes.get(index).is_none_or(|byte| byte & 0xC0 != 0x80);
    // No character has more than three bytes that continue it.
    (index.saturating_sub(3)..=index).rfind(starts_character).unwrap_or(index)
}

#[cfg(test)]
mod tests {
    #[test]
    fn any_text_decodes_the_same_when_it_is_cut_at_a_boundary() {
        const BYTES: [u8; 7] = [b'a', 0x80, 0xA0, 0xC3, 0xE2, 0xF0, 0xFF];
        for number in 0..7usize.pow(6) {
            let text: [u8; 6] = std::array::from_fn(|digit| BYTES[number / 7usize.pow(digit as u32) % 7]);
            for index in 0..=text.len() {
                let (head, tail) = text.split_at(super::boundary(&text, index));
                let joined = String::from_utf8_lossy(head) + String::from_utf8_lossy(tail);
                assert_eq!(joined, String::from_utf8_lossy(&text), "{text:x?} at {index}");
            }
        }
    }
}

//! Operations on strings.

use std::sync::atomic::AtomicUsize;

use once_cell::race::OnceBox;

use super::allocate::AllocFlags;
use super::running::Running;
use super::types::{definition_of, string_type};
use crate::object::{Address, ObjectRef, WORD};
use crate::report::{Error, Result};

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
        static MEMORY: OnceBox<[AtomicUsize; 3]> = OnceBox::new();
        let memory = MEMORY.get_or_init(|| Box::new([0, string_type().address().0, 0].map(AtomicUsize::new)));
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

/// All of these may collect.
impl Running {
    /// A string of `length` units that `fill` writes, given `sources` as they are after the allocation.
    fn build_string<const N: usize>(
        &self,
        length: usize,
        sources: [Str; N],
        fill: impl FnOnce(&mut [u16], [Str; N]),
    ) -> Result<ObjectRef> {
        if length == 0 {
            return Ok(Str::empty());
        }
        self.with_roots(sources.map(|source| source.0), |sources| {
            let string = self.allocate_string(length as i64, AllocFlags::ZEROING_OPTIONAL)?;
            // SAFETY: the new string has this many units, and nobody else has it yet.
            let units = unsafe { std::slice::from_raw_parts_mut(string.chars().pointer(), length) };
            fill(units, sources.each_ref().map(|source| Str(source.get())));
            Ok(string)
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
        self.build_string(count, [source], |units, [source]| {
            units.copy_from_slice(&source.units()[from..][..count])
        })
    }

    pub fn concatenate(&self, first: Str, second: Str) -> Result<ObjectRef> {
        match (first.0.length(), second.0.length()) {
            (1.., 0) => Ok(first.0),
            (0, 1..) => Ok(second.0),
            (head, tail) => self.build_string(head + tail, [first, second], |units, [first, second]| {
                units[..head].copy_from_slice(first.units());
                units[head..].copy_from_slice(second.units());
            }),
        }
    }

    /// Invalid sequences become U+FFFD.
    pub fn string_from_utf8(&self, bytes: &[u8]) -> Result<ObjectRef> {
        let mut text = String::from_utf8_lossy(bytes);
        if self.heap().space.contains(Address::of(text.as_ptr())) {
            // The allocation may move the object that holds the bytes.
            text.to_mut();
        }
        let length = if text.is_ascii() { text.len() } else { text.encode_utf16().count() };
        self.build_string(length, [], |units, []| {
            units.iter_mut().zip(text.encode_utf16()).for_each(|(place, unit)| *place = unit);
        })
    }
}

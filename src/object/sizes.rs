//! The CLR's layout, which has a form for 64-bit targets and one for 32-bit ones. All of it follows from the size of a word,
//! which is that of a reference, a header and a type word, and the alignment of objects.
//!
//! | | Header | Type | Length | Elements | Smallest object |
//! |---|--:|--:|--:|--:|--:|
//! | 64 bits | at -8 | at 0 | at 8 | from 16 | 24 |
//! | 32 bits | at -4 | at 0 | at 4 | from 8 | 12 |

pub use crate::os::cpu::{HAS_SHORT_WORDS, WORD};

/// A GCDesc packs two numbers into a word.
pub const HALF_BITS: u32 = usize::BITS / 2;
/// No address has a bit above these.
pub const ADDRESS_BITS: u32 = if HAS_SHORT_WORDS { 32 } else { 48 };

/// The part of a header that comes before the sync word, and is the host's.
pub const HOST_BYTES: usize = WORD - 4;
pub const MIN_OBJECT_SIZE: usize = 3 * WORD;
/// Where the length ends. A string's units follow, and in an array any padding, which is the host's.
pub const LENGTH_END: usize = WORD + 4;
/// The type word, the length and that padding.
pub const ARRAY_HEAD: usize = 2 * WORD;
/// The header, the type, the length and the terminator.
pub const STRING_BASE_SIZE: usize = WORD + LENGTH_END + 2;

pub const MAX_ARRAY_LENGTH: usize = 2_147_483_591;
pub const MAX_STRING_LENGTH: usize = 1_073_741_791;
/// The distance between any two bytes of an object is an `isize`, with room for rounding. No lengths reach it on 64 bits.
pub const MAX_OBJECT_SIZE: usize = isize::MAX as usize + 1 - (64 << 10);

/// The size of an instance that has been asked for, before it is rounded. It does not wrap, and so may not fit an address.
#[inline(always)]
pub fn exact_size(base_size: usize, length: u32, element_size: usize) -> u64 {
    base_size as u64 + u64::from(length) * element_size as u64
}

/// That in whole words, or else more than `MAX_OBJECT_SIZE` but little enough to add padding to.
#[inline(always)]
pub fn rounded_size(exact: u64) -> usize {
    const SPARE: u64 = WORD as u64 - 1;
    ((exact + SPARE) & !SPARE).min(isize::MAX as u64 + 1) as usize
}

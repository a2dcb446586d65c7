//! What a host says of its values, and the checks that make them safe to decode.

use crate::heap::Heap;
use crate::object::{ADDRESS_BITS, Address, ValueEncoding, WORD};
use crate::report::{Error, Result};
use crate::space::{Fate, Space};

/// The bits that an object's address may have.
const ADDRESS_MASK: u64 = (1 << ADDRESS_BITS) - WORD as u64;
/// Where addresses have 47 bits, the 48th is free for a tag.
const ALWAYS_ADDRESS: u64 = ADDRESS_MASK & !(1 << 47);
const MAX_TAG_BITS: u32 = 6;

/// A value is a reference if its bits under `match_mask` are `match_bits`, and the number under `tag_mask` is
/// in the set `reference_tags`.
pub fn describe(
    match_mask: u64,
    match_bits: u64,
    tag_mask: u64,
    reference_tags: u64,
) -> Result<ValueEncoding> {
    let (tag_shift, tag_bits) = (tag_mask.trailing_zeros() % u64::BITS, tag_mask.count_ones());
    let fault = if (match_mask | tag_mask) & ALWAYS_ADDRESS != 0 {
        let (low, high) = (ALWAYS_ADDRESS.trailing_zeros(), ALWAYS_ADDRESS.ilog2());
        format!(
            "matchMask is {match_mask:#x} and tagMask {tag_mask:#x}, but bits {low} to {high} hold the address"
        )
    } else if match_bits & !match_mask != 0 {
        format!("matchBits is {match_bits:#x}, which has bits outside matchMask, {match_mask:#x}")
    } else if tag_bits > MAX_TAG_BITS || (tag_mask >> tag_shift).trailing_ones() != tag_bits {
        format!("tagMask is {tag_mask:#x}, but must be at most {MAX_TAG_BITS} adjacent bits")
    } else if (tag_mask == 0) != (reference_tags == 0)
        || reference_tags.checked_shr(1 << tag_bits).is_some_and(|beyond| beyond != 0)
    {
        format!(
            "referenceTags is {reference_tags:#x}, but must name some of the tags in tagMask, {tag_mask:#x}"
        )
    } else if match_mask | tag_mask == 0 {
        return Ok(ValueEncoding::PLAIN);
    } else {
        // Decoding looks at six bits, so those above the tag must not matter.
        let is_reference = |six: &u64| tag_mask == 0 || reference_tags >> (six % (1 << tag_bits)) & 1 != 0;
        return Ok(ValueEncoding {
            match_mask,
            match_bits,
            tag_shift,
            reference_tags: (0..64).filter(is_reference).fold(0, |set, six| set | 1 << six),
            address_mask: (ADDRESS_MASK & !match_mask & !tag_mask) as usize,
            tested_bits: match_mask | tag_mask,
            ..ValueEncoding::PLAIN
        });
    };
    Err(Error::Argument(format!("in the value encoding, {fault}")))
}

pub(super) fn check_fit(encoding: &ValueEncoding, space: &Space) -> Result<()> {
    let last = space.base() + space.size() - WORD;
    if last.0 & encoding.address_mask == last.0 {
        return Ok(());
    }
    Err(Error::Argument(format!(
        "the value encoding uses bit 47, but addresses here need it: one is {last:?}"
    )))
}

/// The address in the heap that a word of unknown type may stand for, bare or as a value. The encoding keeps all
/// the bits of a bare address that tell its object.
#[inline(always)]
pub(super) fn pointer_in(word: usize, heap: &Heap) -> Option<Address> {
    Some(heap.traits.encoding.as_pointer(word)).filter(|&it| heap.space.contains(it - WORD))
}

/// The same for any word, but only into the `condemned` generations. It holds copies, which a loop keeps in registers.
#[inline(always)]
pub(super) fn condemned_pointers(heap: &Heap, condemned: usize) -> impl Fn(usize) -> Option<Address> + Copy {
    let (mask, fates) = (heap.traits.encoding.pointer_mask, heap.space.fate_map());
    move |word| {
        let is_condemned = |fate: Fate| condemned == 2 || !fate.is_settled();
        Some(Address(word & mask)).filter(|&it| fates.get(it - WORD).is_some_and(is_condemned))
    }
}

//! The layouts that inline code is compiled against, for a JIT that has no C header.

use std::ffi::c_char;
use std::mem::offset_of;

use super::arguments::Arg;
use super::status::or_fail;
use crate::embed::abi::*;
use crate::report::Error;

const VALUES: &[(&str, usize)] = &[
    ("CLR_ABI_VERSION", CLR_ABI_VERSION as usize),
    ("CLR_INLINE_SLACK", CLR_INLINE_SLACK),
    ("CLR_REGION_SHIFT", CLR_REGION_SHIFT as usize),
    ("CLR_CARD_SHIFT", CLR_CARD_SHIFT as usize),
    ("CLR_WATCH_SHIFT", CLR_WATCH_SHIFT as usize),
    ("CLR_BUNDLE_SHIFT", CLR_BUNDLE_SHIFT as usize),
    ("CLR_TYPE_NEEDS_ZEROING", CLR_TYPE_NEEDS_ZEROING as usize),
    ("ClrType.flags", offset_of!(ClrType, flags)),
    ("ClrType.baseSize", offset_of!(ClrType, base_size)),
    ("ClrType.objectSize", offset_of!(ClrType, object_size)),
    ("ClrType.arrayBaseSize", offset_of!(ClrType, array_base_size)),
    ("ClrType.hostWord", offset_of!(ClrType, host_word)),
    ("ClrThread.fastLimit", offset_of!(ClrThread, fast_limit)),
    ("ClrThread.allocPointer", offset_of!(ClrThread, alloc_pointer)),
    ("ClrThread.allocLimit", offset_of!(ClrThread, alloc_limit)),
    ("ClrThread.smallBytes", offset_of!(ClrThread, small_bytes)),
    ("ClrThread.otherBytes", offset_of!(ClrThread, other_bytes)),
    ("ClrThread.heapBase", offset_of!(ClrThread, heap_base)),
    ("ClrThread.heapSize", offset_of!(ClrThread, heap_size)),
    ("ClrThread.addressMask", offset_of!(ClrThread, address_mask)),
    ("ClrThread.generations", offset_of!(ClrThread, generations)),
    ("ClrThread.cards", offset_of!(ClrThread, cards)),
    ("ClrThread.bundles", offset_of!(ClrThread, bundles)),
    ("ClrThread.writeWatch", offset_of!(ClrThread, write_watch)),
    ("ClrThread.roots", offset_of!(ClrThread, roots)),
    ("ClrThread.rootCount", offset_of!(ClrThread, root_count)),
    ("ClrThread.rootCapacity", offset_of!(ClrThread, root_capacity)),
    ("ClrThread.stringType", offset_of!(ClrThread, string_type)),
    ("ClrThread.pollRequested", offset_of!(ClrThread, poll_requested)),
];

/// The offset of a field of ClrThread or ClrType, named like "ClrThread.allocPointer", or the value of a constant
/// that inline code uses, such as "CLR_ABI_VERSION", as this library has it. Never collects.
///
/// Fails with -1 and CLR_ARGUMENT for any other name.
#[unsafe(no_mangle)]
pub extern "C" fn ClrGetLayoutValue(name: Arg<*const c_char>) -> i64 {
    or_fail(-1, || {
        let name = name.text("name")?;
        let found = VALUES.iter().find(|(known, _)| known.as_bytes() == name.to_bytes());
        let unknown = || Error::Argument(format!("name is {name:?}, which inline code does not use"));
        found.map(|&(_, value)| value as i64).ok_or_else(unknown)
    })
}

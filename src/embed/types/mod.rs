//! Types. They belong to the process, and serve every heap.

mod blocks;
mod definition;
mod descriptor;
mod gcdesc;
mod layout;
mod retired;

use crate::os::Held;
pub use blocks::Contents;
pub(super) use blocks::{BLOCK_ALIGNMENT, BLOCK_HEAD, BlockTypes, block_types};
pub(super) use definition::{
    alignment_of, any_is_traced, any_may_be_weak, expect_wide_values, extension_of, inline_sizes_of, is_type,
    release_instance,
};
pub use definition::{define, definition_of, string_type};
pub use descriptor::{Descriptor, Finalizer, FreedFn, ReleaseFn};
pub use retired::retire;
pub(super) use retired::{TYPE_BYTES, acquit, any_unused, forget_heap, free_unused, note_instances};

pub(super) fn hold() -> Held<'static> {
    Box::new((retired::hold(), definition::hold()))
}

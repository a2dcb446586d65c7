//! The types of blocks, which are arrays of words.

use std::ffi::CStr;

use once_cell::race::OnceBox;

use super::definition::define;
use super::descriptor::Descriptor;
use crate::object::{Form, SlotKind, SlotRun, TypeRef, WORD};
use crate::report::Result;

/// That of malloc's memory.
pub(in crate::embed) const BLOCK_ALIGNMENT: usize = 16;
/// From a block's reference to its elements.
pub(in crate::embed) const BLOCK_HEAD: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Contents {
    /// Zeros at first, and scanned conservatively.
    Anything,
    /// Neither zeroed nor scanned.
    Data,
}

pub(in crate::embed) struct BlockTypes {
    pub by_contents: [TypeRef; 2],
    pub freed: TypeRef,
}

impl BlockTypes {
    #[inline(always)]
    pub fn of(&self, contents: Contents) -> TypeRef {
        self.by_contents[contents as usize]
    }

    pub fn has(&self, ty: TypeRef) -> bool {
        self.by_contents.contains(&ty) || ty == self.freed
    }
}

/// Threads race to make them, since the child of a fork would wait for good on one that was at it.
pub(in crate::embed) fn block_types() -> Result<&'static BlockTypes> {
    static TYPES: OnceBox<BlockTypes> = OnceBox::new();
    TYPES.get_or_try_init(|| {
        let words = SlotRun { kind: SlotKind::strong(Form::Ambiguous), ..SlotRun::references(0, 1) };
        let block = |name: &CStr, slots| {
            let array = Descriptor::array(name.into(), WORD, slots)?;
            define(Descriptor {
                instance_size: BLOCK_HEAD,
                alignment: BLOCK_ALIGNMENT,
                aligned_offset: 0,
                ..array
            })
        };
        let by_contents = [block(c"block", vec![words])?, block(c"data block", vec![])?];
        Ok(Box::new(BlockTypes { by_contents, freed: block(c"freed block", vec![])? }))
    })
}

//! The types of blocks, which are arrays of words.

use once_cell::race::OnceBox;

use super::definition::{define, extension_of};
use super::descriptor::Descriptor;
use crate::object::{ARRAY_HEAD, Extension, Form, SlotKind, SlotRun, TypeRef, WORD};
use crate::report::Result;

/// That of malloc's memory.
pub(in crate::embed) const BLOCK_ALIGNMENT: usize = 16;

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

    /// It serves all three. No block moves, so the others can do without an extension, which would have them scanned.
    pub fn alignment(&self) -> Option<&Extension> {
        extension_of(&self.by_contents[Contents::Anything as usize])
    }
}

/// Threads race to make them, since the child of a fork would wait for good on one that was at it.
pub(in crate::embed) fn block_types() -> Result<&'static BlockTypes> {
    static TYPES: OnceBox<BlockTypes> = OnceBox::new();
    TYPES.get_or_try_init(|| {
        let words = SlotRun { kind: SlotKind::strong(Form::Ambiguous), ..SlotRun::references(0, 1) };
        let scanned = Descriptor::array(c"block".into(), WORD, vec![words])?;
        let scanned =
            define(Descriptor { alignment: BLOCK_ALIGNMENT, aligned_offset: ARRAY_HEAD, ..scanned })?;
        let [data, freed] =
            [c"data block", c"freed block"].map(|name| define(Descriptor::array(name.into(), WORD, vec![])?));
        Ok(Box::new(BlockTypes { by_contents: [scanned, data?], freed: freed? }))
    })
}

//! Handles: stable slots outside the heap, each with a kind and an extra word. A registration for finalization or
//! release is a handle too, though a young object is only noted for release, among the `newcomers`.
//!
//! They lie in *blocks* of one kind each, and a *group* of blocks has a bit for each that says which kind it holds and
//! whether it refers to anything young or matters to a concurrent cycle. So a pass of a collection looks only at the handles that it is about, and
//! workers share it out by group.
//!
//! Making and freeing a handle changes one word of its block. The lock is only for moving on to another block.

mod block;
mod dying;
mod finalization;
mod handle;
mod newcomers;
mod passes;
mod sort;
mod table;
#[cfg(test)]
mod tests;
mod tidy;

pub use dying::Dying;
pub use handle::{Handle, HandleKind};
pub use newcomers::Pen;
pub use passes::Scope;
pub use table::Handles;

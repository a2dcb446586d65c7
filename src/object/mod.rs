//! Typed addresses, and the layout of objects and types. Raw memory is read and written here, so that the
//! layers above can be plain algorithms.

mod address;
mod edge;
mod reference;
mod scan;
mod span;
mod types;

pub use address::{Address, Slot, WORD};
pub use edge::{Edge, Form, Suspects, ValueEncoding, Visitor};
pub use reference::{Header, MIN_OBJECT_SIZE, ObjectRef, SyncBits, TypeWord};
pub use scan::PlainRun;
pub use span::Span;
pub use types::{Extension, Scanning, SlotRun, Strength, TagTest, TraceFn, TypeFlags, TypeRef, ValueRow};

pub const MAX_ARRAY_LENGTH: usize = 2_147_483_591;
pub const MAX_STRING_LENGTH: usize = 1_073_741_791;

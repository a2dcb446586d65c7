//! Typed addresses, and the layout of objects and types. Raw memory is read and written here, so that the layers above
//! can be plain algorithms.
//!
//! An `Address` promises nothing. A `Slot` is a word that may hold a reference, and an `Edge` is a slot with the way to
//! read it. An `ObjectRef` refers to an object, and an `Instance` is one whose type and size have been read. Making any
//! of those from an address is unsafe, and using it is not.

mod address;
mod alignment;
mod bits;
mod edge;
mod reference;
mod runs;
mod scan;
mod scraps;
mod singles;
mod sizes;
mod slots;
mod span;
mod types;

pub use address::{Address, LINE_SIZE, Slot};
pub use alignment::Alignment;
pub use bits::ones;
pub use edge::{Edge, Form, RootScan, Suspects, ValueEncoding, Visitor};
pub use reference::{Header, Instance, ObjectRef, SyncBits, TypeWord};
pub use runs::{Runs, SLOT_GRAIN};
pub use scan::PlainRun;
pub use scraps::Scraps;
pub use singles::Singles;
pub use sizes::*;
pub use slots::{EntryValue, Lapse, SlotKind, SlotRun, Strength, Tag, TagSet};
pub use span::Span;
pub use types::{Extension, Grip, Scanning, TraceFn, TypeFlags, TypeRef, ValueRow};

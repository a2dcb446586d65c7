//! Looking at a heap whose threads are stopped, and at what it allocates.

mod audit;
mod census;
mod graph;
mod numbering;
mod object_set;
mod path;
mod profile;
mod snapshot;
mod survivors;
mod undescribed;
mod verify;

pub use audit::MarkAudit;
pub use graph::{Graph, Place, Root};
pub use path::RootPath;
pub use profile::Profile;
pub use survivors::{Stretch, Survivors};
pub use verify::{Moment, Verifier};

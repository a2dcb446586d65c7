//! How the library speaks: errors, warnings, the report of a corrupt heap, and the files of diagnostics.

mod delays;
mod destination;
mod error;
mod event;
mod host_time;
pub mod log;
mod output;
pub mod pprof;
mod spans;
mod stages;
mod timeline;

pub use destination::Destination;
pub use error::{Error, Result, check_room};
pub use event::{CollectionEvent, Pause};
pub use host_time::HostWork;
pub use output::Output;
pub use spans::{Span, Spans, Track};
pub use stages::{Bill, Cost, Costs, Meter, Stage};
pub use timeline::Timeline;

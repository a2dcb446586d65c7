//! One table of keys, the sources that fill it, and the settings that result.
//!
//! A [`Key`] is a row of the table in `keys`: a setting's names, its kind and its range. A *source* gives keys values as
//! text: a runtimeconfig.json, the environment, the host's own list, or the .NET [`Runtime`]. [`Sources`] says which are
//! read. What they ask for is a *request*, which remembers where it came from, so that a message can say so.
//!
//! [`Settings`] are the values in use. They come from the requests and from what the [`Machine`] has, so they may differ
//! from what was asked for. `hard_limits` turns percentages and a container's limit into bytes, and `threads` chooses
//! the collector's threads and their CPUs.

mod diagnostics;
mod environment;
mod file;
mod hard_limits;
mod key;
mod keys;
mod machine;
mod parse;
mod requests;
mod runtime;
mod settings;
mod sources;
mod threads;

pub use diagnostics::Diagnostics;
pub use hard_limits::LimitChanges;
pub use key::{Key, Value};
pub use keys::KEYS;
pub use machine::Machine;
pub use parse::Kind;
pub use runtime::Runtime;
pub use settings::Settings;
pub use sources::Sources;

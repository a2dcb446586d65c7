//! Sharing work out among threads. Nothing here knows what the work is for.
//!
//! The thread that runs a pause is the *leader*, and the `gang` has its *helpers*. All of them are *workers*. Work that is
//! known in advance is a `bag` of numbers, such as those of regions. Work that turns up as it is done is a `task` on a
//! worker's own `stack`, whose older part goes on a shelf, where any other may steal it.

mod bag;
mod gang;
mod shelves;
mod stack;
mod task;

pub use bag::Bag;
pub use gang::{Gang, Helpers};
pub use shelves::Shelves;
pub use stack::WorkStack;
pub use task::{Job, Slice, Task};

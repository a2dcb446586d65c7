//! The stages of a collection. Each hands the crew what is to be done for a region, a handle or a place, and leaves it to
//! the crew who does that.

mod adopt;
mod condemn;
mod defragment;
mod roots;
mod sweep;
mod trim;
mod weak;

pub use adopt::adopt_new_objects;
pub use sweep::{BITMAP_WORK, sweep_lazily};

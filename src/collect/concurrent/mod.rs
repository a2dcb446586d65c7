//! Marking generation 2 beside the running threads, by incremental update.
//!
//! A *cycle* goes in *rounds*. Each begins in a young pause, which finds the old objects that the roots and the young
//! generations refer to. *Markers* then trace from those, and scan again the *grey* places, which the program has
//! written to. They are the `background` thread with some helpers, and threads that *assist* for what they allocate.
//!
//! Nothing here has to be complete: the cycle ends in a full collection that goes on from these marks. What must hold for
//! that is that an unmarked old object which a marked one refers to is a task, or that the slot is in one of the cycle's
//! places or is watched. Young collections go on meanwhile, with the markers halted, and mark what they promote; a slot of
//! that which breaks the rule makes its place grey.

mod background;
mod candidates;
mod marking;

pub use background::Background;
pub use marking::Marking;

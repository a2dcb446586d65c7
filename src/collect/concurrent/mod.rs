//! Marking generation 2 beside the running threads, by incremental update.
//!
//! A *cycle* goes in *rounds*. Each begins in a young pause, which finds the old objects that the roots and the young
//! generations refer to, and makes the places *grey* that the program has written to. *Markers* trace from there, and look at
//! the handles that have changed. They are the `background` thread with some helpers, and threads that *assist* for what they
//! allocate. A weak slot, an ephemeron or a handle whose object is unmarked is left *waiting* for the next round.
//!
//! A pause gives the cycle one *slice* of work. If that is enough for all of a new round, the program has had no chance to
//! change anything, so the marks are complete and the `ending` follows. Otherwise the pause gives up, and the markers go on.
//!
//! What must hold is that an unmarked old object which a marked one or a strong handle refers to is a task, or that the slot
//! is watched or in one of the cycle's places, or the handle pending. Young collections go on meanwhile, with the markers
//! halted, and mark what they promote. They watch each slot of that which breaks the rule.

mod background;
mod candidates;
mod ending;
mod limit;
mod marking;
mod rounds;

pub use background::Background;
pub use marking::Marking;

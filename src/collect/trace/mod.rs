//! The trace: finding all that is reachable from some first objects.
//!
//! A `worker` takes tasks off its stack and scans them. For each slot it `reach`es the target: the *fate* of the target's
//! region says whether that is copied, marked or left alone. The same loop serves a pause and a concurrent cycle, and is
//! compiled once for each `Mode`. An object that is to be marked is only `found` at first, and fetched in a batch. Then
//! `nearby` has a loop of its own for it and its neighbours.
//!
//! What cannot be done on the spot is noted in a set of places, and `revisit`ed. The `crew` runs all this on the workers of
//! a pause.

mod awaited;
mod blocks;
mod crew;
mod found;
mod handles;
mod lookahead;
mod nearby;
mod reach;
mod revisit;
mod roots;
mod survivor;
mod tally;
mod terms;
mod waiters;
mod weak;
mod worker;

pub use crew::{Crew, REGION_GRAIN, Scene};
pub use lookahead::Lookahead;
pub use revisit::Pass;
pub use survivor::survivor_of;
pub use tally::{Left, Tally};
pub use terms::{CycleNotes, Goal, Trace, Unreached};
pub use worker::Worker;

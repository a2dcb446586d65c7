//! Telling a host of each pause while its threads are still stopped, for one that has tools of its own to serve.

use std::time::Duration;

use super::{CollectionInfo, Heap, LatencyMode, Reason};
use crate::host::Stopped;
use crate::report::Costs;
use crate::space::Usage;

/// A collection that is about to run.
pub struct Beginning {
    pub reason: Reason,
    /// The oldest that it condemns.
    pub generation: usize,
    pub begins_cycle: bool,
    /// Since the heap was made.
    pub started: Duration,
    pub before: [Usage; 5],
}

/// One that has run, and how the heap goes on.
pub struct Ending<'a> {
    pub info: &'a CollectionInfo,
    pub costs: &'a Costs,
    pub latency: LatencyMode,
    /// As `Heap::budgets` gives them.
    pub budgets: (usize, usize),
}

/// It may look at every object, but must call nothing that takes the heap's lock.
pub trait Witness: Sync {
    fn begin(&self, _: Stopped, beginning: &Beginning);

    fn end(&self, _: Stopped, ending: &Ending);
}

impl Heap {
    /// Only the first counts.
    pub fn set_witness(&self, witness: &'static dyn Witness) {
        _ = self.witness.set(witness);
    }
}

//! Looking at the objects that are alive.

use super::Heap;
use crate::host::{Host, Scanner};
use crate::inspect::Graph;
use crate::report::{Error, Result};

impl Heap {
    /// The contexts must have been retired.
    pub(super) fn graph<'a>(&'a self, scanner: Scanner<'a>) -> Result<Graph<'a>> {
        Graph::new(&self.space, scanner, &self.handles)
    }

    /// Runs `work` beside the program, while no region is taken, swept or freed. Threads that need memory wait for it.
    pub fn with_regions_fixed<T>(&self, work: impl FnOnce() -> T) -> T {
        let _state = self.state();
        work()
    }

    /// Runs `look` with the threads stopped. Nothing is collected, but another thread's collection may come first.
    pub fn look_inside(&self, host: &dyn Host, mut look: impl FnMut(&Graph) -> Result<()>) -> Result<()> {
        let mut outcome = Ok(());
        self.with_threads_stopped(host, |stopped| {
            outcome = match host.veto() {
                Some(veto) => {
                    Err(Error::InvalidOperation(format!("the heap cannot be walked, because {veto}")))
                }
                None => {
                    self.graph(Scanner { host, traits: self.traits, stopped }).and_then(|graph| look(&graph))
                }
            };
        });
        outcome
    }
}

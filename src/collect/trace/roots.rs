//! Tracing the host's roots.

use super::terms::Any;
use super::worker::Worker;
use crate::handles::Handle;
use crate::object::{Address, Edge, Visitor};
use crate::space::Generation;

/// The work of finding and reading a root.
const ROOT_WORK: usize = 16;

impl Worker<'_> {
    pub fn count_handles(&mut self, visited: usize) {
        self.tally.outcome.handles_visited += visited;
        self.tally.work += visited * size_of::<Handle>();
    }

    #[inline(always)]
    fn at_root(&mut self, visit: impl FnOnce(&mut Self)) {
        self.tally.work += ROOT_WORK;
        self.is_at_roots = true;
        visit(self);
        self.is_at_roots = false;
    }
}

impl Visitor for Worker<'_> {
    fn strong(&mut self, edge: Edge) {
        self.tally.outcome.roots_visited += 1;
        self.at_root(|worker| worker.trace::<Any>(edge, Generation::NURSERY));
    }

    fn weak(&mut self, edge: Edge, tombstone: usize) {
        self.tally.outcome.roots_visited += 1;
        self.at_root(|worker| worker.visit_weak(edge, tombstone, Generation::NURSERY));
    }

    fn ephemeron(&mut self, key: Edge, value: Edge, tombstone: usize) {
        self.at_root(|worker| worker.visit_ephemeron(key, value, tombstone, Generation::NURSERY));
    }

    fn count_read(&mut self, bytes: usize) {
        self.tally.work += bytes;
    }

    fn pin(&mut self, pointer: Address) {
        self.tally.outcome.roots_visited += 1;
        self.at_root(|worker| worker.pin_at(pointer));
    }
}

//! Diagnostics, as far as they need a C host's threads and the end of its process.

use std::sync::Once;

use super::registry;
use super::running::Running;
use crate::handles::HandleKind;
use crate::heap::Heap;
use crate::inspect::{Graph, RootPath};
use crate::object::ObjectRef;
use crate::os;
use crate::report::Result;

/// Sees to it that the reports of `heap` are finished when the process exits.
pub(super) fn finish_reports_at_exit(heap: &Heap) {
    extern "C" fn finish_all() {
        registry::listed().iter().for_each(|vm| vm.heap.finish_reports());
    }
    static REGISTERED: Once = Once::new();
    if heap.has_unfinished_reports() {
        REGISTERED.call_once(|| os::thread::at_exit(finish_all));
    }
}

/// All of these stop the other threads, and may wait for a collection.
impl Running {
    pub fn set_diagnostic(&self, name: &str, value: Option<&str>) -> Result<()> {
        let outcome = self.unscanned(|| self.heap().set_diagnostic(self.host(), name, value));
        finish_reports_at_exit(self.heap());
        outcome
    }

    pub fn look_inside(&self, look: impl FnMut(&Graph) -> Result<()>) -> Result<()> {
        self.unscanned(|| self.heap().look_inside(self.host(), look))
    }

    /// Gives `show` a path to `object`, if there is one.
    pub fn find_path(&self, object: ObjectRef, mut show: impl FnMut(RootPath)) -> Result<()> {
        let heap = self.heap();
        // A root of the library's own would be the answer.
        let handle = heap.handles.create(HandleKind::WeakLong, Some(object), 0, &heap.space)?;
        let outcome = self.look_inside(|graph| {
            handle
                .target()
                .map_or(Ok(None), |it| graph.path_to(it))
                .map(|it| it.into_iter().for_each(&mut show))
        });
        heap.handles.free(handle);
        outcome
    }
}

//! The end of a cycle whose marks are complete. All that is marked has been settled, so this sees only the dying: weak
//! references are cleared, finalizers are queued, and the candidates are emptied.

use std::sync::atomic::Ordering::Relaxed;

use super::marking::Marking;
use crate::collect::trace::{Crew, Left, Scene, Unreached};
use crate::collect::{Shelves, evacuate};
use crate::handles::HandleKind::{Finalizable, WeakShort};
use crate::handles::Scope;
use crate::host::Milestone;
use crate::pacing::{Outcome, Plan};
use crate::report::Stage;
use crate::space::{Areas, Generation};

impl Marking {
    /// Queues the unmarked objects that have finalizers, after the short weak references. Returns whether there were any.
    pub(super) fn queue_finalizers(&self, crew: &mut Crew) -> bool {
        let handles = (&*self.handles, Scope::Pending);
        let dying = crew.find_dying(handles, Finalizable);
        if dying.is_empty() {
            return false;
        }
        crew.host().pass(crew.stopped(), Milestone::AfterRoots, Generation::OLD.number());
        crew.update_handles(handles, &[WeakShort]);
        self.clear_unmarked(crew, Unreached::ClearWeak);
        crew.queue_finalizers(dying)
    }

    /// Each place's tasks are done at once, since one that found no memory would leave a slot uncleared.
    fn clear_unmarked(&self, crew: &mut Crew, which: Unreached) {
        let (usual, marker) = (crew.leader.trace, &mut crew.leader);
        marker.trace.unreached = which;
        marker.begin_revisits();
        self.space.cycle.waiting.take_all(self.space.frontier(), |window| {
            marker.tally.work += window.end - window.start;
            marker.revisit_window(window, None);
            while marker.drain(usize::MAX >> 1) || marker.stack.refill() {}
        });
        if crew.has(Left::WEAK_ROOTS) {
            self.scan_exact_roots(crew);
        }
        crew.leader.trace = usual;
    }

    /// Comes in the pause in which `advance` has completed the marks, and leaves generation 2 to be swept. `audit` is called
    /// once the unmarked objects count as dead.
    pub fn end(
        &self,
        mut scene: Scene,
        plan: &Plan,
        (areas, shelves): (&mut Areas, &mut Shelves),
        audit: impl FnOnce(),
    ) -> Outcome {
        let (host, stopped, handles) =
            (scene.scanner.host, scene.scanner.stopped, (&*self.handles, Scope::Pending));
        scene.meter.enter(Stage::Weak);
        self.with_crew(scene.again(), plan.help, |crew| {
            let before = crew.own_work();
            crew.leader.tally.left.set(Left::WEAK_ROOTS, self.has_weak_roots.load(Relaxed));
            // This comes first, since an interior pointer leads to a dead object only until the sweep has begun.
            self.clear_unmarked(crew, Unreached::ClearAll);
            self.space.begin_sweep(stopped);
            areas.forget_old_holes();
            audit();
            host.pass(stopped, Milestone::BeforeRoots, Generation::OLD.number());
            host.pass(stopped, Milestone::AfterRoots, Generation::OLD.number());
            crew.update_handles(handles, &[WeakShort]);
            crew.forget_the_dead(handles, Generation::OLD);
            crew.count_dying(before, usize::MAX);
        });
        let compacted = if self.has_candidates() {
            scene.meter.enter(Stage::Defragment);
            evacuate(scene, plan, areas, shelves)
        } else {
            self.drop_candidates();
            false
        };
        let (marked, strongly_marked) = (self.progress().marked, self.counters.strongly_marked.load(Relaxed));
        let resurrected = if strongly_marked == 0 { 0 } else { marked.saturating_sub(strongly_marked) };
        let marked_later = marked.saturating_sub(self.counters.first_round_marked.load(Relaxed));
        let work_once = self.counters.first_round_work.load(Relaxed) + marked_later;
        let leaves = self.counters.leaves.load(Relaxed);
        Outcome { survived: marked, leaves, resurrected, work_once, compacted, ..Outcome::default() }
    }
}

//! Settling what is weakly held, in the CLR's order.

use crate::collect::Collection;
use crate::collect::trace::{Crew, Left, Pass, Unreached};
use crate::handles::HandleKind::{Dependent, Finalizable, Ready, WeakShort};
use crate::host::{Milestone, RootPass, Source};

impl<'a> Collection<'a> {
    pub fn settle_weak(&self, crew: &mut Crew<'a, '_>) {
        self.trace_ephemerons(crew);
        crew.weigh(Source::Ephemerons);
        crew.host().pass(self.stopped, Milestone::AfterRoots, self.plan.condemned.number());
        crew.update_handles(self.handles, &[WeakShort]);

        let dying = crew.find_dying(self.handles, Finalizable);
        // With nothing to bring back to life, one pass clears the short and the long.
        if !dying.is_empty() {
            self.clear_unreached(crew, Unreached::ClearWeak);
        }
        if crew.queue_finalizers(dying) {
            let alive = crew.leader.tally.reached();
            self.reach_handles(crew, &[Ready]);
            crew.trace();
            self.trace_ephemerons(crew);
            crew.leader.tally.outcome.resurrected = crew.leader.tally.reached() - alive;
        }
        crew.weigh(Source::Dying);

        self.clear_unreached(crew, Unreached::ClearAll);
        crew.forget_the_dead(self.handles, self.plan.condemned);
        crew.leader.rest();
    }

    fn trace_ephemerons(&self, crew: &mut Crew<'a, '_>) {
        if crew.has(Left::EPHEMERONS) || self.handles.0.groups_with(&[Dependent]) != 0 {
            crew.trace_ephemerons(|crew| {
                if crew.has(Left::EPHEMERONS) {
                    self.revisit_deferred(crew, Pass::Gather);
                }
                crew.for_each_handle(self.handles, &[Dependent], |worker, handle| {
                    if let Some((key, value)) = handle.target().zip(handle.secondary()) {
                        worker.tally.outcome.ephemerons_visited += 1;
                        worker.depend(key, value);
                    }
                });
            });
        }
    }

    /// Clears the slots whose targets have not been reached.
    fn clear_unreached(&self, crew: &mut Crew<'a, '_>, which: Unreached) {
        if crew.has(Left::WEAK_SLOTS) {
            crew.leader.trace.unreached = which;
            self.revisit_deferred(crew, Pass::Scan);
            crew.trace();
            crew.leader.trace.unreached = Unreached::Defer;
        }
    }

    /// What is still undecided is deferred anew.
    fn revisit_deferred(&self, crew: &mut Crew<'a, '_>, pass: Pass) {
        let has_roots = crew.take(Left::WEAK_ROOTS);
        crew.take(Left::WEAK_SLOTS | Left::EPHEMERONS);
        crew.revisit(&self.space.deferred, pass);
        if has_roots {
            crew.at_host_roots(|crew| {
                crew.host().scan_roots(self.stopped, RootPass::Trace, self.plan.condemned.number(), crew)
            });
        }
    }
}

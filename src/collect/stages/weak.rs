//! Settling what is weakly held, in the CLR's order.

use crate::collect::Collection;
use crate::collect::trace::{Crew, Left, Pass, Unreached, survivor_of};
use crate::handles::HandleKind::{self, Conditional, Dependent, Finalizable, Ready, Release};
use crate::handles::HandleKind::{WeakInterior, WeakLong, WeakShort};
use crate::handles::{Dying, Handle};
use crate::host::{Milestone, RootPass};
use crate::object::{ObjectRef, SyncBits};

impl<'a> Collection<'a> {
    pub fn settle_weak(&self, crew: &mut Crew<'a, '_>, audit: impl FnOnce()) {
        let (host, condemned) = (crew.host(), self.plan.condemned.number());
        self.trace_ephemerons(crew);
        audit();
        host.pass(self.stopped, Milestone::AfterRoots, condemned);
        self.update_handles(crew, &[WeakShort]);
        self.clear_unreached(crew, Left::WEAK_SLOTS, Unreached::ClearWeak);

        // None is traced until all are queued, since that would bring others back to life.
        let is_due = |dead| !host.finalize_eagerly(dead) && !dead.take(SyncBits::FINALIZER_SUPPRESSED);
        let (queued, work) = self.find_dying(crew, Finalizable).queue(is_due);
        crew.leader.tally.work += work;
        if queued != 0 {
            let alive = crew.leader.tally.reached();
            crew.leader.tally.outcome.queued_for_finalization = queued;
            self.reach_handles(crew, &[Ready]);
            crew.trace();
            self.trace_ephemerons(crew);
            crew.leader.tally.outcome.resurrected = crew.leader.tally.reached() - alive;
        }

        self.clear_unreached(crew, Left::WEAK_SLOTS | Left::EPHEMERONS, Unreached::ClearAll);
        self.update_handles(crew, &[WeakLong, Conditional, Dependent, WeakInterior]);
        let released = self.find_dying(crew, Release);
        crew.leader.tally.work += released.release(|dead, extra| host.release(dead, extra));
        self.sweep_weak_tables(crew);
        crew.leader.rest();
    }

    pub fn sweep_weak_tables(&self, crew: &mut Crew<'a, '_>) {
        crew.at_host_roots(|crew| {
            crew.host().sweep_weak_tables(self.stopped, self.plan.condemned.number(), &mut |object| {
                crew.leader.tally.work += size_of::<Handle>();
                self.new_address(object)
            });
        });
    }

    fn new_address(&self, object: ObjectRef) -> Option<ObjectRef> {
        survivor_of(object, self.space).map(|(survivor, _)| survivor)
    }

    #[inline(always)]
    pub fn update_handles(&self, crew: &mut Crew<'a, '_>, kinds: &[HandleKind]) {
        crew.for_each_handle(self.handles, kinds, |_, handle| {
            handle.update(self.stopped, |it| self.new_address(it))
        });
    }

    /// Updates the registrations of `kind` whose objects live, and returns the others.
    #[inline(always)]
    fn find_dying(&self, crew: &mut Crew<'a, '_>, kind: HandleKind) -> Dying<'a> {
        let dying = Dying::new(self.handles.0, self.stopped);
        let (handles, scope) = self.handles;
        crew.for_each_group(handles.groups_with(&[kind]), |worker, groups| {
            let mut batch = dying.batch();
            let visited = handles.visit(groups, scope, &[kind], |handle| {
                handle.update(self.stopped, |object| {
                    self.new_address(object).or_else(|| {
                        batch.add(handle);
                        Some(object)
                    })
                });
            });
            worker.count_handles(visited);
        });
        dying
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

    /// Clears the slots whose targets have not been reached, if any of those `kinds` has been deferred.
    fn clear_unreached(&self, crew: &mut Crew<'a, '_>, kinds: Left, which: Unreached) {
        if crew.has(kinds) {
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

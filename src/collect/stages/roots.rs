//! Where a trace begins: the pins, the roots and the cards.

use crate::collect::Collection;
use crate::collect::trace::{Crew, Lookahead, Pass, Worker};
use crate::handles::Handle;
use crate::handles::HandleKind::{self, Finalizable, Pinned, Ready, Strong};
use crate::host::{Milestone, RootPass, Source};

impl<'a> Collection<'a> {
    pub fn pin(&self, crew: &mut Crew<'a, '_>) {
        let (host, condemned) = (crew.host(), self.plan.condemned.number());
        host.pass(self.stopped, Milestone::BeforeRoots, condemned);
        crew.at_host_roots(|crew| host.scan_pins(self.stopped, condemned, crew));
        self.visit_fetching(crew, &[Pinned], |worker, handle| {
            handle.target().into_iter().for_each(|it| worker.pin(it))
        });
    }

    pub fn reach_roots(&self, crew: &mut Crew<'a, '_>) {
        let (host, handles) = (crew.host(), self.handles.0);
        crew.at_host_roots(|crew| {
            host.scan_roots(self.stopped, RootPass::Trace, self.plan.condemned.number(), crew)
        });
        let mut traced = crew.weigh(Source::Roots);
        handles.forget_drained(self.stopped);
        // What a prelude queued would be a root of the full collection, and hide the death of all that it refers to.
        self.reach_handles(crew, if self.plan.is_prelude { &[Ready, Finalizable] } else { &[Ready] });
        traced += crew.weigh(Source::FinalizationQueue);
        self.reach_handles(crew, &[Strong]);
        crew.reach_conditional(self.handles);
        traced += crew.weigh(Source::Handles);
        crew.leader.tally.outcome.reached_from_roots = crew.leader.tally.reached() - traced;
    }

    /// Keeps the targets of the handles of `kinds` alive.
    pub fn reach_handles(&self, crew: &mut Crew<'a, '_>, kinds: &[HandleKind]) {
        self.visit_fetching(crew, kinds, |worker, handle| {
            handle.update(self.stopped, |target| Some(worker.reach(target)));
        });
    }

    /// For a visit that reads the targets, which lie all over the heap.
    #[inline(always)]
    fn visit_fetching(
        &self,
        crew: &mut Crew<'a, '_>,
        kinds: &[HandleKind],
        visit: impl Fn(&mut Worker<'a>, &Handle) + Sync,
    ) {
        let (handles, scope) = self.handles;
        crew.for_each_group(handles.groups_with(kinds), |worker, groups| {
            let mut ahead = Lookahead::new();
            let visited = handles.visit(groups, scope, kinds, |handle| {
                handle.target().inspect(|target| target.address().prefetch());
                ahead.pass(handle).into_iter().for_each(|due| visit(worker, due));
            });
            ahead.rest().for_each(|due| visit(worker, due));
            worker.count_handles(visited);
        });
    }

    /// A card is dirtied again only where a slot still refers to something younger.
    pub fn gather_cards(&self, crew: &mut Crew<'a, '_>) {
        if !self.plan.is_full() {
            crew.revisit(&self.space.cards, Pass::GatherCards);
        }
    }
}

//! Where a trace begins: the pins, the roots and the cards.

use crate::collect::Collection;
use crate::collect::trace::{Crew, Lookahead, Pass};
use crate::handles::HandleKind::{Conditional, Pinned, Ready, Strong};
use crate::host::{Milestone, RootPass};
use crate::space::{Action, Generation, Regions};

impl<'a> Collection<'a> {
    pub fn pin(&self, crew: &mut Crew<'a, '_>, young: Regions<'a>) {
        let (host, condemned, (handles, scope)) = (crew.host(), self.plan.condemned.number(), self.handles);
        host.pass(self.stopped, Milestone::BeforeRoots, condemned);
        host.scan_pins(self.stopped, condemned, crew);
        crew.for_each_group(handles.groups_with(&[Pinned]), |worker, groups| {
            let mut ahead = Lookahead::new();
            let visited = handles.visit(groups, scope, &[Pinned], |handle| {
                let target = handle.target().inspect(|target| target.address().prefetch());
                target.and_then(|target| ahead.pass(target)).into_iter().for_each(|due| worker.pin(due));
            });
            ahead.rest().for_each(|due| worker.pin(due));
            worker.count_handles(visited);
        });
        if self.plan.in_place || self.plan.keeps_regions {
            // The young regions without pins become old as they are.
            crew.for_each_of(young, |_, regions| {
                regions
                    .filter(|it| it.fate().is(Action::Copy))
                    .for_each(|it| it.set_fate(Action::Mark, Generation::OLD));
            });
        }
    }

    pub fn reach_roots(&self, crew: &mut Crew<'a, '_>) {
        let (host, (handles, scope)) = (crew.host(), self.handles);
        host.scan_roots(self.stopped, RootPass::Trace, self.plan.condemned.number(), crew);
        crew.for_each_handle(self.handles, &[Strong, Ready], |worker, handle| {
            handle.update(self.stopped, |target| Some(worker.reach(target)));
        });
        // These are updated with the weak ones. The host reads the target's type, which one that has been reached may
        // have lost to a forwarding pointer.
        let visited =
            handles.visit(0..handles.groups_with(&[Conditional]), scope, &[Conditional], |handle| {
                let is_held = |&target: &_| crew.leader.is_unreached(target) && host.holds_strongly(target);
                handle.target().filter(is_held).into_iter().for_each(|target| _ = crew.leader.reach(target));
            });
        crew.leader.count_handles(visited);
    }

    /// A card is dirtied again only where a slot still refers to something younger.
    pub fn gather_cards(&self, crew: &mut Crew<'a, '_>) {
        if self.cycle.is_some() {
            self.space.absorb_watch(self.stopped);
            self.space.cycle.all().into_iter().for_each(|places| crew.revisit(places, Pass::Gather));
        }
        // The objects that a cycle has marked are not scanned again, so their cards still count.
        if !self.plan.is_full() || self.cycle.is_some() {
            crew.revisit(&self.space.cards, Pass::GatherCards);
        }
    }
}

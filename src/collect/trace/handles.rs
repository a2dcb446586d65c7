//! The passes over weak handles and registrations, which a collection and the end of a cycle share.

use std::ops::Range;

use super::crew::Crew;
use super::tally::Left;
use super::worker::Worker;
use crate::handles::HandleKind::{self, Conditional, Dependent, Release, WeakInterior, WeakLong};
use crate::handles::{Dying, Handle, Handles, Scope};
use crate::object::SyncBits;
use crate::report::Stage;
use crate::space::Generation;

impl Worker<'_> {
    /// Reaches the targets that the host holds strongly. Their handles are updated with the weak ones. The host reads the
    /// target's type, which one that has been reached may have lost to a forwarding pointer.
    pub fn reach_conditional(&mut self, (handles, scope): (&Handles, Scope), groups: Range<usize>) {
        let host = self.scanner.expect("only the leader calls the host").host;
        let visited = handles.visit(groups, scope, &[Conditional], |handle| {
            let is_held = |&target: &_| self.is_unreached(target) && host.holds_strongly(target);
            handle.target().filter(is_held).into_iter().for_each(|target| _ = self.reach(target));
        });
        self.count_handles(visited);
    }
}

impl<'a> Crew<'a, '_> {
    /// The same for all groups.
    pub fn reach_conditional(&mut self, handles: (&Handles, Scope)) {
        self.leader.reach_conditional(handles, 0..handles.0.groups_with(&[Conditional]));
    }

    /// Whether the program could still get at an unreached object, once the short weak references are cleared.
    pub fn exposes_unreached(&mut self, (handles, scope): (&Handles, Scope)) -> bool {
        // A host may keep objects in a table of its own until they are released.
        let kinds = &[WeakLong, Conditional, Dependent, WeakInterior, Release];
        let mut is_exposed = self.has(Left::WEAK_ROOTS) || self.host().has_weak_tables();
        let visited = handles.visit(0..handles.groups_with(kinds), scope, kinds, |handle| {
            is_exposed |=
                handle.target().into_iter().chain(handle.secondary()).any(|it| self.leader.is_unreached(it));
        });
        self.leader.count_handles(visited);
        is_exposed || handles.newcomers().any(|it| self.leader.is_unreached(it))
    }

    /// Follows the targets that have moved, and clears those that are unreached.
    #[inline(always)]
    pub fn update_handles(&mut self, handles: (&Handles, Scope), kinds: &[HandleKind]) {
        let stopped = self.stopped();
        self.for_each_handle(handles, kinds, |worker, handle| {
            handle.update(stopped, |it| worker.survivor(it))
        });
    }

    /// Updates the registrations of `kind` whose objects live, and returns the others.
    #[inline(always)]
    pub fn find_dying<'h>(&mut self, (handles, scope): (&'h Handles, Scope), kind: HandleKind) -> Dying<'h>
    where
        'a: 'h,
    {
        let stopped = self.stopped();
        let dying = Dying::new(handles, stopped);
        self.for_each_group(handles.groups_with(&[kind]), |worker, groups| {
            let mut batch = dying.batch();
            let visited = handles.visit(groups, scope, &[kind], |handle| {
                handle.update(stopped, |object| {
                    worker.survivor(object).or_else(|| {
                        batch.add(handle);
                        Some(object)
                    })
                });
            });
            worker.count_handles(visited);
        });
        dying
    }

    /// Returns whether any has become ready. None is traced until all are queued, since that would bring others back to life.
    pub fn queue_finalizers(&mut self, dying: Dying) -> bool {
        let host = self.host();
        let is_due = |dead| {
            let is_due = !host.finalize_eagerly(dead) && !dead.take(SyncBits::FINALIZER_SUPPRESSED);
            if is_due {
                host.queuing(dead);
            }
            is_due
        };
        let (queued, work) = dying.queue(self.leader.trace.traits.critical_finalizer, is_due);
        self.leader.tally.work += work;
        self.leader.tally.outcome.queued_for_finalization += queued;
        queued != 0
    }

    /// Comes once nothing more can be reached.
    #[inline(always)]
    pub fn forget_the_dead(&mut self, handles: (&Handles, Scope), condemned: Generation) {
        self.update_handles(handles, &[WeakLong, Conditional, Dependent, WeakInterior]);
        let (host, released) = (self.host(), self.find_dying(handles, Release));
        self.leader.tally.work += released.release(|dead, extra| host.release(dead, extra));
        self.settle_newcomers(handles.0);
        self.sweep_weak_tables(condemned);
    }

    /// Releases the dead ones, and follows the others.
    pub fn settle_newcomers(&mut self, handles: &Handles) {
        let (host, stopped, leader) = (self.host(), self.stopped(), &mut self.leader);
        let (seen, made) = handles.settle_newcomers(stopped, leader.space, |object| {
            leader.survivor(object).or_else(|| {
                host.release(object, 0);
                None
            })
        });
        leader.count_handles(seen + made);
    }

    pub fn sweep_weak_tables(&mut self, condemned: Generation) {
        let (host, stopped) = (self.host(), self.stopped());
        self.at_host_roots(|crew| {
            host.sweep_weak_tables(stopped, condemned.number(), &mut |object| {
                crew.leader.tally.work += size_of::<Handle>();
                crew.leader.survivor(object)
            });
        });
        if host.follows_objects() {
            self.within(Stage::Tools, |crew| {
                host.follow_objects(stopped, &mut |it| crew.leader.survivor(it))
            });
        }
    }
}

//! Collections that a heap's own thread runs while the host's threads are all in native mode.
//!
//! Unless the host has agreed, that thread calls none of its callbacks. So it does not collect a heap that needs them,
//! and leaves news for the host's threads to deliver. What it cannot do, it asks of whichever of those comes by next.

use std::sync::Arc;

use super::attach::attach;
use super::current::detach;
use super::hooks::News;
use super::records::{Thread, Vm};
use super::standing::{Standing, declare_ours};
use super::types;
use crate::handles::HandleKind;
use crate::os::aside::aside;
use crate::os::lock;
use crate::report::log;

impl Vm {
    /// Gives the heap's own thread its work.
    pub(super) fn appoint_caretaker(self: &Arc<Self>) {
        let vm = Arc::downgrade(self);
        self.heap.set_chore(move || {
            // The heap is not dropped here, since its destruction first dismisses this thread.
            vm.upgrade().into_iter().for_each(|vm| vm.heap.tend_in_background(|| vm.collect_unattended()));
        });
    }

    fn collect_unattended(&self) -> bool {
        declare_ours();
        // SAFETY: the heap's own thread runs in no other.
        let Ok(thread) = (unsafe { attach(self.id) }) else { return false };
        thread.finish_census(None);
        let collect = || self.heap.collect_for_idleness(&*thread) == Ok(true);
        let (has_collected, warnings) =
            if thread.may_call_host() { (aside(collect), vec![]) } else { aside(|| log::withhold(collect)) };
        lock(&self.news).extend(warnings.into_iter().map(News::Warning));
        if !has_collected || !lock(&self.news).is_empty() {
            self.world.for_each_thread(Thread::summon);
        }
        // SAFETY: this is the bottom of the heap's own thread, so nothing else has the record.
        _ = unsafe { detach(&thread) };
        has_collected
    }

    /// Final once the threads are stopped.
    pub(super) fn needs_host_to_collect(&self) -> bool {
        self.hooks.any_run_in_pauses()
            || types::any_is_traced()
            || self.heap.handles.has_any(HandleKind::Release)
            || self.heap.handles.newcomers().next().is_some()
    }
}

impl Thread {
    pub(super) fn is_ours(&self) -> bool {
        self.presence.standing == Standing::Ours
    }

    pub(super) fn may_call_host(&self) -> bool {
        !self.is_ours() || self.vm.flags.calls_back_on_any_thread
    }

    /// Passes `news` on to the hooks, after all that waits. The caller has the turn.
    pub(super) fn tell(&self, news: News) {
        if self.may_call_host() {
            self.deliver_news();
            self.deliver(news);
        } else if !self.vm.hooks.is_empty() {
            lock(&self.vm.news).push(news);
        }
    }

    fn deliver_news(&self) {
        let waiting = std::mem::take(&mut *lock(&self.vm.news));
        waiting.into_iter().for_each(|news| self.deliver(news));
    }

    fn deliver(&self, news: News) {
        match news {
            News::FinalizersReady => self.vm.hooks.for_each(|hooks| hooks.finalizers_ready()),
            News::Collected(event) => self.vm.hooks.for_each(|hooks| hooks.collected(&event)),
            News::Warning(message) => log::warn(&message),
        }
    }

    /// Does what the heap's own thread has asked for. May collect.
    pub(super) fn answer_summons(&self) {
        if !lock(&self.vm.news).is_empty() {
            self.heap().in_turn(self, &mut || self.deliver_news());
        }
        self.heap().tend(self);
    }
}

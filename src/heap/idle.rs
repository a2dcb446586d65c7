//! Work that no allocation asks for: in time that the host has to spare, in a heap whose program has gone quiet, and for a
//! cycle that nobody waits for.
//!
//! It comes as small tasks, for whichever thread turns up. The heap's own does them if it can. Otherwise they fall to
//! `collect_idle`, and to threads that allocate, which give them a fifth of their time at most.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::{CollectMode, CollectionKind, Heap, Reason, State};
use crate::collect::concurrent::Marking;
use crate::host::Host;
use crate::os::{Guard, lock};
use crate::pacing::steps::{
    BREATHER, IDLY_MARKED_BYTES, IDLY_RELEASED_BYTES, IDLY_SWEPT_REGIONS, MAX_SLICE, POSTPONEMENT, REST,
    WORTH_A_THREAD,
};
use crate::pacing::{Quiet, QuietStage};
use crate::report::Result;
use crate::space::Generation;

enum Task {
    Pause,
    Mark(Arc<Marking>),
    Sweep,
    Release,
}

impl State {
    fn cycle_task(&self) -> Option<Task> {
        match self.cycle.marking() {
            Some(marking) if marking.is_dry() => Some(Task::Pause),
            Some(marking) => Some(Task::Mark(marking.clone())),
            None => self.cycle.is_under_way().then_some(Task::Sweep),
        }
    }

    fn quiet_task(&self) -> Option<Task> {
        match self.policy.quiet.stage() {
            QuietStage::Watching => None,
            stage if stage == QuietStage::Releasing || !self.policy.allows_looks() => Some(Task::Release),
            _ if self.no_gc.is_open() => None,
            _ => self.cycle_task().or(Some(Task::Pause)),
        }
    }

    /// What the heap's own thread is to do.
    fn chore(&self) -> Option<Task> {
        self.quiet_task()
            .or_else(|| self.cycle_task().filter(|_| self.cycle.is_hurried && !self.no_gc.is_open()))
    }
}

impl Heap {
    /// Begins a cycle unless one is marking, and leaves the rest to the heap's own thread. With none, the caller does it all.
    pub fn collect_beside(&self, host: &dyn Host) -> Result<()> {
        if !self.space.is_marking() {
            self.collect(host, Generation::OLD, CollectMode::Background)?;
        }
        if self.hurry_cycle() { Ok(()) } else { self.collect_idle(host, None).map(drop) }
    }

    /// Has the heap's own thread see any cycle through. Returns false if there is one, but no such thread.
    pub fn hurry_cycle(&self) -> bool {
        let state = &mut *self.state();
        if state.cycle.is_under_way() {
            state.background.start(&self.space);
            state.cycle.is_hurried = true;
            self.review(state, 0);
        }
        state.background.has_thread() || !state.cycle.is_under_way()
    }

    /// Works until `deadline`, or with none until a cycle under way is over. Returns whether another such call
    /// would find work. It marks, so pauses must wait for the calling thread.
    pub fn collect_idle(&self, host: &dyn Host, deadline: Option<Instant>) -> Result<bool> {
        let mut has_paused = deadline.is_none();
        let mut is_first_step = true;
        loop {
            let has_all_its_time = std::mem::take(&mut is_first_step);
            // Another thread may be waiting to collect.
            host.blocking(&mut || {});
            let mut state = self.state();
            self.review(&mut state, 0);
            let is_due = !has_paused && (state.policy.is_worth_idle_time() || host.wants_pause());
            let task = deadline.and_then(|_| state.quiet_task()).or(state.cycle_task());
            let Some(task) = task.or(is_due.then_some(Task::Pause)).filter(|_| !state.no_gc.is_open()) else {
                return Ok(false);
            };
            let now = Instant::now();
            if deadline.is_some_and(|deadline| now >= deadline) {
                return Ok(true);
            }
            if let Task::Pause = task {
                let last = self.statistics.last(CollectionKind::Young);
                let pause = state.policy.likely_pause(last.pause, last.before[0].used);
                if deadline.is_some_and(|deadline| now + pause > deadline) {
                    return Ok(!has_all_its_time);
                }
                has_paused = true;
            }
            if !self.perform(task, state, host)? {
                return Ok(false);
            }
        }
    }

    /// Returns false for a pause that could not be had.
    fn perform(&self, task: Task, mut state: Guard<State>, host: &dyn Host) -> Result<bool> {
        match task {
            Task::Pause => {
                drop(state);
                return self.collect_for_idleness(host);
            }
            Task::Mark(marking) => {
                drop(state);
                host.aside(&mut || {
                    if !marking.assist(IDLY_MARKED_BYTES) {
                        std::thread::yield_now();
                    }
                });
            }
            Task::Sweep => host.aside(&mut || _ = self.sweep(&mut state, IDLY_SWEPT_REGIONS)),
            Task::Release => self.release_some(&mut state),
        }
        Ok(true)
    }

    /// Returns false if a thread could not be stopped without a signal.
    pub fn collect_for_idleness(&self, host: &dyn Host) -> Result<bool> {
        let before = self.statistics.collections(0);
        self.collect_for(host, Reason::Idle, Some(before)).map(|()| self.statistics.collections(0) != before)
    }

    fn release_some(&self, state: &mut State) {
        let kept = state.policy.kept_when_quiet();
        self.space.release(kept.max(self.space.warm_bytes().saturating_sub(IDLY_RELEASED_BYTES)));
        if self.space.warm_bytes() <= kept {
            state.policy.quiet.observe_release(self.statistics.age());
            self.review(state, 0);
        }
    }

    /// Does a running thread's share for a quiet heap, if any is due. May collect.
    pub fn tend(&self, host: &dyn Host) {
        let (started, rested) = (self.statistics.age(), self.state().rests_until);
        let Some(slice) = started.checked_sub(rested).map(|rest| (rest / REST).min(MAX_SLICE)) else {
            return;
        };
        let mut is_stuck = false;
        loop {
            let state = self.state();
            let is_ours = |task: &Task| matches!(task, Task::Pause) || !state.background.has_thread();
            let Some(task) = state.quiet_task().filter(is_ours) else { break };
            is_stuck = self.perform(task, state, host) != Ok(true);
            if is_stuck || self.statistics.age() >= started + slice {
                break;
            }
            host.blocking(&mut || {});
        }
        let now = self.statistics.age();
        self.state().rests_until = now + if is_stuck { POSTPONEMENT } else { REST * (now - started) };
    }

    /// Has the heap's own thread run `chore` whenever its alarm rings. That is to call `tend_in_background`.
    pub fn set_chore(&self, chore: impl Fn() + Send + Sync + 'static) {
        self.state().background.set_chore(Arc::new(chore));
    }

    /// Does one task on the heap's own thread. `pause` is to call `collect_for_idleness`, and returns whether it has
    /// collected. If not, the thread sleeps until the program next shows activity.
    pub fn tend_in_background(&self, pause: impl FnOnce() -> bool) {
        self.look_at_filling();
        let mut state = self.state();
        state.background.set_alarm(None);
        self.review_quietly(&mut state, 0);
        match state.chore() {
            Some(Task::Pause) if self.statistics.age() >= state.rests_until => {
                self.awaits_activity.store(true, Relaxed);
                drop(state);
                let has_collected = pause();
                state = self.state();
                if !has_collected {
                    let next_look = state.next_look_at_filling();
                    return next_look.into_iter().for_each(|time| state.background.set_alarm(Some(time)));
                }
            }
            // No pause may be between halting the marker and its own work.
            Some(Task::Mark(marking)) if self.turn.try_lock().is_some() => {
                let helpers = lock(&self.gang).helpers();
                state.background.resume(None, Some((marking, helpers)));
            }
            Some(Task::Sweep) => _ = self.sweep(&mut state, IDLY_SWEPT_REGIONS),
            Some(Task::Release) => self.release_some(&mut state),
            _ => {}
        }
        self.review(&mut state, 0);
    }

    /// Says that one of the program's threads is running, or has been.
    #[inline]
    pub fn note_activity(&self) {
        if self.awaits_activity.load(Relaxed) {
            self.renew_watch(&mut self.state());
        }
    }

    /// Says that a thread is about to block. The child of a fork may do that without ever allocating.
    pub fn expect_sleep(&self) {
        if self.has_lost_thread.load(Relaxed) && self.has_lost_thread.swap(false, Relaxed) {
            let state = &mut *self.state();
            if self.held_bytes(0) >= WORTH_A_THREAD {
                state.background.start(&self.space);
                self.renew_watch(state);
            }
        }
    }

    #[cold]
    pub(super) fn renew_watch(&self, state: &mut State) {
        self.awaits_activity.store(false, Relaxed);
        state.policy.quiet.note_activity(self.statistics.age());
        self.review(state, 0);
    }

    /// Comes with each allocation that takes the lock. Returns whether the thread is to `tend` first.
    #[inline]
    pub(super) fn watch_allocation(&self, state: &mut State, host: &dyn Host, size: usize) -> bool {
        if self.awaits_activity.load(Relaxed) && host.is_the_programs_thread() {
            self.renew_watch(state);
        }
        let held = self.held_bytes(size);
        if held >= WORTH_A_THREAD {
            state.background.start(&self.space);
        }
        // Reading the clock would be felt where refills are many.
        let is_watched = state.background.has_alarm() && state.policy.quiet.stage() == QuietStage::Watching;
        Quiet::matters(held)
            && !is_watched
            && self.review(state, size)
            && self.statistics.age() >= state.rests_until
    }

    /// If `size` more bytes may be allocated with no call of that, returns whether the clock must be watched meanwhile.
    pub(super) fn may_go_unseen(&self, state: &State, size: usize) -> Option<bool> {
        let is_calm =
            !self.awaits_activity.load(Relaxed) && state.policy.quiet.stage() == QuietStage::Watching;
        is_calm.then(|| !state.background.has_alarm() && Quiet::matters(self.held_bytes(size)))
    }

    /// In the heap and outside it, once it has grown by `more`.
    fn held_bytes(&self, more: usize) -> u64 {
        self.space.ledger.committed() as u64 + self.pressure.held() + more as u64
    }

    /// Brings the stage up to date for a heap that is about to grow by `more`. Returns when there is work next.
    fn review_quietly(&self, state: &mut State, more: usize) -> Option<Duration> {
        let size = if state.policy.gives_back() && self.stress == 0 { self.held_bytes(more) } else { 0 };
        let next = state.policy.quiet.review(self.statistics.age(), self.statistics.settled_bytes(), size);
        if state.policy.quiet.awaits_activity() {
            self.awaits_activity.store(true, Relaxed);
        }
        next
    }

    /// The same, and sets the alarm. Returns whether there is work now.
    pub(super) fn review(&self, state: &mut State, more: usize) -> bool {
        let next = self.review_quietly(state, more);
        let alarm = match state.chore() {
            Some(Task::Pause) => Some(state.rests_until.max(self.statistics.age() + BREATHER)),
            Some(_) => Some(self.statistics.age() + BREATHER),
            None if state.policy.quiet.stage() == QuietStage::Watching => next,
            None => next.map(|now| now + POSTPONEMENT),
        };
        let alarm = alarm.map(|time| self.statistics.born() + time);
        state.background.set_alarm(alarm.into_iter().chain(state.next_look_at_filling()).min());
        state.policy.quiet.stage() != QuietStage::Watching
    }
}

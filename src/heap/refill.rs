//! Giving a thread its next piece of the nursery with no lock.
//!
//! A thread that has had a piece under the lock opens the tap, for as many bytes as will need no decision. Whoever takes
//! the lock next shuts it, and charges the budget for what has been drawn.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Heap, Request, State};
use crate::host::AllocContext;
use crate::object::Span;
use crate::os::{Guard, lock};
use crate::pacing::steps::{REVIEW_INTERVAL, to_lend};
use crate::space::{Account, Tap};

#[derive(Default)]
pub(super) struct Refills {
    tap: Tap,
    /// The heap's age at which threads are to come for the lock, or zero. A stale value only delays that.
    deadline: AtomicU64,
}

impl Heap {
    #[inline]
    pub(super) fn state(&self) -> Guard<'_, State> {
        let mut state = lock(&self.state);
        if let Some(lent) = state.lent.take() {
            let rest = self.refills.tap.shut();
            state.policy.budget.spend(lent - rest.size(), Account::Small);
            state.areas.nursery.take_back(rest);
        }
        state
    }

    /// Comes just before the lock is given up, if the nursery has no gaps.
    #[inline(never)]
    pub(super) fn open_tap(&self, state: &mut State) {
        let (spent, budget) = (state.policy.budget.spent, state.policy.budget.limit);
        let used = self.spent_with_outside(state);
        let most = budget.saturating_sub(used).min(to_lend(spent)).min(state.policy.budget.small_left());
        if self.counts_each_piece(state) || state.cycle.is_owed(used + most, budget) {
            return;
        }
        let Some(needs_review) = self.may_go_unseen(state, most) else { return };
        let deadline =
            if needs_review { self.age_in_milliseconds() + REVIEW_INTERVAL.as_millis() as u64 } else { 0 };
        self.refills.deadline.store(deadline, Relaxed);
        if let Some(span) = state.areas.nursery.lend(most, &self.space) {
            state.lent = Some(span.size());
            self.refills.tap.open(span);
        }
    }

    /// Whether each must be cut to measure, under the lock.
    pub(super) fn counts_each_piece(&self, state: &State) -> bool {
        self.stress != 0 || self.sampler.interval() != 0 || state.no_gc.is_open()
    }

    fn age_in_milliseconds(&self) -> u64 {
        self.statistics.age().as_millis() as u64
    }

    /// Retires the context, if there is a piece for it that `request` fits in.
    #[inline(always)]
    pub(super) fn draw(&self, context: &AllocContext, request: &Request) -> Option<Span> {
        let Refills { tap, deadline } = &self.refills;
        let is_due = |deadline| deadline != 0 && self.age_in_milliseconds() >= deadline;
        if !tap.is_open() || !request.takes_piece() || context.has_scraps() || is_due(deadline.load(Relaxed))
        {
            return None;
        }
        let (old, unused) = (context.piece_size(), context.remaining() + context.padding());
        let wanted = self.next_piece_size(context, self.traits.zeroed_contexts);
        let piece = context.trade(|rest| tap.draw(request.room(), wanted, rest))?;
        self.statistics.count_drawn(old, unused, piece.size());
        Some(piece)
    }
}

//! Putting the memory limits into effect, at the start and while running.

use super::load::LoadGauge;
use super::{Heap, Reason, State};
use crate::config::{LimitChanges, Settings};
use crate::host::{Host, Traits};
use crate::os::lock;
use crate::pacing::MIN_LIMIT_FOR_HUGE_PAGES;
use crate::report::{Error, Result};
use crate::space::{Account, HugePages, Space};

pub(super) fn reserve_space(settings: &Settings, traits: Traits) -> Result<Space> {
    let mut space = Space::reserve(settings.region_range, settings.stress != 0)?;
    if traits.watches_pages {
        space.watch_whole_pages();
    }
    let has_room = settings.hard_limit == 0 || settings.hard_limit >= MIN_LIMIT_FOR_HUGE_PAGES;
    if settings.large_pages {
        space.use_huge_pages(HugePages::Everywhere);
    } else if has_room && !settings.forbids_huge_pages {
        space.use_huge_pages(HugePages::WhereDense);
    }
    space.set_limits(settings.hard_limit, settings.account_limits)?;
    Ok(space)
}

impl State {
    pub(super) fn budgets(&self) -> (usize, usize) {
        (self.policy.budget.limit, self.policy.old_budget())
    }
}

impl Heap {
    /// Applies `changes`, and reads the container's limit again. It collects if the heap is over a new limit, and
    /// fails with OutOfMemory, leaving the limits as they were, if it still is.
    pub fn refresh_limits(&self, host: &dyn Host, changes: &LimitChanges) -> Result<()> {
        let mut result = Ok(());
        let mut attempt = |state: &mut State| {
            host.aside(&mut || result = self.try_limits(state, changes));
            matches!(result, Err(Error::OutOfMemory(_)))
        };
        if attempt(&mut self.state()) {
            self.collect_for(host, Reason::LowerLimit, None)?;
            attempt(&mut self.state());
        }
        result
    }

    /// The bytes that may be allocated between two young collections, and by which generation 2 may grow.
    pub fn budgets(&self) -> (usize, usize) {
        self.state().budgets()
    }

    fn try_limits(&self, state: &mut State, changes: &LimitChanges) -> Result<()> {
        let mut settings = lock(&self.settings);
        let refreshed = settings.refreshed(changes)?;
        self.space.set_limits(refreshed.hard_limit, refreshed.account_limits)?;
        state.gauge = LoadGauge::measured(&refreshed, &self.space);
        state.policy.limits_changed(&self.figures(state));
        self.statistics.set_memory_bounds(state.gauge.read(&self.space));
        *settings = refreshed;
        Ok(())
    }

    pub(super) fn can_never_hold(&self, size: usize, account: Account) -> bool {
        let ledger = &self.space.ledger;
        let limits = [Some(self.space.size()), ledger.limit(), ledger.account_limit(account)];
        limits.into_iter().flatten().any(|limit| size > limit)
    }
}

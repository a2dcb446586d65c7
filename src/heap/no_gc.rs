//! No-GC regions: one collection in advance, and then none until an agreed amount has been allocated.

use super::{Heap, Reason, State};
use crate::host::Host;
use crate::os::lock;
use crate::report::{Error, Result};
use crate::space::{Account, REGION_SIZE};

/// Room for the unused ends of the threads' pieces.
const PIECE_SLACK: usize = 4 * REGION_SIZE;

/// The bytes that may be allocated in a region. Pinned objects count as large.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoGcBudget {
    pub small: usize,
    pub large: usize,
}

impl NoGcBudget {
    /// With no share given for large objects, either kind may take all of `total`.
    pub fn new(total: usize, large: Option<usize>) -> Self {
        Self { small: total.saturating_sub(large.unwrap_or(0)), large: large.unwrap_or(total) }
    }
}

/// Why there was no region to end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, thiserror::Error)]
pub enum NoGcLoss {
    #[default]
    #[error("none was started")]
    NotStarted,
    #[error("a collection was asked for inside it")]
    Induced,
    #[error("more was allocated than it had room for")]
    Exceeded,
    #[error("another was started inside it")]
    Nested,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NoGcCallbackRefusal {
    NotStarted,
    /// The threshold is more than the region's budget.
    InsufficientBudget,
    AlreadyRegistered,
}

/// A callback that is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NoGcCallback {
    pub token: usize,
    /// The region ended before the threshold was reached, so the host is only to clean up.
    pub abandoned: bool,
}

struct OpenRegion {
    budget: NoGcBudget,
    /// The heap's allocated bytes at the start.
    start: u64,
    large_bytes: usize,
    /// The threshold and the token of a callback that is not yet due.
    callback: Option<(usize, usize)>,
    had_callback: bool,
}

#[derive(Default)]
pub(super) struct NoGc {
    region: Option<OpenRegion>,
    loss: NoGcLoss,
    /// It has room for the open region's callback, since a collection may not call malloc.
    due: Vec<NoGcCallback>,
    /// The host has yet to be told of something in `due`.
    has_news: bool,
}

impl NoGc {
    pub fn is_open(&self) -> bool {
        self.region.is_some()
    }

    /// Counts an allocation when the heap's total is `settled`. Returns whether an open region covers it.
    pub fn admits(&mut self, size: usize, account: Account, settled: u64) -> bool {
        let Some(region) = &mut self.region else { return false };
        let total =
            usize::try_from((settled + size as u64).saturating_sub(region.start)).unwrap_or(usize::MAX);
        if account != Account::Small {
            region.large_bytes += size;
        }
        let fits = region.large_bytes <= region.budget.large
            && total.saturating_sub(region.large_bytes) <= region.budget.small;
        if let Some((_, token)) = region.callback.take_if(|&mut (threshold, _)| total >= threshold) {
            self.schedule(NoGcCallback { token, abandoned: false });
        }
        if !fits {
            self.close(NoGcLoss::Exceeded);
        }
        fits
    }

    /// Ends the open region, if there is one. `loss` is what the next attempt to end it will hear.
    pub fn close(&mut self, loss: NoGcLoss) {
        let Some(region) = self.region.take() else { return };
        self.loss = loss;
        if let Some((_, token)) = region.callback {
            self.schedule(NoGcCallback { token, abandoned: true });
        }
    }

    pub fn take_news(&mut self) -> bool {
        std::mem::take(&mut self.has_news)
    }

    fn schedule(&mut self, callback: NoGcCallback) {
        self.due.push(callback);
        self.has_news = true;
    }
}

impl Heap {
    /// Collects, and opens a region if that leaves room for `budget`. With `may_compact` it tries harder before
    /// it returns false. It fails if the host vetoes the collection, or if a region is open, which then ends.
    pub fn start_no_gc_region(&self, host: &dyn Host, budget: NoGcBudget, may_compact: bool) -> Result<bool> {
        let most = (self.space.size() as u64).min(lock(&self.settings).total_physical_memory);
        let mut thorough = false;
        loop {
            if self.close_no_gc_region(host, NoGcLoss::Nested).is_ok() {
                return Err(Error::InvalidOperation(
                    "a no-GC region was open already, and has now ended".into(),
                ));
            }
            if budget.small.saturating_add(budget.large) as u64 > most {
                return Ok(false);
            }
            let mut opened = None;
            // It opens inside the pause, before any other thread can spend the nursery's budget.
            self.collect_and(host, Reason::NoGcRegion { thorough }, None, &mut |state| {
                opened = Some(self.open_no_gc_region(state, budget));
            })?;
            match opened {
                Some(false) if may_compact && !thorough => thorough = true,
                Some(opened) => return Ok(opened),
                // Another thread opened one while this waited for its turn.
                None => {}
            }
        }
    }

    pub fn end_no_gc_region(&self, host: &dyn Host) -> std::result::Result<(), NoGcLoss> {
        self.close_no_gc_region(host, NoGcLoss::NotStarted)
    }

    /// Makes `token` due once `threshold` bytes have been allocated in the open region, or when that ends.
    /// `Host::finalizers_ready` then says that `take_no_gc_callback` has something.
    pub fn set_no_gc_callback(
        &self,
        threshold: usize,
        token: usize,
    ) -> std::result::Result<(), NoGcCallbackRefusal> {
        let NoGc { region, due, .. } = &mut self.state().no_gc;
        let region = region.as_mut().ok_or(NoGcCallbackRefusal::NotStarted)?;
        if region.had_callback {
            return Err(NoGcCallbackRefusal::AlreadyRegistered);
        }
        if threshold > region.budget.small + region.budget.large {
            return Err(NoGcCallbackRefusal::InsufficientBudget);
        }
        due.reserve(1);
        (region.callback, region.had_callback) = (Some((threshold, token)), true);
        Ok(())
    }

    pub fn take_no_gc_callback(&self) -> Option<NoGcCallback> {
        self.state().no_gc.due.pop()
    }

    fn open_no_gc_region(&self, state: &mut State, budget: NoGcBudget) -> bool {
        // A run of the least size is the worst case, in the memory that it rounds up to and in addresses.
        let with_waste = |bytes: usize| bytes + bytes / 8 * 3;
        let (small, large) = (with_waste(budget.small) + PIECE_SLACK, with_waste(budget.large));
        let (space, ledger) = (&self.space, &self.space.ledger);
        let fits = small + large <= space.headroom()
            && small <= ledger.room_in(Account::Small)
            && large <= ledger.room_in(Account::Large)
            && 2 * budget.small + budget.large <= space.free_addresses() / 2;
        if fits {
            let start = self.statistics.settled_bytes();
            state.no_gc.region =
                Some(OpenRegion { budget, start, large_bytes: 0, callback: None, had_callback: false });
        }
        fits
    }

    fn close_no_gc_region(&self, host: &dyn Host, loss: NoGcLoss) -> std::result::Result<(), NoGcLoss> {
        let mut state = self.state();
        if !state.no_gc.is_open() {
            return Err(std::mem::take(&mut state.no_gc.loss));
        }
        state.no_gc.close(loss);
        let has_news = state.no_gc.take_news();
        drop(state);
        if has_news {
            host.finalizers_ready();
        }
        Ok(())
    }
}

//! The values that a heap runs with.

use std::sync::Arc;

use super::key::Effect;
use super::keys::{REGION_RANGE_BOUNDS, REGION_RANGE_UNIT};
use super::parse::Asked;
use super::requests::{Request, Requests};
use super::{Diagnostics, KEYS, Key, Machine, Sources, Value};
use crate::os::address_space;
use crate::report::Result;

/// Address space per byte of hard limit, so that a fragmented heap still finds a run for a big object.
const RANGE_PER_LIMIT: u64 = 5;
/// Where addresses are few, a limit that was asked for gets this part more, and the host keeps the rest.
const SPARE_PART: u64 = 8;

/// Sizes are in bytes. [`KEYS`] describes each field. The heap overwrites a field with what is really in effect.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Zero is no limit.
    pub hard_limit: usize,
    /// For the SOH, LOH and POH. Zero is no limit.
    pub account_limits: [usize; 3],
    /// The machine's memory, or the container's.
    pub total_physical_memory: u64,
    pub region_range: usize,

    pub high_memory_percent: usize,
    /// From 0, which is off, to 9.
    pub conserve_memory: usize,
    pub retain_vm: bool,
    pub large_pages: bool,
    /// That was set to false, and not just left unset.
    pub forbids_huge_pages: bool,
    pub loh_threshold: usize,
    /// In elements.
    pub double_array_threshold: usize,
    /// Zero lets the budget adapt.
    pub gen0_size: usize,
    pub gen0_max_budget: usize,
    /// One of those two was set.
    pub bounds_gen0: bool,

    /// At least one.
    pub collector_threads: usize,
    /// The CPUs for collector threads. Empty leaves them to the scheduler.
    pub affinity: Vec<usize>,
    pub server: bool,
    /// They were asked for, so they start whether or not they will pay.
    pub eager_threads: bool,
    pub concurrent: bool,
    pub pause_goal_ms: usize,
    pub has_set_pause_goal: bool,
    pub counts_time: bool,

    pub heap_verify: bool,
    /// Zero is off.
    pub stress: usize,
    pub diagnostics: Diagnostics,

    // These are only reported: the fields above already follow from them.
    pub(super) hard_limit_percent: usize,
    pub(super) account_percents: [usize; 3],
    pub(super) max_collector_threads: usize,
    pub(super) no_affinity: bool,
    pub(super) library_name: Option<String>,
    pub(super) library_path: Option<String>,

    /// Kept so that the limits can be worked out again.
    pub(super) requests: Arc<Requests>,
}

impl Settings {
    pub fn load(sources: &Sources, machine: &Machine) -> Result<Self> {
        let requests = Arc::new(sources.requests()?);
        let mut settings = Self { requests: requests.clone(), ..Self::default() };
        for key in KEYS {
            let request = requests.get(key.private_key);
            match (key.set, request.map(|request| &request.value)) {
                (Effect::Number(set), _) => {
                    set(&mut settings, request.map_or(key.default, Request::number) as usize)
                }
                (Effect::Text(set), Some(Asked::Text(text))) => set(&mut settings, text.clone()),
                _ => {}
            }
        }
        settings.forbids_huge_pages = !settings.large_pages && requests.get("GCLargePages").is_some();
        settings.bounds_gen0 =
            ["GCgen0size", "GCGen0MaxBudget"].iter().any(|key| requests.get(key).is_some());
        settings.has_set_pause_goal = requests.get("GCPauseGoal").is_some();
        let limit = settings.resolve_limits(machine)?;
        settings.resolve_threads(machine)?;
        settings.gen0_max_budget = settings.gen0_max_budget.max(settings.gen0_size);
        settings.region_range = settings.region_range_on(machine, limit);
        settings.fit_limit_to_range(limit, false);
        Ok(settings)
    }

    /// The value in use, which is not always the one asked for.
    pub fn value(&self, key: &Key) -> Value {
        (key.get)(self)
    }

    pub fn values(&self) -> impl Iterator<Item = (&'static Key, Value)> {
        KEYS.iter().filter(|key| key.exists()).map(|key| (key, self.value(key)))
    }

    /// Whether the heap would run out of addresses before it reached a limit or had so much `memory`.
    pub fn is_bound_by_range(&self, memory: u64) -> bool {
        (self.region_range as u64) < memory && (self.hard_limit == 0 || self.hard_limit >= self.region_range)
    }

    fn region_range_on(&self, machine: &Machine, limit: u64) -> usize {
        let share = machine.address_share as u64;
        // What a limit gets even if that is more than the heap's share.
        let least = match address_space::IS_SMALL {
            false => 2 * limit,
            true if self.has_asked_for_limit() => limit + limit / SPARE_PART,
            true => 0,
        };
        let wanted = match (self.region_range as u64, limit) {
            (0, 0) => self.total_physical_memory.saturating_mul(2).min(share),
            (0, limit) => (limit * RANGE_PER_LIMIT).min(share.max(least)),
            (range, _) => range,
        };
        // The other half is for the host's code, stacks and malloc.
        let available = machine.addresses as u64 / 2;
        let range = wanted.next_multiple_of(REGION_RANGE_UNIT).min(available - available % REGION_RANGE_UNIT);
        range.clamp(*REGION_RANGE_BOUNDS.start(), *REGION_RANGE_BOUNDS.end()) as usize
    }
}

//! Memory limits: from what was asked for and what the machine has, to bytes.

use std::sync::Arc;

use super::keys::{MIN_ACCOUNT_LIMIT, MIN_HARD_LIMIT, REGION_RANGE_BOUNDS};
use super::requests::{Request, Requests};
use super::{Key, Machine, Settings};
use crate::os::machine;
use crate::os::memory::MemoryUse;
use crate::report::{Error, Result, log};

/// The rest of a container is for the host's code, stacks and malloc.
const CONTAINER_PERCENT: u64 = 75;
const MIN_CONTAINER_LIMIT: u64 = 20 << 20;

// Each limit has a key for bytes and one for a percentage.
const TOTAL_KEYS: [&str; 2] = ["GCHeapHardLimit", "GCHeapHardLimitPercent"];
const ACCOUNT_KEYS: [[&str; 2]; 3] = [
    ["GCHeapHardLimitSOH", "GCHeapHardLimitSOHPercent"],
    ["GCHeapHardLimitLOH", "GCHeapHardLimitLOHPercent"],
    ["GCHeapHardLimitPOH", "GCHeapHardLimitPOHPercent"],
];
const MEMORY_KEY: &str = "GCTotalPhysicalMemory";

/// Limits to change while running. `None` leaves one as it is, and zero restores its default.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LimitChanges {
    pub hard_limit: Option<u64>,
    pub hard_limit_percent: Option<u64>,
    /// SOH, LOH and POH.
    pub account_limits: [Option<u64>; 3],
    pub account_percents: [Option<u64>; 3],
}

impl LimitChanges {
    fn requests(&self) -> Result<Vec<Request>> {
        let total = (TOTAL_KEYS, [self.hard_limit, self.hard_limit_percent]);
        let accounts = (0..3).map(|i| (ACCOUNT_KEYS[i], [self.account_limits[i], self.account_percents[i]]));
        let mut requests = Vec::new();
        for (names, numbers) in accounts.chain([total]).filter(|(_, numbers)| *numbers != [None; 2]) {
            // A limit that changes loses its old value in both forms.
            for (name, number) in names.into_iter().zip(numbers) {
                let key = Key::find(name).expect("it is in the table");
                requests.push(Request::parse(key, name, &number.unwrap_or(0).to_string(), "the host")?);
            }
        }
        Ok(requests)
    }
}

/// One limit that was asked for, in either form.
struct Limit<'a> {
    request: &'a Request,
    bytes: u64,
    /// Zero if it was given in bytes.
    percent: u64,
}

impl<'a> Limit<'a> {
    fn find(requests: &'a Requests, keys: [&str; 2], memory: u64, least: u64) -> Option<Self> {
        let in_bytes = |request: &'a Request| Self { request, bytes: request.number(), percent: 0 };
        let in_percent = |request: &'a Request| {
            let percent = request.number();
            Self { request, bytes: (memory * percent / 100).max(least), percent }
        };
        requests.get(keys[0]).map(in_bytes).or_else(|| requests.get(keys[1]).map(in_percent))
    }
}

impl Settings {
    /// These settings after `changes`, with the container's limit read again. Only the limits and the total
    /// memory differ.
    pub fn refreshed(&self, changes: &LimitChanges) -> Result<Self> {
        self.refreshed_on(&Machine::detect(), changes)
    }

    pub fn refreshed_on(&self, machine: &Machine, changes: &LimitChanges) -> Result<Self> {
        let mut settings = self.clone();
        Arc::make_mut(&mut settings.requests).overlay(changes.requests()?);
        let limit = settings.resolve_limits(machine)?;
        settings.fit_limit_to_range(limit, true);
        Ok(settings)
    }

    /// Whether there is a hard limit that is not just a container's default.
    pub(super) fn has_asked_for_limit(&self) -> bool {
        TOTAL_KEYS.iter().chain(ACCOUNT_KEYS.as_flattened()).any(|key| self.requests.get(key).is_some())
    }

    /// The heap cannot outgrow its reservation, so a higher limit would be reported but never reached.
    pub(super) fn fit_limit_to_range(&mut self, limit: u64, is_refresh: bool) {
        let range = self.region_range as u64;
        if limit > range && (is_refresh || self.has_asked_for_limit()) {
            log::warn(&format!("a hard limit of {limit} is more than GCRegionRange reserves; using {range}"));
        }
        self.hard_limit = limit.min(range) as usize;
    }

    /// The memory load as it is now. It does not allocate.
    pub fn memory_use(&self) -> Option<MemoryUse> {
        // A stated total is this process's own share, which its neighbours do not use up.
        if self.requests.get(MEMORY_KEY).is_some() {
            Some(MemoryUse { in_use: machine::resident_memory()?, total: self.total_physical_memory })
        } else {
            machine::memory_use()
        }
    }

    /// Returns the hard limit, which has yet to be fitted to the range.
    pub(super) fn resolve_limits(&mut self, machine: &Machine) -> Result<u64> {
        let requests = &*self.requests;
        let container = requests.get(MEMORY_KEY).map(Request::number).or(machine.container_memory);
        let memory = container.unwrap_or(machine.physical_memory);
        let total = Limit::find(requests, TOTAL_KEYS, memory, MIN_HARD_LIMIT);
        let accounts = account_limits(requests, memory, total.as_ref())?;
        let (limit, percent) = match (&accounts, total, container) {
            (Some(accounts), ..) => (accounts.iter().map(|limit| limit.bytes).sum(), 0),
            (None, Some(total), _) => (total.bytes, total.percent),
            (None, None, Some(_)) => ((memory * CONTAINER_PERCENT / 100).max(MIN_CONTAINER_LIMIT), 0),
            (None, None, None) => (0, 0),
        };
        // A percentage may come to more than the target has addresses.
        let bytes_of = |limit: &Limit| limit.bytes.min(*REGION_RANGE_BOUNDS.end()) as usize;
        self.hard_limit_percent = percent as usize;
        self.account_limits = accounts.as_ref().map_or([0; 3], |all| all.each_ref().map(bytes_of));
        self.account_percents = accounts.map_or([0; 3], |all| all.map(|limit| limit.percent as usize));
        self.total_physical_memory = memory;
        if limit > memory && container.is_some() {
            log::warn(&format!("the hard limit of {limit} is more than the container's {memory}"));
        }
        Ok(limit)
    }
}

/// All three or none.
fn account_limits<'a>(
    requests: &'a Requests,
    memory: u64,
    total: Option<&Limit>,
) -> Result<Option<[Limit<'a>; 3]>> {
    let found = ACCOUNT_KEYS.map(|keys| Limit::find(requests, keys, memory, MIN_ACCOUNT_LIMIT));
    let [Some(small), Some(large), Some(pinned)] = found else {
        if let Some(given) = found.iter().flatten().next() {
            let missing: Vec<_> =
                (0..3).filter(|&i| found[i].is_none()).map(|i| ACCOUNT_KEYS[i][0]).collect();
            given.request.refuse(&format!("it needs {} too, in bytes or percent", missing.join(" and ")))?;
        }
        return Ok(None);
    };
    let all = format!("{}, {} and {}", small.request, large.request, pinned.request);
    let percent = small.percent + large.percent + pinned.percent;
    if percent >= 100 {
        return Err(Error::Configuration(format!("{all} add up to {percent}%, but must stay under 100%")));
    }
    if let Some(total) = total {
        let sum = small.bytes + large.bytes + pinned.bytes;
        let reason = format!("{all} add up to {sum}");
        match total.bytes.cmp(&sum) {
            std::cmp::Ordering::Less => total.request.refuse(&format!("{reason}, which is more"))?,
            std::cmp::Ordering::Equal => {}
            std::cmp::Ordering::Greater => {
                total.request.warn_ignored(&format!("{reason}, which is the limit"))
            }
        }
    }
    Ok(Some([small, large, pinned]))
}

//! How many collector threads there are, and where they run.

use super::parse::Asked;
use super::requests::Request;
use super::{Machine, Settings};
use crate::report::{Result, log};

/// More are for a host that owns the machine, and says so.
const MAX_DEFAULT_THREADS: usize = 8;
const MAX_CHECKED_THREADS: usize = 64;
const MASK_KEY: &str = "GCHeapAffinitizeMask";
const RANGES_KEY: &str = "GCHeapAffinitizeRanges";

impl Settings {
    pub(super) fn resolve_threads(&mut self, machine: &Machine) -> Result<()> {
        self.affinity = match self.requests.get(RANGES_KEY).or(self.requests.get(MASK_KEY)) {
            Some(request) if !self.no_affinity => usable_cpus(request, machine)?,
            _ => Vec::new(),
        };
        let mut cpus = machine.available_cpus();
        self.server &= cpus > 1;
        if !self.affinity.is_empty() {
            cpus = cpus.min(self.affinity.len());
        }
        // The checking modes try as many threads as they are asked for.
        let is_checking =
            (self.heap_verify || self.stress != 0) && self.requests.get("GCHeapCount").is_some();
        let count = |key| self.requests.get(key).map(|request| request.number() as usize);
        let most = count("GCMaxHeapCount").map(|most| most.min(cpus));
        let default = if self.server { cpus } else { MAX_DEFAULT_THREADS };
        let wanted = count("GCHeapCount").unwrap_or(default);
        self.collector_threads =
            wanted.min(most.unwrap_or(if is_checking { cpus.max(MAX_CHECKED_THREADS) } else { cpus }));
        self.eager_threads = self.server || self.requests.get("GCHeapCount").is_some();
        self.max_collector_threads = most.unwrap_or(0);
        Ok(())
    }

    /// Zero unless the mask chose the CPUs.
    pub(super) fn affinity_mask(&self) -> u64 {
        self.requests.get(MASK_KEY).map_or(0, |_| self.affinity.iter().map(|cpu| 1 << cpu).sum())
    }

    /// `None` unless the ranges chose the CPUs.
    pub(super) fn affinity_ranges(&self) -> Option<String> {
        self.requests.get(RANGES_KEY).filter(|_| !self.affinity.is_empty()).map(|_| as_ranges(&self.affinity))
    }
}

fn usable_cpus(request: &Request, machine: &Machine) -> Result<Vec<usize>> {
    let asked: Vec<usize> = match &request.value {
        Asked::Cpus(cpus) => cpus.iter().copied().collect(),
        _ => (0..u64::BITS as usize).filter(|cpu| request.number() >> cpu & 1 == 1).collect(),
    };
    let usable: Vec<usize> = asked.iter().copied().filter(|cpu| machine.cpus.contains(cpu)).collect();
    if usable.is_empty() {
        request.refuse(&format!("the process may run only on CPUs {}", as_ranges(&machine.cpus)))?;
    } else if usable != asked {
        log::warn(&format!(
            "{request} has CPUs that the process may not run on; using {}",
            as_ranges(&usable)
        ));
    }
    Ok(usable)
}

fn as_ranges(cpus: &[usize]) -> String {
    let runs = cpus.chunk_by(|cpu, next| cpu + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => run[0].to_string(),
    });
    runs.collect::<Vec<_>>().join(",")
}

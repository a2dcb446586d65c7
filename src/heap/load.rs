//! The memory load: how much of the machine's or the container's memory is in use, by anyone.
//!
//! A heap may run out of addresses before that, as is usual on a 32-bit target. Its range then stands for the total, and counts
//! as being at least as full as the machine.

use std::sync::Arc;
use std::time::Instant;

use super::Heap;
use crate::config::Settings;
use crate::os::memory::MemoryUse;
use crate::pacing::steps::LOAD_LIFETIME;
use crate::space::Space;

/// In bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct MemoryLoad {
    pub in_use: u64,
    /// The machine's memory, the container's limit or throttle, or the range.
    pub total: u64,
    /// From here on the heap gives up speed to stay small.
    pub high_threshold: u64,
    /// The hard limit, or else the range or the total memory, which no throttle lowers.
    pub available: u64,
}

impl MemoryLoad {
    pub fn is_high(&self) -> bool {
        self.in_use >= self.high_threshold
    }

    pub fn percent(&self) -> u32 {
        (self.in_use * 100 / self.total.max(1)).min(100) as u32
    }
}

pub(super) struct LoadGauge {
    sample: MemoryUse,
    /// When it was taken, and what the heap had committed then. A program that never collects takes none.
    taken: Option<Instant>,
    committed: usize,
    settings: Arc<Settings>,
}

impl LoadGauge {
    pub fn new(settings: &Settings) -> Self {
        let sample = MemoryUse { in_use: 0, total: settings.total_physical_memory };
        Self { sample, taken: None, committed: 0, settings: settings.clone().into() }
    }

    pub fn measured(settings: &Settings, space: &Space) -> Self {
        let mut gauge = Self::new(settings);
        gauge.record(settings.memory_use(), space);
        gauge
    }

    fn record(&mut self, sample: Option<MemoryUse>, space: &Space) {
        self.sample = sample.unwrap_or(self.estimate(space));
        (self.taken, self.committed) = (Some(Instant::now()), space.ledger.committed());
    }

    /// Between two samples, the heap's own growth corrects the figure.
    fn estimate(&self, space: &Space) -> MemoryUse {
        let in_use = self.sample.in_use + space.ledger.committed() as u64;
        MemoryUse { in_use: in_use.saturating_sub(self.committed as u64), ..self.sample }
    }

    pub fn read(&self, space: &Space) -> MemoryLoad {
        let (machine, settings, range) = (self.estimate(space), &self.settings, space.size() as u64);
        let MemoryUse { in_use, total } = if settings.is_bound_by_range(machine.total) {
            let likewise = (range as f64 * machine.in_use as f64 / machine.total.max(1) as f64) as u64;
            MemoryUse { in_use: likewise.max(range - space.free_addresses() as u64), total: range }
        } else {
            machine
        };
        let most = settings.total_physical_memory.min(range);
        MemoryLoad {
            in_use,
            total,
            high_threshold: total * settings.high_memory_percent as u64 / 100,
            available: if settings.hard_limit == 0 { most } else { settings.hard_limit as u64 },
        }
    }
}

impl Heap {
    /// As it is now.
    pub fn memory_load(&self) -> MemoryLoad {
        self.measure_load(false);
        self.state().gauge.read(&self.space)
    }

    /// As it was at the last collection or change of limits, or else when first asked. Each collection has it measured
    /// beforehand, so a callback may ask.
    pub fn memory_bounds(&self) -> MemoryLoad {
        let now = || LoadGauge::measured(&self.settings(), &self.space).read(&self.space);
        self.statistics.memory_bounds().unwrap_or_else(|| self.statistics.begin_memory_bounds(now()))
    }

    /// Asks the OS if the last answer is stale. It reads files, so it holds no lock meanwhile.
    pub(super) fn measure_load(&self, in_any_case: bool) {
        let due = |gauge: &LoadGauge| {
            let is_stale = gauge.taken.is_none_or(|taken| taken.elapsed() > LOAD_LIFETIME);
            (in_any_case || is_stale).then(|| gauge.settings.clone())
        };
        let Some(settings) = due(&self.state().gauge) else { return };
        let (sample, gauge) = (settings.memory_use(), &mut self.state().gauge);
        // The limits may have been changed meanwhile.
        if Arc::ptr_eq(&settings, &gauge.settings) {
            gauge.record(sample, &self.space);
            self.statistics.begin_memory_bounds(gauge.read(&self.space));
        }
    }
}

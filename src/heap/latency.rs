//! Latency modes: how the host weighs full collections against memory.

use super::Heap;
use crate::report::{Error, Result};

/// Numbered as `GCLatencyMode`. Short memory overrides each of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LatencyMode {
    /// Full collections are blocking, as they are from the start without ConcurrentGC. A host that gives its
    /// cycles up for throughput also lets generation 2 grow twice as far.
    Batch = 0,
    Interactive = 1,
    /// No full collection starts unasked.
    LowLatency = 2,
    /// One starts only when generation 2 has used up its budget, and does not compact.
    SustainedLowLatency = 3,
    /// Reported while a no-GC region is open. It cannot be set.
    NoGcRegion = 4,
}

impl LatencyMode {
    pub fn from_number(number: i64) -> Option<Self> {
        [Self::Batch, Self::Interactive, Self::LowLatency, Self::SustainedLowLatency, Self::NoGcRegion]
            .into_iter()
            .find(|&mode| mode as i64 == number)
    }
}

impl Heap {
    pub fn latency_mode(&self) -> LatencyMode {
        let state = self.state();
        if state.no_gc.is_open() { LatencyMode::NoGcRegion } else { state.policy.latency }
    }

    /// Fails inside a no-GC region.
    pub fn set_latency_mode(&self, mode: LatencyMode) -> Result<()> {
        if mode == LatencyMode::NoGcRegion {
            return Err(Error::ArgumentOutOfRange("mode is 4, which only a no-GC region enters".into()));
        }
        let mut state = self.state();
        if state.no_gc.is_open() {
            return Err(Error::InvalidOperation("the latency mode cannot change in a no-GC region".into()));
        }
        state.policy.latency = mode;
        Ok(())
    }
}

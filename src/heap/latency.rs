//! Latency modes: how the host weighs full collections against memory.

use super::Heap;
use crate::pacing::LatencyMode;
use crate::report::{Error, Result};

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

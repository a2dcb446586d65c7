//! What the host and the settings allow.

use crate::config::Settings;
use crate::host::Traits;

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

    /// Whether full collections may come whenever they pay.
    pub(super) fn is_relaxed(self) -> bool {
        matches!(self, Self::Batch | Self::Interactive)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LohCompaction {
    Default = 1,
    /// The next full collection compacts all that can move and gives all free memory back. Then the mode is the
    /// default again.
    CompactOnce = 2,
}

/// They hold for the life of a heap.
#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub barriers: bool,
    pub may_move: bool,
    pub is_concurrent: bool,
    /// The threads that share a pause.
    pub workers: usize,
    /// They were asked for, so they start whether or not they will pay.
    pub eager_threads: bool,
    /// In nanoseconds.
    pub pause_goal: f64,
    /// That was set, so it holds however much work it costs.
    pub is_strict: bool,
    /// In bytes.
    pub fixed_budget: Option<usize>,
    pub max_budget: usize,
    /// That was set, so it holds however much a pause costs.
    pub is_bounded: bool,
    /// The share of the room that pays which generation 2 gets.
    pub thrift: f64,
    pub retains_memory: bool,
    pub verifies: bool,
    pub is_stressed: bool,
    /// Work stands in for time.
    pub counts_time: bool,
}

impl Rules {
    pub fn new(settings: &Settings, traits: Traits) -> Self {
        Self {
            barriers: traits.barriers,
            may_move: traits.may_move,
            is_concurrent: settings.concurrent,
            workers: settings.collector_threads,
            eager_threads: settings.eager_threads,
            pause_goal: settings.pause_goal_ms as f64 * 1e6,
            is_strict: settings.has_set_pause_goal,
            fixed_budget: Some(settings.gen0_size).filter(|&size| size != 0),
            max_budget: settings.gen0_max_budget,
            is_bounded: settings.bounds_gen0,
            thrift: 1.0 - settings.conserve_memory as f64 / 10.0,
            retains_memory: settings.retain_vm,
            verifies: settings.heap_verify,
            is_stressed: settings.stress != 0,
            counts_time: settings.counts_time,
        }
    }
}

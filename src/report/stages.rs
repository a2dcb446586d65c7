//! The stages of a pause, and what each has cost.
//!
//! Work is counted in bytes that were read or written, of objects and of tables, so it does not depend on the machine.
//! It is *serial* if no other thread could have done it: outside any bag of tasks, under a lock, in a call of the host,
//! or along a list, which leaves a second worker nothing to take.

use std::fmt;
use std::ops::{AddAssign, Index, IndexMut};
use std::time::{Duration, Instant};

use super::delays::{Delays, Reading};
use super::host_time::HostTimes;
use super::spans::{Span, Spans, Track};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    Stop,
    Plan,
    Condemn,
    Pin,
    Roots,
    Cards,
    Trace,
    Weak,
    Sweep,
    Defragment,
    Cycle,
    Verify,
    /// What the host does for its tools. The policy must not take it for a cost to save by collecting less often.
    Tools,
}

const NAMES: [&str; 13] = [
    "stop",
    "plan",
    "condemn",
    "pin",
    "roots",
    "cards",
    "trace",
    "weak",
    "sweep",
    "defragment",
    "cycle",
    "verify",
    "tools",
];

/// A stage that ends sooner after the last reading of the kernel's counters leaves its delays to a later one, so a short
/// pause pays for one reading.
const READING_INTERVAL: Duration = Duration::from_micros(50);

#[derive(Clone, Copy, Debug, Default)]
pub struct Cost {
    pub work: usize,
    pub serial_work: usize,
    /// The part of the work that went to the host's roots, and to the objects that they refer to directly.
    pub root_work: usize,
    /// And the part that went to the weak references and the registrations of what a cycle has found dead.
    pub dying_work: usize,
    pub nanoseconds: u64,
    /// The part of the time that was spent in bags of tasks.
    pub shared_nanoseconds: u64,
    /// Zero unless the log or the timeline is on.
    pub delays: Delays,
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        // On a 32-bit target, the stages of one pause may together read more than there are addresses.
        macro_rules! add {
            ($($work:ident)*) => { $(self.$work = self.$work.saturating_add(other.$work);)* };
        }
        add!(work serial_work root_work dying_work);
        self.nanoseconds += other.nanoseconds;
        self.shared_nanoseconds += other.shared_nanoseconds;
        self.delays += other.delays;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Costs([Cost; NAMES.len()]);

impl Index<Stage> for Costs {
    type Output = Cost;

    fn index(&self, stage: Stage) -> &Cost {
        &self.0[stage as usize]
    }
}

impl IndexMut<Stage> for Costs {
    fn index_mut(&mut self, stage: Stage) -> &mut Cost {
        &mut self.0[stage as usize]
    }
}

impl Costs {
    pub fn total(&self) -> Cost {
        let mut total = Cost::default();
        self.0.iter().for_each(|&cost| total += cost);
        total
    }

    /// Those that took any time.
    pub(super) fn by_name(&self) -> impl Iterator<Item = (&'static str, Cost)> {
        NAMES.into_iter().zip(self.0).filter(|(_, cost)| cost.nanoseconds != 0)
    }

    /// The whole, and in brackets the stages that have a part in it.
    fn write_delay(
        &self,
        formatter: &mut fmt::Formatter<'_>,
        unit: &str,
        of: fn(Delays) -> u64,
    ) -> fmt::Result {
        write!(formatter, "{}{unit}", of(self.total().delays))?;
        let mut is_open = false;
        for (name, cost) in self.by_name().filter(|(_, cost)| of(cost.delays) != 0) {
            write!(formatter, "{}{name} {}", if is_open { ", " } else { " (" }, of(cost.delays))?;
            is_open = true;
        }
        formatter.write_str(if is_open { ")" } else { "" })
    }
}

/// The costs of a pause, as the log has them.
pub struct Bill<'a> {
    pub costs: &'a Costs,
    pub host: HostTimes,
}

impl fmt::Display for Bill<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { costs, host } = self;
        let total = costs.total();
        for (name, cost) in costs.by_name() {
            write!(formatter, "{name} {} us {}K, ", cost.nanoseconds / 1000, cost.work.div_ceil(1024))?;
        }
        let serial_time = total.nanoseconds.saturating_sub(total.shared_nanoseconds);
        write!(formatter, "serial {} us {}K; ", serial_time / 1000, total.serial_work.div_ceil(1024))?;
        write!(formatter, "host roots {}K in {host}; off CPU ", total.root_work.div_ceil(1024))?;
        costs.write_delay(formatter, " us", |it| it.off_cpu_nanoseconds / 1000)?;
        let Delays { waits, preemptions, .. } = total.delays;
        write!(formatter, ", waits {waits}, preemptions {preemptions}, page faults ")?;
        costs.write_delay(formatter, "", |it| it.page_faults.into())
    }
}

/// Keeps the costs of one pause, and tells the timeline of each stage.
pub struct Meter<'a> {
    spans: &'a Spans,
    pub started: Instant,
    stage: Stage,
    since: Instant,
    /// The last one, if delays are measured.
    reading: Option<Reading>,
    /// Of the present stage.
    pub cost: Cost,
    pub costs: Costs,
}

/// A pause takes less than centuries.
fn nanoseconds(time: Duration) -> u64 {
    time.as_secs() * 1_000_000_000 + u64::from(time.subsec_nanos())
}

impl<'a> Meter<'a> {
    pub fn start(spans: &'a Spans) -> Self {
        let (reading, (cost, costs)) =
            (spans.wants_delays().then(Reading::take).flatten(), Default::default());
        let now = reading.map_or_else(Instant::now, |reading| reading.at);
        Self { spans, started: now, stage: Stage::Stop, since: now, reading, cost, costs }
    }

    pub fn stage(&self) -> Stage {
        self.stage
    }

    pub fn stage_name(&self) -> &'static str {
        NAMES[self.stage as usize]
    }

    /// Ends the present stage, and returns the time.
    pub fn enter(&mut self, next: Stage) -> Instant {
        self.end_stage(next, READING_INTERVAL)
    }

    /// Ends the last stage, and returns the time.
    pub fn finish(&mut self) -> Instant {
        self.end_stage(Stage::Stop, Duration::ZERO)
    }

    fn end_stage(&mut self, next: Stage, reading_interval: Duration) -> Instant {
        let (start, mut end) = (self.since, Instant::now());
        if let Some(last) = self.reading.as_mut().filter(|last| end - last.at >= reading_interval)
            && let Some(reading) = Reading::take()
        {
            (self.cost.delays, end) = (reading.since(last), reading.at);
            *last = reading;
        }
        let cost = Cost { nanoseconds: nanoseconds(end - start), ..std::mem::take(&mut self.cost) };
        self.costs[self.stage] += cost;
        let (name, work, delays) = (self.stage_name(), cost.work, Some(cost.delays));
        self.spans.add(Span { track: Track::Pauses, name, start, end, work, delays });
        (self.stage, self.since) = (next, end);
        end
    }

    pub fn count_serial(&mut self, work: usize) {
        self.cost += Cost { work, serial_work: work, ..Cost::default() };
    }

    pub fn count_shared_time(&mut self, since: Instant) {
        self.cost.shared_nanoseconds += nanoseconds(since.elapsed());
    }
}

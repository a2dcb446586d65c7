//! The time that a pause spends on what the host has given it to do, which is where a port can lose its speed.
//!
//! Reading the clock costs as much as a short callback, so this is measured only for the log. The counters are read after
//! the pause, so all accesses are relaxed.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A shorter pause is not worth a remark.
const MIN_REMARKED: Duration = Duration::from_micros(200);

#[derive(Clone, Copy)]
pub enum HostWork {
    /// With the hooks, which run within it.
    Roots,
    Hooks,
    Trace,
    Release,
}

const NAMES: [&str; 4] = ["roots", "hooks", "trace callbacks", "release callbacks"];

/// Calls and nanoseconds, for each kind of work.
#[derive(Default)]
pub(super) struct HostClock([[AtomicU64; 2]; NAMES.len()]);

impl HostClock {
    #[cold]
    pub fn add(&self, work: HostWork, since: Instant) {
        let [calls, nanoseconds] = &self.0[work as usize];
        nanoseconds.fetch_add(since.elapsed().as_nanos() as u64, Relaxed);
        calls.fetch_add(1, Relaxed);
    }

    pub fn take(&self) -> HostTimes {
        let mut times = self.0.each_ref().map(|counters| counters.each_ref().map(|it| it.swap(0, Relaxed)));
        let [[_, roots], [_, hooks], ..] = &mut times;
        *roots = roots.saturating_sub(*hooks);
        HostTimes(times)
    }
}

pub struct HostTimes([[u64; 2]; NAMES.len()]);

impl HostTimes {
    /// Names the work that has taken over half of a pause, if any has.
    pub(super) fn most_of(&self, pause: Duration) -> Option<&'static str> {
        let is_most = |&(_, [_, nanoseconds]): &(_, [u64; 2])| Duration::from_nanos(nanoseconds) > pause / 2;
        NAMES.into_iter().zip(self.0).find(is_most).filter(|_| pause >= MIN_REMARKED).map(|(name, _)| name)
    }
}

/// As the log has them. Callbacks that have not been called are left out.
impl fmt::Display for HostTimes {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [[_, roots], callbacks @ ..] = self.0;
        write!(formatter, "{} us", roots / 1000)?;
        for (name, [calls, nanoseconds]) in NAMES[1..].iter().zip(callbacks).filter(|(_, it)| it[0] != 0) {
            write!(formatter, ", {name} {calls} in {} us", nanoseconds / 1000)?;
        }
        Ok(())
    }
}

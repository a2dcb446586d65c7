//! What kept the leader of a pause from its work: time off the CPU, and page faults.

use std::ops::AddAssign;
use std::time::{Duration, Instant};

use crate::os::usage::ThreadUsage;

#[derive(Clone, Copy, Debug, Default)]
pub struct Delays {
    pub off_cpu_nanoseconds: u64,
    pub waits: u32,
    pub preemptions: u32,
    pub page_faults: u32,
}

impl AddAssign for Delays {
    fn add_assign(&mut self, other: Self) {
        self.off_cpu_nanoseconds += other.off_cpu_nanoseconds;
        self.waits += other.waits;
        self.preemptions += other.preemptions;
        self.page_faults += other.page_faults;
    }
}

/// The calling thread's counters at one instant.
#[derive(Clone, Copy)]
pub(super) struct Reading {
    usage: ThreadUsage,
    pub at: Instant,
}

impl Reading {
    /// The clock is read last: a system call is a likely place to be preempted, and its time belongs with its count.
    pub fn take() -> Option<Self> {
        ThreadUsage::now().map(|usage| Self { usage, at: Instant::now() })
    }

    pub fn since(&self, earlier: &Self) -> Delays {
        let (now, then) = (self.usage, earlier.usage);
        let off_cpu: Duration = (self.at - earlier.at).saturating_sub(now.cpu_time - then.cpu_time);
        Delays {
            off_cpu_nanoseconds: off_cpu.as_nanos() as u64,
            waits: (now.waits - then.waits) as u32,
            preemptions: (now.preemptions - then.preemptions) as u32,
            page_faults: (now.page_faults - then.page_faults) as u32,
        }
    }
}

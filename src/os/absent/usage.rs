//! For a system that does not count a thread's waits and page faults.

#[derive(Clone, Copy)]
pub struct ThreadUsage {
    pub cpu_time: std::time::Duration,
    pub waits: u64,
    pub preemptions: u64,
    pub page_faults: u64,
}

impl ThreadUsage {
    pub fn now() -> Option<Self> {
        None
    }
}

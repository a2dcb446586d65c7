//! What the kernel has counted for the calling thread.

use std::time::Duration;

/// All since the thread began.
#[derive(Clone, Copy)]
pub struct ThreadUsage {
    /// In user and in kernel mode.
    pub cpu_time: Duration,
    /// How often it gave up the CPU to wait for something.
    pub waits: u64,
    /// How often it lost or yielded the CPU while it could have run.
    pub preemptions: u64,
    pub page_faults: u64,
}

impl ThreadUsage {
    /// Takes two system calls: the times of `getrusage` may be a tick behind. `None` if either is refused.
    pub fn now() -> Option<Self> {
        // SAFETY: both are structs of integers, for which zero is a value.
        let (mut time, mut usage): (libc::timespec, libc::rusage) = unsafe { std::mem::zeroed() };
        // SAFETY: each call writes only the struct that it is given.
        let is_read = unsafe {
            libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut time) == 0
                && libc::getrusage(libc::RUSAGE_THREAD, &mut usage) == 0
        };
        // The kernel's counters are unsigned.
        let count = |counter: libc::c_long| counter as usize as u64;
        is_read.then(|| Self {
            cpu_time: Duration::new(time.tv_sec as u64, time.tv_nsec as u32),
            waits: count(usage.ru_nvcsw),
            preemptions: count(usage.ru_nivcsw),
            page_faults: count(usage.ru_minflt) + count(usage.ru_majflt),
        })
    }
}

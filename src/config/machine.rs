//! What the defaults depend on.

use crate::os::{address_space, affinity, machine};

#[derive(Clone, Debug)]
pub struct Machine {
    pub physical_memory: u64,
    /// The container's limit, if that is less than the physical memory.
    pub container_memory: Option<u64>,
    /// How many the process has, or `ulimit -v` leaves it.
    pub addresses: usize,
    /// The most that a heap should reserve unasked, given what the others have.
    pub address_share: usize,
    /// Those that the process may run on, in order.
    pub cpus: Vec<usize>,
    /// The container's share, rounded up to whole CPUs.
    pub cpu_quota: Option<usize>,
}

impl Machine {
    pub fn detect() -> Self {
        Self {
            physical_memory: machine::physical_memory(),
            container_memory: machine::container_memory(),
            addresses: address_space::size(),
            address_share: address_space::fair_share(),
            cpus: affinity::allowed_cpus(),
            cpu_quota: machine::cpu_quota(),
        }
    }

    /// How many threads can run at once.
    pub fn available_cpus(&self) -> usize {
        self.cpus.len().min(self.cpu_quota.unwrap_or(usize::MAX)).max(1)
    }
}

//! How much the process may use, and how much is in use. Its container is its job object.

use windows_sys::Win32::System::ProcessStatus::{K32GetProcessMemoryInfo, PROCESS_MEMORY_COUNTERS};
use windows_sys::Win32::System::SystemInformation::{
    GetSystemInfo, GlobalMemoryStatusEx, MEMORYSTATUSEX, SYSTEM_INFO,
};
use windows_sys::Win32::System::Threading::{
    ALL_PROCESSOR_GROUPS, GetActiveProcessorCount, GetCurrentProcess,
};

use super::job;
use crate::os::memory::MemoryUse;

fn memory_status() -> Option<MEMORYSTATUSEX> {
    let mut status = MEMORYSTATUSEX { dwLength: size_of::<MEMORYSTATUSEX>() as u32, ..Default::default() };
    // SAFETY: the record says its size.
    (unsafe { GlobalMemoryStatusEx(&mut status) } != 0).then_some(status)
}

fn own_counters() -> Option<PROCESS_MEMORY_COUNTERS> {
    let (mut counters, size) =
        (PROCESS_MEMORY_COUNTERS::default(), size_of::<PROCESS_MEMORY_COUNTERS>() as u32);
    // SAFETY: the size is the record's.
    (unsafe { K32GetProcessMemoryInfo(GetCurrentProcess(), &mut counters, size) } != 0).then_some(counters)
}

pub fn physical_memory() -> u64 {
    memory_status().map_or(0, |status| status.ullTotalPhys)
}

/// The container's limit as it is now, if that is less than the physical memory.
pub fn container_memory() -> Option<u64> {
    let limits = job::memory_limits();
    let least = limits.commit.into_iter().chain(limits.working_set).min()?;
    Some(least as u64).filter(|&limit| limit < physical_memory())
}

/// The container's share, rounded up to whole CPUs.
pub fn cpu_quota() -> Option<usize> {
    // SAFETY: it has no preconditions.
    let cpus = unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) } as usize;
    job::cpu_rate().filter(|&rate| rate != 0).map(|rate| (rate * cpus).div_ceil(job::FULL_RATE))
}

/// Windows limits only what is committed.
pub fn address_space_limit() -> Option<usize> {
    None
}

/// How much the job lets the process open.
pub fn writable_limit() -> Option<usize> {
    job::memory_limits().commit
}

/// About where the process's addresses end. That is at 2 GiB for a program that is not large address aware.
pub fn highest_address() -> usize {
    let mut system = SYSTEM_INFO::default();
    // SAFETY: the record is a valid place to write to.
    unsafe { GetSystemInfo(&mut system) };
    system.lpMaximumApplicationAddress.addr()
}

/// How many of them are taken.
pub fn mapped_bytes() -> Option<usize> {
    memory_status().map(|status| status.ullTotalVirtual.saturating_sub(status.ullAvailVirtual) as usize)
}

/// What the process has of its container's limit if there is one, or else what is in use on the machine. There, memory
/// that could not be committed is not available either.
pub fn memory_use() -> Option<MemoryUse> {
    if let Some(total) = container_memory() {
        let own = own_counters()?;
        let in_use =
            if writable_limit() == Some(total as usize) { own.PagefileUsage } else { own.WorkingSetSize };
        return Some(MemoryUse { in_use: in_use as u64, total });
    }
    let status = memory_status()?;
    let (total, available) = (status.ullTotalPhys, status.ullAvailPhys.min(status.ullAvailPageFile));
    Some(MemoryUse { in_use: total.saturating_sub(available), total })
}

/// This process's working set.
pub fn resident_memory() -> Option<u64> {
    own_counters().map(|counters| counters.WorkingSetSize as u64)
}

/// No program gets more rights than whoever starts it, without that user's consent.
pub fn is_privileged() -> bool {
    false
}

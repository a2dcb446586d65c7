//! How much the process may use, and how much is in use. macOS has no containers.

use std::mem::MaybeUninit;

use libc::{KERN_SUCCESS, kern_return_t, mach_port_t};

use super::mach::{mach_port_deallocate, this_task};
use crate::os::memory::MemoryUse;
pub use crate::os::unix::limits::{address_space_limit, physical_memory, writable_limit};

unsafe extern "C" {
    safe fn mach_host_self() -> mach_port_t;
    fn host_page_size(host: mach_port_t, size: &mut usize) -> kern_return_t;
    safe fn issetugid() -> libc::c_int;
}

pub fn container_memory() -> Option<u64> {
    None
}

pub fn cpu_quota() -> Option<usize> {
    None
}

/// About where the process's addresses end, on either processor.
pub fn highest_address() -> usize {
    1 << 47
}

/// How many of them are taken.
pub fn mapped_bytes() -> Option<usize> {
    let (mut task, size) =
        (MaybeUninit::<libc::proc_taskinfo>::uninit(), size_of::<libc::proc_taskinfo>() as i32);
    // SAFETY: the size is the record's, and the call returns how much of it it has written.
    unsafe {
        let written =
            libc::proc_pidinfo(libc::getpid(), libc::PROC_PIDTASKINFO, 0, task.as_mut_ptr().cast(), size);
        (written == size).then(|| task.assume_init().pti_virtual_size as usize)
    }
}

/// What the kernel cannot take back, as Activity Monitor counts it: the programs' memory, and what is wired or compressed.
pub fn memory_use() -> Option<MemoryUse> {
    let (host, mut count, mut page) = (mach_host_self(), libc::HOST_VM_INFO64_COUNT, 0);
    // SAFETY: the count is the record's, for which all zeros is a value. The right to the host's port is ours.
    let pages = unsafe {
        let mut pages: libc::vm_statistics64 = std::mem::zeroed();
        let flavor = libc::HOST_VM_INFO64;
        let is_read = libc::host_statistics64(host, flavor, (&raw mut pages).cast(), &mut count)
            == KERN_SUCCESS
            && host_page_size(host, &mut page) == KERN_SUCCESS;
        mach_port_deallocate(this_task(), host);
        is_read.then_some(pages)?
    };
    let of_programs = pages.internal_page_count.saturating_sub(pages.purgeable_count);
    let in_use: u64 =
        [of_programs, pages.wire_count, pages.compressor_page_count].map(u64::from).iter().sum();
    let total = physical_memory();
    Some(MemoryUse { in_use: total.min(in_use * page as u64), total })
}

/// This process's part of that: its footprint.
pub fn resident_memory() -> Option<u64> {
    let mut usage = MaybeUninit::<libc::rusage_info_v0>::uninit();
    // SAFETY: the record is that of the version, and is read only once it is written.
    unsafe {
        let is_read =
            libc::proc_pid_rusage(libc::getpid(), libc::RUSAGE_INFO_V0, usage.as_mut_ptr().cast()) == 0;
        is_read.then(|| usage.assume_init().ri_phys_footprint)
    }
}

/// Whether the program has more rights than whoever started it.
pub fn is_privileged() -> bool {
    issetugid() != 0
}

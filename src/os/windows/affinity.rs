//! Which CPUs threads run on. Windows has them in groups of up to 64, and each group takes 64 numbers here.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use windows_sys::Win32::System::SystemInformation::GROUP_AFFINITY;
use windows_sys::Win32::System::Threading::{
    GetActiveProcessorCount, GetActiveProcessorGroupCount, GetCurrentProcess, GetCurrentThread,
    GetProcessAffinityMask, GetProcessGroupAffinity, SetThreadGroupAffinity,
};

use super::job;

pub const MAX_CPUS: usize = 1024;
const GROUP_SIZE: usize = usize::BITS as usize;
pub(super) const MAX_GROUPS: usize = MAX_CPUS / GROUP_SIZE;

/// The CPUs that the process may run on, in order.
pub fn allowed_cpus() -> Vec<usize> {
    let groups = own_mask().map(|it| vec![it]).or_else(job::affinity).unwrap_or_else(all_groups);
    let cpus_of = |group: GROUP_AFFINITY| {
        let bits = (0..GROUP_SIZE).filter(move |bit| group.Mask >> bit & 1 != 0);
        bits.map(move |bit| usize::from(group.Group) * GROUP_SIZE + bit)
    };
    let mut cpus: Vec<_> = groups.into_iter().flat_map(cpus_of).filter(|&cpu| cpu < MAX_CPUS).collect();
    cpus.sort_unstable();
    cpus
}

/// If the process has been kept to a part of one group, by itself or by its job.
fn own_mask() -> Option<GROUP_AFFINITY> {
    let (mut own, mut all) = (GROUP_AFFINITY::default(), 0);
    // SAFETY: each is a valid place to write to, and there is room for the one group. If that call fails, it stays 0.
    unsafe {
        GetProcessAffinityMask(GetCurrentProcess(), &mut own.Mask, &mut all);
        (own.Mask != all).then(|| GetProcessGroupAffinity(GetCurrentProcess(), &mut 1, &mut own.Group))?;
    }
    Some(own)
}

fn all_groups() -> Vec<GROUP_AFFINITY> {
    // SAFETY: neither has preconditions.
    let counts = unsafe { (0..GetActiveProcessorGroupCount()).map(|it| (it, GetActiveProcessorCount(it))) };
    let mask_of = |count| usize::MAX.unbounded_shr(usize::BITS.saturating_sub(count));
    counts
        .map(|(group, count)| GROUP_AFFINITY { Group: group, Mask: mask_of(count), Reserved: [0; 3] })
        .collect()
}

/// Keeps the calling thread to those of `cpus` that are in one group. The threads that ask take turns, so that each
/// group gets its share of them. False if the OS refuses.
pub fn bind_current_thread(cpus: &[usize]) -> bool {
    /// Only a source of distinct numbers, so relaxed order serves.
    static TURN: AtomicUsize = AtomicUsize::new(0);
    let Some(turn) = TURN.fetch_add(1, Relaxed).checked_rem(cpus.len()) else { return false };
    let group = cpus[turn] / GROUP_SIZE;
    let mask = cpus
        .iter()
        .filter(|&cpu| cpu / GROUP_SIZE == group)
        .fold(0, |mask, cpu| mask | 1 << (cpu % GROUP_SIZE));
    let affinity = GROUP_AFFINITY { Group: group as u16, Mask: mask, Reserved: [0; 3] };
    // SAFETY: the record is only read.
    unsafe { SetThreadGroupAffinity(GetCurrentThread(), &affinity, std::ptr::null_mut()) != 0 }
}

//! The limits of the job object that the process is in. Of nested jobs, Windows shows only the innermost.

use windows_sys::Win32::System::JobObjects::{
    JOB_OBJECT_CPU_RATE_CONTROL_ENABLE, JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP,
    JOB_OBJECT_CPU_RATE_CONTROL_MIN_MAX_RATE, JOB_OBJECT_LIMIT_JOB_MEMORY, JOB_OBJECT_LIMIT_PROCESS_MEMORY,
    JOB_OBJECT_LIMIT_WORKINGSET, JOBOBJECT_CPU_RATE_CONTROL_INFORMATION,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JOBOBJECTINFOCLASS, JobObjectCpuRateControlInformation,
    JobObjectExtendedLimitInformation, JobObjectGroupInformationEx, QueryInformationJobObject,
};
use windows_sys::Win32::System::SystemInformation::GROUP_AFFINITY;

use super::affinity::MAX_GROUPS;

/// A rate of this much is all of the machine's CPUs.
pub const FULL_RATE: usize = 10_000;

/// `None` outside a job.
///
/// # Safety
/// `T` must be what the `class` gives, and any bits a value of it.
unsafe fn query<T: Default>(class: JOBOBJECTINFOCLASS) -> Option<T> {
    let (mut answer, own_job) = (T::default(), std::ptr::null_mut());
    // SAFETY: the caller's promise.
    let is_given = unsafe {
        QueryInformationJobObject(own_job, class, (&raw mut answer).cast(), size_of::<T>() as u32, &mut 0)
    };
    (is_given != 0).then_some(answer)
}

/// In bytes.
#[derive(Default)]
pub struct MemoryLimits {
    /// The lower of the process's own and that of the whole job. Windows refuses to commit more.
    pub commit: Option<usize>,
    /// Windows pages out what is beyond it.
    pub working_set: Option<usize>,
}

pub fn memory_limits() -> MemoryLimits {
    // SAFETY: that is the record of the class.
    let limits = unsafe { query::<JOBOBJECT_EXTENDED_LIMIT_INFORMATION>(JobObjectExtendedLimitInformation) };
    limits.map_or_else(MemoryLimits::default, |limits| {
        let basic = limits.BasicLimitInformation;
        let if_set = |flag, limit| (basic.LimitFlags & flag != 0).then_some(limit);
        let of_process = if_set(JOB_OBJECT_LIMIT_PROCESS_MEMORY, limits.ProcessMemoryLimit);
        MemoryLimits {
            commit: of_process
                .into_iter()
                .chain(if_set(JOB_OBJECT_LIMIT_JOB_MEMORY, limits.JobMemoryLimit))
                .min(),
            working_set: if_set(JOB_OBJECT_LIMIT_WORKINGSET, basic.MaximumWorkingSetSize),
        }
    })
}

/// The most that the job may take. A weight or a soft cap is no limit.
pub fn cpu_rate() -> Option<usize> {
    // SAFETY: that is the record of the class, and its union is plain numbers.
    unsafe {
        let control = query::<JOBOBJECT_CPU_RATE_CONTROL_INFORMATION>(JobObjectCpuRateControlInformation)?;
        let has = |flag| {
            control.ControlFlags & JOB_OBJECT_CPU_RATE_CONTROL_ENABLE != 0 && control.ControlFlags & flag != 0
        };
        if has(JOB_OBJECT_CPU_RATE_CONTROL_HARD_CAP) {
            Some(control.Anonymous.CpuRate as usize)
        } else {
            has(JOB_OBJECT_CPU_RATE_CONTROL_MIN_MAX_RATE)
                .then_some(control.Anonymous.Anonymous.MaxRate.into())
        }
    }
}

/// The CPUs of each group that the job is kept to, if it is.
pub fn affinity() -> Option<Vec<GROUP_AFFINITY>> {
    // SAFETY: the class gives as many of these as there are.
    let groups = unsafe { query::<[GROUP_AFFINITY; MAX_GROUPS]>(JobObjectGroupInformationEx) }?;
    Some(groups.into_iter().filter(|group| group.Mask != 0).collect::<Vec<_>>()).filter(|it| !it.is_empty())
}

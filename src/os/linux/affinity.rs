//! Which CPUs threads run on.

/// As many as the C library's CPU set holds.
pub const MAX_CPUS: usize = 8 * size_of::<libc::cpu_set_t>();

/// The CPUs that the process may run on, in order. It asks about the main thread, since the host may have
/// bound the calling one.
pub fn allowed_cpus() -> Vec<usize> {
    // SAFETY: all zeros is an empty set, the size is the set's, and each index is below its capacity.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        if libc::sched_getaffinity(libc::getpid(), size_of_val(&set), &mut set) != 0 {
            // The kernel has more CPUs than the set holds, or a sandbox forbids the call.
            let online = libc::sysconf(libc::_SC_NPROCESSORS_ONLN).max(1) as usize;
            return (0..online.min(MAX_CPUS)).collect();
        }
        (0..MAX_CPUS).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
    }
}

/// Keeps the calling thread to `cpus`. False if the OS refuses.
pub fn bind_current_thread(cpus: &[usize]) -> bool {
    // SAFETY: as above.
    unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        cpus.iter().filter(|&&cpu| cpu < MAX_CPUS).for_each(|&cpu| libc::CPU_SET(cpu, &mut set));
        libc::sched_setaffinity(0, size_of_val(&set), &set) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bound_thread_runs_on_its_cpu_and_the_process_keeps_the_rest() {
        let allowed = allowed_cpus();
        let check = move || {
            for &cpu in &allowed {
                assert!(bind_current_thread(&[cpu]));
                // SAFETY: it has no preconditions.
                assert_eq!(unsafe { libc::sched_getcpu() } as usize, cpu);
                assert_eq!(allowed_cpus(), allowed);
            }
            assert!(!bind_current_thread(&[]));
        };
        std::thread::spawn(check).join().unwrap();
    }
}

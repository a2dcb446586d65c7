//! Which CPUs threads run on. macOS lets every thread use all of them, and binds none.

pub const MAX_CPUS: usize = 1024;

pub fn allowed_cpus() -> Vec<usize> {
    (0..std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CPUS)).collect()
}

/// It is always refused.
pub fn bind_current_thread(_cpus: &[usize]) -> bool {
    false
}

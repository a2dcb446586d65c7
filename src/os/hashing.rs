//! Hash tables and seeds. With MinGW, the standard library keeps its random keys in a block that it takes from the system
//! at a thread's first use of them, and ends the process if that is refused.

use std::hash::{BuildHasherDefault, DefaultHasher};

pub type HashMap<K, V> = std::collections::HashMap<K, V, BuildHasherDefault<DefaultHasher>>;
pub type HashSet<T> = std::collections::HashSet<T, BuildHasherDefault<DefaultHasher>>;

/// Runs aside, since asking the kernel for randomness is a cancellation point.
#[cfg(unix)]
pub fn random_seed() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    super::aside::aside(|| RandomState::new().hash_one(()))
}

/// Runs aside, since the system's generator may need more stack than a fiber has.
#[cfg(windows)]
pub fn random_seed() -> u64 {
    let mut seed = [0; 8];
    // SAFETY: the size is the buffer's. The call never fails.
    super::aside::aside(|| unsafe {
        windows_sys::Win32::Security::Cryptography::ProcessPrng(seed.as_mut_ptr(), seed.len())
    });
    u64::from_ne_bytes(seed)
}

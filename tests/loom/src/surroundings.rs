//! As little of the lower layers as the protocols need.

pub mod os {
    use std::sync::{Condvar, Mutex, MutexGuard};

    pub type Held<'a> = Box<dyn Guard + 'a>;

    pub trait Guard {}
    impl<T> Guard for T {}

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    pub fn wait_while<'a, T>(
        changed: &Condvar,
        guard: MutexGuard<'a, T>,
        condition: impl Fn(&T) -> bool,
    ) -> MutexGuard<'a, T> {
        changed.wait_while(guard, |value| condition(value)).unwrap()
    }

    /// A second spin would only repeat the first.
    pub const fn spins(_usual: u32) -> u32 {
        1
    }

    pub mod address_space {
        pub fn fair_share() -> usize {
            0
        }
    }

    pub mod spawn {
        use std::ffi::CStr;
        use std::loom::thread::{JoinHandle, spawn};

        pub struct OwnThread(Option<JoinHandle<()>>);

        impl OwnThread {
            pub fn spawn(_name: &CStr, _cpus: &[usize], body: impl Fn() + 'static) -> Option<Self> {
                Some(Self(Some(spawn(body))))
            }

            pub fn forget(mut self) {
                self.0 = None;
            }
        }

        impl Drop for OwnThread {
            fn drop(&mut self) {
                self.0.take().into_iter().for_each(|thread| thread.join().unwrap());
            }
        }
    }
}

pub mod report {
    pub type Result<T> = std::result::Result<T, Error>;

    #[derive(Debug)]
    pub struct Error(&'static str);

    impl Error {
        pub fn out_of_memory(message: &'static str) -> Self {
            Self(message)
        }
    }
}

pub mod space {
    use crate::handles::Handle;
    use crate::object::{Address, ObjectRef};
    use crate::report::Result;

    pub struct Space;

    impl Space {
        pub fn size(&self) -> usize {
            0
        }

        pub fn is_young(&self, _object: ObjectRef) -> bool {
            true
        }
    }

    /// Loom's atomics cannot be made from zeros, so handles come from a stock and all else from malloc.
    pub struct Arena {
        handles: Box<[Handle; 3]>,
        blocks: Vec<Vec<usize>>,
    }

    impl Arena {
        pub fn new(_capacity: usize) -> Result<Self> {
            Ok(Self { handles: Box::default(), blocks: Vec::new() })
        }

        pub fn start(&self) -> Address {
            Address::of(self.handles.as_ptr())
        }

        pub fn grow(&mut self, size: usize, _space: &Space) -> Option<Address> {
            self.blocks.push(vec![0; size / size_of::<usize>()]);
            self.blocks.last_mut().map(|block| Address::of(block.as_mut_ptr()))
        }

        pub fn uncharged(self) -> Self {
            self
        }

        pub unsafe fn truncate(&mut self, _used: usize, _kept: usize, _space: &Space) {}
    }
}

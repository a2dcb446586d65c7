//! The library's own files, each named by a `path`, amid as little of the other layers as they need.

// The unit tests in those files cannot run outside a model.
#![cfg(not(test))]
#![allow(dead_code, unused_imports, reason = "the models use only a part of each file")]

pub mod collect;
#[path = "../../../src/handles/mod.rs"]
pub mod handles;
#[path = "../../../src/object/mod.rs"]
pub mod object;
pub mod os;
pub mod space;

pub mod host {
    use std::marker::PhantomData;

    #[derive(Clone, Copy, Default)]
    pub struct Stopped<'a>(PhantomData<&'a ()>);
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

//! A managed heap for language runtimes. The product is the C API; `docs/architecture.md` describes the layers,
//! of which each uses only those listed before it.

#[macro_use]
pub mod os;

pub mod report;

pub mod config;

pub mod object;

pub mod host;

pub mod space;

pub mod handles;

pub mod pacing;

pub mod collect;

pub mod inspect;

pub mod heap;

pub mod embed;

#[cfg(dotnet_door)]
pub mod coreclr;

pub mod capi;

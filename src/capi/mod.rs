//! The C API. Each *export* checks its arguments, calls one thing in `embed` or `heap`, and reports the error. Each
//! public module is an area of the header, in the header's order, and the comments on its public items become
//! `include/clrheap.h`.
//!
//! One contract covers all exports: a pointer is NULL or valid for what its comment says, and a reference is current.
//! A pointer that is read comes as an [`Arg`], which stands for that promise, and whose methods turn it into a checked
//! value. An export is `unsafe` only if it needs more: a count that fits a pointer, a callback that fits a context,
//! memory that outlasts the call, or an end to the use of something. Heaps, handles and fibers are numbers that are
//! looked up, so they need no promise.
//!
//! The body of an export runs inside `status`, `or_fail` or `object`. These keep signals from stopping the thread, turn
//! an error into a return value and the thread's *last error*, and wipe the frames. A panic aborts at the boundary, so
//! nothing unwinds into C.
#![allow(non_snake_case, clippy::missing_safety_doc)]

mod arguments;
mod growable;

pub mod status;

pub mod fcalls;

pub mod blocks;

pub mod heaps;

pub mod configuration;

pub mod threads;

pub mod slots;

pub mod types;

pub mod objects;

pub mod strings;

pub mod roots;

pub mod events;

pub mod hooks;

pub mod fibers;

pub mod handles;

pub mod finalizers;

pub mod collections;

pub mod pacing;

pub mod limit_changes;

pub mod diagnostics;

pub mod layout;

pub use arguments::{Arg, ClrObject};

//! The host for C and C++ VMs: their threads, safepoints, roots and types, and the FCALLs.
//!
//! A [`Vm`] is a heap with all that a C host adds to it. A [`Thread`] is the *record* of one thread in one heap, and
//! begins with the fields that inline code reads. A *presence* is the OS's thread behind its records. A thread is
//! *running* in at most one heap, and may touch only that, through a [`Running`]. In the others it is *native*, and
//! holds no pause up.
//!
//! The thread that has a heap's *turn* may stop the others (`world`). Each *captures* its registers and the top of its
//! stack as it leaves the heap. A *straggler* does not come, and if it is blocked in the kernel, a signal *holds* it
//! there, unless it has raised its *shield*, as each call into the library does. The core then asks `host` for the roots:
//! stacks, root frames, globals, registered ranges and fibers. A *guest* is a fiber of another heap that has run in this
//! one. The heap's own thread collects while all others are native, and otherwise *summons* one to do it.
//!
//! No files here import each other in a circle. Those that define a part of a record come first, then `records`, and
//! then those that give the records their methods.

pub mod abi;
mod allocate;
mod attach;
pub mod blocks;
mod census;
mod cover;
mod current;
mod diagnostics;
pub mod encoding;
pub mod fcalls;
mod fibers;
mod finalizers;
mod fork;
mod frames;
mod freeze;
mod global_scan;
mod globals;
mod growth;
mod guests;
pub mod heaps;
mod hooks;
mod host;
mod hosts;
mod objects;
mod options;
mod patches;
mod patience;
mod presence;
mod pressure;
mod records;
mod registry;
mod rooting;
mod roots;
mod running;
mod stack;
mod standing;
mod steps;
mod stragglers;
pub mod strings;
mod switching;
mod thread;
pub mod types;
mod unattended;
mod unloading;
mod unregistered;
mod world;

pub use allocate::AllocFlags;
pub use attach::attach;
pub use current::{detach, with_attached_thread};
pub use fibers::FiberId;
pub use freeze::in_library;
pub use heaps::{allocated_bytes, with_current_thread};
pub use hooks::Hooks;
pub use options::{Flags, Options};
pub use patches::{Role, RootRange};
pub use presence::{in_host, record_in};
pub use records::{HeapId, Thread, Vm};
pub use registry::default_if_started;
pub use running::Running;

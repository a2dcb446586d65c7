//! The releases of .NET that the collector runs in, and what differs between them.
//!
//! Each has only added slots to the ends of the interfaces, so one set of vtables serves all.

use crate::object::TypeFlags;
use crate::report::{Error, Result};

#[derive(Clone, Copy)]
pub struct Release {
    number: u8,
    /// The versions of `IGCHeap` and of `IGCToCLR`.
    pub heap: [u8; 2],
    callbacks: u32,
    /// Where a MethodTable has these two flags.
    pub collectible: TypeFlags,
    pub critical_finalizer: TypeFlags,
}

const NET_8: Release = Release {
    number: 8,
    heap: [5, 2],
    callbacks: 1,
    collectible: TypeFlags::COLLECTIBLE_IN_NET_8,
    critical_finalizer: TypeFlags::from_bits_retain(0x0800_0000),
};
const NET_9: Release = Release { number: 9, heap: [5, 3], callbacks: 2, ..NEWEST };
pub const NEWEST: Release = Release {
    number: 10,
    heap: [5, 5],
    callbacks: 4,
    collectible: TypeFlags::COLLECTIBLE,
    critical_finalizer: TypeFlags::CRITICAL_FINALIZER,
};

impl Release {
    /// A newer runtime would load the collector and call slots that it lacks, so the check is ours to make.
    pub fn with(heap: [u8; 2], callbacks: u32) -> Result<Self> {
        let (known, machine) = ([NET_8, NET_9, NEWEST], std::env::consts::ARCH);
        let found =
            known.into_iter().find(|it| (it.heap, it.callbacks, "x86_64") == (heap, callbacks, machine));
        found.ok_or_else(|| {
            let ([major, minor], oldest, newest) = (heap, NET_8.number, NEWEST.number);
            Error::Configuration(format!(
                "this runtime has GC interface {major}.{minor} with callbacks {callbacks} on {machine}, but only .NET \
                 {oldest} to {newest} on x86_64 are supported; remove the GCPath or GCName setting, or set UseClrHeap to false, to use \
                 the runtime's own collector"
            ))
        })
    }
}

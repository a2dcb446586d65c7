//! Types that the host has given up. Each is freed once every heap has been seen without an instance.

use std::collections::BTreeMap;

use super::definition::{free, is_type, string_type};
use crate::embed::records::{HeapId, Vm};
use crate::embed::registry;
use crate::host::Stopped;
use crate::object::Address;
use crate::os::{Held, Lock, lock, rank};
use crate::report::{Error, Result, check_room};
use crate::space::{Region, RegionFlags};

/// About what a type takes. Only a full collection frees one, so it weighs on each heap that may hold it.
const TYPE_BYTES: i64 = 512;

/// The last pause of a concurrent cycle walks the heap only for this many types.
const WORTH_A_LONG_PAUSE: usize = 4096;

struct Retired {
    /// The heaps that may hold an instance.
    suspects: Vec<HeapId>,
    /// The present census has found one.
    seen: bool,
}

static RETIRED: Lock<BTreeMap<Address, Retired>, { rank::RETIRED_TYPES }> = Lock::new(BTreeMap::new());

pub(super) fn hold() -> Held<'static> {
    Box::new(lock(&RETIRED))
}

/// # Safety
/// If `ty` is a type, no more instances may be allocated, and it may be used only through those that there are.
pub unsafe fn retire(ty: Address) -> Result<()> {
    if ty == string_type().address() {
        return Err(Error::Argument("type is the type of strings, which is the library's".into()));
    }
    let (heaps, mut retired) = (registry::all(), lock(&RETIRED));
    if !is_type(ty) || retired.contains_key(&ty) {
        return Err(Error::Argument(format!("type is {ty:?}, which has been released or never was a type")));
    }
    check_room(heaps.len() * size_of::<HeapId>())?;
    retired.insert(ty, Retired { suspects: heaps.keys().copied().collect(), seen: false });
    heaps.values().for_each(|vm| _ = vm.heap.add_pressure(TYPE_BYTES));
    let no_heaps = heaps.is_empty();
    drop((heaps, retired));
    if no_heaps {
        free_unused();
    }
    Ok(())
}

/// Walks a heap whose threads are stopped, if it is suspected of holding any such instance.
pub fn take_census(stopped: Stopped, vm: &Vm) {
    let (heap, space, mut retired) = (vm.id, &vm.heap.space, lock(&RETIRED));
    let suspected = retired.values().filter(|ty| ty.suspects.contains(&heap)).count();
    let is_unswept = |region: Region| region.has(RegionFlags::UNSWEPT);
    if suspected == 0 || suspected < WORTH_A_LONG_PAUSE && space.regions_in_use().any(is_unswept) {
        return;
    }
    let mut last = Address::NULL;
    for region in space.regions_in_use() {
        region.for_each_object(stopped, |object| {
            if std::mem::replace(&mut last, object.ty().address()) != last {
                retired.get_mut(&last).into_iter().for_each(|ty| ty.seen = true);
            }
        });
    }
    for ty in retired.values_mut() {
        if !std::mem::take(&mut ty.seen) && ty.suspects.contains(&heap) {
            // It fails only if the host has removed pressure that was not its own.
            _ = vm.heap.add_pressure(-TYPE_BYTES);
            ty.suspects.retain(|&suspect| suspect != heap);
        }
    }
    drop(retired);
    free_unused();
}

pub fn forget_heap(heap: HeapId) {
    lock(&RETIRED).values_mut().for_each(|ty| ty.suspects.retain(|&suspect| suspect != heap));
    free_unused();
}

/// One at a time with no lock held, since the host's callback may release another type.
fn free_unused() {
    let mut from = Address::NULL;
    loop {
        let mut retired = lock(&RETIRED);
        let Some((&unused, _)) = retired.range(from..).find(|(_, ty)| ty.suspects.is_empty()) else { return };
        retired.remove(&unused);
        drop(retired);
        // SAFETY: every heap that there was when the host gave the type up has been seen without it.
        unsafe { free(unused) };
        from = unused;
    }
}

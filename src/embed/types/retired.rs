//! Types that the host has given up. Each is freed once a census of every heap has found no instance.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use super::definition::{free, is_type, string_type};
use crate::embed::records::{HeapId, Vm};
use crate::embed::registry;
use crate::object::{Address, ObjectRef, WORD};
use crate::os::{Held, Lock, lock, rank};
use crate::report::{Error, Result, check_room};

/// About what a type takes. Only a full collection leads to its freeing, so it weighs on each heap that may hold it.
pub const TYPE_BYTES: usize = 512;

struct Suspect {
    heap: HeapId,
    /// The heap's last census that has found an instance, or had begun before the type was released.
    seen_in: usize,
}

struct Retired {
    /// The heaps that may hold an instance.
    suspects: Vec<Suspect>,
    /// Once there are none, the next such type. So a pause needs no memory to list them.
    next_unused: Option<Address>,
}

struct Table {
    types: BTreeMap<Address, Retired>,
    unused: Option<Address>,
}

static RETIRED: Lock<Table, { rank::RETIRED_TYPES }> =
    Lock::new(Table { types: BTreeMap::new(), unused: None });

impl Retired {
    /// Drops the suspect that `is_cleared`, and returns whether there was one. With the last, it joins the `unused`.
    fn acquit(
        &mut self,
        ty: Address,
        unused: &mut Option<Address>,
        is_cleared: impl Fn(&Suspect) -> bool,
    ) -> bool {
        let Some(index) = self.suspects.iter().position(is_cleared) else { return false };
        self.suspects.swap_remove(index);
        if self.suspects.is_empty() {
            self.next_unused = unused.replace(ty);
        }
        true
    }
}

pub(super) fn hold() -> Held<'static> {
    Box::new(lock(&RETIRED))
}

/// # Safety
/// If `ty` is a type, no more instances may be allocated, and it may be used only through those that there are.
pub unsafe fn retire(ty: Address) -> Result<()> {
    if ty == string_type().address() {
        return Err(Error::Argument("type is the type of strings, which is the library's".into()));
    }
    let (heaps, mut table) = (registry::all(), lock(&RETIRED));
    if !is_type(ty) || table.types.contains_key(&ty) {
        return Err(Error::Argument(format!("type is {ty:?}, which has been released or never was a type")));
    }
    if heaps.is_empty() {
        drop((heaps, table));
        // SAFETY: there is no heap, and so no instance.
        unsafe { free(ty) };
        return Ok(());
    }
    check_room(heaps.len() * size_of::<Suspect>())?;
    let suspects = heaps.values().map(|vm| {
        _ = vm.heap.add_pressure(TYPE_BYTES as i64);
        vm.census.suspects.fetch_add(1, Relaxed);
        vm.census.released.fetch_add(1, Relaxed);
        vm.census.arrears.fetch_add(table.unused.is_some().into(), Relaxed);
        Suspect { heap: vm.id, seen_in: vm.census.number.load(Relaxed) }
    });
    let retired = Retired { suspects: suspects.collect(), next_unused: None };
    table.types.insert(ty, retired);
    Ok(())
}

/// Notes the types of the objects that `search` finds in the heap. Any word may stand for a type.
pub fn note_instances(vm: &Vm, search: impl FnOnce(&mut dyn FnMut(ObjectRef))) {
    let (types, mut noted) = (&mut lock(&RETIRED).types, [Address::NULL; 61]);
    search(&mut |object| {
        let ty = object.type_word().bits();
        if std::mem::replace(&mut noted[ty.0 / WORD % noted.len()], ty) != ty {
            let suspects = types.get_mut(&ty).into_iter().flat_map(|retired| &mut retired.suspects);
            suspects.filter(|it| it.heap == vm.id).for_each(|it| it.seen_in = vm.census.number.load(Relaxed));
        }
    });
}

/// Goes through `count` types, `from` an address on, and returns the next if there is one. The heap is no longer suspected
/// of those that its census has not found.
///
/// # Safety
/// That census must have noted every instance that was alive when it began.
pub unsafe fn acquit(vm: &Vm, from: Address, count: usize) -> Option<Address> {
    let (Table { types, unused }, number) = (&mut *lock(&RETIRED), vm.census.number.load(Relaxed));
    let mut rest = types.range_mut(from..);
    for (&ty, retired) in rest.by_ref().take(count) {
        if retired.acquit(ty, unused, |it| it.heap == vm.id && it.seen_in != number) {
            // It fails only if the host has removed pressure that was not its own.
            _ = vm.heap.add_pressure(-(TYPE_BYTES as i64));
            vm.census.suspects.fetch_sub(1, Relaxed);
        }
    }
    rest.next().map(|(&ty, _)| ty)
}

pub fn forget_heap(heap: HeapId) {
    let mut table = lock(&RETIRED);
    let Table { types, unused } = &mut *table;
    types.iter_mut().for_each(|(&ty, retired)| _ = retired.acquit(ty, unused, |it| it.heap == heap));
    drop(table);
    free_unused(usize::MAX);
}

/// Whether any type is waiting to be freed.
pub fn any_unused() -> bool {
    lock(&RETIRED).unused.is_some()
}

/// Frees up to `count`. One at a time with no lock held, since the host's callback may release another type.
pub fn free_unused(count: usize) {
    let next = || {
        let table = &mut *lock(&RETIRED);
        let (ty, retired) = table.types.remove_entry(&table.unused?)?;
        table.unused = retired.next_unused;
        Some(ty)
    };
    // SAFETY: every heap that there was when the host gave the type up has been seen without it.
    std::iter::from_fn(next).take(count).for_each(|unused| unsafe { free(unused) });
}

//! What must hold of the table: what a pass looks at, how its memory is reused, and the order of finalization.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::HandleKind::{Dependent, Finalizable, Pinned, Ready, Release, Strong, WeakShort};
use super::block::{BLOCK_LENGTH, Block, GROUP_LENGTH};
use super::*;
use crate::host::Stopped;
use crate::object::{Address, ObjectRef, TypeFlags, TypeRef, WORD};
use crate::os::memory::page_size;
use crate::space::{Account, Generation, Space};

/// Enough for more than one group.
const MANY: usize = 2 * GROUP_LENGTH * BLOCK_LENGTH;

struct Table {
    handles: Handles,
    space: Space,
}

impl Table {
    fn new() -> Self {
        let space = Space::reserve(64 << 20, false).unwrap();
        Self { handles: Handles::new(&space, true).unwrap(), space }
    }

    /// Each has a region to itself.
    fn object(&self, generation: Generation, is_critical: bool) -> Option<ObjectRef> {
        /// The flags lie below the size.
        static TYPES: [u64; 2] = [24 << 32, 24 << 32 | TypeFlags::CRITICAL_FINALIZER.bits() as u64];
        let start = self.space.take_small(Account::Small, generation).unwrap().start();
        // SAFETY: the region is ours, and of a type only its flags and size are read.
        unsafe {
            let ty = TypeRef::at(Address::of(&TYPES[usize::from(is_critical)]));
            Some(ObjectRef::initialize(start + WORD, ty, 0))
        }
    }

    fn create(&self, kind: HandleKind, target: Option<ObjectRef>) -> &Handle {
        self.handles.create(kind, target, 0, &self.space).unwrap()
    }

    /// How many handles a pass visits, and how many it looks at.
    fn pass(&self, scope: Scope, kind: HandleKind) -> (usize, usize) {
        let (groups, mut visited) = (0..self.handles.groups_with(&[kind]), 0);
        let seen = self.handles.visit(groups, scope, &[kind], |_| visited += 1);
        (visited, seen)
    }

    /// What the end of a full collection does.
    fn tidy(&self) {
        let (stopped, groups) = (Stopped::for_test(), 0..self.handles.groups_with(HandleKind::IN_USE));
        self.handles.relist(stopped, groups.clone(), &self.space);
        self.handles.free_empty_blocks(groups);
        self.handles.trim(&self.space);
    }
}

#[test]
fn a_pass_over_one_kind_looks_at_no_other() {
    let table = Table::new();
    for number in 0..MANY {
        table.create(if number % 10 == 0 { Strong } else { WeakShort }, None);
    }
    assert_eq!(table.pass(Scope::All, Strong), (MANY / 10, MANY / 10));
    assert_eq!(table.handles.groups_with(&[Pinned]), 0);
}

#[test]
fn a_young_pass_looks_only_at_handles_to_young_objects() {
    let table = Table::new();
    let (Table { handles, space }, old) = (&table, table.object(Generation::OLD, false));
    let young = table.object(Generation::NURSERY, false);
    let all: Vec<_> = (0..MANY).map(|_| table.create(Dependent, old)).collect();
    assert_eq!(table.pass(Scope::Young, Dependent), (0, 0));

    table.create(Dependent, young);
    handles.store(all[0], young, space);
    handles.store_secondary(all[100], young, space);
    assert_eq!(handles.compare_exchange(all[MANY - 1], young, old, space), old);
    assert_eq!(table.pass(Scope::Young, Dependent), (4, 4));

    let region = space.region_of(young.unwrap().address());
    for (generation, listed) in [(Generation::SURVIVOR, 4), (Generation::OLD, 0)] {
        region.set_generation(generation);
        handles.relist(Stopped::for_test(), 0..handles.groups_with(&[Dependent]), space);
        assert_eq!(table.pass(Scope::Young, Dependent), (listed, listed));
    }
}

#[test]
fn passes_find_exactly_the_handles_that_have_not_been_freed() {
    let (table, mut rng) = (Table::new(), Rng::with_seed(1));
    let (kinds, mut held) = ([Strong, WeakShort, Pinned], Vec::new());
    for round in 0..60 {
        let kind = kinds[round % kinds.len()];
        held.extend((0..rng.usize(..MANY)).map(|_| (table.create(kind, None), kind)));
        if rng.bool() {
            rng.shuffle(&mut held);
        }
        held.drain(rng.usize(..=held.len()) / 2..).for_each(|(handle, _)| table.handles.free(handle));
        if rng.bool() {
            table.tidy();
        }
        let mut model: BTreeMap<_, _> = held.iter().map(|&(it, kind)| (Address::of(it), kind)).collect();
        assert_eq!(model.len(), held.len(), "a handle has been given out twice");
        for kind in kinds {
            table
                .handles
                .for_each(Scope::All, &[kind], |it| assert_eq!(model.remove(&Address::of(it)), Some(kind)));
        }
        assert!(model.is_empty());
    }
}

#[test]
fn freed_handles_are_reused_by_their_kind_and_after_a_pause_by_any() {
    let table = Table::new();
    let fill_and_free = |kind| {
        let all: Vec<_> = (0..MANY).map(|_| table.create(kind, None)).collect();
        all.into_iter().for_each(|handle| table.handles.free(handle));
        table.space.ledger.committed()
    };
    let committed = fill_and_free(Strong);
    assert_eq!(fill_and_free(Strong), committed);
    // It lies last, and keeps the table from shrinking.
    table.create(Pinned, None);
    let committed = table.space.ledger.committed();
    table.tidy();
    assert_eq!(fill_and_free(WeakShort), committed);
}

#[test]
fn trimming_gives_back_the_memory_behind_the_last_handle() {
    let table = Table::new();
    let target = table.object(Generation::OLD, false);
    let kept = table.create(Strong, target);
    let committed = table.space.ledger.committed();
    let all: Vec<_> = (0..MANY).map(|_| table.create(WeakShort, target)).collect();
    assert!(table.space.ledger.committed() > committed);
    all.iter().for_each(|handle| table.handles.free(handle));
    table.tidy();
    assert_eq!((table.space.ledger.committed(), kept.target()), (committed, target));
    assert!(table.handles.around(Address::of(all[MANY - 1])).is_none());
    assert_eq!(table.handles.groups_with(&[WeakShort]), 0);
}

#[test]
fn free_groups_before_the_last_handle_are_refunded_once_and_charged_when_used_again() {
    let table = Table::new();
    let (Table { handles, space }, target) = (&table, table.object(Generation::OLD, false));
    let fill = || Vec::from_iter((0..4 * MANY).map(|_| table.create(Strong, target)));
    let free_and_tidy = |all: &[&Handle]| {
        all.iter().for_each(|handle| handles.free(handle));
        table.tidy();
        space.ledger.committed()
    };
    // The page of the groups stays.
    let empty = free_and_tidy(&[table.create(Strong, None)]);
    let (all, late) = (fill(), table.create(Pinned, target));
    let (full, serials) = (space.ledger.committed(), Vec::from_iter(all.iter().map(|it| it.serial())));

    let vacated = free_and_tidy(&all);
    // Large pages may be shared between groups.
    let shared = if (GROUP_LENGTH * size_of::<Block>()).is_multiple_of(page_size()) { 0 } else { 8 };
    assert!(vacated <= empty + (1 + shared) * page_size(), "{empty} {vacated} {full}");
    assert_eq!((free_and_tidy(&[]), late.target()), (vacated, target));
    assert!(all.iter().all(|handle| handle.kind() == HandleKind::Free && handle.target().is_none()));

    let again = fill();
    assert_eq!((space.ledger.committed(), handles.count(Strong)), (full, again.len()));
    assert!(all.iter().zip(serials).all(|(handle, serial)| handle.serial() as u16 != serial as u16));
    assert_eq!(free_and_tidy(&again), vacated);
    assert_eq!(free_and_tidy(&[late]), empty);
}

#[test]
fn a_limit_may_refuse_the_use_of_a_refunded_group_until_it_is_lifted() {
    const LIMIT: usize = 2 << 20;
    let table = Table::new();
    let Table { handles, space } = &table;
    let all = Vec::from_iter((0..16 * MANY).map(|_| table.create(Strong, None)));
    table.create(Pinned, None);
    let full = space.ledger.committed();
    all.iter().for_each(|handle| handles.free(handle));
    table.tidy();

    space.set_limits(LIMIT, [0; 3]).unwrap();
    let made = std::iter::from_fn(|| handles.create(Strong, None, 0, space).ok()).count();
    assert!((MANY..all.len()).contains(&made) && space.ledger.committed() <= LIMIT, "{made}");
    space.set_limits(0, [0; 3]).unwrap();
    (made..all.len()).for_each(|_| _ = table.create(Strong, None));
    assert_eq!(handles.count(Strong), all.len());
    // What the limit left was too little for a group, and went to new blocks at the end.
    assert!((full..=full + GROUP_LENGTH * size_of::<Block>()).contains(&space.ledger.committed()));
}

#[test]
fn freeing_twice_does_nothing_and_a_successor_has_another_serial() {
    let table = Table::new();
    let first = table.create(Strong, None);
    let serial = first.serial();
    (0..2).for_each(|_| table.handles.free(first));
    let [second, third] = [(); 2].map(|()| table.create(Strong, None));
    assert!(std::ptr::eq(first, second) && !std::ptr::eq(second, third));
    assert_ne!(second.serial(), serial);
    assert!(std::ptr::eq(table.handles.around(Address::of(second) + WORD).unwrap(), second));
}

#[test]
fn finalizers_run_in_the_order_of_registration_and_critical_ones_last() {
    let (table, mut rng) = (Table::new(), Rng::with_seed(1));
    let Table { handles, space } = &table;
    let objects = [false, true, false].map(|is_critical| table.object(Generation::OLD, is_critical));
    // The registrations are to lie in another order than they were made in.
    let earlier: Vec<_> = (0..2000).map(|_| table.create(Finalizable, None)).collect();
    earlier.into_iter().for_each(|handle| handles.free(handle));
    // And their serials are to wrap around.
    handles.registrations.store(u32::MAX - 1000, Relaxed);
    let register = |number: usize| handles.create(Finalizable, objects[number % 3], number, space).unwrap();
    let mut all: Vec<_> = (0..3000).map(register).collect();
    assert!(!all.is_sorted_by_key(|&handle| Address::of(handle)));
    rng.shuffle(&mut all);

    let dying = Dying::new(handles, Stopped::for_test());
    all.into_iter().for_each(|handle| dying.batch().add(handle));
    let (queued, work) = dying.queue(TypeFlags::CRITICAL_FINALIZER, |object| Some(object) != objects[2]);
    assert_eq!(queued, 2000);
    // Each handle is read to pick it, and written to queue it.
    assert!((5000 * size_of::<Handle>()..15_000 * size_of::<Handle>()).contains(&work), "{work}");
    assert_eq!([handles.ready_count(), handles.count(Ready), handles.count(Finalizable)], [2000, 2000, 0]);
    let order: Vec<_> = std::iter::from_fn(|| handles.next_ready()).map(|(_, number)| number).collect();
    assert_eq!(order, Vec::from_iter((0..3000).step_by(3).chain((1..3000).step_by(3))));
    assert!(!HandleKind::IN_USE.iter().any(|&kind| handles.has_any(kind)));
}

#[test]
fn the_dying_need_no_memory_and_their_room_goes_back_with_them() {
    let table = Table::new();
    let (Table { handles, space }, object) = (&table, table.object(Generation::OLD, false));
    (0..MANY).for_each(|_| _ = table.create(Release, object));
    table.tidy();
    assert!(handles.has_any(Release) && !handles.has_any(Strong));

    let (committed, dying, mut released) =
        (space.ledger.committed(), Dying::new(handles, Stopped::for_test()), 0);
    let mut batch = dying.batch();
    handles.for_each(Scope::All, &[Release], move |handle| batch.add(handle));
    dying.release(|_, _| released += 1);
    assert_eq!((released, space.ledger.committed(), handles.has_any(Release)), (MANY, committed, false));
    table.tidy();
    assert_eq!(handles.notes.entries().len(), 0);
}

//! Threads that make and free handles with no lock, beside each other, a pause and a cycle's marker.

use std::loom::thread::spawn;
use std::sync::Arc;

use clrheap_loom::handles::HandleKind::{self, Dependent, Pinned, Strong};
use clrheap_loom::handles::{Handle, Handles, Scope};
use clrheap_loom::host::Stopped;
use clrheap_loom::object::{Address, ObjectRef};
use clrheap_loom::space::{BASE, Space};

use crate::{Plain, check_with_zeros, object};

struct Table {
    handles: Handles,
    space: Space,
    /// Whoever has one of the first handles may write to its entry.
    owners: [Plain; 2],
}

impl Table {
    fn new() -> Arc<Self> {
        let space = Space::default();
        Arc::new(Self { handles: Handles::new(&space, true).unwrap(), space, owners: Default::default() })
    }

    fn create(&self, kind: HandleKind, target: Option<ObjectRef>) -> Address {
        Address::of(self.handles.create(kind, target, 0, &self.space).unwrap())
    }

    fn free(&self, handle: Address) {
        self.handles.free(self.handles.around(handle).unwrap());
    }

    /// What a pass finds, in the order of the targets.
    fn found(&self, scope: Scope, kind: HandleKind) -> Vec<(Address, Option<ObjectRef>)> {
        let mut found = Vec::new();
        self.handles.for_each(scope, &[kind], |handle| found.push((Address::of(handle), handle.target())));
        found.sort_by_key(|&(_, target)| ObjectRef::address_of(target));
        found
    }

    /// Whether a sift, which leaves nothing pending, comes upon `object`.
    fn sifts_out(&self, scope: Scope, object: ObjectRef) -> bool {
        let mut is_seen = false;
        self.handles.sift(0, scope, |handle| {
            is_seen |= [handle.target(), handle.secondary()].contains(&Some(object));
            false
        });
        is_seen
    }

    /// Moves every target by 800 bytes, and tidies up as a full collection does.
    fn pause(&self, kind: HandleKind) {
        let (Self { handles, space, .. }, stopped) = (self, Stopped::default());
        handles
            .for_each(Scope::All, &[kind], |it| it.update(stopped, |it| Some(object(it.address().0 + 800))));
        let groups = 0..handles.groups_with(HandleKind::IN_USE);
        handles.relist(stopped, groups.clone(), space);
        handles.free_empty_blocks(groups);
        handles.trim(space);
    }
}

#[test]
fn two_threads_that_make_and_free_handles_never_share_one() {
    check_with_zeros(2, 80, || {
        let table = Table::new();
        // The threads meet in one block, and need no lock.
        let first = table.create(Strong, None);
        table.free(first);
        let churn = move |table: &Table, target| {
            let handle = table.create(Strong, Some(object(8)));
            table.owners[(handle - first) / size_of::<Handle>()].count();
            table.free(handle);
            (table.create(Strong, Some(object(target))), Some(object(target)))
        };
        let other = spawn({
            let table = table.clone();
            move || churn(&table, 24)
        });
        let made = [churn(&table, 16), other.join().unwrap()];
        assert_eq!(table.found(Scope::Young, Strong), made);
        assert_eq!(table.handles.count(Strong), 2);
    });
}

#[test]
fn a_handle_that_is_freed_in_a_pause_passes_nothing_on_to_the_next() {
    for kind in [Strong, Dependent] {
        check_with_zeros(2, 80, move || {
            let table = Table::new();
            let [freed, kept] = [8, 16].map(|address| table.create(kind, Some(object(address))));
            if kind == Dependent {
                table.handles.store_secondary(
                    table.handles.around(freed).unwrap(),
                    Some(object(24)),
                    &table.space,
                );
            }
            let native = spawn({
                let table = table.clone();
                move || {
                    table.free(freed);
                    table.create(kind, None)
                }
            });
            table.pause(kind);
            let made = native.join().unwrap();
            assert_eq!(table.found(Scope::All, kind), [(made, None), (kept, Some(object(816)))]);
            assert_eq!(table.handles.around(made).unwrap().secondary(), None);
            assert!(table.found(Scope::Young, kind).contains(&(kept, Some(object(816)))));
        });
    }
}

#[test]
fn a_pause_never_frees_the_block_of_a_handle_that_is_being_made() {
    for (kind, preemptions) in [(Strong, 2), (Pinned, 1)] {
        check_with_zeros(preemptions, 140, move || {
            let table = Table::new();
            let freed = table.create(Strong, None);
            let native = spawn({
                let table = table.clone();
                move || {
                    table.free(freed);
                    table.create(kind, None)
                }
            });
            table.pause(Strong);
            let made = native.join().unwrap();
            let next = table.create(kind, Some(object(8)));
            assert_eq!(table.found(Scope::All, kind), [(made, None), (next, Some(object(8)))]);
        });
    }
}

/// A marker sifts the handles in `scope` while the program makes one refer to an old object with `change`.
fn check_change_beside_a_sift(change: fn(&Table, Address, ObjectRef)) {
    for scope in [Scope::All, Scope::Pending] {
        check_with_zeros(3, 80, move || {
            let (table, [before, after]) = (Table::new(), [8, 16].map(|offset| object(BASE.0 + offset)));
            table.space.set_marking(Stopped::default(), true);
            // It is pending, so the change may find its bits set just as the marker takes them.
            let handle = table.create(Dependent, Some(before));
            let program = spawn({
                let table = table.clone();
                move || change(&table, handle, after)
            });
            let is_seen = table.sifts_out(scope, after);
            program.join().unwrap();
            assert!(is_seen || table.sifts_out(Scope::Pending, after));
        });
    }
}

#[test]
fn a_store_beside_a_sift_is_seen_or_left_pending() {
    check_change_beside_a_sift(|Table { handles, space, .. }, handle, target| {
        handles.store(handles.around(handle).unwrap(), Some(target), space);
    });
    check_change_beside_a_sift(|Table { handles, space, .. }, handle, secondary| {
        handles.store_secondary(handles.around(handle).unwrap(), Some(secondary), space);
    });
}

#[test]
fn a_handle_that_is_made_beside_a_sift_is_seen_or_left_pending() {
    check_change_beside_a_sift(|table, _, target| _ = table.create(Dependent, Some(target)));
    check_change_beside_a_sift(|table, handle, target| {
        table.free(handle);
        table.create(Dependent, Some(target));
    });
}

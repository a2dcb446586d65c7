//! What a host can ask of a heap that the C API does not expose: full-GC notifications, the callback of a no-GC
//! region, and LOH compaction.

use std::cell::Cell;
use std::time::Duration;

use clrheap::config::Sources;
use clrheap::heap::NotificationStatus::{Canceled, NotApplicable, Succeeded, Timeout};
use clrheap::heap::{
    CollectMode, Heap, LohCompaction, NoGcBudget, NoGcCallback, NoGcCallbackRefusal, Request,
};
use clrheap::host::{AllocContext, Host, RootPass, Stopped, Traits};
use clrheap::object::{Address, TypeFlags, TypeRef, ValueEncoding, Visitor};
use clrheap::space::{Account, Generation};

const MIB: usize = 1 << 20;
const NOW: Option<Duration> = Some(Duration::ZERO);

/// One thread with no roots. Its objects are dead at once, so they need no types.
#[derive(Default)]
struct Rootless {
    context: AllocContext,
    wakeups: Cell<usize>,
}

// SAFETY: there is no other thread, and no root.
unsafe impl Host for Rootless {
    fn blocking(&self, work: &mut dyn FnMut()) {
        work();
    }
    fn stop_threads(&self) {}
    fn restart_threads(&self) {}
    fn finalizers_ready(&self) {
        self.wakeups.update(|count| count + 1);
    }
    fn for_each_context(&self, _: Stopped, visit: &mut dyn FnMut(&AllocContext)) {
        visit(&self.context);
    }
    fn scan_pins(&self, _: Stopped, _: usize, _: &mut dyn Visitor) {}
    fn scan_roots(&self, _: Stopped, _: RootPass, _: usize, _: &mut dyn Visitor) {}
    fn is_type(&self, _: Address) -> bool {
        false
    }
    fn type_name(&self, _: TypeRef) -> String {
        unreachable!("nothing is alive")
    }
}

impl Rootless {
    fn allocate_megabyte(&self, heap: &Heap, account: Account) {
        let request =
            Request { size: MIB, account, zeroed: false, has_references: false, alignment: None, ty: None };
        heap.allocate(self, &self.context, &request).unwrap();
    }

    fn collect(&self, heap: &Heap, generation: Generation) {
        heap.collect(self, generation, CollectMode::Blocking).unwrap();
    }
}

fn start() -> (Heap, Rootless) {
    let traits = Traits {
        zeroed_contexts: false,
        described_types: true,
        barriers: true,
        watches_pages: false,
        may_move: true,
        allows_threads: true,
        charges_handles: true,
        encoding: ValueEncoding::PLAIN,
        critical_finalizer: TypeFlags::CRITICAL_FINALIZER,
    };
    // With this budget, each megabyte comes to a collection.
    let sources = Sources { host: vec!["GCgen0size=256K".into()], ..Sources::default() };
    (Heap::new(&sources, traits).unwrap(), Rootless::default())
}

#[test]
fn a_higher_threshold_gives_earlier_notice() {
    let notice = |percent| {
        let (heap, host) = start();
        heap.register_for_full_gc_notification(percent, 1).unwrap();
        while heap.wait_for_full_gc_approach(&host, NOW) == Timeout {
            host.allocate_megabyte(&heap, Account::Pinned);
        }
        let mut megabytes = 0;
        while heap.wait_for_full_gc_complete(&host, NOW) == Timeout {
            assert_eq!(heap.statistics.collections(2), 0);
            host.allocate_megabyte(&heap, Account::Pinned);
            megabytes += 1;
        }
        assert_eq!(heap.statistics.collections(2), 1);
        assert_eq!(heap.wait_for_full_gc_approach(&host, NOW), Timeout);
        megabytes
    };
    // An empty heap has 4 MiB of room, and the megabyte that passes it counts too.
    assert_eq!([notice(10), notice(50)], [1, 3]);
}

#[test]
fn a_collection_that_is_asked_for_is_not_announced() {
    let (heap, host) = start();
    heap.register_for_full_gc_notification(99, 99).unwrap();
    host.collect(&heap, Generation::OLD);
    assert_eq!(heap.wait_for_full_gc_approach(&host, NOW), Timeout);
    assert_eq!(heap.wait_for_full_gc_complete(&host, NOW), Timeout);
}

#[test]
fn a_waiting_thread_is_woken_by_an_approach_and_by_cancelling() {
    let (heap, host) = start();
    assert_eq!(heap.wait_for_full_gc_approach(&host, None), NotApplicable);
    assert!(heap.register_for_full_gc_notification(0, 50).is_err());
    assert!(heap.register_for_full_gc_notification(50, 100).is_err());
    heap.register_for_full_gc_notification(10, 10).unwrap();
    std::thread::scope(|scope| {
        let waiter = scope.spawn(|| heap.wait_for_full_gc_approach(&Rootless::default(), None));
        while !waiter.is_finished() {
            host.allocate_megabyte(&heap, Account::Pinned);
        }
        assert_eq!(waiter.join().unwrap(), Succeeded);

        heap.cancel_full_gc_notification();
        // A wait that begins between two registrations is not applicable.
        let wait = || heap.wait_for_full_gc_complete(&Rootless::default(), None);
        let waiter =
            scope.spawn(move || std::iter::repeat_with(wait).find(|&status| status != NotApplicable));
        while !waiter.is_finished() {
            heap.register_for_full_gc_notification(10, 10).unwrap();
            std::thread::yield_now();
            heap.cancel_full_gc_notification();
        }
        assert_eq!(waiter.join().unwrap(), Some(Canceled));
    });
}

#[test]
fn a_callback_falls_due_at_its_threshold() {
    let (heap, host) = start();
    assert_eq!(heap.set_no_gc_callback(MIB, 7), Err(NoGcCallbackRefusal::NotStarted));
    assert_eq!(heap.start_no_gc_region(&host, NoGcBudget::new(8 * MIB, Some(4 * MIB)), true), Ok(true));
    assert_eq!(heap.set_no_gc_callback(9 * MIB, 7), Err(NoGcCallbackRefusal::InsufficientBudget));
    assert_eq!(heap.set_no_gc_callback(2 * MIB, 7), Ok(()));
    assert_eq!(heap.set_no_gc_callback(MIB, 8), Err(NoGcCallbackRefusal::AlreadyRegistered));
    host.allocate_megabyte(&heap, Account::Large);
    assert_eq!((host.wakeups.get(), heap.take_no_gc_callback()), (0, None));
    host.allocate_megabyte(&heap, Account::Large);
    assert_eq!(heap.take_no_gc_callback(), Some(NoGcCallback { token: 7, abandoned: false }));
    assert_eq!(heap.end_no_gc_region(&host), Ok(()));
    assert_eq!((host.wakeups.get(), heap.take_no_gc_callback()), (1, None));
}

#[test]
fn a_callback_is_abandoned_when_its_region_ends_first() {
    let endings: [fn(&Heap, &Rootless); 2] = [
        |heap, host| heap.end_no_gc_region(host).unwrap(),
        |heap, host| host.collect(heap, Generation::NURSERY),
    ];
    for end in endings {
        let (heap, host) = start();
        assert_eq!(heap.start_no_gc_region(&host, NoGcBudget::new(MIB, None), true), Ok(true));
        heap.set_no_gc_callback(MIB, 7).unwrap();
        end(&heap, &host);
        assert_eq!(host.wakeups.get(), 1);
        assert_eq!(heap.take_no_gc_callback(), Some(NoGcCallback { token: 7, abandoned: true }));
    }
}

#[test]
fn compacting_once_gives_back_the_gaps_at_the_next_full_collection() {
    let (heap, host) = start();
    host.allocate_megabyte(&heap, Account::Large);
    host.collect(&heap, Generation::OLD);
    heap.set_loh_compaction(LohCompaction::CompactOnce);
    host.collect(&heap, Generation::SURVIVOR);
    assert_eq!(heap.loh_compaction(), LohCompaction::CompactOnce);
    assert!(heap.space.warm_bytes() > MIB / 2);
    host.collect(&heap, Generation::OLD);
    assert_eq!((heap.loh_compaction(), heap.space.warm_bytes()), (LohCompaction::Default, 0));
}

#[test]
fn compacting_once_outlasts_a_cycle_that_is_under_way() {
    let (heap, host) = start();
    heap.collect(&host, Generation::OLD, CollectMode::Background).unwrap();
    heap.set_loh_compaction(LohCompaction::CompactOnce);
    assert_eq!(heap.collect_idle(&host, None), Ok(false));
    assert_eq!((heap.statistics.collections(2), heap.loh_compaction()), (1, LohCompaction::CompactOnce));
    host.collect(&heap, Generation::OLD);
    assert_eq!(heap.loh_compaction(), LohCompaction::Default);
}

//! Refills: most take no lock, and the counts do not show which did.

use fastrand::Rng;

use super::*;
use crate::host::{AllocContext, Host, RootPass, Stopped};
use crate::object::{Address, TypeFlags, TypeRef, ValueEncoding, Visitor, WORD};
use crate::space::{MAX_SMALL_SIZE, REGION_SIZE};

/// The heaps stay so small that no clock sends a thread to the lock.
const BUDGET: usize = 8 << 20;

/// One thread with no roots. Its objects are dead at once, so they need no types.
#[derive(Default)]
struct Rootless([AllocContext; 3]);

// SAFETY: there is no root, and no other thread while a collection runs.
unsafe impl Host for Rootless {
    fn blocking(&self, work: &mut dyn FnMut()) {
        work();
    }
    fn stop_threads(&self) {}
    fn restart_threads(&self) {}
    fn finalizers_ready(&self) {}
    fn for_each_context(&self, _: Stopped, visit: &mut dyn FnMut(&AllocContext)) {
        self.0.iter().for_each(visit);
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
    fn allocate(&self, heap: &Heap, context: usize, size: usize) -> Address {
        let account = Account::Small;
        let request =
            Request { size, account, zeroed: false, has_references: false, alignment: None, ty: None };
        heap.allocate(self, &self.0[context], &request).unwrap()
    }

    fn retire(&self, heap: &Heap) {
        self.0.iter().for_each(|context| heap.retire_context(context));
    }
}

fn start() -> (Heap, Rootless) {
    let traits = Traits {
        zeroed_contexts: true,
        described_types: true,
        barriers: true,
        watches_pages: false,
        may_move: true,
        allows_threads: false,
        charges_handles: true,
        encoding: ValueEncoding::PLAIN,
        critical_finalizer: TypeFlags::CRITICAL_FINALIZER,
    };
    let host = vec![format!("GCgen0size={BUDGET:#x}")];
    let sources = Sources { reads_files: false, environment: false, host, ..Sources::default() };
    (Heap::new(&sources, traits).unwrap(), Rootless::default())
}

#[test]
fn nine_refills_in_ten_take_no_lock() {
    let (heap, host) = start();
    // This leaves the tap open. Only a refill under the lock changes the figure.
    let spent = || lock(&heap.state).policy.budget.spent;
    let (mut refills, mut locked) = (0, 0);
    for number in 0..BUDGET * 3 / 4 / 40 {
        let (context, before) = (number % 3, spent());
        refills += usize::from(host.0[context].remaining() < 40);
        host.allocate(&heap, context, 40);
        locked += usize::from(spent() != before);
    }
    assert!(locked != 0 && 10 * locked <= refills, "{locked} of {refills}");
}

#[test]
fn the_counts_are_the_same_through_the_tap_and_under_the_lock() {
    for uses_tap in [false, true] {
        let ((heap, host), mut rng, mut total) = (start(), Rng::with_seed(1), 0);
        let statistics = &heap.statistics;
        while total < BUDGET / 2 {
            if !uses_tap {
                drop(heap.state());
            }
            let most = if rng.u16(..1000) == 0 { MAX_SMALL_SIZE } else { 256 };
            let size = rng.usize(3..most / WORD) * WORD;
            host.allocate(&heap, rng.usize(..3), size);
            total += size;
            let sum = |of: fn(&AllocContext) -> usize| host.0.iter().map(of).sum::<usize>();
            assert_eq!(sum(|it| it.allocated_bytes() as usize), total);
            let granted = statistics.granted_bytes() as usize;
            assert_eq!(granted, total + sum(AllocContext::remaining));
            assert_eq!(granted, statistics.settled_bytes() as usize + sum(AllocContext::piece_size));
        }
        host.retire(&heap);
        assert_eq!([statistics.settled_bytes() as usize, statistics.bytes_in_use(&heap.space)], [total; 2]);
        // The budget also pays for the scraps that the tap leaves behind.
        assert!((total..total + total / 32).contains(&heap.state().policy.budget.spent));
    }
}

#[test]
fn the_tap_lets_no_thread_overrun_the_budget() {
    let (heap, host) = start();
    let (budget, mut total) = (heap.state().policy.budget.limit, 0);
    while heap.statistics.collections(0) == 0 {
        host.allocate(&heap, 0, 64);
        total += 64;
    }
    assert!(budget.abs_diff(total) <= REGION_SIZE, "{total} of {budget}");
}

#[test]
fn threads_that_refill_at_once_get_memory_of_their_own_and_are_all_counted() {
    const SIZE: usize = 200;
    const EACH: usize = BUDGET / 2 / 8 / SIZE;
    let (heap, _) = start();
    let allocate = || {
        let host = Rootless::default();
        let objects: Vec<_> = (0..EACH).map(|_| host.allocate(&heap, 0, SIZE)).collect();
        host.retire(&heap);
        objects
    };
    let mut all =
        std::thread::scope(|scope| [(); 8].map(|()| scope.spawn(allocate)).map(|it| it.join().unwrap()))
            .concat();
    all.sort();
    assert!(all.windows(2).all(|pair| pair[1] - pair[0] >= SIZE));
    assert_eq!(
        (heap.statistics.collections(0), heap.statistics.settled_bytes() as usize),
        (0, all.len() * SIZE)
    );
}

//! Halting the background thread: afterwards no marker runs, and each task is either done or on a shelf.

use std::sync::Arc;

use clrheap_loom::collect::background::Background;
use clrheap_loom::collect::marking::Marking;
use clrheap_loom::collect::work::{Gang, Shelves, WorkStack};

use crate::termination::{number_of, task};
use crate::{Plain, check};

/// Each task but the last leads to the next.
type Scans = [Plain; 2];

/// Returns false if it has found nothing to do.
fn step(stack: &mut WorkStack, scans: &Scans) -> bool {
    let Some(number) = stack.pop().map(number_of) else { return stack.refill() };
    scans[number].count();
    number + 1 == scans.len() || stack.push(task(number + 1))
}

fn check_pauses(preemptions: usize, pauses: usize) {
    check(preemptions, move || {
        let (space, scans) = (Arc::default(), Arc::new(Scans::default()));
        let mark = Box::new({
            let scans = scans.clone();
            move |shelves: &Shelves, is_halted: &dyn Fn() -> bool| {
                let mut stack = WorkStack::new(shelves, 0, false);
                while !is_halted() && (step(&mut stack, &scans) || stack.await_refill(is_halted)) {}
                stack.flush();
            }
        });
        let marking = Arc::new(Marking { shelves: Shelves::new(Arc::clone(&space), 1).unwrap(), mark });
        // It counts as unfinished throughout, like a thread that assists, so only a halt ends the marker's wait.
        let mut own = WorkStack::new(&marking.shelves, 0, true);
        assert!(own.push(task(0)));
        own.flush();

        let (mut background, gang) = (Background::new(true, Vec::new()), Gang::new(0, Vec::new()));
        background.start(&space);
        for _ in 0..pauses {
            background.resume(None, Some((marking.clone(), gang.helpers())));
            // The marker gets as far as it can for free, which leaves the preemptions for the halt.
            std::loom::thread::yield_now();
            background.halt();
            assert!(scans.iter().all(|scans| scans.get() <= 1));
        }
        while step(&mut own, &scans) {}
        drop(own);
        assert!(scans.iter().all(|scans| scans.get() == 1) && marking.shelves.is_finished());
    });
}

#[test]
fn a_halt_stops_a_marker_that_works_or_waits_and_loses_no_task() {
    check_pauses(4, 1);
}

#[test]
fn a_marker_that_is_resumed_can_be_halted_again() {
    check_pauses(3, 2);
}

//! Shared work: every task is done once, before the leader goes on, and no thread sleeps for ever.

use std::sync::Arc;

use clrheap_loom::collect::work::{Bag, Gang, Shelves, Task, WorkStack};
use clrheap_loom::object::WORD;

use crate::{Plain, check, object};

/// The tasks that each task leads to. The older of two is the one that can be stolen.
const GRAPH: [&[usize]; 4] = [&[1, 2], &[3], &[], &[]];
const FOR_LEADER: usize = 3;

pub fn task(number: usize) -> Task {
    Task::object(object((number + 1) * WORD))
}

pub fn number_of(task: Task) -> usize {
    task.address().0 / WORD - 1
}

/// A worker's part in a trace, in the steps that the tracer takes.
fn work(stack: &mut WorkStack, is_leader: bool, scans: &[Plain]) {
    loop {
        while let Some(number) = stack.pop().map(number_of) {
            if number == FOR_LEADER && !is_leader {
                assert!(stack.pass_to_leader(task(number)));
                continue;
            }
            scans[number].count();
            GRAPH[number].iter().for_each(|&next| assert!(stack.push(task(next))));
            stack.share();
        }
        if !stack.await_refill(|| false) {
            return;
        }
    }
}

fn start_gang(helpers: usize) -> Gang {
    let mut gang = Gang::new(helpers, Vec::new());
    gang.start();
    gang
}

fn check_traces(preemptions: usize, helpers: usize, traces: usize) {
    check(preemptions, move || {
        let shelves = Shelves::new(Arc::default(), helpers + 1).unwrap();
        let (scans, tallies): ([Plain; GRAPH.len()], [Plain; 3]) = Default::default();
        let (gang, mut stack) = (start_gang(helpers), WorkStack::new(&shelves, 0, true));
        for trace in 1..=traces {
            stack.rejoin();
            assert!(stack.push(task(0)));
            let help = |number: usize| {
                work(&mut WorkStack::new(&shelves, number, false), false, &scans);
                tallies[number].count();
            };
            gang.helpers().run(&help, || work(&mut stack, true, &scans));
            assert!(scans.iter().all(|scans| scans.get() == trace));
            assert!(tallies.iter().all(|tally| tally.get() <= trace));
            assert!(shelves.is_finished());
        }
    });
}

#[test]
fn each_task_is_done_once_whenever_a_helper_comes() {
    check_traces(3, 1, 1);
}

#[test]
fn a_helper_carries_nothing_from_one_trace_into_the_next() {
    check_traces(2, 1, 2);
}

#[test]
fn each_task_is_done_once_by_three_workers() {
    check_traces(1, 2, 1);
}

fn check_bags(preemptions: usize, helpers: usize) {
    check(preemptions, move || {
        let (bag, done, gang) = (Bag::default(), <[Plain; 3]>::default(), start_gang(helpers));
        let by_grain = || bag.take(2);
        let by_search = || bag.take_first(|mut left| left.next()).map(|number| number..number + 1);
        for (round, take) in (1..).zip([&by_grain as &(dyn Fn() -> _ + Sync), &by_search]) {
            bag.refill(0..done.len());
            let work = || std::iter::from_fn(take).flatten().for_each(|number: usize| done[number].count());
            gang.helpers().run(&|_| work(), work);
            assert!(done.iter().all(|done| done.get() == round));
        }
    });
}

#[test]
fn each_number_of_two_bags_in_a_row_goes_to_one_of_two_workers() {
    check_bags(3, 1);
}

#[test]
fn each_number_of_two_bags_in_a_row_goes_to_one_of_three_workers() {
    check_bags(2, 2);
}

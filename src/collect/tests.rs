//! What must hold of the ways to share work out. The loom models try the orders of a few threads on the same code.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Barrier};

use super::work::{Bag, Gang, Job, Shelves, Slice, Task, WorkStack};
use crate::object::{ADDRESS_BITS, Address, ObjectRef, WORD};
use crate::space::Space;

const WORKERS: usize = 8;

fn space() -> Arc<Space> {
    Arc::new(Space::reserve(256 << 20, false).unwrap())
}

fn task(number: usize) -> Task {
    // SAFETY: nothing looks into it.
    Task::object(unsafe { ObjectRef::at(Address((number + 1) * WORD)) })
}

fn number_of(task: Task) -> usize {
    task.address().0 / WORD - 1
}

/// The numbers of all the tasks that it can get, sorted.
fn drain(stack: &mut WorkStack) -> Vec<usize> {
    let next = || stack.pop().or_else(|| stack.refill().then(|| stack.pop())?);
    let mut numbers: Vec<_> = std::iter::from_fn(next).map(number_of).collect();
    numbers.sort();
    numbers
}

fn counters(count: usize) -> Vec<AtomicU8> {
    (0..count).map(|_| AtomicU8::new(0)).collect()
}

/// Runs `work` on every worker, with its number. The leader has 0.
fn on_all(gang: &mut Gang, work: impl Fn(usize) + Sync) {
    gang.start();
    assert_eq!(gang.helpers().count, WORKERS - 1);
    let all_in = Barrier::new(WORKERS);
    let work = |number| {
        all_in.wait();
        work(number);
    };
    gang.helpers().run(&work, || work(0));
}

#[test]
fn a_bag_gives_each_number_to_one_worker() {
    let (mut gang, bag) = (Gang::new(WORKERS - 1, Vec::new()), Bag::default());
    for numbers in [5..100_003, 0..0, 2..3] {
        let taken = counters(numbers.end + 2 * WORKERS);
        bag.refill(numbers.clone());
        on_all(&mut gang, |worker| {
            std::iter::from_fn(|| bag.take(worker + 1))
                .flatten()
                .for_each(|it| _ = taken[it].fetch_add(1, Relaxed))
        });
        assert!((0..).zip(&taken).all(|(it, count)| count.load(Relaxed) == u8::from(numbers.contains(&it))));
    }
}

#[test]
fn a_search_of_a_bag_drops_what_it_passes_over() {
    let bag = Bag::new(1..25);
    let next = || bag.take_first(|mut left| left.find(|number| number % 10 == 0));
    assert_eq!((next(), bag.left()), (Some(10), 11..25));
    assert_eq!([next(), next()], [Some(20), None]);
    assert!(bag.left().is_empty());
}

#[test]
fn slices_cover_an_object_exactly_once_in_short_steps() {
    // The longest ends at the last address that there is.
    let start = Address(usize::MAX >> (usize::BITS - ADDRESS_BITS)) + 1 - 1_000_004 * WORD;
    for words in (1..600).chain([4095, 4096, 4097, 1_000_003]) {
        let end = start + words * WORD;
        let (mut tasks, mut parts) = (vec![Task::slice(Slice::covering(start..end))], Vec::new());
        while let Some(task) = tasks.pop() {
            let Job::Slice(slice) = task.job() else { panic!("a slice has become another job") };
            parts.push(slice.split(end, |rest| tasks.push(rest)));
            assert!(tasks.len() <= words.ilog2() as usize, "the stack is flooded");
        }
        parts.sort_by_key(|part| part.start);
        let reached = parts.iter().fold(start, |cursor, part| {
            assert!(part.start == cursor && (WORD..=4096).contains(&(part.end - part.start)));
            part.end
        });
        assert_eq!(reached, end);
    }
}

#[test]
fn a_thief_gets_the_older_tasks_and_never_the_leaders() {
    let shelves = Shelves::new(space(), 3).unwrap();
    let [mut leader, mut owner, mut thief] = [0, 1, 2].map(|it| WorkStack::new(&shelves, it, it == 0));
    (0..10).for_each(|number| assert!(owner.push(task(number))));
    (10..1000).for_each(|number| assert!(owner.pass_to_leader(task(number))));
    owner.share();
    assert_eq!(drain(&mut thief), Vec::from_iter(0..5));
    assert_eq!(drain(&mut owner), Vec::from_iter(5..10));
    drop((owner, thief));
    assert_eq!(drain(&mut leader), Vec::from_iter(10..1000));
    assert!(!shelves.is_finished());
    assert!(!leader.await_refill(|| false) && shelves.is_finished());
}

#[test]
fn a_stack_that_runs_out_of_memory_keeps_all_that_it_has_accepted() {
    let space = space();
    space.set_limits(64 << 10, [0; 3]).unwrap();
    let shelves = Shelves::new(space, 1).unwrap();
    let mut stack = WorkStack::new(&shelves, 0, true);
    let mut fill_and_drain = || {
        let accepted = (0..1 << 20).find(|&number| !stack.push(task(number))).expect("there is a limit");
        assert_eq!(drain(&mut stack), Vec::from_iter(0..accepted));
        accepted
    };
    assert_eq!(fill_and_drain(), fill_and_drain(), "packets are used again");
}

#[test]
fn eight_workers_do_each_task_once_and_all_stop() {
    const TASKS: usize = 200_000;
    let (mut gang, shelves) = (Gang::new(WORKERS - 1, Vec::new()), Shelves::new(space(), WORKERS).unwrap());
    // A list, a deep tree, and one so wide that stacks spill.
    for width in [1, 2, 2000] {
        let (done, mut first) = (counters(TASKS), WorkStack::new(&shelves, 0, true));
        assert!(first.push(task(0)));
        first.flush();
        drop(first);
        on_all(&mut gang, |worker| {
            let mut stack = WorkStack::new(&shelves, worker, worker == 0);
            while stack.await_refill(|| false) {
                while let Some(number) = stack.pop().map(number_of) {
                    done[number].fetch_add(1, Relaxed);
                    let children = number * width + 1..TASKS.min((number + 1) * width + 1);
                    children.for_each(|child| assert!(stack.push(task(child))));
                    stack.share();
                }
            }
        });
        assert!(done.iter().all(|count| count.load(Relaxed) == 1) && shelves.is_finished());
    }
}

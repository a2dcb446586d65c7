//! Markers beside each other and beside a thread that allocates.

use std::loom::thread::{JoinHandle, spawn};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, fence};

use clrheap_loom::object::{Address, WORD};
use clrheap_loom::space::{BASE, BLOCK_SIZE, PLACE_SIZE, Space};

use crate::{Plain, check_with_zeros};

const SIZE: usize = 4 * WORD;
/// Its bits lie in two words of a bitmap, and it shares each with a neighbour.
const OBJECT: Address = Address(BASE.0 + BLOCK_SIZE - WORD);

fn start<S: 'static, T: 'static>(shared: &Arc<S>, body: impl FnOnce(&S) -> T + 'static) -> JoinHandle<T> {
    let shared = shared.clone();
    spawn(move || body(&shared))
}

#[test]
fn one_marker_wins_an_object_and_its_neighbours_keep_their_bits() {
    check_with_zeros(3, 8, || {
        let space = Arc::new(Space::default());
        let markers = [OBJECT - SIZE, OBJECT + SIZE].map(|neighbour| {
            start(&space, move |space| {
                assert!(space.marks.race_to_set_object(neighbour, SIZE));
                space.marks.race_to_set_object(OBJECT, SIZE)
            })
        });
        let own = space.marks.race_to_set_object(OBJECT, SIZE);
        let others = markers.map(|marker| marker.join().unwrap());
        assert_eq!(others.into_iter().chain([own]).filter(|&has_won| has_won).count(), 1);
        assert_eq!(space.marks.object_bytes(BASE..BASE + 2 * BLOCK_SIZE), 3 * SIZE);
    });
}

/// Takes the grey places as `Worker::revisit` does. Returns whether it has come to the object.
fn revisit(space: &Space) -> bool {
    let mut is_found = false;
    space.cycle.grey.take_all(space.frontier(), |window| {
        fence(SeqCst);
        space.region().for_each_marked_in(window, |object| is_found |= object.address() == OBJECT);
    });
    is_found
}

#[test]
fn an_object_that_overflows_while_its_chunk_is_taken_is_found_then_or_later() {
    // Its own place, one in the same word, and one in the same chunk.
    for grey in [OBJECT, BASE + 8 * PLACE_SIZE, BASE + 64 * PLACE_SIZE] {
        check_with_zeros(4, 140, move || {
            let space = Arc::new(Space::default());
            space.live.set_object(OBJECT, SIZE);
            space.cycle.grey.add(grey);
            let taker = start(&space, revisit);
            // As in `Worker::overflow`.
            assert!(space.marks.race_to_set_object(OBJECT, SIZE));
            fence(SeqCst);
            space.cycle.grey.add_range(OBJECT..OBJECT + WORD);
            assert!(taker.join().unwrap() || revisit(&space));
        });
    }
}

#[derive(Default)]
struct Pinning {
    space: Space,
    fields: Plain,
    /// Stands for a slot that refers to the object.
    is_published: AtomicBool,
}

#[test]
fn a_new_pinned_object_is_visited_whole_or_not_at_all() {
    check_with_zeros(3, 8, || {
        let pinning = Arc::new(Pinning::default());
        let mutator = start(&pinning, |Pinning { space, fields, is_published }| {
            space.live.set_object(OBJECT, SIZE);
            fields.count();
            is_published.store(true, Release);
        });
        let marker = start(&pinning, |Pinning { space, is_published, .. }| {
            if is_published.load(Relaxed) {
                // As in `Worker::find_for_cycle`.
                fence(Acquire);
                assert!(space.marks.race_to_set_object(OBJECT, SIZE));
            }
        });
        let revisiter = start(&pinning, |Pinning { space, fields, .. }| {
            // The window starts inside the object, so a bitmap that shows only its end shows a false start.
            space.region().for_each_marked_in(BASE + BLOCK_SIZE..BASE + BLOCK_SIZE + PLACE_SIZE, |object| {
                assert_eq!(object.address(), OBJECT);
                assert_eq!(fields.get(), 1);
            });
        });
        [mutator, marker, revisiter].into_iter().for_each(|thread| thread.join().unwrap());
    });
}

//! Threads that draw from the tap while it is opened and shut: each byte ends up with one owner.

use std::loom::thread::spawn;
use std::sync::Arc;

use clrheap_loom::object::{Address, Span};
use clrheap_loom::os::memory::Reservation;
use clrheap_loom::space::{REGION_SIZE, Tap};

use crate::{Plain, check};

const PIECE: usize = 256;
const OBJECT: usize = 96;

/// Allocates as many objects as fit in two pieces. Returns all that it has come to own.
fn allocate(tap: &Tap, regions: &Plain) -> Vec<Span> {
    let (mut owned, mut unused) = (Vec::new(), Span::default());
    for _ in 0..2 {
        let Some(piece) = tap.draw(OBJECT, PIECE, &mut unused) else { continue };
        assert_eq!(regions.get(), 1);
        assert_eq!(piece.start().0 / REGION_SIZE, (piece.end().0 - 1) / REGION_SIZE);
        owned.push(std::mem::replace(&mut unused, piece));
        owned.push(unused.take_at_most(unused.size() / OBJECT * OBJECT));
    }
    owned.push(unused);
    owned
}

#[test]
fn no_byte_is_given_twice_or_lost() {
    check(3, || {
        // The edge of a region comes too soon after the first piece, and the tap runs dry before the fourth.
        let memory = Reservation::new(2 * REGION_SIZE).unwrap();
        let edge = Address((memory.start() + 2 * PIECE).next_multiple_of(REGION_SIZE));
        let (start, end) = (edge - PIECE - 16, edge + 2 * PIECE);
        memory.open(start.0..end.0);

        let shared = Arc::new((Tap::default(), Plain::default()));
        let threads = [shared.clone(), shared.clone()].map(|it| spawn(move || allocate(&it.0, &it.1)));
        let (tap, regions) = &*shared;
        regions.count();
        // SAFETY: the memory is open, and nothing else uses it.
        tap.open(unsafe { Span::new(start, end) });
        let mut spans = vec![tap.shut()];
        spans.extend(threads.into_iter().flat_map(|thread| thread.join().unwrap()));

        spans.retain(|span| span.size() != 0);
        let mut cursor = start;
        while cursor < end {
            cursor += match spans.iter().position(|span| span.start() == cursor) {
                Some(index) => spans.swap_remove(index).size(),
                // SAFETY: the memory is open.
                None => unsafe { Span::filler_size(cursor) }.expect("bytes are lost"),
            };
        }
        assert!(cursor == end && spans.is_empty(), "bytes are given twice");
    });
}

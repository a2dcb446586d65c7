//! Threads that reach one object at once: each makes a copy, all end up with the same one, and that one is whole.

use std::loom::thread::spawn;
use std::sync::Arc;
use std::sync::atomic::track;

use crate::{Plain, check};
use clrheap_loom::object::{Address, Header, ObjectRef, Slot};

const THREADS: usize = 3;
/// No flags, and a size of 24.
static TYPE: u64 = 24 << 32;

/// The original comes last.
struct Objects {
    type_words: [usize; THREADS + 1],
    fields: [Plain; THREADS + 1],
}

impl Objects {
    fn at(&self, index: usize) -> ObjectRef {
        // SAFETY: only its type word is looked into.
        unsafe { ObjectRef::at(Address::of(&self.type_words[index])) }
    }

    /// What a worker does, and then the leader's look at the type. Returns the copy, and whether it is its own.
    fn reach(&self, thread: usize) -> (ObjectRef, bool) {
        let (original, own) = (self.at(THREADS), self.at(thread));
        let copy = match original.header() {
            Header::Intact(instance) => {
                let ty = instance.ty();
                self.fields[thread].count();
                // SAFETY: the word is tracked.
                unsafe { Slot::at(own.address()) }.store(ty.address().0);
                // SAFETY: the type is the original's, and nothing awaits it.
                unsafe { original.race_to_forward(ty, own) }.err().unwrap_or(own)
            }
            Header::Forwarded(copy) => copy,
            Header::Awaited(_) => panic!("nothing waits for it"),
        };
        assert_eq!(original.instance_during_collection().ty().address(), Address::of(&TYPE));
        let winner = (0..THREADS).find(|&index| self.at(index) == copy).unwrap();
        assert_eq!(self.fields[winner].get(), 1);
        (copy, copy == own)
    }
}

#[test]
fn one_copy_wins_and_all_see_it_whole() {
    check(4, || {
        let objects =
            Arc::new(Objects { type_words: [0, 0, 0, Address::of(&TYPE).0], fields: Default::default() });
        objects.type_words.iter().for_each(track);
        let start = |thread| {
            let objects = objects.clone();
            spawn(move || objects.reach(thread))
        };
        let helpers = [1, 2].map(start);
        let own = objects.reach(0);
        let others = helpers.map(|helper| helper.join().unwrap());
        assert!(others.iter().all(|other| other.0 == own.0));
        assert_eq!(others.iter().chain([&own]).filter(|(_, has_won)| *has_won).count(), 1);
    });
}

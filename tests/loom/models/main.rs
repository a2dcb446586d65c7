//! Models of the collector's protocols, which loom runs in every order that the memory model allows.

mod forwarding;
mod halting;
mod handles;
mod handshake;
mod marking;
mod tap;
mod termination;

use std::loom;

use clrheap_loom::object::{Address, ObjectRef};
use clrheap_loom::os;

/// Tries every order in which threads are interrupted at most `preemptions` times.
fn check(preemptions: usize, model: impl Fn() + Send + Sync + 'static) {
    check_with_zeros(preemptions, 8, model);
}

/// For a model that uses up to `zeros` atomics of one type from zeroed memory or `default`. Each slows it down.
fn check_with_zeros(preemptions: usize, zeros: usize, model: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(move || {
        // SAFETY: a model keeps nothing from one run to the next.
        unsafe { std::sync::atomic::begin_run(zeros) };
        model();
    });
}

fn object(address: usize) -> ObjectRef {
    // SAFETY: neither tasks, handles nor bitmaps look into an object.
    unsafe { ObjectRef::or_null(Address(address)) }.unwrap()
}

/// Memory that is not atomic. The model fails unless each access happens before or after every other.
#[derive(Default)]
struct Plain(loom::cell::Cell<usize>);

// SAFETY: loom checks the accesses.
unsafe impl Sync for Plain {}

impl Plain {
    fn get(&self) -> usize {
        self.0.get()
    }

    fn count(&self) {
        self.0.set(self.get() + 1);
    }
}

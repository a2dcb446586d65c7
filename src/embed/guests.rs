//! Fibers of other heaps that have run in this one. It hears of no switch, so such a stack is scanned as far down as it
//! was last seen in use, until the fiber is destroyed.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::fibers::FiberStack;
use super::stack::ParkedStack;
use crate::object::Address;
use crate::os::{Held, Lock, lock, rank};

struct Guest {
    /// Its fiber has the only lasting strong reference.
    fiber: Weak<FiberStack>,
    stack: ParkedStack,
}

/// By the address of `fiber`.
#[derive(Default)]
pub(super) struct Guests(Lock<BTreeMap<Address, Guest>, { rank::GUESTS }>);

impl Guests {
    pub fn hold(&self) -> Held<'_> {
        Box::new(lock(&self.0))
    }

    pub fn insert(&self, fiber: &Arc<FiberStack>, stack: ParkedStack) {
        lock(&self.0).insert(Address::of(Arc::as_ptr(fiber)), Guest { fiber: Arc::downgrade(fiber), stack });
    }

    pub fn scan(&self, visit: &mut impl FnMut(usize)) {
        for guest in lock(&self.0).values() {
            guest
                .fiber
                .upgrade()
                .into_iter()
                .for_each(|fiber| fiber.unless_destroyed(|| guest.stack.scan(visit)));
        }
    }

    pub fn forget_destroyed(&self) {
        lock(&self.0).retain(|_, guest| guest.fiber.strong_count() != 0);
    }
}

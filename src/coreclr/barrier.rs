//! The runtime owns the code of the write barrier. This gives it the heap's tables and bounds.

use super::Gc;
use crate::object::Address;
use crate::space::{BUNDLE_SHIFT, CARD_SHIFT, REGION_SHIFT, WATCH_SHIFT};

#[derive(Clone, Copy)]
#[repr(i32)]
pub enum Operation {
    /// Before any managed code runs.
    Install = 2,
    /// With the threads stopped, like the next.
    StartWriteWatch = 3,
    StopWriteWatch = 4,
}

/// The runtime's `WriteBarrierParameters`.
#[repr(C)]
pub struct Parameters {
    operation: Operation,
    threads_are_stopped: bool,
    checks_upper_bound: bool,
    cards: Address,
    bundles: Address,
    heap: [Address; 2],
    /// Stores of other values are not remembered. Young regions lie anywhere, so it is the whole heap.
    ephemeral: [Address; 2],
    write_watch: Address,
    generations: Address,
    region_shift: u8,
    cards_are_bits: bool,
}

const _: () = assert!(size_of::<Parameters>() == 80);

impl Gc {
    pub fn set_barrier(&self, operation: Operation) {
        let space = &self.heap.space;
        // The barrier indexes each table by absolute address.
        let biased = |table: Address, shift: u32| table - (space.base().0 >> shift);
        let ([cards, bundles], write_watch) = (space.cards.tables(), space.write_watch());
        let heap = [space.base(), space.base() + space.size()];
        self.runtime.set_write_barrier(&Parameters {
            operation,
            threads_are_stopped: true,
            checks_upper_bound: true,
            cards: biased(cards, CARD_SHIFT),
            bundles: biased(bundles, BUNDLE_SHIFT),
            heap,
            ephemeral: heap,
            write_watch: biased(write_watch, WATCH_SHIFT),
            generations: biased(space.generation_table(), REGION_SHIFT),
            region_shift: REGION_SHIFT as u8,
            cards_are_bits: true,
        });
    }
}

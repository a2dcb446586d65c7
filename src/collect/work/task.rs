//! What is left to do in a trace, 64 bits at a time.

use std::num::NonZeroU64;
use std::ops::Range;

use crate::object::{Address, Edge, Form, ObjectRef, Slot, WORD};

/// A long array is scanned this many bytes at a time, so that its elements do not flood the stack.
const SLICE_SHIFT: u32 = 10;

const KIND_MASK: u64 = 7;
const SLICE: u64 = 1;
const PLAIN_SLOT: u64 = 2;
const VALUE_SLOT: u64 = 3;
const FOUND: u64 = 4;
const ELEMENTS_SLOT: u64 = 5;
/// Makes room for the kind below an address whose alignment has too little.
const ADDRESS_SHIFT: u32 = KIND_MASK.count_ones() - WORD.ilog2();
/// No address reaches this high.
const ORDER_SHIFT: u32 = 56;

#[inline(always)]
fn address_in(bits: u64) -> Address {
    Address((bits >> ADDRESS_SHIFT) as usize)
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Task(NonZeroU64);

pub enum Job {
    /// It has been reached, and is to be scanned.
    Object(ObjectRef),
    /// An object that stays in place, and may not be marked yet.
    Found(ObjectRef),
    Slice(Slice),
    /// A slot of an object that stays in place, whose target needs no search.
    Edge(Edge),
}

/// A part of an object that has been reached. Its size is a power of two, and halving it gives others something to take.
#[derive(Clone, Copy)]
pub struct Slice {
    pub start: Address,
    order: u32,
}

impl Task {
    #[inline(always)]
    fn tagged(address: Address, tag: u64) -> Self {
        let bits = (address.0 as u64) << ADDRESS_SHIFT;
        debug_assert!(bits & KIND_MASK == 0 && bits >> ORDER_SHIFT == 0);
        Self(NonZeroU64::new(bits | tag).expect("only an object has no tag, and none lies at zero"))
    }

    #[inline(always)]
    pub fn object(object: ObjectRef) -> Self {
        Self::tagged(object.address(), 0)
    }

    #[inline(always)]
    pub fn found(object: ObjectRef) -> Self {
        Self::tagged(object.address(), FOUND)
    }

    #[inline(always)]
    pub fn edge(edge: Edge) -> Self {
        debug_assert!(matches!(edge.form, Form::Plain | Form::Value | Form::Elements));
        let tag = match edge.form {
            Form::Value => VALUE_SLOT,
            Form::Elements => ELEMENTS_SLOT,
            _ => PLAIN_SLOT,
        };
        Self::tagged(edge.slot.address(), tag)
    }

    pub fn slice(slice: Slice) -> Self {
        Self::tagged(slice.start, u64::from(slice.order) << ORDER_SHIFT | SLICE)
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        address_in(self.0.get() & ((1 << ORDER_SHIFT) - 1) & !KIND_MASK)
    }

    /// The commonest kind, which a hot loop tests for first.
    #[inline(always)]
    pub fn as_object(self) -> Option<ObjectRef> {
        // SAFETY: as in `job`.
        (self.0.get() & KIND_MASK == 0).then(|| unsafe { ObjectRef::at(address_in(self.0.get())) })
    }

    #[inline(always)]
    pub fn as_found(self) -> Option<ObjectRef> {
        // SAFETY: as in `job`.
        (self.0.get() & KIND_MASK == FOUND)
            .then(|| unsafe { ObjectRef::at(address_in(self.0.get() - FOUND)) })
    }

    #[inline(always)]
    pub fn job(self) -> Job {
        let word = self.0.get();
        // SAFETY: the task was made from an object or a slot, which stays in place for as long as it is kept.
        unsafe {
            let edge = |form| Job::Edge(Edge { slot: Slot::at(address_in(word & !KIND_MASK)), form });
            match word & KIND_MASK {
                PLAIN_SLOT => edge(Form::Plain),
                VALUE_SLOT => edge(Form::Value),
                ELEMENTS_SLOT => edge(Form::Elements),
                SLICE => Job::Slice(Slice { start: self.address(), order: (word >> ORDER_SHIFT) as u32 }),
                FOUND => Job::Found(ObjectRef::at(address_in(word - FOUND))),
                _ => Job::Object(ObjectRef::at(address_in(word))),
            }
        }
    }
}

impl Slice {
    /// `range` starts at a word of an object, other than its header.
    pub fn covering(range: Range<Address>) -> Self {
        Self { start: range.start, order: (range.end - range.start).next_power_of_two().ilog2() }
    }

    /// Its part of an object that reaches to `end`, which is not before its start.
    pub fn up_to(self, end: Address) -> Range<Address> {
        self.start..self.start + (end - self.start).min(1 << self.order)
    }

    /// The part to scan now. The rest goes to `defer`, in halves.
    pub fn split(self, end: Address, mut defer: impl FnMut(Task)) -> Range<Address> {
        for order in (SLICE_SHIFT..self.order).rev().filter(|order| 1 << order < end - self.start) {
            defer(Task::slice(Self { start: self.start + (1 << order), order }));
        }
        Self { order: self.order.min(SLICE_SHIFT), ..self }.up_to(end)
    }
}

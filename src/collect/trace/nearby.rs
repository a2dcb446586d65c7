//! Marking one region at a time, which is where most references lead after a depth-first copy.
//!
//! The region's fate is known, no card can be needed, and the bits of neighbours are gathered and set together, so
//! that threads which mark side by side need one atomic operation for many objects. Two of them may then scan the
//! same object, which does no harm.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::terms::{Known, Mode};
use crate::object::{Address, Header, Instance, ObjectRef, PlainRun, Slot, WORD};
use crate::space::{BLOCK_SIZE, REGION_SIZE, Space};

const BLOCKS: usize = REGION_SIZE / BLOCK_SIZE;
const PREFETCH_DISTANCE: isize = 1536;
const DEPTH: usize = 32;
/// A longer object is left to the general scan, whose stack has room for all that it refers to.
const MAX_SIZE: usize = 256;
/// It goes on to another region until it has marked this many bytes.
const STRETCH: usize = 8 << 10;

/// Takes what the fast loop does not.
pub trait Elsewhere {
    /// A plain slot of a marked object in the region, and what it holds, which is not null.
    fn trace(&mut self, slot: Slot, target: Address);

    /// An object in the region that has been reached, and may not be marked.
    fn reach(&mut self, object: ObjectRef);

    /// An object that has been found, and whose region the loop may go on in.
    fn next(&mut self) -> Option<ObjectRef>;
}

#[inline(always)]
pub fn is_simple(instance: Instance) -> bool {
    Shape::of(instance).is_some()
}

/// Those of a simple object.
#[inline(always)]
pub fn simple_slots(object: ObjectRef) -> Option<impl DoubleEndedIterator<Item = Slot>> {
    // SAFETY: the shape is this object's.
    Shape::at(object).map(|shape| unsafe { shape.references.slots_of(object) })
}

/// What the loop needs of a simple object. Neighbours are often of one type, and then a branch that is foreseen
/// takes the place of a chain of loads.
#[derive(Clone, Copy)]
struct Shape {
    /// Null for a type with elements, whose instances differ.
    ty: Address,
    size: usize,
    /// What it sets in a bitmap.
    bits: u64,
    references: PlainRun,
}

impl Shape {
    #[inline(always)]
    fn of(instance: Instance) -> Option<Self> {
        let (ty, size) = (instance.ty(), instance.size());
        let references = (size <= MAX_SIZE).then(|| PlainRun::of(instance))??;
        let ty = if ty.has_elements() { Address::NULL } else { ty.address() };
        Some(Self { ty, size, bits: (1 << (size / WORD - 1)) - 1, references })
    }

    #[inline(always)]
    fn at(object: ObjectRef) -> Option<Self> {
        let Header::Intact(instance) = object.header() else { return None };
        Self::of(instance)
    }
}

/// The marks of one region, of which those of one word may not have been stored yet.
struct Marks<'a, M> {
    mode: PhantomData<M>,
    words: &'a [AtomicU64; BLOCKS],
    index: usize,
    /// All that is known of that word, and whether some of that is new.
    bits: u64,
    is_dirty: bool,
    /// The region's start, and the index of the word that the walk began at.
    start: Address,
    first: usize,
    /// How far from each object to fetch.
    ahead: isize,
}

impl<'a, M: Known> Marks<'a, M> {
    #[inline(always)]
    fn around(object: ObjectRef, space: &'a Space) -> Self {
        let start = Address(object.address().0 & !(REGION_SIZE - 1));
        let (words, index) = (space.marks.region(start), (object.address() - start) / BLOCK_SIZE);
        let bits = words[index].load(Relaxed);
        Self { mode: PhantomData, words, index, bits, is_dirty: false, start, first: index, ahead: 0 }
    }

    /// A depth-first copy lays objects out in the order of the walk, and a program that builds from the leaves up does so
    /// in reverse. So a walk that has come some way is likely to go on in the same direction.
    #[inline(always)]
    fn turn_to(&mut self, index: usize) {
        if index != self.index {
            self.store();
            let step = index.wrapping_sub(self.index) as isize;
            if step.abs() == 1 && self.index != self.first {
                self.ahead = step * PREFETCH_DISTANCE;
            }
            (self.index, self.bits) = (index, self.words[index % BLOCKS].load(Relaxed));
        }
    }

    /// Release order as in `Bitmap::race_to_set_object`.
    #[inline(always)]
    fn store(&mut self) {
        let word = &self.words[self.index % BLOCKS];
        match std::mem::take(&mut self.is_dirty) {
            true if M::MODE != Some(Mode::Alone) => drop(word.fetch_or(self.bits, Release)),
            true => word.store(word.load(Relaxed) | self.bits, Relaxed),
            false => {}
        }
    }

    /// Sets the bits of an object of that `shape`, from `first` of the present word on.
    #[inline(always)]
    fn set(&mut self, first: usize, shape: &Shape) {
        (self.bits, self.is_dirty) = (self.bits | shape.bits << first, true);
        if first * WORD + shape.size > BLOCK_SIZE + WORD {
            self.turn_to(self.index + 1);
            (self.bits, self.is_dirty) = (self.bits | shape.bits >> (64 - first), true);
        }
    }
}

/// In bytes: what the loop has marked, and the part of that which has no references.
#[derive(Default)]
pub struct Marked {
    pub all: usize,
    pub leaves: usize,
}

/// Scans `first`, which is marked and simple, and marks and scans what it leads to in its region. Then it goes on to others.
#[inline(always)]
pub fn mark_nearby<M: Known>(first: Instance, space: &Space, elsewhere: &mut impl Elsewhere) -> Marked {
    // The type word is not read again, since the host may change it beside a marker.
    let (mut object, mut shape) = (first.object(), Shape::of(first).expect("the first object is simple"));
    let (mut marks, mut marked) = (Marks::<M>::around(object, space), Marked::default());
    let (mut stack, mut depth) = ([0u16; DEPTH], 0);
    'scan: loop {
        // SAFETY: the shape is this object's.
        unsafe { shape.references.slots_of(object) }.for_each(
            #[inline(always)]
            |slot| {
                let target = Address(slot.load());
                if target - marks.start < REGION_SIZE && depth < DEPTH {
                    stack[depth] = (target - marks.start) as u16;
                    depth += 1;
                } else if !target.is_null() {
                    elsewhere.trace(slot, target);
                }
            },
        );
        loop {
            if depth == 0 {
                marks.store();
                let Some(next) = (marked.all < STRETCH).then(|| elsewhere.next()).flatten() else {
                    return marked;
                };
                marks = Marks::around(next, space);
                (stack[0], depth) = ((next.address() - marks.start) as u16, 1);
            }
            depth -= 1;
            let offset = usize::from(stack[depth % DEPTH]);
            marks.turn_to(offset / BLOCK_SIZE);
            if marks.bits >> (offset / WORD % 64) & 1 != 0 {
                continue;
            }
            if M::MODE == Some(Mode::Cycle) {
                // Pairs with the barrier's release, for an object that has just been born old.
                fence(Acquire);
            }
            // SAFETY: an exact slot that points into the heap holds a reference.
            object = unsafe { ObjectRef::at(marks.start + offset) };
            object.address().offset(marks.ahead).prefetch();
            if object.type_word().bits() != shape.ty {
                match Shape::at(object) {
                    None => {
                        elsewhere.reach(object);
                        continue;
                    }
                    Some(leaf) if leaf.references.is_empty() => {
                        marks.set(offset / WORD % 64, &leaf);
                        marked = Marked { all: marked.all + leaf.size, leaves: marked.leaves + leaf.size };
                        continue;
                    }
                    Some(other) => shape = other,
                }
            }
            marks.set(offset / WORD % 64, &shape);
            marked.all += shape.size;
            continue 'scan;
        }
    }
}

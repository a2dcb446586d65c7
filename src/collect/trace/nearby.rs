//! Marking within one region, which is where most references lead after a depth-first copy.
//!
//! The region's fate is known, no card can be needed, and the bits of neighbours are gathered and set together, so
//! that threads which mark side by side need one atomic operation for many objects. Two of them may then scan the
//! same object, which does no harm.

use std::marker::PhantomData;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::terms::{Known, Mode};
use crate::object::{Address, Header, Instance, LINE_SIZE, ObjectRef, PlainRun, Slot, WORD};
use crate::space::{BLOCK_SIZE, REGION_SIZE, Space};

const BLOCKS: usize = REGION_SIZE / BLOCK_SIZE;
const PREFETCH_DISTANCE: usize = 1024;
/// It fetches that far ahead once it has marked this many bytes in one region.
const STREAK: usize = 256;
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

/// For an object whose type word has been fetched. Sends for the rest of its slots, or else for the first objects in its
/// region that they refer to. Each line takes the place of another that could be on its way, so none is fetched on a guess.
#[inline(always)]
pub fn fetch_neighbours(object: ObjectRef) {
    let Some(shape) = Shape::at(object) else { return object.address().prefetch_object() };
    let is_within = |address: Address, size| (address.0 ^ object.address().0) < size;
    // SAFETY: the shape is this object's.
    for slot in unsafe { shape.references.slots_of(object) }.take(2) {
        let target = if is_within(slot.address(), LINE_SIZE) { Address(slot.load()) } else { slot.address() };
        std::hint::select_unpredictable(is_within(target, REGION_SIZE), target, slot.address()).prefetch();
    }
    // SAFETY: likewise.
    unsafe { shape.references.slots_of(object) }.next_back().inspect(|last| last.address().prefetch());
}

/// What the loop needs of a simple object. Neighbours are often of one type, and then a branch that is foreseen
/// takes the place of a chain of loads.
#[derive(Clone, Copy)]
struct Shape {
    /// Null for a type with elements, whose instances differ.
    ty: Address,
    size: usize,
    references: PlainRun,
}

impl Shape {
    #[inline(always)]
    fn of(instance: Instance) -> Option<Self> {
        let (ty, size) = (instance.ty(), instance.size());
        let references = (size <= MAX_SIZE).then(|| PlainRun::of(instance))??;
        Some(Self { ty: if ty.has_elements() { Address::NULL } else { ty.address() }, size, references })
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
}

impl<'a, M: Known> Marks<'a, M> {
    #[inline(always)]
    fn around(object: ObjectRef, space: &'a Space) -> (Address, Self) {
        let start = Address(object.address().0 & !(REGION_SIZE - 1));
        let (words, index) = (space.marks.region(start), (object.address() - start) / BLOCK_SIZE);
        (start, Self { mode: PhantomData, words, index, bits: words[index].load(Relaxed), is_dirty: false })
    }

    #[inline(always)]
    fn turn_to(&mut self, index: usize) {
        if index != self.index {
            self.store();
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

    /// Sets `count` bits from `first` of the present word on. They are fewer than a word has.
    #[inline(always)]
    fn set(&mut self, first: usize, count: usize) {
        let run = (1u64 << count) - 1;
        (self.bits, self.is_dirty) = (self.bits | run << first, true);
        if first + count > 64 {
            self.turn_to(self.index + 1);
            (self.bits, self.is_dirty) = (self.bits | run >> (64 - first), true);
        }
    }
}

/// Scans `first`, which is marked and simple, and marks and scans what it leads to in its region.
/// Returns the bytes that it has marked, and how many of them have no references.
#[inline(always)]
pub fn mark_nearby<M: Known>(first: Instance, space: &Space, elsewhere: &mut impl Elsewhere) -> (usize, usize) {
    // The type word is not read again, since the host may change it beside a marker.
    let (mut object, mut shape) = (first.object(), Shape::of(first).expect("the first object is simple"));
    let (mut start, mut marks) = Marks::<M>::around(object, space);
    let (mut stack, mut depth, mut marked, mut leaves) = ([0; DEPTH], 0, 0, 0);
    let mut unsure = STREAK;
    'scan: loop {
        // SAFETY: the shape is this object's.
        unsafe { shape.references.slots_of(object) }.for_each(
            #[inline(always)]
            |slot| {
                let target = Address(slot.load());
                if target - start < REGION_SIZE && depth < DEPTH {
                    stack[depth] = target - start;
                    depth += 1;
                } else if !target.is_null() {
                    elsewhere.trace(slot, target);
                }
            },
        );
        loop {
            if depth == 0 {
                marks.store();
                let Some(next) = (marked < STRETCH).then(|| elsewhere.next()).flatten() else { return (marked, leaves) };
                (start, marks) = Marks::around(next, space);
                (stack[0], depth) = (next.address() - start, 1);
                unsure = marked + STREAK;
            }
            depth -= 1;
            let offset = stack[depth % DEPTH];
            marks.turn_to(offset / BLOCK_SIZE);
            if marks.bits >> (offset / WORD % 64) & 1 != 0 {
                continue;
            }
            if M::MODE == Some(Mode::Cycle) {
                // Pairs with the barrier's release, for a pinned object that has just been allocated.
                fence(Acquire);
            }
            // SAFETY: an exact slot that points into the heap holds a reference.
            object = unsafe { ObjectRef::at(start + offset) };
            if marked >= unsure {
                // A depth-first copy lays objects out in the order of this walk.
                (object.address() + PREFETCH_DISTANCE).prefetch();
            }
            if object.type_word().bits() != shape.ty {
                let Some(other) = Shape::at(object) else {
                    elsewhere.reach(object);
                    continue;
                };
                shape = other;
            }
            marks.set(offset / WORD % 64, shape.size / WORD - 1);
            marked += shape.size;
            if !shape.references.is_empty() {
                continue 'scan;
            }
            leaves += shape.size;
        }
    }
}

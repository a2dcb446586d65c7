//! Stretches of heap memory that hold no object.

use super::{Address, HAS_SHORT_WORDS, Instance, MIN_OBJECT_SIZE, ObjectRef, WORD};

/// No object's header has both of these bits: the runtime leaves bit 31 of the sync word unassigned.
const FILLER: usize = 0b101 << (usize::BITS - 3);
const POISON: u8 = 0xDD;

/// Word-aligned heap memory that belongs to whoever holds this value.
#[derive(Debug, Default)]
pub struct Span {
    start: Address,
    end: Address,
}

impl Span {
    /// # Safety
    /// The memory must be writable, hold nothing that is in use, and be in no other span.
    #[inline(always)]
    pub unsafe fn new(start: Address, end: Address) -> Self {
        debug_assert!(start <= end);
        Self { start, end }
    }

    /// What a word of poisoned memory reads as.
    pub const POISONED_WORD: usize = usize::from_ne_bytes([POISON; WORD]);

    pub fn start(&self) -> Address {
        self.start
    }

    pub fn end(&self) -> Address {
        self.end
    }

    #[inline(always)]
    pub fn size(&self) -> usize {
        self.end - self.start
    }

    /// Cuts `size` bytes off the front, if there are that many.
    #[inline(always)]
    pub fn take(&mut self, size: usize) -> Option<Span> {
        let (start, end) = (self.start, self.start + size);
        // Only a heap of 32 bits can lie so near the last address that the sum wraps.
        (if HAS_SHORT_WORDS { size <= self.size() } else { end <= self.end }).then(|| {
            self.start = end;
            Span { start, end }
        })
    }

    /// Cuts off up to `size` bytes.
    pub fn take_at_most(&mut self, size: usize) -> Span {
        self.take(size.min(self.size())).unwrap_or_default()
    }

    /// Takes back `before` if it ends where this span starts, and returns it otherwise.
    pub fn rejoin(&mut self, before: Span) -> Option<Span> {
        if before.end != self.start {
            return Some(before);
        }
        self.start = before.start;
        None
    }

    pub fn zero(&self) {
        self.fill(0);
    }

    /// Zeroes the header, the type word and the length of an object's span.
    pub fn zero_head(&self) {
        Span { start: self.start, end: self.end.min(self.start + MIN_OBJECT_SIZE) }.zero();
    }

    /// Zeroes an object's span but for its three-word head. A fixed stride that runs over beats an exact count.
    ///
    /// # Safety
    /// The `spare` bytes that follow must be the caller's to overwrite.
    #[inline(always)]
    pub unsafe fn zero_overrunning(&self, spare: usize) {
        const STRIDE: usize = 96;
        if self.size() > MIN_OBJECT_SIZE + STRIDE || spare < STRIDE {
            return self.zero();
        }
        // SAFETY: the span and the spare bytes cover this.
        unsafe { (self.start + MIN_OBJECT_SIZE).write([0usize; STRIDE / WORD]) };
        if HAS_SHORT_WORDS {
            // Or the compiler makes one call of memset of both ways, which on x86 leaves the address on the stack.
            std::hint::black_box(());
        }
    }

    /// Overwrites the span, so that a stale reference into it fails at once.
    pub fn poison(&self) {
        self.fill(POISON);
    }

    fn fill(&self, byte: u8) {
        // SAFETY: the span owns this memory.
        unsafe { self.start.pointer::<u8>().write_bytes(byte, self.size()) }
    }

    /// Where the reference of an object that starts here points.
    #[inline(always)]
    pub fn object_address(&self) -> Address {
        self.start + WORD
    }

    /// Fills the span with a copy of `original`, and panics unless that is exactly as big.
    #[inline(always)]
    pub fn copy_of(&self, original: Instance) -> ObjectRef {
        let (from, to, size) = (original.object().start(), self.start, original.size());
        assert!(size == self.size());
        const STEP: usize = 2 * WORD;
        // SAFETY: both sides are `size` bytes, at least three words, and a span overlaps no object. Short objects are
        // copied in steps, of which the last may overlap the one before.
        unsafe {
            if size > 8 * STEP {
                to.pointer::<u8>().copy_from_nonoverlapping(from.pointer(), size);
            } else {
                let step = |at: usize| (to + at).write((from + at).read::<[usize; 2]>());
                step(0);
                step(size - STEP);
                let mut at = STEP;
                while at + STEP < size {
                    step(at);
                    // Keeps the compiler from turning the loop into a call of memcpy.
                    at = std::hint::black_box(at) + STEP;
                }
            }
            ObjectRef::at(to + WORD)
        }
    }

    /// Labels the span with its size, so that a walk of its region can step over it.
    pub fn into_filler(self) {
        if self.size() != 0 {
            // SAFETY: the span owns this word.
            unsafe { self.start.write(FILLER | self.size()) }
        }
    }

    /// The size of the filler at `start`, if that is not the header of an object.
    ///
    /// # Safety
    /// An object or a filler must start there.
    pub unsafe fn filler_size(start: Address) -> Option<usize> {
        // SAFETY: the caller's promise.
        let word = unsafe { start.read::<usize>() };
        (word & FILLER == FILLER).then_some(word & !FILLER)
    }

    /// Makes the span a filler on a list whose head is `next`, and returns the new head.
    pub fn into_link(self, next: Address) -> Address {
        let start = self.start;
        assert!(self.size() >= 2 * WORD);
        // SAFETY: the span owns this word.
        unsafe { (start + WORD).write(next) };
        self.into_filler();
        start
    }

    /// Undoes `into_link`: the span, and the rest of the list.
    ///
    /// # Safety
    /// `head` must come from `into_link`, and not have been taken back before.
    pub unsafe fn from_link(head: Address) -> (Span, Address) {
        // SAFETY: `into_link` wrote both words.
        unsafe { (Span::new(head, head + (head.read::<usize>() & !FILLER)), (head + WORD).read()) }
    }
}

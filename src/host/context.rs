//! The memory that a thread allocates from without calling the heap.

use std::cell::Cell;

use crate::object::{Address, Alignment, Scraps, Span, WORD};

/// Laid out as the CLR's `gc_alloc_context`; an empty one is all zeros. Its thread uses it while running, and
/// the collector while that thread is stopped, which may be in the middle of an allocation: hence the cells.
#[derive(Default)]
#[repr(C)]
pub struct AllocContext {
    /// The reference that the next object will have. Its header is the word before.
    pointer: Cell<Address>,
    limit: Cell<Address>,
    /// The bytes of small objects, counting all of the present piece.
    pub small_bytes: Cell<i64>,
    /// The bytes of large and pinned objects.
    pub other_bytes: Cell<i64>,
    /// The size that the present piece had when it was handed out, with the scraps.
    piece_size: Cell<u32>,
    /// The bytes of those that hold no object, apart from what `remaining` counts.
    padding: Cell<u32>,
    scraps: Cell<Scraps>,
    /// The low bits of the allocated bytes at which the next sample falls, or zero.
    sample_point: Cell<u32>,
}

impl AllocContext {
    /// Exact to the byte.
    #[inline(always)]
    pub fn allocated_bytes(&self) -> i64 {
        self.small_bytes.get() + self.other_bytes.get() - self.remaining() as i64
    }

    #[inline(always)]
    pub fn remaining(&self) -> usize {
        self.limit.get() - self.pointer.get()
    }

    pub fn limit(&self) -> Address {
        self.limit.get()
    }

    pub fn piece_size(&self) -> usize {
        self.piece_size.get() as usize
    }

    pub fn padding(&self) -> usize {
        self.padding.get() as usize
    }

    pub fn has_scraps(&self) -> bool {
        let scraps = self.scraps.take();
        let has_any = scraps.start().is_some();
        self.scraps.set(scraps);
        has_any
    }

    pub fn bytes_before_sample(&self) -> Option<usize> {
        let point = self.sample_point.get();
        (point != 0).then(|| point.wrapping_sub(self.allocated_bytes() as u32) as usize)
    }

    pub fn sample_after(&self, bytes: u32) {
        self.sample_point.set((self.allocated_bytes() as u32).wrapping_add(bytes));
    }

    pub fn forget_sample(&self) {
        self.sample_point.take();
    }

    /// Takes `bytes` that were bumped but belong to no object off the count.
    pub fn count_padding(&self, bytes: usize) {
        self.small_bytes.update(|total| total - bytes as i64);
        self.padding.update(|total| total + bytes as u32);
    }

    /// The memory of a new object of `size` bytes, if it fits.
    #[inline(always)]
    pub fn bump(&self, size: usize) -> Option<Span> {
        (size <= self.remaining()).then(|| {
            let start = self.pointer.replace(self.pointer.get() + size) - WORD;
            // SAFETY: the context owned this memory, and has just moved past it.
            unsafe { Span::new(start, start + size) }
        })
    }

    /// The same for an object that is to have that `alignment`.
    #[inline(always)]
    pub fn bump_aligned(&self, size: usize, alignment: Alignment) -> Option<Span> {
        let padding = alignment.padding_at(self.pointer.get() - WORD);
        let mut span = self.bump(padding + size)?;
        if padding != 0 {
            span.take_at_most(padding).into_filler();
            self.count_padding(padding);
        }
        Some(span)
    }

    /// Gives an empty context a piece to allocate from.
    pub fn fill(&self, piece: Span) {
        debug_assert_eq!(self.remaining(), 0);
        self.piece_size.set(piece.size() as u32);
        self.enter(piece);
    }

    #[inline(always)]
    fn enter(&self, span: Span) {
        self.small_bytes.update(|bytes| bytes + span.size() as i64);
        self.pointer.set(span.start() + WORD);
        self.limit.set(span.end() + WORD);
    }

    /// Comes after `fill`: the thread is to go on to these `bytes` of scraps.
    pub fn add_scraps(&self, (scraps, bytes): (Scraps, usize)) {
        self.scraps.set(scraps);
        self.piece_size.update(|size| size + bytes as u32);
        self.padding.set(bytes as u32);
    }

    /// Moves on to the scrap that `take` gives. Returns whether there is one.
    #[inline(always)]
    pub fn hop(&self, take: impl FnOnce(&mut Scraps) -> Option<Span>) -> bool {
        let mut scraps = self.scraps.take();
        let next = take(&mut scraps);
        self.scraps.set(scraps);
        let Some(next) = next else { return false };
        let rest = self.bump(self.remaining()).unwrap_or_default();
        self.small_bytes.update(|bytes| bytes - rest.size() as i64);
        self.padding.update(|total| total + rest.size() as u32 - next.size() as u32);
        rest.into_filler();
        self.enter(next);
        true
    }

    /// Empties the context if `draw` gives a piece for what it has not used. What `draw` leaves of that is then wasted.
    #[inline]
    pub fn trade(&self, draw: impl FnOnce(&mut Span) -> Option<Span>) -> Option<Span> {
        let mut rest = self.bump(self.remaining())?;
        let (size, piece) = (rest.size(), draw(&mut rest));
        if piece.is_some() {
            rest.into_filler();
            self.small_bytes.update(|bytes| bytes - size as i64);
            self.drain();
        } else {
            self.pointer.set(rest.start() + WORD);
            self.limit.set(rest.end() + WORD);
        }
        piece
    }

    pub fn take_scraps(&self) -> Scraps {
        self.scraps.take()
    }

    /// Empties a context that has no scraps, and returns the part of its piece that it has not used.
    pub fn drain(&self) -> Option<Span> {
        debug_assert!(!self.has_scraps());
        let unused = (self.remaining() != 0).then(|| self.bump(self.remaining())).flatten();
        self.small_bytes.update(|bytes| bytes - unused.as_ref().map_or(0, Span::size) as i64);
        self.pointer.take();
        self.limit.take();
        self.piece_size.take();
        self.padding.take();
        unused
    }
}

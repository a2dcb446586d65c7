//! Scanning C stacks conservatively.

use std::cell::{Cell, UnsafeCell};
use std::ops::Range;

use crate::object::WORD;
use crate::os::allocator::try_grow;
use crate::os::cpu::{FRAME_SCALE, Registers};
use crate::os::sanitizer::FakeStack;
use crate::os::stack::holds;
use crate::os::valgrind::any_words;
use crate::os::wipe::{DEEP, wiping};
use crate::report::{Error, Result};

/// The thread runs on after a capture, and the functions that were active then may return: the registers that
/// they had spilled would be lost with their frames. So the top of the stack is saved, to one of these depths.
#[derive(Clone, Copy)]
#[repr(usize)]
pub(super) enum Depth {
    /// Only the library's functions return.
    Library = FRAME_SCALE << 10,
    /// The host's may too.
    Host = 64 << 10,
}

#[derive(Default)]
struct Snapshot {
    /// `None` if the thread was on a stack that is not known.
    in_use: Option<Range<usize>>,
    /// The registers and the words of the top that may matter.
    saved: Vec<usize>,
    /// There was no memory to save them all.
    is_partial: bool,
    fake: Option<FakeStack>,
}

/// The stack that a thread is on.
pub(super) struct Stack {
    bounds: Cell<(usize, usize)>,
    /// Unless its stack pointer is 0, captures use this in place of the present state.
    end: Cell<Registers>,
    /// Its thread may be gone before a scan is over, so what is saved must do.
    may_vanish: Cell<bool>,
    /// Written by its thread before it leaves the heap, and read by the collector after that.
    snapshot: UnsafeCell<Snapshot>,
}

/// A stack that no thread is on.
#[derive(Default)]
pub(super) struct ParkedStack(Snapshot);

impl Stack {
    /// The calling thread's own, if the OS has given its `bounds`.
    pub fn new(bounds: Option<Range<usize>>, may_vanish: bool) -> Result<Self> {
        let unknown = || Error::InvalidOperation("the OS will not say where this thread's stack is".into());
        let bounds = bounds.ok_or_else(unknown)?;
        // Enough for most captures, so that collections go on when malloc has nothing left.
        let saved = Vec::with_capacity(Depth::Library as usize / WORD + Registers::default().preserved.len());
        let snapshot = UnsafeCell::new(Snapshot { in_use: Some(0..0), saved, ..Snapshot::default() });
        let (bounds, may_vanish) = (Cell::new((bounds.start, bounds.end)), Cell::new(may_vanish));
        Ok(Self { bounds, end: Cell::default(), may_vanish, snapshot })
    }

    /// For the calling thread, which is ending.
    pub fn expect_to_vanish(&self) {
        self.may_vanish.set(true);
    }

    /// Captures made during `work` see the stack and the registers as they are now, or as an outer call did.
    #[inline(always)]
    pub fn end_here_during<T>(&self, work: impl FnOnce() -> T) -> T {
        // SAFETY: only this thread uses the cell. A local copy would add to the frames that are scanned.
        let outer = unsafe { (*self.end.as_ptr()).stack_pointer };
        if outer == 0 {
            // SAFETY: as above.
            unsafe { &mut *self.end.as_ptr() }.capture();
        }
        let result = wiping::<DEEP, T>(work);
        // SAFETY: as above.
        unsafe { (*self.end.as_ptr()).stack_pointer = outer };
        result
    }

    /// On another stack, the last capture stands if `capture_other` succeeds.
    #[inline(always)]
    pub fn capture(
        &self,
        depth: Depth,
        matters: impl Fn(usize) -> bool + Copy,
        capture_other: impl FnOnce(&Registers) -> bool,
    ) {
        // One copy, since this frame counts towards `Depth::Library`.
        let (mut registers, bounds) = (self.end.get(), self.bounds());
        if registers.stack_pointer == 0 {
            registers.capture();
        }
        let pointer = registers.stack_pointer;
        let is_here = holds(&bounds, pointer);
        if !is_here && capture_other(&registers) {
            return;
        }
        // SAFETY: the thread is still running, so the collector is not reading this.
        let Snapshot { in_use, saved, is_partial, fake } = unsafe { &mut *self.snapshot.get() };
        *in_use = is_here.then_some(pointer..bounds.end);
        *fake = FakeStack::current();
        saved.clear();
        let saves_all = fake.is_some();
        let is_kept = move |word| matters(word) || saves_all;
        // It cannot end while it waits in the library.
        let may_vanish = matches!(depth, Depth::Host) && self.may_vanish.get();
        let end =
            if may_vanish { bounds.end } else { bounds.end.min(pointer.saturating_add(depth as usize)) };
        let top = if is_here { pointer..end } else { 0..0 };
        // SAFETY: the thread is on this stack.
        let top = unsafe { words_in(top) };
        *is_partial = !(save(preserved_words(&registers), is_kept, saved) && save(top, is_kept, saved));
        if may_vanish && is_here {
            *in_use = Some(0..0);
        }
    }

    pub fn bounds(&self) -> Range<usize> {
        self.bounds.get().0..self.bounds.get().1
    }

    fn snapshot(&self) -> &Snapshot {
        // SAFETY: it is read by its own thread, or by the collector while that thread is not running.
        unsafe { &*self.snapshot.get() }
    }

    /// Whether the last capture was on a stack that is not known.
    pub fn is_elsewhere(&self) -> bool {
        self.snapshot().in_use.is_none()
    }

    pub fn is_partly_saved(&self) -> bool {
        self.snapshot().is_partial
    }

    /// Expects the thread on `next`, which lies in `bounds`, from now on. Returns the stack that it leaves.
    ///
    /// # Safety
    /// The thread must be the calling one, and running. Both stacks must stay mapped for as long as they are scanned.
    pub unsafe fn exchange(&self, next: ParkedStack, bounds: &Range<usize>) -> ParkedStack {
        self.bounds.set((bounds.start, bounds.end));
        // SAFETY: the thread is running, so the collector is not reading this.
        ParkedStack(std::mem::replace(unsafe { &mut *self.snapshot.get() }, next.0))
    }

    pub fn scan(&self, visit: &mut impl FnMut(usize)) {
        self.snapshot().scan(visit);
    }
}

impl ParkedStack {
    /// The calling thread's `registers` and its present stack, which has this `end`, with all the words that matter
    /// saved. `None` if there is no memory for them.
    ///
    /// # Safety
    /// `registers` must be on that stack, and it must be mapped whenever the result is scanned.
    pub unsafe fn whole(registers: &Registers, end: usize, matters: impl Fn(usize) -> bool) -> Option<Self> {
        let (in_use, mut saved, mut is_whole) = (registers.stack_pointer..end, vec![], true);
        let mut save = |word| is_whole &= !matters(word) || try_push(&mut saved, word);
        // SAFETY: both stacks are the calling thread's.
        unsafe {
            scan(preserved_words(registers).chain(words_in(in_use.clone())), FakeStack::current(), &mut save)
        };
        is_whole.then_some(Self(Snapshot { in_use: Some(in_use), saved, ..Snapshot::default() }))
    }

    pub fn size(&self) -> usize {
        self.0.in_use.as_ref().map_or(0, Range::len)
    }

    pub fn scan(&self, visit: &mut impl FnMut(usize)) {
        self.0.scan(visit);
    }
}

impl Snapshot {
    fn scan(&self, visit: &mut impl FnMut(usize)) {
        let (saved, in_use) = (self.saved.iter().copied(), self.in_use.clone().unwrap_or_default());
        // SAFETY: a thread's own stack lasts until it detaches, and others are as promised to `exchange` and `whole`.
        unsafe { scan(saved.chain(words_in(in_use)), self.fake, visit) };
    }
}

/// Visits `words`, and the frames of the `fake` stack that they point into.
///
/// # Safety
/// That stack must still exist.
#[inline(always)]
unsafe fn scan(words: impl Iterator<Item = usize>, fake: Option<FakeStack>, visit: &mut impl FnMut(usize)) {
    for word in words {
        visit(word);
        // SAFETY: the caller's promise, and a frame that is found is live.
        if let Some(frame) = fake.and_then(|fake| unsafe { fake.frame_at(word).map(|it| words_in(it)) }) {
            frame.for_each(&mut *visit);
        }
    }
}

/// Scans a part of the stack of a thread that is held.
///
/// # Safety
/// `part` must be aligned, and both stacks must still exist.
pub(super) unsafe fn scan_interrupted(
    part: Range<usize>,
    fake: Option<FakeStack>,
    visit: &mut impl FnMut(usize),
) {
    // SAFETY: the caller's promise.
    unsafe { scan(words_in(part), fake, visit) };
}

/// False if there is no memory. This loop is most of a fiber switch, and out of line it has the registers to itself.
#[inline(never)]
fn save(words: impl Iterator<Item = usize>, is_kept: impl Fn(usize) -> bool, saved: &mut Vec<usize>) -> bool {
    for word in words {
        if is_kept(word) && !try_push(saved, word) {
            return false;
        }
    }
    true
}

fn try_push(words: &mut Vec<usize>, word: usize) -> bool {
    try_grow(words, 1).then(|| words.push(word)).is_some()
}

fn preserved_words(registers: &Registers) -> impl Iterator<Item = usize> {
    // SAFETY: the registers are borrowed for as long as the iterator lasts.
    unsafe { any_words(registers.preserved.iter().map(|word| std::ptr::from_ref(word) as usize)) }
}

/// # Safety
/// The range must be aligned, and stay mapped while it is read.
unsafe fn words_in(stack: Range<usize>) -> impl Iterator<Item = usize> {
    // SAFETY: the caller's promise.
    unsafe { any_words((0..stack.len().div_ceil(WORD)).map(move |index| stack.start + index * WORD)) }
}

//! Spans too small to be worth a lock each, which one thread uses up in turn.

use super::{Address, MIN_OBJECT_SIZE, Span, WORD};

/// A list that is linked through its own memory. Each span is a filler, so the list may be dropped at any time.
#[derive(Default)]
pub struct Scraps {
    head: Address,
}

impl Scraps {
    /// Links `spans` in their order, and returns their bytes too. One that could hold no object only becomes a filler.
    pub fn new(spans: impl Iterator<Item = Span>) -> (Self, usize) {
        let (mut head, mut bytes) = (Address::NULL, 0);
        let mut link = &raw mut head;
        for span in spans {
            if span.size() < MIN_OBJECT_SIZE {
                span.into_filler();
            } else {
                bytes += span.size();
                let start = span.into_link(Address::NULL);
                // SAFETY: it points at the head, or at the link of the last span, which the list owns.
                unsafe { std::mem::replace(&mut link, (start + WORD).pointer()).write(start) };
            }
        }
        (Self { head }, bytes)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.head.is_null()
    }

    /// The next one with at least `least` bytes. Those before it are lost, so it gives up after `waste` bytes of them.
    #[inline(always)]
    pub fn take(&mut self, least: usize, mut waste: usize) -> Option<Span> {
        while !self.is_empty() {
            // SAFETY: the list holds only what `new` has linked, and the span leaves it.
            let (span, rest) = unsafe { Span::from_link(self.head) };
            self.head = rest;
            if span.size() >= least {
                (span.start().0..span.end().0)
                    .step_by(64)
                    .skip(1)
                    .take(32)
                    .for_each(|line| Address(line).prefetch());
                rest.prefetch();
                return Some(span);
            }
            waste = waste.checked_sub(span.size())?;
        }
        None
    }
}

//! Delaying work on scattered memory until a prefetch has had time to bring it in.

const LENGTH: usize = 16;

/// A queue. The counts only ever grow.
pub struct Lookahead<T> {
    waiting: [Option<T>; LENGTH],
    added: usize,
    taken: usize,
}

impl<T> Lookahead<T> {
    pub fn new() -> Self {
        Self { waiting: [const { None }; LENGTH], added: 0, taken: 0 }
    }

    /// Takes the next item, and returns the one whose turn has come.
    #[inline(always)]
    pub fn pass(&mut self, item: T) -> Option<T> {
        let due = self.waiting[self.added % LENGTH].replace(item);
        self.added += 1;
        self.taken += usize::from(due.is_some());
        due
    }

    /// The item that has waited half of its time.
    #[inline(always)]
    pub fn halfway(&self) -> Option<&T> {
        self.waiting[(self.added + LENGTH / 2) % LENGTH].as_ref()
    }

    /// Takes out the item that has waited longest.
    #[inline(always)]
    pub fn hurry(&mut self) -> Option<T> {
        let item = self.waiting[self.taken % LENGTH].take();
        self.taken += usize::from(item.is_some());
        item
    }

    pub fn rest(&mut self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.hurry())
    }
}

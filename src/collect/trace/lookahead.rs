//! Delaying work on scattered memory until a prefetch has had time to bring it in.

const LENGTH: usize = 8;

pub struct Lookahead<T> {
    waiting: [Option<T>; LENGTH],
    turn: usize,
}

impl<T> Lookahead<T> {
    pub fn new() -> Self {
        Self { waiting: [const { None }; LENGTH], turn: 0 }
    }

    /// Takes the next item, and returns the one whose turn has come.
    #[inline(always)]
    pub fn pass(&mut self, item: T) -> Option<T> {
        self.turn = (self.turn + 1) % LENGTH;
        self.waiting[self.turn].replace(item)
    }

    /// Takes out the item that has waited longest.
    #[inline(always)]
    fn hurry(&mut self) -> Option<T> {
        (0..LENGTH).find_map(|_| {
            self.turn = (self.turn + 1) % LENGTH;
            self.waiting[self.turn].take()
        })
    }

    pub fn rest(&mut self) -> impl Iterator<Item = T> {
        std::iter::from_fn(|| self.hurry())
    }
}

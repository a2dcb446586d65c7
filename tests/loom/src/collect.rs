//! The sharing of work and the background thread, with a model's closure in the tracer's place.

#[path = "../../../src/collect/concurrent/background.rs"]
pub mod background;
#[path = "../../../src/collect/work/mod.rs"]
pub mod work;

pub mod marking {
    use super::work::{Helpers, Shelves};

    type Mark = dyn Fn(&Shelves, &dyn Fn() -> bool) + Send + Sync;

    pub struct Marking {
        pub shelves: Shelves,
        pub mark: Box<Mark>,
    }

    impl Marking {
        pub fn work_in_background(&self, _: &Helpers, is_halted: impl Fn() -> bool) {
            (self.mark)(&self.shelves, &is_halted);
        }

        pub fn wake(&self) {
            self.shelves.changed.ring();
        }
    }
}

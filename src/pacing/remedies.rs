//! What a thread tries, in turn, when a limit refuses it memory. Only the last stops the others for long.

use super::Reason;

/// The first may have begun before most of the garbage died.
const MAX_CYCLES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Collect(Reason),
    /// Mark until the cycle that is under way has ended.
    FinishMarking,
}

#[derive(Default)]
pub struct Remedies {
    last: Option<Remedy>,
    cycles: usize,
}

impl Remedies {
    /// `has_spent` says that some thread has had memory since the last collection.
    pub fn next(&mut self, is_marking: bool, has_spent: bool) -> Option<Remedy> {
        let next = match self.last {
            None => Remedy::Collect(Reason::NoRoom),
            Some(Remedy::Collect(Reason::NoRoom)) if is_marking => Remedy::FinishMarking,
            Some(Remedy::FinishMarking) if self.cycles < MAX_CYCLES => Remedy::Collect(Reason::NoRoom),
            // Other threads may have taken what the last resort freed.
            Some(Remedy::Collect(Reason::LastResort)) if !has_spent => return None,
            Some(_) => Remedy::Collect(Reason::LastResort),
        };
        self.cycles += usize::from(next == Remedy::FinishMarking);
        Some(*self.last.insert(next))
    }
}

#[cfg(test)]
mod tests {
    use super::Reason::{LastResort, NoRoom};
    use super::Remedy::{Collect, FinishMarking};
    use super::*;

    fn all(is_marking: bool) -> Vec<Remedy> {
        let mut remedies = Remedies::default();
        std::iter::from_fn(|| remedies.next(is_marking, false)).collect()
    }

    #[test]
    fn the_last_resort_comes_after_two_cycles_if_there_are_any() {
        assert_eq!(all(false), [Collect(NoRoom), Collect(LastResort)]);
        assert_eq!(
            all(true),
            [Collect(NoRoom), FinishMarking, Collect(NoRoom), FinishMarking, Collect(LastResort)]
        );
    }
}

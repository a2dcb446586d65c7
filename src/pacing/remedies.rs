//! What a thread tries, in turn, when a limit refuses it memory. Only the last stops the others for long.

use super::Reason;

/// The first may have begun before most of the garbage died.
const MAX_CYCLES: u64 = 2;
/// Other threads may take what a young collection has freed, but it may also never free what this one needs.
const MAX_YOUNG: u32 = 16;
/// Packing goes on while each collection adds this part to the free addresses.
const GAINED_PART: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remedy {
    Collect(Reason),
    /// Mark until the cycle that is under way has ended.
    FinishMarking,
}

#[derive(Default)]
pub struct Remedies {
    last: Option<Remedy>,
    /// The heap's count of cycles when the first and the last were chosen.
    cycles: Option<(u64, u64)>,
    tries: u32,
    /// In bytes, when the last was chosen.
    free_addresses: Option<usize>,
}

impl Remedies {
    /// A collection packs no more objects than there are free addresses. Learns how many those are, and returns whether the
    /// last had too few for all the `small_objects` and has left the next many more.
    pub fn can_pack_more(&mut self, free_addresses: usize, small_objects: usize) -> bool {
        let before = self.free_addresses.replace(free_addresses);
        before.is_some_and(|before| before < small_objects && free_addresses > before + before / GAINED_PART)
    }

    /// `opening` is the policy's first remedy. `is_hopeful` says that some thread has had memory since the last collection,
    /// or that another can pack more.
    pub fn next(
        &mut self,
        opening: Reason,
        cycles: u64,
        is_marking: bool,
        is_hopeful: bool,
    ) -> Option<Remedy> {
        let (first, last) = self.cycles.unwrap_or((cycles, cycles));
        self.cycles = Some((first, cycles));
        self.tries += 1;
        let next = match self.last {
            Some(Remedy::Collect(Reason::NoYoungRoom)) if self.tries > MAX_YOUNG => {
                Remedy::Collect(Reason::NoRoom)
            }
            None | Some(Remedy::Collect(Reason::NoYoungRoom)) => Remedy::Collect(opening),
            Some(Remedy::Collect(Reason::LastResort)) => {
                is_hopeful.then_some(Remedy::Collect(Reason::LastResort))?
            }
            Some(_) if cycles - first >= MAX_CYCLES => Remedy::Collect(Reason::LastResort),
            Some(Remedy::Collect(_)) if is_marking => Remedy::FinishMarking,
            Some(_) if cycles != last => Remedy::Collect(Reason::NoRoom),
            Some(_) => Remedy::Collect(Reason::LastResort),
        };
        Some(*self.last.insert(next))
    }
}

#[cfg(test)]
mod tests {
    use super::Reason::{LastResort, NoRoom, NoYoungRoom};
    use super::Remedy::{Collect, FinishMarking};
    use super::*;

    /// For what the thread sees before each: the count of cycles, and whether one is marking.
    fn after(opening: Reason, states: &[(u64, bool)]) -> Vec<Remedy> {
        let mut remedies = Remedies::default();
        states
            .iter()
            .map_while(|&(cycles, is_marking)| remedies.next(opening, cycles, is_marking, false))
            .collect()
    }

    #[test]
    fn without_cycles_the_second_is_the_last_resort() {
        assert_eq!(after(NoRoom, &[(0, false); 3]), [Collect(NoRoom), Collect(LastResort)]);
    }

    #[test]
    fn packing_goes_on_while_addresses_are_short_and_it_gains_many() {
        for (free, expected) in
            [([1, 2, 4, 5], [false, true, true, false]), ([30, 60, 99, 200], [false, true, false, false])]
        {
            let mut remedies = Remedies::default();
            assert_eq!(free.map(|free| remedies.can_pack_more(free, 50)), expected);
        }
    }

    #[test]
    fn young_collections_alone_take_no_other_remedy_away() {
        let remedies = after(NoYoungRoom, &[(0, false); 100]);
        let (young, others) = remedies.split_at(MAX_YOUNG as usize);
        assert_eq!(young, [Collect(NoYoungRoom); MAX_YOUNG as usize]);
        assert_eq!(others, [Collect(NoRoom), Collect(LastResort)]);
    }

    #[test]
    fn the_last_resort_comes_after_two_cycles_whoever_ends_them() {
        assert_eq!(
            after(NoRoom, &[(5, true), (5, true), (6, false), (6, true), (7, false), (7, false)]),
            [Collect(NoRoom), FinishMarking, Collect(NoRoom), FinishMarking, Collect(LastResort)]
        );
        assert_eq!(
            after(NoRoom, &[(5, true), (6, false), (6, true), (7, false)]),
            [Collect(NoRoom), Collect(NoRoom), FinishMarking, Collect(LastResort)]
        );
    }
}

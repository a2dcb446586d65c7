//! Scanning global and thread-local variables, as conservative roots.
//!
//! A variable that is an exact root must not count too, or its object could neither move nor, if the root is weak, die.
//! Ranges that are nothing but slots are left out, and long ones are not even read. What else points into the heap is
//! noted, and those notes that the host's exact roots turn out to have are struck off.

use std::ops::Range;

use super::cover::Coverage;
use super::encoding::condemned_pointers;
use super::globals::Notes;
use super::records::Vm;
use crate::object::{Address, Suspects, WORD};
use crate::os::allocator;
use crate::os::lock;
use crate::os::pages::for_each_word;
use crate::os::users::for_each_user;

/// Visits the parts of `range` that lie in none of the `holes`, which come in the order of their starts.
fn around(
    range: Range<usize>,
    holes: impl Iterator<Item = Range<usize>>,
    visit: &mut dyn FnMut(Range<usize>),
) {
    let mut from = range.start;
    for hole in holes.chain(std::iter::once(range.end..range.end)) {
        if from < hole.start.min(range.end) {
            visit(from..hole.start.min(range.end));
        }
        from = from.max(hole.end);
    }
}

impl Vm {
    /// As roots, or else for the verifier's advice.
    pub(super) fn reads_globals(&self) -> bool {
        self.flags.scans_stacks || self.heap.verifies()
    }

    /// Visits each variable that is no exact root and may keep alive something in the `condemned` generations, with
    /// where it points. Returns how many bytes it has read. The threads must be stopped.
    pub(super) fn scan_globals(&self, condemned: usize, visit: &mut dyn FnMut(Address, Address)) -> usize {
        let (Notes { found, wanted }, excluded) =
            (&mut *lock(&self.globals.notes), lock(&self.globals.excluded));
        let target_of = condemned_pointers(&self.heap, condemned);
        let mut words = 0;
        *wanted = 0;
        self.for_each_area(&mut |area| {
            let first = found.len();
            self.roots.with_solid_ranges(area.clone(), |solid| {
                let mut registered = Coverage::new(solid.covers());
                let mut note = |variable: usize, to: Address| {
                    if registered.has(Address(variable)) {
                        return;
                    }
                    *wanted += 1;
                    if found.len() < found.capacity() {
                        found.push((Address(variable), to))
                    } else {
                        visit(Address(variable), to)
                    }
                };
                around(
                    area.clone(),
                    excluded.range(..area.end).map(|(&start, &end)| start..end),
                    &mut |part| {
                        around(part, solid.covers().filter_map(|cover| cover.long_stretch()), &mut |part| {
                            // SAFETY: a module stays loaded during its visit, and a thread's end waits for the restart.
                            words += unsafe { for_each_word(part, &area, target_of, &mut note) }
                        });
                    },
                );
            });
            if found.len() != first {
                self.roots.scan_loose_ranges(area, &mut Suspects(&mut found[first..]));
            }
        });
        if found.iter().any(|note| !note.1.is_null()) {
            found.sort_unstable();
            self.hooks.for_each(|hooks| hooks.scan_roots(&mut Suspects(found)));
        }
        found.drain(..).filter(|note| !note.1.is_null()).for_each(|(variable, to)| visit(variable, to));
        words * WORD
    }

    fn for_each_area(&self, visit: &mut dyn FnMut(Range<usize>)) {
        for_each_user(|module| {
            module.data().for_each(|data| around(data, std::iter::once(allocator::reserve()), visit));
            self.world.for_each_thread(|thread| {
                // SAFETY: a thread's end waits for the restart.
                thread
                    .presence
                    .locals
                    .iter()
                    .flat_map(|locals| unsafe { locals.blocks_of(module) })
                    .for_each(&mut *visit);
            });
        });
        self.world
            .for_each_thread(|thread| thread.presence.locals.iter().for_each(|it| visit(it.fixed.clone())));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn holes_may_overlap_each_other_and_the_ends() {
        let mut parts = Vec::new();
        super::around(10..100, [0..5, 8..20, 30..60, 40..50, 90..200, 300..400].into_iter(), &mut |it| {
            parts.push(it)
        });
        assert_eq!(parts, [20..30, 60..90]);
    }
}

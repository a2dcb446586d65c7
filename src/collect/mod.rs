//! A collection, with the threads stopped. `Collection::run` is the whole algorithm, and each line of it is a *stage*:
//!
//! 1. **Condemn.** Each region that is being collected gets a *fate*: its survivors are to be copied, or marked in place.
//!    A plan that *skips* the collection condemns none, and adopts the young regions into generation 2 as they are.
//! 2. **Pin.** What a root points into that cannot be updated is marked, before anything moves.
//! 3. **Roots.** The targets of the exact roots and the strong handles are reached.
//! 4. **Cards.** The slots of older objects that refer to younger ones become tasks.
//! 5. **Trace.** All that has been reached is scanned, which reaches the rest.
//! 6. **Weak.** Ephemerons, weak references and finalization are settled, in the CLR's order.
//! 7. **Sweep.** Regions with no survivors are freed, and the others get their new generations.
//! 8. **Defragment.** A full collection packs the objects of sparse regions into fresh ones. If memory is short, it
//!    then trims the pages behind the last object of each region.
//!
//! A stage is made of bags of tasks for any worker (`work`), and `trace` has what the workers do. Only calls of the host
//! stay with the leader. A `concurrent` cycle marks generation 2 between pauses, and ends in a full collection that goes on
//! from its marks.
//!
//! Nothing here calls malloc or can fail. Where memory runs out, objects stay in place and work is done again.

pub mod concurrent;
mod stages;
#[cfg(test)]
mod tests;
mod trace;
mod work;

use crate::handles::{Handles, Scope};
use crate::host::Stopped;
use crate::object::MIN_OBJECT_SIZE;
use crate::os::{Lock, rank};
use crate::pacing::{Outcome, Plan};
use crate::report::Stage;
use crate::space::{Areas, Generation, HoleLists, Nursery, Promotion, Space};
use concurrent::Marking;
pub use stages::{BITMAP_WORK, adopt_new_objects, sweep_lazily};
use trace::{Crew, Goal, Trace};
pub use trace::{Scene, survivor_of};
pub use work::{Gang, Helpers, Shelves};

/// What the workers of one collection share.
struct Collection<'a> {
    space: &'a Space,
    handles: (&'a Handles, Scope),
    stopped: Stopped<'a>,
    plan: &'a Plan,
    /// The concurrent cycle that this is the last pause of.
    cycle: Option<&'a Marking>,
    nursery: Lock<&'a mut Nursery, { rank::AREAS }>,
    promotion: &'a Promotion,
    pinned_holes: &'a HoleLists,
}

impl<'a> Collection<'a> {
    /// `audit` is called once all that is strongly reachable has been found.
    fn run(&self, crew: &mut Crew<'a, '_>, audit: impl FnOnce()) {
        crew.enter(Stage::Condemn);
        let young = self.condemn(crew);
        crew.leader.tally.work += lookup_work(self.space);
        crew.enter(Stage::Pin);
        self.pin(crew);
        crew.at_host_roots(|crew| crew.leader.tally.work += lookup_work(self.space));
        crew.enter(Stage::Roots);
        self.reach_roots(crew);
        crew.leader.tally.outcome.reached_from_roots = crew.leader.tally.reached();
        crew.enter(Stage::Cards);
        self.gather_cards(crew);
        crew.enter(Stage::Trace);
        crew.trace();
        crew.enter(Stage::Weak);
        self.settle_weak(crew, audit);
        crew.enter(Stage::Sweep);
        self.sweep(crew, young);
        if self.plan.is_full() {
            crew.enter(Stage::Defragment);
            self.defragment(crew);
            self.trim(crew);
            crew.enter(Stage::Sweep);
            self.list_holes(crew);
        }
        self.relist_handles(crew);
    }
}

/// The work of stepping over objects since this was last asked. It reads the head of each.
fn lookup_work(space: &Space) -> usize {
    space.take_indexed_count() * MIN_OBJECT_SIZE
}

/// Carries out `plan`. A `cycle` must be one that the plan finishes.
pub fn collect(
    Scene { space, handles, scanner, helpers, meter }: Scene,
    plan: &Plan,
    areas: &mut Areas,
    shelves: &mut Shelves,
    cycle: Option<&Marking>,
    audit: impl FnOnce(),
) -> Outcome {
    let Areas { nursery, promotion, pinned_holes, pinned, unswept } = areas;
    let recycled = std::mem::take(nursery).recycled;
    if plan.condemned != Generation::NURSERY {
        promotion.forget(Generation::SURVIVOR);
    }
    if plan.is_full() {
        // The holes are about to change, so survivors go to fresh regions.
        promotion.forget(Generation::OLD);
        (*pinned_holes, *pinned) = Default::default();
    }
    // What the verifier or a walk of the heap has indexed is no work of this collection.
    space.take_indexed_count();

    let (stopped, scope) = (scanner.stopped, if plan.is_full() { Scope::All } else { Scope::Young });
    let (handles, nursery, goal) = ((handles, scope), Lock::new(nursery), Goal::Collect(promotion));
    let collection = Collection { space, handles, stopped, plan, cycle, nursery, promotion, pinned_holes };
    // The tasks that a cycle has left are simply carried on with.
    let tasks = cycle.map_or(&*shelves, Marking::shelves);
    let trace = Trace::new(space, scanner.traits, tasks, goal, Some(stopped));
    let mut crew = Crew::new(trace, scanner, helpers, plan.help, meter);
    collection.run(&mut crew, audit);
    crew.meter_work(false);
    let ([copied_young, copied_old], outcome) = (crew.leader.tally.copied, crew.leader.tally.outcome);
    drop(crew);
    // SAFETY: the workers, which held all that the shelves gave out, are gone.
    unsafe { shelves.reset() };
    if cycle.is_some() {
        *unswept = space.region_count();
    }
    let survived = outcome.survived + copied_young + copied_old + outcome.adopted;
    Outcome { copied_young, copied_old, survived, recycled, ..outcome }
}

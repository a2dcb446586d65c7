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
//! stay with the leader, unless a type allows otherwise. A `concurrent` cycle collects generation 2 with no full collection: it marks between pauses, and
//! leaves the sweep to the program's threads.
//!
//! Nothing here calls malloc or can fail, whatever the host's callbacks do. Where memory runs out, objects stay in place and work is done again.

pub mod concurrent;
mod stages;
#[cfg(test)]
mod tests;
mod trace;
mod work;

use crate::handles::{HandleKind, Handles, Scope};
use crate::host::{Source, Stopped};
use crate::object::MIN_OBJECT_SIZE;
use crate::os::{Lock, rank};
use crate::pacing::{Outcome, Plan};
use crate::report::Stage;
use crate::space::{Areas, FixedAreas, Generation, Nursery, Promotion, Space};
pub use stages::{BITMAP_WORK, adopt_new_objects, sweep_lazily};
use trace::{Crew, Goal, Tally, Trace};
pub use trace::{Scene, survivor_of};
pub use work::{Gang, Helpers, Shelves};

/// What the workers of one collection share.
struct Collection<'a> {
    space: &'a Space,
    handles: (&'a Handles, Scope),
    stopped: Stopped<'a>,
    plan: &'a Plan,
    nursery: Lock<&'a mut Nursery, { rank::AREAS }>,
    promotion: &'a Promotion,
    fixed: &'a FixedAreas,
}

impl<'a> Collection<'a> {
    fn run(&self, crew: &mut Crew<'a, '_>) {
        crew.enter(Stage::Condemn);
        let young = self.condemn(crew);
        crew.leader.tally.work += lookup_work(self.space);
        crew.enter(Stage::Pin);
        self.pin(crew);
        crew.at_host_roots(|crew| crew.leader.tally.work += lookup_work(self.space));
        crew.enter(Stage::Roots);
        self.reach_roots(crew);
        crew.enter(Stage::Cards);
        self.gather_cards(crew);
        crew.enter(Stage::Trace);
        crew.trace();
        if !self.plan.is_full() {
            crew.weigh(Source::Cards);
        }
        crew.enter(Stage::Weak);
        self.settle_weak(crew);
        crew.enter(Stage::Sweep);
        self.sweep(crew, young);
        if self.plan.is_full() {
            crew.enter(Stage::Defragment);
            self.defragment(crew);
            self.trim(crew);
            crew.enter(Stage::Sweep);
            self.list_holes(crew);
        }
        if self.handles.0.groups_with(HandleKind::IN_USE) != 0 {
            crew.enter(Stage::Weak);
            self.relist_handles(crew);
        }
    }
}

/// The work of stepping over objects since this was last asked. It reads the head of each.
fn lookup_work(space: &Space) -> usize {
    space.take_indexed_count() * MIN_OBJECT_SIZE
}

/// Carries out `plan`.
pub fn collect(scene: Scene, plan: &Plan, areas: &mut Areas, shelves: &mut Shelves) -> Outcome {
    let recycled = std::mem::take(&mut areas.nursery).recycled;
    if plan.condemned != Generation::NURSERY {
        areas.promotion.forget(Generation::SURVIVOR);
    }
    if plan.is_full() {
        areas.forget_old_holes();
    }
    // What the verifier or a walk of the heap has indexed is no work of this collection.
    scene.space.take_indexed_count();
    let scope = if plan.is_full() { Scope::All } else { Scope::Young };
    let Tally { copied: [copied_young, copied_old], outcome, .. } =
        run_stages(scene, (plan, scope), areas, shelves, |collection, crew| collection.run(crew));
    let survived = outcome.survived + copied_young + copied_old + outcome.adopted;
    Outcome { copied_young, copied_old, survived, recycled, ..outcome }
}

/// Empties the candidates of a cycle that has just ended. Returns whether it has emptied any.
fn evacuate(scene: Scene, plan: &Plan, areas: &mut Areas, shelves: &mut Shelves) -> bool {
    let tally = run_stages(scene, (plan, Scope::Pending), areas, shelves, |collection, crew| {
        collection.evacuate(crew)
    });
    tally.outcome.compacted
}

fn run_stages(
    Scene { space, handles, scanner, helpers, meter }: Scene,
    (plan, scope): (&Plan, Scope),
    Areas { nursery, promotion, fixed, .. }: &mut Areas,
    shelves: &mut Shelves,
    stages: impl for<'a> FnOnce(&Collection<'a>, &mut Crew<'a, '_>),
) -> Tally {
    let (stopped, handles, nursery) = (scanner.stopped, (handles, scope), Lock::new(nursery));
    let collection = Collection { space, handles, stopped, plan, nursery, promotion, fixed };
    let trace = Trace::new(space, scanner.traits, shelves, Goal::Collect(promotion), Some(stopped));
    let mut crew = Crew::new(trace, scanner, helpers, plan.help, meter);
    stages(&collection, &mut crew);
    crew.meter_work(false);
    let tally = crew.leader.tally;
    drop(crew);
    // SAFETY: the workers, which held all that the shelves gave out, are gone.
    unsafe { shelves.reset() };
    tally
}

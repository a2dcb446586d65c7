//! One collection, with the threads stopped: pin, trace, settle what is weak, sweep, and perhaps compact.
//!
//! Nothing here calls malloc or can fail. Where memory runs out, objects stay in place and work is redone.

mod background;
mod compact;
pub mod concurrent;
mod condemn;
mod ephemerons;
mod gang;
mod lifetimes;
mod lookahead;
mod nearby;
mod pool;
mod remembered;
mod survivor;
mod sweep;
mod task;
mod tracer;
mod waiters;
mod work;
mod worker;

use crate::handles::{Handles, Scope};
use crate::host::{RootPass, Scanner, Stage};
use crate::os::{Lock, lock};
use crate::pacing::{Help, Outcome, Plan};
use crate::space::{Areas, RegionList, Space};
pub use background::Background;
use concurrent::Marking;
pub use gang::Gang;
pub use pool::WorkPool;
pub use survivor::survivor_of;
pub use sweep::sweep_lazily;
use tracer::Tracer;
use worker::Common;

/// All that a collection works on. The allocation contexts have been retired.
pub struct Collection<'a> {
    pub space: &'a Space,
    pub handles: &'a Handles,
    pub areas: &'a mut Areas,
    pub pool: &'a WorkPool,
    pub gang: &'a Gang,
    pub scanner: Scanner<'a>,
    pub plan: Plan,
    /// The concurrent cycle that this full collection is the last pause of. It goes on from that cycle's marks.
    pub cycle: Option<&'a Marking>,
}

impl Collection<'_> {
    /// `audit` is called once all that is strongly reachable has been found.
    pub fn run(mut self, audit: impl FnOnce()) -> Outcome {
        let handles = self.handles;
        handles.begin_pause();
        // What the verifier or a walk of the heap has indexed is no work of this collection.
        self.space.take_indexed_count();
        self.space.spans.phase("condemn");
        let young = self.condemn();
        let mut outcome = self.trace(&young, audit);
        // SAFETY: the tracer, which held all that the pool gave out, is gone.
        unsafe { self.pool.reset() };

        self.space.spans.phase("sweep");
        self.sweep(young, &mut outcome);
        if self.plan.is_full() && self.cycle.is_none() {
            self.space.spans.phase("compact");
            self.compact(&mut outcome);
            self.list_holes();
        }
        handles.relist(if outcome.demoted { Scope::All } else { Scope::Young }, self.space);
        handles.end_pause();
        if self.plan.is_full() {
            handles.trim(self.space);
        }
        outcome
    }

    fn trace(&mut self, condemned_young: &RegionList, audit: impl FnOnce()) -> Outcome {
        let Self { space, handles, pool, scanner, plan, .. } = *self;
        let (host, condemned) = (scanner.host, plan.condemned.number());
        let scope = if plan.is_full() { Scope::All } else { Scope::Young };
        let (young, tally) = (Lock::new(std::mem::take(&mut self.areas.young)), Lock::default());
        let Areas { destinations, old_holes, .. } = &*self.areas;
        let common = Common { space, traits: scanner.traits, pool, destinations, old_holes, young, tally };
        let mut tracer = Tracer::new(&common, scanner);

        space.spans.phase("roots");
        host.stage(Stage::BeforeRoots, condemned);
        host.scan_pins(condemned, &mut |pointer| tracer.pin_at(pointer));
        tracer.pin_handles(handles, scope);
        if plan.in_place || plan.keeps_regions {
            condemn::promote_in_place(condemned_young, space);
        }
        if !plan.is_full() || self.cycle.is_some() {
            let young = condemned_young.iter(space).chain(lock(&common.young).iter(space));
            tracer.gather_dirty_cards(
                space.fate_map().around(young),
                space.is_marking() || self.cycle.is_some(),
            );
        }
        if let Some(cycle) = self.cycle {
            cycle.hand_over(&mut tracer);
        }
        tracer.trace_roots(RootPass::Trace, condemned);
        tracer.trace_strong_handles(handles, scope);
        space.spans.phase("trace");
        if plan.help != Help::None && self.gang.helpers() != 0 {
            tracer.drain_with(self.gang, plan.help == Help::AtOnce);
        }
        tracer.close_with_ephemerons(handles, scope, condemned);
        audit();
        space.spans.phase("weak references");
        tracer.settle_lifetimes(handles, scope, condemned);
        let outcome = tracer.finish();
        self.areas.young = std::mem::take(&mut lock(&common.young));
        outcome
    }
}

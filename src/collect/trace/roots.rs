//! Tracing the host's roots. In a young collection most lead to nothing that is being collected, and are only read.

use super::survivor::least_age_in;
use super::terms::{Any, Mode, Unreached};
use super::worker::Worker;
use crate::handles::{Handle, HandleKind};
use crate::object::{Address, Edge, Form, Lapse, ObjectRef, Runs, Slot, SlotRun, Visitor, WORD};
use crate::space::{Action, Generation, Kind, RegionFlags};

/// The work of being told of a root, and of a run of them.
const ROOT_WORK: usize = 16;
const RUNS_WORK: usize = 32;

impl<'a> Worker<'a> {
    pub fn count_handles(&mut self, visited: usize) {
        self.tally.outcome.handles_visited += visited;
        self.tally.work += visited * size_of::<Handle>();
    }

    /// Does what a cycle can for a handle. Returns whether the handle must be looked at again: its object may yet die,
    /// become old unmarked, or move.
    pub fn settle_handle(&mut self, handle: &Handle) -> bool {
        let (kind, target, secondary) = (handle.kind(), handle.target(), handle.secondary());
        // A dependent with no target is to be cleared.
        let Some(target) = target else { return secondary.is_some() };
        let mut may_die = false;
        match kind {
            HandleKind::Strong | HandleKind::Ready => _ = self.reach(target),
            HandleKind::Pinned => self.pin(target),
            _ => may_die = self.is_unreached(target),
        }
        secondary.into_iter().for_each(|value| self.depend(target, value));
        let is_settled = |object: ObjectRef| self.fates.of(object.address()).is_settled();
        let waits = may_die || !is_settled(target) || !secondary.is_none_or(is_settled);
        self.tally.waiting += usize::from(waits) * size_of::<Handle>();
        waits
    }

    /// Tells whether the trace has anything to do for a slot of that form. It holds copies, which stay in registers.
    #[inline(always)]
    fn sieve(&self, form: Form) -> impl Fn(Slot) -> bool + use<'a> {
        let (fates, encoding, is_cycle) = (self.fates, self.trace.traits.encoding, self.mode == Mode::Cycle);
        // Less the header, an interior pointer lies in its object's region, and so does a reference.
        move |slot| {
            let fate = fates.get(Edge { slot, form }.address(&encoding) - WORD);
            fate.is_some_and(|fate| !fate.is(Action::Stay) || is_cycle)
        }
    }

    #[inline(always)]
    fn matters(&self, edge: Edge) -> bool {
        self.sieve(edge.form)(edge.slot)
    }

    #[inline(never)]
    fn at_root(&mut self, visit: impl FnOnce(&mut Self)) {
        self.is_at_roots = true;
        visit(self);
        self.is_at_roots = false;
    }

    /// Visits those slots of untagged runs that matter. Returns how many.
    #[inline(always)]
    fn sift(&mut self, runs: Runs, form: Form) -> usize {
        let (matters, mut count) = (self.sieve(form), 0);
        // SAFETY: these are the addresses of slots.
        let matters = |address| matters(unsafe { Slot::at(address) });
        let mut visit = |address: Address| {
            count += 1;
            self.visit_slot_of(runs.shape(), address);
        };
        if let Some(value) = runs.shape().value {
            runs.for_each_address(|key| {
                if matters(key) || matters(key.offset(value.offset)) {
                    visit(key);
                }
            });
        } else {
            runs.for_each_address(|address| {
                if matters(address) {
                    visit(address);
                }
            });
        }
        count
    }

    #[inline(never)]
    fn visit_slot_of(&mut self, shape: &SlotRun, address: Address) {
        // SAFETY: it is one of the slots of `Runs` of that shape.
        unsafe { shape.visit_at(address, 1, WORD, self) };
    }

    fn count_roots(&mut self, shape: &SlotRun, count: usize) {
        match shape.value {
            Some(_) => self.tally.outcome.ephemerons_visited += count,
            None => self.tally.outcome.roots_visited += count,
        }
    }
}

impl Visitor for Worker<'_> {
    #[inline(always)]
    fn strong(&mut self, edge: Edge) {
        self.tally.outcome.roots_visited += 1;
        self.tally.work += ROOT_WORK;
        if self.matters(edge) {
            self.at_root(|worker| worker.trace::<Any>(edge, Generation::NURSERY));
        }
    }

    fn inert(&mut self, _slot: Slot) {
        self.tally.outcome.roots_visited += 1;
        self.tally.work += ROOT_WORK;
    }

    fn weak(&mut self, edge: Edge, lapse: Lapse) {
        self.tally.outcome.roots_visited += 1;
        self.tally.work += ROOT_WORK;
        if self.matters(edge) {
            self.at_root(|worker| worker.visit_weak::<Any>(edge, lapse, Generation::NURSERY));
        }
    }

    fn ephemeron(&mut self, key: Edge, value: Edge, lapse: Lapse) {
        self.tally.outcome.ephemerons_visited += 1;
        self.tally.work += 2 * ROOT_WORK;
        self.at_root(|worker| worker.visit_ephemeron::<Any>(key, value, lapse, Generation::NURSERY));
    }

    fn runs(&mut self, runs: Runs) {
        let (shape, form) = (runs.shape(), runs.shape().kind.form);
        let is_sievable =
            |it: SlotRun| it.kind.tag.is_none() && it.kind.form == form && form != Form::Elements;
        self.tally.work += RUNS_WORK;
        if shape.is_strong() && self.trace.unreached != Unreached::Defer {
            // The roots are being gone through again, for the weak ones.
            return;
        } else if runs.slot_count() <= 1 || !shape.columns().all(is_sievable) {
            return runs.visit(self);
        }
        let visited =
            if form == Form::Value { self.sift(runs, Form::Value) } else { self.sift(runs, Form::Plain) };
        self.count_roots(shape, runs.slot_count() - visited);
        self.tally.work += runs.bytes_read();
    }

    fn count_read(&mut self, bytes: usize) {
        self.tally.work += bytes;
    }

    fn pin(&mut self, pointer: Address) {
        self.tally.outcome.roots_visited += 1;
        self.tally.work += ROOT_WORK;
        self.at_root(|worker| worker.pin_at(pointer));
    }

    /// All survivors of the region stay, so the object need not be found.
    fn hold_in_place(&mut self, pointer: Address) {
        self.tally.outcome.roots_visited += 1;
        self.tally.work += ROOT_WORK;
        let region = self.space.region_of(pointer - WORD);
        let fate = region.fate();
        let is_collected = match self.mode {
            Mode::Cycle => fate.generation() == Generation::OLD,
            _ => !fate.is(Action::Stay),
        };
        if is_collected && self.trace.traits.may_move && region.kind() == Kind::Small {
            region.set(RegionFlags::PINNED);
            if fate.is(Action::Copy) || fate.is(Action::CopyUnpinned) {
                region.set_fate(Action::Mark, least_age_in(region));
            }
        }
    }
}

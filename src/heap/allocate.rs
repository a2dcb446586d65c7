//! The allocation slow path. It knows sizes, not types: the caller writes the type before its next safepoint.

use std::sync::atomic::Ordering::Relaxed;

use super::{Heap, Reason, State};
use crate::host::{AllocContext, Host};
use crate::object::{Address, Alignment, Scraps, Span, TypeRef};
use crate::pacing::steps::{
    BYTES_BETWEEN_SAFEPOINTS, MAX_CACHED_GAPS, SWEPT_TOGETHER, next_piece, scraps_to_waste,
};
use crate::pacing::{Remedies, Remedy};
use crate::report::{Error, Result};
use crate::space::{Account, BlankRun, Generation, REGION_SIZE, RegionFlags, shares_region};

#[derive(Clone, Copy)]
pub struct Request {
    /// Whole words, header included.
    pub size: usize,
    pub account: Account,
    /// Otherwise the host relies on no more than the first three words being zero.
    pub zeroed: bool,
    pub has_references: bool,
    pub alignment: Option<Alignment>,
    /// Only for sampling, and only if the host knows it.
    pub ty: Option<TypeRef>,
}

impl Request {
    pub(super) fn takes_piece(&self) -> bool {
        shares_region(self.size) && self.account == Account::Small
    }

    fn is_born_old(&self) -> bool {
        self.account == Account::Pinned || self.account == Account::Large && shares_region(self.size)
    }

    /// The bytes in which it can be placed, wherever they start.
    pub(super) fn room(&self) -> usize {
        self.size + self.slack()
    }

    fn slack(&self) -> usize {
        self.alignment.map_or(0, Alignment::slack)
    }

    fn padding_at(&self, start: Address) -> usize {
        self.alignment.map_or(0, |alignment| alignment.padding_at(start))
    }

    /// Cuts the object's memory out of `room`, which has its slack.
    fn place(&self, mut room: Span) -> Option<Span> {
        room.take(self.padding_at(room.start()))?.into_filler();
        let object = room.take(self.size);
        room.into_filler();
        object
    }
}

/// Memory that has been taken, and is zeroed with no lock held.
enum Grant<'a> {
    Piece { piece: Span, scraps: (Scraps, usize), needs_zeroing: bool },
    Object(Span),
    Run(BlankRun<'a>),
}

enum Refusal {
    OverBudget,
    NoMemory,
}

impl Heap {
    /// Returns the reference of the new object. It may collect.
    pub fn allocate(&self, host: &dyn Host, context: &AllocContext, request: &Request) -> Result<Address> {
        if self.stress != 0 && (self.allocations.fetch_add(1, Relaxed) + 1).is_multiple_of(self.stress) {
            // A host that defers collections defers these too.
            let _ = self.collect_for(host, Reason::Stress, None);
        }
        if request.account == Account::Small && self.find_in_context(context, request.room()) {
            return Ok(self.allocate_in_context(context, request));
        }
        if self.sampler.interval() != 0 {
            return self.allocate_sampling(host, context, request);
        }
        self.allocate_anew(host, context, request)
    }

    /// Whether `size` bytes can be bumped from the context, which may move on to a scrap for that.
    #[inline(always)]
    pub fn find_in_context(&self, context: &AllocContext, size: usize) -> bool {
        size <= context.remaining() || context.has_scraps() && self.hop(context, size)
    }

    #[inline(never)]
    fn hop(&self, context: &AllocContext, size: usize) -> bool {
        context.hop(|scraps| {
            let scrap = self.space.take_scrap(scraps, size, scraps_to_waste(size))?;
            self.prepare_piece(&scrap, self.traits.zeroed_contexts);
            Some(scrap)
        })
    }

    /// Allocates in memory that the context does not have yet.
    #[inline(always)]
    pub(super) fn allocate_anew(
        &self,
        host: &dyn Host,
        context: &AllocContext,
        request: &Request,
    ) -> Result<Address> {
        let grant = match self.draw(context, request) {
            Some(piece) => {
                Grant::Piece { piece, scraps: Default::default(), needs_zeroing: self.traits.zeroed_contexts }
            }
            None => self.obtain(host, context, request)?,
        };
        let span = match grant {
            Grant::Piece { piece, scraps, needs_zeroing } => {
                self.space.fetch_scraps(&scraps.0);
                self.prepare_piece(&piece, needs_zeroing);
                context.fill(piece);
                context.add_scraps(scraps);
                return Ok(self.allocate_in_context(context, request));
            }
            Grant::Object(span) => {
                if request.zeroed {
                    span.zero()
                } else {
                    self.mask_old_bytes(&span);
                    span.zero_head()
                }
                span
            }
            Grant::Run(run) => {
                self.prepare_run(host, &run, request.zeroed);
                self.admit_run(run, request)
            }
        };
        if request.is_born_old() && request.has_references {
            // This is the barrier for its first stores.
            self.space.note_change(span.start()..span.end());
        }
        let counter =
            if request.account == Account::Small { &context.small_bytes } else { &context.other_bytes };
        counter.update(|bytes| bytes + request.size as i64);
        Ok(span.object_address())
    }

    #[inline(always)]
    fn prepare_piece(&self, piece: &Span, needs_zeroing: bool) {
        if needs_zeroing { piece.zero() } else { self.mask_old_bytes(piece) }
    }

    /// The verifier would take what an uninitialized array has inherited for references.
    fn mask_old_bytes(&self, span: &Span) {
        if self.verifies {
            span.poison();
        }
    }

    fn allocate_in_context(&self, context: &AllocContext, request: &Request) -> Address {
        let mut span = context.bump(request.room()).expect("the context has room");
        if request.alignment.is_some() {
            self.space.note_aligned_object();
            span = request.place(span).expect("the room has slack");
            context.count_padding(request.slack());
        }
        if request.zeroed && !self.traits.zeroed_contexts {
            span.zero();
        }
        span.object_address()
    }

    /// Takes memory, with ever more thorough collections until there is some.
    fn obtain(&self, host: &dyn Host, context: &AllocContext, request: &Request) -> Result<Grant<'_>> {
        let mut within_budget = true;
        let (mut remedies, mut has_tended, mut has_paid) = (Remedies::default(), false, false);
        loop {
            let seen = Some(self.statistics.collections(0));
            let mut state = self.state();
            if self.watch_allocation(&mut state, host, request.size)
                && !std::mem::replace(&mut has_tended, true)
            {
                drop(state);
                self.tend(host);
                continue;
            }
            if state.cycle.is_under_way() && !std::mem::replace(&mut has_paid, true) {
                drop(state);
                let last_piece = if request.takes_piece() { context.piece_size() } else { 0 };
                self.pay_for_cycle(host, request.size.max(last_piece));
                continue;
            }
            let attempt = self.try_obtain(&mut state, context, request, within_budget);
            if matches!(attempt, Err(Refusal::NoMemory)) && state.cycle.is_sweeping() {
                self.sweep_aside(state, host, SWEPT_TOGETHER);
                host.blocking(&mut || {});
                continue;
            }
            let callback_is_due = state.no_gc.take_news();
            if matches!(attempt, Ok(Grant::Piece { .. }))
                && !state.areas.nursery.has_gaps(&state.areas.promotion.old_holes)
            {
                self.open_tap(&mut state);
            }
            let attempt = attempt.map_err(|refusal| self.remedy_for(refusal, &state, request, &mut remedies));
            drop(state);
            if callback_is_due {
                host.finalizers_ready();
            }
            let remedy = match attempt {
                Ok(grant) => return Ok(grant),
                Err(remedy) => remedy.ok_or_else(|| self.no_memory(request, None))?,
            };
            within_budget = false;
            let result = match remedy {
                Remedy::Collect(reason) => {
                    self.collect_for(host, reason, seen.filter(|_| reason != Reason::LastResort))
                }
                Remedy::FinishMarking => self.finish_marking(host),
            };
            match result {
                // Over budget, a host that will not have a collection now gets a bigger heap instead.
                Err(veto) if remedy != Remedy::Collect(Reason::Budget) => {
                    return Err(self.no_memory(request, Some(veto)));
                }
                _ if self.state().policy.thrashing.take() => {
                    let why = Error::out_of_memory("full collections keep freeing next to nothing");
                    return Err(self.no_memory(request, Some(why)));
                }
                _ => {}
            }
        }
    }

    fn remedy_for(
        &self,
        refusal: Refusal,
        state: &State,
        request: &Request,
        remedies: &mut Remedies,
    ) -> Option<Remedy> {
        match refusal {
            Refusal::OverBudget => Some(Remedy::Collect(Reason::Budget)),
            Refusal::NoMemory if self.can_never_hold(request.size, request.account) => None,
            Refusal::NoMemory => {
                let (policy, figures) = (&state.policy, self.figures(state));
                let can_pack = remedies.can_pack_more(self.space.free_addresses(), figures.usage[2].used);
                // Other threads may have taken what the last collection freed.
                let (cycles, is_hopeful) = (self.statistics.cycles(), can_pack || policy.budget.spent != 0);
                remedies.next(policy.first_remedy(&figures), cycles, figures.cycle.is_marking(), is_hopeful)
            }
        }
    }

    fn try_obtain(
        &self,
        state: &mut State,
        context: &AllocContext,
        request: &Request,
        within_budget: bool,
    ) -> std::result::Result<Grant<'_>, Refusal> {
        let is_small = shares_region(request.size);
        let needs_zeroing = self.traits.zeroed_contexts
            || state.areas.nursery.inherited() + state.areas.nursery.recycled.holes > MAX_CACHED_GAPS;
        let wanted = self.next_piece_size(context, needs_zeroing).min(self.sampler.piece_limit(context));
        let wanted =
            wanted.min(state.cycle.piece_limit(self.spent_with_outside(state), state.policy.budget.limit));
        // An object that is too big for the next scraps goes elsewhere by itself.
        let (is_alone, takes_scraps) = (context.has_scraps(), !self.counts_each_piece(state));
        if request.takes_piece() && !is_alone {
            self.retire(state, context);
        }
        if self.can_never_hold(request.size, request.account) {
            return Err(Refusal::NoMemory);
        }
        let is_promised = state.no_gc.admits(request.size, request.account, self.statistics.settled_bytes());
        let is_spent = !state.policy.budget.allows(request.size, self.pressure.budget_used())
            || state.policy.has_enough_residents(state.areas.nursery.recycled.residents);
        if within_budget && !is_promised && is_spent {
            return Err(Refusal::OverBudget);
        }
        let (space, areas, room) = (&self.space, &mut state.areas, request.room());
        let grant = match request.account {
            Account::Small if is_small && is_alone => self.take_alone(state, request).map(Grant::Object),
            Account::Small if is_small => {
                let piece =
                    areas.nursery.take((room, wanted), takes_scraps, &areas.promotion.old_holes, space);
                piece.map(|(piece, scraps)| Grant::Piece { piece, scraps, needs_zeroing })
            }
            _ if is_small => self.take_fixed(state, request).map(Grant::Object),
            _ => space
                .take_run(request.padding_at(space.base()), request.size, request.account)
                .map(Grant::Run),
        };
        let grant = grant.ok_or(Refusal::NoMemory)?;
        let size = if let Grant::Piece { piece, scraps, .. } = &grant {
            piece.size() + scraps.1
        } else {
            request.size
        };
        let spent_as = match grant {
            _ if request.is_born_old() => Account::Pinned,
            Grant::Run(_) => Account::Large,
            _ => Account::Small,
        };
        state.policy.budget.spend(size, spent_as);
        match grant {
            Grant::Piece { .. } => self.statistics.count_piece(size),
            _ => self.statistics.count_object(size, request.takes_piece()),
        }
        if request.is_born_old() || state.policy.is_skipping() {
            self.notifier.observe(state.policy.old_percent_left());
        }
        Ok(grant)
    }

    pub(super) fn next_piece_size(&self, context: &AllocContext, is_zeroed: bool) -> usize {
        // Under stress no allocation may bypass the slow path.
        if self.stress != 0 { 0 } else { next_piece(context.piece_size(), is_zeroed) }
    }

    fn take_alone(&self, state: &mut State, request: &Request) -> Option<Span> {
        let (areas, room) = (&mut state.areas, request.room());
        if request.alignment.is_some() {
            self.space.note_aligned_object();
        }
        request.place(areas.nursery.take((room, room), false, &areas.promotion.old_holes, &self.space)?.0)
    }

    fn take_fixed(&self, state: &mut State, request: &Request) -> Option<Span> {
        let room = state.areas.fixed.take(request.account, request.room(), request.slack(), &self.space)?;
        let span = request.place(room)?;
        self.space.live.set_object(span.object_address(), span.size());
        Some(span)
    }

    /// Pauses pass a blank run by, so they need not wait for a big one.
    fn prepare_run(&self, host: &dyn Host, run: &BlankRun, zeroed: bool) {
        let mut prepare = || if zeroed { run.zero() } else { self.mask_old_bytes(run.object()) };
        if run.object().size() > BYTES_BETWEEN_SAFEPOINTS {
            host.blocking(&mut prepare)
        } else {
            prepare()
        }
        run.object().zero_head();
    }

    /// Big objects are born young, so that a short-lived buffer dies in a young collection.
    fn admit_run(&self, run: BlankRun, request: &Request) -> Span {
        let generation = if request.is_born_old() { Generation::OLD } else { Generation::NURSERY };
        let mut state = self.state();
        let (run, object) = run.enter_service(generation);
        if request.has_references {
            run.set(RegionFlags::REFERENCES);
            state.policy.budget.references += request.size;
        }
        if generation == Generation::OLD {
            run.trim_run();
        }
        state.watch_filling(run);
        object
    }

    /// Takes back what a running thread's context has not used, as when the thread ends.
    pub fn retire_context(&self, context: &AllocContext) {
        self.retire(&mut self.state(), context);
    }

    pub(super) fn retire(&self, state: &mut State, context: &AllocContext) {
        let empty = context.remaining() + context.padding();
        self.statistics.count_retired(context.piece_size(), empty);
        // The policy prices each way by the bytes of objects, so holes that were too small are no part of a budget.
        state.policy.budget.refund(empty);
        self.space.give_up_scraps(context.take_scraps());
        if let Some(unused) = context.drain() {
            state.areas.nursery.give_back(unused);
        }
    }

    fn no_memory(&self, request: &Request, veto: Option<Error>) -> Error {
        let (ledger, size) = (&self.space.ledger, request.size);
        let own_limit = ledger.account_limit(request.account);
        let cause = match (
            own_limit.filter(|_| ledger.room_in(request.account) < size.max(REGION_SIZE)),
            ledger.limit(),
        ) {
            (Some(limit), _) => {
                let key = request.account.name();
                format!(
                    "GCHeapHardLimit{key} is {limit} bytes, and {} are in use",
                    ledger.occupied_by(request.account)
                )
            }
            (None, Some(limit)) => {
                format!("GCHeapHardLimit is {limit} bytes, and {} are committed", ledger.committed())
            }
            (None, None) => format!(
                "the OS refused memory, or GCRegionRange, which is {} bytes, has no room; {} are committed",
                self.space.size(),
                ledger.committed()
            ),
        };
        let veto = veto.map(|why| format!("; {why}")).unwrap_or_default();
        Error::out_of_memory(format!("there is no memory for an object of {size} bytes: {cause}{veto}"))
    }
}

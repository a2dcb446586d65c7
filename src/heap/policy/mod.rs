//! The budgets: what may be allocated before the next collection, and what each collection teaches of that.

mod plan;

use std::time::{Duration, Instant};

use super::load::LoadGauge;
use super::{CollectMode, CollectionInfo, LatencyMode, LohCompaction, Reason};
use crate::config::Settings;
use crate::host::Traits;
use crate::pacing::{
    CycleStep, NurseryPacer, OldPacer, OldVerdict, Outcome, PausePacer, Plan, Quiet, Retention, Room,
};
use crate::space::{Account, Generation, REGION_SIZE, Space};

/// A heap is thrashing when this many full collections in a row each came after less than this part of it was
/// allocated, and left less than that free.
const MAX_FUTILE_COLLECTIONS: u32 = 4;
const FUTILE_PART: usize = 16;
const MIN_SHORTFALL: usize = 1 << 20;
/// A greater budget was set by hand, and may never be spent.
const MAX_WARMED: usize = 32 << 20;
/// A host without barriers pays for a full collection each time, so it gets at least this between them.
const MIN_BUDGET_WITHOUT_BARRIERS: usize = 2 << 20;

pub(super) struct Policy {
    pub latency: LatencyMode,
    pub loh_compaction: LohCompaction,
    pub gauge: LoadGauge,
    pub quiet: Quiet,
    /// How much generation 2 may grow when nothing else has a say, as a share of what was live.
    growth_percent: usize,
    retains_memory: bool,
    /// The verifier sees a missing barrier only in an old object, and without moving few would become old.
    ages_at_once: bool,
    is_concurrent: bool,
    counts_time: bool,
    eager_threads: bool,
    /// With threads that were asked for, the checking modes test the parallel paths in every collection.
    always_shares: bool,
    pause: PausePacer,
    /// Those of the last young collection.
    last_work: usize,
    last_copied: usize,
    /// What the last collection read of global variables and fibers.
    last_scanned: usize,
    budget_is_bounded: bool,
    /// The part of `spent` that went to large objects, and what share of the last budget did, in percent.
    spent_on_large: usize,
    large_percent: usize,
    /// Another full collection may close holes: the last did not know of them, or was a cycle that closed some.
    defragments: bool,
    born: Instant,
    nursery: NurseryPacer,
    old: OldPacer,
    retention: Retention,
    traits: Traits,
    /// What may be allocated before the next collection, and what has been.
    budget: usize,
    spent: usize,
    /// The bytes in generation 2 and in the large and pinned heaps, less the large objects born since the
    /// last collection.
    old_size: usize,
    verdict: OldVerdict,
    /// The gaps between pins in generation 2 that promotion has yet to fill.
    surplus_gaps: usize,
    spent_since_full: usize,
    futile_collections: u32,
}

impl Policy {
    pub fn new(settings: &Settings, space: &Space, traits: Traits, born: Instant) -> Self {
        let growth_percent = 100 - 10 * settings.conserve_memory;
        let mut policy = Self {
            latency: if settings.concurrent { LatencyMode::Interactive } else { LatencyMode::Batch },
            loh_compaction: LohCompaction::Default,
            gauge: LoadGauge::new(settings, space),
            quiet: Quiet::default(),
            growth_percent,
            retains_memory: settings.retain_vm,
            ages_at_once: settings.heap_verify && !traits.may_move,
            is_concurrent: settings.concurrent,
            counts_time: settings.counts_time,
            eager_threads: settings.eager_threads,
            always_shares: settings.eager_threads && (settings.heap_verify || settings.stress != 0),
            pause: PausePacer::new(Duration::from_millis(settings.pause_goal_ms as u64)),
            last_work: 0,
            last_copied: 0,
            last_scanned: 0,
            budget_is_bounded: settings.bounds_gen0,
            spent_on_large: 0,
            large_percent: 0,
            born,
            defragments: true,
            nursery: NurseryPacer::new(settings.gen0_size, settings.gen0_max_budget),
            old: OldPacer::new(growth_percent, space.headroom()),
            retention: Retention::default(),
            traits,
            budget: 0,
            spent: 0,
            old_size: 0,
            verdict: OldVerdict::Wait,
            surplus_gaps: 0,
            spent_since_full: 0,
            futile_collections: 0,
        };
        policy.set_budget(space);
        policy
    }

    /// The first allocation after a collection is allowed whatever its size. Outside memory has used `pressure`
    /// of the budget.
    pub fn allows(&self, size: usize, pressure: usize) -> bool {
        let size = if self.spent == 0 { 1 } else { size };
        self.spent + size + pressure <= self.budget
    }

    /// The young budget and the old one.
    pub fn budgets(&self) -> (usize, usize) {
        (self.budget, self.old.budget())
    }

    pub fn old_percent_left(&self) -> usize {
        self.old.remaining(self.old_size) * 100 / self.old.budget()
    }

    pub fn limits_changed(&mut self, space: &Space) {
        self.old.set_headroom(self.old_size, space.headroom());
        self.set_budget(space);
    }

    pub fn allowance(&self) -> usize {
        self.pause.allowance()
    }

    /// Whether the heap has shown that it is big enough for its page faults to be worth a thread.
    pub fn wants_warmth(&self) -> bool {
        self.last_copied >= MIN_SHORTFALL || self.spent >= 4 * MIN_SHORTFALL
    }

    /// The memory that the next young cycle is likely to need from the OS, if that is worth fetching ahead.
    pub fn shortfall(&self, at_hand: usize, space: &Space) -> Option<usize> {
        // Large objects may never touch most of theirs.
        let needed = self.budget.min(MAX_WARMED) / 100 * (100 - self.large_percent)
            + self.last_copied
            + self.last_copied / 4;
        needed
            .checked_sub(at_hand)
            .filter(|&bytes| bytes >= MIN_SHORTFALL && !self.gauge.read(space).is_high())
    }

    /// How much generation 2 may still grow.
    pub fn old_runway(&self) -> usize {
        self.old.remaining(self.old_size)
    }

    pub fn spent(&self) -> usize {
        self.spent
    }

    pub fn is_worth_idle_time(&self) -> bool {
        let has_cycles = self.is_concurrent
            && matches!(self.latency, LatencyMode::Interactive | LatencyMode::SustainedLowLatency);
        self.is_due(Generation::SURVIVOR) || has_cycles && self.is_due(Generation::OLD)
    }

    pub fn gives_back(&self) -> bool {
        !self.retains_memory
    }

    /// Whether a quiet heap may collect generation 2 to find what to give back.
    pub fn allows_looks(&self) -> bool {
        matches!(self.latency, LatencyMode::Batch | LatencyMode::Interactive)
    }

    pub fn kept_when_quiet(&self) -> usize {
        self.retention.when_asked()
    }

    /// How long a young collection would take now, going by the `last`.
    pub fn likely_pause(&self, last: &CollectionInfo) -> Duration {
        last.pause.mul_f64((self.spent as f64 / last.before[0].used.max(1) as f64).clamp(0.25, 2.0))
    }

    pub fn has_spent(&self) -> bool {
        self.spent != 0
    }

    pub fn spend(&mut self, bytes: isize, account: Account) {
        self.spent = self.spent.saturating_add_signed(bytes);
        if account != Account::Small {
            self.spent_on_large += bytes as usize;
        }
        if account == Account::Pinned {
            self.old_size = self.old_size.saturating_add_signed(bytes);
        }
    }

    /// For when the host would not have a collection.
    pub fn extend_budget(&mut self) {
        self.budget = self.spent + self.nursery.budget();
    }

    /// Says so once, so that a host that drops data gets a fresh chance.
    pub fn is_thrashing(&mut self) -> bool {
        self.futile_collections >= MAX_FUTILE_COLLECTIONS && std::mem::take(&mut self.futile_collections) != 0
    }

    /// Whether an optimized collection of `generation` is worth running.
    pub fn is_due(&self, generation: Generation) -> bool {
        match generation {
            Generation::OLD => self.old.remaining(self.old_size) < self.old.budget() / 3,
            _ => self.spent > self.budget - self.budget / 3,
        }
    }

    /// Sets the next budgets, and returns how much free memory to keep.
    pub fn observe(
        &mut self,
        reason: Reason,
        plan: &Plan,
        outcome: &Outcome,
        (threads, pause): (usize, Duration),
        space: &Space,
    ) -> usize {
        let spent = std::mem::take(&mut self.spent);
        self.large_percent = (std::mem::take(&mut self.spent_on_large) * 100 / spent.max(1)).min(100);
        self.last_scanned = outcome.fixed.scanned_bytes;
        let before = std::mem::replace(&mut self.old_size, space.ledger.old_bytes());
        if plan.cycle == CycleStep::Finish {
            self.defragments |= outcome.compacted;
        } else if plan.is_full() {
            self.defragments = !self.wants_holes_closed(space);
            self.observe_full(before, self.old_size, space);
        } else if reason == Reason::Budget {
            self.pause.observe(
                outcome.work(),
                if self.counts_time { Duration::from_nanos(outcome.work() as u64) } else { pause },
            );
            let room =
                Room { allowance: self.allowance(), goal: self.pause.goal(), warm: space.warm_bytes() };
            self.nursery.observe(spent, threads, room, outcome);
        }
        if !plan.is_full() {
            (self.last_work, self.last_copied) = (outcome.work(), outcome.copied());
        }
        let unfilled = if plan.is_full() { 0 } else { self.surplus_gaps.saturating_sub(outcome.copied_old) };
        self.surplus_gaps = unfilled + outcome.surplus_gaps;
        self.spent_since_full += spent;
        if plan.is_full() && matches!(reason, Reason::Budget | Reason::NoRoom | Reason::LastResort) {
            self.judge_gain(reason, space);
        }
        self.set_budget(space);
        if self.compacts_once(plan) {
            self.loh_compaction = LohCompaction::Default;
            return 0;
        }
        let is_loaded = self.gauge.read(space).is_high();
        let copied = outcome.copied();
        match reason {
            Reason::Asked(Generation::OLD, CollectMode::Aggressive) => 0,
            // What is free is about to be used, but a short run would stay charged for all of a warm region.
            Reason::NoGcRegion { .. } if space.ledger.limit().is_some() => 0,
            Reason::NoGcRegion { .. } => usize::MAX,
            _ if self.retains_memory && !is_loaded => usize::MAX,
            Reason::Asked(Generation::OLD, _) => self.retention.when_asked(),
            _ if is_loaded => self.budget + copied,
            _ => {
                let needed = spent.max(self.budget).saturating_add(copied);
                self.retention.after_cycle(self.born.elapsed(), spent, needed, space.warm_bytes())
            }
        }
    }

    fn judge_gain(&mut self, reason: Reason, space: &Space) {
        let (spent, usage) = (std::mem::take(&mut self.spent_since_full), space.ledger.usage());
        let occupied: usize = usage.iter().map(|usage| usage.occupied).sum();
        let holes = usage[2].fragmentation() + usage[4].fragmentation();
        let holes = if reason == Reason::LastResort { 0 } else { holes };
        let is_futile = spent.max(space.headroom() + holes) < occupied / FUTILE_PART;
        // One that follows another at once is part of the same attempt.
        self.futile_collections = if is_futile { self.futile_collections + u32::from(spent != 0) } else { 0 };
    }

    /// Learns of gaps between pins that a concurrent cycle has left to promotion.
    pub fn count_gaps(&mut self, bytes: usize) {
        self.surplus_gaps += bytes;
    }

    /// Learns what a concurrent cycle has freed. What was `promoted` during it was taken to be alive.
    pub fn observe_sweep(&mut self, promoted: usize, space: &Space) {
        let size = space.ledger.old_bytes();
        let before = std::mem::replace(&mut self.old_size, size);
        self.old.observe_cycle(promoted);
        self.observe_full(before, size - promoted.min(size / 2), space);
    }

    fn observe_full(&mut self, before: usize, live: usize, space: &Space) {
        let headroom = space.headroom() + space.ledger.usage()[2].fragmentation();
        let was_stale = std::mem::replace(&mut self.verdict, OldVerdict::Wait) == OldVerdict::Stale;
        self.old.observe_full(before, live, headroom, was_stale);
        self.quiet.observe_end(self.born.elapsed(), before, live, self.is_mostly_holes(space));
    }

    fn set_budget(&mut self, space: &Space) {
        // However many globals and fibers there are, reading them costs a bounded amount for each byte allocated.
        let least = if self.budget_is_bounded { 0 } else { self.last_scanned / 2 };
        let mut wanted = self.nursery.budget().max(least);
        if !self.traits.barriers {
            let live: usize =
                space.ledger.usage().iter().map(|usage| usage.used).sum::<usize>() + self.last_scanned;
            wanted = wanted.max(live / 100 * self.old.growth_percent()).max(MIN_BUDGET_WITHOUT_BARRIERS);
        }
        // The other half is room to copy into.
        let room = space.headroom().min(space.ledger.room_in(Account::Small));
        self.budget = wanted.min((room / 2).max(4 * REGION_SIZE));
    }
}

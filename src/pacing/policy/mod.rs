//! The policy. `plan` is a pure function of the heap's figures and of what has been learnt, which only `begin` and the
//! `observe` calls change. They also set the course and the budgets.

mod cycles;
mod memory;
mod planning;

use std::time::Duration;

use super::budget::Budget;
use super::course::Course;
use super::forecast::{Forecast, time_of_collection};
use super::market::Market;
use super::old::{OldPacer, OldVerdict};
use super::retention::Retention;
use super::squeeze::Squeeze;
use super::thrashing::Thrashing;
use super::{CycleStep, Figures, LatencyMode, LohCompaction, Plan, Quiet, Reason, Receipt, Rules, Way};
use crate::report::Stage;
use crate::space::{Generation, REGION_SIZE, Reuse};

/// Under a high memory load, generation 2 may grow by no more than this share.
const HIGH_LOAD_THRIFT: f64 = 0.2;
/// In bytes: with less room there are no helpers, which each fill regions of their own.
const MIN_HEADROOM: usize = 16 << 20;
/// With fewer bytes in holes than this, generation 2 is not worth defragmenting.
const MIN_HOLES: usize = 8 << 20;
/// With fewer than this, it is not collected just for that.
const MIN_URGENT_HOLES: usize = 16 << 20;
/// So many regions may stay sparse around pins before new objects go there, which slows them and their collections.
const SPARED_REGIONS: usize = 32;
/// With a smaller share of survivors, most regions have none.
const RARE_SURVIVAL: f64 = 1.0 / 64.0;
/// What is kept only for finalizers, and what the handle table has grown by, take up to this part of the room.
const OVERHEAD_PART: usize = 2;
/// In bytes: even at a limit, a smaller budget would go into the ends of the threads' pieces.
const LEAST_BUDGET: usize = 4 * REGION_SIZE;

pub struct Policy {
    pub latency: LatencyMode,
    pub loh_compaction: LohCompaction,
    pub budget: Budget,
    pub quiet: Quiet,
    pub thrashing: Thrashing,
    rules: Rules,
    forecast: Forecast,
    course: Course,
    reuse: Reuse,
    old: OldPacer,
    /// The bytes of old objects after the last collection or sweep.
    old_size: usize,
    /// What the last full collection kept only for finalizers. Room for that would only fill with more of it.
    resurrected: usize,
    /// The bytes of handles that it left.
    handles: usize,
    /// Its work for each byte of small objects that it found alive. Leaves take little.
    density: f64,
    /// Why the collection of generation 2 that is under way was started.
    verdict: OldVerdict,
    /// Another full collection may close holes: the last did not know of them, or was a cycle that closed some.
    defragments: bool,
    squeeze: Squeeze,
    retention: Retention,
    /// The bytes of work that helpers could have shared in the last young collection, those that it copied, and the share of its budget that went to
    /// small objects.
    last_work: usize,
    last_copied: usize,
    last_small: f64,
    /// The share of it that became old.
    last_promoted: f64,
    /// It left more in place than it moved. Promotion then fills few holes, and a fresh region would soon be pinned too.
    is_mostly_pinned: bool,
    /// The big objects with references that have become old unseen since the last full collection.
    unscanned: usize,
    /// The nanoseconds of the young collections that have stood in for the next.
    young_remedies: f64,
}

impl Policy {
    pub fn new(rules: Rules, figures: &Figures) -> Self {
        let mut policy = Self {
            latency: if rules.is_concurrent { LatencyMode::Interactive } else { LatencyMode::Batch },
            loh_compaction: LohCompaction::Default,
            budget: Budget::default(),
            quiet: Quiet::default(),
            thrashing: Thrashing::default(),
            rules,
            forecast: Forecast::new(),
            course: Course::new(),
            reuse: Reuse::None,
            old: OldPacer::new(figures.headroom, rules.workers > 1),
            old_size: 0,
            resurrected: 0,
            handles: 0,
            density: 0.0,
            verdict: OldVerdict::Wait,
            defragments: true,
            squeeze: Squeeze::default(),
            retention: Retention::default(),
            last_work: 0,
            last_copied: 0,
            last_small: 1.0,
            last_promoted: 0.0,
            is_mostly_pinned: false,
            unscanned: 0,
            young_remedies: 0.0,
        };
        policy.set_course(figures);
        policy
    }

    /// Learns that a plan which was made from these `figures` is being carried out.
    pub fn begin(&mut self, plan: &Plan, figures: &Figures) {
        self.old.count_allocation(self.budget.spent);
        self.budget.outside = Budget::share_of_outside(&figures.external, self.budget.limit);
        // A collection that is skipped for its cards or handles tells nothing, so the budget would stay too big for good.
        if !self.is_skipping() && plan.way == Way::Skip && figures.remembered > self.most_remembered() {
            self.course.doubt();
        }
        let starts_cycle = plan.begins_cycle();
        if starts_cycle || plan.is_blocking() {
            self.verdict = plan.verdict;
            self.quiet.observe_start(figures.now);
        }
        if starts_cycle {
            self.old.begin_cycle(self.old_size_with_outside(figures));
        }
        if starts_cycle && plan.verdict != OldVerdict::Wait {
            self.defragments = !self.wants_holes_closed(figures);
        }
    }

    /// Learns from that collection, and sets the next budgets. Returns how many bytes of free memory to keep.
    pub fn observe(&mut self, reason: Reason, plan: &Plan, receipt: &Receipt, figures: &Figures) -> usize {
        let (Budget { spent, large, pinned, outside, references, .. }, outcome) =
            (std::mem::take(&mut self.budget), &receipt.outcome);
        self.forecast.observe_marking(plan, receipt, &self.rules);
        if reason == Reason::Budget && spent != 0 {
            let fills_holes = self.reuse == Reuse::All;
            let was_telling = self.forecast.observe_period(
                plan,
                receipt,
                &self.rules,
                (spent + outside, pinned),
                fills_holes,
            );
            self.course.advance(spent + outside, was_telling);
        }
        // A host asks for one when a phase has ended, such as loading its data.
        if matches!(reason, Reason::Asked(Generation::OLD, _)) {
            self.course.doubt();
        }
        self.squeeze.count_allocation(spent);
        if plan.begins_cycle() {
            self.squeeze.observe_start(reason == Reason::NoRoom, figures.holes());
        }
        self.forecast.count_aged(outcome);
        self.last_small = 1.0 - ((large + pinned) as f64 / spent.max(1) as f64).min(1.0);
        self.last_promoted = ((outcome.promoted() + pinned) as f64 / spent.max(1) as f64).min(1.0);
        self.unscanned += if plan.way == Way::Skip { references } else { 0 };
        if reason == Reason::NoYoungRoom {
            self.young_remedies += time_of_collection(receipt, &self.rules);
        }
        if plan.is_full() {
            self.resurrected = outcome.resurrected;
            let traced = [Stage::Pin, Stage::Roots, Stage::Trace, Stage::Weak]
                .map(|it| receipt.stages[it].work as f64);
            let work = if plan.is_blocking() { traced.iter().sum() } else { outcome.work_once as f64 };
            self.density = work / outcome.survived.min(figures.usage[2].used).max(1) as f64;
        } else {
            let cost = receipt.stages.total();
            (self.last_work, self.last_copied) = (cost.work - cost.serial_work, outcome.copied());
            self.is_mostly_pinned = self.rules.may_move && outcome.kept() > outcome.copied();
        }

        let before = std::mem::replace(&mut self.old_size, figures.old_size());
        if plan.cycle == CycleStep::End {
            self.defragments |= outcome.compacted;
        } else if plan.is_full() {
            self.defragments = !self.wants_holes_closed(figures);
            let unseen = if plan.way.copies() { pinned } else { spent };
            self.observe_full(before + unseen, self.old_size, figures);
        }
        self.thrashing.observe(reason, plan.is_blocking(), spent, figures);
        self.set_course(figures);
        self.memory_to_keep(reason, plan, spent, outcome.copied(), figures)
    }

    /// Learns what a concurrent cycle has freed. What generation 2 has `grown` by during it counts against the next room.
    pub fn observe_sweep(&mut self, grown: usize, figures: &Figures) {
        let before = std::mem::replace(&mut self.old_size, figures.old_size());
        self.budget.pinned = 0;
        self.old.observe_cycle(grown);
        self.observe_full(before, self.old_size - grown.min(self.old_size / 2), figures);
    }

    fn observe_full(&mut self, before: usize, live: usize, figures: &Figures) {
        let verdict = std::mem::replace(&mut self.verdict, OldVerdict::Wait);
        (self.unscanned, self.young_remedies, self.handles) = (0, 0.0, figures.handles);
        let headroom = figures.headroom + figures.holes() + (self.old_size - live);
        self.old.observe_full(before, live, headroom, verdict);
        self.quiet.observe_end(figures.now, before, live, self.is_mostly_holes(figures));
    }

    pub fn limits_changed(&mut self, figures: &Figures) {
        self.old.set_headroom(self.old_size, figures.headroom);
        self.set_course(figures);
    }

    fn set_course(&mut self, figures: &Figures) {
        let (rules, forecast, ways) = (self.rules, self.forecast, self.ways(figures));
        let market = Market {
            forecast: &forecast,
            rules: &rules,
            live: self.old.live().saturating_sub(self.resurrected) as f64,
            crest: self.old.crest() as f64,
            thrift: self.thrift(figures),
            headroom: self.old.ceiling() as f64,
            holes: figures.holes() as f64,
            budget: self.course.young_budget,
            has_cycles: [Way::Age, Way::Skip].map(|way| self.prefers_cycle(way, figures)),
            skips: false,
        };
        self.course.choose(&market, ways, figures.cycle.is_marking());
        let market = market.on(self.course.chosen.way);
        // Room that was bought for a phase that has ended stays until it is used up.
        let promoted = self.course.chosen.promoted.max(self.old.share_promoted(self.old_size));
        let room = market.room(promoted) as usize;
        let overhead = self.resurrected + figures.handles.saturating_sub(self.handles);
        self.old.set_room(room - overhead.min(room / OVERHEAD_PART));

        let next = self.course.next;
        self.reuse = match () {
            () if rules.may_move && rules.is_stressed || self.promotes_for_verifier(figures) => Reuse::None,
            () if self.is_mostly_pinned && figures.around_pins > SPARED_REGIONS * REGION_SIZE => Reuse::All,
            () if next.way.copies() && (rules.may_move || self.needs_no_holes(figures)) => {
                Reuse::AroundPins(SPARED_REGIONS)
            }
            () => Reuse::All,
        };
        let wanted = match next.way {
            Way::Skip if !rules.barriers => self.old.budget().max(rules.fixed_budget.unwrap_or(0)),
            Way::Skip if !market.is_concurrent() => {
                self.old.remaining(self.old_size).max(LEAST_BUDGET).min(rules.max_budget)
            }
            _ => next.budget as usize,
        };
        let free = figures.headroom.min(figures.small_headroom);
        // The other half is room to copy into.
        let affordable = if self.reuse == Reuse::All { free + figures.holes() } else { free / 2 };
        self.budget.limit = wanted.min(affordable.max(LEAST_BUDGET));
        self.bound_small_objects();
    }

    /// Those that the rules and the latency mode leave.
    fn ways(&self, figures: &Figures) -> impl Iterator<Item = Way> + Clone + use<> {
        let (rules, is_relaxed) = (self.rules, self.latency.is_relaxed());
        // Generation 1 takes fresh regions, which still more pins may keep for good. The other ways fill those.
        let may_age = !rules.may_move
            || figures.around_pins <= self.old.budget().max(MIN_HOLES) + self.course.young_budget as usize;
        [Way::Age, Way::Promote, Way::InPlace, Way::Skip].into_iter().filter(move |way| match way {
            Way::Skip => !rules.barriers || is_relaxed && rules.fixed_budget.is_none(),
            Way::Promote => rules.barriers && rules.may_move,
            Way::Age => rules.barriers && may_age,
            Way::InPlace => rules.barriers,
        })
    }

    /// Whether a heap that never moves can spare its collections the residents: little survives, and it has not so
    /// many holes that fresh regions would be a waste.
    fn needs_no_holes(&self, figures: &Figures) -> bool {
        let budget = self.course.next.budget;
        self.forecast.passing() + self.forecast.lasting() * budget < RARE_SURVIVAL * budget
            && figures.holes() <= self.old.budget() + self.old.live() / 2
    }

    /// The share of its usual room that generation 2 gets.
    fn thrift(&self, figures: &Figures) -> f64 {
        match self.latency {
            _ if figures.is_loaded => self.rules.thrift.min(HIGH_LOAD_THRIFT),
            LatencyMode::Batch if self.rules.is_concurrent => 2.0 * self.rules.thrift,
            _ => self.rules.thrift,
        }
    }

    /// The verifier sees a missing barrier only in an old object, and without moving few would become old.
    fn promotes_for_verifier(&self, figures: &Figures) -> bool {
        self.rules.verifies && !self.rules.may_move && figures.holes() < MIN_HOLES.min(figures.headroom / 8)
    }

    fn is_mostly_holes(&self, figures: &Figures) -> bool {
        figures.holes() > figures.usage[2].used.max(MIN_URGENT_HOLES) && self.rules.may_move
    }

    fn wants_holes_closed(&self, figures: &Figures) -> bool {
        self.is_mostly_holes(figures) && self.latency == LatencyMode::Interactive
    }

    /// The bytes that count against the room of generation 2.
    fn old_size_now(&self) -> usize {
        self.old_size + if self.is_skipping() { self.budget.spent } else { self.budget.pinned }
    }

    /// Whether all that is allocated now counts as old.
    pub fn is_skipping(&self) -> bool {
        self.course.next.way == Way::Skip
    }

    /// Which holes new objects are to fill until the next collection.
    pub fn reuse(&self) -> Reuse {
        self.reuse
    }

    /// The bytes by which generation 2 may grow between two collections, and how many of them are left.
    pub fn old_budget(&self) -> usize {
        self.old.budget()
    }

    pub fn old_runway(&self) -> usize {
        self.old.remaining(self.old_size_now())
    }

    pub fn old_percent_left(&self) -> usize {
        (self.old_runway() as u64 * 100 / self.old.budget() as u64) as usize
    }

    /// For when the host would not have a collection.
    pub fn extend_budget(&mut self) {
        self.budget.limit = self.budget.spent + self.course.young_budget as usize;
        self.budget.small_limit = usize::MAX;
    }

    /// Whether two thirds of the budget of `generation` are spent, which makes an optional collection worth running.
    pub fn is_due(&self, generation: Generation) -> bool {
        match generation {
            Generation::OLD => self.old_runway() < self.old.budget() / 3,
            _ => self.budget.spent > self.budget.limit - self.budget.limit / 3,
        }
    }

    pub fn is_worth_idle_time(&self) -> bool {
        let has_cycles = self.rules.is_concurrent
            && matches!(self.latency, LatencyMode::Interactive | LatencyMode::SustainedLowLatency);
        self.is_due(Generation::SURVIVOR) || has_cycles && self.is_due(Generation::OLD)
    }

    /// Whether a quiet heap may collect generation 2 to find what to give back.
    pub fn allows_looks(&self) -> bool {
        self.latency.is_relaxed()
    }

    /// How long a young collection would take now, if the last took `pause` for `size` bytes. Not all of that scales.
    pub fn likely_pause(&self, pause: Duration, size: usize) -> Duration {
        pause.mul_f64((self.budget.spent as f64 / size.max(1) as f64).clamp(0.25, 2.0))
    }
}

//! What the program is likely to do next, and what the collector's work costs on this machine.
//!
//! Survivors are of two kinds. The *passing* are caught in mid-life and are dead by the next collection, so there are as many
//! whatever the budget. The *lasting* grow with it. Only a collection that ages its survivors can tell them apart.

use super::price::{Median, Price};
use super::{Outcome, Plan, Receipt, Rules, Way};
use crate::report::{Cost, Stage};
use crate::space::PLACE_SIZE;

// In nanoseconds a byte. They start at what a server of today takes, and stay between a fast one's and an emulator's.
const COPIED: Price = Price::new(1.0, (0.05, 4.0), 1 << 20);
const KEPT: Price = Price::new(0.6, (0.01, 4.0), 1 << 20);
const MARKED: Price = Price::new(0.25, (0.01, 4.0), 1 << 20);
const CARDED: Price = Price::new(0.3, (0.02, 2.0), 1 << 20);
const ADOPTED: Price = Price::new(0.2, (0.01, 4.0), 1 << 20);
/// Nothing is made faster than a cache is filled. A slow program may be asleep, which must not make the collector's time look cheap.
/// It is followed slowly, through the page faults of a growing heap.
const PROGRAM: Price = Price::new(0.4, (0.02, 1.0), 32 << 20);

/// In nanoseconds: what a pause costs around its stages, with the caches that it disturbs.
const UNMETERED: f64 = 4e3;
// In nanoseconds, for counted time: each further thread in a pause, and a byte of work in and outside a copying trace.
const COUNTED_THREAD: f64 = 10e3;
const COUNTED_TRACE: f64 = 0.7;
const COUNTED_SCAN: f64 = 0.25;

/// Special types set the price of survivors from this share on. Those that have become so many times as dear are of another kind.
const MANY_SPECIAL: f64 = 0.125;
const OTHER_OBJECTS: f64 = 2.0;
/// The weight of the last collection in each rate.
const RECENCY: f64 = 0.4;
/// In nanoseconds a byte: the most of the roots' time that is put down to the survivors that they refer to.
const MAX_REACHING: f64 = 2.0;
/// And of the time of handles, for each byte allocated, whatever the clock says.
const MAX_HANDLES: f64 = 8.0;

/// The stages that go through the host's roots, which come again with each pause, and through handles and weak slots. Of
/// those, a young collection sees only the new.
const ROOT_STAGES: [Stage; 3] = [Stage::Pin, Stage::Roots, Stage::Weak];
const OTHER_STAGES: [Stage; 4] = [Stage::Condemn, Stage::Cards, Stage::Trace, Stage::Sweep];

#[derive(Clone, Copy, Debug)]
pub(super) struct Forecast {
    /// For each byte that the program allocates, that is copied, that survives in place while young, that is alive in a
    /// full collection, and that a card covers.
    pub program: Price,
    pub copied: Price,
    kept: Price,
    pub marked: Price,
    pub carded: Price,
    /// The share of young survivors that are of special types, and what `traced_if_special` was at the last full collection.
    special: f64,
    traced_when_marked: f64,
    /// The share of what the last full collection found alive that has no slots.
    pub leaves: f64,
    /// For each byte that becomes old untraced.
    pub adopted: Price,
    /// The nanoseconds that a pause takes with no survivor, and the bytes that it reads.
    pub fixed: Median,
    pub roots: usize,
    pub threads: usize,
    /// In bytes for each one allocated: what cards cover, and big or pinned objects that become old.
    pub cards: f64,
    pub big: f64,
    /// The nanoseconds for each byte allocated that go to handles and weak slots.
    pub handles: f64,
    /// Likewise, while new objects fill old holes: what the residents' cards cover, and how many scraps are used.
    pub residents: f64,
    pub scraps: f64,
    /// The bytes that a young collection comes after, those that survive it, and the share of them that survive again.
    allocated: f64,
    survivors: f64,
    lasting_share: f64,
    /// The survivors that the last collection left young.
    aged: usize,
    /// The weight of the next young collection in those rates.
    recency: f64,
    /// The nanoseconds that the markers of the present cycle have taken, and their bytes of work.
    in_cycle: (f64, u64),
}

fn follow(rate: &mut f64, latest: f64, weight: f64) {
    *rate += (latest - *rate) * weight;
}

/// In nanoseconds, without defragmenting and a cycle's slice.
pub(super) fn time_of_collection(receipt: &Receipt, rules: &Rules) -> f64 {
    let clock = Clock { receipt, rules };
    clock.stopping() + ROOT_STAGES.into_iter().chain(OTHER_STAGES).map(|it| clock.of(it)).sum::<f64>()
}

impl Forecast {
    pub fn new() -> Self {
        Self {
            program: PROGRAM,
            copied: COPIED,
            kept: KEPT,
            marked: MARKED,
            carded: CARDED,
            special: 0.0,
            traced_when_marked: 0.0,
            leaves: 0.0,
            adopted: ADOPTED,
            fixed: Median::default(),
            roots: 0,
            threads: 1,
            cards: 0.0,
            big: 0.0,
            handles: 0.0,
            // As if the holes were half of each region, and 1 KB long.
            residents: 1.0,
            scraps: 1e-3,
            allocated: 1.0,
            survivors: 0.0,
            lasting_share: 0.0,
            aged: 0,
            recency: 1.0,
            in_cycle: (0.0, 0),
        }
    }

    /// Until it has been tried, it goes by the price of a copy.
    pub fn kept(&self) -> f64 {
        if self.kept.is_guess() { self.copied.get() * KEPT.get() / COPIED.get() } else { self.kept.get() }
    }

    /// Objects of special types may take as long to mark as they do to trace while young. Plain ones take far less.
    fn traced_if_special(&self, rules: &Rules) -> f64 {
        let traced = if rules.may_move { self.copied.get() } else { self.kept() };
        if self.special >= MANY_SPECIAL { traced } else { 0.0 }
    }

    /// What a byte may take to mark, if no full collection has met objects like those that survive now. Otherwise zero.
    pub fn untried_marking(&self, rules: &Rules) -> f64 {
        let traced = self.traced_if_special(rules);
        if self.marked.is_guess() || traced > OTHER_OBJECTS * self.traced_when_marked { traced } else { 0.0 }
    }

    /// In bytes for each collection.
    pub fn passing(&self) -> f64 {
        self.survivors * (1.0 - self.lasting_share)
    }

    /// In bytes for each one allocated.
    pub fn lasting(&self) -> f64 {
        (self.survivors * self.lasting_share / self.allocated).min(1.0)
    }

    /// Learns from any collection.
    pub fn observe_marking(&mut self, plan: &Plan, receipt: &Receipt, rules: &Rules) {
        let (clock, outcome) = (Clock { receipt, rules }, &receipt.outcome);
        let beside = clock.read(receipt.beside, COUNTED_SCAN) / rules.workers.min(2) as f64;
        self.in_cycle.0 += beside + clock.of(Stage::Cycle);
        self.in_cycle.1 += receipt.beside.work as u64 + receipt.stages[Stage::Cycle].work as u64;
        if !plan.is_blocking() {
            self.adopted.observe(outcome.untraced(), clock.of(Stage::Condemn));
        }
        if plan.is_full() {
            let (time, work) = std::mem::take(&mut self.in_cycle);
            let pause = time_of_collection(receipt, rules) - self.fixed.get();
            // What a cycle has scanned again says nothing of the price.
            let work = work + (receipt.stages.total().work - receipt.stages[Stage::Cycle].work) as u64;
            let once = (outcome.survived as f64 / work as f64).min(1.0);
            let time = if plan.is_blocking() { pause } else { (time + pause) * once };
            self.marked.observe_expecting(self.untried_marking(rules), outcome.survived, time);
            self.leaves = (outcome.leaves as f64 / outcome.survived.max(1) as f64).min(1.0);
            self.traced_when_marked = self.traced_if_special(rules);
        }
    }

    /// Learns about the program from a collection that came when it had `allocated` its budget. `born_old` is the part
    /// that never was young, and `fills_holes` says that the nursery took all holes. Returns whether it has told anything of young objects.
    pub fn observe_period(
        &mut self,
        plan: &Plan,
        receipt: &Receipt,
        rules: &Rules,
        (allocated, born_old): (usize, usize),
        fills_holes: bool,
    ) -> bool {
        let (clock, outcome) = (Clock { receipt, rules }, &receipt.outcome);
        if !rules.counts_time {
            self.program.observe(allocated, receipt.running.as_nanos() as f64);
        }
        self.threads = receipt.threads;
        if fills_holes {
            follow(&mut self.scraps, outcome.recycled.scraps as f64 / allocated as f64, RECENCY);
        }
        // Without barriers no other kind of pause shows it, and there the two need not be told apart.
        if !plan.is_full() || !rules.barriers {
            self.observe_roots(&clock);
        }
        let young = allocated.saturating_sub(outcome.recycled.adopted);
        let is_telling = !plan.is_full() && plan.way != Way::Skip && young > allocated / 2;
        if is_telling {
            self.observe_young(plan, &clock, young as f64, fills_holes);
            follow(
                &mut self.big,
                ((outcome.promoted_runs + born_old) as f64 / young as f64).min(1.0),
                self.recency,
            );
        }
        self.recency = if is_telling { RECENCY } else { 1.0 };
        is_telling
    }

    /// Comes last, after any collection.
    pub fn count_aged(&mut self, outcome: &Outcome) {
        self.aged = outcome.copied_young + outcome.kept_young;
    }

    fn observe_roots(&mut self, clock: &Clock) {
        let (stages, reached) = (&clock.receipt.stages, clock.receipt.outcome.reached_from_roots);
        let all: usize = [Stage::Pin, Stage::Roots].iter().map(|&stage| stages[stage].work).sum();
        let hosts = stages[Stage::Pin].root_work + stages[Stage::Roots].root_work;
        let reached = (reached as f64 * hosts as f64 / all.max(1) as f64) as usize;
        self.roots = stages.total().root_work.saturating_sub(reached + stages[Stage::Cycle].root_work);
        self.fixed.observe(self.roots, clock.stopping() + clock.at_roots().0);
    }

    fn observe_young(&mut self, plan: &Plan, clock: &Clock, allocated: f64, fills_holes: bool) {
        let outcome = &clock.receipt.outcome;
        let survivors = outcome.copied() + outcome.kept();
        let price = if outcome.copied() > outcome.kept() { &mut self.copied } else { &mut self.kept };
        price.observe(survivors, clock.of(Stage::Trace) + clock.reaching());
        follow(&mut self.special, (outcome.special as f64 / survivors.max(1) as f64).min(1.0), self.recency);
        self.carded.observe(outcome.cards * PLACE_SIZE, clock.of(Stage::Cards));

        let (_, handles) = clock.at_roots();
        follow(&mut self.handles, (handles / allocated).min(MAX_HANDLES), self.recency);

        let residents = if fills_holes { outcome.residents } else { 0 };
        follow(
            &mut self.cards,
            (outcome.cards * PLACE_SIZE).saturating_sub(residents) as f64 / allocated,
            self.recency,
        );
        if fills_holes {
            follow(&mut self.residents, residents as f64 / allocated, RECENCY);
        }
        // What has been made old with no second look costs as if it had lasted.
        let unaged = outcome.kept_old.saturating_sub(outcome.lasted);
        let judged = (self.aged + unaged) as f64;
        let again = if plan.way == Way::Age {
            (outcome.copied_old + outcome.lasted) as f64
        } else {
            self.aged as f64 * self.lasting_share
        };
        if plan.way == Way::Age && judged != 0.0 {
            // A few survivors say little of many.
            let weight = judged / (judged + self.passing() / 2.0);
            follow(&mut self.lasting_share, ((again + unaged as f64) / judged).min(1.0), weight);
        }
        let fresh = (survivors as f64 - again).max(0.0);
        follow(&mut self.survivors, fresh, self.recency);
        follow(&mut self.allocated, allocated, self.recency);
    }
}

/// Reads a receipt's times, in nanoseconds.
struct Clock<'a> {
    receipt: &'a Receipt,
    rules: &'a Rules,
}

impl Clock<'_> {
    fn read(&self, cost: Cost, counted: f64) -> f64 {
        if self.rules.counts_time { cost.work as f64 * counted } else { cost.nanoseconds as f64 }
    }

    fn of(&self, stage: Stage) -> f64 {
        let is_copy =
            stage == Stage::Trace && 2 * self.receipt.outcome.copied() > self.receipt.outcome.survived;
        self.read(self.receipt.stages[stage], if is_copy { COUNTED_TRACE } else { COUNTED_SCAN })
    }

    /// What a pause takes before and around its work.
    fn stopping(&self) -> f64 {
        let threads = COUNTED_THREAD * self.receipt.threads.saturating_sub(1) as f64;
        self.of(Stage::Stop) + self.of(Stage::Plan) + threads * f64::from(self.rules.counts_time) + UNMETERED
    }

    /// The time of the host's roots, and that of handles and weak slots, without the survivors that they refer to.
    fn at_roots(&self) -> (f64, f64) {
        let direct = self.of(Stage::Pin) + self.of(Stage::Roots);
        let looking = 1.0 - self.reaching() / direct.max(f64::MIN_POSITIVE);
        ROOT_STAGES.into_iter().fold((0.0, 0.0), |(hosts, others), stage| {
            let (cost, time) = (self.receipt.stages[stage], self.of(stage));
            let time = if stage == Stage::Weak { time } else { looking * time };
            let share = (cost.work - cost.root_work.min(cost.work)) as f64 / cost.work.max(1) as f64;
            (hosts + time * (1.0 - share), others + time * share)
        })
    }

    /// The time that went into the survivors that roots and handles refer to.
    fn reaching(&self) -> f64 {
        let (stages, reached) = ([Stage::Pin, Stage::Roots], self.receipt.outcome.reached_from_roots as f64);
        let work: usize = stages.iter().map(|&stage| self.receipt.stages[stage].work).sum();
        let share = (reached / work.max(1) as f64).min(1.0);
        (share * stages.map(|it| self.of(it)).iter().sum::<f64>()).min(reached * MAX_REACHING)
    }
}

//! A program and a heap made of figures, which drive the policy as the real heap does.
//!
//! Sizes are in bytes, and times in nanoseconds. The costs here are the true ones, which the policy has to find out.

use std::time::Duration;

use super::{
    Advance, CollectMode, CycleStatus, CycleStep, Figures, MarkPacer, Plan, Policy, Progress, Reason,
    Receipt, Rules, Way,
};
use crate::report::{Cost, Stage};
use crate::space::{Account, Generation, PLACE_SIZE, Recycled, Reuse, Usage};

pub const MIB: usize = 1 << 20;
/// The greatest range that a heap can have.
pub const RANGE: usize = isize::MAX as usize;

// Stopping each thread, reading a byte of roots or under a card, and adopting one.
const STOPPING: f64 = 10e3;
const SCANNING: f64 = 0.2;
const ADOPTING: f64 = 0.1;

#[derive(Clone, Copy, Debug)]
pub struct Program {
    pub live: usize,
    /// What any collection catches in mid-life, and the next finds dead.
    pub passing: usize,
    /// The share of what is allocated that takes the place of live data.
    pub lasting: f64,
    /// What its stores into old objects put under dirty cards, for each byte allocated.
    pub dirtying: f64,
    pub roots: usize,
    pub threads: usize,
    /// The length of the holes that its dead objects leave.
    pub hole: usize,
    /// For each byte that it allocates, and each of its own that is copied, kept in place while young, and marked.
    pub running: f64,
    pub copying: f64,
    pub keeping: f64,
    pub marking: f64,
    /// Its types have trace callbacks, or the like.
    pub is_special: bool,
}

/// A collection, with the allocation that led to it.
#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub plan: Plan,
    pub way: Way,
    /// What the course has set, and what was allocated, which a cycle may have cut.
    pub budget: usize,
    pub allocated: usize,
    pub pause: f64,
    /// Marking beside the program counts too.
    pub collecting: f64,
    pub memory: usize,
}

struct Marking {
    pacer: MarkPacer,
    progress: Progress,
    /// The work left in this round, and that which waits for the next.
    grey: usize,
    changed: usize,
}

enum Cycle {
    Unavailable,
    Idle,
    Marking(Marking),
    /// With what was promoted during the cycle, and what the sweep will free.
    Sweeping(usize, usize),
}

pub struct Simulation {
    pub program: Program,
    pub policy: Policy,
    /// Turns the true times into those that the policy is told.
    pub clock: Box<dyn Fn(&mut Receipt)>,
    pub limit: Option<usize>,
    rules: Rules,
    way: Way,
    now: Duration,
    old: Usage,
    /// The survivors that the last collection left young, and will be alive at the next.
    aged: usize,
    /// Before a cycle has cut it.
    budget: usize,
    cycle: Cycle,
}

fn times(bytes: usize, factor: f64) -> usize {
    (bytes as f64 * factor) as usize
}

fn cost(work: usize, price: f64) -> Cost {
    Cost { work, nanoseconds: times(work, price) as u64, ..Cost::default() }
}

impl Simulation {
    /// The live data are there from the start, and a full collection has shown them to the policy.
    pub fn new(program: Program, rules: Rules) -> Self {
        let roomy = Figures { headroom: RANGE, small_headroom: RANGE, ..Figures::default() };
        let mut simulation = Self {
            program,
            policy: Policy::new(rules, &roomy),
            clock: Box::new(|_| {}),
            limit: None,
            rules,
            way: Way::Age,
            now: Duration::ZERO,
            old: Usage { occupied: program.live, used: program.live },
            aged: 0,
            budget: 0,
            cycle: Cycle::Unavailable,
        };
        simulation.collect(Reason::Asked(Generation::OLD, CollectMode::Blocking), 0);
        simulation
    }

    /// Spends a budget, and collects.
    pub fn step(&mut self) -> Period {
        self.collect(Reason::Budget, self.policy.budget.limit)
    }

    pub fn collect(&mut self, reason: Reason, allocated: usize) -> Period {
        let Program { threads, roots, hole, running, .. } = self.program;
        let running = Duration::from_nanos(times(allocated, running) as u64);
        let mut receipt = Receipt { running, threads, beside: self.advance_cycle(), ..Receipt::default() };
        self.policy.budget.spend(allocated, Account::Small);
        let holes =
            if self.policy.reuse() == Reuse::All { allocated.min(self.old.fragmentation()) } else { 0 };
        let adopted = if matches!(self.cycle, Cycle::Marking(_)) { holes } else { 0 };
        receipt.outcome.recycled = Recycled { holes, adopted, scraps: holes / hole, ..Recycled::default() };
        let memory = self.old.occupied + self.aged + allocated - holes;

        let may_start = self.rules.is_concurrent && self.policy.may_want_cycle(reason, &self.figures());
        if may_start && matches!(self.cycle, Cycle::Unavailable) {
            self.cycle = Cycle::Idle;
        }
        let figures = self.figures();
        let (_, plan) = self.policy.plan(reason, &figures);
        self.policy.begin(&plan, &figures);
        receipt.stages[Stage::Stop].nanoseconds = times(threads, STOPPING) as u64;
        receipt.stages[Stage::Roots] = Cost { root_work: roots, ..cost(roots, SCANNING) };
        self.collect_young(&plan, allocated, &mut receipt);
        if self.program.is_special {
            receipt.outcome.special = receipt.outcome.copied() + receipt.outcome.kept();
        }
        let plan = if self.complete_marks(&plan, &mut receipt) { plan.as_ending() } else { plan };
        self.collect_old(&plan, &mut receipt);

        let pause = receipt.stages.total().nanoseconds as f64;
        let collecting = pause + receipt.beside.nanoseconds as f64;
        (self.clock)(&mut receipt);
        self.now += receipt.running + Duration::from_nanos(receipt.stages.total().nanoseconds);
        self.policy.observe(reason, &plan, &receipt, &self.figures());
        let (figures, budget) =
            (self.figures(), std::mem::replace(&mut self.budget, self.policy.budget.limit));
        if let Cycle::Marking(Marking { pacer, progress, .. }) = &mut self.cycle {
            self.policy.pace(pacer, *progress, &figures);
        }
        // A blocking collection says `InPlace` for `Skip` too. Only the young ones before it tell which it is.
        let is_skipping = plan.is_blocking() && plan.way == Way::InPlace && self.way != Way::InPlace;
        self.way = if is_skipping { Way::Skip } else { plan.way };
        Period {
            plan,
            way: self.way,
            budget,
            allocated,
            pause,
            collecting,
            memory: memory + receipt.outcome.copied(),
        }
    }

    fn figures(&self) -> Figures {
        let headroom = self.limit.unwrap_or(RANGE).saturating_sub(self.old.occupied + self.aged);
        let cycle = match &self.cycle {
            Cycle::Unavailable => CycleStatus::Unavailable,
            Cycle::Idle => CycleStatus::Idle,
            Cycle::Marking(Marking { grey, .. }) => CycleStatus::Marking { is_dry: *grey == 0 },
            Cycle::Sweeping(..) => CycleStatus::Sweeping,
        };
        let (now, has_limit) = (self.now, self.limit.is_some());
        let mut figures =
            Figures { now, headroom, small_headroom: headroom, has_limit, cycle, ..Figures::default() };
        figures.usage[2] = self.old;
        figures.remembered = times(self.policy.budget.spent, self.program.dirtying);
        figures
    }

    /// What happens beside the program. Returns the cost of the marking.
    fn advance_cycle(&mut self) -> Cost {
        match &mut self.cycle {
            Cycle::Marking(Marking { pacer, progress, grey, .. }) => {
                let work = pacer.due(self.policy.budget.limit, self.policy.budget.limit).min(*grey);
                *grey -= work;
                *progress =
                    Progress { marked: progress.marked + work, work: progress.work + work, waiting: 0 };
                return cost(work, self.program.marking);
            }
            &mut Cycle::Sweeping(promoted, garbage) => {
                self.free(garbage);
                self.cycle = Cycle::Idle;
                self.policy.observe_sweep(promoted, &self.figures());
            }
            Cycle::Unavailable | Cycle::Idle => {}
        }
        Cost::default()
    }

    fn collect_young(&mut self, plan: &Plan, allocated: usize, receipt: &mut Receipt) {
        let (program, Receipt { outcome, stages, .. }) = (self.program, receipt);
        let Recycled { holes, adopted, .. } = outcome.recycled;
        let young = allocated - adopted;
        let lasting = times(young, program.lasting);
        let fresh = young.min(lasting + program.passing);
        let lasted = std::mem::replace(&mut self.aged, if plan.way == Way::Age { lasting } else { 0 });
        let (left_young, made_old) = if plan.way == Way::Age { (fresh, lasted) } else { (0, fresh + lasted) };
        if plan.way == Way::Skip {
            outcome.adopted = young + lasted;
            stages[Stage::Sweep] = cost(outcome.adopted, ADOPTING);
        } else if plan.way.copies() && self.rules.may_move {
            (outcome.copied_young, outcome.copied_old) = (left_young, made_old);
            stages[Stage::Trace] = cost(outcome.copied(), program.copying);
        } else {
            (outcome.kept_young, outcome.kept_old, outcome.lasted) = (left_young, made_old, lasted);
            let price = if plan.is_full() { program.marking } else { program.keeping };
            stages[Stage::Trace] = cost(outcome.kept(), price);
            // The regions that become old are half full.
            self.old.occupied += (allocated - holes).min(2 * made_old);
        }
        if plan.way != Way::Skip && !plan.is_full() {
            outcome.residents = holes - adopted;
            outcome.cards =
                (outcome.residents + lasting / 4 + times(allocated, program.dirtying)) / PLACE_SIZE;
            stages[Stage::Cards] = cost(outcome.cards * PLACE_SIZE, SCANNING);
        }
        outcome.survived = outcome.copied() + outcome.kept() + outcome.adopted;
        self.old.used += outcome.promoted();
        self.old.occupied = self.old.occupied.max(self.old.used);
    }

    /// What a pause does for the cycle. Returns whether that has got through a whole round.
    fn complete_marks(&mut self, plan: &Plan, Receipt { outcome, stages, .. }: &mut Receipt) -> bool {
        let Cycle::Marking(Marking { pacer, grey, changed, .. }) = &mut self.cycle else { return false };
        let (mut advance, may_end) =
            (Advance::default(), plan.cycle == CycleStep::TryToEnd && pacer.is_past_first_round());
        *changed += outcome.tenured() / 8 + outcome.untraced();
        if *grey == 0 {
            let (slice, price) = (pacer.slice(self.policy.slice()), self.program.marking);
            let young = Duration::from_nanos(stages.total().nanoseconds);
            let time = slice.time.map(|time| time.end.saturating_sub(young).max(time.least));
            let most =
                time.map_or(slice.most, |it| times(it.as_nanos() as usize, 1.0 / price).min(slice.most));
            let work = if may_end { most.min(*changed) } else { 0 };
            stages[Stage::Cycle] = cost(work, price);
            *grey = std::mem::take(changed) - work;
            advance = Advance {
                backlog: Some(outcome.tenured() / 8),
                is_complete: may_end && *grey == 0,
                ..advance
            };
        }
        pacer.observe(self.policy.budget.spent, outcome, advance, may_end);
        advance.is_complete
    }

    fn collect_old(&mut self, plan: &Plan, Receipt { outcome, stages, .. }: &mut Receipt) {
        let Program { live, passing, marking: price, copying, .. } = self.program;
        // What this pause has promoted is alive, and its lasting part is among the live data.
        let alive = (live + outcome.tenured().min(passing)).min(self.old.used);
        if plan.is_full() {
            let (garbage, marked) = (self.old.used - alive, alive.saturating_sub(outcome.tenured()));
            outcome.survived += marked;
            match &self.cycle {
                Cycle::Marking(Marking { pacer, .. }) if plan.cycle == CycleStep::End => {
                    outcome.work_once = marked;
                    self.cycle = Cycle::Sweeping(pacer.promoted, garbage.saturating_sub(pacer.promoted));
                    return;
                }
                Cycle::Unavailable => {}
                _ => self.cycle = Cycle::Idle,
            }
            stages[Stage::Trace] += cost(marked, price);
            self.free(garbage);
            let holes = self.old.fragmentation();
            if self.rules.may_move && plan.compaction.terms(alive).is_some_and(|(_, least)| holes >= least) {
                stages[Stage::Defragment] = cost(holes.min(alive), copying);
                (self.old.occupied, outcome.compacted) = (alive, true);
            }
        } else if let CycleStep::Start(_) = plan.cycle {
            let (pacer, progress) = (MarkPacer::new(self.old.used), Progress::default());
            self.cycle = Cycle::Marking(Marking { pacer, progress, grey: alive, changed: 0 });
        }
    }

    /// Half of it is whole regions, and the rest leaves holes.
    fn free(&mut self, garbage: usize) {
        self.old.used -= garbage;
        self.old.occupied -= garbage / 2;
    }
}

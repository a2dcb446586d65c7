//! What the policy promises, shown on simulated programs. The margins leave room to tune its constants.

use std::time::Duration;

use super::simulation::{MIB, Period, Program, RANGE, Simulation};
use super::{CycleStep, LatencyMode, Reason, Receipt, Rules, Way};
use crate::report::Stage;

const GIB: usize = 1 << 30;
const TIB: usize = live(1 << 40);
const WAYS: [Way; 4] = [Way::Age, Way::Promote, Way::InPlace, Way::Skip];

/// So many bytes, or the most that leave room to grow on this target.
const fn live(bytes: u64) -> usize {
    if bytes < RANGE as u64 / 2 { bytes as usize } else { RANGE / 2 }
}

const USUAL: Rules = Rules {
    barriers: true,
    may_move: true,
    is_concurrent: true,
    workers: 1,
    eager_threads: false,
    pause_goal: 4e6,
    fixed_budget: None,
    max_budget: 32 * MIB,
    is_bounded: false,
    is_strict: false,
    thrift: 1.0,
    retains_memory: false,
    verifies: false,
    is_stressed: false,
    counts_time: false,
};
const UNMOVING: Rules = Rules { may_move: false, ..USUAL };
const NO_BARRIERS: Rules = Rules { barriers: false, is_concurrent: false, ..UNMOVING };

/// What it makes for a request dies with it.
const SERVER: Program = Program {
    live: 256 * MIB,
    passing: MIB / 4,
    lasting: 0.0,
    dirtying: 0.0,
    roots: 64 << 10,
    threads: 1,
    hole: 256,
    running: 0.5,
    copying: 1.2,
    keeping: 0.8,
    marking: 0.5,
    is_special: false,
};
/// What survives once stays for long.
const CACHE: Program = Program { passing: 0, lasting: 0.15, ..SERVER };
/// Likewise, but in long stretches of objects that are dear to copy.
const TABLES: Program =
    Program { lasting: 0.4, hole: 16 << 10, copying: 3.0, keeping: 0.3, marking: 2.0, ..CACHE };
/// All that it makes outlives any nursery.
const QUEUE: Program = Program { lasting: 1.0, hole: 16 << 10, marking: 0.2, ..CACHE };
const BEST_WAYS: [(Program, Way); 4] =
    [(SERVER, Way::Age), (CACHE, Way::Promote), (TABLES, Way::InPlace), (QUEUE, Way::Skip)];

struct Run(Vec<Period>);

impl Run {
    fn of_pauses(simulation: &mut Simulation, pauses: usize) -> Self {
        Self((0..pauses).map(|_| simulation.step()).collect())
    }

    fn of_bytes(simulation: &mut Simulation, bytes: u64) -> Self {
        let (mut periods, mut allocated) = (vec![], 0);
        while allocated < bytes {
            allocated += simulation.policy.budget.limit as u64;
            periods.push(simulation.step());
        }
        Self(periods)
    }

    fn settled(program: Program, rules: Rules) -> Self {
        Self::of_pauses(&mut warmed_up(program, rules), 2000)
    }

    fn allocated(&self) -> f64 {
        self.0.iter().map(|it| it.allocated as f64).sum()
    }

    fn on(&self, way: Way) -> impl Iterator<Item = &Period> {
        self.0.iter().filter(move |it| it.way == way)
    }

    fn share(&self, way: Way) -> f64 {
        self.on(way).map(|it| it.allocated as f64).sum::<f64>() / self.allocated()
    }

    fn way(&self) -> Way {
        WAYS.into_iter().max_by(|&one, &other| self.share(one).total_cmp(&self.share(other))).unwrap()
    }

    /// Among the periods of the main way.
    fn percentile(&self, percent: usize, measure: fn(&Period) -> f64) -> f64 {
        let mut values: Vec<_> = self.on(self.way()).map(measure).collect();
        values.sort_unstable_by(f64::total_cmp);
        values[(values.len() - 1) * percent / 100]
    }

    fn budget(&self) -> f64 {
        self.percentile(50, |it| it.budget as f64)
    }

    fn budget_spread(&self) -> f64 {
        self.percentile(95, |it| it.budget as f64) / self.percentile(5, |it| it.budget as f64)
    }

    fn time_per_byte(&self) -> f64 {
        self.0.iter().map(|it| it.collecting).sum::<f64>() / self.allocated()
    }

    fn memory(&self) -> usize {
        self.0.iter().map(|it| it.memory).max().unwrap()
    }

    fn full_collections(&self) -> usize {
        self.0.iter().filter(|it| it.plan.is_full()).count()
    }
}

fn warmed_up(program: Program, rules: Rules) -> Simulation {
    let mut simulation = Simulation::new(program, rules);
    Run::of_pauses(&mut simulation, 1000);
    simulation
}

fn is_within(factor: f64, one: f64, other: f64) -> bool {
    one <= factor * other && other <= factor * one
}

fn assert_is_frugal(run: &Run, program: Program, case: &str) {
    // As if all that is alive were marked whenever a third as much has been allocated, and a share for the pauses.
    let time = run.time_per_byte();
    assert!(time <= 3.0 * program.marking + program.running, "{time} ns a byte: {case}");
    let memory = 3 * program.live + (32 + 2 * program.threads) * MIB;
    assert!(run.memory() <= memory, "{} MiB: {case}", run.memory() / MIB);
}

#[test]
fn it_settles_with_any_number_of_threads_and_any_size() {
    for rules in [USUAL, UNMOVING, NO_BARRIERS] {
        for kind in [SERVER, CACHE, QUEUE] {
            for live in [MIB, 32 * MIB, GIB, live(32 << 30), TIB] {
                for threads in [1, 8, 128] {
                    let program = Program { live, threads, roots: threads * kind.roots, ..kind };
                    let (run, case) = (Run::settled(program, rules), format!("{program:?} {rules:?}"));
                    assert!(run.share(run.way()) >= 0.8, "{} of one way: {case}", run.share(run.way()));
                    assert!(
                        run.budget_spread() <= 3.0,
                        "budgets {} times apart: {case}",
                        run.budget_spread()
                    );
                    assert_is_frugal(&run, program, &case);
                }
            }
        }
    }
}

/// The runs above end before a heap of this size has been collected.
#[test]
fn a_terabyte_is_turned_over_in_cycles_that_keep_up() {
    for kind in [CACHE, QUEUE] {
        let program = Program { live: TIB, threads: 128, roots: 64 * MIB, ..kind };
        let run = Run::of_bytes(&mut warmed_up(program, USUAL), (3.0 * TIB as f64 / kind.lasting) as u64);
        assert!(run.full_collections() >= 2, "{program:?}");
        assert!(run.0.iter().all(|it| !it.plan.is_blocking() && it.pause < 2e9), "{program:?}");
        assert_is_frugal(&run, program, &format!("{program:?}"));
    }
}

#[test]
fn each_way_is_taken_where_it_is_the_cheapest() {
    for (program, way) in BEST_WAYS {
        let run = Run::settled(program, USUAL);
        assert!(run.share(way) >= 0.8, "{:?} instead of {way:?}", run.way());
    }
}

#[test]
fn a_fixed_budget_holds_and_no_collection_is_skipped() {
    for (program, _) in BEST_WAYS {
        let run = Run::settled(program, Rules { fixed_budget: Some(3 * MIB), is_bounded: true, ..USUAL });
        assert!(run.0.iter().all(|it| it.budget == 3 * MIB && it.plan.way != Way::Skip), "{program:?}");
    }
}

#[test]
fn low_latency_skips_nothing_and_only_the_sustained_kind_collects_generation_2() {
    for latency in [LatencyMode::LowLatency, LatencyMode::SustainedLowLatency] {
        let mut simulation = Simulation::new(QUEUE, USUAL);
        simulation.policy.latency = latency;
        let run = Run::of_bytes(&mut simulation, 8 * QUEUE.live as u64);
        assert!(run.0.iter().all(|it| it.plan.way != Way::Skip && !it.plan.is_blocking()), "{latency:?}");
        assert_eq!(run.full_collections() != 0, latency == LatencyMode::SustainedLowLatency);
    }
}

#[test]
fn without_barriers_every_collection_is_full_and_blocking() {
    for (program, _) in BEST_WAYS {
        let run = Run::settled(program, Rules { may_move: true, ..NO_BARRIERS });
        assert!(run.0.iter().all(|it| it.plan.is_blocking()), "{program:?}");
    }
}

#[test]
fn a_heap_that_never_moves_neither_promotes_by_copying_nor_evacuates() {
    for (program, _) in BEST_WAYS {
        for Period { plan, .. } in Run::settled(program, UNMOVING).0 {
            let evacuates = matches!(plan.cycle, CycleStep::Start(it) if it.work != 0);
            assert!(plan.way != Way::Promote && !evacuates, "{plan:?}");
        }
    }
}

#[test]
fn the_budget_amortises_the_roots_even_when_they_alone_pass_the_pause_goal() {
    let mut last_budget = 0.0;
    for roots in [MIB, 8 * MIB, 64 * MIB, 512 * MIB] {
        let run = Run::settled(Program { roots, live: live(4 << 30), lasting: 0.02, ..SERVER }, USUAL);
        assert!(run.budget() > 1.5 * last_budget, "{} after {last_budget}", run.budget());
        assert!(run.time_per_byte() < SERVER.running, "{} ns a byte for {roots}", run.time_per_byte());
        last_budget = run.budget();
    }
}

#[test]
fn more_threads_never_get_a_smaller_budget_while_survivors_pass() {
    let budgets =
        [1, 2, 8, 32, 128].map(|threads| Run::settled(Program { threads, ..SERVER }, USUAL).budget());
    assert!(budgets.is_sorted() && budgets[0] < budgets[4], "{budgets:?}");
}

#[test]
fn pauses_stay_near_the_goal_while_survivors_last() {
    for pause_goal in [1e6, 2e6, 4e6] {
        let run = Run::settled(
            Program { live: live(4 << 30), lasting: 0.25, ..CACHE },
            Rules { pause_goal, ..USUAL },
        );
        let [usual, long] = [50, 95].map(|percent| run.percentile(percent, |it| it.pause));
        assert!(
            usual >= pause_goal / 4.0 && long <= 1.25 * pause_goal,
            "{usual} and {long} for {pause_goal}"
        );
    }
}

#[test]
fn a_greatest_budget_that_was_set_holds_whatever_a_pause_costs() {
    for (kind, _) in BEST_WAYS {
        for is_concurrent in [true, false] {
            let rules = Rules { max_budget: 2 * MIB, is_bounded: true, is_concurrent, ..USUAL };
            let run = Run::settled(Program { roots: 64 * MIB, ..kind }, rules);
            assert!(run.0.iter().all(|it| it.budget <= 2 * MIB), "{kind:?} {rules:?}");
        }
    }
}

#[test]
fn a_host_that_conserves_memory_takes_less() {
    let [usual, thrifty] = [1.0, 0.2].map(|thrift| Run::settled(QUEUE, Rules { thrift, ..USUAL }).memory());
    assert!(thrifty - QUEUE.live < (usual - QUEUE.live) * 3 / 4, "{thrifty} against {usual}");
}

#[test]
fn ten_times_the_program_costs_about_ten_times_the_work() {
    for rules in [USUAL, UNMOVING, NO_BARRIERS] {
        for (kind, _) in BEST_WAYS {
            let [small, big] = [128 * MIB, 1280 * MIB].map(|live| {
                let program = Program { live, roots: live / 1000, ..kind };
                live as f64 * Run::of_bytes(&mut warmed_up(program, rules), 100 * live as u64).time_per_byte()
            });
            assert!(big <= 13.0 * small, "{} times: {kind:?} {rules:?}", big / small);
        }
    }
}

#[test]
fn it_follows_a_change_of_phase() {
    for (before, _) in BEST_WAYS {
        for (after, way) in BEST_WAYS {
            let mut simulation = warmed_up(before, USUAL);
            simulation.program = after;
            Run::of_bytes(&mut simulation, 16 * after.live as u64);
            let (run, fresh) = (Run::of_pauses(&mut simulation, 500), Run::settled(after, USUAL));
            assert_eq!(run.way(), way, "from {before:?} to {after:?}");
            assert!(is_within(2.0, run.budget(), fresh.budget()), "from {before:?} to {after:?}");
        }
    }
}

#[test]
fn a_budget_that_leaves_a_pause_too_many_cards_shrinks() {
    let mut simulation = warmed_up(SERVER, USUAL);
    simulation.program.dirtying = 16.0;
    let mut is_skipped_against_plan =
        || !simulation.policy.is_skipping() & (simulation.step().way == Way::Skip);
    assert!((1..=3).contains(&(0..100).filter(|_| is_skipped_against_plan()).count()));
}

#[test]
fn survivors_that_have_become_dear_to_trace_are_not_marked_in_a_blocking_collection() {
    let plain = Program { live: 10 * MIB, copying: 0.6, keeping: 0.4, marking: 0.1, ..CACHE };
    let mut simulation = warmed_up(plain, USUAL);
    let blocking = |run: &Run| run.0.iter().filter(|it| it.plan.is_blocking()).count();
    assert!(blocking(&Run::of_bytes(&mut simulation, 1 << 30)) > 0);
    while !simulation.step().plan.is_full() {}
    simulation.program = Program { copying: 3.0, keeping: 2.5, marking: 2.5, is_special: true, ..plain };
    let run = Run::of_bytes(&mut simulation, 1 << 30);
    assert!(run.full_collections() > 2);
    assert_eq!(blocking(&run), 0);
}

#[derive(Clone, Copy, Debug)]
enum Reading {
    Of(Stage),
    Running,
    Beside,
}

fn readings() -> impl Iterator<Item = Reading> {
    use Stage::*;
    let stages = [Stop, Plan, Condemn, Pin, Roots, Cards, Trace, Weak, Sweep, Defragment, Cycle, Verify];
    stages.map(Reading::Of).into_iter().chain([Reading::Running, Reading::Beside])
}

fn misread(receipt: &mut Receipt, reading: Reading, seconds: u64) {
    match reading {
        Reading::Of(stage) => receipt.stages[stage].nanoseconds = seconds * 1_000_000_000,
        Reading::Running => receipt.running = Duration::from_secs(seconds),
        Reading::Beside => receipt.beside.nanoseconds = seconds * 1_000_000_000,
    }
}

/// The pauses from a jump on, and those that follow them. Only in a cycle is anything done beside the program.
fn around_a_jump(program: Program, reading: Reading, seconds: u64, receipts: usize) -> [Run; 2] {
    let mut simulation = warmed_up(program, USUAL);
    if matches!(reading, Reading::Beside) {
        (0..10_000)
            .find(|_| matches!(simulation.step().plan.cycle, CycleStep::Start(_)))
            .expect("a cycle starts");
    }
    simulation.clock = Box::new(move |receipt| misread(receipt, reading, seconds));
    let mut shaken = Run::of_pauses(&mut simulation, receipts);
    simulation.clock = Box::new(|_| {});
    shaken.0.extend(Run::of_pauses(&mut simulation, 300).0);
    [shaken, Run::of_pauses(&mut simulation, 300)]
}

#[test]
fn it_survives_a_clock_that_jumps() {
    let greatest = |run: &Run| run.0.iter().map(|it| it.budget).max().unwrap();
    let least = |run: &Run| run.0.iter().map(|it| it.budget).min().unwrap();
    for (program, way) in BEST_WAYS {
        let calm = Run::settled(program, USUAL);
        for reading in readings() {
            for (seconds, receipts) in [(3600, 1), (3600, 3), (0, 1), (0, 3)] {
                let case = format!("{seconds} s in {reading:?}, {receipts} times, on {way:?}");
                let [shaken, later] = around_a_jump(program, reading, seconds, receipts);
                assert!(greatest(&shaken) <= 4 * greatest(&calm), "a budget soars: {case}");
                assert!(least(&shaken) >= least(&calm) / 4, "a budget collapses: {case}");
                assert!(shaken.memory() <= 3 * program.live, "{} MiB: {case}", shaken.memory() / MIB);
                assert_eq!(later.way(), way, "{case}");
                assert!(is_within(1.5, later.budget(), calm.budget()), "{case}");
            }
        }
    }
}

/// A NaN would become a budget of zero, or stay in the forecast for good.
#[test]
fn it_recovers_from_receipts_that_are_all_zero() {
    for rules in [USUAL, UNMOVING, NO_BARRIERS] {
        for (program, _) in BEST_WAYS {
            let mut simulation = Simulation::new(program, rules);
            simulation.clock = Box::new(|receipt| *receipt = Receipt { threads: 1, ..Receipt::default() });
            let blind = Run::of_pauses(&mut simulation, 100);
            assert!(blind.0.iter().all(|it| (1..GIB).contains(&it.budget)), "{program:?} {rules:?}");
            simulation.clock = Box::new(|_| {});
            Run::of_pauses(&mut simulation, 1000);
            let (run, calm) = (Run::of_pauses(&mut simulation, 2000), Run::settled(program, rules));
            assert!(is_within(1.5, run.time_per_byte(), calm.time_per_byte()), "{program:?} {rules:?}");
        }
    }
}

#[test]
fn a_full_heap_gets_small_budgets_until_there_is_room_again() {
    for rules in [USUAL, UNMOVING, NO_BARRIERS] {
        for (program, _) in BEST_WAYS {
            let mut simulation = Simulation::new(program, rules);
            simulation.limit = Some(program.live);
            for reason in [Reason::NoRoom, Reason::LastResort, Reason::Budget].repeat(10) {
                simulation.collect(reason, 0);
                assert!((1..=MIB).contains(&simulation.policy.budget.limit), "{program:?} {rules:?}");
            }
            simulation.limit = None;
            Run::of_pauses(&mut simulation, 1000);
            let (run, calm) = (Run::of_pauses(&mut simulation, 2000), Run::settled(program, rules));
            assert!(is_within(1.5, run.time_per_byte(), calm.time_per_byte()), "{program:?} {rules:?}");
        }
    }
}

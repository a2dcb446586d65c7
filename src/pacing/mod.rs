//! Every decision about when and how to collect, from figures alone: nothing here reads the heap or a clock.
//!
//! 1. After each pause, the heap hands the `policy` its `figures`: what the pause found, and what each stage cost.
//! 2. The `forecast` learns from them what the program does with its objects, and the `price` of each kind of work.
//! 3. The `market` prices each *way* of dealing with new objects, with the budgets that suit it best. The cheapest becomes
//!    the *course*. Memory is rented there like anything else, so room to grow is bought only while it pays.
//! 4. When the budget is spent, the policy makes a `plan` from the course. `old` says whether generation 2 is due, `marking`
//!    paces its cycle, and `quiet` has it collected by the clock.
//!
//! `retention` decides what free memory to keep, and `steps` how finely work is cut up.

mod budget;
mod course;
mod figures;
mod forecast;
mod market;
mod marking;
mod old;
mod plan;
mod policy;
mod price;
mod quiet;
mod reason;
mod remedies;
mod retention;
mod rules;
#[cfg(test)]
mod simulation;
mod squeeze;
pub mod steps;
#[cfg(test)]
mod tests;
mod thrashing;

pub use budget::Budget;
pub use figures::{CycleStatus, External, Figures, Outcome, Receipt};
pub use marking::{Advance, MarkPacer, Progress, Slice, markers_among, running_time};
pub use plan::{Compaction, CycleStep, Evacuation, Help, Plan, Tenure, Way, is_sparse, is_worth_reuse};
pub use policy::Policy;
pub use quiet::{Quiet, QuietStage};
pub use reason::{CollectMode, Reason};
pub use remedies::{Remedies, Remedy};
pub use retention::MIN_LIMIT_FOR_HUGE_PAGES;
pub use rules::{LatencyMode, LohCompaction, Rules};

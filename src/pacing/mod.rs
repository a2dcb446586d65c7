//! Budgets and triggers: from figures to decisions, with no access to the heap.

mod marking;
mod nursery;
mod old;
mod pause;
mod plan;
mod quiet;
mod retention;

pub use marking::{MarkPacer, Progress};
pub use nursery::{NurseryPacer, Room};
pub use old::{External, OldPacer, OldVerdict};
pub use pause::PausePacer;
pub use plan::{Aging, Compaction, CycleStep, Help, Outcome, Plan};
pub use quiet::{Quiet, QuietStage};
pub use retention::Retention;

//! One heap: the allocation slow path, deciding on and running collections, and statistics.
//!
//! A thread whose piece of the nursery is used up gets a `refill`, as a rule with no lock. Otherwise it `allocate`s under
//! the lock of the heap's `State`, where the policy charges it to the *budget*: the bytes allowed between collections.
//!
//! When that is spent, the thread takes the *turn*, which is the right to stop the others, and leads a `collect`ion. From its
//! `figures`, the policy makes a *plan* for that, which may come after a *prelude*: a smaller collection in the same pause. Each pause also
//! advances the concurrent `cycle`, if there is one. A heap whose program has gone quiet is collected by the clock (`idle`).

mod allocate;
mod collect;
mod cycle;
mod figures;
mod growth;
mod huge_pages;
mod idle;
mod latency;
mod load;
mod loh_compaction;
mod memory;
mod no_gc;
mod notification;
mod pressure;
mod refill;
mod reports;
mod sampling;
mod statistics;
#[cfg(test)]
mod tests;
mod threads;
mod walk;
mod witness;

use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

pub use allocate::Request;
pub use load::MemoryLoad;
pub use no_gc::{NoGcBudget, NoGcCallback, NoGcCallbackRefusal, NoGcLoss};
pub use notification::NotificationStatus;
pub use statistics::{CollectionInfo, CollectionKind, Statistics};
pub use witness::{Beginning, Ending, Witness};

use crate::collect::concurrent::Background;
use crate::collect::{Gang, Shelves};
use crate::config::{Machine, Settings, Sources};
use crate::handles::Handles;
use crate::host::Traits;
use crate::object::ObjectRef;
use crate::os::{HashSet, Lock, lock, rank};
pub use crate::pacing::{CollectMode, LatencyMode, LohCompaction, Reason};
use crate::pacing::{Policy, Rules};
use crate::report::Result;
use crate::space::{Account, Areas, FillingObject, Promotion, Space};
use cycle::Cycle;
use load::LoadGauge;
use no_gc::NoGc;
use notification::Notifier;
use pressure::Pressure;
use refill::Refills;
use reports::Reports;
use sampling::Sampler;

pub struct Heap {
    /// These two are shared with the thread that marks in the background.
    pub space: Arc<Space>,
    pub handles: Arc<Handles>,
    pub statistics: Statistics,
    pub traits: Traits,
    settings: Lock<Settings, { rank::SETTINGS }>,
    // Copies of the settings that allocation reads.
    loh_threshold: usize,
    double_array_threshold: usize,
    stress: u64,
    verifies: bool,
    /// Allocations so far, counted only under stress. It guards nothing, so relaxed order serves.
    allocations: AtomicU64,
    /// The program's next step is to be noted. It only sends a thread to the lock, so relaxed order serves.
    awaits_activity: AtomicBool,
    /// A fork has taken the heap's own thread. Likewise.
    has_lost_thread: AtomicBool,
    pressure: Pressure,
    notifier: Notifier,
    sampler: Sampler,
    reports: Reports,
    witness: OnceLock<&'static dyn Witness>,
    refills: Refills,
    gang: Lock<Gang, { rank::GANG }>,
    /// Taken only by `state`. It is held through a pause, and never while waiting for one.
    state: Lock<State, { rank::STATE }>,
    /// Held by the one thread that may stop the others.
    turn: Lock<(), { rank::TURN }>,
}

struct State {
    areas: Areas,
    /// What the tap held when it was opened.
    lent: Option<usize>,
    shelves: Shelves,
    background: Background,
    /// With a CPU to spare, that thread also works beside a busy program.
    has_spare_cpu: bool,
    cycle: Cycle,
    filling: Vec<FillingObject>,
    policy: Policy,
    gauge: LoadGauge,
    /// The heap's age when the last collection ended.
    resumed: Duration,
    no_gc: NoGc,
    advice: HashSet<String>,
    /// Until the heap is this old, no thread tries a pause for its quietness.
    rests_until: Duration,
}

impl Heap {
    pub fn new(sources: &Sources, traits: Traits) -> Result<Self> {
        Self::with_settings(Settings::load(sources, &Machine::detect())?, traits)
    }

    pub fn with_settings(mut settings: Settings, mut traits: Traits) -> Result<Self> {
        let space = Arc::new(memory::reserve_space(&settings, traits)?);
        settings.region_range = space.size();
        traits.encoding = traits.encoding.below(space.base() + space.size());
        settings.concurrent &= traits.barriers;
        if !traits.allows_threads {
            (settings.collector_threads, settings.server) = (1, false);
        }
        let born = Instant::now();
        let gauge = LoadGauge::new(&settings);
        let policy = Policy::new(Rules::new(&settings, traits), &figures::of_space(&space, &gauge));
        let mut state = State {
            areas: Areas { promotion: Promotion::new(settings.collector_threads), ..Areas::default() },
            lent: None,
            shelves: Shelves::new(space.clone(), settings.collector_threads)?,
            // Under stress all is marked at once.
            background: Background::new(
                traits.allows_threads && settings.stress == 0,
                settings.affinity.clone(),
            ),
            has_spare_cpu: settings.collector_threads > 1,
            cycle: Cycle::new(&settings),
            filling: Vec::new(),
            policy,
            gauge,
            resumed: Duration::ZERO,
            no_gc: NoGc::default(),
            advice: HashSet::default(),
            rests_until: Duration::ZERO,
        };
        state.areas.nursery.reuse = state.policy.reuse();
        let pressure = Pressure::default();
        pressure.start_cycle(state.policy.budget.limit, true);
        let heap = Self {
            handles: Arc::new(Handles::new(&space, traits.charges_handles)?),
            statistics: Statistics::new(born),
            space,
            traits,
            loh_threshold: settings.loh_threshold,
            double_array_threshold: settings.double_array_threshold,
            stress: settings.stress as u64,
            verifies: settings.heap_verify,
            refills: Refills::default(),
            gang: Lock::new(Gang::new(settings.collector_threads - 1, settings.affinity.clone())),
            settings: Lock::new(settings),
            allocations: AtomicU64::new(0),
            awaits_activity: AtomicBool::new(true),
            has_lost_thread: AtomicBool::new(false),
            pressure,
            notifier: Notifier::default(),
            sampler: Sampler::default(),
            reports: Reports::new(),
            witness: OnceLock::new(),
            state: Lock::new(state),
            turn: Lock::new(()),
        };
        heap.start_reports();
        Ok(heap)
    }

    /// The values in use.
    pub fn settings(&self) -> Settings {
        let mut settings = lock(&self.settings).clone();
        settings.large_pages &= self.space.has_huge_pages();
        settings
    }

    /// With this many elements, an array of doubles is a large object on a 32-bit target.
    pub fn double_array_threshold(&self) -> usize {
        self.double_array_threshold
    }

    pub fn loh_threshold(&self) -> usize {
        self.loh_threshold
    }

    pub fn verifies(&self) -> bool {
        self.verifies
    }

    /// Whether the verifier or the stress mode is on.
    pub fn is_checking(&self) -> bool {
        self.verifies || self.stress != 0
    }

    /// The generation as .NET reports it, where large objects count as old. `None` outside the heap.
    pub fn reported_generation(&self, object: ObjectRef) -> Option<usize> {
        let region = self.space.contains(object.address()).then(|| self.space.region_of(object.address()))?;
        Some(if region.account() == Account::Small { self.space.age_of(object).number() } else { 2 })
    }
}

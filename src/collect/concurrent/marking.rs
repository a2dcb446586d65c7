//! What the markers of a cycle share, and what they do between pauses and in them.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::collect::trace::{Crew, Goal, Pass, Scene, Trace, Worker};
use crate::collect::work::{Bag, Helpers, Shelves};
use crate::handles::HandleKind::{Dependent, Pinned, Ready, Strong};
use crate::handles::Scope;
use crate::host::{RootPass, Stopped, Traits};
use crate::object::Address;
use crate::pacing::{Help, MAX_SHADED_SIZE, Progress, markers_among, running_time};
use crate::report::{Cost, Result, Track};
use crate::space::{Action, Generation, Region, Space};

/// The work between two looks at whether to halt: a few tens of microseconds.
const STEP: usize = 16 << 10;
const TASKS: usize = 64;

/// The counters only share out work, or are read in a pause, so all accesses are relaxed.
pub struct Marking {
    pub(super) space: Arc<Space>,
    traits: Traits,
    shelves: Shelves,
    /// How many more places may be noted as incoming. Zero without candidates.
    pub(super) incoming_room: AtomicUsize,
    /// The chunks that this round has yet to search for grey places. One that followed the heap's growth might never end.
    grey_chunks: Bag,
    /// Those that pauses have yet to search for what needs one.
    pause_chunks: Bag,
    /// The object that the host was last asked about in that search.
    last_asked: AtomicUsize,
    assists: AtomicUsize,
    /// The bytes of the objects marked, and those that have been looked at, some more than once.
    marked: AtomicUsize,
    work: AtomicUsize,
    /// What has been done beside the program since that was last asked.
    work_beside: AtomicUsize,
    nanoseconds_beside: AtomicUsize,
}

impl Marking {
    pub fn new(space: Arc<Space>, traits: Traits, workers: usize) -> Result<Self> {
        let shelves = Shelves::new(space.clone(), workers)?;
        let (
            [incoming_room, last_asked, assists, marked, work, work_beside, nanoseconds_beside],
            [grey_chunks, pause_chunks],
        ) = Default::default();
        Ok(Self {
            space,
            traits,
            shelves,
            incoming_room,
            grey_chunks,
            pause_chunks,
            last_asked,
            assists,
            marked,
            work,
            work_beside,
            nanoseconds_beside,
        })
    }

    pub fn progress(&self) -> Progress {
        Progress { marked: self.marked.load(Relaxed), work: self.work.load(Relaxed) }
    }

    pub fn take_cost_beside(&self) -> Cost {
        let [work, nanoseconds] = [&self.work_beside, &self.nanoseconds_beside].map(|it| it.swap(0, Relaxed));
        Cost { work, nanoseconds: nanoseconds as u64, ..Cost::default() }
    }

    pub(in crate::collect) fn shelves(&self) -> &Shelves {
        &self.shelves
    }

    /// Whether the markers have nothing left that they can do before the next pause.
    pub fn is_dry(&self) -> bool {
        self.grey_chunks.left().is_empty() && self.shelves.is_finished()
    }

    fn trace<'a>(&'a self, stopped: Option<Stopped<'a>>) -> Trace<'a> {
        Trace::new(&self.space, self.traits, &self.shelves, Goal::MarkForCycle(&self.incoming_room), stopped)
    }

    /// Does about `budget` bytes of work. Returns false if it found none left.
    fn mark(&self, marker: &mut Worker, budget: usize) -> bool {
        let (mut has_more, before) = (true, (marker.tally.work, marker.tally.marked));
        let started = Instant::now();
        let rescan = |marker: &mut Worker| {
            let has_chunks = !self.grey_chunks.left().is_empty();
            marker.revisit(&self.space.cycle.grey, &self.grey_chunks, Pass::Scan) || has_chunks
        };
        while has_more && marker.tally.work - before.0 < budget {
            has_more = marker.drain(TASKS) || marker.stack.refill() || rescan(marker);
        }
        marker.stack.share();
        self.work.fetch_add(marker.tally.work - before.0, Relaxed);
        self.work_beside.fetch_add(marker.tally.work - before.0, Relaxed);
        self.nanoseconds_beside
            .fetch_add(running_time(started.elapsed(), marker.tally.work - before.0), Relaxed);
        self.marked.fetch_add(marker.tally.marked - before.1, Relaxed);
        has_more
    }

    /// The same on a running thread.
    pub fn assist(&self, budget: usize) -> bool {
        let mut marker = Worker::new(self.trace(None), self.assists.fetch_add(1, Relaxed), None);
        let has_more = self.mark(&mut marker, budget);
        marker.rest();
        has_more
    }

    /// The same, but with no task to take, as along a list, it waits for the other markers to do the work. So threads
    /// cannot outrun them.
    pub fn pay(&self, work: usize, patience: Duration) {
        let (paid, started) = (self.progress().work + work, Instant::now());
        let owed = || paid.checked_sub(self.progress().work).filter(|&owed| owed != 0);
        while owed().is_some_and(|owed| !self.assist(owed)) && !self.is_dry() && started.elapsed() < patience
        {
            std::thread::yield_now();
        }
    }

    /// Marks until nothing is left or `is_halted` says so. Whoever halts it calls `wake`.
    pub(super) fn work_in_background(&self, helpers: &Helpers, is_halted: impl Fn() -> bool + Sync) {
        let mark_all = |number| {
            let mut marker = Worker::new(self.trace(None), number, None);
            while !is_halted() && (self.mark(&mut marker, STEP) || marker.stack.await_refill(&is_halted)) {}
            marker.rest();
            marker.tally.work
        };
        let (spans, markers) = (&self.space.spans, markers_among(helpers.count + 1));
        let lead = || spans.record(Track::Marker, "mark", || mark_all(0));
        let help = |number| {
            if number < markers {
                spans.record(Track::Helper(number), "mark", || mark_all(number));
            }
        };
        if markers > 1 { helpers.run(&help, lead) } else { lead() }
    }

    pub(super) fn wake(&self) {
        self.shelves.changed.ring();
    }

    /// Starts a pass over the roots, the young objects and the grey places.
    pub fn begin_round(&self, Scene { space, handles, scanner, helpers, meter }: Scene, help: Help) {
        let (host, stopped, cycle) = (scanner.host, scanner.stopped, &space.cycle);
        self.grey_chunks.refill(cycle.grey.chunks_below(space.frontier()));
        cycle.waiting.take_all(space.frontier(), |places| cycle.for_pause.add_range(places));
        let mut crew = Crew::new(self.trace(Some(stopped)), scanner, helpers, help, meter);
        crew.at_host_roots(|crew| host.scan_pins(stopped, 2, crew));
        crew.at_host_roots(|crew| host.scan_roots(stopped, RootPass::Update, 2, crew));
        crew.for_each_handle((handles, Scope::All), &[Strong, Pinned, Ready, Dependent], |marker, handle| {
            match (handle.target(), handle.secondary()) {
                (Some(key), Some(value)) => marker.depend(key, value),
                (Some(target), None) if handle.kind() != Dependent => _ = marker.reach(target),
                _ => {}
            }
        });
        let (young, needs_host) = (space.young_regions(stopped), AtomicBool::new(false));
        let is_shaded = |region: &Region| region.used() <= MAX_SHADED_SIZE;
        crew.for_each(young.count(), 4, |marker, part| {
            for region in young.part(part).filter(is_shaded) {
                region.for_each_object(stopped, |object| {
                    if marker.scan_young(object) && !needs_host.load(Relaxed) {
                        needs_host.store(true, Relaxed);
                    }
                });
            }
        });
        for region in young.iter().filter(|it| needs_host.load(Relaxed) && is_shaded(it)) {
            region.for_each_object(stopped, |object| crew.leader.ask_host_about_young(object));
        }
        crew.leader.rest();
        crew.meter_work(false);
    }

    /// Does about `budget` bytes of what cannot be done beside the threads. Returns whether it got through.
    pub fn work_in_pause(&self, Scene { space, scanner, meter, .. }: Scene, budget: usize) -> bool {
        let (places, chunks) = (&space.cycle.for_pause, &self.pause_chunks);
        let all = places.chunks_below(space.frontier());
        if chunks.left().is_empty() {
            let Some(first) = places.find_chunk(all.clone()) else { return true };
            chunks.refill(first..all.end);
            self.last_asked.store(0, Relaxed);
        }
        let mut marker = Worker::new(self.trace(Some(scanner.stopped)), 0, Some(scanner));
        marker.revisited.0 = Address(self.last_asked.load(Relaxed));
        let find = |left| places.find_chunk(left);
        while marker.tally.work < budget
            && let Some(chunk) = chunks.take_first(find)
        {
            places.take(chunk, |window| {
                if marker.tally.work >= budget {
                    chunks.refill(chunk..chunks.left().end);
                    return places.add_range(window);
                }
                let least = marker.tally.work + (window.end - window.start);
                marker.revisit_window(window, None);
                marker.tally.work = marker.tally.work.max(least);
                while marker.tally.work < budget && marker.drain(TASKS) {}
            });
        }
        marker.rest();
        self.last_asked.store(marker.revisited.0.0, Relaxed);
        meter.count_serial(marker.tally.work);
        self.work.fetch_add(marker.tally.work, Relaxed);
        self.marked.fetch_add(marker.tally.marked, Relaxed);
        // A pass that took several pauses has left behind it what was added meanwhile.
        marker.tally.work < budget && places.find_chunk(all).is_none()
    }

    /// Makes ready for the next cycle. With `is_abandoned`, no collection has used what this one found.
    pub fn reset(&self, stopped: Stopped, is_abandoned: bool) {
        let space = &*self.space;
        if is_abandoned {
            for region in space.regions_in_use().filter(|region| region.generation() == Generation::OLD) {
                region.clear_marks();
                region.set_fate(Action::Stay, Generation::OLD);
            }
            space.absorb_watch(stopped);
        }
        for places in space.cycle.all().into_iter().chain([&space.incoming]) {
            places.take_all(space.frontier(), drop);
        }
        // SAFETY: no marker works in a pause, and the collection is over.
        unsafe { self.shelves.reset() };
        self.pause_chunks.refill(0..0);
        [&self.incoming_room, &self.marked, &self.work]
            .into_iter()
            .for_each(|counter| counter.store(0, Relaxed));
    }
}

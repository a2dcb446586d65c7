//! One thread's part in a trace: the loop that takes tasks and scans objects.

use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, SeqCst};
use std::sync::atomic::fence;

use super::found::Batch;
use super::nearby::is_simple;
use super::tally::{Left, Tally};
use super::terms::{Alone, Any, Cycle, Goal, Known, Mode, Shared, Trace};
use super::waiters::Waiters;
use crate::collect::work::{Job, Slice, Task, WorkStack};
use crate::host::Scanner;
use crate::object::{
    Address, Edge, Extension, Instance, Lapse, ObjectRef, Runs, Scanning, TypeFlags, Visitor, WORD,
};
use crate::os::lock;
use crate::report::HostWork;
use crate::space::{Action, Bitmap, Destinations, FateMap, Generation, Kind, REGION_SIZE, Region, Space};

/// How many remembered slots ahead their targets are fetched.
const PREFETCH_DISTANCE: usize = 6;
/// What counts as a step of work, besides an object.
const STEP_BYTES: usize = 64;
const SLICE_STEPS: usize = 32;

pub struct Worker<'a> {
    pub space: &'a Space,
    pub(super) fates: FateMap<'a>,
    pub trace: Trace<'a>,
    pub(super) mode: Mode,
    /// Only the leader has it.
    pub(super) scanner: Option<Scanner<'a>>,
    /// The most that it can scan without the host.
    pub(super) scanning: Scanning,
    pub stack: WorkStack<'a>,
    pub(super) batch: Batch,
    number: usize,
    pub(super) destinations: Destinations,
    /// The types that may need more than word alignment.
    pub(super) maybe_aligned: TypeFlags,
    /// The smallest size for which there has been no room.
    pub(super) no_room_for: usize,
    pub(super) is_marking: bool,
    pub(super) has_blocks: bool,
    /// It is scanning an object whose slots may seem to hold references that they do not.
    pub(super) is_wary: bool,
    /// It scans for a cycle what has been scanned before, as a rule, so few targets are worth a task.
    pub(super) expects_marked: bool,
    /// The object that the host is being asked about.
    pub(super) holder: Address,
    /// The bytes of the slots that it has reported of that.
    reported: usize,
    pub(super) is_at_roots: bool,
    pub(super) is_at_cards: bool,
    /// The last object for which a revisit has left a call of the host, and how many tasks it has left.
    pub last_asked: Address,
    pub(super) gathered: usize,
    pub(super) waiters: Waiters,
    pub tally: Tally,
}

impl<'a> Worker<'a> {
    /// It must `rest` before it is dropped.
    #[inline(always)]
    pub fn new(trace: Trace<'a>, number: usize, scanner: Option<Scanner<'a>>) -> Self {
        let space = trace.space;
        let (mode, destinations) = match trace.goal {
            Goal::Collect(promotion) => {
                let mode = if scanner.is_some() { Mode::Alone } else { Mode::Shared };
                (mode, std::mem::take(&mut *lock(&promotion.destinations[number])))
            }
            Goal::MarkForCycle(_) => (Mode::Cycle, Destinations::default()),
        };
        Self {
            space,
            fates: space.fate_map(),
            trace,
            mode,
            scanner,
            scanning: if trace.stopped.is_some() { Scanning::Paused } else { Scanning::Wary },
            stack: WorkStack::new(trace.shelves, number, scanner.is_some()),
            batch: Batch::new(),
            number,
            destinations,
            maybe_aligned: if space.has_aligned_objects() { TypeFlags::ALIGNED } else { TypeFlags::empty() },
            no_room_for: usize::MAX,
            is_marking: space.is_marking(),
            has_blocks: space.has_blocks(),
            is_wary: false,
            expects_marked: trace.stopped.is_some(),
            holder: Address::NULL,
            reported: 0,
            is_at_roots: false,
            is_at_cards: false,
            last_asked: Address::NULL,
            gathered: 0,
            waiters: Waiters::default(),
            tally: Tally::default(),
        }
    }

    /// Puts its tasks on its shelf, and its destinations where it took them from.
    pub fn rest(&mut self) {
        while let Some(object) = self.batch.pop() {
            self.find(object);
        }
        self.stack.flush();
        while let Some(task) = self.stack.pop() {
            self.overflow(task);
        }
        if let Goal::Collect(promotion) = self.trace.goal {
            self.destinations.iter_mut().for_each(|destination| destination.settle(self.space));
            *lock(&promotion.destinations[self.number]) = std::mem::take(&mut self.destinations);
        }
    }

    #[inline(always)]
    pub(super) fn mode<M: Known>(&self) -> Mode {
        M::MODE.unwrap_or(self.mode)
    }

    /// What stands for the slot at `address` in a set of places. A root or a handle has none.
    #[inline(always)]
    pub(super) fn place_of(&self, address: Address) -> Option<Address> {
        let place = if self.space.contains(address) { address } else { self.holder };
        Some(place).filter(|place| !self.is_at_roots && !place.is_null())
    }

    #[inline(always)]
    pub(super) fn push(&mut self, task: Task) {
        if !self.stack.push(task) {
            self.overflow(task);
        }
    }

    /// With no memory for a task, its places stand for it.
    #[cold]
    fn overflow(&mut self, task: Task) {
        let range = match task.job() {
            Job::Found(object) => {
                // As in `next_batch`.
                fence(Acquire);
                self.reach_as::<Any>(object);
                return;
            }
            Job::Object(object) => object.instance().body(),
            Job::Slice(slice) => slice.up_to(self.holder_of(slice).body().end),
            Job::Edge(edge) => edge.slot.address()..edge.slot.address() + WORD,
        };
        // A marker may be taking these places: either it sees the mark, or they are left grey.
        fence(SeqCst);
        let places = if self.mode == Mode::Cycle { &self.space.cycle.grey } else { &self.space.unscanned };
        places.add_range(range);
        self.tally.left |= Left::UNSCANNED;
    }

    /// Works off its own stack for about `steps` objects. Returns false if it has run out.
    pub fn drain(&mut self, steps: usize) -> bool {
        match self.mode {
            Mode::Alone => self.drain_as::<Alone>(steps as isize),
            Mode::Shared => self.drain_as::<Shared>(steps as isize),
            Mode::Cycle => self.drain_as::<Cycle>(steps as isize),
        }
    }

    /// Depth first, which keeps a parent near its children.
    #[inline(never)]
    fn drain_as<M: Known>(&mut self, mut steps: isize) -> bool {
        while steps > 0 {
            steps -= match self.stack.peek(0).and_then(Task::as_object) {
                Some(object) => {
                    self.stack.pop();
                    self.scan::<M>(object.instance())
                }
                None => match self.do_other::<M>() {
                    0 => return false,
                    steps => steps,
                },
            } as isize;
        }
        true
    }

    /// Like the next, it returns the steps taken.
    #[inline(always)]
    fn scan<M: Known>(&mut self, instance: Instance) -> usize {
        let (object, traits) = (instance.object(), self.trace.traits);
        let fate = self.fates.of(object.address());
        let ty = instance.ty();
        let mut is_sliced = false;
        if ty.has(TypeFlags::SPECIAL) {
            self.tally.outcome.special += instance.size();
            is_sliced = traits.calls_host(ty) || traits.scanning_of(ty) > self.scanning;
        }
        if instance.size() > REGION_SIZE || is_sliced {
            let before = self.tally.work;
            self.scan_slice::<M>(instance, Slice::covering(traits.body_in_use(instance)));
            return 1 + (self.tally.work - before) / STEP_BYTES;
        } else if (fate.is(Action::Mark) || self.mode::<M>() == Mode::Cycle && !self.is_in_run(object))
            && is_simple(instance)
            && !self.has_blocks
            && !self.may_be_awaited::<M>(object)
        {
            return 1 + self.mark_nearby::<M>(instance, fate) / STEP_BYTES;
        } else {
            self.scan_slots::<M>(instance, None, fate.generation());
        }
        1
    }

    #[inline(never)]
    fn do_other<M: Known>(&mut self) -> usize {
        if let Some(object) = self.next_found() {
            self.reach_as::<M>(object);
            return 1;
        }
        let Some(task) = self.stack.pop() else { return 0 };
        match task.job() {
            Job::Edge(edge) => {
                // Such slots are scattered, and so are their targets.
                self.stack.peek(2 * PREFETCH_DISTANCE).inspect(|later| later.address().prefetch());
                if let Some(Job::Edge(soon)) = self.stack.peek(PREFETCH_DISTANCE).map(Task::job) {
                    Address(soon.slot.load() & self.trace.traits.encoding.address_mask).prefetch();
                }
                self.trace::<M>(edge, self.fates.of(edge.slot.address()).generation());
            }
            Job::Slice(slice) => {
                let holder = self.holder_of(slice);
                if self.mode::<M>() == Mode::Cycle && holder.size() <= REGION_SIZE {
                    // It was counted as it was marked, but that may have been before this pause.
                    self.tally.work += holder.size().min(SLICE_STEPS * STEP_BYTES / 2);
                }
                self.scan_slice::<M>(holder, slice);
                return SLICE_STEPS;
            }
            // Dropping those that were marked has brought it to the top.
            Job::Object(_) => self.push(task),
            Job::Found(_) => unreachable!("those are taken in batches"),
        }
        1
    }

    /// The bitmap of the objects that are known to stay in a small region.
    #[inline(always)]
    pub(super) fn survivors_in(&self, region: Region<'a>) -> &'a Bitmap {
        let is_traced = self.mode == Mode::Cycle || !region.fate().is(Action::Stay);
        if is_traced { &self.space.marks } else { region.objects() }
    }

    /// Size does not tell: inline code puts whatever fits in a small region, and .NET may call any object large.
    #[inline(always)]
    pub(super) fn is_in_run(&self, object: ObjectRef) -> bool {
        self.space.region_of(object.address()).kind() == Kind::Run
    }

    fn holder_of(&self, slice: Slice) -> Instance {
        let region = self.space.region_of(slice.start).head();
        let in_run = (region.kind() == Kind::Run).then(|| region.run_object());
        let holder = in_run.or_else(|| self.survivors_in(region).object_covering(slice.start));
        holder.expect("a slice lies in a survivor").instance()
    }

    /// In a cycle, that is for a pause.
    pub(super) fn pass_to_leader(&mut self, slice: Slice) {
        if !self.stack.pass_to_leader(Task::slice(slice)) {
            self.overflow(Task::slice(slice));
        }
    }

    /// Scans the first part of `slice`, or leaves it to whoever can. The host is asked with the object's first.
    #[inline(never)]
    pub(super) fn scan_slice<M: Known>(&mut self, instance: Instance, slice: Slice) {
        let (object, traits) = (instance.object(), self.trace.traits);
        let end = traits.body_in_use(instance).end.max(slice.start);
        if traits.scanning_of(instance.ty()) > self.scanning && self.scanner.is_none() {
            return self.pass_to_leader(slice);
        }
        let window = slice.split(end, |rest| self.push(rest));
        let generation = self.fates.of(object.address()).generation();
        // A smaller object has been counted as it was reached.
        self.tally.work += if instance.size() > REGION_SIZE { window.end - window.start } else { 0 };
        if !instance.ty().has(TypeFlags::SPECIAL) && self.mode::<M>() != Mode::Cycle {
            traits.scan(instance, Some(window.clone()), Prefetcher(self));
        }
        self.scan_slots::<M>(instance, Some(window), generation);
        if slice.start == object.address() && traits.calls_host(instance.ty()) {
            self.ask_host::<M>(instance, generation);
        }
    }

    pub(super) fn ask_host<M: Known>(&mut self, instance: Instance, generation: Generation) {
        let (object, before, spans) = (instance.object(), self.tally.all_work(), &self.space.spans);
        (self.holder, self.reported) = (object.address(), 0);
        if let Some(extension) = self.trace.traits.extension_of(instance.ty())
            && extension.scanning != Scanning::ByLeader
        {
            let is_in_pause = self.trace.stopped.is_some();
            let mut ask =
                || extension.trace.iter().for_each(|trace| trace(object, &mut self.slots::<M>(generation)));
            if is_in_pause { spans.time_host(HostWork::Trace, ask) } else { ask() }
        } else {
            let scanner = self.scanner.expect("only the leader calls the host about this type");
            spans.time_host(HostWork::Trace, || scanner.ask_host(object, &mut self.slots::<M>(generation)));
            self.tally.serial_work += self.tally.all_work() - before + instance.size().min(REGION_SIZE);
        }
        self.holder = Address::NULL;
        // Those in the object itself have been counted with it.
        let outside = self.reported.saturating_sub(instance.size());
        self.tally.work += outside;
        self.count_against_candidates(object, outside);
    }

    /// Scans a part of an object that this worker can scan, on the spot.
    pub(super) fn scan_window(&mut self, instance: Instance, window: Option<Range<Address>>) {
        self.scan_slots::<Any>(instance, window, self.fates.of(instance.object().address()).generation());
    }

    #[inline(always)]
    fn scan_slots<M: Known>(
        &mut self,
        instance: Instance,
        window: Option<Range<Address>>,
        generation: Generation,
    ) {
        let traits = self.trace.traits;
        if self.has_blocks && traits.extension_of(instance.ty()).is_some_and(Extension::is_ambiguous) {
            return self.scan_block(instance, window);
        }
        let is_beside = self.mode::<M>() == Mode::Cycle && self.trace.stopped.is_none();
        if is_beside {
            self.is_wary = traits.scanning_of(instance.ty()) == Scanning::Wary;
        }
        traits.scan(instance, window, self.slots::<M>(generation));
        if is_beside {
            self.is_wary = false;
        }
    }

    #[inline(always)]
    pub(super) fn slots<M: Known>(&mut self, generation: Generation) -> Slots<'_, 'a, M> {
        Slots { worker: self, generation, mode: std::marker::PhantomData }
    }
}

/// Traces the slots of an object that will be in `generation`. Roots count as the youngest.
pub(super) struct Slots<'a, 'b, M> {
    worker: &'a mut Worker<'b>,
    generation: Generation,
    mode: std::marker::PhantomData<M>,
}

impl<M: Known> Visitor for Slots<'_, '_, M> {
    /// In a young collection most slots refer to old objects, if to any.
    #[inline(always)]
    fn may_matter(&self, word: usize) -> bool {
        let worker = &*self.worker;
        let (is_inside, fate) = worker.fates.peek(worker.trace.traits.encoding.as_pointer(word) - WORD);
        is_inside & (worker.mode::<M>() == Mode::Cycle || worker.is_marking | !fate.is_settled())
    }

    /// A marker looks at the marks first, and sends for the object only if that is unmarked.
    #[inline(always)]
    fn fetch(&self, word: usize) {
        let target = self.worker.trace.traits.encoding.as_pointer(word);
        match self.worker.mode::<M>() {
            Mode::Cycle => self.worker.space.marks.prefetch(target),
            _ => (target - WORD).prefetch(),
        }
    }

    #[inline(always)]
    fn strong(&mut self, edge: Edge) {
        self.worker.trace::<M>(edge, self.generation);
    }

    #[inline(always)]
    fn weak(&mut self, edge: Edge, lapse: Lapse) {
        if self.worker.is_undecided(edge) {
            self.worker.defer(edge, Left::WEAK_SLOTS);
        } else {
            self.worker.visit_weak::<M>(edge, lapse, self.generation);
        }
    }

    #[inline(always)]
    fn ephemeron(&mut self, key: Edge, value: Edge, lapse: Lapse) {
        self.worker.tally.outcome.ephemerons_visited += 1;
        self.worker.visit_ephemeron::<M>(key, value, lapse, self.generation);
    }

    /// Only the host reports slots so.
    fn runs(&mut self, runs: Runs) {
        if self.worker.trace.stopped.is_none() && runs.shape().scanning() != Scanning::Concurrent {
            self.worker.pass_to_leader(Slice::covering(self.worker.holder..self.worker.holder + WORD));
        } else {
            self.worker.reported += runs.slot_count() * WORD;
            runs.visit(self);
        }
    }
}

/// Fetches the targets that are to be copied.
struct Prefetcher<'a, 'b>(&'a Worker<'b>);

impl Visitor for Prefetcher<'_, '_> {
    #[inline(always)]
    fn strong(&mut self, edge: Edge) {
        let target = Address(edge.slot.load());
        if self.0.fates.of(target).is(Action::Copy) {
            target.prefetch_object();
        }
    }
}

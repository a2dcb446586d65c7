//! The diagnostics that settings switch on: opening their files, and what each collection adds to them.

use std::io::Write;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{CollectionInfo, Heap, Reason};
use crate::config::Diagnostics;
use crate::host::{Host, Scanner};
use crate::inspect::{Graph, Profile};
use crate::os::{Lock, lock, lock_unless_orphaned, rank};
use crate::report::{Bill, CollectionEvent, Costs, Destination, Output, Pause, Result, Timeline, log};

/// Only running threads and the one with the turn take these locks, so a fork finds them free.
pub(super) struct Reports {
    /// The heap's number in the process, from 1.
    heap: usize,
    streams: Lock<Streams, { rank::STREAMS }>,
    pub profile: Lock<Option<Profile>, { rank::PROFILE }>,
}

#[derive(Default)]
struct Streams {
    log: Option<Output>,
    timeline: Option<Timeline>,
    snapshot: Option<String>,
    census: Option<String>,
    /// The size of the heap at the last of those two, if there has been one.
    pictured_size: Option<usize>,
    has_pictured_last_resort: bool,
}

impl Streams {
    /// The settings that still wait for their first picture.
    fn unwritten(&self) -> impl Iterator<Item = &'static str> + use<> {
        let waits = |setting: &Option<String>| setting.is_some() && self.pictured_size.is_none();
        [waits(&self.snapshot).then_some("GCSnapshot"), waits(&self.census).then_some("GCCensus")]
            .into_iter()
            .flatten()
    }
}

impl Reports {
    pub fn new() -> Self {
        /// Only a source of distinct numbers, so relaxed order serves.
        static NEXT: AtomicUsize = AtomicUsize::new(1);
        Self { heap: NEXT.fetch_add(1, Relaxed), streams: Lock::default(), profile: Lock::default() }
    }
}

/// Warns of a failure, and returns whether there was one.
fn has_failed(key: &str, outcome: Result<()>) -> bool {
    outcome.inspect_err(|error| log::warn(&format!("{key}: {error}"))).is_err()
}

fn add_line(log: &mut Output, event: &CollectionEvent, bill: &Bill) -> Result<()> {
    log.follow_fork()?;
    let signature = if log.is_guest() { format!("; process {}", std::process::id()) } else { String::new() };
    log.write(|out| event.write_line(bill, out).and_then(|()| writeln!(out, "{signature}")))
}

impl CollectionInfo {
    fn event(&self, reason: Reason, costs: &Costs) -> CollectionEvent {
        let in_pause = costs.total();
        CollectionEvent {
            index: self.index,
            generation: self.generation,
            reason: reason.name(),
            kind: match () {
                () if self.first_pause.is_some() => Pause::EndsCycle,
                () if self.generation == 2 && reason.is_fallback() => Pause::Fallback,
                () if self.begins_cycle => Pause::BeginsCycle,
                () => Pause::Plain,
            },
            started: self.started,
            pause: self.pause,
            before: self.before.map(|usage| usage.used),
            after: self.after.map(|usage| usage.used),
            survived: self.outcome.survived,
            promoted: self.outcome.promoted(),
            committed: self.committed,
            work: self.work,
            pause_work: in_pause.work,
            root_work: in_pause.root_work,
            dying_work: in_pause.dying_work,
        }
    }
}

impl Heap {
    fn destination(&self, setting: &str) -> Destination {
        Destination::from_setting(setting, self.reports.heap, self.statistics.collections(0))
    }

    /// Opens what the settings name. The heap runs without a file that cannot be written.
    pub(super) fn start_reports(&self) {
        let wanted = std::mem::take(&mut lock(&self.settings).diagnostics);
        if wanted != Diagnostics::default() {
            self.switch_reports(wanted).into_iter().for_each(|(key, outcome)| _ = has_failed(key, outcome));
        }
    }

    /// Changes a diagnostic setting, which `None` switches off. It stops the threads.
    pub fn set_diagnostic(&self, host: &dyn Host, name: &str, value: Option<&str>) -> Result<()> {
        let mut outcome = Ok(());
        self.with_threads_stopped(host, |stopped| {
            let wanted = self.settings().diagnostics_with(name, value);
            let interval = self.sampler.interval();
            self.find_sampled_types(host);
            outcome = wanted.and_then(|it| self.switch_reports(it).into_iter().try_for_each(|(_, it)| it));
            if interval != self.sampler.interval() {
                host.for_each_context(stopped, &mut |context| context.forget_sample());
            }
        });
        outcome
    }

    /// What fails to open is off.
    fn switch_reports(&self, mut wanted: Diagnostics) -> [(&'static str, Result<()>); 3] {
        /// Closes the old before it opens the new, which may be the same file.
        fn switch<T>(
            stream: &mut Option<T>,
            (present, wanted): (&Option<String>, &mut Option<String>),
            open: impl FnOnce(&str) -> Result<T>,
        ) -> Result<()> {
            if present != wanted {
                *stream = None;
                *stream = wanted.as_deref().map(open).transpose().inspect_err(|_| *wanted = None)?;
            }
            Ok(())
        }
        let present = lock(&self.settings).diagnostics.clone();
        let (streams, profile) = (&mut *lock(&self.reports.streams), &mut *lock(&self.reports.profile));
        let create = |setting: &str| Output::create(self.destination(setting));
        let finished =
            profile.take_if(|_| present.profile != wanted.profile).map_or(Ok(()), |mut profile| {
                let written = profile.finish(&self.handles, self.sampler.interval());
                profile.close(&self.handles);
                written
            });
        let log = switch(&mut streams.log, (&present.log, &mut wanted.log), |it| {
            Output::append_to(self.destination(it))
        });
        let ended = streams
            .timeline
            .take_if(|_| present.timeline != wanted.timeline)
            .map_or(Ok(()), Timeline::finish);
        let timeline = switch(&mut streams.timeline, (&present.timeline, &mut wanted.timeline), |it| {
            Timeline::new(create(it)?)
        });
        let started =
            switch(profile, (&present.profile, &mut wanted.profile), |it| create(it).map(Profile::new));
        (streams.snapshot, streams.census) = (wanted.snapshot.clone(), wanted.census.clone());
        if present.timeline != wanted.timeline {
            self.space.spans.switch(streams.timeline.is_some());
        }
        self.space.spans.set_logged(streams.log.is_some());
        self.sampler.set_interval(wanted.sample_interval());
        lock(&self.settings).diagnostics = wanted;
        [("GCLog", log), ("GCTimeline", ended.and(timeline)), ("GCProfile", finished.and(started))]
    }

    /// Comes before anything moves.
    pub(super) fn find_sampled_types(&self, host: &dyn Host) {
        lock(&self.reports.profile).iter_mut().for_each(|profile| profile.find_types(host));
    }

    /// Whether `finish_reports` has anything to do.
    pub fn has_unfinished_reports(&self) -> bool {
        let streams = lock(&self.reports.streams);
        streams.timeline.as_ref().is_some_and(Timeline::is_unfinished)
            || streams.unwritten().next().is_some()
            || lock(&self.reports.profile).is_some()
    }

    /// For the end of the heap or the process. A setting that gave no file would otherwise seem to be broken.
    pub fn finish_reports(&self) {
        self.finish_outputs(None);
        let Some(unwritten) = self.reports.streams.try_lock().map(|streams| streams.unwritten()) else {
            return;
        };
        for key in unwritten {
            log::warn(&format!("{key}: nothing was written, because generation 2 has not been collected"));
        }
    }

    /// Completes the profile and the timeline, at any time. A host that samples without types must be given.
    pub fn finish_outputs(&self, host: Option<&dyn Host>) {
        let written = lock_unless_orphaned(&self.reports.profile).and_then(|mut profile| {
            let profile = profile.as_mut()?;
            host.into_iter().for_each(|host| profile.find_types(host));
            Some(profile.finish(&self.handles, self.sampler.interval()))
        });
        has_failed("GCProfile", written.unwrap_or(Ok(())));
        // Whoever has the lock may be this thread, which exits from the log callback.
        let streams = self.reports.streams.try_lock();
        let timeline = streams.and_then(|mut streams| streams.timeline.take_if(|it| it.is_unfinished()));
        has_failed("GCTimeline", timeline.map_or(Ok(()), Timeline::finish));
    }

    /// Comes after a collection, with the threads still stopped. Returns whether it looked at the objects.
    pub(super) fn picture_if_due(&self, scanner: Scanner, info: &CollectionInfo) -> bool {
        if info.generation < 2 {
            return false;
        }
        let streams = &mut *lock(&self.reports.streams);
        let is_asked = matches!(info.reason, Some(Reason::Asked(..)));
        let is_last_resort = info.reason == Some(Reason::LastResort);
        let has_grown = streams.pictured_size.is_none_or(|size| info.heap_size() >= size + size / 2);
        let is_due = is_asked || has_grown || is_last_resort && !streams.has_pictured_last_resort;
        if !is_due || streams.snapshot.is_none() && streams.census.is_none() {
            return false;
        }
        streams.pictured_size = Some(info.heap_size());
        streams.has_pictured_last_resort |= is_last_resort;
        let graph = self.graph(scanner);
        let write = |key, setting: &Option<String>, write: fn(&Graph, Destination) -> Result<()>| {
            let Some(destination) = setting.as_ref().map(|setting| self.destination(setting)) else { return };
            has_failed(key, graph.as_ref().map_err(Clone::clone).and_then(|graph| write(graph, destination)));
        };
        write("GCSnapshot", &streams.snapshot, |graph, to| graph.write_snapshot(to));
        write("GCCensus", &streams.census, |graph, to| {
            Output::create(to)?.write(|out| graph.write_census(out))
        });
        true
    }

    /// Comes once the threads are running again. A stream that fails is closed, and so warns once.
    pub(super) fn report_collection(&self, host: &dyn Host, info: &CollectionInfo, costs: &Costs) {
        let Some(event) = info.reason.map(|reason| info.event(reason, costs)) else { return };
        let (mut streams, bill) =
            (lock(&self.reports.streams), || Bill { costs, host: self.space.spans.take_host_times() });
        if streams.log.take_if(|log| has_failed("GCLog", add_line(log, &event, &bill()))).is_some() {
            lock(&self.settings).diagnostics.log = None;
            self.space.spans.set_logged(false);
        }
        let (spans, born) = (&self.space.spans, self.statistics.born());
        if streams
            .timeline
            .take_if(|it| has_failed("GCTimeline", it.add(&event, costs, &spans.take(), born)))
            .is_some()
        {
            lock(&self.settings).diagnostics.timeline = None;
            spans.switch(false);
        }
        drop(streams);
        if info.generation == 2 {
            let update = |profile: &mut Profile| profile.update(&self.handles, self.sampler.interval());
            let updated = lock(&self.reports.profile).as_mut().map_or(Ok(()), update);
            has_failed("GCProfile", updated);
        }
        host.collected(&event);
    }
}

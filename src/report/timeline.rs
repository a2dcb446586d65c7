//! The timeline, in Chrome's trace format. The file is whole after every collection, so a crash loses nothing.
//! A stream cannot take its closing bracket back, and gets that at the end.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::delays::Delays;
use super::{CollectionEvent, Costs, Output, Pause, Result, Span, Track};

const END: &str = "\n]\n";

pub struct Timeline {
    output: Output,
    named: BTreeSet<Track>,
}

/// Whole microseconds, so that spans which touch still nest after a reader's floating point.
fn micros(time: Duration) -> u64 {
    time.as_micros() as u64
}

fn id_of(track: Track) -> usize {
    match track {
        Track::Pauses => 1,
        Track::Marker => 2,
        Track::Helper(number) => 2 + number,
    }
}

fn record(phase: &str, name: &str, track: Track, time: Duration, args: Value) -> Value {
    let (process, thread) = (std::process::id(), id_of(track));
    json!({"ph": phase, "cat": "clrheap", "name": name, "pid": process, "tid": thread, "ts": micros(time), "args": args})
}

fn slice(name: &str, track: Track, start: Duration, end: Duration, args: Value) -> Value {
    let mut slice = record("X", name, track, start, args);
    slice["dur"] = (micros(end) - micros(start)).into();
    slice
}

fn with_delays(mut args: Value, delays: Option<Delays>) -> Value {
    if let Some(delays) = delays {
        args["off_cpu_us"] = (delays.off_cpu_nanoseconds / 1000).into();
        args["waits"] = delays.waits.into();
        args["preemptions"] = delays.preemptions.into();
        args["page_faults"] = delays.page_faults.into();
    }
    args
}

fn metadata(what: &str, track: Track, name: &str) -> Value {
    record("M", what, track, Duration::ZERO, json!({"name": name}))
}

fn heap_size(time: Duration, [gen0, gen1, gen2, large, pinned]: [usize; 5]) -> Value {
    let bytes = json!({"gen 0": gen0, "gen 1": gen1, "gen 2": gen2, "large": large, "pinned": pinned});
    record("C", "heap", Track::Pauses, time, bytes)
}

impl Timeline {
    pub fn new(output: Output) -> Result<Self> {
        let mut timeline = Self { output, named: BTreeSet::new() };
        timeline.begin().map(|()| timeline)
    }

    fn begin(&mut self) -> Result<()> {
        self.output.follow_fork()?;
        self.named.clear();
        let (name, end) = (metadata("process_name", Track::Pauses, "clrheap"), self.provisional_end());
        self.output.write(|out| write!(out, "[\n{name}{end}"))
    }

    fn provisional_end(&self) -> &'static str {
        if self.output.can_rewrite() { END } else { "" }
    }

    /// Whether `finish` has anything to do.
    pub fn is_unfinished(&self) -> bool {
        !self.output.can_rewrite() && !self.output.is_inherited()
    }

    pub fn finish(mut self) -> Result<()> {
        if self.is_unfinished() { self.output.write(|out| out.write_all(END.as_bytes())) } else { Ok(()) }
    }

    /// `born` is the instant that the event's times count from.
    pub fn add(
        &mut self,
        event: &CollectionEvent,
        costs: &Costs,
        spans: &[Span],
        born: Instant,
    ) -> Result<()> {
        if self.output.is_inherited() {
            self.begin()?;
        }
        let mut records = Vec::new();
        for track in spans.iter().map(|span| span.track).filter(|&track| self.named.insert(track)) {
            let name = match track {
                Track::Pauses => "pauses".into(),
                Track::Marker => "marker".into(),
                Track::Helper(number) => format!("helper {number}"),
            };
            records.push(metadata("thread_name", track, &name));
        }
        let (start, end) = (event.started, event.started + event.pause);
        let total = costs.total();
        let figures = json!({
            "index": event.index,
            "reason": event.reason.to_string_lossy(),
            "begins_cycle": event.kind == Pause::BeginsCycle,
            "ends_cycle": event.kind == Pause::EndsCycle,
            "last_resort": event.kind == Pause::Fallback,
            "survived": event.survived,
            "promoted": event.promoted,
            "work": total.work,
            "serial_work": total.serial_work,
            "host_root_work": total.root_work,
        });
        let figures = with_delays(figures, Some(total.delays));
        records.extend([
            slice(&format!("gen {}", event.generation), Track::Pauses, start, end, figures),
            heap_size(start, event.before),
            heap_size(end, event.after),
            record("C", "committed", Track::Pauses, end, json!({"bytes": event.committed})),
        ]);
        // Readers nest an empty slice in its neighbour, or leave it outside its pause.
        let spans = spans.iter().filter(|it| micros(it.start - born) != micros(it.end - born));
        records.extend(spans.map(|it| {
            let figures = with_delays(json!({"work": it.work}), it.delays);
            slice(it.name, it.track, it.start - born, it.end - born, figures)
        }));
        let end = self.provisional_end();
        self.output.write(|out| {
            if !end.is_empty() {
                out.seek_relative(-(end.len() as i64))?;
            }
            records.iter().try_for_each(|record| write!(out, ",\n{record}"))?;
            out.write_all(end.as_bytes())
        })
    }
}

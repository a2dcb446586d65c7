//! The allocation profile: samples added up by type and stack, and followed by weak handles until they die.

use std::collections::BTreeMap;

use super::numbering::Numbering;
use crate::handles::{Handle, HandleKind, Handles};
use crate::host::{Frame, Host, Sample};
use crate::object::{Address, ObjectRef};
use crate::report::{Output, Result, check_room, pprof};
use crate::space::Space;

/// Objects, and their bytes.
type Amount = [f64; 2];

struct Watched {
    handle: Address,
    site: usize,
    amount: Amount,
}

pub struct Profile {
    /// `None` once no more is to be written.
    output: Option<Output>,
    /// The process whose allocations are counted.
    process: u32,
    frames: Numbering<Frame>,
    /// Lists of frames, of which the first stands for the type.
    sites: Numbering<Vec<usize>>,
    allocated: BTreeMap<usize, Amount>,
    watched: Vec<Watched>,
    /// The length at which the dead are next dropped from that list.
    prune_at: usize,
    /// Samples whose objects had no type yet.
    untyped: Vec<(ObjectRef, Option<Address>, Sample)>,
}

fn add(totals: &mut BTreeMap<usize, Amount>, site: usize, [objects, bytes]: Amount) {
    let total = totals.entry(site).or_default();
    *total = [total[0] + objects, total[1] + bytes];
}

impl Watched {
    fn is_alive(&self, handles: &Handles) -> bool {
        handles.around(self.handle).and_then(Handle::target).is_some()
    }

    fn release(&self, handles: &Handles) {
        handles.around(self.handle).into_iter().for_each(|handle| handles.free(handle));
    }
}

impl Profile {
    pub fn new(output: Output) -> Self {
        Self {
            output: Some(output),
            process: std::process::id(),
            frames: Numbering::default(),
            sites: Numbering::default(),
            allocated: BTreeMap::new(),
            watched: Vec::new(),
            prune_at: 0,
            untyped: Vec::new(),
        }
    }

    /// `object` has just been allocated, and is not looked into.
    pub fn record(
        &mut self,
        object: ObjectRef,
        sample: Sample,
        host: &dyn Host,
        handles: &Handles,
        space: &Space,
    ) {
        self.forget_parent();
        if self.watched.len() >= self.prune_at {
            self.watched.extract_if(.., |it| !it.is_alive(handles)).for_each(|dead| dead.release(handles));
            self.prune_at = 2 * self.watched.len() + 64;
        }
        // With no room for a handle, the sample counts only as allocated.
        let handle =
            handles.create(HandleKind::WeakLong, Some(object), 0, space).ok().map(|it| Address::of(it));
        match sample.ty {
            Some(ty) => self.count(host.type_name(ty), handle, sample),
            None => self.untyped.push((object, handle, sample)),
        }
    }

    /// The child of a fork has its parent's objects in use, but has allocated none of them.
    fn forget_parent(&mut self) {
        let process = std::process::id();
        if std::mem::replace(&mut self.process, process) != process {
            self.allocated.values_mut().for_each(|amount| *amount = Amount::default());
        }
    }

    /// Must come before anything moves or dies. An object that still has no type is being allocated, and waits.
    pub fn find_types(&mut self, host: &dyn Host) {
        let typed: Vec<_> =
            self.untyped.extract_if(.., |(it, ..)| !it.type_word().bits().is_null()).collect();
        for (object, handle, sample) in typed {
            self.count(host.type_name(object.ty()), handle, sample);
        }
    }

    fn count(&mut self, type_name: String, handle: Option<Address>, sample: Sample) {
        let frames = [Frame { function: type_name, ..Frame::default() }].into_iter().chain(sample.stack);
        let site = self.sites.number(frames.map(|frame| self.frames.number(frame)).collect());
        let amount = [sample.weight, sample.weight * sample.size as f64];
        add(&mut self.allocated, site, amount);
        self.watched.extend(handle.map(|handle| Watched { handle, site, amount }));
    }

    /// Frees the handles. `find_types` has left no sample waiting.
    pub fn close(self, handles: &Handles) {
        self.watched.iter().for_each(|watched| watched.release(handles));
    }

    /// Brings a file up to date. A stream takes only one profile, and so waits for `finish`.
    pub fn update(&mut self, handles: &Handles, interval: usize) -> Result<()> {
        let Some(mut output) = self.output.take() else { return Ok(()) };
        output.follow_fork()?;
        let written = if output.can_rewrite() { self.write(&mut output, handles, interval) } else { Ok(()) };
        self.output = Some(output);
        written
    }

    /// For the end of the profile, the heap or the process. An exit handler may still update a file.
    pub fn finish(&mut self, handles: &Handles, interval: usize) -> Result<()> {
        let Some(mut output) = self.output.take().filter(|it| !it.is_left_to_parent()) else { return Ok(()) };
        let written = self.write(&mut output, handles, interval);
        self.output = Some(output).filter(Output::can_rewrite);
        written
    }

    fn write(&mut self, output: &mut Output, handles: &Handles, interval: usize) -> Result<()> {
        check_room(pprof::COMPRESSOR_BYTES)?;
        self.forget_parent();
        let profile = self.to_pprof(handles, interval);
        output.replace(|out| profile.write_to(out))
    }

    fn to_pprof(&self, handles: &Handles, interval: usize) -> pprof::Profile {
        let mut in_use = BTreeMap::new();
        self.watched
            .iter()
            .filter(|it| it.is_alive(handles))
            .for_each(|it| add(&mut in_use, it.site, it.amount));
        let samples = self.allocated.iter().map(|(site, &allocated)| {
            let amounts = [allocated, in_use.get(site).copied().unwrap_or_default()];
            pprof::Sample {
                locations: self.sites.values()[*site].iter().map(|&frame| frame as u64 + 1).collect(),
                values: amounts.as_flattened().iter().map(|value| (value + 0.5) as i64).collect(),
            }
        });

        let (mut strings, mut functions) = (Numbering::default(), Numbering::default());
        let mut text = |text: &str| strings.number(text.to_owned()) as u64;
        // The format wants the empty string first.
        text("");
        let locations = (1..).zip(self.frames.values()).map(|(id, frame)| {
            let function = functions.number((text(&frame.function), text(&frame.file))) as u64 + 1;
            pprof::Location { id, mapping: 1, lines: vec![pprof::Line { function, line: frame.line }] }
        });
        let locations = locations.collect();
        let [alloc_objects, alloc_space, inuse_objects, inuse_space, space] = [
            ("alloc_objects", "count"),
            ("alloc_space", "bytes"),
            ("inuse_objects", "count"),
            ("inuse_space", "bytes"),
            ("space", "bytes"),
        ]
        .map(|(name, unit)| pprof::ValueType { name: text(name), unit: text(unit) });
        let functions =
            (1..).zip(functions.values()).map(|(id, &(name, file))| pprof::Function { id, name, file });
        pprof::Profile {
            default_sample_type: alloc_space.name,
            sample_types: vec![alloc_objects, alloc_space, inuse_objects, inuse_space],
            samples: samples.collect(),
            mappings: vec![pprof::Mapping { id: 1, has_functions: true }],
            locations,
            functions: functions.collect(),
            strings: strings.values().to_vec(),
            period_type: Some(space),
            period: interval as u64,
        }
    }
}

//! What a host says of a type, and the checks that make it safe to trace.

use std::ffi::CString;

use crate::object::{
    ARRAY_HEAD, Address, Alignment, HOST_BYTES, LENGTH_END, ObjectRef, SlotRun, TraceFn, WORD,
};
use crate::report::{Error, Result, check_room};

const MAX_ELEMENT_SIZE: usize = 65_535;
const MAX_INSTANCE_SIZE: usize = 16 << 20;
const MAX_ALIGNMENT: usize = Alignment::MAX;
const DOUBLE: usize = size_of::<f64>();
/// The type word.
const OBJECT_HEAD: usize = WORD;

pub type ReleaseFn = Box<dyn Fn(ObjectRef) + Send + Sync>;
pub type FreedFn = Box<dyn FnOnce() + Send + Sync>;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Finalizer {
    #[default]
    None,
    Ordinary,
    /// Queued after the ordinary ones.
    Critical,
}

#[derive(Default)]
pub struct Descriptor {
    pub name: CString,
    /// From the reference to the end of the fields, or to the first element.
    pub instance_size: usize,
    /// Zero for a plain object.
    pub element_size: usize,
    pub fields: Vec<SlotRun>,
    pub element_slots: Vec<SlotRun>,
    /// Of a count of the elements that are in use.
    pub used_offset: Option<usize>,
    /// Of the address `aligned_offset` bytes past the reference. Zero asks for nothing.
    pub alignment: usize,
    pub aligned_offset: usize,
    /// Its elements are doubles.
    pub has_doubles: bool,
    pub finalizer: Finalizer,
    pub trace: Option<TraceFn>,
    /// That may run on any thread, at any time.
    pub traces_concurrently: bool,
    pub release: Option<ReleaseFn>,
    pub freed: Option<FreedFn>,
    pub host_word: Address,
    /// The same as a heap with wide values reads it, on a target that has such.
    pub wide: Option<Result<Box<Descriptor>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Claim {
    None,
    /// Several runs may share a word if each has a tag, as the members of a union do.
    Shared,
    Exclusive,
}

impl Descriptor {
    pub fn array(name: CString, element_size: usize, element_slots: Vec<SlotRun>) -> Result<Self> {
        let array = Self { name, instance_size: ARRAY_HEAD, element_size, element_slots, ..Self::default() };
        if element_size == 0 {
            return Err(array.fault("elementSize is 0, but there are no arrays of void".into()));
        }
        Ok(array)
    }

    /// For an array that may be of doubles or of 64-bit integers, if it has no references.
    pub fn aligned_by_size(self) -> Self {
        let is_wide = self.element_slots.is_empty() && self.element_size.is_multiple_of(DOUBLE);
        Self { alignment: if is_wide { DOUBLE } else { 0 }, ..self }
    }

    /// For one that has been checked.
    pub(super) fn alignment(&self) -> Option<Alignment> {
        let alignment = match self.has_doubles && self.alignment < DOUBLE {
            true => Alignment::new(DOUBLE, self.instance_size),
            false => Alignment::new(self.alignment, self.aligned_offset),
        };
        Some(alignment).filter(|&it| it != Alignment::WORD)
    }

    fn fault(&self, fault: String) -> Error {
        Error::Argument(format!("in the type {:?}, {fault}", self.name))
    }

    pub(super) fn check(&self) -> Result<()> {
        let Self { instance_size, element_size, alignment, aligned_offset, .. } = *self;
        let head = if element_size == 0 { OBJECT_HEAD } else { ARRAY_HEAD };
        let fault = if element_size > MAX_ELEMENT_SIZE {
            format!("elementSize is {element_size}, but may be {MAX_ELEMENT_SIZE} at most")
        } else if !(head..=MAX_INSTANCE_SIZE).contains(&instance_size) {
            format!(
                "instanceSize is {instance_size}, but must be {head}, the size of the head, to {MAX_INSTANCE_SIZE}"
            )
        } else if !self.element_slots.is_empty() && !(element_size | instance_size).is_multiple_of(WORD) {
            format!(
                "elementSize is {element_size} and instanceSize {instance_size}, but elements with references need multiples of {WORD}"
            )
        } else if alignment > MAX_ALIGNMENT || alignment != 0 && !alignment.is_power_of_two() {
            format!("alignment is {alignment}, but must be a power of two up to {MAX_ALIGNMENT}")
        } else if aligned_offset > instance_size || !aligned_offset.is_multiple_of(alignment.clamp(1, WORD)) {
            format!("alignedOffset is {aligned_offset}, but must be a multiple of {WORD} up to instanceSize")
        } else if self.has_doubles && (element_size != DOUBLE || !self.element_slots.is_empty()) {
            format!("elementSize is {element_size}, but doubles take {DOUBLE} bytes and have no slots")
        } else if self.has_doubles && !self.can_align_doubles() {
            format!("instanceSize is {instance_size}, where doubles would not be aligned to {DOUBLE} bytes")
        } else if self.finalizer == Finalizer::Critical && element_size != 0 {
            "a critical finalizer is asked for, which a type with elements cannot have".into()
        } else if let Some(used) = self.used_offset.filter(|&it| element_size == 0 || !self.has_count_at(it))
        {
            format!(
                "usedOffset is {used}, but must be that of 4 aligned bytes between the length and the elements"
            )
        } else {
            self.check_slots(&self.fields, head, instance_size, "the fields")?;
            return self.check_slots(&self.element_slots, 0, element_size, "an element");
        };
        Err(self.fault(fault))
    }

    fn can_align_doubles(&self) -> bool {
        match self.alignment < DOUBLE {
            true => self.instance_size.is_multiple_of(WORD),
            false => (self.instance_size - self.aligned_offset).is_multiple_of(DOUBLE),
        }
    }

    fn has_count_at(&self, offset: usize) -> bool {
        offset.is_multiple_of(4) && offset >= LENGTH_END && offset.saturating_add(4) <= self.instance_size
    }

    /// Checks that the slots are aligned, lie with their tags between `start` and `end`, and are described once.
    fn check_slots(&self, runs: &[SlotRun], start: usize, end: usize, place: &str) -> Result<()> {
        let words = if runs.is_empty() { 0 } else { end / WORD };
        // For the claims, and for the lists of slots from which the GCDesc is made.
        check_room(
            words + 8 * WORD * runs.iter().map(|run| run.count).fold(0, usize::saturating_add).min(words),
        )?;
        let mut claims = vec![Claim::None; words];
        let slots = runs.iter().flat_map(SlotRun::columns).flat_map(|run| {
            (0..run.count).map(move |it| (run.kind, run.offset.saturating_add(it * run.stride)))
        });
        for (kind, offset) in slots {
            let claim = if kind.tag.is_some() { Claim::Shared } else { Claim::Exclusive };
            // The tag may be one of the header's bytes that are the host's, or of the length's padding.
            let is_hosts = |tag: usize| {
                start != 0
                    && ((0..HOST_BYTES).contains(&tag.wrapping_add(WORD))
                        || (LENGTH_END..start).contains(&tag))
            };
            let stray_tag = kind.tag.map(|tag| offset.wrapping_add_signed(tag.offset));
            let stray_tag = stray_tag.filter(|&tag| !(start..end).contains(&tag) && !is_hosts(tag));
            let fault = if !offset.is_multiple_of(WORD) {
                format!("is not a multiple of {WORD}")
            } else if offset < start || offset.saturating_add(kind.size()) > end {
                format!("lies outside {place}, from offset {start} to {end}")
            } else if start != 0
                && self.used_offset.is_some_and(|used| used.wrapping_sub(offset) < kind.size())
            {
                "holds the count at usedOffset".into()
            } else if let Some(tag) = stray_tag {
                format!("has its tag at offset {}, outside {place}", tag as isize)
            } else {
                let mut before = claims[offset / WORD..][..kind.size() / WORD]
                    .iter_mut()
                    .map(|it| std::mem::replace(it, claim));
                if before.all(|it| it == Claim::None || [it, claim] == [Claim::Shared; 2]) {
                    continue;
                }
                "is described twice".into()
            };
            return Err(self.fault(format!("the slot at offset {} {fault}", offset as isize)));
        }
        Ok(())
    }
}

//! What a host says of a type, and the checks that make it safe to trace.

use std::ffi::CString;

use crate::object::{ARRAY_HEAD, Address, LENGTH_END, ObjectRef, SlotRun, TraceFn, WORD};
use crate::report::{Error, Result, check_room};

const MAX_ELEMENT_SIZE: usize = 65_535;
const MAX_INSTANCE_SIZE: usize = 16 << 20;
const MAX_ALIGNMENT: usize = 64;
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
    pub finalizer: Finalizer,
    pub trace: Option<TraceFn>,
    /// That may run on any thread, at any time.
    pub traces_concurrently: bool,
    pub release: Option<ReleaseFn>,
    pub freed: Option<FreedFn>,
    pub host_word: Address,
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
                "elementSize is {element_size} and instanceSize {instance_size}, but elements with references need multiples of 8"
            )
        } else if alignment > MAX_ALIGNMENT || alignment != 0 && !alignment.is_power_of_two() {
            format!("alignment is {alignment}, but must be a power of two up to {MAX_ALIGNMENT}")
        } else if aligned_offset > instance_size || !aligned_offset.is_multiple_of(alignment.clamp(1, WORD)) {
            format!("alignedOffset is {aligned_offset}, but must be a multiple of 8 up to instanceSize")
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

    fn has_count_at(&self, offset: usize) -> bool {
        offset.is_multiple_of(4) && offset >= LENGTH_END && offset.saturating_add(4) <= self.instance_size
    }

    /// Checks that the slots are aligned, lie with their tags between `start` and `end`, and are described once.
    fn check_slots(&self, runs: &[SlotRun], start: usize, end: usize, place: &str) -> Result<()> {
        let words = if runs.is_empty() { 0 } else { end / WORD };
        // For the claims, and for the lists of slots from which the GCDesc is made.
        check_room(words + 8 * WORD * runs.iter().map(|run| run.count).sum::<usize>().min(words))?;
        let mut claims = vec![Claim::None; words];
        let slots = runs
            .iter()
            .flat_map(SlotRun::columns)
            .flat_map(|run| run.offsets().map(move |it| (run.kind, it)));
        for (kind, offset) in slots {
            let claim = if kind.tag.is_some() { Claim::Shared } else { Claim::Exclusive };
            // The tag may be one of the header's four bytes that are the host's, or of the length's padding.
            let is_hosts =
                |tag: usize| start != 0 && (tag.wrapping_add(WORD) < 4 || (LENGTH_END..start).contains(&tag));
            let stray_tag = kind.tag.map(|tag| offset.wrapping_add_signed(tag.offset));
            let stray_tag = stray_tag.filter(|&tag| !(start..end).contains(&tag) && !is_hosts(tag));
            let fault = if !offset.is_multiple_of(WORD) {
                "is not a multiple of 8".into()
            } else if offset < start || offset.saturating_add(WORD) > end {
                format!("lies outside {place}, from offset {start} to {end}")
            } else if start != 0 && self.used_offset.is_some_and(|used| used / WORD == offset / WORD) {
                "holds the count at usedOffset".into()
            } else if let Some(tag) = stray_tag {
                format!("has its tag at offset {}, outside {place}", tag as isize)
            } else {
                match (std::mem::replace(&mut claims[offset / WORD], claim), claim) {
                    (Claim::None, _) | (Claim::Shared, Claim::Shared) => continue,
                    _ => "is described twice".into(),
                }
            };
            return Err(self.fault(format!("the slot at offset {} {fault}", offset as isize)));
        }
        Ok(())
    }
}

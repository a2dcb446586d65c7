//! Finding the slots of an object. `Instance::scan` does that for every layout.

use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::{
    Address, Edge, Extension, Form, HALF_BITS, Instance, ObjectRef, Singles, Slot, SlotRun, TypeFlags,
    Visitor, WORD,
};

/// Visiting all of a run this short costs less than finding the part that was asked for.
const MAX_UNCLIPPED_SLOTS: usize = 32;
/// With no more elements than this, the slots of an object are visited one by one.
const MAX_SINGLY: usize = 8;
const EVERYWHERE: Range<Address> = Address::NULL..Address(usize::MAX);

/// Where the references of an object lie, for a type that has them in a row or has none.
#[derive(Clone, Copy)]
pub struct PlainRun {
    offset: usize,
    count: usize,
}

impl PlainRun {
    /// `None` if the type is laid out in any other way.
    #[inline(always)]
    pub fn of(instance: Instance) -> Option<Self> {
        let ty = instance.ty();
        if ty.has(TypeFlags::SPECIAL) {
            None
        } else if ty.has(TypeFlags::REFERENCES) {
            let count = || ty.descriptor(3).wrapping_add(instance.size()) / WORD;
            ty.has_one_run().then(|| Self { offset: ty.descriptor(2), count: count() })
        } else {
            Some(Self { offset: 0, count: 0 })
        }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.count == 0
    }

    /// # Safety
    /// `object` must be of that type and size.
    #[inline(always)]
    pub unsafe fn slots_of(self, object: ObjectRef) -> impl DoubleEndedIterator<Item = Slot> {
        // SAFETY: the caller's promise.
        (0..self.count).map(move |index| unsafe { Slot::at(object.address() + self.offset + index * WORD) })
    }
}

impl Instance {
    /// Visits all slots, or at least those in `window`. The two usual layouts, a row of references and a row of
    /// values, are compiled into the caller.
    ///
    /// # Safety
    /// `extension` must be that of the type.
    #[inline(always)]
    pub unsafe fn scan(
        self,
        extension: Option<&Extension>,
        window: Option<Range<Address>>,
        mut visitor: impl Visitor,
    ) {
        let ty = self.ty();
        match extension {
            None if !ty.has(TypeFlags::REFERENCES) => {}
            None if ty.has_one_run() => visit_row(self.plain_run(0), &window, Form::Plain, &mut visitor),
            None => self.scan_gc_desc(window, visitor),
            Some(Extension { values: Some(row), .. }) => {
                let start = self.object().address() + row.offset;
                let end = start + (row.count + row.per_element * self.object().length()) * WORD;
                visit_row(start..end, &window, Form::Value, &mut visitor);
            }
            Some(extension @ Extension { singles: Some(singles), .. })
                if extension.element_slots.is_empty() || self.object().length() <= MAX_SINGLY =>
            {
                self.scan_singly(extension, singles, visitor);
            }
            Some(extension) => self.scan_described(extension, window.unwrap_or(EVERYWHERE), visitor),
        }
    }

    /// What its elements in `window` hold. Panics unless they are words.
    #[inline(always)]
    pub fn words(self, window: Option<Range<Address>>) -> impl Iterator<Item = usize> {
        assert!(self.ty().has_elements() && self.ty().element_size() == WORD);
        let (all, window) = (self.object().element(0)..self.body().end, window.unwrap_or(EVERYWHERE));
        let start = all.start.max(Address(window.start.0 & !(WORD - 1)));
        let count = all.end.min(window.end).0.saturating_sub(start.0).div_ceil(WORD);
        // SAFETY: these lie in the object.
        (0..count).map(move |index| unsafe { Slot::at(start + index * WORD) }.load())
    }

    #[inline(always)]
    fn plain_run(self, index: usize) -> Range<Address> {
        let start = self.object().address() + self.ty().descriptor(2 + 2 * index);
        start..start + self.ty().descriptor(3 + 2 * index).wrapping_add(self.size())
    }

    #[inline(never)]
    fn scan_gc_desc(self, window: Option<Range<Address>>, mut visitor: impl Visitor) {
        let (object, ty) = (self.object(), self.ty());
        let count = ty.descriptor(1) as isize;
        if count > 0 {
            for index in 0..count as usize {
                visit_row(self.plain_run(index), &window, Form::Plain, &mut visitor);
            }
            return;
        }
        // An array of structs: the same steps for each element, counted from its first reference.
        let first = object.address() + ty.descriptor(2);
        for element in
            overlapping(first, ty.element_size(), object.length(), window.as_ref().unwrap_or(&EVERYWHERE))
        {
            let mut cursor = first + element * ty.element_size();
            for step in 0..count.unsigned_abs() {
                let step = ty.descriptor(3 + step);
                let end = cursor + step % (1 << HALF_BITS) * WORD;
                visit_row(cursor..end, &window, Form::Plain, &mut visitor);
                cursor = end + (step >> HALF_BITS);
            }
        }
    }

    #[inline(never)]
    fn scan_singly(self, extension: &Extension, singles: &Singles, mut visitor: impl Visitor) {
        let object = self.object().address();
        let count = if extension.element_slots.is_empty() { 0 } else { self.elements_in_use(extension) };
        // SAFETY: they are those of its type.
        unsafe {
            singles.visit(
                object,
                (object + extension.head_size, count, self.ty().element_size()),
                &mut visitor,
            )
        };
    }

    /// Visits the described slots of the head and of each element in use that overlap `window`.
    #[inline(never)]
    fn scan_described(self, extension: &Extension, window: Range<Address>, mut visitor: impl Visitor) {
        let object = self.object();
        let first = object.address() + extension.head_size;
        if window.start < first {
            for run in &extension.fields {
                visit_in_each(object.address(), (1, 0), run, &window, &mut visitor);
            }
        }
        if extension.element_slots.is_empty() {
            return;
        }
        let size = self.ty().element_size();
        let elements = overlapping(first, size, self.elements_in_use(extension), &window);
        let start = first + elements.start * size;
        for run in &extension.element_slots {
            if run.count == 1 {
                // SAFETY: the runs of a type were checked to lie inside its elements.
                unsafe { run.visit_at(start + run.offset, elements.len(), size, &mut visitor) };
            } else {
                visit_in_each(start, (elements.len(), size), run, &window, &mut visitor);
            }
        }
    }

    #[inline(always)]
    fn elements_in_use(self, extension: &Extension) -> usize {
        let used = |offset| {
            // SAFETY: the offset was checked to lie inside the type's instances.
            unsafe { AtomicU32::from_ptr((self.object().address() + offset).pointer()) }.load(Relaxed)
                as usize
        };
        self.object().length().min(extension.used_offset.map_or(usize::MAX, used))
    }

    /// Its body, without the elements that are not in use.
    ///
    /// # Safety
    /// `extension` must be that of the type.
    #[inline(always)]
    pub unsafe fn body_in_use(self, extension: Option<&Extension>) -> Range<Address> {
        let Some(extension) = extension.filter(|it| it.used_offset.is_some()) else { return self.body() };
        self.body().start..self.object().start() + self.ty().size_of(self.elements_in_use(extension))
    }
}

#[inline(always)]
fn visit_row(row: Range<Address>, window: &Option<Range<Address>>, form: Form, visitor: &mut impl Visitor) {
    let Range { start: mut word, end } = match window {
        Some(window) => row.start.max(Address(window.start.0 & !(WORD - 1)))..row.end.min(window.end),
        None => row,
    };
    while word < end {
        // SAFETY: the object's type says that these words are its slots.
        visitor.strong(Edge { slot: unsafe { Slot::at(word) }, form });
        word += WORD;
    }
}

/// The indices of those of `length` elements at `first` that overlap `window`.
#[inline(always)]
fn overlapping(first: Address, size: usize, length: usize, window: &Range<Address>) -> Range<usize> {
    let end = first + length * size;
    let low = if window.start <= first { 0 } else { (window.start - first) / size };
    let high = if window.end >= end { length } else { window.end.0.saturating_sub(first.0).div_ceil(size) };
    low..high
}

/// Visits a run in each of `count` things that lie `size` bytes apart.
#[inline(never)]
fn visit_in_each(
    first: Address,
    (count, size): (usize, usize),
    run: &SlotRun,
    window: &Range<Address>,
    visitor: &mut impl Visitor,
) {
    for base in (0..count).map(|index| first + index * size) {
        let part = if run.count <= MAX_UNCLIPPED_SLOTS { 0..run.count } else { run.clipped(base, window) };
        // SAFETY: the runs of a type were checked to lie inside its instances.
        unsafe { run.visit_at(base + run.offset + part.start * run.stride, part.len(), run.stride, visitor) };
    }
}

impl SlotRun {
    /// The part of the run that has a slot in `window`, be it a key or its value.
    fn clipped(&self, base: Address, window: &Range<Address>) -> Range<usize> {
        let reach = self.value.map_or(0, |value| value.offset.unsigned_abs());
        let wider =
            Address(window.start.0.saturating_sub(reach))..Address(window.end.0.saturating_add(reach));
        overlapping(base + self.offset, self.stride, self.count, &wider)
    }
}

//! Slots described as data: where they lie, how to read them, and how firmly they hold their targets.

use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use super::{Address, Edge, Form, HAS_SHORT_WORDS, Scanning, Slot, Visitor, WORD, ones};

/// How many slots are sieved together, and from how many on their targets are fetched before any is visited.
const BATCH: usize = u64::BITS as usize;
const MIN_FETCHED: usize = 8;

/// `count` slots of one kind, `stride` bytes apart.
#[derive(Clone, Copy, PartialEq)]
pub struct SlotRun {
    pub offset: usize,
    pub count: usize,
    pub stride: usize,
    pub kind: SlotKind,
    /// With this, each slot is the key of an *entry*.
    pub value: Option<EntryValue>,
}

/// The value of an entry, `offset` bytes from its key.
#[derive(Clone, Copy, PartialEq)]
pub struct EntryValue {
    pub offset: isize,
    pub kind: SlotKind,
}

#[derive(Clone, Copy, PartialEq)]
pub struct SlotKind {
    pub form: Form,
    pub strength: Strength,
    pub tag: Option<Tag>,
    /// It holds a value of two words, whose first has any address.
    pub is_wide: bool,
    /// What it gets when it is cleared.
    pub tombstone: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Strength {
    Strong,
    /// Cleared as soon as its target is found dead.
    Weak,
    /// Cleared only when that is gone for good.
    WeakLong,
}

/// A byte, `offset` bytes from its slot, that says what the slot holds.
#[derive(Clone, Copy, PartialEq)]
pub struct Tag {
    pub offset: isize,
    pub references: TagSet,
    /// Those of them that a weak slot holds as if it were strong.
    pub kept: Option<TagSet>,
    /// The tombstone goes here, and the slot gets null.
    pub takes_tombstone: bool,
}

/// The tags that equal `bits` when they are masked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct TagSet {
    pub mask: u8,
    pub bits: u8,
}

impl TagSet {
    #[inline(always)]
    fn has(self, tag: u8) -> bool {
        tag & self.mask == self.bits
    }
}

impl SlotKind {
    pub const PLAIN: Self = Self::strong(Form::Plain);

    pub const fn strong(form: Form) -> Self {
        Self { form, strength: Strength::Strong, tag: None, is_wide: false, tombstone: 0 }
    }

    /// The bytes of a slot.
    #[inline(always)]
    pub fn size(&self) -> usize {
        if HAS_SHORT_WORDS && self.is_wide { 2 * WORD } else { WORD }
    }

    fn scanning(&self) -> Scanning {
        match self.tag {
            _ if self.form.needs_search() => Scanning::Paused,
            Some(_) => Scanning::Wary,
            None if self.size() > WORD => Scanning::Wary,
            None => Scanning::Concurrent,
        }
    }
}

/// One slot, with its kind.
#[derive(Clone, Copy)]
struct Field<'a> {
    slot: Slot,
    kind: &'a SlotKind,
}

impl<'a> Field<'a> {
    /// # Safety
    /// The slot, with all its words, and its tag must be valid for as long as this is in use.
    #[inline(always)]
    unsafe fn at(address: Address, kind: &'a SlotKind) -> Self {
        // SAFETY: the caller's promise.
        Self { slot: unsafe { Slot::at(address) }, kind }
    }

    /// Relaxed, like the accesses to the slot.
    #[inline(always)]
    fn byte_of(self, tag: &Tag) -> &'a AtomicU8 {
        // SAFETY: promised to `at`.
        unsafe { AtomicU8::from_ptr(self.slot.address().offset(tag.offset).pointer()) }
    }

    #[inline(always)]
    fn read(self, tag: &Tag) -> u8 {
        self.byte_of(tag).load(Relaxed)
    }

    #[inline(always)]
    fn holds_reference(self) -> bool {
        self.kind.tag.as_ref().is_none_or(|tag| tag.references.has(self.read(tag)))
    }

    #[inline(always)]
    fn edge(self) -> Edge {
        Edge { slot: self.slot, form: if self.holds_reference() { self.kind.form } else { Form::Inert } }
    }

    /// Whether what it holds at present would be let go.
    #[inline(always)]
    fn is_weak(self) -> bool {
        let is_kept = |tag: &Tag| tag.kept.is_some_and(|kept| kept.has(self.read(tag)));
        self.kind.strength != Strength::Strong && !self.kind.tag.as_ref().is_some_and(is_kept)
    }

    /// Its words, each with its part of the tombstone.
    #[inline(always)]
    fn words(self) -> impl Iterator<Item = (Slot, usize)> {
        (0..self.kind.size()).step_by(WORD).map(move |offset| {
            // SAFETY: promised to `at`.
            (
                unsafe { Slot::at(self.slot.address() + offset) },
                (self.kind.tombstone >> (8 * offset)) as usize,
            )
        })
    }

    #[inline(always)]
    fn is_cleared(self) -> bool {
        match &self.kind.tag {
            Some(tag) if tag.takes_tombstone => self.read(tag) == self.kind.tombstone as u8,
            // A number may have the tombstone's bits.
            _ => self.words().all(|(word, part)| word.load() == part) && self.holds_reference(),
        }
    }

    fn clear(self) {
        match self.kind.tag.filter(|tag| tag.takes_tombstone) {
            Some(tag) => {
                self.byte_of(&tag).store(self.kind.tombstone as u8, Relaxed);
                self.words().for_each(|(word, _)| word.store(0));
            }
            None => self.words().for_each(|(word, part)| word.store(part)),
        }
    }

    #[inline(always)]
    fn lapse(self, other: Option<Field<'a>>) -> Lapse<'a> {
        Lapse { is_long: self.kind.strength != Strength::Weak, own: self, other }
    }

    #[inline(always)]
    fn visit(self, visitor: &mut (impl Visitor + ?Sized)) {
        match self.edge() {
            Edge { form: Form::Inert, .. } => visitor.inert(self.slot),
            edge if self.is_weak() => visitor.weak(edge, self.lapse(None)),
            edge => visitor.strong(edge),
        }
    }
}

/// What is to be cleared if the target of a weak slot dies.
#[derive(Clone, Copy)]
pub struct Lapse<'a> {
    /// That waits until the target is gone for good.
    pub is_long: bool,
    own: Field<'a>,
    other: Option<Field<'a>>,
}

impl Lapse<'_> {
    pub fn carry_out(self) {
        self.own.clear();
        self.other.into_iter().for_each(Field::clear);
    }
}

/// An entry lasts until its key dies or its value is cleared. A key may outlast it, for an iterator to find its place by.
#[inline(always)]
fn visit_entry(key: Field, value: Field, visitor: &mut (impl Visitor + ?Sized)) {
    if visitor.may_matter(key.slot.load()) {
        let (edge, is_empty) = (key.edge(), value.is_cleared());
        if edge.form != Form::Inert && (is_empty || key.kind.strength != Strength::Strong) {
            return visit_loose_entry(key, value, is_empty, visitor);
        }
        key.visit(visitor);
    }
    value.visit(visitor);
}

#[inline(never)]
fn visit_loose_entry(key: Field, value: Field, is_empty: bool, visitor: &mut (impl Visitor + ?Sized)) {
    let (key_edge, value_edge) = (key.edge(), value.edge());
    let outlasting = Lapse { is_long: true, ..key.lapse(None) };
    match (key.is_weak(), value.is_weak() && value_edge.form != Form::Inert) {
        (is_weak, _) if is_empty => {
            visitor.weak(key_edge, if is_weak { key.lapse(None) } else { outlasting });
            visitor.inert(value.slot);
        }
        (true, false) if !visitor.may_matter(value.slot.load()) => {
            visitor.weak(key_edge, key.lapse(Some(value)))
        }
        (true, false) => visitor.ephemeron(key_edge, value_edge, key.lapse(Some(value))),
        (true, true) => {
            visitor.weak(key_edge, key.lapse(Some(value)));
            visitor.weak(value_edge, value.lapse(None));
        }
        (false, true) => {
            visitor.ephemeron(value_edge, key_edge, value.lapse(None));
            visitor.weak(key_edge, outlasting);
        }
        (false, false) => {
            for edge in [key_edge, value_edge] {
                visitor.strong(edge);
            }
        }
    }
}

impl SlotRun {
    /// `count` plain references in a row.
    pub fn references(offset: usize, count: usize) -> Self {
        Self { offset, count, stride: WORD, kind: SlotKind::PLAIN, value: None }
    }

    /// Whether all its slots keep their targets alive, whatever they hold.
    #[inline(always)]
    pub fn is_strong(&self) -> bool {
        self.kind.strength == Strength::Strong && self.value.is_none()
    }

    /// Whether they are also of that form, with no tag.
    #[inline(always)]
    pub fn is_just(&self, form: Form) -> bool {
        self.is_strong() && self.kind.form == form && self.kind.tag.is_none()
    }

    /// The run of its entries' values.
    pub fn values(&self) -> Option<Self> {
        let EntryValue { offset, kind } = self.value?;
        Some(Self { offset: self.offset.wrapping_add_signed(offset), kind, value: None, ..*self })
    }

    /// The run of its own slots, and that one.
    pub fn columns(&self) -> impl Iterator<Item = Self> + Clone + use<> {
        [Self { value: None, ..*self }].into_iter().chain(self.values())
    }

    /// Who may scan these slots.
    #[inline(always)]
    pub fn scanning(&self) -> Scanning {
        self.kind.scanning().max(self.value.map_or(Scanning::Concurrent, |it| it.kind.scanning()))
    }

    /// Only the slots at these indices.
    pub fn part(&self, indices: Range<usize>) -> Self {
        Self { offset: self.offset + indices.start * self.stride, count: indices.len(), ..*self }
    }

    pub fn offsets(&self) -> impl Iterator<Item = usize> + use<> {
        let Self { offset, count, stride, .. } = *self;
        (0..count).map(move |index| offset + index * stride)
    }

    /// # Safety
    /// The run's slots, their tags and their values must lie in valid memory when counted from `base`.
    #[inline(always)]
    pub unsafe fn visit(&self, base: Address, visitor: &mut (impl Visitor + ?Sized)) {
        // SAFETY: the caller's promise.
        unsafe { self.visit_at(base + self.offset, self.count, self.stride, visitor) }
    }

    /// The same for a run of one strong slot. It leaves out the value of an entry, which must be strong too.
    ///
    /// # Safety
    /// As for `visit`.
    #[inline(always)]
    pub(super) unsafe fn visit_single(&self, base: Address, visitor: &mut impl Visitor) {
        // SAFETY: the caller's promise.
        let field = |address, kind| unsafe { Field::at(address, kind) };
        let own = field(base + self.offset, &self.kind);
        if !own.holds_reference() {
            return visitor.inert(own.slot);
        }
        match self.value.as_ref().map(|it| field(own.slot.address().offset(it.offset), &it.kind)) {
            Some(value) if value.is_cleared() => visit_loose_entry(own, value, true, visitor),
            _ => visitor.strong(Edge { slot: own.slot, form: self.kind.form }),
        }
    }

    /// Visits `count` slots of its kind, from `first` on.
    ///
    /// # Safety
    /// Those slots, their tags and their values must lie in valid memory.
    #[inline(always)]
    pub unsafe fn visit_at(
        &self,
        first: Address,
        count: usize,
        stride: usize,
        visitor: &mut (impl Visitor + ?Sized),
    ) {
        // SAFETY: the caller's promise.
        let field = |address, kind| unsafe { Field::at(address, kind) };
        let reach = self.value.map_or(0, |value| value.offset);
        let words_at =
            |address: Address| [address, address.offset(reach)].map(|it| field(it, &self.kind).slot.load());
        let (mut start, mut left) = (first, count);
        while left != 0 {
            // Which slots matter is past predicting, so they are sieved with no branch.
            let batch = left.min(BATCH);
            let matters = |index: usize| {
                let [own, value] = words_at(start + index * stride);
                visitor.may_matter(own) | (reach != 0 && visitor.may_matter(value))
            };
            let chosen = (0..batch).fold(0, |bits, index| bits | u64::from(matters(index)) << index);
            if batch >= MIN_FETCHED {
                for [own, value] in ones(chosen).map(|index| words_at(start + index * stride)) {
                    visitor.fetch(own);
                    visitor.fetch(value);
                }
            }
            for index in ones(chosen) {
                let own = field(start + index * stride, &self.kind);
                match &self.value {
                    None => own.visit(visitor),
                    Some(value) => {
                        visit_entry(own, field(own.slot.address().offset(reach), &value.kind), visitor)
                    }
                }
            }
            (start, left) = (start + batch * stride, left - batch);
        }
    }
}

//! Types, which begin like the CLR's MethodTable and have its GCDesc below them.

use bitflags::bitflags;

use super::{
    Address, Alignment, Form, ObjectRef, STRING_BASE_SIZE, Singles, SlotRun, Strength, Visitor, WORD,
    exact_size, rounded_size,
};

bitflags! {
    /// The flags of a MethodTable that the collector reads.
    #[derive(Clone, Copy)]
    pub struct TypeFlags: u32 {
        /// The low 16 bits are the size of an element.
        const ELEMENTS = 0x8000_0000;
        /// A GCDesc lies below the type.
        const REFERENCES = 0x0100_0000;
        const COLLECTIBLE = 0x0020_0000;
        const COLLECTIBLE_IN_NET_8 = 0x1000_0000;
        /// The host may know more: an `Extension`, or an object that owns the type. Each .NET has a rare use for the other's
        /// bit, so testing both spares the tracer a variable.
        const SPECIAL = Self::COLLECTIBLE.bits() | Self::COLLECTIBLE_IN_NET_8.bits();
        /// Only for a host that describes its types: it has an `Alignment`.
        const ALIGNED = 0x0080_0000;
        const FINALIZER = 0x0010_0000;
        /// Only without `ELEMENTS`.
        const CRITICAL_FINALIZER = 0x2;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct TypeRef(Address);

impl TypeRef {
    /// Where a type that the host describes keeps the address of any `Extension`, and its `Alignment`.
    pub const EXTENSION_OFFSET: usize = 16 + WORD;
    pub const ALIGNMENT_OFFSET: usize = Self::EXTENSION_OFFSET + WORD;

    /// # Safety
    /// A type must lie at `address` while this is in use.
    #[inline(always)]
    pub unsafe fn at(address: Address) -> Self {
        Self(address)
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        self.0
    }

    #[inline(always)]
    fn flags(self) -> u32 {
        // SAFETY: a type begins with its flags.
        unsafe { self.0.read() }
    }

    #[inline(always)]
    pub fn has(self, flags: TypeFlags) -> bool {
        self.flags() & flags.bits() != 0
    }

    #[inline(always)]
    pub fn has_elements(self) -> bool {
        self.has(TypeFlags::ELEMENTS)
    }

    /// Whether an instance can keep anything alive.
    #[inline(always)]
    pub fn needs_scanning(self) -> bool {
        self.has(TypeFlags::REFERENCES.union(TypeFlags::SPECIAL))
    }

    pub fn is_laid_out_as_string(self) -> bool {
        self.has_elements() && (self.base_size(), self.element_size()) == (STRING_BASE_SIZE, 2)
    }

    /// `flag` is the one that the host uses for that.
    pub fn has_critical_finalizer(self, flag: TypeFlags) -> bool {
        !self.has_elements() && self.has(flag)
    }

    /// The size of an instance with no elements, header included. Without `ELEMENTS` it is whole words.
    #[inline(always)]
    pub fn base_size(self) -> usize {
        // SAFETY: the base size follows the flags.
        unsafe { (self.0 + 4).read::<u32>() as usize }
    }

    /// Meaningful only with `ELEMENTS`.
    #[inline(always)]
    pub fn element_size(self) -> usize {
        (self.flags() & 0xFFFF) as usize
    }

    /// For a length that an instance may not have room for.
    #[inline(always)]
    pub fn size_wanted_for(self, length: usize) -> usize {
        rounded_size(exact_size(self.base_size(), length as u32, self.element_size()))
    }

    /// Like the next, for a length that fits.
    #[inline(always)]
    pub fn unrounded_size_of(self, length: usize) -> usize {
        self.base_size() + length * self.element_size()
    }

    #[inline(always)]
    pub fn size_of(self, length: usize) -> usize {
        (self.unrounded_size_of(length) + WORD - 1) & !(WORD - 1)
    }

    /// For a type with `REFERENCES`: whether they lie in a row, as in most classes and every array of them.
    #[inline(always)]
    pub fn has_one_run(self) -> bool {
        self.descriptor(1) == 1
    }

    /// The word `index` places below a type that has `REFERENCES`, counting from 1.
    #[inline(always)]
    pub(super) fn descriptor(self, index: usize) -> usize {
        // SAFETY: callers stay within the count that the first word gives.
        unsafe { (self.0 - index * WORD).read() }
    }

    /// # Safety
    /// The type must be special, and come from a host whose special types are described.
    #[inline(always)]
    pub unsafe fn extension<'a>(self) -> &'a Extension {
        // SAFETY: the caller's promise.
        unsafe { (self.0 + Self::EXTENSION_OFFSET).read() }
    }

    /// # Safety
    /// The type must come from a host that describes its types.
    #[inline(always)]
    pub unsafe fn alignment(self) -> Option<Alignment> {
        // SAFETY: the caller's promise.
        self.has(TypeFlags::ALIGNED).then(|| unsafe { (self.0 + Self::ALIGNMENT_OFFSET).read() })
    }
}

/// What the CLR's types cannot say.
pub struct Extension {
    /// Offsets are from the reference.
    pub fields: Box<[SlotRun]>,
    /// Offsets are from the start of an element.
    pub element_slots: Box<[SlotRun]>,
    /// The offset of the first element, or of the end of an object with none.
    pub head_size: usize,
    /// The offset of a count of the elements that are in use. The others may hold anything.
    pub used_offset: Option<usize>,
    pub trace: Option<TraceFn>,
    pub scanning: Scanning,
    pub grip: Grip,
    /// Set if all its slots are strong values in a row, as is usual in a dynamic language.
    pub values: Option<ValueRow>,
    pub singles: Option<Singles>,
    /// What takes its place in a heap whose values are wide, if the type has room for such.
    pub wide: Option<Box<Extension>>,
}

/// The values begin at `offset`. They are `count` among the fields, and then `per_element` for each element.
#[derive(Clone, Copy)]
pub struct ValueRow {
    pub(super) offset: usize,
    pub(super) count: usize,
    pub(super) per_element: usize,
}

impl ValueRow {
    /// The arguments are those of an `Extension` without a trace callback.
    pub fn of(
        fields: &[SlotRun],
        element_slots: &[SlotRun],
        head_size: usize,
        element_size: usize,
    ) -> Option<Self> {
        let in_a_row = |runs: &[SlotRun]| {
            let is_value = |run: &SlotRun| run.is_just(Form::Value);
            let mut offsets: Vec<usize> = runs.iter().flat_map(SlotRun::offsets).collect();
            offsets.sort_unstable();
            let is_row =
                runs.iter().all(is_value) && offsets.windows(2).all(|pair| pair[0] + WORD == pair[1]);
            is_row.then(|| (offsets.first().copied(), offsets.len()))
        };
        let ((first, count), (_, per_element)) = (in_a_row(fields)?, in_a_row(element_slots)?);
        let offset = first.unwrap_or(head_size);
        let joins_up =
            per_element == 0 || per_element * WORD == element_size && offset + count * WORD == head_size;
        joins_up.then_some(Self { offset, count, per_element })
    }
}

/// How an instance holds its targets, which decides when the slots under a card are best traced.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Grip {
    /// Its slots are all described, strong and exact, so each can be traced without its object.
    Lone,
    /// They need the object.
    Joint,
    /// Some are weak, so they are best looked at once all else has been traced.
    PartlyWeak,
    /// None can keep anything alive.
    Weak,
}

impl Grip {
    /// For a type without a trace callback.
    pub fn of<'a>(runs: impl Iterator<Item = &'a SlotRun> + Clone) -> Self {
        let mut kinds = runs.clone().flat_map(SlotRun::columns).map(|column| column.kind);
        if runs.clone().all(|run| run.is_strong() && !run.kind.form.needs_search()) {
            Self::Lone
        } else if kinds.clone().all(|kind| kind.strength == Strength::Strong) {
            Self::Joint
        } else if kinds
            .all(|kind| kind.strength != Strength::Strong && kind.tag.is_none_or(|tag| tag.kept.is_none()))
        {
            Self::Weak
        } else {
            Self::PartlyWeak
        }
    }
}

/// Who may scan an instance of a type.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scanning {
    /// Any collector thread, even beside the host's.
    Concurrent,
    /// The same, but a slot does not change together with its tag, its other word, or the count of the elements in use. So what it seems
    /// to refer to may be no object.
    Wary,
    /// Any collector thread, in a pause, since an interior pointer needs a search.
    Paused,
    /// Only the thread that stopped the others, since the host must be called there.
    ByLeader,
}

/// Reports the slots of an object that data cannot describe.
pub type TraceFn = Box<dyn Fn(ObjectRef, &mut dyn Visitor) + Send + Sync>;

impl Extension {
    /// Whether it describes no slot, so that a trace callback reports any that there are.
    pub fn is_only_traced(&self) -> bool {
        self.fields.is_empty() && self.element_slots.is_empty()
    }

    /// Whether it is that of a block.
    #[inline(always)]
    pub fn is_ambiguous(&self) -> bool {
        self.element_slots.first().is_some_and(|run| run.kind.form == Form::Ambiguous)
    }
}

//! The ways in which a word can refer to an object.

use std::ops::Range;

use super::{ADDRESS_BITS, ARRAY_HEAD, Address, HAS_SHORT_WORDS, Lapse, Runs, Slot, WORD};

/// How a heap's dynamically typed values say that they are references, and to where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueEncoding {
    pub match_mask: u64,
    pub match_bits: u64,
    pub tag_shift: u32,
    /// Bit n is set if a value whose six bits at `tag_shift` equal n is a reference.
    pub reference_tags: u64,
    pub address_mask: usize,
    /// The same for a word of unknown type, which may have a tag in any bit that the heap's addresses leave free.
    pub pointer_mask: usize,
    /// The bits that are tested. Where they reach past a word, values are *wide*: each takes two.
    pub tested_bits: u64,
}

impl ValueEncoding {
    /// Every value is a bare reference.
    pub const PLAIN: Self = Self {
        match_mask: 0,
        match_bits: 0,
        tag_shift: 0,
        reference_tags: u64::MAX,
        address_mask: usize::MAX,
        pointer_mask: usize::MAX,
        tested_bits: 0,
    };

    /// The encoding in a heap whose addresses end at `end`. A lower heap gets no smaller mask, or more numbers would pass for pointers.
    pub fn below(self, end: Address) -> Self {
        const ALWAYS_ADDRESS: usize =
            usize::MAX >> (usize::BITS - if HAS_SHORT_WORDS { ADDRESS_BITS } else { 47 });
        Self {
            pointer_mask: self.address_mask & (usize::MAX >> (end.0 - 1).leading_zeros() | ALWAYS_ADDRESS),
            ..self
        }
    }

    #[inline(always)]
    pub fn is_wide(&self) -> bool {
        usize::try_from(self.tested_bits).is_err()
    }

    /// The value in `slot`, whose first word has been read as `word`.
    #[inline(always)]
    fn value_in(&self, slot: Slot, word: usize) -> u64 {
        // SAFETY: a host whose values are wide has two words for each.
        let second = || unsafe { Slot::at(slot.address() + WORD) }.load() as u64;
        word as u64 | if self.is_wide() { second() << 32 } else { 0 }
    }

    /// The address in `value`, or null if it is not a reference.
    #[inline(always)]
    fn address_in(&self, value: u64) -> Address {
        let tagged = self.reference_tags.wrapping_shr(value.wrapping_shr(self.tag_shift) as u32) & 1 != 0;
        let is_reference = tagged && value & self.match_mask == self.match_bits;
        Address(if is_reference { value as usize & self.address_mask } else { 0 })
    }

    /// What a word of unknown type would point to.
    #[inline(always)]
    pub fn as_pointer(&self, word: usize) -> Address {
        Address(word & self.pointer_mask)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Form {
    /// A reference, or null.
    Plain,
    /// A value in the heap's encoding.
    Value,
    /// A pointer to the first element of an array that has no fields.
    Elements,
    /// A pointer to any byte of an object, or just past its end.
    Interior,
    /// Any word. It keeps what it may point into, and so is only for a heap that never moves.
    Ambiguous,
    /// No reference at present, says a tag beside it.
    Inert,
}

impl Form {
    /// Whether its address has yet to be looked up among the objects.
    #[inline(always)]
    pub fn needs_search(self) -> bool {
        matches!(self, Self::Interior | Self::Ambiguous)
    }
}

/// A slot, with the way to read it.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub slot: Slot,
    pub form: Form,
}

impl Edge {
    #[inline(always)]
    pub fn plain(slot: Slot) -> Self {
        Self { slot, form: Form::Plain }
    }

    /// The address that the slot holds, or null.
    #[inline(always)]
    pub fn address(self, encoding: &ValueEncoding) -> Address {
        self.address_in(self.slot.load(), encoding)
    }

    /// The same, if the slot has been read as `word`.
    #[inline(always)]
    pub fn address_in(self, word: usize, encoding: &ValueEncoding) -> Address {
        match self.form {
            Form::Plain | Form::Interior => Address(word),
            Form::Value => encoding.address_in(encoding.value_in(self.slot, word)),
            Form::Elements => Address(word) - ARRAY_HEAD,
            Form::Ambiguous => encoding.as_pointer(word),
            Form::Inert => Address::NULL,
        }
    }
}

/// Receives edges. It accepts null, addresses outside the heap, and the same slot more than once.
pub trait Visitor {
    fn strong(&mut self, edge: Edge);

    /// Whether it could have anything to do for a slot that holds `word`, whatever the slot's kind and tag. If not, the slot
    /// may be passed by unread.
    #[inline(always)]
    fn may_matter(&self, _word: usize) -> bool {
        true
    }

    /// Learns that a slot which holds `word` is about to be visited.
    #[inline(always)]
    fn fetch(&self, _word: usize) {}

    /// A slot whose tag says that it holds no reference.
    #[inline(always)]
    fn inert(&mut self, _slot: Slot) {}

    fn weak(&mut self, edge: Edge, _lapse: Lapse) {
        self.strong(edge);
    }

    /// A weak key, which keeps the target of `value` alive for as long as its own lives.
    fn ephemeron(&mut self, key: Edge, value: Edge, _lapse: Lapse) {
        self.strong(key);
        self.strong(value);
    }

    /// Many edges in one call.
    fn runs(&mut self, runs: Runs) {
        runs.visit(self);
    }

    /// A root that keeps whatever object it points into alive and in place. Any word is acceptable.
    fn pin(&mut self, _pointer: Address) {}

    /// The same, but the object may die. These come after all pins of the host's.
    fn hold_in_place(&mut self, _pointer: Address) {}

    /// Learns how much memory has been searched for those.
    fn count_read(&mut self, _bytes: usize) {}

    /// Does `spread` with the help of other threads, or returns false.
    fn share(&mut self, _count: usize, _grain: usize, _scan: RootScan) -> bool {
        false
    }
}

/// Reports some of a row of roots, on any thread.
pub type RootScan<'a> = &'a (dyn Fn(Range<usize>, &mut dyn Visitor) + Sync);

impl dyn Visitor + '_ {
    /// Visits `count` items that hold roots. Collector threads may each take a `grain` of them at a time.
    pub fn spread(&mut self, count: usize, grain: usize, scan: RootScan) {
        if count <= grain || !self.share(count, grain, scan) {
            scan(0..count, self);
        }
    }
}

/// Lends a visitor to the scan of an object.
impl<V: Visitor + ?Sized> Visitor for &mut V {
    #[inline(always)]
    fn strong(&mut self, edge: Edge) {
        V::strong(self, edge);
    }

    #[inline(always)]
    fn may_matter(&self, word: usize) -> bool {
        V::may_matter(self, word)
    }

    #[inline(always)]
    fn fetch(&self, word: usize) {
        V::fetch(self, word);
    }

    #[inline(always)]
    fn inert(&mut self, slot: Slot) {
        V::inert(self, slot);
    }

    #[inline(always)]
    fn weak(&mut self, edge: Edge, lapse: Lapse) {
        V::weak(self, edge, lapse);
    }

    #[inline(always)]
    fn ephemeron(&mut self, key: Edge, value: Edge, lapse: Lapse) {
        V::ephemeron(self, key, value, lapse);
    }

    fn runs(&mut self, runs: Runs) {
        V::runs(self, runs);
    }
}

/// Words in the order of their addresses, each with where it points. A visit strikes a word off, by making that null.
pub struct Suspects<'a>(pub &'a mut [(Address, Address)]);

impl Visitor for Suspects<'_> {
    fn strong(&mut self, edge: Edge) {
        self.inert(edge.slot);
    }

    fn inert(&mut self, slot: Slot) {
        if let Ok(index) = self.0.binary_search_by_key(&slot.address(), |suspect| suspect.0) {
            self.0[index].1 = Address::NULL;
        }
    }
}

//! The ways in which a word can refer to an object.

use std::ops::Range;

use super::{Address, Runs, Slot};

/// How a heap's dynamically typed values say that they are references, and to where.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ValueEncoding {
    pub match_mask: usize,
    pub match_bits: usize,
    pub tag_shift: u32,
    /// Bit n is set if a value whose six bits at `tag_shift` equal n is a reference.
    pub reference_tags: u64,
    pub address_mask: usize,
}

impl ValueEncoding {
    /// Every value is a bare reference.
    pub const PLAIN: Self = Self {
        match_mask: 0,
        match_bits: 0,
        tag_shift: 0,
        reference_tags: u64::MAX,
        address_mask: usize::MAX,
    };

    /// The address in `value`, or null if it is not a reference.
    #[inline(always)]
    pub fn address_in(&self, value: usize) -> Address {
        let tagged = self.reference_tags.wrapping_shr(value.wrapping_shr(self.tag_shift) as u32) & 1 != 0;
        let is_reference = tagged && value & self.match_mask == self.match_bits;
        Address(if is_reference { value & self.address_mask } else { 0 })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// A reference, or null.
    Plain,
    /// A value in the heap's encoding.
    Value,
    /// A pointer to any byte of an object, or just past its end.
    Interior,
    /// No reference at present, says a tag beside it.
    Inert,
}

impl Form {
    #[inline(always)]
    pub fn address_in(self, word: usize, encoding: &ValueEncoding) -> Address {
        match self {
            Self::Plain | Self::Interior => Address(word),
            Self::Value => encoding.address_in(word),
            Self::Inert => Address::NULL,
        }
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
        self.form.address_in(self.slot.load(), encoding)
    }
}

/// Receives edges. It accepts null, addresses outside the heap, and the same slot more than once.
pub trait Visitor {
    fn strong(&mut self, edge: Edge);

    fn weak(&mut self, edge: Edge, _tombstone: usize) {
        self.strong(edge);
    }

    fn ephemeron(&mut self, key: Edge, value: Edge, _tombstone: usize) {
        self.strong(key);
        self.strong(value);
    }

    /// Many edges in one call.
    fn runs(&mut self, runs: Runs) {
        runs.visit(self);
    }

    /// A root that keeps whatever object it points into alive and in place. Any word is acceptable.
    fn pin(&mut self, _pointer: Address) {}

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

    fn weak(&mut self, edge: Edge, tombstone: usize) {
        V::weak(self, edge, tombstone);
    }

    fn ephemeron(&mut self, key: Edge, value: Edge, tombstone: usize) {
        V::ephemeron(self, key, value, tombstone);
    }
}

/// Words in the order of their addresses, each with where it points. A visit strikes a word off, by making that null.
pub struct Suspects<'a>(pub &'a mut [(Address, Address)]);

impl Visitor for Suspects<'_> {
    fn strong(&mut self, edge: Edge) {
        if let Ok(index) = self.0.binary_search_by_key(&edge.slot.address(), |suspect| suspect.0) {
            self.0[index].1 = Address::NULL;
        }
    }
}

//! Objects in the CLR's layout. A reference points at the type word; the header is the word before it.

use std::num::NonZeroUsize;
use std::ops::Range;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU32, fence};

use bitflags::bitflags;

use super::{Address, HOST_BYTES, LENGTH_END, Slot, TypeRef, WORD};

const FORWARDED: usize = 1;
const AWAITED: usize = 2;

bitflags! {
    /// The bits of an object's sync word that belong to the collector.
    #[derive(Clone, Copy)]
    pub struct SyncBits: u32 {
        /// Only for a C host: in .NET this bit is the runtime's.
        const REGISTERED_FOR_FINALIZATION = 1 << 28;
        const IMMOVABLE = 1 << 29;
        const FINALIZER_SUPPRESSED = 1 << 30;
    }
}

/// The contents of a type word, which a collection borrows while the threads are stopped.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct TypeWord(usize);

/// What a type word means.
pub enum Header {
    Intact(Instance),
    /// The object has been copied there.
    Forwarded(ObjectRef),
    /// Ephemerons wait for the object to be reached. The record at this address begins with the word that
    /// it displaced.
    Awaited(Address),
}

impl TypeWord {
    pub fn bits(self) -> Address {
        Address(self.0)
    }
}

/// An object with its type and size, read once.
#[derive(Clone, Copy)]
pub struct Instance {
    object: ObjectRef,
    ty: TypeRef,
    size: usize,
}

impl Instance {
    /// # Safety
    /// `word` must be the address of the object's type.
    #[inline(always)]
    unsafe fn new(object: ObjectRef, word: usize) -> Self {
        // SAFETY: the caller's promise.
        let ty = unsafe { TypeRef::at(Address(word)) };
        Self {
            object,
            ty,
            size: if ty.has_elements() { ty.size_of(object.length()) } else { ty.base_size() },
        }
    }

    #[inline(always)]
    pub fn object(self) -> ObjectRef {
        self.object
    }

    #[inline(always)]
    pub fn ty(self) -> TypeRef {
        self.ty
    }

    /// Header included.
    #[inline(always)]
    pub fn size(self) -> usize {
        self.size
    }

    /// All of it but the header.
    #[inline(always)]
    pub fn body(self) -> Range<Address> {
        self.object.address()..self.object.start() + self.size
    }
}

/// A reference to an object, inside the heap or outside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub struct ObjectRef(NonZeroUsize);

impl ObjectRef {
    /// # Safety
    /// An object must lie at `address` whenever it is looked into.
    #[inline(always)]
    pub unsafe fn at(address: Address) -> Self {
        // SAFETY: no object lies at zero.
        Self(unsafe { NonZeroUsize::new_unchecked(address.0) })
    }

    /// # Safety
    /// As for `at`, unless `address` is null.
    #[inline(always)]
    pub unsafe fn or_null(address: Address) -> Option<Self> {
        NonZeroUsize::new(address.0).map(Self)
    }

    /// Writes the header, the type and the length, which is zero for a type without elements.
    ///
    /// # Safety
    /// `address` must come from an allocation of `ty.size_of(length)` bytes, with no safepoint since.
    #[inline(always)]
    pub unsafe fn initialize(address: Address, ty: TypeRef, length: usize) -> Self {
        // SAFETY: the smallest object has these three words.
        unsafe {
            (address - WORD).write([0, ty.address().0, length]);
            Self::at(address)
        }
    }

    #[inline(always)]
    pub fn address(self) -> Address {
        Address(self.0.get())
    }

    /// The address of `object`, or null.
    #[inline(always)]
    pub fn address_of(object: Option<Self>) -> Address {
        object.map_or(Address::NULL, Self::address)
    }

    /// The address of the header, where the object's memory begins.
    #[inline(always)]
    pub fn start(self) -> Address {
        self.address() - WORD
    }

    #[inline(always)]
    fn type_slot(self) -> Slot {
        // SAFETY: every object has a type word.
        unsafe { Slot::at(self.address()) }
    }

    #[inline(always)]
    pub fn type_word(self) -> TypeWord {
        TypeWord(self.type_slot().load())
    }

    /// The type of an object whose type word no collection has borrowed.
    #[inline(always)]
    pub fn ty(self) -> TypeRef {
        let word = self.type_slot().load();
        debug_assert_eq!(word & (FORWARDED | AWAITED), 0);
        // SAFETY: an untagged type word holds a type.
        unsafe { TypeRef::at(Address(word)) }
    }

    /// Likewise.
    #[inline(always)]
    pub fn instance(self) -> Instance {
        // SAFETY: the type is this object's.
        unsafe { Instance::new(self, self.ty().address().0) }
    }

    #[inline(always)]
    pub fn header(self) -> Header {
        self.decode(self.type_word())
    }

    /// `word` is or was its type word.
    #[inline(always)]
    fn decode(self, TypeWord(word): TypeWord) -> Header {
        // SAFETY: a type word holds the type, or what `forward_to` or `await_with` put there.
        unsafe {
            if word & (FORWARDED | AWAITED) == 0 {
                Header::Intact(Instance::new(self, word))
            } else if word & FORWARDED != 0 {
                Header::Forwarded(Self::at(Address(word - FORWARDED)))
            } else {
                Header::Awaited(Address(word - AWAITED))
            }
        }
    }

    /// The same as `instance`, at any stage of a collection.
    pub fn instance_during_collection(self) -> Instance {
        let mut word = self.type_word();
        loop {
            word = match self.decode(word) {
                Header::Intact(instance) => return instance,
                Header::Forwarded(copy) => {
                    // Pairs with `race_to_forward`.
                    fence(Acquire);
                    copy.type_word()
                }
                // SAFETY: promised to `await_with`.
                Header::Awaited(record) => unsafe { record.read() },
            }
        }
    }

    /// # Safety
    /// `copy` must be a copy of this object, whose type only `header` and `instance_during_collection` may read now.
    #[inline(always)]
    pub unsafe fn forward_to(self, copy: ObjectRef) {
        self.type_slot().store(copy.address().0 + FORWARDED);
    }

    /// The same in a race with other collector threads, of which each has its own copy. The loser gets the
    /// winner's. Release order lets whoever follows the pointer into the copy find it whole.
    ///
    /// # Safety
    /// As for `forward_to`, and `ty` must be the type. While threads race, no object may be awaited.
    #[inline(always)]
    pub unsafe fn race_to_forward(self, ty: TypeRef, copy: ObjectRef) -> Result<(), ObjectRef> {
        let (slot, forwarded) = (self.type_slot(), copy.address().0 + FORWARDED);
        let outcome = slot.word().compare_exchange(ty.address().0, forwarded, Release, Relaxed);
        // SAFETY: so the type word has changed to a forwarding pointer.
        outcome.map(drop).map_err(|word| unsafe { Self::at(Address(word - FORWARDED)) })
    }

    /// # Safety
    /// `record` must begin with the present type word, and last until that is restored.
    pub unsafe fn await_with(self, record: Address) {
        self.type_slot().store(record.0 + AWAITED);
    }

    /// # Safety
    /// `word` must be what `await_with` displaced.
    pub unsafe fn restore(self, word: TypeWord) {
        self.type_slot().store(word.0);
    }

    /// The number of elements. For a type without elements, it is what the first field begins with.
    #[inline(always)]
    pub fn length(self) -> usize {
        // SAFETY: the smallest object has this word.
        unsafe { (self.address() + WORD).read::<u32>() as usize }
    }

    /// # Safety
    /// It must have elements, and own the memory for that many, which must be fit to be scanned. No marker may be reading it.
    pub unsafe fn set_length(self, length: usize) {
        // SAFETY: the smallest object has this word.
        unsafe { (self.address() + WORD).write(length as u32) }
    }

    /// # Safety
    /// Instances of `ty` must have the size and the slots of this one, and no collection may have borrowed the type word.
    pub unsafe fn set_type(self, ty: TypeRef) {
        self.type_slot().store(ty.address().0);
    }

    /// Where a string's units begin.
    pub fn chars(self) -> Address {
        self.address() + LENGTH_END
    }

    #[inline(always)]
    pub fn size(self) -> usize {
        self.instance().size()
    }

    /// Copies the host's part of the header, and all that comes after the length and before `end` in `source`.
    ///
    /// # Safety
    /// The two must be distinct instances of one type with elements, that both reach so far, and this one the caller's alone.
    #[inline(always)]
    pub unsafe fn copy_up_to(self, source: ObjectRef, end: Address) {
        let (to, from) = (self.address() + LENGTH_END, source.address() + LENGTH_END);
        // SAFETY: both objects reach this far.
        unsafe {
            self.start().write(source.start().read::<[u8; HOST_BYTES]>());
            to.pointer::<u8>().copy_from_nonoverlapping(from.pointer(), end - from);
        }
    }

    /// Where an element of an array lies.
    pub fn element(self, index: usize) -> Address {
        self.start() + self.ty().unrounded_size_of(index)
    }

    /// The last four bytes of the header. Its bits are independent flags, so relaxed order serves.
    pub fn sync_word(&self) -> &AtomicU32 {
        // SAFETY: every object has a header, and all its users access this part atomically.
        unsafe { AtomicU32::from_ptr((self.address() - 4).pointer()) }
    }

    pub fn has(self, bits: SyncBits) -> bool {
        self.sync_word().load(Relaxed) & bits.bits() != 0
    }

    pub fn set(self, bits: SyncBits) {
        self.sync_word().fetch_or(bits.bits(), Relaxed);
    }

    /// Clears `bits`, and returns whether any was set.
    pub fn take(self, bits: SyncBits) -> bool {
        self.has(bits) && self.sync_word().fetch_and(!bits.bits(), Relaxed) & bits.bits() != 0
    }
}

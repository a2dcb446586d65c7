//! Allocation by type, with the CLR's checks.

use std::sync::atomic::Ordering::Relaxed;

use bitflags::bitflags;

use super::abi::CLR_ABI_VERSION;
use super::running::Running;
use super::types::{alignment_of, definition_of};
use crate::heap::Request;
use crate::object::{
    Alignment, HAS_SHORT_WORDS, MAX_ARRAY_LENGTH, MAX_OBJECT_SIZE, MAX_STRING_LENGTH, ObjectRef, TypeFlags,
    TypeRef, WORD, exact_size,
};
use crate::report::{Error, Result};
use crate::space::Account;

/// Below this many bytes, `GC.AllocateUninitializedArray` finds zeroing cheaper than its slow path.
const MIN_UNINITIALIZED_BYTES: usize = 2048;

bitflags! {
    #[derive(Clone, Copy, PartialEq, Eq)]
    pub struct AllocFlags: u32 {
        const ZEROING_OPTIONAL = 16;
        const PINNED = 64;
    }
}

impl AllocFlags {
    pub fn parse(bits: u32) -> Result<Self> {
        Self::from_bits(bits)
            .ok_or_else(|| Error::Argument(format!("flags is {bits}, but only 16 and 64 are known")))
    }

    pub fn pinned_if(pinned: bool) -> Self {
        if pinned { Self::PINNED } else { Self::empty() }
    }
}

fn wrong_type(ty: TypeRef, fault: &str) -> Error {
    Error::Argument(format!("the type {:?} {fault}", definition_of(&ty).name))
}

/// The size of an instance, before it is rounded.
#[inline(always)]
fn checked_size(ty: TypeRef, length: usize) -> Result<usize> {
    let size = exact_size(ty.base_size(), length as u32, ty.element_size());
    if size > MAX_OBJECT_SIZE as u64 {
        let fault = format!(
            "length is {length}, which takes {size} bytes, but an object has at most {MAX_OBJECT_SIZE}"
        );
        return Err(Error::out_of_memory(fault));
    }
    Ok(size as usize)
}

/// # Safety
/// `string` must be the caller's to write to, and have `length` units.
#[inline(always)]
unsafe fn terminated(string: ObjectRef, length: usize) -> ObjectRef {
    // SAFETY: the terminator is part of the string.
    unsafe { (string.chars() + 2 * length).write(0u16) };
    string
}

/// All of these may collect.
impl Running {
    pub fn allocate_object(&self, ty: TypeRef, flags: AllocFlags) -> Result<ObjectRef> {
        if ty.has_elements() {
            return Err(wrong_type(ty, "has elements, so it must be allocated with a length"));
        }
        self.allocate(ty, 0, ty.base_size(), flags)
    }

    pub fn allocate_array(&self, ty: TypeRef, length: i32, flags: AllocFlags) -> Result<ObjectRef> {
        self.check_array_type(ty)?;
        let Ok(length) = usize::try_from(length) else {
            return Err(Error::Overflow(format!("length is {length}, but must not be negative")));
        };
        if length > MAX_ARRAY_LENGTH {
            let message = format!("length is {length}, but an array has at most {MAX_ARRAY_LENGTH} elements");
            return Err(Error::out_of_memory(message));
        }
        self.allocate(ty, length, checked_size(ty, length)?, flags)
    }

    /// `GC.AllocateArray`, or with `ZEROING_OPTIONAL`, `GC.AllocateUninitializedArray`.
    pub fn allocate_array_as_gc(&self, ty: TypeRef, length: i32, mut flags: AllocFlags) -> Result<ObjectRef> {
        self.check_array_type(ty)?;
        if flags.contains(AllocFlags::PINNED) {
            if definition_of(&ty).has_slots {
                return Err(wrong_type(
                    ty,
                    "has references, so only AllocateNewArray can allocate it pinned",
                ));
            }
        } else if (length as usize) < MIN_UNINITIALIZED_BYTES / ty.element_size() {
            flags.remove(AllocFlags::ZEROING_OPTIONAL);
        }
        self.allocate_array(ty, length, flags)
    }

    /// The string is terminated even if it is not zeroed.
    pub fn allocate_string(&self, length: i64, flags: AllocFlags) -> Result<ObjectRef> {
        let Some(length) = usize::try_from(length).ok().filter(|&length| length <= MAX_STRING_LENGTH) else {
            let message = format!("length is {length}, but a string has 0 to {MAX_STRING_LENGTH} units");
            return Err(Error::out_of_memory(message));
        };
        let ty = self.string_type();
        // For strings alone, the CLR compares the rounded size with the threshold.
        let size = checked_size(ty, length)?.next_multiple_of(WORD);
        // SAFETY: it is a new string of that length.
        self.allocate(ty, length, size, flags).map(|new| unsafe { terminated(new, length) })
    }

    #[inline(always)]
    pub(super) fn is_array_type(&self, ty: TypeRef) -> bool {
        ty.has_elements() && ty != self.string_type()
    }

    pub(super) fn check_array_type(&self, ty: TypeRef) -> Result<()> {
        if !self.is_array_type(ty) {
            return Err(wrong_type(ty, "is not an array type"));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn allocate(
        &self,
        ty: TypeRef,
        length: usize,
        size: usize,
        flags: AllocFlags,
    ) -> Result<ObjectRef> {
        match self.bump(ty, length, size.next_multiple_of(WORD), flags) {
            Some(object) => Ok(object),
            None => self.unscanned(move || self.place(ty, length, size, flags)),
        }
    }

    /// Why the values of this heap do not fit in the slots of `ty`, if so.
    #[inline(always)]
    fn misfit<'a>(&self, ty: &'a TypeRef) -> Option<&'a Error> {
        definition_of(ty).layout_in(&self.heap().traits.encoding).err()
    }

    /// Whether the CLR's rule for 32-bit targets makes such an array a large object, whatever its size.
    #[inline(always)]
    pub(super) fn has_many_doubles(&self, ty: TypeRef, length: usize) -> bool {
        HAS_SHORT_WORDS && definition_of(&ty).has_doubles && length >= self.heap().double_array_threshold()
    }

    /// The same as `bump`, for inline code that has come to the library. It takes no lock and makes no system call.
    #[inline(always)]
    pub fn bump_for_inline_code(
        &self,
        ty: TypeRef,
        length: Option<i32>,
        flags: u32,
        abi_version: u32,
    ) -> Option<ObjectRef> {
        let flags = AllocFlags::from_bits(flags)?;
        let length = match length {
            Some(length) => usize::try_from(length).ok().filter(|_| self.is_array_type(ty))?,
            None => Some(0).filter(|_| !ty.has_elements())?,
        };
        self.knows(abi_version).then(|| self.bump(ty, length, ty.size_wanted_for(length), flags))?
    }

    /// Likewise.
    #[inline(always)]
    pub fn bump_string_for_inline_code(
        &self,
        length: i32,
        flags: u32,
        abi_version: u32,
    ) -> Option<ObjectRef> {
        let (ty, flags, length) =
            (self.string_type(), AllocFlags::from_bits(flags)?, length.try_into().ok()?);
        let new =
            self.knows(abi_version).then(|| self.bump(ty, length, ty.size_wanted_for(length), flags))??;
        // SAFETY: it is a new string of that length.
        Some(unsafe { terminated(new, length) })
    }

    #[inline(always)]
    fn knows(&self, abi_version: u32) -> bool {
        abi_version == CLR_ABI_VERSION && self.abi_checked.get()
    }

    /// What inline code would do, but for the end of a piece too. Among scraps, that is where most objects lie.
    /// The end of a scrap looks like a reference to the object behind it, so it must stay out of the caller's frame.
    #[inline(never)]
    pub(super) fn bump(
        &self,
        ty: TypeRef,
        length: usize,
        size: usize,
        flags: AllocFlags,
    ) -> Option<ObjectRef> {
        let (heap, definition) = (self.heap(), definition_of(&ty));
        let is_plain = !ty.has(TypeFlags::FINALIZER)
            && !flags.contains(AllocFlags::PINNED)
            && !self.has_many_doubles(ty, length)
            && self.misfit(&ty).is_none();
        let alignment = alignment_of(ty);
        let room = size + alignment.map_or(0, Alignment::slack);
        if !(is_plain && self.may_bump.load(Relaxed) && heap.find_in_context(self.context(), room)) {
            return None;
        }
        let note = match definition.release {
            Some(_) => Some(heap.handles.room_on_sheet(&self.pen)?),
            None => None,
        };
        let span = match alignment {
            None => self.context().bump(size)?,
            Some(alignment) => {
                heap.space.note_aligned_object();
                self.context().bump_aligned(size, alignment)?
            }
        };
        if ty.needs_scanning() || note.is_some() || !flags.contains(AllocFlags::ZEROING_OPTIONAL) {
            // SAFETY: the rest of the context is the thread's own, and holds nothing.
            unsafe { span.zero_overrunning(self.context().remaining()) };
        }
        self.update_fast_limit(true);
        // SAFETY: the span has the size of this instance.
        let object = unsafe { ObjectRef::initialize(span.object_address(), ty, length) };
        note.into_iter().for_each(|it| it.note(object));
        Some(object)
    }

    fn place(&self, ty: TypeRef, length: usize, size: usize, flags: AllocFlags) -> Result<ObjectRef> {
        if let Some(fault) = self.misfit(&ty) {
            return Err(Error::Argument(format!("this heap's values take 8 bytes each, and then {fault}")));
        }
        self.poll();
        self.help_unloading();
        let account = match size {
            _ if flags.contains(AllocFlags::PINNED) => Account::Pinned,
            size if size >= self.heap().loh_threshold() || self.has_many_doubles(ty, length) => {
                Account::Large
            }
            _ => Account::Small,
        };
        // A callback or a finalizer may read an object that the host never got to fill.
        let is_registered = definition_of(&ty).release.is_some() || ty.has(TypeFlags::FINALIZER);
        let request = Request {
            size: size.next_multiple_of(WORD),
            account,
            zeroed: ty.needs_scanning() || is_registered || !flags.contains(AllocFlags::ZEROING_OPTIONAL),
            has_references: ty.needs_scanning(),
            alignment: alignment_of(ty),
            ty: Some(ty),
        };
        let address = self.heap().allocate(self.host(), self.context(), &request);
        self.update_fast_limit(true);
        // SAFETY: the memory has just been allocated for this type and length.
        let object = unsafe { ObjectRef::initialize(address?, ty, length) };
        self.set_newest(object.address());
        if !is_registered || self.register_instance(object).is_ok() {
            return Ok(object);
        }
        self.with_roots([object], |[object]| {
            // If no collection may run, the second attempt names the real cause.
            let _ = self.heap().make_room(self.host());
            self.renew(object.get());
            self.register_instance(object.get()).map(|()| object.get())
        })
    }
}

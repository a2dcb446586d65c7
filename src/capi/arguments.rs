//! Turning C's arguments into checked values.

use std::ffi::{CStr, OsString, c_char};
use std::marker::PhantomData;

use crate::embed::abi::{ClrThread, ClrType};
use crate::embed::strings::Str;
use crate::embed::{Running, Thread, Vm};
use crate::object::{ADDRESS_BITS, Address, ObjectRef, TypeRef, WORD};
use crate::os::files::path_from;
use crate::report::{Error, Result};

/// An object. A reference points at its type word, and its header, the size of a pointer, lies before that.
pub struct ClrObject {
    _opaque: [u8; 0],
}

/// A pointer that the host has passed to an export, and that is good until that returns. The header shows the bare
/// pointer.
#[repr(transparent)]
pub struct Arg<'call, P>(P, PhantomData<&'call ()>);

impl<P: Copy> Arg<'_, P> {
    /// For a caller in Rust, and for a pointer inside a struct.
    ///
    /// # Safety
    /// For as long as the result lasts, `pointer` must be NULL or what the header says of its type: an attached thread,
    /// a type, a current reference, terminated text, a place to write to, what a callback has been lent, or a version
    /// of a struct whose fields are as their comments say.
    pub unsafe fn new(pointer: P) -> Self {
        Self(pointer, PhantomData)
    }

    pub(super) fn raw(&self) -> P {
        self.0
    }
}

/// With `ok_or`, each call that succeeds would pay for dropping an error.
#[inline(always)]
pub fn required<T>(value: Option<T>, name: &'static str) -> Result<T> {
    let Some(value) = value else { return Err(Error::ArgumentNull(name)) };
    Ok(value)
}

impl<'call> Arg<'call, *mut ClrThread> {
    /// In any mode, and perhaps another thread's.
    #[inline(always)]
    pub(super) fn optional_thread(&self) -> Option<&'call Thread> {
        // SAFETY: it is NULL or attached, and the shared part is the start of the record.
        unsafe { self.0.cast::<Thread>().as_ref() }
    }

    #[inline]
    pub(super) fn attached(&self) -> Result<&'call Thread> {
        required(self.optional_thread(), "thread")
    }

    /// The calling thread, if it may touch the heap.
    #[inline]
    pub(super) fn running(&self) -> Result<&'call Running> {
        self.attached()?.running()
    }

    /// The same, for a quick path that takes no lock and makes no system call, and so needs no shield.
    #[inline(always)]
    pub(super) fn if_running(&self) -> Option<&'call Running> {
        self.optional_thread()?.if_running()
    }

    /// Checks the two arguments that many calls have, and passes them on.
    pub(super) fn with_object<T>(
        &self,
        object: Arg<*mut ClrObject>,
        call: impl FnOnce(&Running, ObjectRef) -> T,
    ) -> Result<T> {
        let thread = self.running()?;
        Ok(call(thread, thread.vm.meant(object.object("object")?)))
    }
}

impl Arg<'_, *const ClrType> {
    #[inline(always)]
    pub(super) fn optional_ty(&self) -> Option<TypeRef> {
        // SAFETY: it is NULL or a type.
        (!self.0.is_null()).then(|| unsafe { TypeRef::at(Address::of(self.0)) })
    }

    #[inline(always)]
    pub(super) fn ty(&self, name: &'static str) -> Result<TypeRef> {
        required(self.optional_ty(), name)
    }
}

/// The header has references both with and without `const`.
pub trait ObjectPointer: Copy {
    fn address(self) -> Address;
}

impl ObjectPointer for *const ClrObject {
    fn address(self) -> Address {
        Address::of(self)
    }
}

impl ObjectPointer for *mut ClrObject {
    fn address(self) -> Address {
        Address::of(self)
    }
}

impl<P: ObjectPointer> Arg<'_, P> {
    pub(super) fn optional_object(&self) -> Option<ObjectRef> {
        // SAFETY: it is NULL or a current reference.
        unsafe { ObjectRef::or_null(self.0.address()) }
    }

    pub(super) fn object(&self, name: &'static str) -> Result<ObjectRef> {
        required(self.optional_object(), name)
    }

    /// NULL, an object, or a block of that heap.
    pub(super) fn target_in(&self, vm: &Vm) -> Option<ObjectRef> {
        self.optional_object().map(|named| vm.meant(named))
    }

    pub(super) fn string(&self, name: &'static str) -> Result<Str> {
        Str::check(self.object(name)?, name)
    }
}

impl<'call> Arg<'call, *const c_char> {
    pub(super) fn text(&self, name: &'static str) -> Result<&'call CStr> {
        // SAFETY: it is NULL or terminated.
        required((!self.0.is_null()).then(|| unsafe { CStr::from_ptr(self.0) }), name)
    }

    pub(super) fn path(&self, name: &'static str) -> Result<OsString> {
        let text = self.text(name)?;
        path_from(text).ok_or_else(|| Error::Argument(format!("{name} is {text:?}, which is not UTF-8")))
    }
}

/// What an export may write whole through a pointer.
pub trait Output {}
impl Output for i64 {}
impl Output for *mut std::ffi::c_void {}

impl<T: Output> Arg<'_, *mut T> {
    /// Does nothing for NULL.
    pub(super) fn store(&self, value: T) {
        if !self.0.is_null() {
            // SAFETY: it is a place to write to.
            unsafe { self.0.write(value) };
        }
    }
}

/// NULL does for an empty array.
///
/// # Safety
/// `items` must be NULL or point to `count` of them.
pub unsafe fn slice<'a, T>(items: *const T, count: usize, name: &'static str) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if items.is_null() => Err(Error::ArgumentNull(name)),
        // SAFETY: the caller's promise.
        _ => check_count::<T>(count, name).map(|()| unsafe { std::slice::from_raw_parts(items, count) }),
    }
}

pub fn check_count<T>(count: usize, name: &'static str) -> Result<()> {
    if count as u64 > (1 << ADDRESS_BITS).min(isize::MAX as u64) / size_of::<T>() as u64 {
        return Err(Error::ArgumentOutOfRange(format!(
            "{name} is said to have {count} items, which no memory holds"
        )));
    }
    Ok(())
}

/// The address of words that the library will read and write as slots.
pub fn word_address<T>(pointer: *const T, name: &'static str) -> Result<Address> {
    match Address::of(pointer) {
        Address::NULL => Err(Error::ArgumentNull(name)),
        address if address.0.is_multiple_of(WORD) => Ok(address),
        address => Err(Error::Argument(format!("{name} is {address:?}, which is not a multiple of {WORD}"))),
    }
}

/// A pointer that the host gave for its callback. What it points to is the host's to keep safe.
#[derive(Clone, Copy)]
pub struct Context(Address);

impl Context {
    pub fn new(context: *mut std::ffi::c_void) -> Self {
        Self(Address::of(context))
    }

    pub fn get(self) -> *mut std::ffi::c_void {
        self.0.pointer()
    }
}

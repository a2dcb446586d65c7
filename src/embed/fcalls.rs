//! The FCALL table, which an interpreter or a JIT binds by name, and the bump that its fast helpers share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::Release};

use super::allocate::AllocFlags;
use super::current::with_attached_thread;
use super::records::Thread;
use super::types::inline_sizes_of;
use crate::object::{ObjectRef, TypeRef, exact_size, rounded_size};
use crate::os::{Held, Lock, lock, rank};

/// A function of any signature.
pub type Helper = unsafe extern "C" fn();

pub struct FCall {
    pub name: &'static str,
    /// Stored with release order, so that a thread that finds a helper here also finds what was set up for it.
    pub slot: AtomicUsize,
    /// Out of line, with every check.
    framed: Helper,
    /// Bumps, or else falls back to the framed helper.
    fast: Helper,
}

#[derive(Default)]
struct Choices {
    /// The slots that the host has assigned.
    assigned: Vec<&'static str>,
    /// `None` until a heap starts.
    use_fast: Option<bool>,
    table: &'static [FCall],
}

static CHOICES: Lock<Choices, { rank::FCALLS }> =
    Lock::new(Choices { assigned: Vec::new(), use_fast: None, table: &[] });

impl FCall {
    /// # Safety
    /// Both must be the addresses of functions.
    pub unsafe fn new(name: &'static str, framed: *const (), fast: *const ()) -> Self {
        // SAFETY: the caller's promise.
        let [framed, fast] = unsafe { std::mem::transmute::<[*const (); 2], [Helper; 2]>([framed, fast]) };
        Self { name, slot: AtomicUsize::new(framed as usize), framed, fast }
    }

    pub fn framed(&self) -> Helper {
        self.framed
    }

    /// Sets the host's own helper, or goes back to the library's choice.
    pub fn assign(&self, helper: Option<Helper>) {
        let choices = &mut *lock(&CHOICES);
        choices.assigned.retain(|&name| name != self.name);
        if let Some(helper) = helper {
            choices.assigned.push(self.name);
            self.slot.store(helper as usize, Release);
        }
        choices.apply();
    }
}

impl Choices {
    fn apply(&self) {
        for call in self.table.iter().filter(|call| !self.assigned.contains(&call.name)) {
            let helper = if self.use_fast == Some(true) { call.fast } else { call.framed };
            call.slot.store(helper as usize, Release);
        }
    }
}

/// The table that start-up assigns, or has assigned if it is past. The first call makes it.
pub fn table(make: impl FnOnce() -> Vec<FCall>) -> &'static [FCall] {
    let choices = &mut *lock(&CHOICES);
    if choices.table.is_empty() {
        choices.table = make().leak();
        choices.apply();
    }
    choices.table
}

/// The slots serve every heap, so one with a checking mode keeps the framed helpers for all.
pub(super) fn start_up(is_checking: bool) {
    let choices = &mut *lock(&CHOICES);
    choices.use_fast = Some(choices.use_fast.unwrap_or(true) && !is_checking);
    choices.apply();
}

pub(super) fn hold() -> Held<'static> {
    Box::new(lock(&CHOICES))
}

#[inline(always)]
fn with_bumping_thread(bump: impl FnOnce(&Thread) -> Option<ObjectRef>) -> Option<ObjectRef> {
    with_attached_thread(|thread| bump(thread.filter(|thread| thread.may_bump.load(Relaxed))?))
}

/// An array from the calling thread's context, if nothing more is needed.
#[inline(always)]
pub fn bump_array(ty: TypeRef, length: i32, flags: u32) -> Option<ObjectRef> {
    let zeroed = flags == 0 || ty.needs_scanning();
    with_bumping_thread(|thread| {
        let thread = Some(thread).filter(|_| flags & !AllocFlags::ZEROING_OPTIONAL.bits() == 0)?;
        bump(thread, ty, inline_sizes_of(&ty)[1].load(Relaxed) as usize, length, zeroed)
    })
}

/// The same for a string.
#[inline(always)]
pub fn bump_string(length: i32) -> Option<ObjectRef> {
    with_bumping_thread(|thread| {
        bump(thread, thread.string_type(), thread.string_type().base_size(), length, true)
    })
}

/// A negative length, and the base size of a type that may not come this way, are too big to fit.
#[inline(always)]
fn bump(thread: &Thread, ty: TypeRef, base_size: usize, length: i32, zeroed: bool) -> Option<ObjectRef> {
    let length = length as u32;
    let span = thread.context().bump(rounded_size(exact_size(base_size, length, ty.element_size())))?;
    if zeroed {
        // SAFETY: the rest of the context is the thread's own, and holds nothing.
        unsafe { span.zero_overrunning(thread.context().remaining()) };
    }
    // SAFETY: the span has the size of this instance.
    Some(unsafe { ObjectRef::initialize(span.object_address(), ty, length as usize) })
}

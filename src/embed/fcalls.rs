//! The FCALL table, which an interpreter or a JIT binds by name, and the bump that its fast helpers share.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed, Ordering::Release};

use super::current::attached_thread;
use super::types::prefix_of;
use super::{AllocFlags, Thread};
use crate::object::{ObjectRef, TypeRef};
use crate::os::{Held, Lock, lock, rank};

/// Stores are release, so that a thread that loads a helper sees the start-up that chose it.
pub struct FCall {
    pub name: &'static str,
    /// Stored with release order, so that a thread that finds a helper here also finds what was set up for it.
    pub slot: AtomicUsize,
    /// Out of line, with every check.
    pub framed: usize,
    /// Bumps, or else falls back to the framed helper.
    fast: usize,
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
    pub fn new(name: &'static str, framed: usize, fast: usize) -> Self {
        Self { name, slot: AtomicUsize::new(framed), framed, fast }
    }

    /// Sets the host's own helper, or goes back to the library's choice.
    pub fn assign(&self, helper: Option<usize>) {
        let choices = &mut *lock(&CHOICES);
        choices.assigned.retain(|&name| name != self.name);
        if let Some(helper) = helper {
            choices.assigned.push(self.name);
            self.slot.store(helper, Release);
        }
        choices.apply();
    }
}

impl Choices {
    fn apply(&self) {
        for call in self.table.iter().filter(|call| !self.assigned.contains(&call.name)) {
            call.slot.store(if self.use_fast == Some(true) { call.fast } else { call.framed }, Release);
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
fn running_thread<'a>() -> Option<&'a Thread> {
    attached_thread().filter(|thread| thread.may_bump.load(Relaxed))
}

/// An array from the calling thread's context, if nothing more is needed.
#[inline(always)]
pub fn bump_array(ty: TypeRef, length: i32, flags: u32) -> Option<ObjectRef> {
    let zeroed = flags == 0 || ty.needs_scanning();
    let thread = running_thread().filter(|_| flags & !AllocFlags::ZEROING_OPTIONAL.bits() == 0)?;
    bump(thread, ty, prefix_of(ty).array_base_size as usize, length, zeroed)
}

/// The same for a string.
#[inline(always)]
pub fn bump_string(length: i32) -> Option<ObjectRef> {
    let thread = running_thread()?;
    bump(thread, thread.string_type(), thread.string_type().base_size(), length, true)
}

/// A negative length, and the base size of a type that may not come this way, are too big to fit.
#[inline(always)]
fn bump(thread: &Thread, ty: TypeRef, base_size: usize, length: i32, zeroed: bool) -> Option<ObjectRef> {
    let length = length as u32 as usize;
    let span = thread.context().bump((base_size + length * ty.element_size() + 7) & !7)?;
    if zeroed {
        // SAFETY: the rest of the context is the thread's own, and holds nothing.
        unsafe { span.zero_overrunning(thread.context().remaining()) };
    }
    // SAFETY: the span has the size of this instance.
    Some(unsafe { ObjectRef::initialize(span.object_address(), ty, length) })
}

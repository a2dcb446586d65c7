//! A thread's identity, and its end.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::os::windows::io::{AsRawHandle, BorrowedHandle, OwnedHandle};

use windows_sys::Win32::Foundation::{GetLastError, HANDLE, LocalFree, SetLastError, WAIT_OBJECT_0};
use windows_sys::Win32::System::Threading::{
    GetCurrentThread, GetCurrentThreadId, GetThreadDescription, OpenThread, THREAD_QUERY_LIMITED_INFORMATION,
    WaitForSingleObject,
};

use super::{notices, teb};

type Hook = extern "C" fn(*mut c_void);

thread_local! {
    /// In the order in which they were armed.
    static ARMED: [Cell<Option<&'static ExitHook>>; 8] = const { [const { Cell::new(None) }; 8] };
    static HAS_HAD_HOOKS: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    safe fn _errno() -> *mut c_int;
}

pub fn current_id() -> u32 {
    // SAFETY: it has no preconditions.
    unsafe { GetCurrentThreadId() }
}

/// No other living thread has the same.
#[inline(always)]
pub fn current_handle() -> usize {
    teb::address()
}

/// The description of the thread that has the id `id`.
pub fn name_of(id: u32) -> String {
    let mut text = std::ptr::null_mut();
    // SAFETY: a new handle is ours, and so is the terminated text, if there is one.
    unsafe {
        let thread = Handle::adopt(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, id));
        if GetThreadDescription(thread.raw(), &mut text) < 0 {
            return String::new();
        }
        let name = String::from_utf16_lossy(std::slice::from_raw_parts(text, libc::wcslen(text)));
        LocalFree(text.cast());
        name
    }
}

/// Of a thread. If Windows had none to give, every call with it fails.
pub(super) struct Handle(Option<OwnedHandle>);

impl Handle {
    pub fn of_this_thread() -> Self {
        // SAFETY: this handle is always valid, and stands for the thread that uses it.
        Self(unsafe { BorrowedHandle::borrow_raw(GetCurrentThread()) }.try_clone_to_owned().ok())
    }

    /// # Safety
    /// It must be null, or the caller's to close.
    pub unsafe fn adopt(raw: HANDLE) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { std::os::windows::io::HandleOrNull::from_raw_handle(raw) }.try_into().ok())
    }

    pub fn raw(&self) -> HANDLE {
        self.0.as_ref().map_or(std::ptr::null_mut(), AsRawHandle::as_raw_handle)
    }

    pub fn has_ended(&self) -> bool {
        // SAFETY: the handle is ours or null.
        unsafe { WaitForSingleObject(self.raw(), 0) == WAIT_OBJECT_0 }
    }
}

/// Tells whether a thread has ended, however it did.
pub struct LifeSign(Handle);

impl LifeSign {
    pub fn of_this_thread() -> Self {
        Self(Handle::of_this_thread())
    }

    /// # Safety
    /// It is for the child of a fork, so it is never called.
    pub unsafe fn renew(&self) {}

    pub fn has_ended(&self) -> bool {
        self.0.has_ended()
    }
}

/// Calls a function when a thread that has armed it exits, but never for a process that is exiting. There is one round
/// of calls, which the destructors in the executable and in the DLLs that were loaded earlier follow.
pub struct ExitHook(Hook);

impl ExitHook {
    pub const fn new(hook: Hook) -> Self {
        Self(hook)
    }

    /// False if the thread has no room to note it.
    pub fn arm(&'static self) -> bool {
        notices::link();
        ARMED.with(|armed| {
            let place = armed.iter().find(|it| it.get().is_none_or(|other| std::ptr::eq(other, self)));
            place.inspect(|place| place.set(Some(self))).is_some()
        })
    }
}

/// Whether the calling thread is exiting, and no hook that it arms now will be called.
pub fn is_past_exit_hooks() -> bool {
    HAS_HAD_HOOKS.get()
}

pub(super) fn run_exit_hooks() {
    HAS_HAD_HOOKS.set(true);
    ARMED.with(|armed| armed.iter().filter_map(Cell::get).for_each(|hook| hook.0(std::ptr::null_mut())));
}

/// Windows cancels no thread.
#[inline(always)]
pub(in crate::os) fn uncancelled(work: impl FnOnce()) {
    work();
}

/// Runs `work`, and then puts errno and `GetLastError` back.
pub fn keeping_errno<T>(work: impl FnOnce() -> T) -> T {
    // SAFETY: both are this thread's own.
    unsafe {
        let (last_error, errno) = (GetLastError(), *_errno());
        let result = work();
        *_errno() = errno;
        SetLastError(last_error);
        result
    }
}

/// Windows has no `fork`.
pub fn at_fork(_before: extern "C" fn(), _in_parent: extern "C" fn(), _in_child: extern "C" fn()) {}

/// Has `hook` called when the process exits, unless the C runtime has no room to note it. In a DLL, all other threads
/// have been killed by then.
pub fn at_exit(hook: extern "C" fn()) {
    // SAFETY: the library is never unloaded, so the function lasts.
    unsafe { libc::atexit(hook) };
}

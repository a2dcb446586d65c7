//! The loader's notices that the library has been loaded, and that a thread or the process is ending.
//!
//! They come through a TLS callback, which unlike `DllMain` also serves a static library, and unlike the callback of a
//! fiber-local slot comes once for each thread. The loader's lock is held meanwhile.

use std::ffi::c_void;

use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
};
use windows_sys::Win32::System::SystemServices::{DLL_PROCESS_ATTACH, DLL_THREAD_DETACH};

use super::{loaded, thread};

/// It comes after the C runtime's callbacks, which run the destructors of the same module's thread-local variables.
#[used]
#[unsafe(link_section = ".CRT$XLY")]
static CALLBACK: extern "system" fn(*mut c_void, u32, *mut c_void) = on_notice;

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

/// Whether the process is exiting, and has killed all other threads. A DLL's `atexit` functions come after that.
pub fn are_others_killed() -> bool {
    RtlDllShutdownInProgress() != 0
}

/// A linker takes from an archive only what is referred to.
pub fn link() {
    std::hint::black_box(&CALLBACK);
}

extern "system" fn on_notice(_module: *mut c_void, reason: u32, _: *mut c_void) {
    match reason {
        DLL_PROCESS_ATTACH => {
            stay_loaded();
            // SAFETY: the loader's lock is held, and this notice comes once.
            unsafe { loaded::start_listing() };
        }
        DLL_THREAD_DETACH => thread::run_exit_hooks(),
        _ => {}
    }
}

/// The library's own threads and its callbacks outlast a `FreeLibrary`.
fn stay_loaded() {
    let flags = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
    // SAFETY: with these flags the name is any address in the module.
    unsafe { GetModuleHandleExW(flags, (&raw const CALLBACK).cast(), &mut std::ptr::null_mut()) };
}

//! The list of the modules that are loaded. It is the library's own, since dyld's may be read only under its lock.
//!
//! dyld reports each module before its code runs and before it is unmapped, one at a time. Those of the system's shared
//! cache cannot use this library, and are left out. A reader never waits, but an unloading waits for the readers.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use std::time::Duration;

use super::image::{Header, Module};
use crate::os::unix::roster::Roster;

static ENTRIES: Roster<Entry> = Roster::new();
/// With the headers, it is in one order for all: either a reader finds a module gone, or its unloading finds the reader.
static READERS: AtomicUsize = AtomicUsize::new(0);
static CHANGES: AtomicU64 = AtomicU64::new(0);

#[derive(Default)]
struct Entry {
    index: usize,
    /// Null while the entry is free. Setting it publishes the rest.
    header: AtomicPtr<Header>,
    slide: AtomicUsize,
    path: AtomicPtr<c_char>,
}

type Callback = unsafe extern "C" fn(*mut Header, usize);

unsafe extern "C" {
    safe fn _dyld_register_func_for_add_image(callback: Callback);
    safe fn _dyld_register_func_for_remove_image(callback: Callback);
}

/// There is no lock to find, so it starts the list. The first call comes from an initializer, ours or an earlier one of
/// the host's, and dyld loads and unloads nothing else during those.
pub fn find_lock() {
    static HAS_STARTED: AtomicBool = AtomicBool::new(false);
    if !HAS_STARTED.swap(true, Relaxed) {
        _dyld_register_func_for_remove_image(remove);
        _dyld_register_func_for_add_image(add);
    }
}

/// Modules are visited without dyld's lock, so its owner may be stopped.
pub fn is_locked_by(_id: u32) -> bool {
    false
}

/// For the child of a fork, where any reader is gone.
///
/// # Safety
/// The process must have no other thread.
pub unsafe fn reset_lock() {
    READERS.store(0, Relaxed);
}

/// A module stays loaded during its visit.
pub fn for_each_module(mut visit: impl FnMut(&Module)) {
    READERS.fetch_add(1, SeqCst);
    for entry in ENTRIES.iter() {
        // SAFETY: the module and its path last until this reader has left.
        if let Some(header) = unsafe { entry.header.load(SeqCst).as_ref() } {
            // SAFETY: as above.
            let path = unsafe { CStr::from_ptr(entry.path.load(Relaxed)) };
            let (slide, changes) = (entry.slide.load(Relaxed), CHANGES.load(Acquire));
            visit(&Module { header, slide, path, changes, index: entry.index });
        }
    }
    READERS.fetch_sub(1, SeqCst);
}

fn entry_of(header: *mut Header) -> Option<&'static Entry> {
    ENTRIES.iter().find(|entry| entry.header.load(Relaxed) == header)
}

unsafe extern "C" fn add(header: *mut Header, slide: usize) {
    // SAFETY: dyld passes the header of a module that is mapped.
    if unsafe { &*header }.is_in_shared_cache() || entry_of(header).is_some() {
        return;
    }
    // SAFETY: all zeros is a valid record, and any address may be asked about.
    let path = unsafe {
        let mut info: libc::Dl_info = std::mem::zeroed();
        libc::dladdr(header.cast(), &mut info);
        if info.dli_fname.is_null() { c"".as_ptr() } else { info.dli_fname }
    };
    let new_entry = || ENTRIES.add(Entry { index: ENTRIES.iter().count(), ..Entry::default() });
    let entry = entry_of(std::ptr::null_mut()).unwrap_or_else(new_entry);
    entry.slide.store(slide, Relaxed);
    entry.path.store(path.cast_mut(), Relaxed);
    entry.header.store(header, SeqCst);
    CHANGES.fetch_add(1, Release);
}

extern "C" fn remove(header: *mut Header, _: usize) {
    if let Some(entry) = entry_of(header) {
        entry.header.store(std::ptr::null_mut(), SeqCst);
        CHANGES.fetch_add(1, Release);
        while READERS.load(SeqCst) != 0 {
            std::thread::sleep(Duration::from_micros(100));
        }
    }
}

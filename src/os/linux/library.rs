//! Loading a library, and reading memory on its behalf.

use std::ffi::{CStr, CString, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::ptr::NonNull;

use super::pages::is_readable;
use crate::os::memory::page_size;

/// Returns a function that finds its exports. It is never unloaded.
pub fn open(path: &Path) -> Option<impl Fn(&CStr) -> Option<NonNull<c_void>> + use<>> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: the path is terminated.
    let library = NonNull::new(unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY) })?;
    // SAFETY: the library stays open, and the name is terminated.
    Some(move |name: &CStr| NonNull::new(unsafe { libc::dlsym(library.as_ptr(), name.as_ptr()) }))
}

/// Copies up to `size` bytes from any address, as far as they can be read, and returns how many those are.
///
/// # Safety
/// There must be room for them at `to`, and nobody may unmap them meanwhile.
pub unsafe fn copy_readable(from: usize, to: *mut u8, size: usize) -> usize {
    let (page, end) = (page_size(), from.saturating_add(size));
    let unreadable = (from / page * page..end).step_by(page).find(|&start| !is_readable(start));
    let length = unreadable.unwrap_or(end).saturating_sub(from);
    if length != 0 {
        // SAFETY: the caller's promise, and those pages have just been read.
        unsafe { to.copy_from(from as *const u8, length) };
    }
    length
}

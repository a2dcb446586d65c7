//! What the standard library cannot say of files for every system.

use std::ffi::{CStr, OsStr, OsString};
use std::fs::{File, OpenOptions, Permissions};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

/// It names the user's home folder.
pub const HOME_VARIABLE: &str = "HOME";

/// The path that a C host means. Here any bytes are one.
pub fn path_from(text: &CStr) -> Option<OsString> {
    Some(OsStr::from_bytes(text.to_bytes()).to_owned())
}

/// A file of its own for a standard stream.
pub fn duplicate(stream: impl AsFd) -> io::Result<File> {
    Ok(stream.as_fd().try_clone_to_owned()?.into())
}

/// If this creates the file and that `is_private`, only its owner ever has rights to it.
pub fn open(options: &mut OpenOptions, path: &Path, is_private: bool) -> io::Result<File> {
    options.mode(if is_private { 0o600 } else { 0o666 }).open(path)
}

/// Whether it is neither a pipe nor a device.
pub fn is_regular(file: &File) -> io::Result<bool> {
    Ok(file.metadata()?.is_file())
}

/// Takes away any rights that others have.
pub fn make_private(file: &File) -> io::Result<()> {
    let mode = file.metadata()?.mode();
    if mode & 0o077 == 0 { Ok(()) } else { file.set_permissions(Permissions::from_mode(mode & 0o700)) }
}

/// No other file has the same. `None` if it is not open.
pub fn identity(file: &File) -> Option<(u64, u64)> {
    file.metadata().ok().map(|metadata| (metadata.dev(), metadata.ino()))
}

/// Fails only if someone else has the lock: a file system that has no locks is written all the same.
pub fn try_lock(file: &File) -> bool {
    flock(file, libc::LOCK_EX) || io::Error::last_os_error().kind() != io::ErrorKind::WouldBlock
}

pub fn unlock(file: &File) {
    flock(file, libc::LOCK_UN);
}

fn flock(file: &File, operation: libc::c_int) -> bool {
    // SAFETY: the descriptor is open.
    unsafe { libc::flock(file.as_raw_fd(), operation | libc::LOCK_NB) == 0 }
}

//! What the standard library cannot say of files for every system.

use std::ffi::{CStr, OsString};
use std::fs::{File, OpenOptions};
use std::io;
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsHandle, AsRawHandle, HandleOrInvalid, OwnedHandle};
use std::path::Path;

use windows_sys::Win32::Foundation::{ERROR_LOCK_VIOLATION, HANDLE};
use windows_sys::Win32::Security::{
    ACL, ACL_REVISION, AddAccessAllowedAce, DACL_SECURITY_INFORMATION, GetTokenInformation, InitializeAcl,
    InitializeSecurityDescriptor, PROTECTED_DACL_SECURITY_INFORMATION, SE_DACL_PROTECTED,
    SECURITY_DESCRIPTOR, SetKernelObjectSecurity, SetSecurityDescriptorControl, SetSecurityDescriptorDacl,
    TOKEN_USER, TokenUser,
};
use windows_sys::Win32::Storage::FileSystem::{
    FILE_ALL_ACCESS, FILE_SHARE_DELETE, FILE_SHARE_READ, FILE_SHARE_WRITE, FILE_TYPE_DISK, GetFileType,
    LockFile, READ_CONTROL, ReOpenFile, UnlockFile, WRITE_DAC,
};
use windows_sys::Win32::System::SystemServices::SECURITY_DESCRIPTOR_REVISION;

/// It names the user's home folder.
pub const HOME_VARIABLE: &str = "USERPROFILE";

/// A lock keeps others from reading what it covers, so it covers one byte far beyond any file's end. This is the upper
/// half of that offset.
const LOCKED_PLACE: u32 = 1 << 30;

/// The path that a C host means, if its text is UTF-8.
pub fn path_from(text: &CStr) -> Option<OsString> {
    text.to_str().ok().map(Into::into)
}

/// A file of its own for a standard stream.
pub fn duplicate(stream: impl AsHandle) -> io::Result<File> {
    Ok(stream.as_handle().try_clone_to_owned()?.into())
}

/// If the file `is_private`, nobody can read it while it is open, which leaves time for `make_private`.
pub fn open(options: &mut OpenOptions, path: &Path, is_private: bool) -> io::Result<File> {
    let readers = if is_private { 0 } else { FILE_SHARE_READ };
    options.share_mode(readers | FILE_SHARE_WRITE | FILE_SHARE_DELETE).open(path)
}

/// Whether it is neither a pipe nor a device.
pub fn is_regular(file: &File) -> io::Result<bool> {
    // SAFETY: the handle is open.
    Ok(unsafe { GetFileType(file.as_raw_handle()) } == FILE_TYPE_DISK)
}

fn check(has_succeeded: i32) -> io::Result<()> {
    if has_succeeded != 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Gives all rights to the process's user, and none to others. It inherits none from its folder.
pub fn make_private(file: &File) -> io::Result<()> {
    /// What `GetCurrentProcessToken` gives.
    const OWN_TOKEN: HANDLE = -4isize as HANDLE;
    /// For a header and one SID, which has 68 bytes at most.
    type Room = [u64; 16];
    let (mut user, mut list, mut descriptor) =
        (Room::default(), Room::default(), SECURITY_DESCRIPTOR::default());
    let (user, list) = (user.as_mut_ptr().cast::<TOKEN_USER>(), list.as_mut_ptr().cast::<ACL>());
    let (descriptor, room) = ((&raw mut descriptor).cast(), size_of::<Room>() as u32);
    // SAFETY: each record is filled before it is read, and the new handle is ours. `SetSecurityInfo` would load a DLL,
    // which a pause may not, for the sake of children that a file does not have.
    unsafe {
        check(GetTokenInformation(OWN_TOKEN, TokenUser, user.cast(), room, &mut 0))?;
        check(InitializeAcl(list, room, ACL_REVISION))?;
        check(AddAccessAllowedAce(list, ACL_REVISION, FILE_ALL_ACCESS, (*user).User.Sid))?;
        check(InitializeSecurityDescriptor(descriptor, SECURITY_DESCRIPTOR_REVISION))?;
        check(SetSecurityDescriptorDacl(descriptor, 1, list, 0))?;
        check(SetSecurityDescriptorControl(descriptor, SE_DACL_PROTECTED, SE_DACL_PROTECTED))?;
        let sharing = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
        let again = ReOpenFile(file.as_raw_handle(), READ_CONTROL | WRITE_DAC, sharing, 0);
        let again = OwnedHandle::try_from(HandleOrInvalid::from_raw_handle(again));
        let again = again.map_err(|_| io::Error::last_os_error())?;
        let parts = DACL_SECURITY_INFORMATION | PROTECTED_DACL_SECURITY_INFORMATION;
        check(SetKernelObjectSecurity(again.as_raw_handle(), parts, descriptor))
    }
}

/// With no `fork`, nobody closes a handle of ours, so that tells a file from the others.
pub fn identity(file: &File) -> Option<(u64, u64)> {
    Some((0, file.as_raw_handle() as u64))
}

/// Fails only if someone else has the lock: a file system that has no locks is written all the same.
pub fn try_lock(file: &File) -> bool {
    // SAFETY: the handle is open.
    let outcome = check(unsafe { LockFile(file.as_raw_handle(), 0, LOCKED_PLACE, 1, 0) });
    !outcome.is_err_and(|error| error.raw_os_error() == Some(ERROR_LOCK_VIOLATION as i32))
}

pub fn unlock(file: &File) {
    // SAFETY: the handle is open.
    unsafe { UnlockFile(file.as_raw_handle(), 0, LOCKED_PLACE, 1, 0) };
}

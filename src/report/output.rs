//! The files that diagnostics go to.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::mem::ManuallyDrop;
use std::path::{Path, PathBuf};

use super::destination::Standard;
use super::{Destination, Error, Result};
use crate::os::files::{self, identity};

/// It fits the allocator's reserve, so a log goes on when malloc has nothing left.
const BUFFER_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Access {
    /// Others may add lines too.
    Shared,
    /// One heap writes it.
    Exclusive,
    /// One heap writes it, and only its owner may read it.
    Private,
}

pub struct Output {
    /// Closed only while it is the file that was opened: a child may close it and get its number for another.
    file: ManuallyDrop<File>,
    identity: Option<(u64, u64)>,
    destination: Destination,
    path: PathBuf,
    access: Access,
    can_rewrite: bool,
    /// The process that writes it.
    process: u32,
    is_guest: bool,
}

fn failure(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Io(format!("{path:?} cannot be written: {cause}"))
}

/// Takes a regular file for one heap, and empties it.
fn claim(file: &File, access: Access) -> io::Result<()> {
    if !files::try_lock(file) {
        return Err(io::Error::other("another heap is writing it; %p and %h in a setting tell heaps apart"));
    }
    if access == Access::Private {
        files::make_private(file).map_err(|cause| {
            io::Error::other(format!("others have rights to it that cannot be taken away: {cause}"))
        })?;
    }
    file.set_len(0)
}

impl Output {
    /// A file that others may add lines to as well.
    pub fn append_to(destination: Destination) -> Result<Self> {
        Self::open(destination.path(), destination, Access::Shared)
    }

    /// An empty file, unless another heap is writing it.
    pub fn create(destination: Destination) -> Result<Self> {
        Self::open(destination.path(), destination, Access::Exclusive)
    }

    /// The same, for the program's own data.
    pub fn create_private(destination: Destination) -> Result<Self> {
        Self::open(destination.path(), destination, Access::Private)
    }

    fn open(path: PathBuf, destination: Destination, access: Access) -> Result<Self> {
        let standard = destination.standard();
        let open = || {
            let file = match standard {
                Some(Standard::Output) => files::duplicate(io::stdout())?,
                Some(Standard::Error) => files::duplicate(io::stderr())?,
                None => {
                    let mut options = File::options();
                    options.create(true).write(true).truncate(false).append(access == Access::Shared);
                    files::open(&mut options, &path, access == Access::Private)?
                }
            };
            let can_rewrite = access != Access::Shared && standard.is_none() && files::is_regular(&file)?;
            if can_rewrite {
                claim(&file, access)?;
            }
            io::Result::Ok((identity(&file), ManuallyDrop::new(file), can_rewrite))
        };
        let (identity, file, can_rewrite) = open().map_err(|cause| failure(&path, cause))?;
        let process = std::process::id();
        Ok(Self { file, identity, destination, path, access, can_rewrite, process, is_guest: false })
    }

    /// A pipe, a device or a standard stream can only get more.
    pub fn can_rewrite(&self) -> bool {
        self.can_rewrite
    }

    /// Whether this is the child of a fork, and has not written yet.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Whether this is the child of a fork, with no file of its own to write.
    pub fn is_left_to_parent(&self) -> bool {
        self.is_inherited() && self.access != Access::Shared && !self.destination.is_per_process()
    }

    /// Whether it adds to the file of a process that it was forked from.
    pub fn is_guest(&self) -> bool {
        self.is_guest
    }

    /// In the child of a fork, moves to the child's own file, or joins a shared one. That waits for the first
    /// write, so a child that only execs leaves no file.
    pub fn follow_fork(&mut self) -> Result<()> {
        if !self.is_inherited() {
            return Ok(());
        }
        if self.is_left_to_parent() {
            return Err(failure(&self.path, "it is the parent's; %p in the setting gives a child its own"));
        }
        let is_guest = !self.destination.is_per_process();
        if !self.is_still_open() {
            // Opened again, it may get the same number, which must then stay open.
            self.identity = None;
        }
        // A child that has given up its rights could not open the shared file again.
        if !is_guest || self.identity.is_none() {
            let path = self.destination.folder.join(self.destination.path());
            *self = Self::open(path, self.destination.clone(), self.access)?;
        }
        (self.process, self.is_guest) = (std::process::id(), is_guest);
        Ok(())
    }

    fn is_still_open(&self) -> bool {
        self.identity.is_some() && identity(&self.file) == self.identity
    }

    /// Writes on from where the last write ended.
    pub fn write(&mut self, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
        self.follow_fork()?;
        let mut out = BufWriter::with_capacity(BUFFER_BYTES, &*self.file);
        write(&mut out).and_then(|()| out.flush()).map_err(|cause| failure(&self.path, cause))
    }

    /// Writes in place of all that is there, if that can be rewritten.
    pub fn replace(&mut self, write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>) -> Result<()> {
        self.follow_fork()?;
        let can_rewrite = self.can_rewrite;
        self.write(|out| {
            if can_rewrite {
                out.get_ref().set_len(0)?;
                out.rewind()?;
            }
            write(out)
        })
    }
}

impl Drop for Output {
    fn drop(&mut self) {
        if !self.is_still_open() {
            return;
        }
        // A child's copy of the descriptor would keep the lock.
        if self.can_rewrite && !self.is_inherited() {
            files::unlock(&self.file);
        }
        // SAFETY: the file is not used again.
        unsafe { ManuallyDrop::drop(&mut self.file) };
    }
}

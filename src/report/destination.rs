//! Where a diagnostic goes, as a setting or a call names it.

use std::ffi::{OsStr, OsString};
use std::path::{PathBuf, is_separator};

use crate::os::files::HOME_VARIABLE;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standard {
    Output,
    Error,
}

#[derive(Clone)]
pub struct Destination {
    /// The path, cut at each place for the process id.
    pieces: Vec<OsString>,
    /// The working folder when it was named, which the child of a fork may have left.
    pub(super) folder: PathBuf,
}

impl Destination {
    pub const STDERR: &str = "stderr";

    pub fn from_path(path: OsString) -> Self {
        Self::new(vec![path])
    }

    /// `heap` and `collections` take the place of `%h` and `%n`.
    pub fn from_setting(setting: &str, heap: usize, collections: u64) -> Self {
        let path = setting.replace("%h", &heap.to_string()).replace("%n", &collections.to_string());
        let in_home = path.strip_prefix('~').and_then(|rest| rest.strip_prefix(is_separator));
        let (home, rest) = match in_home.zip(std::env::var_os(HOME_VARIABLE)) {
            Some((rest, home)) => (PathBuf::from(home), rest),
            None => (PathBuf::new(), path.as_str()),
        };
        let mut pieces: Vec<OsString> = rest.split("%p").map(Into::into).collect();
        pieces[0] = home.join(&pieces[0]).into();
        Self::new(pieces)
    }

    fn new(pieces: Vec<OsString>) -> Self {
        Self { pieces, folder: std::env::current_dir().unwrap_or_default() }
    }

    /// For the calling process.
    pub(super) fn path(&self) -> PathBuf {
        self.pieces.join(OsStr::new(&std::process::id().to_string())).into()
    }

    pub(super) fn is_per_process(&self) -> bool {
        self.pieces.len() > 1
    }

    /// The paths count too. Opening one would fail for a socket, and write over the program's own output in a file.
    pub(super) fn standard(&self) -> Option<Standard> {
        let path = self.path();
        let is = |word, paths: &[&str]| {
            path.as_os_str().eq_ignore_ascii_case(word) || paths.iter().any(|it| path.as_os_str() == *it)
        };
        if is("stdout", &["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"]) {
            Some(Standard::Output)
        } else {
            is(Self::STDERR, &["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2"]).then_some(Standard::Error)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_the_home_folder_are_filled_in() {
        let (id, home) = (std::process::id(), std::env::home_dir().unwrap());
        let path = |setting| Destination::from_setting(setting, 2, 30).path();
        assert_eq!(path("%p/gc-%h-%n.%p"), PathBuf::from(format!("{id}/gc-2-30.{id}")));
        assert_eq!(path("~/%p.log"), home.join(format!("{id}.log")));
        assert_eq!(Destination::from_path("~/%p".into()).path(), PathBuf::from("~/%p"));
    }
}

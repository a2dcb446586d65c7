//! One collection, as the log, the timeline and the host's callback all see it.

use std::ffi::CStr;
use std::io::{self, Write};
use std::time::Duration;

use super::stages::Bill;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    Plain,
    BeginsCycle,
    EndsCycle,
    /// A full collection that stopped the threads throughout, because memory had run out.
    Fallback,
}

/// Sizes are in bytes.
#[derive(Clone, Copy)]
pub struct CollectionEvent {
    pub index: u64,
    pub generation: usize,
    pub reason: &'static CStr,
    pub kind: Pause,
    /// Since the heap was made.
    pub started: Duration,
    pub pause: Duration,
    /// The objects not known to be dead, by reported generation: 0, 1, 2, large and pinned.
    pub before: [usize; 5],
    pub after: [usize; 5],
    pub survived: usize,
    pub promoted: usize,
    pub committed: usize,
    /// Since the last collection, also beside the program.
    pub work: u64,
    /// The part of that in the pause, and the part of this that went to the host's roots.
    pub pause_work: usize,
    pub root_work: usize,
    pub dying_work: usize,
}

impl CollectionEvent {
    /// The line of the log, without its end.
    pub fn write_line(&self, bill: &Bill, out: &mut impl Write) -> io::Result<()> {
        let [before, after] = [self.before, self.after].map(|sizes| sizes.iter().sum());
        let [before, after, survived, promoted, committed] =
            [before, after, self.survived, self.promoted, self.committed].map(|bytes| bytes.div_ceil(1024));
        let (seconds, pause) = (self.started.as_secs_f64(), self.pause.as_secs_f64() * 1e3);
        let (index, generation, reason) = (self.index, self.generation, self.reason.to_string_lossy());
        let remark = match self.kind {
            Pause::Plain => "",
            Pause::BeginsCycle => "; begins a concurrent cycle",
            Pause::EndsCycle => "; ends a concurrent cycle",
            Pause::Fallback => "; blocking, as a last resort",
        };
        write!(
            out,
            "[{seconds:.6}s] #{index} gen {generation} ({reason}): pause {pause:.3} ms, {before}K -> {after}K, \
             survived {survived}K, promoted {promoted}K, committed {committed}K; {bill}"
        )?;
        bill.host.most_of(self.pause).map_or(Ok(()), |work| write!(out, "; mostly in the host's {work}"))?;
        out.write_all(remark.as_bytes())
    }
}

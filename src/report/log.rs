//! Warnings, which go to stderr unless the host takes them.

use std::cell::RefCell;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use crate::os::aside::aside;
use crate::os::{Held, Lock, lock, rank};

pub type Sink = Arc<dyn Fn(&str) + Send + Sync>;

static SINK: Lock<Option<Sink>, { rank::LOG_SINK }> = Lock::new(None);

/// Sends later messages to `sink`, or to stderr again.
pub fn set_sink(sink: Option<Sink>) {
    *lock(&SINK) = sink;
}

pub fn hold() -> Held<'static> {
    Box::new(lock(&SINK))
}

thread_local! {
    static WITHHELD: ManuallyDrop<RefCell<Option<Vec<String>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

/// Runs `work` on a thread that must not call the sink, and returns the warnings that were meant for that.
pub fn withhold<T>(work: impl FnOnce() -> T) -> (T, Vec<String>) {
    WITHHELD.with(|withheld| withheld.replace(Some(Vec::new())));
    (work(), WITHHELD.with(|withheld| withheld.take()).unwrap_or_default())
}

pub fn warn(message: &str) {
    // Cloned so that the sink runs with no lock held and may replace itself.
    let sink = lock(&SINK).clone();
    let withhold =
        || WITHHELD.with(|it| it.borrow_mut().as_mut().map(|withheld| withheld.push(message.into())));
    aside(|| match sink {
        Some(sink) => withhold().unwrap_or_else(|| sink(message)),
        None => print(message),
    });
}

fn print(message: &str) {
    // There is nowhere left to report a failure of stderr.
    drop(writeln!(std::io::stderr(), "clrheap: {message}"));
}

/// Ends the process: going on with a corrupt heap would only move the crash away from its cause.
pub fn corrupt(report: &str) -> ! {
    warn(&format!("the heap is corrupt: {report}"));
    WITHHELD.with(|withheld| withheld.take()).iter().flatten().for_each(|message| print(message));
    std::process::abort()
}

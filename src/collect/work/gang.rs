//! The threads that help with a pause or with marking. They are started once a heap is big enough to gain from them.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicUsize};

use crate::os::Bell;
use crate::os::spawn::OwnThread;

/// Gets the helper's number, from 1.
type Help<'a> = &'a (dyn Fn(usize) + Sync);

// The parts of `Door::state`. Below them is the number of helpers that have come in.
const OPEN: usize = 1 << 16;
const CALL: usize = 2 * OPEN;

/// Where the helpers wait. Release and acquire order on `state` hand over all that either side has written.
#[derive(Default)]
struct Door {
    /// It counts the calls for help, so that a helper answers each once.
    state: AtomicUsize,
    /// The address of the leader's `Help`, or zero if there is no leader.
    help: AtomicUsize,
    is_dismissed: AtomicBool,
    /// Only a hint.
    has_helper: AtomicBool,
    opened: Bell,
    emptied: Bell,
}

pub struct Gang {
    door: Arc<Door>,
    threads: Vec<OwnThread>,
    /// Those that it has yet to try to start.
    unstarted: usize,
    cpus: Vec<usize>,
}

/// The helpers that a gang had when it was asked.
#[derive(Clone)]
pub struct Helpers {
    door: Arc<Door>,
    pub count: usize,
}

impl Gang {
    pub fn new(helpers: usize, cpus: Vec<usize>) -> Self {
        Self { door: Arc::default(), threads: Vec::new(), unstarted: helpers, cpus }
    }

    /// Not in a pause, since it calls malloc. A helper that the OS refuses is done without.
    pub fn start(&mut self) {
        for _ in 0..std::mem::take(&mut self.unstarted) {
            let (door, number) = (self.door.clone(), self.threads.len() + 1);
            self.threads.extend(OwnThread::spawn(c"clrheap-helper", &self.cpus, move || door.serve(number)));
        }
    }

    pub fn helpers(&self) -> Helpers {
        Helpers { door: self.door.clone(), count: self.threads.len() }
    }

    /// Waits for the helpers to end.
    pub fn dismiss(&mut self) {
        if !self.threads.is_empty() {
            self.door.is_dismissed.store(true, Relaxed);
            self.door.opened.ring();
            self.unstarted += self.threads.drain(..).count();
            self.door = Arc::default();
        }
    }

    /// In the child of a fork, where the helpers are gone.
    pub fn forget_threads(&mut self) {
        self.unstarted += self.threads.len();
        self.threads.drain(..).for_each(OwnThread::forget);
        self.door = Arc::default();
    }
}

impl Drop for Gang {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Helpers {
    /// Whether any has begun to run. On Windows none can while a thread that the pause has stopped has the loader's lock.
    pub fn have_begun(&self) -> bool {
        self.door.has_helper.load(Relaxed)
    }

    pub fn without(self, count: usize) -> Self {
        Self { count: self.count.saturating_sub(count), ..self }
    }

    /// Runs `lead`, and beside it `help` on each helper that wakes in time. None is waited for that has not begun.
    pub fn run(&self, help: Help, lead: impl FnOnce()) {
        struct Call<'a>(&'a Door);
        impl Drop for Call<'_> {
            fn drop(&mut self) {
                let Door { state, help, emptied, .. } = self.0;
                state.fetch_and(!OPEN, Relaxed);
                emptied.wait_until(|| state.load(Acquire).is_multiple_of(OPEN));
                help.store(0, Release);
            }
        }
        let door = &*self.door;
        let help: Help = &|number| {
            if number <= self.count {
                help(number);
            }
        };
        assert_eq!(door.help.swap(&raw const help as usize, Acquire), 0, "the helpers have two leaders");
        let _call = Call(door);
        door.state.fetch_add(CALL + OPEN, Release);
        door.opened.ring();
        lead();
    }
}

impl Door {
    fn serve(&self, number: usize) {
        let mut answered = 0;
        self.has_helper.store(true, Relaxed);
        loop {
            let come_in = |state| (state & OPEN != 0 && state / CALL != answered).then_some(state + 1);
            let call = self.opened.wait_for(|| match self.is_dismissed.load(Relaxed) {
                true => Some(None),
                false => self.state.fetch_update(Acquire, Relaxed, come_in).ok().map(Some),
            });
            let Some(state) = call else { return };
            answered = state / CALL;
            // SAFETY: the leader stays in `run` until all who have come in have left.
            let help = unsafe { *(self.help.load(Relaxed) as *const Help) };
            help(number);
            self.state.fetch_sub(1, Release);
            self.emptied.ring();
        }
    }
}

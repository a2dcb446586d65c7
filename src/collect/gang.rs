//! The threads that help with a pause. They are started once a heap is big enough to gain from them.

use std::sync::{Arc, Condvar};

use crate::os::spawn::OwnThread;
use crate::os::{Lock, lock, rank, spins};

/// Gets the helper's number, from 1.
type Help<'a> = &'a (dyn Fn(usize) + Sync);

#[derive(Default)]
struct Orders {
    help: Option<Help<'static>>,
    /// Counts the calls for help, so that a helper answers each once.
    calls: u64,
    helping: usize,
    dismissed: bool,
}

#[derive(Default)]
struct Board {
    orders: Lock<Orders, { rank::GANG_ORDERS }>,
    called: Condvar,
    returned: Condvar,
}

pub struct Gang {
    board: Arc<Board>,
    helpers: Vec<OwnThread>,
    /// Those that it has yet to try to start.
    unstarted: usize,
    cpus: Vec<usize>,
}

impl Gang {
    pub fn new(helpers: usize, cpus: Vec<usize>) -> Self {
        Self { board: Arc::default(), helpers: Vec::new(), unstarted: helpers, cpus }
    }

    /// Not in a pause, since it calls malloc. A helper that the OS refuses is done without.
    pub fn start(&mut self) {
        for _ in 0..std::mem::take(&mut self.unstarted) {
            let (board, number) = (self.board.clone(), self.helpers.len() + 1);
            self.helpers.extend(OwnThread::spawn(c"clrheap-helper", &self.cpus, move || board.serve(number)));
        }
    }

    pub fn helpers(&self) -> usize {
        self.helpers.len()
    }

    /// Runs `lead`, and beside it `help` on each helper that wakes in time. None is waited for that has not begun.
    pub fn run(&self, help: Help, lead: impl FnOnce()) {
        let board = &*self.board;
        let mut orders = lock(&board.orders);
        // SAFETY: no helper has it any more when this function returns.
        orders.help = Some(unsafe { std::mem::transmute::<Help<'_>, Help<'static>>(help) });
        orders.calls += 1;
        drop(orders);
        board.called.notify_all();
        lead();
        lock(&board.orders).help = None;
        // They are on their way out, which takes less than a sleep would.
        (0..spins(200)).take_while(|_| lock(&board.orders).helping != 0).for_each(|_| std::hint::spin_loop());
        drop(lock(&board.orders).wait_while(&board.returned, |orders| orders.helping != 0));
    }

    /// Waits for the helpers to end.
    pub fn dismiss(&mut self) {
        if !self.helpers.is_empty() {
            lock(&self.board.orders).dismissed = true;
            self.board.called.notify_all();
            self.unstarted += self.helpers.drain(..).count();
            self.board = Arc::default();
        }
    }

    /// In the child of a fork, where the helpers are gone.
    pub fn forget_threads(&mut self) {
        self.unstarted += self.helpers.len();
        self.helpers.drain(..).for_each(OwnThread::forget);
        self.board = Arc::default();
    }
}

impl Board {
    fn serve(&self, number: usize) {
        let mut answered = 0;
        loop {
            let is_idle =
                |orders: &Orders| !orders.dismissed && (orders.help.is_none() || orders.calls == answered);
            let mut orders = lock(&self.orders).wait_while(&self.called, is_idle);
            let Some(help) = orders.help.filter(|_| !orders.dismissed) else { return };
            answered = orders.calls;
            orders.helping += 1;
            drop(orders);
            help(number);
            lock(&self.orders).helping -= 1;
            self.returned.notify_one();
        }
    }
}

impl Drop for Gang {
    fn drop(&mut self) {
        self.dismiss();
    }
}

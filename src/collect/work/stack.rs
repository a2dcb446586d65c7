//! A worker's stack of tasks. It spills onto the worker's shelf, and is refilled from any.

use super::shelves::{PACKET_LENGTH, Shelves};
use super::task::Task;

pub struct WorkStack<'a> {
    length: usize,
    tasks: [Option<Task>; 2 * PACKET_LENGTH],
    pub shelves: &'a Shelves,
    shelf: usize,
    /// The tasks that it has put there, less those that `refill_as_leader` has taken back.
    spilled: usize,
    /// How many more spills fail untried, since one has found no memory. Finding that out takes three locks.
    refusals: usize,
    is_leaders: bool,
    /// It counts as unfinished.
    has_joined: bool,
}

impl<'a> WorkStack<'a> {
    /// Workers whose numbers differ by the count of shelves share one.
    #[inline(always)]
    pub fn new(shelves: &'a Shelves, worker: usize, is_leaders: bool) -> Self {
        shelves.join();
        let shelf = worker % shelves.workers();
        Self {
            length: 0,
            tasks: [None; 2 * PACKET_LENGTH],
            shelves,
            shelf,
            spilled: 0,
            refusals: 0,
            is_leaders,
            has_joined: true,
        }
    }

    /// Returns false if there is no memory for the task.
    #[inline(always)]
    pub fn push(&mut self, task: Task) -> bool {
        debug_assert!(self.has_joined);
        match self.tasks.get_mut(self.length) {
            Some(place) => {
                *place = Some(task);
                self.length += 1;
                true
            }
            None => self.spill(PACKET_LENGTH) && self.push_again(task),
        }
    }

    #[cold]
    fn push_again(&mut self, task: Task) -> bool {
        self.push(task)
    }

    /// Likewise.
    pub fn pass_to_leader(&mut self, task: Task) -> bool {
        self.shelves.put(self.shelves.workers(), &[Some(task)])
    }

    /// The newest task that has not been spilled.
    #[inline(always)]
    pub fn pop(&mut self) -> Option<Task> {
        let task = self.peek(0)?;
        self.length -= 1;
        Some(task)
    }

    /// The task that lies `depth` below the next.
    #[inline(always)]
    pub fn peek(&self, depth: usize) -> Option<Task> {
        // SAFETY: all below the length are tasks.
        self.tasks.get(self.length.wrapping_sub(depth + 1)).map(|task| unsafe { task.unwrap_unchecked() })
    }

    pub fn depth(&self) -> usize {
        self.length
    }

    /// Drops those above the first `depth` that are not wanted. It does not branch on that, so the wait for one answer does not hold
    /// up the next question.
    #[inline(always)]
    pub fn sieve(&mut self, depth: usize, is_wanted: impl Fn(Task) -> bool) {
        let mut kept = depth.min(self.length);
        for index in depth..self.length {
            let task = self.tasks[index];
            self.tasks[kept] = task;
            kept += usize::from(task.is_some_and(&is_wanted));
        }
        self.length = kept;
    }

    /// Moves the `count` oldest tasks to the shelf, if there is memory for them.
    #[inline(never)]
    fn spill(&mut self, count: usize) -> bool {
        if self.refusals != 0 || !self.shelves.put(self.shelf, &self.tasks[..count]) {
            self.refusals = self.refusals.checked_sub(1).unwrap_or(PACKET_LENGTH);
            return false;
        }
        self.tasks.copy_within(count..self.length, 0);
        self.length -= count;
        self.spilled += count;
        true
    }

    /// Keeps something on the shelf to be stolen: the older half, which in a depth-first trace leads furthest.
    #[inline(always)]
    pub fn share(&mut self) {
        if self.length > 1 && !self.shelves.is_stocked(self.shelf) {
            self.spill(self.length / 2);
        }
    }

    /// Moves all to the shelf, or as much as there is memory for.
    pub fn flush(&mut self) {
        self.refusals = 0;
        while self.length != 0 && self.spill(self.length.min(PACKET_LENGTH)) {}
    }

    /// Whether there is no task for any worker, while no other is at work.
    pub fn is_empty(&self) -> bool {
        self.length == 0 && self.shelves.unfinished() == 1
    }

    /// Whether a second worker would find nothing to do, as in a linked list.
    pub fn has_all_there_is(&self) -> bool {
        self.length <= 1 && self.shelves.unfinished() == 1
    }

    /// Gives way if it holds nothing and its shelf does.
    pub fn awaits_thief(&self) -> bool {
        (self.length == 0 && self.shelves.is_stocked(self.shelf)).then(std::thread::yield_now).is_some()
    }

    /// The leader's tasks come first, then its own, and then those of each other worker in turn.
    fn stocked_shelves(&self) -> impl Iterator<Item = usize> + use<'a> {
        let (shelves, workers) = (self.shelves, self.shelves.workers());
        let order =
            self.is_leaders.then_some(workers).into_iter().chain(self.shelf..workers).chain(0..self.shelf);
        order.filter(move |&shelf| shelves.is_stocked(shelf))
    }

    /// Fills an empty stack. Returns false if no shelf has anything at present.
    pub fn refill(&mut self) -> bool {
        debug_assert!(self.length == 0 && self.has_joined);
        self.length = self.stocked_shelves().find_map(|it| self.take_from(it)).unwrap_or(0);
        self.length != 0
    }

    /// Leaves an empty packet there, which a spill may use.
    fn take_from(&mut self, shelf: usize) -> Option<usize> {
        self.refusals = 0;
        self.shelves.take(shelf, &mut self.tasks)
    }

    /// The same, with only the tasks that have been passed to the leader and those that it has spilled itself, which may lead
    /// to more such. Left to others, they would have a list of those advance by a few links for each pause.
    pub fn refill_as_leader(&mut self) -> bool {
        debug_assert!(self.length == 0 && self.is_leaders);
        let own = (self.spilled != 0).then(|| self.take_from(self.shelf)).flatten();
        self.spilled = own.map_or(0, |count| self.spilled.saturating_sub(count));
        self.length = own.or_else(|| self.take_from(self.shelves.workers())).unwrap_or(0);
        self.length != 0
    }

    /// The same as `refill`, but it waits while others may still add something, unless `gives_up`. After false, the stack must
    /// `rejoin` before it is used, and the others must have stopped waiting by then.
    pub fn await_refill(&mut self, gives_up: impl Fn() -> bool) -> bool {
        while !self.refill() {
            self.has_joined = false;
            self.shelves.leave();
            let is_over = || self.shelves.is_finished() || gives_up();
            let is_stocked = || self.stocked_shelves().next().is_some();
            if !self
                .shelves
                .changed
                .wait_for(|| is_stocked().then_some(true).or_else(|| is_over().then_some(false)))
            {
                return false;
            }
            self.rejoin();
        }
        true
    }

    pub fn rejoin(&mut self) {
        if !std::mem::replace(&mut self.has_joined, true) {
            self.shelves.join();
        }
    }
}

impl Drop for WorkStack<'_> {
    fn drop(&mut self) {
        if self.has_joined {
            self.shelves.leave();
        }
    }
}

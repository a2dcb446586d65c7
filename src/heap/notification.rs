//! Telling a waiting thread that a full collection is near, and that it is over.

use std::sync::Condvar;
use std::time::Duration;

use super::Heap;
use crate::host::Host;
use crate::os::{Held, Lock, lock, rank};
use crate::report::{Error, Result};

/// Numbered as `GCNotificationStatus`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NotificationStatus {
    Succeeded = 0,
    Canceled = 2,
    Timeout = 3,
    /// Nobody has registered.
    NotApplicable = 4,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Event {
    Approach,
    Completion,
}

#[derive(Clone, Copy, Default)]
struct Announcements {
    /// The share of the old budget that is left when an approach is announced. `None` until registered.
    percent: Option<usize>,
    /// It stands until the other one happens.
    latest: Option<Event>,
    /// Counted by event, so that a waiter that is slow to wake misses nothing.
    events: [u64; 2],
    cancellations: u64,
}

#[derive(Default)]
pub(super) struct Notifier {
    board: Lock<Announcements, { rank::NOTIFIER }>,
    changed: Condvar,
}

impl Notifier {
    pub fn hold(&self) -> Held<'_> {
        Box::new(lock(&self.board))
    }

    /// Announces an approach if no more than the registered share of the old budget is left.
    pub fn observe(&self, percent_left: usize) {
        self.post(Event::Approach, |board| board.percent.is_some_and(|percent| percent_left <= percent));
    }

    pub fn full_collection_ended(&self) {
        self.post(Event::Completion, |board| board.latest == Some(Event::Approach));
    }

    fn post(&self, event: Event, applies: impl FnOnce(&Announcements) -> bool) {
        let board = &mut *lock(&self.board);
        if board.latest != Some(event) && applies(board) {
            board.latest = Some(event);
            board.events[event as usize] += 1;
            self.changed.notify_all();
        }
    }

    fn wait(&self, event: Event, timeout: Option<Duration>) -> NotificationStatus {
        let board = lock(&self.board);
        let before = *board;
        let status = |now: &Announcements| match () {
            () if before.percent.is_none() => NotificationStatus::NotApplicable,
            () if now.cancellations != before.cancellations => NotificationStatus::Canceled,
            () if now.latest == Some(event) => NotificationStatus::Succeeded,
            () if now.events[event as usize] != before.events[event as usize] => {
                NotificationStatus::Succeeded
            }
            () => NotificationStatus::Timeout,
        };
        let waited = board.wait_at_most_while(&self.changed, timeout.unwrap_or(Duration::MAX), |now| {
            status(now) == NotificationStatus::Timeout
        });
        status(&waited)
    }
}

impl Heap {
    /// Each percentage, from 1 to 99, is how much of a budget is left when an approach is announced. Generation 2
    /// and the large objects share one budget, so the greater counts. A full collection that the heap starts for
    /// another reason is announced as it starts, and one that the host asks for is not.
    pub fn register_for_full_gc_notification(&self, old_percent: usize, large_percent: usize) -> Result<()> {
        if let Some(bad) = [old_percent, large_percent].into_iter().find(|it| !(1..100).contains(it)) {
            return Err(Error::ArgumentOutOfRange(format!("a threshold is {bad}, but must be from 1 to 99")));
        }
        let board = &mut *lock(&self.notifier.board);
        (board.percent, board.latest) = (Some(old_percent.max(large_percent)), None);
        Ok(())
    }

    /// Ends the registration, and the waits under way.
    pub fn cancel_full_gc_notification(&self) {
        let board = &mut *lock(&self.notifier.board);
        (board.percent, board.latest) = (None, None);
        board.cancellations += 1;
        self.notifier.changed.notify_all();
    }

    /// With no `timeout` it waits for good. Collections may run meanwhile.
    pub fn wait_for_full_gc_approach(
        &self,
        host: &dyn Host,
        timeout: Option<Duration>,
    ) -> NotificationStatus {
        self.wait_for(host, Event::Approach, timeout)
    }

    /// The same for the end of a collection whose approach was announced.
    pub fn wait_for_full_gc_complete(
        &self,
        host: &dyn Host,
        timeout: Option<Duration>,
    ) -> NotificationStatus {
        self.wait_for(host, Event::Completion, timeout)
    }

    fn wait_for(&self, host: &dyn Host, event: Event, timeout: Option<Duration>) -> NotificationStatus {
        let mut status = NotificationStatus::Timeout;
        host.blocking(&mut || status = self.notifier.wait(event, timeout));
        status
    }
}

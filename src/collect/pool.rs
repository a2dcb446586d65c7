//! The packets of tasks that no thread holds, and how the threads of a trace find that none is left.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, Condvar};

use super::task::Task;
use crate::object::Address;
use crate::os::{Guard, Lock, lock, rank, spins};
use crate::report::Result;
use crate::space::{Arena, Space};

pub const PACKET_LENGTH: usize = 254;
/// Work memory that stays charged between collections.
const KEPT_BYTES: usize = 32 << 10;
/// Work usually turns up sooner than a sleeping thread could be woken.
const SPINS: u32 = spins(4000);

struct Packet {
    next: Address,
    length: usize,
    tasks: [Task; PACKET_LENGTH],
}

/// A list of packets in the arena.
#[derive(Default)]
struct Packets(Address);

impl Packets {
    fn first(&mut self) -> Option<&mut Packet> {
        // SAFETY: the list owns its packets, and any bits are a valid one.
        unsafe { self.0.pointer::<Packet>().as_mut() }
    }

    /// Moves the first packet to `other`.
    fn pass_to<'a>(&mut self, other: &'a mut Packets) -> Option<&'a mut Packet> {
        let (moved, next) = (self.0, self.first()?.next);
        self.0 = next;
        other.adopt(moved)
    }

    fn adopt(&mut self, packet: Address) -> Option<&mut Packet> {
        let next = std::mem::replace(&mut self.0, packet);
        let first = self.first()?;
        first.next = next;
        Some(first)
    }
}

/// Who waits for work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Taker {
    /// The thread that runs the collection. It alone ends the trace.
    Leader,
    /// A helper that has just arrived.
    NewHelper,
    /// A helper that has finished what it took.
    Helper,
}

struct Lists {
    arena: Arena,
    for_anyone: Packets,
    for_leader: Packets,
    empty: Packets,
    /// The helpers that hold tasks.
    busy: usize,
    sleepers: usize,
    is_open: bool,
}

pub struct WorkPool {
    space: Arc<Space>,
    lists: Lock<Lists, { rank::SHELF }>,
    changed: Condvar,
    // These two only say when to take the lock, so relaxed order serves.
    wanted: AtomicBool,
    changes: AtomicU32,
}

impl Lists {
    /// An empty packet at the front of one of the two lists of tasks.
    fn add_packet(&mut self, for_leader: bool, space: &Space) -> Option<&mut Packet> {
        if self.empty.first().is_none() {
            self.empty.adopt(self.arena.grow(size_of::<Packet>(), space)?);
        }
        let packet =
            self.empty.pass_to(if for_leader { &mut self.for_leader } else { &mut self.for_anyone })?;
        packet.length = 0;
        Some(packet)
    }

    fn take(&mut self, for_leader: bool, into: &mut [Task]) -> Option<usize> {
        let list = if for_leader { &mut self.for_leader } else { &mut self.for_anyone };
        let Packet { length, tasks, .. } = list.pass_to(&mut self.empty)?;
        into[..*length].copy_from_slice(&tasks[..*length]);
        Some(*length)
    }
}

impl WorkPool {
    pub fn new(space: Arc<Space>) -> Result<Self> {
        let (arena, [for_anyone, for_leader, empty]) = (Arena::new(space.size() / 32)?, Default::default());
        let lists =
            Lock::new(Lists { arena, for_anyone, for_leader, empty, busy: 0, sleepers: 0, is_open: false });
        Ok(Self { space, lists, changed: Condvar::new(), wanted: false.into(), changes: 0.into() })
    }

    /// Memory that lasts until `reset`.
    pub fn allocate(&self, size: usize) -> Option<Address> {
        lock(&self.lists).arena.grow(size, &self.space)
    }

    /// Drops all tasks.
    ///
    /// # Safety
    /// Nothing that `allocate` returned may be used again.
    pub unsafe fn reset(&self) {
        let lists = &mut *lock(&self.lists);
        (lists.for_anyone, lists.for_leader, lists.empty) = Default::default();
        // SAFETY: the caller's promise, and the packets have just been forgotten.
        unsafe { lists.arena.truncate(0, KEPT_BYTES, &self.space) };
    }

    pub fn is_empty(&self) -> bool {
        lock(&self.lists).for_anyone.first().is_none()
    }

    /// Whether a thread has found nothing to take.
    #[inline(always)]
    pub fn is_wanted(&self) -> bool {
        self.wanted.load(Relaxed)
    }

    pub fn ask(&self) {
        self.wanted.store(true, Relaxed);
    }

    /// Adds up to a packet of tasks. Like the next, it returns false if there is no memory for that.
    pub fn put(&self, tasks: &[Task]) -> bool {
        let mut lists = lock(&self.lists);
        self.wanted.store(false, Relaxed);
        let Some(packet) = lists.add_packet(false, &self.space) else { return false };
        packet.tasks[..tasks.len()].copy_from_slice(tasks);
        packet.length = tasks.len();
        self.announce(lists);
        true
    }

    pub fn put_for_leader(&self, task: Task) -> bool {
        let mut lists = lock(&self.lists);
        let has_room = lists.for_leader.first().is_some_and(|packet| packet.length < PACKET_LENGTH);
        let packet = if has_room { lists.for_leader.first() } else { lists.add_packet(true, &self.space) };
        let Some(packet) = packet else { return false };
        packet.tasks[packet.length] = task;
        packet.length += 1;
        self.announce(lists);
        true
    }

    /// Copies out a packet's tasks, and returns how many they are.
    pub fn take(&self, into: &mut [Task]) -> usize {
        lock(&self.lists).take(false, into).unwrap_or(0)
    }

    /// Lets helpers take part, until the leader finds nothing left.
    pub fn open(&self) {
        lock(&self.lists).is_open = true;
    }

    /// The same as `take`, but it returns zero only once the trace is over: no packet is left, and no helper holds
    /// a task that could make one.
    pub fn await_work(&self, taker: Taker, into: &mut [Task]) -> usize {
        let (mut lists, is_leader) = (lock(&self.lists), taker == Taker::Leader);
        if taker == Taker::Helper {
            lists.busy -= 1;
            self.announce(lists);
            lists = lock(&self.lists);
        }
        while lists.is_open {
            let own = if is_leader { lists.take(true, into) } else { None };
            if let Some(length) = own.or_else(|| lists.take(false, into)) {
                lists.busy += usize::from(!is_leader);
                return length;
            }
            if is_leader && lists.busy == 0 {
                lists.is_open = false;
                self.wanted.store(false, Relaxed);
                self.announce(lists);
                break;
            }
            self.ask();
            lists = self.await_change(lists);
        }
        0
    }

    fn announce(&self, lists: Guard<Lists>) {
        self.changes.store(self.changes.load(Relaxed).wrapping_add(1), Relaxed);
        let any_sleeper = lists.sleepers != 0;
        drop(lists);
        if any_sleeper {
            self.changed.notify_all();
        }
    }

    fn await_change<'a>(&'a self, lists: Guard<'a, Lists>) -> Guard<'a, Lists> {
        let seen = self.changes.load(Relaxed);
        let is_unchanged = || self.changes.load(Relaxed) == seen;
        drop(lists);
        (0..SPINS).take_while(|_| is_unchanged()).for_each(|_| std::hint::spin_loop());
        let mut lists = lock(&self.lists);
        if is_unchanged() {
            lists.sleepers += 1;
            lists = lists.wait(&self.changed);
            lists.sleepers -= 1;
        }
        lists
    }
}

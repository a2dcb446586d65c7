//! The tasks that no worker holds, and how the workers find that none is left.
//!
//! Each worker has a shelf of packets under a lock of its own, which only a thief contends for. The locks hand the tasks
//! over. The atomics say where to look and when to stop, so relaxed order serves.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::task::Task;
use crate::object::{Address, HAS_SHORT_WORDS};
use crate::os::{Bell, Lock, lock, rank};
use crate::report::Result;
use crate::space::{Arena, Space};

pub const PACKET_LENGTH: usize = 254;
/// Work memory that always stays charged.
const KEPT_BYTES: usize = 32 << 10;
/// With 32 bits, a range is often little more than its objects. It then gets a bigger part for its work, up to this: once
/// ephemerons have no room to wait in, a chain of them takes a pass for each link.
const AMPLE_BYTES: usize = if HAS_SHORT_WORDS { 44 << 20 } else { 0 };

struct Packet {
    next: Address,
    length: usize,
    tasks: [Option<Task>; PACKET_LENGTH],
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

#[derive(Default)]
#[repr(align(128))]
struct Shelf {
    /// Those with tasks, and the empty ones.
    packets: Lock<(Packets, Packets), { rank::SHELF }>,
    is_stocked: AtomicBool,
}

pub struct Shelves {
    space: Arc<Space>,
    /// One for each worker, and a last one for the tasks that only the leader can do.
    shelves: Box<[Shelf]>,
    memory: Lock<Arena, { rank::WORK_MEMORY }>,
    /// The workers that may hold tasks, and the shelves that do. Only these make tasks, so at zero all is done.
    unfinished: AtomicUsize,
    pub changed: Bell,
}

impl Shelves {
    pub fn new(space: Arc<Space>, workers: usize) -> Result<Self> {
        let memory = Lock::new(Arena::new((space.size() / 10).clamp(0, AMPLE_BYTES).max(space.size() / 32))?);
        let shelves = (0..=workers).map(|_| Shelf::default()).collect();
        Ok(Self { space, shelves, memory, unfinished: 0.into(), changed: Bell::default() })
    }

    /// Spares the first pause that uses them a call of the OS.
    pub fn open_ahead(&self) {
        lock(&self.memory).open_ahead();
    }

    pub fn workers(&self) -> usize {
        self.shelves.len() - 1
    }

    /// Memory that lasts until `reset`.
    pub fn allocate(&self, size: usize) -> Option<Address> {
        lock(&self.memory).grow(size.next_multiple_of(align_of::<Packet>()), &self.space)
    }

    /// Drops all tasks.
    ///
    /// # Safety
    /// There may be no stack that uses these shelves, and nothing that `allocate` returned may be used again.
    pub unsafe fn reset(&self) {
        let mut memory = lock(&self.memory);
        if memory.is_empty() {
            return;
        }
        // SAFETY: the caller's promise, and the packets are forgotten next.
        unsafe { memory.rewind() };
        drop(memory);
        for shelf in &self.shelves {
            *lock(&shelf.packets) = Default::default();
            shelf.is_stocked.store(false, Relaxed);
        }
        self.unfinished.store(0, Relaxed);
    }

    /// Gives back the memory that is not in use, beyond `kept` bytes. Not in a pause, since it calls the OS.
    pub fn trim(&self, kept: usize) {
        lock(&self.memory).trim(kept.max(KEPT_BYTES), &self.space);
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished() == 0
    }

    /// Whether all is done that any worker but the leader can do.
    pub fn awaits_leader_at_most(&self) -> bool {
        self.unfinished() <= usize::from(self.is_stocked(self.workers()))
    }

    pub(super) fn unfinished(&self) -> usize {
        self.unfinished.load(Relaxed)
    }

    /// Counts a worker that may hold tasks from now on.
    pub(super) fn join(&self) {
        self.unfinished.fetch_add(1, Relaxed);
    }

    pub(super) fn leave(&self) {
        if self.unfinished.fetch_sub(1, Relaxed) <= 1 + usize::from(self.is_stocked(self.workers())) {
            self.changed.ring();
        }
    }

    #[inline(always)]
    pub(super) fn is_stocked(&self, shelf: usize) -> bool {
        self.shelves[shelf].is_stocked.load(Relaxed)
    }

    /// Adds up to a packet of tasks, for a worker that has joined. Returns false if there is no memory for them.
    pub(super) fn put(&self, shelf: usize, tasks: &[Option<Task>]) -> bool {
        let (Shelf { packets, is_stocked }, fills_up) = (&self.shelves[shelf], shelf == self.workers());
        let mut packets = lock(packets);
        let (full, empty) = &mut *packets;
        if !(fills_up && full.first().is_some_and(|packet| packet.length + tasks.len() <= PACKET_LENGTH)) {
            let packet = match empty.first() {
                Some(_) => empty.pass_to(full),
                None => self.allocate(size_of::<Packet>()).and_then(|fresh| full.adopt(fresh)),
            };
            let Some(packet) = packet else { return false };
            packet.length = 0;
        }
        let packet = full.first().expect("it has just been seen or added");
        packet.tasks[packet.length..][..tasks.len()].copy_from_slice(tasks);
        packet.length += tasks.len();
        if !is_stocked.load(Relaxed) {
            self.join();
            is_stocked.store(true, Relaxed);
            drop(packets);
            self.changed.ring();
        }
        true
    }

    /// Copies out a packet's tasks, for a worker that has joined. Returns how many they are.
    pub(super) fn take(&self, shelf: usize, into: &mut [Option<Task>]) -> Option<usize> {
        let Shelf { packets, is_stocked } = &self.shelves[shelf];
        let (full, empty) = &mut *lock(packets);
        let &mut Packet { length, ref tasks, .. } = full.pass_to(empty)?;
        into[..length].copy_from_slice(&tasks[..length]);
        if full.first().is_none() {
            is_stocked.store(false, Relaxed);
            self.unfinished.fetch_sub(1, Relaxed);
        }
        Some(length)
    }
}

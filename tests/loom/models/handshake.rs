//! Safepoints and native mode: no thread runs in a pause, each side sees the other's writes, and none sleeps for ever.

#[allow(dead_code, reason = "the models use only a part of it")]
#[path = "../../../src/embed/world.rs"]
mod world;

use std::loom::thread::spawn;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use crate::{Plain, check};
use world::{Member, Mode, ModeCell};

type World = world::World<Thread>;

struct Thread {
    mode: ModeCell,
    poll_requested: AtomicU32,
    /// Its share of the heap, which it and the collector both write to.
    objects: Plain,
}

impl Member for Thread {
    fn mode(&self) -> &ModeCell {
        &self.mode
    }

    fn poll_flag(&self) -> &AtomicU32 {
        &self.poll_requested
    }

    fn holds_up(&self) -> bool {
        self.mode.get() == Mode::Running
    }
}

impl Thread {
    fn attach(world: &World) -> Arc<Self> {
        let (mode, poll_requested, objects) = (ModeCell::new(), 0.into(), Plain::default());
        let thread = Arc::new(Self { mode, poll_requested, objects });
        world.add(thread.clone());
        thread
    }

    fn visit_heap(&self, world: &World) {
        world.enter(&self.mode);
        self.objects.count();
        world.leave(&self.mode, Mode::Native);
    }
}

/// Runs `pauses` beside `threads` that each run `body`, which returns how often it has written.
fn pause_beside(preemptions: usize, threads: usize, pauses: usize, body: fn(&World, &Thread) -> usize) {
    check(preemptions, move || {
        let world = Arc::new(World::default());
        let threads: Vec<_> = (0..threads).map(|_| Thread::attach(&world)).collect();
        let start = |thread: &Arc<Thread>| {
            let (world, thread) = (world.clone(), thread.clone());
            spawn(move || body(&world, &thread))
        };
        let running: Vec<_> = threads.iter().map(start).collect();
        for _ in 0..pauses {
            world.begin_stop();
            // A thread on its way to wait shows as running for a moment, which may end the wait early.
            while !(world.is_stopped_soon() || world.is_stopped_within(Duration::MAX)) {}
            threads.iter().for_each(|thread| thread.objects.count());
            world.restart();
        }
        for (thread, running) in threads.iter().zip(running) {
            let writes = running.join().unwrap();
            assert_eq!(thread.objects.get(), writes + pauses);
        }
    });
}

#[test]
fn a_thread_goes_in_and_out_of_native_mode_during_two_pauses() {
    pause_beside(3, 1, 2, |world, thread| (0..2).map(|_| thread.visit_heap(world)).count());
}

#[test]
fn two_threads_leave_native_mode_during_a_pause() {
    pause_beside(2, 2, 1, |world, thread| {
        thread.visit_heap(world);
        1
    });
}

#[test]
fn a_thread_that_slips_in_never_runs_in_a_pause() {
    pause_beside(3, 1, 2, |world, thread| {
        world.slip_in(&thread.mode);
        thread.objects.count();
        world.leave(&thread.mode, Mode::Native);
        1
    });
}

#[test]
fn a_thread_polls_and_then_detaches() {
    pause_beside(3, 1, 1, |world, thread| {
        world.enter(&thread.mode);
        thread.objects.count();
        if thread.poll_flag().load(Relaxed) != 0 {
            world.leave(&thread.mode, Mode::Blocked);
            world.enter(&thread.mode);
        }
        thread.objects.count();
        world.remove(thread);
        2
    });
}

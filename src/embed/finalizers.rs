//! Registering objects for finalization, and draining the queue. The rules are the CLR's: registrations add up,
//! and suppression is one bit, which cancels one of them.

use super::running::Running;
use super::types::definition_of;
use crate::handles::{Dying, HandleKind, Scope};
use crate::host::Host;
use crate::object::{ObjectRef, SyncBits, TypeFlags};
use crate::report::{Error, Result};

impl Running {
    /// Registers a new object for what its type wants done when it dies.
    pub(super) fn register_instance(&self, object: ObjectRef) -> Result<()> {
        let (heap, ty) = (self.heap(), object.ty());
        let no_room =
            || Error::out_of_memory("there is no memory left to note another object for its release");
        let room = || heap.handles.room_for_newcomer(&self.pen, &heap.space).ok_or_else(no_room);
        let note = definition_of(&ty).release.is_some().then(room).transpose()?;
        if ty.has(TypeFlags::FINALIZER) {
            self.register_for_finalization(object, 0)?;
        }
        // The host never sees an object that could not be registered, so neither may its callback.
        note.into_iter().for_each(|it| it.note(object));
        Ok(())
    }

    pub fn register_for_finalization(&self, object: ObjectRef, data: usize) -> Result<()> {
        if !object.take(SyncBits::FINALIZER_SUPPRESSED) {
            self.heap().handles.create(HandleKind::Finalizable, Some(object), data, &self.heap().space)?;
            object.set(SyncBits::REGISTERED_FOR_FINALIZATION);
        }
        Ok(())
    }

    pub fn suppress_finalization(&self, object: ObjectRef) {
        if object.has(SyncBits::REGISTERED_FOR_FINALIZATION) {
            object.set(SyncBits::FINALIZER_SUPPRESSED);
        }
    }

    /// The next object to finalize, and the data that it was registered with.
    pub fn next_finalizable(&self) -> Option<(ObjectRef, usize)> {
        let mut queue = std::iter::from_fn(|| self.heap().handles.next_ready());
        queue.find(|(object, _)| !object.take(SyncBits::FINALIZER_SUPPRESSED))
    }

    /// Queues every registered object, dead or alive. It may wait for a collection.
    pub fn queue_all_finalizers(&self) {
        let (heap, mut queued) = (self.heap(), 0);
        heap.with_threads_stopped(self.host(), |stopped| {
            let all = Dying::new(&heap.handles, stopped);
            let mut batch = all.batch();
            heap.handles.for_each(Scope::All, &[HandleKind::Finalizable], move |handle| batch.add(handle));
            (queued, _) = all.queue(heap.traits.critical_finalizer, |_| true);
        });
        // Outside any pause, since the hook may need a lock that a stopped thread would hold.
        if queued != 0 {
            heap.in_turn(self.host(), &mut || self.finalizers_ready());
        }
    }
}

//! Finding a thread's thread-local variables, from any thread: the blocks that the loader has made for it, its slots of
//! `TlsAlloc`, and what GCC keeps behind those.

use std::ops::Range;

use super::emulated_locals;
use super::image::Module;
use super::pages::words_at;
use super::teb::{self, MORE_SLOT_COUNT, MORE_SLOTS, SLOT_COUNT, SLOTS, TLS_BLOCKS};
use super::thread::current_id;
use crate::os::cpu::WORD;

pub struct ThreadLocals {
    /// The address of its environment block.
    teb: usize,
    id: u32,
    /// The first slots.
    pub fixed: Range<usize>,
}

impl ThreadLocals {
    /// The calling thread's. None of them lie in its stack.
    pub fn split_from(_stack: &mut Range<usize>) -> Self {
        let teb = teb::address();
        Self { teb, id: current_id(), fixed: teb + SLOTS..teb + SLOTS + SLOT_COUNT * WORD }
    }

    /// The variables of `module`. The further slots count as the executable's.
    ///
    /// # Safety
    /// The thread must be alive, or have ended only a moment ago.
    pub unsafe fn blocks_of(&self, module: &Module) -> impl Iterator<Item = Range<usize>> {
        let native = module.image.thread_locals().and_then(|(index, size)| {
            let start = pointer_at(pointer_at(self.teb + TLS_BLOCKS)? + index * WORD)?;
            Some(start..start.checked_add(size)?)
        });
        let more = pointer_at(self.teb + MORE_SLOTS).map(|start| start..start + MORE_SLOT_COUNT * WORD);
        let slots = more.clone().into_iter().chain([self.fixed.clone()]);
        let emulated = emulated_locals::blocks_of(module, self.id, slots);
        native.into_iter().chain(more.filter(|_| module.is_executable())).chain(emulated)
    }
}

fn pointer_at(address: usize) -> Option<usize> {
    words_at(address).map(|[pointer]| pointer).filter(|&pointer| pointer != 0)
}

/// The slots keep their values, and are scanned, for as long as the thread lasts.
pub fn key_values() -> [usize; 0] {
    []
}

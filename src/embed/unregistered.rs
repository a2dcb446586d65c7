//! The verifier's advice on global variables that point into a heap with exact roots, where they do not count.

use super::globals::GlobalsCheck;
use super::records::Thread;
use crate::host::{Host, RootPass, Stopped};
use crate::object::{Address, Suspects};
use crate::os::UNBIASED;
use crate::os::image::for_each_module;
use crate::report::log;

/// Bigger data is searched at only some collections, so that the stress mode stays usable.
const BYTES_PER_COLLECTION: usize = 256 << 10;
/// One forgotten table should not drown the log.
const MAX_WARNINGS: usize = 50;

impl GlobalsCheck {
    /// Nothing has moved yet in this collection.
    pub fn run(&mut self, stopped: Stopped, thread: &Thread) {
        self.debt = self.debt.saturating_sub(BYTES_PER_COLLECTION);
        // What a hook leaves out, such as the dead part of a value stack, looks just like what was forgotten.
        if self.debt != 0 || self.reported.len() >= MAX_WARNINGS || thread.vm.hooks.any_run_in_pauses() {
            return;
        }
        let mut suspects = Vec::new();
        self.debt = thread.vm.scan_globals(2, &mut |variable, pointer| suspects.push((variable, pointer)));
        suspects.sort_unstable();
        thread.scan_roots(stopped, RootPass::Update, 2, &mut Suspects(&mut suspects));
        for (variable, pointer) in suspects {
            if let Some(object) = thread.heap().space.object_at(stopped, pointer)
                && self.reported.len() < MAX_WARNINGS
                && self.reported.insert(variable)
            {
                log::warn(&format!(
                    "the global variable at {variable:?} ({}) points to a {:?} but is not a root; register it with \
                     ClrAddRoots",
                    place_of(variable),
                    thread.type_name(object.ty())
                ));
            }
        }
    }
}

fn place_of(variable: Address) -> String {
    let mut place = "a thread's own".to_owned();
    for_each_module(|module| {
        if module.covers(variable.0) {
            let name = if module.is_executable() { b"the executable" } else { module.path() };
            place =
                format!("{:#x} in {}, {UNBIASED}", variable.0 - module.bias(), String::from_utf8_lossy(name));
        }
    });
    place
}

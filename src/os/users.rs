//! Which modules use this library, and so may hold references. Nothing here allocates.

use super::image::{Module, for_each_module};
use super::{Lock, lock, rank};

/// Any further modules count as users.
const MAX_MODULES: usize = 4096;

/// Locked only during a visit of a module, by a thread that has a heap's turn.
static USERS: Lock<Users, { rank::USERS }> = Lock::new(Users { changes: 0, is_user: [false; MAX_MODULES] });

struct Users {
    /// How many modules had been loaded and unloaded when they were found.
    changes: u64,
    /// In the loader's order.
    is_user: [bool; MAX_MODULES],
}

/// Visits the executable, the module that this library is linked into, and those that call or are linked with any of
/// these, however indirectly. Also those that could look its functions up.
pub fn for_each_user(mut visit: impl FnMut(&Module)) {
    for_each_module(|module| {
        let mut users = lock(&USERS);
        if std::mem::replace(&mut users.changes, module.changes()) != module.changes() {
            users.find();
        }
        let is_user = users.has(module);
        drop(users);
        if is_user && !module.is_this_library_alone() {
            visit(module);
        }
    });
}

impl Users {
    fn has(&self, module: &Module) -> bool {
        self.is_user.get(module.index).is_none_or(|&is_user| is_user)
    }

    fn find(&mut self) {
        self.is_user.fill(false);
        for_each_module(|module| {
            if module.is_executable() || module.covers(std::ptr::from_ref(&USERS).addr()) {
                self.add_with_dependents(module);
            }
        });
        for_each_module(|module| {
            if !self.has(module) {
                self.is_user[module.index] = module.may_look_up_functions();
            }
        });
    }

    fn add_with_dependents(&mut self, module: &Module) {
        if !self.has(module) {
            self.is_user[module.index] = true;
            let depends_on_it = module.dependence();
            for_each_module(|other| {
                if !self.has(other) && depends_on_it(other) {
                    self.add_with_dependents(other);
                }
            });
        }
    }
}

//! The executable and the libraries that are loaded, and which of them use this one. Nothing here allocates.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::Mutex;

use libc::{Elf64_Phdr, Elf64_Sym, dl_phdr_info};

use super::lock;

// Tags of the dynamic section.
const DT_NEEDED: usize = 1;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_SONAME: usize = 14;
const DT_GNU_HASH: usize = 0x6fff_fef5;

/// Any further modules count as users.
const MAX_MODULES: usize = 4096;

/// Locked only inside the loader's lock.
static USERS: Mutex<Users> = Mutex::new(Users { changes: 0, is_user: [false; MAX_MODULES] });

struct Users {
    /// How many modules had been loaded and unloaded when they were found.
    changes: u64,
    /// In the loader's order.
    is_user: [bool; MAX_MODULES],
}

/// It stays loaded while this is borrowed.
pub struct Module<'a> {
    info: &'a dl_phdr_info,
    /// The executable is the first.
    index: usize,
}

/// The loader's lock is held meanwhile. A thread may take it again.
pub fn for_each_module(mut visit: impl FnMut(&Module)) {
    type Visit<'a> = (usize, &'a mut dyn FnMut(&Module));
    unsafe extern "C" fn report(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer given below.
        let (info, (index, visit)) = unsafe { (&*info, &mut *visit.cast::<Visit>()) };
        visit(&Module { info, index: *index });
        *index += 1;
        0
    }
    let mut visit: Visit = (0, &mut visit);
    // SAFETY: the callback expects this pointer, and keeps no copy of it.
    unsafe { libc::dl_iterate_phdr(Some(report), (&raw mut visit).cast()) };
}

/// Visits the modules that may hold references: the executable, those that have or call our functions or could look
/// them up, and those that are linked with any that has or calls them.
pub fn for_each_user(mut visit: impl FnMut(&Module)) {
    for_each_module(|module| {
        let mut users = lock(&USERS);
        if users.changes != module.info.dlpi_adds + module.info.dlpi_subs {
            users.changes = module.info.dlpi_adds + module.info.dlpi_subs;
            users.find();
        }
        let is_user = users.has(module);
        drop(users);
        if is_user && !file_name(module.path()).starts_with(b"libclrheap.so") {
            visit(module);
        }
    });
}

impl Users {
    fn has(&self, module: &Module) -> bool {
        self.is_user.get(module.index).is_none_or(|&is_user| is_user)
    }

    fn find(&mut self) {
        let is_ours = |name: &[u8]| {
            name.starts_with(b"Clr") || name == b"AllocateNewArray" || name == b"FastAllocateString"
        };
        self.is_user.fill(false);
        for_each_module(|module| {
            if module.covers(std::ptr::from_ref(&USERS).addr()) || module.imports(is_ours) {
                self.add_with_dependents(module);
            }
        });
        for_each_module(|module| {
            if !self.has(module) {
                self.is_user[module.index] =
                    module.is_executable() || module.imports(|name| name == b"dlsym");
            }
        });
    }

    fn add_with_dependents(&mut self, module: &Module) {
        if !self.has(module) {
            self.is_user[module.index] = true;
            for_each_module(|other| {
                if other.needs(module) {
                    self.add_with_dependents(other);
                }
            });
        }
    }
}

fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or_default()
}

impl Module<'_> {
    pub fn is_executable(&self) -> bool {
        self.index == 0
    }

    /// Empty for the executable.
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader gives a terminated name.
        unsafe { CStr::from_ptr(self.info.dlpi_name) }.to_bytes()
    }

    /// What to take from an address to get the one that `nm` shows.
    pub fn bias(&self) -> usize {
        self.info.dlpi_addr as usize
    }

    pub fn covers(&self, address: usize) -> bool {
        self.headers(libc::PT_LOAD).any(|header| self.range_of(header).contains(&address))
    }

    /// Where its global variables lie. What the loader makes read-only comes first in its segment.
    pub fn data(&self) -> impl Iterator<Item = Range<usize>> {
        let constants = self.headers(libc::PT_GNU_RELRO).next().map_or(0..0, |header| self.range_of(header));
        let writable = self.headers(libc::PT_LOAD).filter(|header| header.p_flags & libc::PF_W != 0);
        writable.map(|header| self.range_of(header)).map(move |Range { start, end }| {
            if constants.contains(&start) { constants.end.min(end)..end } else { start..end }
        })
    }

    /// The number that the C library knows its thread-local variables by, and their size, if it has any.
    pub(super) fn thread_locals(&self) -> Option<(usize, usize)> {
        self.headers(libc::PT_TLS).next().map(|header| (self.info.dlpi_tls_modid, header.p_memsz as usize))
    }

    fn headers(&self, kind: u32) -> impl Iterator<Item = &Elf64_Phdr> {
        // SAFETY: the loader's record has this many headers.
        let all = unsafe { std::slice::from_raw_parts(self.info.dlpi_phdr, self.info.dlpi_phnum.into()) };
        all.iter().filter(move |header| header.p_type == kind)
    }

    fn range_of(&self, header: &Elf64_Phdr) -> Range<usize> {
        let start = self.bias().wrapping_add(header.p_vaddr as usize);
        start..start + header.p_memsz as usize
    }

    /// The values that the dynamic section has for `tag`.
    fn dynamic(&self, tag: usize) -> impl Iterator<Item = usize> {
        let entries = self.headers(libc::PT_DYNAMIC).flat_map(|header| self.range_of(header).step_by(16));
        // SAFETY: the section is loaded, and is made of pairs of words.
        let entries = entries.map(|address| unsafe { (address as *const [usize; 2]).read() });
        entries.take_while(|entry| entry[0] != 0).filter(move |entry| entry[0] == tag).map(|entry| entry[1])
    }

    /// The loader adds the bias only to sections that it can write to.
    fn table(&self, tag: usize) -> Option<usize> {
        let address = self.dynamic(tag).next()?;
        Some(if self.covers(address) { address } else { self.bias().wrapping_add(address) })
    }

    fn names(&self, offsets: impl Iterator<Item = usize>) -> impl Iterator<Item = &[u8]> {
        let strings = self.table(DT_STRTAB);
        // SAFETY: the module's own tables give the offsets of terminated names.
        offsets.filter_map(move |offset| Some(unsafe { CStr::from_ptr((strings? + offset) as _) }.to_bytes()))
    }

    fn needs(&self, library: &Module) -> bool {
        let is_its_name = |name: &[u8]| {
            file_name(name) == file_name(library.path())
                || library.names(library.dynamic(DT_SONAME)).eq([name])
        };
        self.names(self.dynamic(DT_NEEDED)).any(is_its_name)
    }

    fn imports(&self, is_wanted: impl Fn(&[u8]) -> bool) -> bool {
        let (Some(symbols), Some(hash)) =
            (self.table(DT_SYMTAB), self.table(DT_HASH).or(self.table(DT_GNU_HASH)))
        else {
            return false;
        };
        // SAFETY: the second word of either hash table counts symbols from the first on, past all the undefined.
        let symbols = unsafe {
            std::slice::from_raw_parts(
                symbols as *const Elf64_Sym,
                (hash as *const u32).add(1).read() as usize,
            )
        };
        let undefined = symbols.iter().filter(|symbol| symbol.st_shndx == 0);
        self.names(undefined.map(|symbol| symbol.st_name as usize)).any(is_wanted)
    }
}

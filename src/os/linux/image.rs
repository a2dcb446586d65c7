//! The executable and the libraries that are loaded, as ELF describes them. Nothing here allocates.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::dl_phdr_info;
#[cfg(any(target_arch = "arm", target_arch = "x86"))]
use libc::{Elf32_Phdr as ProgramHeader, Elf32_Sym as Symbol};
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
use libc::{Elf64_Phdr as ProgramHeader, Elf64_Sym as Symbol};

use super::pages::is_readable;

// Tags of the dynamic section.
const DT_NEEDED: usize = 1;
const DT_HASH: usize = 4;
const DT_STRTAB: usize = 5;
const DT_SYMTAB: usize = 6;
const DT_SONAME: usize = 14;
const DT_GNU_HASH: usize = 0x6fff_fef5;

const STB_WEAK: u8 = 2;
const STT_FUNC: u8 = 2;

/// The lock was held by another thread when this process was forked. Set before it has a second thread.
pub(super) static MAY_BE_TORN: AtomicBool = AtomicBool::new(false);

/// It stays loaded while this is borrowed.
pub struct Module<'a> {
    info: &'a dl_phdr_info,
    /// The executable is the first.
    pub(in crate::os) index: usize,
}

/// The loader's lock is held meanwhile. A thread may take it again.
pub fn for_each_module(mut visit: impl FnMut(&Module)) {
    type Visit<'a> = (usize, &'a mut dyn FnMut(&Module));
    unsafe extern "C" fn report(info: *mut dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid record, and the pointer given below.
        let (info, (index, visit)) = unsafe { (&*info, &mut *visit.cast::<Visit>()) };
        // A fork may have come between the unmapping of a module and its removal from the list.
        if !MAY_BE_TORN.load(Relaxed) || is_readable(info.dlpi_phdr.addr()) {
            visit(&Module { info, index: *index });
        }
        *index += 1;
        0
    }
    let mut visit: Visit = (0, &mut visit);
    // SAFETY: the callback expects this pointer, and keeps no copy of it.
    unsafe { libc::dl_iterate_phdr(Some(report), (&raw mut visit).cast()) };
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

    fn file_name(&self) -> &[u8] {
        file_name(self.path())
    }

    /// How many modules have ever been loaded and unloaded.
    pub(in crate::os) fn changes(&self) -> u64 {
        self.info.dlpi_adds + self.info.dlpi_subs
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

    fn headers(&self, kind: u32) -> impl Iterator<Item = &ProgramHeader> {
        // SAFETY: the loader's record has this many headers.
        let all = unsafe { std::slice::from_raw_parts(self.info.dlpi_phdr, self.info.dlpi_phnum.into()) };
        all.iter().filter(move |header| header.p_type == kind)
    }

    fn range_of(&self, header: &ProgramHeader) -> Range<usize> {
        let start = self.bias().wrapping_add(header.p_vaddr as usize);
        start..start + header.p_memsz as usize
    }

    /// The values that the dynamic section has for `tag`.
    fn dynamic(&self, tag: usize) -> impl Iterator<Item = usize> {
        let entries = self
            .headers(libc::PT_DYNAMIC)
            .flat_map(|header| self.range_of(header).step_by(size_of::<[usize; 2]>()));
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

    pub(in crate::os) fn is_this_library_alone(&self) -> bool {
        self.file_name().starts_with(b"libclrheap.so")
    }

    pub(in crate::os) fn may_look_up_functions(&self) -> bool {
        self.imports(|name| name == b"dlsym").unwrap_or(true)
    }

    /// Tells whether another module calls this one, or is linked with it.
    pub(in crate::os) fn dependence(&self) -> impl Fn(&Module) -> bool {
        let functions = self.functions();
        let is_its_function = move |name: &[u8]| functions.as_ref().is_some_and(|it| it.has(name));
        move |other| other.needs(self) || other.imports(&is_its_function) == Some(true)
    }

    fn needs(&self, library: &Module) -> bool {
        let is_its_name = |name: &[u8]| {
            file_name(name) == library.file_name() || library.names(library.dynamic(DT_SONAME)).eq([name])
        };
        self.names(self.dynamic(DT_NEEDED)).any(is_its_name)
    }

    /// Whether it cannot do without a symbol that `is_wanted`. `None` if its tables do not say how many it has.
    fn imports(&self, is_wanted: impl Fn(&[u8]) -> bool) -> Option<bool> {
        let Some(symbols) = self.table(DT_SYMTAB) else { return Some(false) };
        // SAFETY: the second word of the old hash table counts all symbols.
        let all = self.table(DT_HASH).map(|hash| unsafe { (hash as *const u32).add(1).read() });
        // GNU's leaves the undefined ones out, and says how many those are unless it is empty.
        let count = all.or_else(|| self.functions().filter(|it| it.buckets != [0]).map(|it| it.first))?;
        // SAFETY: the table has at least that many.
        let symbols = unsafe { std::slice::from_raw_parts(symbols as *const Symbol, count as usize) };
        let needed = symbols.iter().filter(|symbol| symbol.st_shndx == 0 && symbol.st_info >> 4 != STB_WEAK);
        Some(self.names(needed.map(|symbol| symbol.st_name as usize)).any(is_wanted))
    }

    fn functions(&self) -> Option<Functions<'_>> {
        let (table, symbols) = (self.table(DT_GNU_HASH)? as *const u32, self.table(DT_SYMTAB)? as _);
        // SAFETY: the table has four words of sizes, a filter of whole words, the buckets and then the chains.
        unsafe {
            let [buckets, first, filter_words, _] = table.cast::<[u32; 4]>().read();
            let buckets = std::slice::from_raw_parts(
                table.add(4 + size_of::<usize>() / 4 * filter_words as usize),
                buckets as usize,
            );
            Some(Functions { module: self, symbols, first, buckets, chains: buckets.as_ptr_range().end })
        }
    }
}

/// Those that a module exports, by GNU's hash table.
struct Functions<'a> {
    module: &'a Module<'a>,
    symbols: *const Symbol,
    /// The index of the first symbol in the table.
    first: u32,
    buckets: &'a [u32],
    chains: *const u32,
}

impl Functions<'_> {
    pub fn has(&self, name: &[u8]) -> bool {
        let hash = name.iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()));
        let start = self.buckets[hash as usize % self.buckets.len()];
        // SAFETY: a bucket that is not empty names a symbol, and the low bit marks the last of its chain.
        let is_last = |index: u32| unsafe { self.chains.add((index - self.first) as usize).read() } & 1 != 0;
        let chain =
            std::iter::successors((start != 0).then_some(start), |&it| (!is_last(it)).then_some(it + 1));
        // SAFETY: as above.
        let symbols = chain.map(|index| unsafe { &*self.symbols.add(index as usize) });
        let functions = symbols.filter(|symbol| symbol.st_shndx != 0 && symbol.st_info & 15 == STT_FUNC);
        self.module.names(functions.map(|symbol| symbol.st_name as usize)).any(|other| other == name)
    }
}

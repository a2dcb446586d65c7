//! The executable and the libraries that are loaded, as ELF describes them. Nothing here allocates.

use std::ffi::{CStr, c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use libc::dl_phdr_info;

use super::arch::{ProgramHeader, Symbol};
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

    /// That of the executable may be empty.
    pub fn path(&self) -> &[u8] {
        // SAFETY: the loader gives a terminated name.
        unsafe { CStr::from_ptr(self.info.dlpi_name) }.to_bytes()
    }

    fn file_name(&self) -> &[u8] {
        file_name(self.path())
    }

    /// It grows whenever a module is loaded or unloaded. It is never zero, though musl counts none of those at the start.
    pub(in crate::os) fn changes(&self) -> u64 {
        1 + self.info.dlpi_adds + self.info.dlpi_subs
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
        self.imports(|name| name == b"dlsym" || name == b"__dlsym_time64").unwrap_or(true)
    }

    /// Tells whether another module calls this one, or is linked with it.
    pub(in crate::os) fn dependence(&self) -> impl Fn(&Module) -> bool {
        let is_its_function = self.exports();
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
        let count = all.or_else(|| self.gnu_hash().filter(|it| it.buckets != [0]).map(|it| it.first))?;
        // SAFETY: the table has at least that many.
        let symbols = unsafe { std::slice::from_raw_parts(symbols as *const Symbol, count as usize) };
        let needed = symbols.iter().filter(|symbol| symbol.st_shndx == 0 && symbol.st_info >> 4 != STB_WEAK);
        Some(self.names(needed.map(|symbol| symbol.st_name as usize)).any(is_wanted))
    }

    /// Tells whether it exports a function of some name.
    pub(super) fn exports(&self) -> impl Fn(&[u8]) -> bool {
        let (table, symbols) = (self.gnu_hash().or_else(|| self.old_hash()), self.table(DT_SYMTAB));
        move |name| {
            let Some((table, symbols)) = table.as_ref().zip(symbols) else { return false };
            // SAFETY: the hash table gives the indexes of symbols.
            let chain =
                table.chain(name).map(|index| unsafe { &*(symbols as *const Symbol).add(index as usize) });
            let functions = chain.filter(|symbol| symbol.st_shndx != 0 && symbol.st_info & 15 == STT_FUNC);
            self.names(functions.map(|symbol| symbol.st_name as usize)).any(|other| other == name)
        }
    }

    fn gnu_hash(&self) -> Option<HashTable<'_>> {
        let table = self.table(DT_GNU_HASH)? as *const u32;
        // SAFETY: the table has four words of sizes, a filter of whole words, and then the buckets.
        unsafe {
            let [buckets, first, filter_words, _] = table.cast::<[u32; 4]>().read();
            let start = table.add(4 + size_of::<usize>() / 4 * filter_words as usize);
            Some(HashTable {
                is_gnu: true,
                first,
                buckets: std::slice::from_raw_parts(start, buckets as usize),
            })
        }
    }

    fn old_hash(&self) -> Option<HashTable<'_>> {
        let table = self.table(DT_HASH)? as *const u32;
        // SAFETY: the table has two words of sizes, and then the buckets.
        let buckets = unsafe { std::slice::from_raw_parts(table.add(2), table.read() as usize) };
        Some(HashTable { is_gnu: false, first: 0, buckets })
    }
}

/// A module's symbols by name. Some toolchains make only the old kind of table, and some only GNU's.
struct HashTable<'a> {
    is_gnu: bool,
    /// The index of the first symbol in the table.
    first: u32,
    /// Behind them lies a link for each symbol.
    buckets: &'a [u32],
}

impl HashTable<'_> {
    /// The indexes of the symbols that may have this name.
    fn chain(&self, name: &[u8]) -> impl Iterator<Item = u32> + use<'_> {
        let hash = if self.is_gnu {
            name.iter().fold(5381u32, |hash, &byte| hash.wrapping_mul(33).wrapping_add(byte.into()))
        } else {
            let shifted = |hash: u32, byte: u8| (hash << 4).wrapping_add(byte.into());
            let folded = |hash: u32| (hash ^ hash >> 28 << 4) & 0x0FFF_FFFF;
            name.iter().fold(0, |hash, &byte| folded(shifted(hash, byte)))
        };
        let start = (hash as usize).checked_rem(self.buckets.len()).map(|bucket| self.buckets[bucket]);
        std::iter::successors(start.filter(|&index| index != 0), |&index| {
            // SAFETY: a bucket or a link that is not empty names a symbol.
            let link = unsafe { self.buckets.as_ptr_range().end.add((index - self.first) as usize).read() };
            // GNU's chains lie in a row, and the low bit marks the last of each.
            if self.is_gnu { (link & 1 == 0).then_some(index + 1) } else { (link != 0).then_some(link) }
        })
    }
}

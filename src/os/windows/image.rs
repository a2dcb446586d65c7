//! The executable and the DLLs that are loaded, as the PE format describes them. Nothing here allocates.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Range;

use windows_sys::Win32::System::Diagnostics::Debug::{
    IMAGE_DIRECTORY_ENTRY_EXCEPTION, IMAGE_DIRECTORY_ENTRY_IMPORT, IMAGE_DIRECTORY_ENTRY_TLS,
    IMAGE_NT_HEADERS64, IMAGE_NT_OPTIONAL_HDR64_MAGIC, IMAGE_RUNTIME_FUNCTION_ENTRY,
    IMAGE_SCN_CNT_INITIALIZED_DATA, IMAGE_SCN_MEM_WRITE, IMAGE_SECTION_HEADER,
};
use windows_sys::Win32::System::SystemServices::{IMAGE_DOS_HEADER, IMAGE_TLS_DIRECTORY64};

use super::emulated_locals::Descriptors;
use super::loaded;

/// Of a path in UTF-8. That of a file's name alone has no more than 765.
const PATH_BYTES: usize = 800;
/// MSVC's and LLVM's say 14.
const GNU_LINKER_VERSION: u8 = 2;

/// A module's headers and tables, for as long as it stays loaded.
#[derive(Clone, Copy)]
pub(super) struct Image<'a> {
    base: usize,
    loaded: PhantomData<&'a ()>,
}

/// What is found out once, when a module is loaded.
pub(super) struct Facts {
    /// As much of its end as fits, from `path_start` on.
    path: [u8; PATH_BYTES],
    path_start: usize,
    is_part_of_windows: bool,
    pub descriptors: Descriptors,
}

/// It stays loaded while this is borrowed.
pub struct Module<'a> {
    pub(super) image: Image<'a>,
    pub(super) facts: &'a Facts,
    /// The executable is the first.
    pub(in crate::os) index: usize,
}

/// `visit` may call this again.
pub fn for_each_module(mut visit: impl FnMut(&Module)) {
    loaded::for_each(|index, image, facts| visit(&Module { image, facts, index }));
}

/// One DLL that a module imports from. The fields are offsets in the module.
#[repr(C)]
struct Import {
    /// A table of the functions' names, which the oldest linkers leave out.
    names: u32,
    _binding: [u32; 2],
    library: u32,
    _addresses: u32,
}

impl<'a> Image<'a> {
    /// # Safety
    /// A module must be loaded at `base`, and stay so.
    pub unsafe fn at(base: usize) -> Self {
        Self { base, loaded: PhantomData }
    }

    /// # Safety
    /// The module's own tables must say that one lies at `offset`.
    unsafe fn item<T>(self, offset: usize) -> &'a T {
        // SAFETY: the caller's promise.
        unsafe { &*((self.base + offset) as *const T) }
    }

    fn headers(self) -> &'a IMAGE_NT_HEADERS64 {
        // SAFETY: the first header gives the offset of the others.
        unsafe { self.item(self.item::<IMAGE_DOS_HEADER>(0).e_lfanew as usize) }
    }

    pub fn range(self) -> Range<usize> {
        self.base..self.base + self.headers().OptionalHeader.SizeOfImage as usize
    }

    pub fn is_from_gnu_linker(self) -> bool {
        self.headers().OptionalHeader.MajorLinkerVersion == GNU_LINKER_VERSION
    }

    /// Those of its sections that have all these `characteristics`.
    fn sections(self, characteristics: u32) -> impl Iterator<Item = Range<usize>> {
        let (file, optional) = (&self.headers().FileHeader, &raw const self.headers().OptionalHeader);
        let first = optional.addr() + usize::from(file.SizeOfOptionalHeader);
        // SAFETY: that many follow the optional header.
        let all: &[IMAGE_SECTION_HEADER] =
            unsafe { std::slice::from_raw_parts(first as _, file.NumberOfSections.into()) };
        all.iter().filter(move |it| it.Characteristics & characteristics == characteristics).map(
            move |section| {
                let start = self.base + section.VirtualAddress as usize;
                // SAFETY: in an image, that is what the union holds.
                start..start + unsafe { section.Misc.VirtualSize } as usize
            },
        )
    }

    /// The offsets of one of its tables. A managed assembly may have the headers of 32 bits, and then has none that matter.
    fn directory(self, number: u16) -> Option<Range<usize>> {
        let header = &self.headers().OptionalHeader;
        let is_listed =
            header.Magic == IMAGE_NT_OPTIONAL_HDR64_MAGIC && u32::from(number) < header.NumberOfRvaAndSizes;
        let entry = is_listed
            .then(|| header.DataDirectory[usize::from(number)])
            .filter(|it| it.VirtualAddress != 0)?;
        Some(entry.VirtualAddress as usize..entry.VirtualAddress as usize + entry.Size as usize)
    }

    /// # Safety
    /// As for `item`.
    unsafe fn name(self, offset: usize) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { CStr::from_ptr((self.base + offset) as _) }.to_bytes()
    }

    fn imports(self) -> impl Iterator<Item = &'a Import> {
        let table = self.directory(IMAGE_DIRECTORY_ENTRY_IMPORT).into_iter();
        let offsets = table.flat_map(|table| (table.start..).step_by(size_of::<Import>()));
        // SAFETY: the table ends with an empty entry.
        offsets.map(move |offset| unsafe { self.item::<Import>(offset) }).take_while(|it| it.library != 0)
    }

    fn may_import(self, function: &[u8]) -> bool {
        self.imports().any(|import| {
            let offsets = (import.names as usize..).step_by(size_of::<i64>());
            // SAFETY: the table ends with zero. A negative entry is an ordinal, and others lead to a hint and a name.
            import.names == 0
                || unsafe {
                    let entries = offsets.map(|offset| i64::from_ne_bytes(*self.item(offset)));
                    entries
                        .take_while(|&it| it != 0)
                        .any(|it| it > 0 && self.name(it as usize + 2) == function)
                }
        })
    }

    /// Its index among each thread's blocks of thread-local variables, and their size, if it has any.
    pub fn thread_locals(self) -> Option<(usize, usize)> {
        // SAFETY: the loader has relocated the table's addresses, and filled in the index.
        unsafe {
            let table: &IMAGE_TLS_DIRECTORY64 = self.item(self.directory(IMAGE_DIRECTORY_ENTRY_TLS)?.start);
            let size =
                table.EndAddressOfRawData - table.StartAddressOfRawData + u64::from(table.SizeOfZeroFill);
            (size != 0).then(|| ((table.AddressOfIndex as *const u32).read() as usize, size as usize))
        }
    }

    /// How to unwind the function at `address`. One that calls nothing needs no entry.
    pub fn function_at(self, address: usize) -> Option<&'a IMAGE_RUNTIME_FUNCTION_ENTRY> {
        let (table, offset) =
            (self.directory(IMAGE_DIRECTORY_ENTRY_EXCEPTION)?, (address - self.base) as u32);
        let count = table.len() / size_of::<IMAGE_RUNTIME_FUNCTION_ENTRY>();
        // SAFETY: the table is made of these, in order.
        let all: &[IMAGE_RUNTIME_FUNCTION_ENTRY] =
            unsafe { std::slice::from_raw_parts((self.base + table.start) as _, count) };
        all.get(all.partition_point(|it| it.EndAddress <= offset)).filter(|it| it.BeginAddress <= offset)
    }
}

impl Facts {
    /// `None` if there is no memory for them.
    pub fn new(image: Image, path: &[u16], is_part_of_windows: bool) -> Option<Self> {
        // GNU's linker puts all initialised variables in the first such section.
        let data = image.sections(IMAGE_SCN_MEM_WRITE | IMAGE_SCN_CNT_INITIALIZED_DATA).next();
        let data = data.filter(|_| image.is_from_gnu_linker()).unwrap_or_default();
        let descriptors = Descriptors::find(data, &image.range())?;
        let mut facts =
            Self { path: [0; PATH_BYTES], path_start: PATH_BYTES, is_part_of_windows, descriptors };
        let characters =
            || char::decode_utf16(path.iter().copied()).map(|it| it.unwrap_or(char::REPLACEMENT_CHARACTER));
        let mut left: usize = characters().map(char::len_utf8).sum();
        for character in characters() {
            if let Some(place) = PATH_BYTES.checked_sub(left) {
                facts.path_start = facts.path_start.min(place);
                character.encode_utf8(&mut facts.path[place..]);
            }
            left -= character.len_utf8();
        }
        Some(facts)
    }
}

impl Module<'_> {
    pub fn is_executable(&self) -> bool {
        self.index == 0
    }

    /// In UTF-8.
    pub fn path(&self) -> &[u8] {
        &self.facts.path[self.facts.path_start..]
    }

    fn file_name(&self) -> &[u8] {
        self.path().rsplit(|&byte| byte == b'\\').next().unwrap_or_default()
    }

    /// How many modules have ever been loaded and unloaded.
    pub(in crate::os) fn changes(&self) -> u64 {
        loaded::changes()
    }

    /// What to take from an address to get its offset in the module. The loader overwrites the base that `nm` adds to that.
    pub fn bias(&self) -> usize {
        self.image.base
    }

    pub fn covers(&self, address: usize) -> bool {
        self.image.range().contains(&address)
    }

    /// Where its global variables lie.
    pub fn data(&self) -> impl Iterator<Item = Range<usize>> {
        self.image.sections(IMAGE_SCN_MEM_WRITE)
    }

    pub(in crate::os) fn is_this_library_alone(&self) -> bool {
        self.file_name().eq_ignore_ascii_case(b"clrheap.dll")
    }

    /// Nearly all of Windows's own DLLs could, but none would look for ours. A delayed import is such a lookup too.
    pub(in crate::os) fn may_look_up_functions(&self) -> bool {
        !self.facts.is_part_of_windows && self.image.may_import(b"GetProcAddress")
    }

    /// Tells whether another module imports from this one. A name that is not ASCII is in some code page, and may mean it.
    pub(in crate::os) fn dependence(&self) -> impl Fn(&Module) -> bool {
        let own = self.file_name();
        let is_its_name =
            move |name: &[u8]| name.eq_ignore_ascii_case(own) || !name.is_ascii() && !own.is_ascii();
        move |other| {
            // SAFETY: an entry gives the offset of a terminated name.
            other.image.imports().any(|it| is_its_name(unsafe { other.image.name(it.library as usize) }))
        }
    }
}

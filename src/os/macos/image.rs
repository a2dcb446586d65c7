//! The executable and the libraries that are loaded, as Mach-O describes them. Nothing here allocates.

use std::ffi::CStr;
use std::ops::Range;

pub use super::loader::for_each_module;

const MH_EXECUTE: u32 = 2;
const MH_DYLIB_IN_CACHE: u32 = 1 << 31;
const LC_SEGMENT_64: u32 = 0x19;
/// dyld takes the right to write away once it has bound the segment's addresses.
const SG_READ_ONLY: u32 = 0x10;

// Kinds of section.
const S_THREAD_LOCAL_REGULAR: u8 = 0x11;
const S_THREAD_LOCAL_ZEROFILL: u8 = 0x12;
const S_THREAD_LOCAL_VARIABLES: u8 = 0x13;

/// `mach_header_64`. The load commands follow it.
#[repr(C)]
pub(super) struct Header {
    _magic_and_processor: [u32; 3],
    kind: u32,
    commands: u32,
    _size_of_commands: u32,
    flags: u32,
    _reserved: u32,
}

/// `segment_command_64`. Its sections follow it.
#[repr(C)]
struct Segment {
    _command_and_size: [u32; 2],
    _name: [u8; 16],
    address: usize,
    size: usize,
    _in_file: [u64; 2],
    _most_rights: i32,
    rights: i32,
    sections: u32,
    flags: u32,
}

/// `section_64`.
#[repr(C)]
struct Section {
    _names: [u8; 32],
    address: usize,
    size: usize,
    _in_file: [u32; 4],
    /// The low byte is its kind.
    flags: u32,
    _reserved: [u32; 3],
}

const _: () = assert!(size_of::<Header>() == 32 && size_of::<Segment>() == 72 && size_of::<Section>() == 80);

impl Header {
    pub(super) fn is_in_shared_cache(&self) -> bool {
        self.flags & MH_DYLIB_IN_CACHE != 0
    }
}

/// It stays loaded while this is borrowed.
pub struct Module<'a> {
    pub(super) header: &'a Header,
    pub(super) slide: usize,
    pub(super) path: &'a CStr,
    pub(super) changes: u64,
    pub(in crate::os) index: usize,
}

impl Module<'_> {
    pub fn is_executable(&self) -> bool {
        self.header.kind == MH_EXECUTE
    }

    pub fn path(&self) -> &[u8] {
        self.path.to_bytes()
    }

    /// How many modules have ever been loaded and unloaded.
    pub(in crate::os) fn changes(&self) -> u64 {
        self.changes
    }

    /// What to take from an address to get the one that `nm` shows.
    pub fn bias(&self) -> usize {
        self.slide
    }

    pub fn covers(&self, address: usize) -> bool {
        self.ranges(|segment| segment.rights != 0).any(|range| range.contains(&address))
    }

    /// Where its global variables lie.
    pub fn data(&self) -> impl Iterator<Item = Range<usize>> {
        self.ranges(|segment| segment.rights & libc::PROT_WRITE != 0 && segment.flags & SG_READ_ONLY == 0)
    }

    /// The pthread key under which dyld keeps each thread's block of its variables, and the size of that, if it has any.
    pub(super) fn thread_locals(&self) -> Option<(usize, usize)> {
        let thunks = self.sections(&[S_THREAD_LOCAL_VARIABLES]).find(|range| !range.is_empty())?;
        // SAFETY: a thunk has the key behind the address of a function: in a word, or since 2025 in its low half. It is
        // zero until dyld has set the module up.
        let key = unsafe { ((thunks.start + size_of::<usize>()) as *const u32).read_volatile() };
        let template = self.sections(&[S_THREAD_LOCAL_REGULAR, S_THREAD_LOCAL_ZEROFILL]);
        let template = template.reduce(|all, next| all.start.min(next.start)..all.end.max(next.end))?;
        (key != 0).then_some((key as usize, template.len()))
    }

    fn segments(&self) -> impl Iterator<Item = &Segment> {
        let mut next = std::ptr::from_ref(self.header).addr() + size_of::<Header>();
        // SAFETY: the header counts the commands, which are aligned to a word and start with their kind and their size.
        (0..self.header.commands).filter_map(move |_| unsafe {
            let [kind, size] = (next as *const [u32; 2]).read();
            let command = next as *const Segment;
            next += size as usize;
            (kind == LC_SEGMENT_64).then(|| &*command)
        })
    }

    fn ranges(&self, is_wanted: fn(&Segment) -> bool) -> impl Iterator<Item = Range<usize>> {
        self.segments()
            .filter(move |it| is_wanted(it))
            .map(|segment| self.slid(segment.address, segment.size))
    }

    fn sections(&self, kinds: &'static [u8]) -> impl Iterator<Item = Range<usize>> {
        let sections = self.segments().flat_map(|segment| {
            let first = std::ptr::from_ref(segment).addr() + size_of::<Segment>();
            // SAFETY: that many follow the command.
            unsafe { std::slice::from_raw_parts(first as *const Section, segment.sections as usize) }
        });
        sections
            .filter(|it| kinds.contains(&(it.flags as u8)))
            .map(|section| self.slid(section.address, section.size))
    }

    fn slid(&self, address: usize, size: usize) -> Range<usize> {
        let start = address.wrapping_add(self.slide);
        start..start + size
    }

    pub(in crate::os) fn is_this_library_alone(&self) -> bool {
        let name = self.path().rsplit(|&byte| byte == b'/').next().unwrap_or_default();
        name.starts_with(b"libclrheap.") && name.ends_with(b".dylib")
    }

    /// Plugins here commonly leave it to dyld where their imports come from. So any module outside the shared cache is
    /// taken to use the library.
    pub(in crate::os) fn may_look_up_functions(&self) -> bool {
        true
    }

    /// That leaves no module for a dependence to add.
    pub(in crate::os) fn dependence(&self) -> impl Fn(&Module) -> bool {
        |_| false
    }
}

//! The list of the modules that are loaded. It is the library's own, since the loader's may be read only under its lock.
//!
//! The loader reports each DLL before its code runs and before it is unmapped, one at a time. A reader never waits. It
//! counts itself in on an entry, and an unloading waits until it has left.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

use windows_sys::Win32::Foundation::{MAX_PATH, NTSTATUS, UNICODE_STRING};
use windows_sys::Win32::System::LibraryLoader::{GetModuleHandleW, GetProcAddress};
use windows_sys::Win32::System::SystemInformation::GetSystemWindowsDirectoryW;
use windows_sys::Win32::System::Threading::{PEB, Sleep};
use windows_sys::Win32::System::WindowsProgramming::LDR_DATA_TABLE_ENTRY;
use windows_sys::w;

use super::image::{Facts, Image};
use super::{mapping, teb};

/// A module starts at a multiple of this, which leaves room to count its readers.
const GRANULE: usize = 64 << 10;
/// Only those that are used are committed.
const MAX_ENTRIES: usize = 1 << 16;
const LOADED: u32 = 1;

/// The address of the first entry.
static ENTRIES: OnceLock<Option<usize>> = OnceLock::new();
/// How many of them are committed, which the release of a new count publishes.
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// It grows after a change, so whoever acquires it finds at least that much in the list.
static CHANGES: AtomicU64 = AtomicU64::new(0);
/// Where ntdll.dll is, which is never unloaded. The start of a heap comes after this is set.
static NTDLL: AtomicUsize = AtomicUsize::new(0);

struct Entry {
    /// The module's address, or zero, plus the number of readers. Setting the address publishes `facts`.
    state: AtomicUsize,
    facts: UnsafeCell<MaybeUninit<Facts>>,
}

/// What the loader tells of a DLL.
#[repr(C)]
struct Notification<'a> {
    flags: u32,
    path: &'a UNICODE_STRING,
    name: &'a UNICODE_STRING,
    base: usize,
}

fn entries() -> &'static [Entry] {
    let (count, first) = (COUNT.load(Acquire), ENTRIES.get().copied().flatten());
    // SAFETY: that many are committed for good, and all zeros is a free entry.
    first.map_or(&[], |first| unsafe { std::slice::from_raw_parts(first as *const Entry, count) })
}

pub fn changes() -> u64 {
    CHANGES.load(Acquire)
}

pub fn ntdll() -> Image<'static> {
    // SAFETY: it is never unloaded.
    unsafe { Image::at(NTDLL.load(Relaxed)) }
}

/// Visits each module with its place in the list. The executable is the first.
pub fn for_each(mut visit: impl FnMut(usize, Image, &Facts)) {
    for (index, entry) in entries().iter().enumerate() {
        if let Ok(state) = entry.state.fetch_update(Acquire, Relaxed, |it| (it >= GRANULE).then_some(it + 1))
        {
            // SAFETY: the module stays loaded, and the entry as it is, until this reader has left.
            unsafe {
                visit(index, Image::at(state / GRANULE * GRANULE), (*entry.facts.get()).assume_init_ref())
            };
            entry.state.fetch_sub(1, Release);
        }
    }
}

/// # Safety
/// The caller must hold the loader's lock, and call this only once.
pub unsafe fn start_listing() {
    type Callback = unsafe extern "system" fn(u32, &Notification, *mut c_void);
    type Register = unsafe extern "system" fn(u32, Callback, *mut c_void, &mut *mut c_void) -> NTSTATUS;
    // SAFETY: the function has that type, and no import library. The lock keeps the loader's list as it is: a ring, with
    // its links in the second field of each entry.
    unsafe {
        let ntdll = GetModuleHandleW(w!("ntdll.dll"));
        NTDLL.store(ntdll.addr(), Relaxed);
        let register = GetProcAddress(ntdll, c"LdrRegisterDllNotification".as_ptr().cast());
        if let Some(register) =
            std::mem::transmute::<Option<unsafe extern "system" fn() -> isize>, Option<Register>>(register)
        {
            register(0, on_change, std::ptr::null_mut(), &mut std::ptr::null_mut());
        }
        let process = teb::word::<{ teb::PROCESS_BLOCK }>() as *const PEB;
        let head = &raw mut (*(*process).Ldr).InMemoryOrderModuleList;
        let links = std::iter::successors(Some((*head).Flink), |&link| Some((*link).Flink));
        let entry_of = |link: usize| {
            &*((link - std::mem::offset_of!(LDR_DATA_TABLE_ENTRY, InMemoryOrderLinks))
                as *const LDR_DATA_TABLE_ENTRY)
        };
        let modules = links.take_while(|&link| link != head).map(|link| entry_of(link.addr()));
        let executable = GetModuleHandleW(std::ptr::null());
        let first = modules.clone().filter(|module| module.DllBase == executable);
        first.chain(modules).for_each(|module| add(module.DllBase.addr(), &module.FullDllName));
    }
}

unsafe extern "system" fn on_change(reason: u32, module: &Notification, _: *mut c_void) {
    if reason == LOADED {
        // SAFETY: the loader has mapped it, and makes no other change meanwhile.
        unsafe { add(module.base, module.path) };
    } else if let Some(entry) = entry_of(module.base) {
        entry.state.fetch_sub(module.base, Relaxed);
        while entry.state.load(Acquire) != 0 {
            // SAFETY: it has no preconditions.
            unsafe { Sleep(1) };
        }
        // SAFETY: `add` has written them, and the last reader has left.
        unsafe { (*entry.facts.get()).assume_init_drop() };
        CHANGES.fetch_add(1, Release);
    }
}

fn entry_of(base: usize) -> Option<&'static Entry> {
    entries().iter().find(|entry| entry.state.load(Relaxed) / GRANULE == base / GRANULE)
}

/// # Safety
/// The module must be loaded, and no other thread may be changing the list.
unsafe fn add(base: usize, path: &UNICODE_STRING) {
    if entry_of(base).is_some() {
        return;
    }
    // SAFETY: the caller's promise. The path's length is in bytes.
    let (image, path) =
        unsafe { (Image::at(base), std::slice::from_raw_parts(path.Buffer, usize::from(path.Length) / 2)) };
    let facts = Facts::new(image, path, is_in_windows_folder(path));
    // A notice cannot fail, and to go on would lose the objects that the module's variables refer to.
    let (entry, facts) =
        entry_of(0).or_else(new_entry).zip(facts).expect("Windows refused the memory to list a DLL");
    // SAFETY: a free entry has no reader.
    unsafe { (*entry.facts.get()).write(facts) };
    entry.state.store(base, Release);
    CHANGES.fetch_add(1, Release);
}

fn new_entry() -> Option<&'static Entry> {
    let first = (*ENTRIES.get_or_init(|| mapping::reserve(MAX_ENTRIES * size_of::<Entry>())))?;
    let count = COUNT.load(Relaxed) + 1;
    // SAFETY: the range is in the reservation.
    let has_room =
        count <= MAX_ENTRIES && unsafe { mapping::open(first..first + count * size_of::<Entry>()) };
    has_room.then(|| COUNT.store(count, Release))?;
    entries().last()
}

/// It counts only the folders of Windows's own DLLs, since programs also run from its Temp.
fn is_in_windows_folder(path: &[u16]) -> bool {
    let mut folder = [0; MAX_PATH as usize];
    // SAFETY: the size is the buffer's.
    let length = unsafe { GetSystemWindowsDirectoryW(folder.as_mut_ptr(), MAX_PATH) } as usize;
    let lower = |unit: u16| u8::try_from(unit).map_or(unit, |byte| byte.to_ascii_lowercase().into());
    [r"\system32\", r"\winsxs\"].iter().any(|inner| {
        let mut path = path.iter().copied().map(lower);
        folder
            .iter()
            .take(length)
            .copied()
            .chain(inner.encode_utf16())
            .all(|unit| path.next() == Some(lower(unit)))
    })
}

//! Configuring, creating and destroying heaps.

use std::ffi::c_char;
use std::mem::offset_of;

use super::arguments::{Arg, required};
use super::growable::Growable;
use super::status::{ClrStatus, or_fail, status};
use crate::embed::abi::ClrThread;
use crate::embed::{Flags, HeapId, Options, default_if_started, encoding, heaps};
use crate::report::{Error, Result};

/// A flag of a heap: every reference that is held across a call that may collect is in a root frame, a registered
/// root or a handle, so neither the C stacks nor global variables are scanned.
pub const CLR_HEAP_EXACT_ROOTS: u32 = 1;
/// A flag of a heap: no runtimeconfig.json is read, whoever names it.
pub const CLR_HEAP_NO_CONFIG_FILE: u32 = 2;
/// A flag of a heap: no CLRHEAP_ variable is read, CLRHEAP_CONFIG included.
pub const CLR_HEAP_NO_ENVIRONMENT: u32 = 4;
/// A flag of a heap: the host stores references without the write barrier, so every collection is full and
/// blocking.
pub const CLR_HEAP_NO_BARRIERS: u32 = 8;
/// A flag of a heap: no object ever moves.
pub const CLR_HEAP_NEVER_MOVE: u32 = 16;
/// A flag of a heap: the heap starts no thread of its own. The threads that allocate do the concurrent work, in
/// small slices, and a program that only sleeps gets no memory back.
pub const CLR_HEAP_NO_THREADS: u32 = 32;
/// A flag of a heap: the host calls `ClrFiberBarrier` for each store into a suspended fiber, so young collections
/// skip the fibers that have been idle for long.
pub const CLR_HEAP_SKIP_IDLE_FIBERS: u32 = 64;
/// A flag of a heap: no signal handler is installed, no signal sent, and no thread suspended. A thread that blocks
/// outside native mode then holds every collection up.
pub const CLR_HEAP_NO_SIGNALS: u32 = 128;
/// A flag of a heap: a thread of the library's may call the host's callbacks. It then collects for a program that
/// sleeps, also if that takes a trace or release callback or a hook.
pub const CLR_HEAP_CALLBACKS_ON_ANY_THREAD: u32 = 256;
/// A flag of a heap: the C stacks and the registers keep what they point into in place, but not alive, so no stale word
/// there delays a death. It is for a VM that anchors each object in a root before it allocates again, as one with an exact
/// collector does already. Globals and root frames are roots as usual.
pub const CLR_HEAP_STACKS_ONLY_PIN: u32 = 512;
const KNOWN_FLAGS: u32 = 1023;

/// A heap, with settings, limits and threads of its own. Its objects are nothing to another heap, which treats
/// them like any memory outside itself.
pub struct ClrHeap {
    _opaque: [u8; 0],
}

/// NULL stands for the default heap, which this does not start.
pub(super) fn id_or_default(heap: *mut ClrHeap) -> Option<HeapId> {
    if heap.is_null() { default_if_started() } else { Some(HeapId(heap as usize)) }
}

/// How a heap's dynamically typed values say that they are references. Both tests must pass. The address is what is
/// left of bits 3 to 47 without the two masks, which must leave bits 3 to 46 alone. With all zeros, every value is
/// a bare reference. This struct will not grow.
///
/// On a 32-bit target the address is bits 2 to 31. If either mask has a higher bit, as for NaN-boxing, values are *wide*: each
/// CLR_SLOT_VALUE of that heap takes 8 bytes. Otherwise it takes 4. Allocating a type that has no room for wide ones
/// then fails with CLR_ARGUMENT.
#[repr(C)]
pub struct ClrValueEncoding {
    /// The bits that all references have in common, such as a clear low bit or those of a NaN.
    pub match_mask: u64,
    /// What they are.
    pub match_bits: u64,
    /// Up to six adjacent bits that hold a tag, or 0.
    pub tag_mask: u64,
    /// Bit n is set if the tag n marks a reference.
    pub reference_tags: u64,
}

/// How to make a heap. Set `size`, and leave zero what you do not need.
#[repr(C)]
pub struct ClrHeapOptions {
    /// `sizeof(ClrHeapOptions)`.
    pub size: usize,
    /// CLR_HEAP_ flags.
    pub flags: u32,
    /// NULL, or strings such as "GCHeapHardLimit=256M" and then a NULL. They override every other source.
    pub settings: *const *const c_char,
    /// NULL, or the path of a runtimeconfig.json, which must exist. A setuid program reads neither this file nor
    /// the environment.
    pub config_file: *const c_char,
    /// For CLR_SLOT_VALUE slots, the barrier and the scan of the stacks.
    pub values: ClrValueEncoding,
}

// SAFETY: it begins with `size`, and each of its fields may be zero.
unsafe impl Growable for ClrHeapOptions {
    const FIRST_SIZE: usize = offset_of!(Self, values) + size_of::<ClrValueEncoding>();
}

fn read_options(options: Arg<*const ClrHeapOptions>) -> Result<Options> {
    let ClrHeapOptions { flags, mut settings, config_file, values, .. } = options.read_struct("options")?;
    if flags & !KNOWN_FLAGS != 0 {
        return Err(Error::Argument(format!("options->flags is {flags}, which has unknown flags")));
    }
    let chosen = Flags {
        scans_stacks: flags & CLR_HEAP_EXACT_ROOTS == 0,
        stacks_only_pin: flags & CLR_HEAP_STACKS_ONLY_PIN != 0,
        skips_idle_fibers: flags & CLR_HEAP_SKIP_IDLE_FIBERS != 0,
        allows_signals: flags & CLR_HEAP_NO_SIGNALS == 0,
        calls_back_on_any_thread: flags & CLR_HEAP_CALLBACKS_ON_ANY_THREAD != 0,
    };
    let mut options = Options { flags: chosen, ..Options::default() };
    options.traits.barriers = flags & CLR_HEAP_NO_BARRIERS == 0;
    options.traits.allows_threads = flags & CLR_HEAP_NO_THREADS == 0;
    options.traits.may_move = flags & CLR_HEAP_NEVER_MOVE == 0;
    let ClrValueEncoding { match_mask, match_bits, tag_mask, reference_tags } = values;
    options.traits.encoding = encoding::describe(match_mask, match_bits, tag_mask, reference_tags)?;
    options.sources.reads_files = flags & CLR_HEAP_NO_CONFIG_FILE == 0;
    options.sources.environment = flags & CLR_HEAP_NO_ENVIRONMENT == 0;
    // SAFETY: the options' path is NULL or text.
    let path = (!config_file.is_null()).then(|| unsafe { Arg::new(config_file) }.path("options->configFile"));
    options.sources.file = path.transpose()?.map(Into::into);
    // SAFETY: the list ends with a NULL.
    unsafe {
        while let Some(Ok(setting)) = settings.as_ref().map(|&setting| Arg::new(setting).text("a setting")) {
            options.sources.host.push(setting.to_string_lossy().into_owned());
            settings = settings.add(1);
        }
    }
    Ok(options)
}

/// Says how the default heap is to start. The options are copied, and their settings are checked when it starts.
/// Never collects.
///
/// Fails with CLR_ARGUMENT for an unknown flag or an encoding that cannot be used, and with CLR_INVALID_OPERATION
/// once it has started.
#[unsafe(no_mangle)]
pub extern "C" fn ClrConfigureDefaultHeap(options: Arg<*const ClrHeapOptions>) -> ClrStatus {
    status(|| heaps::configure_default(read_options(options)?))
}

/// Makes a heap, with the defaults if `options` is NULL. A thread uses it after `ClrAttachThread`. Never collects.
///
/// Fails with CLR_ARGUMENT or CLR_CONFIGURATION for options that cannot be used, or CLR_OUT_OF_MEMORY.
#[unsafe(no_mangle)]
pub extern "C" fn ClrCreateHeap(options: Arg<*const ClrHeapOptions>) -> *mut ClrHeap {
    or_fail(std::ptr::null_mut(), || {
        let options = if options.raw().is_null() { Options::default() } else { read_options(options)? };
        Ok(heaps::create(&options)?.0 as *mut ClrHeap)
    })
}

/// Runs the release callback of every object that has one, detaches the calling thread, and frees the heap with all
/// its objects, handles and fibers. It runs no finalizer: see `ClrQueueAllFinalizers`. May collect in the heap that
/// the thread runs in.
///
/// Fails with CLR_INVALID_OPERATION for the default heap or while another thread is attached, and with
/// CLR_ARGUMENT for a heap that has been destroyed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ClrDestroyHeap(heap: *mut ClrHeap) -> ClrStatus {
    status(|| {
        let id = required((!heap.is_null()).then_some(HeapId(heap as usize)), "heap")?;
        // SAFETY: the host gives up all that it has of the heap, and in a callback this fails.
        unsafe { heaps::destroy(id) }
    })
}

/// The heap that `thread` belongs to. It touches no heap, and never collects.
#[unsafe(no_mangle)]
pub extern "C" fn ClrHeapOf(thread: Arg<*mut ClrThread>) -> *mut ClrHeap {
    or_fail(std::ptr::null_mut(), || Ok(thread.attached()?.vm.id.0 as *mut ClrHeap))
}

//! The library's own thread-local variables.
//!
//! dyld frees a thread's block of a module in the destructor of a key that is older than any of ours, so an exit hook would
//! find them reset. This macro takes the place of the standard one in the whole crate. Its variables lie in a section, of
//! which each thread gets a copy that outlasts it. It runs no destructors.

use std::cell::UnsafeCell;
use std::ffi::c_void;
use std::ops::Deref;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::mach::Port;
use super::thread::{ExitHook, keeping_errno};
use crate::os::unix::roster::Roster;

macro_rules! thread_local {
    ($($(#[$comment:meta])* $visibility:vis static $name:ident: $type:ty = const $value:block;)*) => {$(
        $(#[$comment])*
        #[unsafe(link_section = "__DATA,__clrheap_local")]
        $visibility static $name: $crate::os::per_thread::PerThread<$type> = {
            const fn template() -> $type $value
            // SAFETY: it is in that section, and is a cell.
            unsafe { $crate::os::per_thread::PerThread::new(template()) }
        };
    )*};
}

// The linker defines them.
unsafe extern "C" {
    #[link_name = "\x01section$start$__DATA$__clrheap_local"]
    static START: u8;
    #[link_name = "\x01section$end$__DATA$__clrheap_local"]
    static END: u8;
}

static COPIES: Roster<SectionCopy> = Roster::new();
/// Its argument is the thread's copy.
static OWN: ExitHook = ExitHook::new(keep_to_the_end);

struct SectionCopy {
    words: Box<[UnsafeCell<usize>]>,
    owner: Port,
    /// Its owner has begun to end. Whoever clears this may ask whether that is over, and then have the copy.
    is_on_offer: AtomicBool,
}

// SAFETY: only the owner uses the words.
unsafe impl Sync for SectionCopy {}

extern "C" fn keep_to_the_end(copy: *mut c_void) {
    OWN.arm_with(copy);
    // SAFETY: the argument is on the roster.
    let copy = unsafe { &*copy.cast::<SectionCopy>() };
    if !IS_ENDING.replace(true) {
        // The port may be that of an earlier owner, or of the parent of a fork.
        copy.owner.renew();
        copy.is_on_offer.store(true, Release);
    }
}

thread_local! {
    static IS_ENDING: std::cell::Cell<bool> = const { std::cell::Cell::new(false) };
}

impl SectionCopy {
    #[inline]
    fn own() -> &'static Self {
        // SAFETY: the key is never deleted, and its value is null or on the roster.
        let own = OWN.key().and_then(|key| unsafe { libc::pthread_getspecific(key).cast::<Self>().as_ref() });
        own.unwrap_or_else(|| keeping_errno(Self::take))
    }

    #[cold]
    fn take() -> &'static Self {
        let size = (&raw const END).addr() - (&raw const START).addr();
        let copy = COPIES.iter().find(|copy| copy.claim()).unwrap_or_else(|| {
            let words = (0..size.div_ceil(size_of::<usize>())).map(|_| UnsafeCell::new(0)).collect();
            COPIES.add(Self { words, owner: Port::of_this_thread(), is_on_offer: false.into() })
        });
        // SAFETY: the copy is ours and has that size, and the section is never written.
        unsafe { copy.start().copy_from(&raw const START, size) };
        assert!(OWN.arm_with(std::ptr::from_ref(copy).cast()), "no pthread key is left");
        copy
    }

    fn claim(&self) -> bool {
        self.is_on_offer.compare_exchange(true, false, Acquire, Relaxed).is_ok() && {
            let is_free = self.owner.has_ended();
            self.is_on_offer.store(!is_free, Release);
            is_free
        }
    }

    fn start(&self) -> *mut u8 {
        UnsafeCell::raw_get(self.words.as_ptr()).cast()
    }
}

/// A variable in the section. It leads to the calling thread's copy of it.
pub struct PerThread<T>(UnsafeCell<T>);

// SAFETY: each thread reaches only its own copy.
unsafe impl<T> Sync for PerThread<T> {}

impl<T> PerThread<T> {
    /// # Safety
    /// It must be the value of a static in the section, and be valid in any number of copies. `T` must not be `Sync`, so
    /// that no reference to it leaves its thread.
    pub const unsafe fn new(value: T) -> Self {
        assert!(align_of::<T>() <= align_of::<usize>() && !std::mem::needs_drop::<T>());
        Self(UnsafeCell::new(value))
    }

    #[inline(always)]
    pub fn with<R>(&self, work: impl FnOnce(&T) -> R) -> R {
        work(self)
    }
}

impl<T> Deref for PerThread<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        let offset = self.0.get().addr() - (&raw const START).addr();
        // SAFETY: the copy has the variable at the same offset, and is this thread's until it has ended.
        unsafe { &*SectionCopy::own().start().add(offset).cast() }
    }
}

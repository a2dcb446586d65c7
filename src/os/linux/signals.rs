//! A signal that no host uses, and learning whether a thread sleeps.
//!
//! It is the one that glibc keeps for `setuid` in threaded programs, and musl for cancellation. A host can neither handle,
//! block nor wait for it, and debuggers pass it on in silence. The C library's handler stays in use: glibc's ignores a
//! signal that was not sent with `tgkill`, and musl's one for a thread that has not been cancelled.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Acquire, Ordering::Release};

use super::c_library;

pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

const SIGNAL: c_int = 33;

/// Set before ours is installed.
static FORMER_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// The kernel's form, since the C library's `sigaction` refuses this signal.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: Mask,
}

/// 64 bits, aligned like a word.
type Mask = [u32; 2];

/// Has `handler` run on the thread `id`, with all signals blocked. It must begin with `pass_on`.
pub fn send(id: i32, handler: Handler) -> bool {
    // SAFETY: all zeros is a valid record.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    (info.si_signo, info.si_code) = (SIGNAL, libc::SI_QUEUE);
    // SAFETY: the record is only read, and the signal has a handler.
    install(handler)
        && unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), id, SIGNAL, &info) } == 0
}

fn install(handler: Handler) -> bool {
    let exchange = |new: *const Action, old: *mut Action| {
        // SAFETY: each is null or valid. The handler lasts, since the library is never unloaded.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGNAL, new, old, size_of::<Mask>()) == 0 }
    };
    let mut present = Action::default();
    c_library::install_own_handler();
    if !exchange(std::ptr::null(), &mut present) || present.flags & libc::SA_SIGINFO as usize == 0 {
        return false;
    }
    present.handler == handler as usize || {
        FORMER_HANDLER.store(present.handler, Release);
        let flags = present.flags | (libc::SA_RESTART | libc::SA_ONSTACK) as usize;
        exchange(
            &Action { handler: handler as usize, flags, mask: [u32::MAX; 2], ..present },
            std::ptr::null_mut(),
        )
    }
}

/// # Safety
/// The arguments must be those that a handler was given.
pub unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: it was installed with SA_SIGINFO.
    unsafe { std::mem::transmute::<usize, Handler>(FORMER_HANDLER.load(Acquire))(signal, info, context) }
}

/// Whether the thread `id` waits for something, in a way that a signal would end. `None` without /proc. It does not
/// allocate.
pub fn is_asleep(id: i32) -> Option<bool> {
    let (mut path, mut text) = (std::io::Cursor::new([0; 64]), [0; 128]);
    write!(path, "/proc/self/task/{id}/stat").ok()?;
    let path = std::str::from_utf8(&path.get_ref()[..path.position() as usize]).ok()?;
    let length = File::open(path).ok()?.read(&mut text).ok()?;
    // The state follows the name, which is in brackets and may hold any bytes.
    Some(text[..length].rsplit(|&byte| byte == b')').next()?.starts_with(b" S"))
}

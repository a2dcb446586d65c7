//! A signal that no host uses, and learning whether a thread sleeps.
//!
//! It is the one that glibc keeps for `setuid` in threaded programs: see nptl(7). A host can neither handle, block nor
//! wait for it, and debuggers pass it on in silence. glibc's handler, which stays in use, ignores it unless it was sent
//! with `tgkill`.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{Read, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Acquire, Ordering::Release};

pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

const SIGSETXID: c_int = 33;

/// Set before ours is installed.
static GLIBCS_HANDLER: AtomicUsize = AtomicUsize::new(0);

/// The kernel's form, since glibc's `sigaction` refuses this signal.
#[derive(Default)]
#[repr(C)]
struct Action {
    handler: usize,
    flags: usize,
    restorer: usize,
    mask: u64,
}

/// Has `handler` run on the thread `id`, with all signals blocked. It must begin with `pass_on`.
pub fn send(id: i32, handler: Handler) -> bool {
    // SAFETY: all zeros is a valid record.
    let mut info: libc::siginfo_t = unsafe { std::mem::zeroed() };
    (info.si_signo, info.si_code) = (SIGSETXID, libc::SI_QUEUE);
    // SAFETY: the record is only read, and the signal has a handler.
    install(handler)
        && unsafe { libc::syscall(libc::SYS_rt_tgsigqueueinfo, libc::getpid(), id, SIGSETXID, &info) } == 0
}

/// glibc has installed its own by the time that a process has two threads.
fn install(handler: Handler) -> bool {
    let exchange = |new: *const Action, old: *mut Action| {
        // SAFETY: each is null or valid. The handler lasts, since the library is never unloaded.
        unsafe { libc::syscall(libc::SYS_rt_sigaction, SIGSETXID, new, old, size_of::<u64>()) == 0 }
    };
    let mut present = Action::default();
    if !exchange(std::ptr::null(), &mut present) || present.flags & libc::SA_SIGINFO as usize == 0 {
        return false;
    }
    present.handler == handler as usize || {
        GLIBCS_HANDLER.store(present.handler, Release);
        let flags = present.flags | (libc::SA_RESTART | libc::SA_ONSTACK) as usize;
        exchange(
            &Action { handler: handler as usize, flags, mask: u64::MAX, ..present },
            std::ptr::null_mut(),
        )
    }
}

/// # Safety
/// The arguments must be those that a handler was given.
pub unsafe fn pass_on(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: it was installed with SA_SIGINFO.
    unsafe { std::mem::transmute::<usize, Handler>(GLIBCS_HANDLER.load(Acquire))(signal, info, context) }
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

unsafe extern "C" {
    safe fn _IO_list_lock();
    safe fn _IO_list_unlock();
}

/// Runs `work` while no other thread has the lock on the list of stdio's streams, which `fork` needs.
pub fn keeping_streams_listed(work: impl FnOnce()) {
    _IO_list_lock();
    work();
    _IO_list_unlock();
}

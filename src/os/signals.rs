//! Choosing a signal that the host does not use, and learning whether a thread is there to take it.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io::{Read, Write};
use std::mem::zeroed;

pub type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut c_void);

/// A set of signals, with bit 0 for signal 1.
#[derive(Clone, Copy, Default)]
pub struct Mask(pub u64);

impl Mask {
    fn has(self, signal: c_int) -> bool {
        self.0 >> (signal - 1) & 1 != 0
    }
}

/// From the top, where hosts are least likely to look, but below those that Valgrind and qemu keep.
fn real_time_signals() -> impl Iterator<Item = c_int> {
    (libc::SIGRTMIN()..libc::SIGRTMAX() - 3).rev()
}

/// SIGURG comes first because it is harmless: it is ignored by default, and debuggers pass it on in silence.
fn candidates() -> impl Iterator<Item = c_int> {
    [libc::SIGURG].into_iter().chain(real_time_signals())
}

fn action_of(signal: c_int) -> Option<usize> {
    // SAFETY: all zeros is a valid action, and nothing is changed.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        (libc::sigaction(signal, std::ptr::null(), &mut action) == 0).then_some(action.sa_sigaction)
    }
}

fn is_free(signal: c_int, handler: Handler) -> bool {
    action_of(signal).is_some_and(|action| action == libc::SIG_DFL || action == handler as usize)
}

/// Returns the signals that the calling thread blocks. One that blocks them wholesale has no use for any in
/// particular, and gets one unblocked.
pub fn leave_one_open(handler: Handler) -> Mask {
    // SAFETY: all zeros is an empty set, whose first word has the kernel's 64 signals.
    unsafe {
        let mut set: libc::sigset_t = zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut set);
        let mut blocked = Mask((&raw const set).cast::<u64>().read());
        if candidates().all(|signal| blocked.has(signal))
            && let Some(signal) = real_time_signals().find(|&signal| is_free(signal, handler))
        {
            libc::sigemptyset(&mut set);
            libc::sigaddset(&mut set, signal);
            libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
            blocked.0 &= !(1 << (signal - 1));
        }
        blocked
    }
}

/// Has `handler` run on the thread `id`, which blocks `blocked`. False if the host uses every signal that could.
/// The choice is made each time, since the host may take a signal over later.
pub fn send(id: i32, blocked: Mask, handler: Handler) -> bool {
    let Some(signal) = candidates().find(|&it| !blocked.has(it) && is_free(it, handler)) else {
        return false;
    };
    // SAFETY: any bits are a valid action, and the handler lasts, since the library is never unloaded.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        action.sa_sigaction = handler as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        // Unlike sigfillset, this also holds off the signal that cancels a thread.
        (&raw mut action.sa_mask).write_bytes(0xFF, 1);
        libc::sigaction(signal, &action, std::ptr::null_mut()) == 0
            && libc::syscall(libc::SYS_tgkill, libc::getpid(), id, signal) == 0
    }
}

/// What the kernel says of a thread.
pub struct Status {
    /// It sleeps until something else happens, and a signal would wake it.
    pub is_asleep: bool,
    pub blocked: Mask,
}

/// `None` without /proc. It does not allocate.
pub fn status_of(id: i32) -> Option<Status> {
    let (mut path, mut text) = (std::io::Cursor::new([0; 64]), [0; 8 << 10]);
    write!(path, "/proc/self/task/{id}/status").ok()?;
    let path = std::str::from_utf8(&path.get_ref()[..path.position() as usize]).ok()?;
    let length = File::open(path).ok()?.read(&mut text).ok()?;
    // The thread's name may hold any bytes.
    let field =
        |name: &[u8]| text[..length].split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(name));
    let blocked = u64::from_str_radix(std::str::from_utf8(field(b"SigBlk:\t")?).ok()?, 16).ok()?;
    Some(Status { is_asleep: field(b"State:\t")?.starts_with(b"S"), blocked: Mask(blocked) })
}

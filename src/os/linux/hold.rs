//! Holding a thread that is blocked in the kernel, so that it cannot wake up while others use its memory.
//!
//! A signal's handler does the holding. It declines unless it has interrupted a system call outside the library, since
//! the thread may have woken meanwhile. When it returns, the kernel restarts the call if it can.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicPtr, AtomicU32, compiler_fence};

pub use super::signals::keeping_streams_listed as sparing_locks_of_fork;
use super::thread::{cpu_time_of, current_id, keeping_errno};
use super::{futex, loader, signals};

// Whoever takes a post out of `FREE` is the one to put it back. The handler makes the two middle steps.
const FREE: u32 = 0;
const ASKED: u32 = 1;
const DECLINED: u32 = 2;
const HELD: u32 = 3;

/// A handler can use neither a lock nor a thread-local variable, so it finds its post by the thread's id. Posts are
/// used again and never freed.
static POSTS: AtomicPtr<Post> = AtomicPtr::new(std::ptr::null_mut());

#[derive(Default)]
struct Post {
    next: Option<&'static Post>,
    /// Zero while no thread has it.
    id: AtomicI32,
    /// Its changes hand over `context`, and all that the thread has written.
    state: AtomicU32,
    context: AtomicPtr<libc::ucontext_t>,
    /// The handler runs on the thread that writes this, and to others it is a hint, so relaxed order serves.
    is_shielded: AtomicBool,
}

fn posts() -> impl Iterator<Item = &'static Post> {
    // SAFETY: posts are published with release order, and last for good.
    std::iter::successors(unsafe { POSTS.load(Acquire).as_ref() }, |post| post.next)
}

/// One thread, as others can hold it.
pub struct Holdable {
    post: &'static Post,
}

/// Where a held thread was. It is good until the thread is let go.
pub struct Interruption {
    /// The lowest address that its code may have been using.
    pub stack_pointer: usize,
    pub registers: [Range<usize>; 2],
}

impl Holdable {
    /// For the calling thread, which starts shielded.
    pub fn of_this_thread() -> Self {
        let id = current_id();
        let post = posts().find(|post| post.id.compare_exchange(0, id, Acquire, Relaxed).is_ok());
        let post = post.unwrap_or_else(|| {
            let post = Box::into_raw(Box::new(Post { id: id.into(), ..Post::default() }));
            // SAFETY: the post is ours until the exchange succeeds, and lasts for good, as does the next.
            unsafe {
                _ = POSTS.fetch_update(AcqRel, Acquire, |first| {
                    (*post).next = first.as_ref();
                    Some(post)
                });
                &*post
            }
        });
        post.is_shielded.store(true, Relaxed);
        Self { post }
    }

    pub fn id(&self) -> i32 {
        self.post.id.load(Relaxed)
    }

    /// In the child of a fork, where the calling thread has a new id.
    pub fn renew(&self) {
        self.post.id.store(current_id(), Relaxed);
    }

    /// Says whether the calling thread must not be held, and returns what was said before.
    #[inline(always)]
    pub fn shield(&self, is_shielded: bool) -> bool {
        let before = self.post.is_shielded.load(Relaxed);
        compiler_fence(SeqCst);
        self.post.is_shielded.store(is_shielded, Relaxed);
        compiler_fence(SeqCst);
        before
    }

    /// Whether it is on no CPU, and has no shield. It may only be waiting for one.
    pub fn stands_still(&self) -> bool {
        let is_shielded = || self.post.is_shielded.load(Relaxed);
        !is_shielded() && cpu_time_of(self.id()) == cpu_time_of(self.id()) && !is_shielded()
    }

    /// Whether it also sleeps in the kernel, which takes reading a file. Without /proc, it is taken to.
    pub fn is_asleep(&self) -> bool {
        self.stands_still() && signals::is_asleep(self.id()).unwrap_or(true) && self.stands_still()
    }

    /// Signals the thread. If this returns true, the caller must `let_go`, whatever the answer.
    pub fn ask(&self) -> bool {
        if self.post.state.compare_exchange(FREE, ASKED, AcqRel, Relaxed).is_err() {
            return false;
        }
        signals::send(self.id(), on_signal) || {
            self.let_go();
            false
        }
    }

    /// Whether the thread is held, or `None` if it has yet to answer.
    pub fn answer(&self) -> Option<bool> {
        Some(self.post.state.load(Acquire)).filter(|&state| state != ASKED).map(|state| state == HELD)
    }

    /// # Safety
    /// The caller must have asked, and the thread must be held.
    pub unsafe fn interruption(&self) -> Interruption {
        // SAFETY: the handler waits with this context on its stack.
        Interruption::of(unsafe { &*self.post.context.load(Relaxed) })
    }

    pub fn let_go(&self) {
        if self.post.state.swap(FREE, AcqRel) == HELD {
            futex::wake_all(&self.post.state);
        }
    }
}

impl Drop for Holdable {
    fn drop(&mut self) {
        // In the child of a fork, it may have been held.
        self.post.state.store(FREE, Relaxed);
        self.post.id.store(0, Release);
    }
}

extern "C" fn on_signal(signal: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    // SAFETY: these are the kernel's arguments.
    unsafe { signals::pass_on(signal, info, context) };
    let id = current_id();
    let Some(post) = posts().find(|it| it.id.load(Relaxed) == id && it.state.load(Acquire) == ASKED) else {
        return;
    };
    let is_free = !post.is_shielded.load(Relaxed) && !loader::is_locked_by(id);
    // SAFETY: the kernel passes the context that it has interrupted.
    let may_hold = is_free && unsafe { is_in_system_call(&*context.cast()) };
    post.context.store(context.cast(), Relaxed);
    if post.state.compare_exchange(ASKED, if may_hold { HELD } else { DECLINED }, AcqRel, Relaxed).is_ok() {
        keeping_errno(|| {
            while post.state.load(Acquire) == HELD {
                futex::wait(&post.state, HELD);
            }
        });
    }
}

/// Whether a system call is about to be restarted, or has just failed for the signal.
///
/// # Safety
/// The context must be that of code that was running.
unsafe fn is_in_system_call(context: &libc::ucontext_t) -> bool {
    let registers = &context.uc_mcontext;
    #[cfg(target_arch = "x86_64")]
    let (instruction, next, result) = (
        [0x0F, 0x05],
        registers.gregs[libc::REG_RIP as usize] as usize,
        registers.gregs[libc::REG_RAX as usize],
    );
    #[cfg(target_arch = "aarch64")]
    let (instruction, next, result) = ([0x01, 0, 0, 0xD4], registers.pc as usize, registers.regs[0] as i64);
    #[cfg(target_arch = "x86")]
    let (instruction, next, result) = (
        [0xCD, 0x80],
        registers.gregs[libc::REG_EIP as usize] as usize,
        i64::from(registers.gregs[libc::REG_EAX as usize]),
    );
    #[cfg(target_arch = "arm")]
    let (instruction, next, result) =
        ([0x00, 0xDF], registers.arm_pc as usize, i64::from(registers.arm_r0 as i32));
    let is_at = |address: usize| {
        // SAFETY: it reads no further than the instruction that is there, which was to run or has just run.
        (address..).zip(instruction).all(|(address, byte)| unsafe { (address as *const u8).read() } == byte)
    };
    is_at(next) || result == -i64::from(libc::EINTR) && is_at(next - instruction.len())
}

impl Interruption {
    fn of(context: &libc::ucontext_t) -> Self {
        fn range_of<T>(place: *const T) -> Range<usize> {
            place.addr()..place.addr() + size_of::<T>()
        }
        let machine = &context.uc_mcontext;
        #[cfg(target_arch = "x86_64")]
        {
            const RED_ZONE: usize = 128;
            let vectors = if machine.fpregs.is_null() { 0..0 } else { range_of(machine.fpregs) };
            let stack_pointer = machine.gregs[libc::REG_RSP as usize] as usize - RED_ZONE;
            Self { stack_pointer, registers: [range_of(&machine.gregs), vectors] }
        }
        #[cfg(target_arch = "x86")]
        {
            let stack_pointer = machine.gregs[libc::REG_ESP as usize] as usize;
            Self { stack_pointer, registers: [range_of(&machine.gregs), 0..0] }
        }
        #[cfg(target_arch = "arm")]
        {
            let vectors = range_of(context).end - 512..range_of(context).end;
            Self { stack_pointer: machine.arm_sp as usize, registers: [range_of(machine), vectors] }
        }
        #[cfg(target_arch = "aarch64")]
        {
            // The record of the vector registers comes first of those that follow the state word.
            let vectors = range_of(&machine.pstate).end.next_multiple_of(16) + 16;
            Self {
                stack_pointer: machine.sp as usize,
                registers: [range_of(&machine.regs), vectors..vectors + 32 * 16],
            }
        }
    }
}

//! x64.

pub use libc::{Elf64_Phdr as ProgramHeader, Elf64_Sym as Symbol};

use super::{Interrupted, range_of};

/// Whether thread-local variables lie below the thread pointer, and the thread's descriptor above it.
pub const HAS_LOCALS_BELOW: bool = true;

const RED_ZONE: usize = 128;
/// What `fxsave` writes.
type Vectors = [u8; 512];

pub fn thread_pointer() -> usize {
    let pointer;
    // SAFETY: the word that it points at holds its own address.
    unsafe { std::arch::asm!("mov {}, fs:0", out(reg) pointer, options(nostack, readonly)) };
    pointer
}

/// # Safety
/// The context must be the one that the kernel gave a handler that has not returned.
pub unsafe fn interrupted(context: &libc::ucontext_t) -> Interrupted {
    let (machine, general) = (&raw const context.uc_mcontext, &context.uc_mcontext.gregs);
    // SAFETY: the pointer follows the general registers. musl's header gives it no name.
    let vectors = unsafe { machine.byte_add(size_of_val(general)).cast::<*const Vectors>().read() };
    Interrupted {
        stack_pointer: general[libc::REG_RSP as usize] as usize - RED_ZONE,
        registers: [range_of(general), if vectors.is_null() { 0..0 } else { range_of(vectors) }],
        may_hide_a_reference: false,
        next: general[libc::REG_RIP as usize] as usize,
        result: general[libc::REG_RAX as usize] as isize,
        system_call: &[0x0F, 0x05],
    }
}

//! x64.

/// `x86_THREAD_STATE64` and `x86_FLOAT_STATE64`, and their sizes.
pub const GENERAL_STATE: i32 = 4;
pub const VECTOR_STATE: i32 = 5;
pub const GENERAL_WORDS: usize = 21;
pub const VECTOR_BYTES: usize = 524;

// Where rax, rsp and rip are among the general registers.
pub const CALL_NUMBER: usize = 0;
pub const STACK_POINTER: usize = 7;
pub const NEXT: usize = 16;

pub const SYSTEM_CALL: [u8; 2] = [0x0F, 0x05];
/// What is added to the number of a call that is not Mach's.
pub const UNIX_CALLS: usize = 2 << 24;

const _: () = {
    use libc::{__darwin_x86_float_state64 as Vectors, __darwin_x86_thread_state64 as General};
    assert!(size_of::<General>() == 8 * GENERAL_WORDS && size_of::<Vectors>() == VECTOR_BYTES);
    assert!(std::mem::offset_of!(General, __rsp) == 8 * STACK_POINTER);
    assert!(std::mem::offset_of!(General, __rip) == 8 * NEXT);
    assert!(std::mem::offset_of!(Vectors, __fpu_xmm0).is_multiple_of(8));
};

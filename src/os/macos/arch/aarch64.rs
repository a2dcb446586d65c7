//! 64-bit ARM.

/// `ARM_THREAD_STATE64` and `ARM_NEON_STATE64`, and their sizes.
pub const GENERAL_STATE: i32 = 6;
pub const VECTOR_STATE: i32 = 17;
pub const GENERAL_WORDS: usize = 34;
pub const VECTOR_BYTES: usize = 528;

// Where x16, sp and pc are among the general registers.
pub const CALL_NUMBER: usize = 16;
pub const STACK_POINTER: usize = 31;
pub const NEXT: usize = 32;

/// `svc 0x80`.
pub const SYSTEM_CALL: [u8; 4] = 0xD400_1001u32.to_le_bytes();
/// Nothing is added to the number of a call here: Mach's are negative.
pub const UNIX_CALLS: usize = 0;

const _: () = {
    use libc::{__darwin_arm_neon_state64 as Vectors, __darwin_arm_thread_state64 as General};
    assert!(size_of::<General>() == 8 * GENERAL_WORDS && size_of::<Vectors>() == VECTOR_BYTES);
    assert!(std::mem::offset_of!(General, __sp) == 8 * STACK_POINTER);
    assert!(std::mem::offset_of!(General, __pc) == 8 * NEXT);
};

//! What inline code and JITs read. It is compiled into hosts for good, so it may grow but never change.

use std::ffi::c_void;

/// The version of the layouts below, which inline code passes to the library on its slow path.
pub const CLR_ABI_VERSION: u32 = 1;
/// Inline code may write this many bytes past an object that fits under `fastLimit`.
pub const CLR_INLINE_SLACK: usize = 64;
/// An offset from `heapBase`, shifted right by this, indexes `generations`.
pub const CLR_REGION_SHIFT: u32 = 16;
/// The same for `cards`. Each bit of a card stands for an eighth of its bytes.
pub const CLR_CARD_SHIFT: u32 = 11;
/// The same for `writeWatch`, whose bits stand for eighths too. Setting all eight is also right.
pub const CLR_WATCH_SHIFT: u32 = 12;
/// The same for `bundles`.
pub const CLR_BUNDLE_SHIFT: u32 = 21;
/// Bits of `ClrType.flags`, and no flag of a descriptor: instances of a type with any of them are always zeroed.
pub const CLR_TYPE_NEEDS_ZEROING: u32 = 0x0120_0000;

/// The start of a type, which lasts until it is released. It begins like the CLR's MethodTable.
#[repr(C)]
pub struct ClrType {
    /// With bit 31 set, the type has elements, and the low 16 bits are their size. The other bits are the
    /// library's.
    pub flags: u32,
    /// The size of an instance with no elements, with its header.
    pub base_size: u32,
    /// `baseSize` if inline code may allocate this type as a plain object, and otherwise too big to fit.
    pub object_size: u32,
    /// `baseSize` if inline code may allocate this type as an array, and otherwise too big to fit.
    pub array_base_size: u32,
    /// The host's own, from the type's descriptor.
    pub host_word: *mut c_void,
}

/// The start of the record of one thread in one heap. Only that thread may use it.
#[repr(C)]
pub struct ClrThread {
    /// Inline code may allocate `size` bytes if `allocPointer + size <= fastLimit`, summed in 64 bits. It is zero whenever the
    /// library wants to see the next allocation.
    pub fast_limit: u64,
    /// The reference that the next object will have. The memory is not zeroed.
    pub alloc_pointer: usize,
    /// The true end of the thread's present piece of the nursery.
    pub alloc_limit: usize,
    /// The bytes of small objects that the thread has allocated, counting all of that piece.
    pub small_bytes: i64,
    /// The bytes of large and pinned objects. `GetAllocatedBytesForCurrentThread` is `smallBytes + otherBytes -
    /// (allocLimit - allocPointer)`.
    pub other_bytes: i64,
    /// The library's.
    pub reserved: [u64; 3],
    /// Where the heap's range starts.
    pub heap_base: usize,
    /// The size of the range.
    pub heap_size: usize,
    /// The bits of a value that hold an address.
    pub address_mask: usize,
    /// A byte for each region. Zero is the youngest.
    pub generations: *const u8,
    /// Set for slots that refer to something younger.
    pub cards: *mut u8,
    /// Set above every card that is set.
    pub bundles: *mut u8,
    /// NULL, except during concurrent marking. Then it is set for the stores that need no card.
    pub write_watch: *mut u8,
    /// The addresses of the variables in the thread's root frames, each plus its CLR_SLOT_ kind, from 0 to 2.
    pub roots: *mut *mut c_void,
    /// How many there are.
    pub root_count: usize,
    /// How many there is room for.
    pub root_capacity: usize,
    /// What `ClrStringType` returns.
    pub string_type: *const ClrType,
    /// Nonzero while a collection waits for this thread. Read it atomically.
    pub poll_requested: u32,
}

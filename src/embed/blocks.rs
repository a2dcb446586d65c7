//! Blocks: memory in the shape of malloc's, for a host that has not described its types yet.
//!
//! A block is an array of words, and the host knows only the address of its elements. That is aligned as malloc's is. The
//! end of its head lies where an object has its sync word, and holds a mark that no sync word has.

use std::sync::atomic::Ordering::Relaxed;

use super::allocate::AllocFlags;
use super::current::with_attached_thread;
use super::growth::{allocate_or_extend, amortised};
use super::records::Vm;
use super::running::Running;
use super::types::{BLOCK_ALIGNMENT, BLOCK_HEAD, BlockTypes, Contents, block_types};
use crate::object::{
    Address, Alignment, HOST_BYTES, LENGTH_END, MAX_ARRAY_LENGTH, MAX_OBJECT_SIZE, ObjectRef, Span, TypeRef,
    WORD,
};
use crate::report::{Error, Result};

/// Inline code tells it by its top bit.
const MARK: u32 = 0x8B10_C0DE;
const MAX_SIZE: usize = match MAX_ARRAY_LENGTH.checked_mul(WORD) {
    Some(size) => size,
    None => MAX_OBJECT_SIZE - 4 * BLOCK_HEAD,
};
/// A block notes by how much less the host has asked for: in the host's part of its header, or else after its length.
const SLACK_OFFSET: isize = if HOST_BYTES != 0 { -(WORD as isize) } else { LENGTH_END as isize };
const MAX_SLACK: usize = 1 << 30;

/// With the header, the size is a multiple of the alignment, so that the next block needs no padding.
#[inline(always)]
fn length_for(size: usize) -> usize {
    size.div_ceil(WORD) | (BLOCK_ALIGNMENT / WORD - 1)
}

#[derive(Clone, Copy)]
struct Block(ObjectRef);

impl Block {
    /// # Safety
    /// `address` must be in a heap, and that of an object or of a block's elements.
    #[inline(always)]
    unsafe fn at(address: Address) -> Option<Self> {
        // SAFETY: the caller's promise.
        unsafe { ((address - 4).read::<u32>() == MARK).then(|| Self(ObjectRef::at(address - BLOCK_HEAD))) }
    }

    /// # Safety
    /// `array` must be new, and of a block's type.
    #[inline(always)]
    unsafe fn new(array: ObjectRef, size: usize) -> Self {
        let block = Self(array);
        // SAFETY: the head is the array's.
        unsafe { (block.address() - 4).write(MARK) };
        block.set_size(size);
        block
    }

    #[inline(always)]
    fn address(self) -> Address {
        self.0.address() + BLOCK_HEAD
    }

    #[inline(always)]
    fn capacity(self) -> usize {
        self.0.length() * WORD
    }

    fn size(self) -> usize {
        // SAFETY: those bytes are the block's.
        self.capacity() - unsafe { self.0.address().offset(SLACK_OFFSET).read::<u32>() } as usize
    }

    #[inline(always)]
    fn set_size(self, size: usize) {
        // SAFETY: likewise.
        unsafe { self.0.address().offset(SLACK_OFFSET).write((self.capacity() - size) as u32) };
    }

    fn fill_from(self, offset: usize, byte: u8) {
        // SAFETY: the bytes lie in the block.
        unsafe {
            (self.address() + offset).pointer::<u8>().write_bytes(byte, self.size().saturating_sub(offset))
        };
    }
}

/// A block from the calling thread's context, if nothing more is needed.
#[inline(always)]
pub fn bump_block(size: usize, contents: Contents) -> Option<Address> {
    with_attached_thread(|thread| {
        let thread = thread.filter(|thread| thread.may_bump.load(Relaxed))?;
        let (ty, context) = (thread.block_types.get()?[contents as usize], thread.context());
        let length = length_for(size.min(MAX_SIZE));
        let alignment = const { Alignment::new(BLOCK_ALIGNMENT, BLOCK_HEAD) };
        let span = context.bump_aligned(WORD + BLOCK_HEAD + length * WORD, alignment)?;
        if contents == Contents::Anything {
            // SAFETY: the rest of the context is the thread's own, and holds nothing.
            unsafe { span.zero_overrunning(context.remaining()) };
        }
        // SAFETY: the span has the size of this instance.
        Some(unsafe { Block::new(ObjectRef::initialize(span.object_address(), ty, length), size) }.address())
    })
}

impl Vm {
    /// The object that the host means, which may have named a block.
    #[inline(always)]
    pub fn meant(&self, named: ObjectRef) -> ObjectRef {
        let may_be_block = self.heap.space.has_blocks() && self.heap.space.contains(named.address() - WORD);
        // SAFETY: the host knows no other addresses in the heap.
        may_be_block.then(|| unsafe { Block::at(named.address()) }).flatten().map_or(named, |block| block.0)
    }

    /// The address that the host knows an object by.
    #[inline(always)]
    pub fn name_of(&self, object: Option<ObjectRef>) -> Address {
        let is_block = |object: &ObjectRef| {
            self.heap.space.has_blocks()
                && self.heap.space.contains(object.address())
                && block_types().is_ok_and(|types| types.has(object.ty()))
        };
        object.filter(is_block).map_or(ObjectRef::address_of(object), |array| Block(array).address())
    }

    fn check_fit_for_blocks(&self) -> Result<()> {
        let traits = &self.heap.traits;
        let fault = match () {
            () if traits.barriers => "lacks CLR_HEAP_NO_BARRIERS, so it would miss the stores into them",
            () if traits.may_move => "lacks CLR_HEAP_NEVER_MOVE, so it could not update what they point to",
            () if !self.flags.scans_stacks => "has CLR_HEAP_EXACT_ROOTS, so variables would not keep them",
            () if self.flags.stacks_only_pin => {
                "has CLR_HEAP_STACKS_ONLY_PIN, so variables would not keep them"
            }
            () => return Ok(()),
        };
        Err(Error::InvalidOperation(format!(
            "the heap cannot have blocks: it {fault}; give it both CLR_HEAP_NO_BARRIERS and CLR_HEAP_NEVER_MOVE \
             before the first call that uses it, or let ClrMalloc be that call"
        )))
    }
}

impl Running {
    #[inline(always)]
    fn block_types(&self) -> Result<&'static BlockTypes> {
        if self.block_types.get().is_none() {
            self.vm.check_fit_for_blocks()?;
            self.block_types.set(Some(block_types()?.by_contents));
            self.heap().space.note_block();
        }
        block_types()
    }

    /// May collect.
    pub fn allocate_block(&self, size: usize, contents: Contents) -> Result<Address> {
        self.allocate_spacious(size, size, contents).map(Block::address)
    }

    fn allocate_spacious(&self, size: usize, capacity: usize, contents: Contents) -> Result<Block> {
        let types = self.block_types()?;
        if size > MAX_SIZE {
            return Err(Error::out_of_memory(format!(
                "size is {size}, but a block has at most {MAX_SIZE} bytes"
            )));
        }
        let (ty, length) = (types.of(contents), length_for(capacity));
        let array = self.allocate(ty, length, ty.size_of(length), AllocFlags::ZEROING_OPTIONAL)?;
        // SAFETY: it has just been allocated.
        Ok(unsafe { Block::new(array, size) })
    }

    /// # Safety
    /// If `address` is in the heap, the words before it must be readable.
    unsafe fn block_at(&self, address: Address) -> Result<(Block, Contents)> {
        let types = self.block_types()?;
        let space = &self.heap().space;
        let is_inside =
            address.0.is_multiple_of(BLOCK_ALIGNMENT) && space.is_readable(address - BLOCK_HEAD..address);
        // SAFETY: the caller's promise. The type is only compared.
        let block = is_inside.then(|| unsafe { Block::at(address) }).flatten();
        let is_of = |ty: TypeRef| block.filter(|it| it.0.type_word().bits() == ty.address());
        let found =
            [Contents::Anything, Contents::Data].into_iter().find_map(|it| Some((is_of(types.of(it))?, it)));
        found.ok_or_else(|| {
            let fault =
                if is_of(types.freed).is_some() { "has been freed" } else { "is no block of this heap" };
            Error::Argument(format!("block is {address:?}, which {fault}"))
        })
    }

    /// Its memory is not used again while anything points into it, but it keeps nothing alive from now on.
    ///
    /// # Safety
    /// As for `block_at`.
    pub unsafe fn free_block(&self, address: Address) -> Result<()> {
        // SAFETY: the caller's promise.
        let (block, _) = unsafe { self.block_at(address) }?;
        if self.heap().verifies() {
            block.fill_from(0, Span::POISONED_WORD as u8);
        }
        // SAFETY: it has the same size, and no collection of this heap runs beside its threads.
        unsafe { block.0.set_type(self.block_types()?.freed) };
        Ok(())
    }

    /// May collect.
    ///
    /// # Safety
    /// As for `block_at`.
    pub unsafe fn resize_block(&self, address: Address, size: usize) -> Result<Address> {
        // SAFETY: the caller's promise.
        let (block, contents) = unsafe { self.block_at(address) }?;
        let (before, capacity) = (block.size(), block.capacity());
        let ample = if size > capacity { amortised(capacity, size) } else { size };
        let ample = ample.min(size.saturating_add(MAX_SLACK / 2)).min(MAX_SIZE);
        let fits = (capacity / 2..=capacity).contains(&size.max(length_for(0) * WORD))
            && capacity - size < MAX_SLACK;
        if fits || (capacity..=MAX_SIZE).contains(&size) && self.extend(block.0, length_for(ample)) {
            if size < before {
                block.fill_from(size, 0);
            }
            block.set_size(size);
            return Ok(address);
        }
        let new = self.with_roots([block.0], |_| {
            let allocate = |capacity| self.allocate_spacious(size, capacity, contents);
            let extend = || self.extend_sparingly(block.0, length_for(size), length_for(ample));
            let Some(new) = allocate_or_extend((size, ample), allocate, extend)? else { return Ok(None) };
            self.in_steps([new.0], (before.min(size), 1), |_, part| {
                let (to, from) = (new.address() + part.start, address + part.start);
                // SAFETY: both blocks have these bytes, and neither moves.
                unsafe { to.pointer::<u8>().copy_from_nonoverlapping(from.pointer(), part.len()) };
            });
            Ok(Some(new))
        })?;
        let Some(new) = new else {
            block.set_size(size);
            return Ok(address);
        };
        // SAFETY: the caller's promise.
        unsafe { self.free_block(address) }?;
        self.give_up(block.0);
        Ok(new.address())
    }
}

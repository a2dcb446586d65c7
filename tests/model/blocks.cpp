// The operations on blocks, whose shadows have the host's address and a length in bytes.
#include <algorithm>

#include "machine.hpp"

namespace model {

namespace {

// A block's head, and its rounding to the alignment.
constexpr size_t MOST_OVERHEAD = 48;

bool isBlock(const Object &object) { return object.type->isBlock; }

// What a block is charged is not promised to the byte.
void countBetween(World &world, size_t least, size_t most) {
    auto charged = size_t(GetAllocatedBytesForCurrentThread() - world.mutator->allocatedBytes);
    EXPECT(charged >= least && charged <= most + MOST_OVERHEAD, "%zu bytes were charged for %zu to %zu",
           charged, least, most);
    world.countAllocated(int64_t(charged));
}

// Like `World::accept`. The block may have room for up to `capacity` bytes.
bool acceptBlock(World &world, void *real, size_t size, size_t capacity) {
    world.totals.operations++;
    world.settle();
    world.arguments.clear();
    if (!real) return world.expectFull(size), false;
    EXPECT_EQUAL(reinterpret_cast<uintptr_t>(real) % 16, 0);
    countBetween(world, size, capacity);
    return true;
}

// It stays in the shadow, since its memory must not be used again while anything points into it.
void noteFreed(World &world, Object &block) {
    block.isGivenUp = true;
    world.reshape(block, 0);
}

} // namespace

Object *Machine::newBlock(Dice &dice, bool mayBeBig) {
    Type &type = dice.oneIn(4) ? dataBlock : scannedBlock;
    size_t unit = dice.among<size_t>({1, WORD, WORD, 24}), count = randomLength(dice, type, mayBeBig) / unit,
           size = unit * count;
    void *real = !type.hasSlots()        ? ClrMallocData(size)
                 : dice.oneIn(3)         ? ClrCalloc(count, unit)
                 : size && dice.oneIn(4) ? ClrRealloc(nullptr, size)
                                         : ClrMalloc(size);
    if (!world->settings.allowsBlocks()) {
        EXPECT(!real, "a heap with the flags %#x gave a block", world->settings.flags);
        expectLastError(CLR_INVALID_OPERATION);
        return nullptr;
    }
    if (!acceptBlock(*world, real, size, size)) return nullptr;
    if (type.hasSlots()) expectZeros(real, 0, size, "the bytes of a new block");
    Object *block = world->adopt(static_cast<ClrObject *>(real), type, size);
    fillData(dice, *block, 0, size);
    return block;
}

// Returns the block that has the size, or null at a limit.
Object *Machine::resizeBlock(Dice &dice, Object &old, size_t size) {
    Type &type = *old.type;
    size_t kept = std::min<size_t>(size, old.length);
    world->arguments = {&old};
    void *real = ClrRealloc(old.real(), size);
    bool isInPlace = real == old.real();
    old.isGivenUp = real && !isInPlace;
    if (isInPlace) {
        world->arguments.clear();
        countBetween(*world, 0, size + size / 2);
    } else if (!acceptBlock(*world, real, size, size + size / 2)) {
        return nullptr;
    }
    EXPECT(old.isCopiedTo(real, 0, kept), "a resized block lost its contents");
    if (type.hasSlots()) expectZeros(real, kept, size, "the new bytes of a block");
    world->totals.seen[isInPlace ? BLOCK_RESIZED_IN_PLACE : BLOCK_REPLACED]++;

    Object &block = isInPlace ? old : *world->adopt(static_cast<ClrObject *>(real), type, kept);
    for (size_t i = 0; type.hasSlots() && i < kept / WORD; i++) {
        block.words[i] = old.words[i];
        block.targets[i] = old.targets[i];
    }
    world->reshape(block, size);
    // Half a pointer might pass for a whole one.
    fillData(dice, block, kept & ~(WORD - 1), size);
    if (!isInPlace) noteFreed(*world, old);
    return &block;
}

void Machine::allocateBlock(Dice &dice) {
    if (Object *block = newBlock(dice, true)) keep(dice, block);
}

void Machine::reallocBlock(Dice &dice) {
    if (!world->settings.allowsBlocks()) return;
    Object *block = dice.oneIn(3) ? newBlock(dice, true) : world->pickWhere(dice, isBlock);
    for (size_t steps = 1 + dice.skewed(8); steps && block && mayGrow(*block); steps--) {
        size_t change = dice.oneIn(2) ? dice.below(20) : randomLength(dice, *block->type, true);
        size_t size =
            dice.oneIn(3) ? block->length - std::min<size_t>(change, block->length) : block->length + change;
        block = resizeBlock(dice, *block, std::max<size_t>(size, 1));
        Place place = world->pickPlace(dice, block);
        world->store(dice, place, world->pick(dice));
    }
    keep(dice, block);
}

void Machine::freeBlock(Dice &dice) {
    Object *block = world->pickWhere(dice, isBlock);
    if (!block) return;
    ClrClearLastError();
    if (dice.oneIn(4)) {
        EXPECT(!ClrRealloc(block->real(), 0), "a size of 0 gave a block");
    } else {
        ClrFree(block->real());
    }
    expectLastError(CLR_OK);
    noteFreed(*world, *block);
    if (dice.oneIn(2)) return;
    ClrFree(block->real());
    expectLastError(CLR_ARGUMENT);
}

} // namespace model

// The operations on whole arrays: copying them, growing them, and changing how much of them is in use.
#include <algorithm>

#include "machine.hpp"

namespace model {

namespace {

bool isCopyable(const Object &array) {
    const Type &type = *array.type;
    return type.isArray() && !type.flags && !type.hasRelease && !type.sideWord && !type.isReleased;
}

// Checks an accepted copy of `old`, and gives it a shadow.
Object *adoptCopy(World &world, const Object &old, ClrObject *real, size_t length) {
    Type &type = *old.type;
    size_t kept = type.extent(std::min<size_t>(length, old.length));
    if (ClrHostBits *bits = hostBitsOf(real)) EXPECT_EQUAL(*bits, old.serial);
    EXPECT(old.isCopiedTo(real, LENGTH_END, kept), "the copy of an array lost its contents");
    expectZeros(real, kept, type.extent(length), "the new elements of an array");
    Object *copy = world.adopt(real, type, length);
    for (size_t i = 2; type.hasSlots() && i < kept / WORD; i++) {
        copy->words[i] = old.words[i];
        copy->targets[i] = old.targets[i];
    }
    return copy;
}

// The library may turn any word of an outgrown array to zero, but still traces it while it is reachable. With
// the copy's words put back, the comparison needs no case for that, and fails if the copy is wrong.
void restoreZeroed(ClrThread *thread, const Object &old, const ClrObject *copy) {
    auto *words = reinterpret_cast<const Word *>(copy);
    for (size_t i = 2; i < old.bodyWords; i++)
        if (!*old.at(i)) *old.at(i) = words[i];
    ClrObjectBarrier(thread, old.real());
}

// Returns the array that has the room, or null at a limit.
Object *growTo(World &world, Object &old, size_t wanted) {
    Type &type = *old.type;
    size_t before = old.length;
    world.arguments = {&old};
    ClrObject *real = ClrGrowArray(world.thread(), old.real(), int32_t(wanted));
    old.isGivenUp = real && real != old.real();
    if (old.isGivenUp) restoreZeroed(world.thread(), old, real);
    size_t length = real ? size_t(ClrLength(real)) : wanted;
    // A collection may have come before the growth, and is compared after it.
    if (real == old.real()) old.words[1] += length - before;
    world.settle();
    size_t ample = wanted <= before ? before : std::max(wanted, before + before / 2);
    EXPECT(length == ample || (length == wanted && world.isLimited()), "an array of %zu grew to %zu for %zu",
           before, length, wanted);

    if (real == old.real()) {
        world.arguments.clear();
        expectZeros(real, type.extent(before), type.extent(length), "the new elements of an array");
        world.countAllocated(int64_t(type.size(length) - type.size(before)));
        world.reshape(old, length);
        old.isImmovable |= type.isLargeByLength(length);
        world.totals.seen[ARRAY_GROWN_IN_PLACE] += length > before;
        return &old;
    }
    EXPECT(wanted > before, "an array that had the room was replaced");
    if (!world.accept(real, type, length, old.isBornPinned)) return nullptr;
    Object *copy = adoptCopy(world, old, real, length);
    copy->isImmovable |= copy->isBornPinned = old.isBornPinned;
    world.totals.seen[ARRAY_OUTGROWN]++;
    return copy;
}

} // namespace

void Machine::resize(Dice &dice) {
    Object *old = world->pickWhere(dice, isCopyable);
    if (!old) return;
    size_t length = randomLength(dice, *old->type, true);
    world->arguments = {old};
    ClrObject *real = ClrResizeArray(world->thread(), old->real(), int32_t(length));
    if (length == old->length) {
        world->arguments.clear();
        EXPECT(real == old->real(), "resizing to the same length made a copy");
    } else if (world->accept(real, *old->type, length)) {
        keep(dice, adoptCopy(*world, *old, real, length));
    }
}

// A small array grows in place only while it is the newest object.
void Machine::growArray(Dice &dice) {
    Object *array = dice.oneIn(2) ? allocateAny(dice, true) : world->pickWhere(dice, isCopyable);
    if (!array || !isCopyable(*array)) return;
    for (size_t steps = 1 + dice.skewed(8); steps && array && mayGrow(*array); steps--) {
        size_t added = dice.oneIn(2) ? 1 : randomLength(dice, *array->type, true);
        array = growTo(*world, *array, dice.oneIn(8) ? dice.below(array->length + 1) : array->length + added);
        Place place = world->pickPlace(dice, array);
        world->store(dice, place, world->pick(dice));
    }
    keep(dice, array);
}

// What is popped stays in the array, where the collector must leave it alone.
void Machine::moveUsed(Dice &dice) {
    Object *array = world->pickWhere(dice, [](const Object &object) { return object.type->usedOffset != 0; });
    if (!array) return;
    size_t before = array->usedLength();
    size_t after = dice.below(std::min<size_t>(array->length, before + 50) + 1);
    auto wordAfter = [&](size_t elements) { return array->type->extent(elements) / WORD; };
    for (size_t i = wordAfter(after); i < wordAfter(before); i++) array->forget(i);
    array->setUsed(uint32_t(after));
    for (size_t i = wordAfter(before); i < wordAfter(after); i++)
        if (array->role(i).strength != Strength::None)
            world->store(dice, {array, i}, dice.oneIn(4) ? nullptr : world->pick(dice));
}

void Machine::copyElements(Dice &dice) {
    Object *to = world->pickWhere(dice, [](const Object &object) {
        return object.type->isArray() && !object.type->element.runs.empty() && object.usedLength();
    });
    if (!to) return;
    Object *from = world->pickWhere(dice, [&](const Object &other) {
        return &other != to && other.type == to->type && other.usedLength();
    });
    if (!from) from = to;
    size_t head = to->type->fields.roles.size(), width = to->type->element.roles.size();
    size_t count = 1 + dice.below(std::min(to->usedLength(), from->usedLength()));
    size_t source = head + width * dice.below(from->usedLength() - count + 1);
    size_t destination = head + width * dice.below(to->usedLength() - count + 1);
    count *= width;
    if (width == 1u + to->isWide(destination)) {
        EXPECT_OK(ClrCopyReferences(world->thread(), to->at(destination), from->at(source), count));
    } else {
        memmove(to->at(destination), from->at(source), WORD * count);
        if (!to->openRoots) ClrObjectBarrier(world->thread(), to->real());
    }
    memmove(&to->words[destination], &from->words[source], WORD * count);
    memmove(&to->targets[destination], &from->targets[source], sizeof(Object *) * count);
}

} // namespace model

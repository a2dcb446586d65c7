// Every way to allocate, and what each promises.
#include <algorithm>

#include "world.hpp"

namespace model {

namespace {

constexpr size_t REGION_SIZE = size_t(1) << CLR_REGION_SHIFT;

// An FCALL as it is exported, or as its slot or its framed helper has it.
template <class Function> Function *fcall(Dice &dice, Function *exported, const char *name) {
    ClrFCall helper = dice.oneIn(2) ? *ClrGetFCallSlot(name) : ClrGetFramedFCall(name);
    return dice.oneIn(2) ? exported : reinterpret_cast<Function *>(helper);
}

ClrObject *newString(Dice &dice, ClrThread *thread, int32_t length, bool isPinned, bool isZeroed) {
    if (isPinned || (isZeroed && dice.oneIn(4))) return ClrAllocateString(thread, length, isPinned);
    if (!isZeroed) return ClrNewUninitializedString(thread, length);
    if (dice.oneIn(2)) return ClrNewString(thread, length);
    return fcall(dice, FastAllocateString, "FastAllocateString")(length);
}

ClrObject *newArray(Dice &dice, ClrThread *thread, const Type &type, int32_t length, bool isPinned,
                    bool isZeroed) {
    if (!isPinned && dice.oneIn(2))
        return isZeroed ? ClrNewArray(thread, type.real, length)
                        : ClrNewUninitializedArray(thread, type.real, length);
    if (!(isPinned && type.hasSlots()) && dice.oneIn(2))
        return (isZeroed ? ClrAllocateArray : ClrAllocateUninitializedArray)(thread, type.real, length,
                                                                             isPinned);
    uint32_t flags =
        (isPinned ? CLR_ALLOC_PINNED_OBJECT_HEAP : 0) | (isZeroed ? 0 : CLR_ALLOC_ZEROING_OPTIONAL);
    return fcall(dice, AllocateNewArray, "AllocateNewArray")(type.real, length, flags);
}

// The elements in use are zero again, and the others keep the noise that they were filled with.
void useSome(Dice &dice, Object &array) {
    array.setUsed(uint32_t(dice.below(array.length + 1)));
    const Type &type = *array.type;
    for (size_t i = type.extent(0) / WORD; i < type.extent(array.usedLength()) / WORD; i++)
        *array.at(i) = array.words[i] = 0;
}

ClrObject *newObject(Dice &dice, ClrThread *thread, const Type &type, bool isPinned) {
    if (isPinned || dice.oneIn(4)) return ClrAllocateObject(thread, type.real, isPinned);
    return dice.oneIn(2) ? ClrNewObject(thread, type.real)
                         : ClrNewSizedObject(thread, type.real, type.instanceSize);
}

} // namespace

void fillData(Dice &dice, Object &object, size_t start, size_t end) {
    auto *bytes = reinterpret_cast<char *>(object.real());
    auto *copy = reinterpret_cast<char *>(object.words.data());
    for (size_t at = start; at < end; at = (at + WORD) & ~(WORD - 1)) {
        bool isSlot = !object.targets.empty() && object.role(at / WORD).strength != Strength::None;
        if (isSlot || (object.side && at / WORD == object.type->sideWord)) continue;
        uint64_t noise = dice.word();
        size_t count = std::min(end - at, WORD - at % WORD);
        memcpy(bytes + at, &noise, count);
        memcpy(copy + at, &noise, count);
    }
}

Object *World::allocate(Dice &dice, Type &type, size_t length, bool mustPin) {
    bool isString = type.real == ClrStringType(), isPinned = dice.oneIn(40) || mustPin,
         isZeroed = !dice.oneIn(4);
    ClrObject *real = isString           ? newString(dice, thread(), int32_t(length), isPinned, isZeroed)
                      : type.elementSize ? newArray(dice, thread(), type, int32_t(length), isPinned, isZeroed)
                                         : newObject(dice, thread(), type, isPinned);
    if (!accept(real, type, length, isPinned)) return nullptr;
    if (ClrHostBits *bits = hostBitsOf(real)) EXPECT_EQUAL(*bits, 0);

    size_t start = isString           ? LENGTH_END
                   : type.elementSize ? sizeof(ClrArrayHead)
                                      : WORD,
           end = type.extent(length);
    if (isZeroed || type.hasSlots() || !type.elementSize)
        expectZeros(real, start, end, "the bytes of a new object");
    if (isString) EXPECT_EQUAL(ClrChars(real)[length], 0);

    Object *object = adopt(real, type, length);
    object->isImmovable |= object->isBornPinned = isPinned;
    if (isPinned) note(PINNED_ALLOCATION);
    fillData(dice, *object, start, isString ? end - 2 : end);
    if (type.usedOffset) useSome(dice, *object);
    return object;
}

bool World::accept(ClrObject *real, const Type &type, size_t length, bool isPinned) {
    totals.operations++;
    int64_t collectionsBefore = collections;
    settle();
    arguments.clear();
    size_t size = type.size(length);
    if (!real) {
        expectFull(size);
        // There may have been room for the object, but none to register it.
        bool isCharged = GetAllocatedBytesForCurrentThread() != mutator->allocatedBytes;
        countAllocated(isCharged && (type.flags || type.hasRelease) ? int64_t(size) : 0);
        return false;
    }
    countAllocated(int64_t(size));
    EXPECT(ClrTypeOf(real) == type.real, "a new object has the wrong type");
    if (type.elementSize) EXPECT_EQUAL(ClrLength(real), length);
    // For strings alone, the CLR compares the rounded size with the threshold.
    size_t compared = type.real == ClrStringType() ? size : WORD + type.extent(length);
    // At a limit, the object may live through the collection that makes room to register it.
    if ((type.flags || type.hasRelease) && isLimited() && collections != collectionsBefore) return true;
    // While a cycle is marking, one that is put between old objects is old too.
    if (thread()->writeWatch && ClrGetGeneration(thread(), real) == 2) return true;
    bool isLarge = compared >= settings.lohThreshold || type.isLargeByLength(length);
    EXPECT_EQUAL(ClrGetGeneration(thread(), real), isPinned || isLarge ? 2 : 0);
    return true;
}

void World::countAllocated(int64_t bytes) {
    allocatedBytes += bytes;
    mutator->allocatedBytes += bytes;
    EXPECT_EQUAL(GetAllocatedBytesForCurrentThread(), mutator->allocatedBytes);
}

void World::expectFull(size_t size) {
    totals.refusals++;
    EXPECT(isLimited() && ClrLastError() == CLR_OUT_OF_MEMORY, "an allocation failed: %s",
           ClrLastErrorMessage());
    if (isDeferred || settings.hasSplitLimits || settings.has(CLR_HEAP_NEVER_MOVE) ||
        !settings.has(CLR_HEAP_EXACT_ROOTS))
        return;
    // At worst, each object that cannot move keeps a region to itself.
    size_t pins = handles.size();
    for (auto &object : objects) pins += object->isImmovable || object->pins;
    for (auto &block : roots) pins += block->role(0).form == CLR_SLOT_CONSERVATIVE ? block->bodyWords : 0;
    EXPECT(2 * (objectBytes + size) + (pins + 16) * REGION_SIZE > settings.hardLimit,
           "%zu bytes were refused with %zu alive: %s", size, objectBytes, ClrLastErrorMessage());
}

Object *World::adopt(ClrObject *real, Type &type, size_t length) {
    Object &object = *objects.emplace_back(new Object);
    object.type = &type;
    object.address = reinterpret_cast<uintptr_t>(real);
    object.length = uint32_t(length);
    object.bodyWords = uint32_t(type.size(length) / WORD - 1);
    object.expectsRelease = type.hasRelease;
    object.serial = ++lastSerial;
    object.hasWideValues = settings.hasWideValues();
    if (ClrHostBits *bits = hostBitsOf(real); bits && !type.isBlock) *bits = object.serial;
    object.owedFinalizations = type.flags != 0;
    object.isImmovable = settings.has(CLR_HEAP_NEVER_MOVE) || type.isLargeByLength(length);
    totals.seen[MANY_DOUBLES_ALLOCATED] += type.hasManyDoubles(length);
    if (type.sideWord) {
        object.side.reset(new Word[type.side.roles.size()]());
        __atomic_store_n(object.at(type.sideWord), reinterpret_cast<uintptr_t>(object.side.get()),
                         __ATOMIC_RELEASE);
    }
    auto *body = reinterpret_cast<Word *>(real);
    object.words.assign(body, body + object.bodyWords);
    object.words.resize(object.bodyWords + type.side.roles.size());
    if (type.hasSlots()) object.targets.resize(object.words.size());
    EXPECT(type.isAlignedAt(object.address), "a new object is misaligned");
    type.instances++;
    objectBytes += object.size();
    totals.largestHeap = std::max<uint64_t>(totals.largestHeap, objectBytes);
    return &object;
}

void World::reshape(Object &object, size_t length) {
    const Type &type = *object.type;
    size_t whole = type.extent(std::min<size_t>(length, object.length)) / WORD;
    objectBytes += type.size(length) - object.size();
    object.length = uint32_t(length);
    object.bodyWords = uint32_t(type.size(length) / WORD - 1);
    object.words.resize(whole);
    auto *body = reinterpret_cast<Word *>(object.address);
    object.words.insert(object.words.end(), body + whole, body + object.bodyWords);
    if (!type.hasSlots()) return;
    object.targets.resize(whole);
    object.targets.resize(object.bodyWords);
}

} // namespace model

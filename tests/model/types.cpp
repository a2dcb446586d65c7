#include "types.hpp"

#include <algorithm>

namespace model {

thread_local bool isHostThread;

bool Type::hasSlots() const { return !fields.runs.empty() || !element.runs.empty() || sideWord; }

bool Type::fitsWideValues() const {
    return fields.fitsWideValues() && element.fitsWideValues() && side.fitsWideValues();
}

bool Type::isAlignedAt(uintptr_t address) const {
    return (!alignment || (address + alignedOffset) % alignment == 0) &&
           (!hasDoubles || (address + instanceSize) % 8 == 0);
}

size_t Type::size(size_t length) const {
    return std::max<size_t>(isBlock ? 0 : SMALLEST_OBJECT, (WORD + extent(length) + WORD - 1) & ~(WORD - 1));
}

void Type::release() {
    isReleased = true;
    EXPECT_OK(ClrReleaseType(real));
}

namespace {

Type &typeOf(ClrObject *object) { return *static_cast<Type *>(ClrTypeOf(object)->hostWord); }

void trace(ClrObject *object, ClrVisitor *visitor) {
    const Type &type = typeOf(object);
    EXPECT(isHostThread || type.hasConcurrentTrace, "a trace callback ran on a thread of the collector's");
    visitRuns(visitor, object, type.fields.tracedRuns);
    if (void *side = __atomic_load_n(reinterpret_cast<void **>(object) + type.sideWord, __ATOMIC_ACQUIRE))
        visitRuns(visitor, side, type.side.tracedRuns);
}

void noteRelease(ClrObject *object) {
    EXPECT(isHostThread, "a release callback ran on a thread of the collector's");
    Type &type = typeOf(object);
    if (type.shape) return type.log->released.push_back(reinterpret_cast<uintptr_t>(object));
    type.unreleased--;
}

void freeType(void *hostWord) {
    std::unique_ptr<Type> type(static_cast<Type *>(hostWord));
    EXPECT(type->isReleased && !type->instances, "a type with %zu instances was freed", type->instances);
    EXPECT_EQUAL(type->unreleased, 0);
    type->log->unfreed--;
}

Type *define(Type *type, TypeLog &log) {
    ClrTypeDescriptor descriptor{};
    descriptor.size = sizeof descriptor;
    descriptor.name = "Modelled";
    descriptor.instanceSize = type->instanceSize += type->fields.bytes();
    descriptor.elementSize = type->elementSize += type->element.bytes();
    descriptor.fields = type->fields.runs.data();
    descriptor.fieldCount = type->fields.runs.size();
    descriptor.elementSlots = type->element.runs.data();
    descriptor.elementSlotCount = type->element.runs.size();
    descriptor.hostWord = type;
    descriptor.flags = type->flags | (type->hasConcurrentTrace ? CLR_TYPE_CONCURRENT_TRACE : 0) |
                       (type->hasDoubles ? CLR_TYPE_DOUBLE_ELEMENTS : 0);
    descriptor.alignment = type->alignment;
    descriptor.alignedOffset = type->alignedOffset;
    descriptor.usedOffset = type->usedOffset;
    descriptor.trace = type->sideWord ? trace : nullptr;
    descriptor.release = type->hasRelease ? noteRelease : nullptr;
    descriptor.typeFreed = freeType;
    type->log = &log;
    log.unfreed++;
    type->real = ClrDefineType(&descriptor);
    EXPECT(type->real, "%s", ClrLastErrorMessage());
    return type;
}

// The library has a loop of its own for each of the simple kinds, so mixtures alone would miss them.
void addRuns(Layout &layout, LayoutDice dice, size_t runs, size_t longest, bool isSimple) {
    uint32_t simpleForm = dice.shape.among({CLR_SLOT_REFERENCE, CLR_SLOT_REFERENCE, CLR_SLOT_VALUE});
    Strength strength = dice.firmness.oneIn(6) ? Strength::Weak : Strength::Strong;
    for (size_t i = 0; i < runs; i++) {
        if (dice.shape.oneIn(3)) layout.addData(1 + dice.shape.below(2));
        size_t count = 1 + dice.shape.below(longest);
        isSimple ? layout.addRun(simpleForm, count, strength) : layout.addRandomRun(dice, count);
    }
}

} // namespace

Type *defineRandomType(Dice &dice, TypeLog &log) { return defineTypeOfShape(dice.word() | 1, dice, log); }

Type *defineTypeOfShape(uint64_t shape, Dice &firmness, TypeLog &log) {
    auto *type = new Type;
    Dice dice(type->shape = shape);
    LayoutDice both{dice, firmness};
    bool isArray = dice.oneIn(2), isSimple = dice.oneIn(2);
    type->fields.isRoomy = type->element.isRoomy = type->side.isRoomy = HAS_SHORT_WORDS && !dice.oneIn(3);
    type->fields.addData(isArray ? 2 : 1);
    if (!isArray || dice.oneIn(3))
        addRuns(type->fields, both, dice.below(4), dice.oneIn(20) ? 80 : 3, isSimple);
    if (!isSimple && dice.oneIn(4)) {
        type->sideWord = type->fields.roles.size();
        type->hasConcurrentTrace = dice.oneIn(2);
        type->fields.addData(1);
        if (dice.oneIn(2)) type->fields.addRandomRun(both, 1 + dice.below(2), Teller::Trace);
        type->side.addRandomRun(both, 1 + dice.below(4), Teller::Trace);
    }
    if (!isArray) {
        type->instanceSize = dice.oneIn(2) ? 0 : uint32_t(dice.skewed(300));
    } else if (dice.oneIn(4)) {
        type->hasDoubles = dice.oneIn(3);
        type->elementSize = type->hasDoubles ? 8 : dice.among({1, 1, 2, 3, 8, 20, 1000});
    } else {
        addRuns(type->element, both, dice.among({1, 1, 2}), dice.among({1, 1, 2}), isSimple);
        // In the padding behind the length, which only long words have, or in a word of its own.
        if (dice.oneIn(3))
            type->usedOffset =
                uint32_t(!HAS_SHORT_WORDS && dice.oneIn(2) ? LENGTH_END
                                                           : type->fields.bytes() + 4 * dice.below(WORD / 4));
        if (type->usedOffset >= type->fields.bytes()) type->fields.addData(1);
    }
    if (dice.oneIn(8))
        type->flags = !isArray && dice.oneIn(3) ? CLR_TYPE_CRITICAL_FINALIZABLE : CLR_TYPE_FINALIZABLE;
    type->hasRelease = dice.oneIn(6);
    if (dice.oneIn(8)) {
        type->alignment = dice.among({8, 16, 32, 64});
        type->alignedOffset = uint32_t(WORD * dice.below(type->fields.roles.size() + 1));
        if (type->hasDoubles) type->alignedOffset += (type->fields.bytes() - type->alignedOffset) % 8;
    }
    return define(type, log);
}

Type *defineNodeType(TypeLog &log, bool hasRelease) {
    auto *type = new Type;
    type->hasRelease = hasRelease;
    type->fields.addData(1);
    type->fields.addRun(CLR_SLOT_REFERENCE, 2);
    type->fields.addData(1);
    return define(type, log);
}

Type *defineVectorType(TypeLog &log) {
    auto *type = new Type;
    type->fields.addData(2);
    type->element.addRun(CLR_SLOT_REFERENCE, 1);
    return define(type, log);
}

Type *defineTableType(Pairing pairing, TypeLog &log) {
    auto *type = new Type;
    type->fields.addData(2);
    Strength keys = pairing == Pairing::Ephemerons ? Strength::WeakLong : Strength::Weak;
    type->element.addPairs({keys}, {Strength::Strong}, 1, pairing, false);
    return define(type, log);
}

Type stringType() {
    Type type;
    type.real = ClrStringType();
    // The length and the terminator.
    type.instanceSize = LENGTH_END + 2;
    type.elementSize = 2;
    return type;
}

Type blockType(bool isScanned) {
    Type type;
    type.isBlock = true;
    type.elementSize = 1;
    if (isScanned) type.element.addRun(CLR_SLOT_CONSERVATIVE, 1);
    return type;
}

} // namespace model

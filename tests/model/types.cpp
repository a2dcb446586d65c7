#include "types.hpp"

#include <algorithm>

namespace model {

thread_local bool isHostThread;

void Layout::addRun(uint32_t kind, size_t count) {
    bool isEphemeron = kind & CLR_SLOT_EPHEMERON;
    runs.push_back({bytes(), uint32_t(count), kind, isEphemeron ? 16u : 0, 0, 0, 0, isEphemeron ? 8 : 0, 0});
    Role role{isEphemeron ? Strength::Key : Strength::Strong, uint8_t(kind & 3), false, false, isEphemeron};
    for (size_t i = 0; i < count; i++) {
        roles.push_back(role);
        if (isEphemeron) roles.push_back({Strength::Dependent, role.form});
    }
}

void Layout::addRandomRun(Dice &dice, size_t count, bool isTraced) {
    Role role;
    role.strength = dice.oneIn(3) ? dice.among({Strength::Weak, Strength::Key}) : Strength::Strong;
    role.form = dice.among({CLR_SLOT_REFERENCE, CLR_SLOT_REFERENCE, CLR_SLOT_VALUE, CLR_SLOT_INTERIOR});
    role.isTagged = role.strength != Strength::Key && dice.oneIn(8);
    role.isTraced = isTraced;
    role.tombstone = role.strength == Strength::Strong ? 0 : dice.among({0, 16});
    role.partner = role.strength == Strength::Key ? dice.among({-1, 1}) : 0;

    std::vector<Role> unit{role};
    Role dependent{Strength::Dependent, role.form, false, isTraced};
    if (role.partner) unit.insert(role.partner < 0 ? unit.begin() : unit.end(), dependent);
    if (role.isTagged || dice.oneIn(6)) unit.emplace_back();

    ClrSlots run{};
    run.offset = bytes() + (role.partner < 0 ? 8 : 0);
    run.count = uint32_t(count);
    run.kind = role.form + (role.strength == Strength::Weak ? CLR_SLOT_WEAK : 0) +
               (role.partner ? CLR_SLOT_EPHEMERON : 0);
    run.stride = uint32_t(8 * unit.size());
    if (role.isTagged) run.tagOffset = 8, run.tagMask = TAG_MASK, run.tagBits = TAG_BITS;
    run.valueOffset = 8 * role.partner;
    run.tombstone = role.tombstone;
    (isTraced ? tracedRuns : runs).push_back(run);
    for (size_t i = 0; i < count; i++) roles.insert(roles.end(), unit.begin(), unit.end());
}

bool Type::hasSlots() const { return !fields.runs.empty() || !element.runs.empty() || sideWord; }

size_t Type::size(size_t length) const { return std::max<size_t>(24, (8 + extent(length) + 7) & ~size_t(7)); }

void Type::release() {
    isReleased = true;
    EXPECT_OK(ClrReleaseType(real));
}

namespace {

const Type &typeOf(ClrObject *object) { return *static_cast<Type *>(ClrTypeOf(object)->hostWord); }

void trace(ClrObject *object, ClrVisitor *visitor) {
    const Type &type = typeOf(object);
    EXPECT(isHostThread || type.hasConcurrentTrace, "a trace callback ran on a thread of the collector's");
    for (const ClrSlots &run : type.fields.tracedRuns) EXPECT_OK(ClrVisitSlots(visitor, object, &run));
    if (void *side = __atomic_load_n(reinterpret_cast<void **>(object) + type.sideWord, __ATOMIC_ACQUIRE))
        for (const ClrSlots &run : type.side.tracedRuns) EXPECT_OK(ClrVisitSlots(visitor, side, &run));
}

void noteRelease(ClrObject *object) {
    EXPECT(isHostThread, "a release callback ran on a thread of the collector's");
    typeOf(object).log->released.push_back(*ClrHostBitsOf(object));
}

void freeType(void *hostWord) {
    std::unique_ptr<Type> type(static_cast<Type *>(hostWord));
    EXPECT(type->isReleased && !type->instances, "a type with %zu instances was freed", type->instances);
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
    descriptor.flags = type->flags | (type->hasConcurrentTrace ? CLR_TYPE_CONCURRENT_TRACE : 0);
    descriptor.alignment = type->alignment;
    descriptor.alignedOffset = type->alignedOffset;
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
void addRuns(Layout &layout, Dice &dice, size_t runs, size_t longest, bool isSimple) {
    uint32_t simpleKind = dice.among({CLR_SLOT_REFERENCE, CLR_SLOT_REFERENCE, CLR_SLOT_VALUE});
    for (size_t i = 0; i < runs; i++) {
        if (dice.oneIn(3)) layout.addData(1 + dice.below(2));
        size_t count = 1 + dice.below(longest);
        isSimple ? layout.addRun(simpleKind, count) : layout.addRandomRun(dice, count);
    }
}

} // namespace

Type *defineRandomType(Dice &dice, TypeLog &log) {
    auto *type = new Type;
    bool isArray = dice.oneIn(2), isSimple = dice.oneIn(2);
    type->fields.addData(isArray ? 2 : 1);
    if (!isArray || dice.oneIn(3))
        addRuns(type->fields, dice, dice.below(4), dice.oneIn(20) ? 80 : 3, isSimple);
    if (!isSimple && dice.oneIn(4)) {
        type->sideWord = type->fields.roles.size();
        type->hasConcurrentTrace = dice.oneIn(2);
        type->fields.addData(1);
        if (dice.oneIn(2)) type->fields.addRandomRun(dice, 1 + dice.below(2), true);
        type->side.addRandomRun(dice, 1 + dice.below(4), true);
    }
    if (!isArray) {
        type->instanceSize = dice.oneIn(2) ? 0 : uint32_t(dice.skewed(300));
    } else if (dice.oneIn(4)) {
        type->elementSize = dice.among({1, 1, 2, 3, 8, 20, 1000});
    } else {
        addRuns(type->element, dice, dice.among({1, 1, 2}), dice.among({1, 1, 2}), isSimple);
    }
    if (dice.oneIn(8))
        type->flags = !isArray && dice.oneIn(3) ? CLR_TYPE_CRITICAL_FINALIZABLE : CLR_TYPE_FINALIZABLE;
    type->hasRelease = dice.oneIn(6);
    if (dice.oneIn(8)) {
        type->alignment = dice.among({16, 32, 64});
        type->alignedOffset = uint32_t(8 * dice.below(type->fields.roles.size() + 1));
    }
    return define(type, log);
}

Type *defineNodeType(TypeLog &log) {
    auto *type = new Type;
    type->fields.addData(1);
    type->fields.addRun(CLR_SLOT_REFERENCE, 2);
    type->fields.addData(1);
    return define(type, log);
}

Type *defineArrayType(uint32_t kind, TypeLog &log) {
    auto *type = new Type;
    type->fields.addData(2);
    type->element.addRun(kind, 1);
    return define(type, log);
}

Type stringType() {
    Type type;
    type.real = ClrStringType();
    // The length and the terminator.
    type.instanceSize = 14;
    type.elementSize = 2;
    return type;
}

} // namespace model

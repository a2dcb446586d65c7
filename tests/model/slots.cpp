#include "slots.hpp"

namespace model {

namespace {

size_t widthOf(Role role) { return role.words() + role.isTagged; }

ClrSlots describe(Role role, size_t firstWord, size_t count, size_t strideWords) {
    ClrSlots run{};
    run.offset = uint32_t(WORD * firstWord);
    run.count = uint32_t(count);
    run.stride = uint32_t(WORD * strideWords);
    run.kind = role.form + uint32_t(role.strength) + (role.hasTagTombstone ? CLR_SLOT_TAG_TOMBSTONE : 0) +
               (role.keepsSomeTags ? CLR_SLOT_KEEPS(KEPT_MASK, KEPT_BITS) : 0);
    if (role.isTagged)
        run.tagOffset = int32_t(WORD * role.words()), run.tagMask = TAG_MASK, run.tagBits = TAG_BITS;
    run.tombstone = role.tombstone;
    return run;
}

Role withRandomFirmness(Dice &dice, Role role, size_t weakOneIn) {
    bool isWeak = dice.oneIn(weakOneIn);
    role.strength = isWeak ? dice.among({Strength::Weak, Strength::WeakLong}) : Strength::Strong;
    role.tombstone = dice.among({0, 16});
    role.hasTagTombstone = role.isTagged && dice.oneIn(2);
    role.keepsSomeTags = role.isTagged && isWeak && dice.oneIn(2);
    return role;
}

} // namespace

bool Layout::fitsWideValues() const {
    auto isTight = [](Role role) { return role.form == CLR_SLOT_VALUE && !role.isRoomy; };
    return std::none_of(roles.begin(), roles.end(), isTight);
}

Role Layout::roleOf(uint32_t form) const {
    Role role{Strength::Strong, uint8_t(form)};
    role.isRoomy = isRoomy && form == CLR_SLOT_VALUE;
    return role;
}

Role Layout::randomShape(Dice &dice, Teller teller) const {
    Role role = roleOf(dice.among({CLR_SLOT_REFERENCE, CLR_SLOT_REFERENCE, CLR_SLOT_REFERENCE, CLR_SLOT_VALUE,
                                   CLR_SLOT_VALUE, CLR_SLOT_INTERIOR, CLR_SLOT_ELEMENTS}));
    role.isTagged = dice.oneIn(4);
    role.isTraced = teller == Teller::Trace;
    return role;
}

void Layout::repeat(const std::vector<Role> &unit, size_t count) {
    for (size_t i = 0; i < count; i++) roles.insert(roles.end(), unit.begin(), unit.end());
}

void Layout::addRun(uint32_t form, size_t count, Strength strength) {
    Role role = roleOf(form);
    role.strength = strength;
    runs.push_back(describe(role, roles.size(), count, role.isRoomy ? role.words() : 0));
    std::vector<Role> unit(role.words());
    unit[0] = role;
    repeat(unit, count);
}

void Layout::addPairs(Role key, Role value, size_t count, Pairing pairing, bool isKeyLast, size_t gap) {
    std::vector<Role> unit(widthOf(key) + widthOf(value) + gap);
    size_t keyAt = isKeyLast ? widthOf(value) : 0, valueAt = isKeyLast ? 0 : widthOf(key);
    if (pairing != Pairing::Apart) {
        key.isKey = true;
        key.partner = int8_t(valueAt - keyAt);
        value.partner = int8_t(-key.partner);
    }
    ClrSlots keys = describe(key, roles.size() + keyAt, count, unit.size());
    if (pairing == Pairing::Entries) keys.kind += CLR_SLOT_KEY;
    if (pairing == Pairing::Ephemerons) {
        keys.kind += CLR_SLOT_EPHEMERON - CLR_SLOT_WEAK_LONG;
        keys.valueOffset = int64_t(WORD) * key.partner;
    }
    std::vector<ClrSlots> &list = key.isTraced ? tracedRuns : runs;
    list.push_back(keys);
    if (pairing != Pairing::Ephemerons)
        list.push_back(describe(value, roles.size() + valueAt, count, unit.size()));
    unit[keyAt] = key;
    unit[valueAt] = value;
    repeat(unit, count);
}

void Layout::addRandomRun(LayoutDice dice, size_t count, Teller teller) {
    Role role = randomShape(dice.shape, teller);
    size_t gap = dice.shape.oneIn(6);
    if (!dice.shape.oneIn(3)) {
        std::vector<Role> unit(widthOf(role) + gap);
        unit[0] = withRandomFirmness(dice.firmness, role, 3);
        (role.isTraced ? tracedRuns : runs).push_back(describe(unit[0], roles.size(), count, unit.size()));
        return repeat(unit, count);
    }
    bool areAlike = teller == Teller::Range || dice.shape.oneIn(2), isKeyLast = dice.shape.oneIn(2);
    Role value = areAlike ? role : randomShape(dice.shape, teller);
    Role key = withRandomFirmness(dice.firmness, role, 2);
    if (teller == Teller::Range || (areAlike && dice.firmness.oneIn(3))) {
        key.keepsSomeTags = false;
        value = key;
        key.strength = Strength::WeakLong;
        value.strength = Strength::Strong;
        return addPairs(key, value, count, Pairing::Ephemerons, isKeyLast, gap);
    }
    value = withRandomFirmness(dice.firmness, value, 2);
    addPairs(key, value, count, dice.firmness.oneIn(6) ? Pairing::Apart : Pairing::Entries, isKeyLast, gap);
}

void visitRuns(ClrVisitor *visitor, void *base, const std::vector<ClrSlots> &runs) {
    for (size_t i = 0; i < runs.size(); i += runs[i].kind & CLR_SLOT_KEY ? 2 : 1)
        EXPECT_OK(ClrVisitSlots(visitor, base, &runs[i]));
}

} // namespace model

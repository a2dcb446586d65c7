// The operations that build and change the graph of objects.
#include <algorithm>
#include <numeric>
#include <string>

#include "machine.hpp"

namespace model {

size_t Machine::randomLength(Dice &dice, const Type &type, bool mayBeBig) {
    if (!type.elementSize) return 0;
    size_t bulk = world->settings.bulk, bytes = dice.skewed(400);
    if (mayBeBig && world->objectBytes < (400 << 10) + 500 * bulk && dice.oneIn(25)) {
        // Around the sizes at which placement or accounting changes, or anywhere.
        size_t edge = dice.among<size_t>(
            {2048, 8 * MANY_DOUBLES, 8 << 10, 16 << 10, 32 << 10, 64 << 10, 85000, 128 << 10});
        bytes = dice.oneIn(2) ? edge - 64 + dice.below(80) : dice.skewed(100000 + 100 * bulk);
    }
    return bytes / type.elementSize;
}

bool Machine::mayGrow(const Object &object) const {
    return !world->isCostly() && object.size() + world->objectBytes < (6 << 20) + 500 * world->settings.bulk;
}

Object *Machine::allocateAny(Dice &dice, bool mayBeBig) {
    Type *chosen = dice.oneIn(4) ? dice.among({node, vector, dice.in(tables), &string}) : dice.in(types);
    Type &type = world->settings.hasWideValues() && !chosen->fitsWideValues() ? *vector : *chosen;
    Object *object = world->settings.allowsBlocks() && dice.oneIn(2)
                         ? newBlock(dice, mayBeBig)
                         : world->allocate(dice, type, randomLength(dice, type, mayBeBig));
    for (size_t count = dice.below(4); object && count; count--) {
        Place place = world->pickPlace(dice, object);
        world->store(dice, place, world->pick(dice), false);
    }
    return object;
}

void Machine::keep(Dice &dice, Object *object) {
    Place place = dice.oneIn(3) ? world->pickRootPlace(dice) : world->pickPlace(dice, world->pick(dice));
    world->store(dice, place, object);
}

void Machine::allocate(Dice &dice) { keep(dice, allocateAny(dice, true)); }

// A spine of nodes, each with some other object, so that all of it stays reachable.
void Machine::grow(Dice &dice) {
    size_t bulk = world->settings.bulk;
    if (world->objects.size() > 3 * bulk + 200) return;
    Place spine = world->local(0);
    Object *&newest = spine.holder->targets[0];
    world->store(dice, spine, nullptr);
    for (size_t count = dice.below(bulk / 2); count && !world->isCostly(); count--) {
        Object *link = world->allocate(dice, *node, 0);
        if (!link) break;
        world->store(dice, {link, 1}, newest, false);
        world->store(dice, spine, link);
        Object *leaf = allocateAny(dice, dice.oneIn(50));
        if (!leaf) break;
        world->store(dice, {link, 2}, leaf);
    }
    dice.oneIn(2) ? addHandle(CLR_HANDLE_STRONG, newest, nullptr) : keep(dice, newest);
}

// Each key is reached only as the dependent of the one before, through a table in random order or a handle.
void Machine::chainEphemerons(Dice &dice) {
    std::vector<size_t> order(1 + dice.skewed(std::min<size_t>(world->settings.bulk, 5000)));
    std::iota(order.begin(), order.end(), 0);
    for (size_t i = 1; i < order.size(); i++) std::swap(order[i], order[dice.below(i + 1)]);
    Object *entries = world->allocate(dice, *dice.in(tables), order.size()), *dependent = nullptr;
    if (!entries) return;
    world->store(dice, world->local(3), entries);
    for (size_t entry : order) {
        Object *key = world->allocate(dice, *node, 0);
        if (!key) return;
        if (dice.oneIn(4) && world->handles.size() < 100) {
            addHandle(CLR_HANDLE_DEPENDENT, key, dependent);
        } else {
            world->store(dice, {entries, 2 + 2 * entry}, key);
            world->store(dice, {entries, 3 + 2 * entry}, dependent);
        }
        world->store(dice, world->local(6), dependent = key);
    }
}

// Garbage with no shadow, which makes allocation start collections.
void Machine::churn(Dice &dice) {
    size_t longest = dice.among({4, 4, 30, 300});
    for (size_t count = dice.skewed(world->settings.churn * 4 / longest); count && !world->isCostly();
         count--) {
        size_t length = dice.below(longest);
        if (!world->accept(ClrNewArray(world->thread(), vector->real, int32_t(length)), *vector, length))
            return;
    }
}

// Enough of them to make the library's notes of young objects with a release callback grow and shrink.
void Machine::churnReleased(Dice &dice) {
    Type &type = *world->countedNode;
    for (size_t count = dice.skewed(world->settings.churn); count && !world->isCostly(); count--) {
        if (!world->accept(ClrNewObject(world->thread(), type.real), type, 0)) return;
        type.unreleased++;
    }
}

// Fills a small heap with wide arrays of objects, which leaves a collection no room for copies or for its
// stack.
void Machine::fillUp(Dice &dice) {
    const Settings &settings = world->settings;
    if (!settings.hardLimit || settings.hardLimit > 3 << 20 || settings.isStressed) return;
    Place chain = world->local(0);
    world->store(dice, chain, nullptr);
    for (bool hasRoom = true; hasRoom && !world->isCostly();) {
        size_t width = 1 + dice.below(8000), longestLeaf = dice.among({2, 50});
        Object *fan = world->allocate(dice, *vector, width);
        if (!fan) break;
        world->store(dice, {fan, 2}, chain.holder->targets[0]);
        world->store(dice, chain, fan);
        for (size_t i = 1; i < width && hasRoom && !world->isCostly(); i++) {
            Object *leaf = world->allocate(dice, *vector, 1 + dice.below(longestLeaf));
            hasRoom = leaf;
            if (leaf) world->store(dice, {leaf, 2}, world->pick(dice));
            world->store(dice, {fan, 2 + i}, leaf);
        }
    }
    if (!dice.oneIn(4)) world->shed();
}

// A substring, two strings joined, or a string from UTF-8.
void Machine::cutString(Dice &dice) {
    auto isFit = [&](const Object &it) { return it.type == &string && it.length > 1 && it.length < 100000; };
    auto unitsOf = [](ClrObject *real) {
        return std::u16string(ClrChars(real), ClrChars(real) + ClrLength(real));
    };
    Object *first = world->pickWhere(dice, isFit), *second = world->pickWhere(dice, isFit);
    std::u16string expected;
    ClrObject *real;
    if (first && second && dice.oneIn(2)) {
        expected = unitsOf(first->real()) + unitsOf(second->real());
        world->arguments = {first, second};
        real = ClrConcatStrings(world->thread(), first->real(), second->real());
    } else if (first) {
        size_t start = 1 + dice.below(first->length - 1), length = 1 + dice.below(first->length - start);
        expected = unitsOf(first->real()).substr(start, length);
        world->arguments = {first};
        real = ClrSubstring(world->thread(), first->real(), int32_t(start), int32_t(length));
    } else {
        std::string text;
        for (size_t count = 1 + dice.skewed(100); count; count--) text += "a\u00E9", expected += u"a\u00E9";
        real = ClrStringFromUtf8(world->thread(), text.data(), text.size());
        std::string back(text.size(), '\0');
        if (real) EXPECT_EQUAL(ClrStringToUtf8(real, back.data(), back.size() + 1), text.size());
        EXPECT(!real || back == text, "a string changed on its way back to UTF-8");
    }
    if (!world->accept(real, string, expected.size())) return;
    EXPECT(unitsOf(real) == expected && !ClrChars(real)[expected.size()], "a string has the wrong text");
    keep(dice, world->adopt(real, string, expected.size()));
}

void Machine::store(Dice &dice) {
    Place place = world->pickPlace(dice, world->pick(dice));
    world->store(dice, place, dice.oneIn(4) ? nullptr : world->pick(dice));
}

void Machine::storeRoot(Dice &dice) {
    Place place = world->pickRootPlace(dice);
    world->store(dice, place, dice.oneIn(3) ? nullptr : world->pick(dice));
}

// Exchanges references, which keeps the graph as big as it is and hides objects from a concurrent marker.
void Machine::moveReferences(Dice &dice) {
    if (world->objects.empty()) return;
    for (size_t count = 1 + dice.skewed(std::min<size_t>(world->settings.bulk, 2000)); count; count--) {
        Place from = world->pickPlace(dice, dice.in(world->objects).get());
        Place to = world->pickPlace(dice, dice.in(world->objects).get());
        if (!from.holder || !to.holder) continue;
        Object *displaced = to.holder->targets[to.index];
        world->store(dice, to, from.holder->targets[from.index]);
        world->store(dice, from, displaced);
    }
}

// As a table turns weak or strong. The new type takes the place of another, so that it gets more instances.
void Machine::changeType(Dice &dice) {
    Object *object =
        world->pickWhere(dice, [](const Object &it) { return it.type->shape && it.type->hasSlots(); });
    if (!object) return;
    uint64_t shape = object->type->shape;
    auto isKin = [&](const Type *type) { return type != object->type && type->shape == shape; };
    Type **kin = std::find_if(types.begin(), types.end(), isKin);
    if (kin == types.end() || dice.oneIn(8)) {
        kin = &dice.in(types);
        (*kin)->release();
        *kin = defineTypeOfShape(shape, dice, log);
    }
    EXPECT_OK(ClrChangeType(world->thread(), object->real(), (*kin)->real));
    object->type->instances--;
    object->type = *kin;
    object->type->instances++;
    object->words[0] = reinterpret_cast<uintptr_t>(object->type->real);
    totals.seen[TYPE_CHANGED_IN_CYCLE] += world->thread()->writeWatch != nullptr;
}

} // namespace model

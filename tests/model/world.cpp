// Setting a heap up, its roots, and stores.
#include "world.hpp"

#include <algorithm>

namespace model {

namespace {

// What a slot of that form adds to the address of its target.
uint64_t offsetInto(Dice &dice, const Object &target, uint32_t form) {
    if (form == CLR_SLOT_REFERENCE) return 0;
    if (form == CLR_SLOT_ELEMENTS) return target.type->isBlock ? 0 : sizeof(ClrArrayHead);
    size_t extent = target.type->extent(target.length);
    uint64_t tag = form == CLR_SLOT_CONSERVATIVE && dice.oneIn(4) ? dice.word() << 48 : 0;
    return tag + (!extent || dice.oneIn(4) ? extent : dice.below(extent));
}

} // namespace

World::World(Settings chosen, Word *variables, TypeLog &log, Totals &totals)
    : settings(std::move(chosen)), heap(settings.createHeap()), totals(totals),
      countedNode(defineNodeType(log, true)), foreignAddress(reinterpret_cast<uintptr_t>(ClrEmptyString())),
      log(log) {
    firstMutator.thread = ClrAttachThread(heap);
    EXPECT(thread(), "%s", ClrLastErrorMessage());
    auto announce = [](void *context) { static_cast<World *>(context)->finalizersAnnounced = true; };
    ClrHooks hooks{};
    hooks.size = sizeof hooks;
    hooks.context = this;
    hooks.scanRoots = scanRoots;
    hooks.sweepWeakTables = sweep;
    hooks.finalizersReady = announce;
    hooks.sampled = [](void *, const ClrSample *sample) {
        EXPECT(sample->thread == ClrRunningThread() && sample->bytes >= int64_t(SMALLEST_OBJECT) &&
                   sample->weight >= 1,
               "a sample of %" PRId64 " bytes has the weight %f", sample->bytes, sample->weight);
    };
    EXPECT_OK(ClrSetHooks(thread(), &hooks));
    addLocals(firstActor, variables);
}

World::~World() {
    EXPECT(ClrAttachThread(heap) == thread(), "attaching again gave another record");
    dismissActors();
    std::vector<uintptr_t> owed;
    for (auto &object : objects) {
        if (object->expectsRelease) owed.push_back(object->address);
        object->type->instances--;
    }
    EXPECT_OK(ClrDestroyHeap(heap));
    countedNode->release();
    expectReleased(std::move(owed));
}

void World::dismissActors() {
    for (auto &helper : helpers) helper.reset();
    for (auto &fiber : fibers) fiber.reset();
}

void World::shed() {
    for (size_t i = roots.size(); i--;)
        if (!roots[i]->actor) removeRoots(*roots[i]);
    Dice dice(0);
    for (size_t i = 0; i < LOCAL_COUNT; i++) store(dice, local(i), nullptr);
    for (; !handles.empty(); handles.pop_back()) EXPECT_OK(ClrFreeHandle(thread(), handles.back().real));
    comparedBytes = 0;
}

void World::empty() {
    dismissActors();
    shed();
    EXPECT_OK(ClrAddMemoryPressure(thread(), -pressure));
    pressure = 0;
    queueAllFinalizers();
    drainFinalizers();
    EXPECT_OK(ClrCollect(thread(), 2, CLR_COLLECT_AGGRESSIVE));
    settle(true);
    EXPECT_EQUAL(objects.size(), 0);
    EXPECT_EQUAL(countedNode->unreleased, 0);
    EXPECT_EQUAL(ClrGetTotalMemory(thread(), false), 0);
    objects.shrink_to_fit();
}

void World::addLocals(Actor &owner, Word *variables) {
    Layout slots(settings.hasWideValues());
    for (size_t i = 0; i < LOCAL_COUNT; i++) {
        Word *variable = variables + i * WIDE_WORDS;
        std::fill_n(variable, WIDE_WORDS, 0);
        bool isScanned = settings.stacksKeep() && i >= 3;
        uint32_t kind = isScanned ? CLR_SLOT_CONSERVATIVE : uint32_t(i % 3);
        slots.addRun(kind, 1);
        slots.addData((i + 1) * WIDE_WORDS - slots.roles.size());
        if (kind == CLR_SLOT_REFERENCE) ClrPushRoot(thread(), variable);
        if (kind == CLR_SLOT_VALUE) ClrPushValueRoot(thread(), variable);
        if (kind == CLR_SLOT_INTERIOR) ClrPushInteriorRoot(thread(), variable);
    }
    owner.locals = roots.emplace_back(new Roots(Roots::Kind::Locals, slots, variables)).get();
    owner.locals->actor = &owner;
}

void World::addRoots(Dice &dice) {
    if (dice.oneIn(6)) return void(addOpenRoots(dice));
    auto kind = dice.among({Roots::Kind::Range, Roots::Kind::Range, Roots::Kind::Stack, Roots::Kind::Hook});
    size_t count = 1 + dice.skewed(40);
    Layout slots(settings.hasWideValues());
    if (kind == Roots::Kind::Stack || (kind == Roots::Kind::Range && dice.oneIn(2))) {
        slots.addRun(uint32_t(dice.below(CLR_SLOT_CONSERVATIVE + 1)), count);
    } else {
        slots.addRandomRun({dice, dice}, count,
                           kind == Roots::Kind::Range ? Teller::Range : Teller::Descriptor);
    }
    Roots &block = *roots.emplace_back(new Roots(kind, slots));
    ClrRootRange range{sizeof range, block.at(0), slots.runs[0], nullptr};
    if (kind == Roots::Kind::Stack) range.top = &block.top;
    if (kind == Roots::Kind::Range && range.slots.kind == CLR_SLOT_REFERENCE && !range.slots.stride) {
        EXPECT_OK(ClrAddRoots(thread(), block.at(0), count));
    } else if (kind != Roots::Kind::Hook) {
        EXPECT_OK(ClrAddRootRange(thread(), &range));
    }
}

Roots &World::addOpenRoots(Dice &dice) {
    Layout slots(settings.hasWideValues());
    slots.addRun(dice.among({CLR_SLOT_REFERENCE, CLR_SLOT_VALUE, CLR_SLOT_INTERIOR, CLR_SLOT_ELEMENTS}),
                 1 + dice.below(3));
    Roots &block = *roots.emplace_back(new Roots(Roots::Kind::Open, slots));
    ClrRootRange range{sizeof range, block.at(0), slots.runs[0], nullptr};
    range.slots.kind += CLR_SLOT_OPEN;
    EXPECT_OK(ClrAddRootRange(thread(), &range));
    return block;
}

void World::leaveOpenRoot(Object *object) {
    if (!object) return;
    object->openRoots--;
    if (!settings.has(CLR_HEAP_NO_BARRIERS)) ClrObjectBarrier(thread(), object->real());
}

void World::removeRoots(Roots &block) {
    if (block.kind == Roots::Kind::Open)
        for (Object *target : block.targets) leaveOpenRoot(target);
    if (block.kind != Roots::Kind::Locals && block.kind != Roots::Kind::Hook)
        EXPECT_OK(ClrRemoveRoots(thread(), block.at(0)));
    roots.erase(std::find_if(roots.begin(), roots.end(), [&](auto &other) { return other.get() == &block; }));
}

void World::scanRoots(void *context, ClrVisitor *visitor) {
    EXPECT(isHostThread, "a hook ran on a thread of the collector's");
    for (auto &block : static_cast<World *>(context)->roots)
        if (block->kind == Roots::Kind::Hook) visitRuns(visitor, block->at(0), block->layout.fields.runs);
}

Object *World::pick(Dice &dice) {
    if (objects.empty()) return nullptr;
    if (dice.oneIn(3)) return dice.in(objects).get();
    Object *found = nullptr;
    if (dice.oneIn(2)) {
        Object *from = dice.in(roots).get();
        for (size_t steps = 1 + dice.below(8); steps && !from->targets.empty(); steps--)
            if (Object *next = dice.in(from->targets)) from = found = next;
    }
    return found ? found : objects.rbegin()[dice.skewed(std::min<size_t>(objects.size() - 1, 30))].get();
}

Place World::pickPlace(Dice &dice, Object *holder) {
    for (int tries = 0; holder && !holder->isGivenUp && !holder->targets.empty() && tries < 6; tries++) {
        size_t index = dice.below(holder->targets.size());
        if (holder->role(index).strength != Strength::None) return {holder, index};
    }
    return {};
}

Place World::pickRootPlace(Dice &dice) {
    Roots *block = dice.in(roots).get();
    Place place = pickPlace(dice, block);
    place.roots = block;
    return place.holder && place.index < block->depth() && !isOfOtherThread(*block)
               ? place
               : local(dice.below(LOCAL_COUNT));
}

void World::store(Dice &dice, Place place, Object *target, bool needsBarrier) {
    if (!place.holder) return;
    totals.operations++;
    Object &holder = *place.holder;
    Role role = holder.role(place.index);
    if (role.form == CLR_SLOT_ELEMENTS && target && !target->type->isArray() && !target->type->isBlock)
        target = nullptr;
    // A number that looks like an address must be neither followed nor changed.
    uint64_t lookalike = objects.empty() ? 0 : dice.in(objects)->address, word = 0;
    bool isValue = role.form == CLR_SLOT_VALUE || (role.form == CLR_SLOT_CONSERVATIVE && dice.oneIn(2));
    bool isEmptied = role.partner && !target && dice.oneIn(3);
    bool isTagOff = role.isTagged && !target && (isEmptied ? role.hasTagTombstone : dice.oneIn(2));
    if (target) {
        word = isValue ? settings.decoration(dice, true) : offsetInto(dice, *target, role.form);
    } else if (isTagOff) {
        word = lookalike;
    } else if (isEmptied) {
        word = role.tombstone;
    } else if (role.form == CLR_SLOT_VALUE && dice.oneIn(2)) {
        word = settings.decoration(dice, false);
        if (!settings.isReference(word)) word += lookalike;
    } else if (dice.oneIn(4)) {
        word = foreignAddress + (isValue ? settings.decoration(dice, true) : 0);
    }
    if (place.roots && place.roots->kind == Roots::Kind::Open) {
        leaveOpenRoot(holder.targets[place.index]);
        if (target) target->openRoots++;
    }
    holder.words[place.index] = Word(word);
    holder.targets[place.index] = target;
    bool isWide = holder.isWide(place.index);
    if (isWide) holder.words[place.index + 1] = Word(word >> 32);
    word += target ? target->address : 0;

    if (role.isTagged) {
        Word tag = (Word(dice.word()) & ~Word(TAG_MASK)) | (isTagOff ? dice.among({0, 1, 0x41}) : TAG_BITS);
        if (isTagOff && isEmptied) tag = tag << 8 | role.tombstone;
        *holder.at(place.index + role.words()) = holder.words[place.index + role.words()] = tag;
    }
    totals.seen[OPEN_STORE_IN_CYCLE] += holder.openRoots && thread()->writeWatch;
    Word *slot = holder.at(place.index);
    auto storePlainly = [&] { memcpy(slot, &word, isWide ? sizeof word : WORD); };
    if (!needsBarrier || holder.openRoots || settings.has(CLR_HEAP_NO_BARRIERS)) {
        storePlainly();
    } else if (place.roots) {
        storePlainly();
        Actor *owner = place.roots->actor;
        if (owner && owner != actor) EXPECT_OK(ClrFiberBarrier(thread(), owner->fiber));
    } else if (role.isTraced || (holder.bodyWords < 100 && dice.oneIn(16))) {
        storePlainly();
        ClrObjectBarrier(thread(), holder.real());
    } else if (isWide) {
        ClrStore64(thread(), slot, word);
    } else if (dice.oneIn(16)) {
        auto *before = reinterpret_cast<ClrObject *>(*slot);
        EXPECT(ClrCompareExchange(thread(), slot, reinterpret_cast<ClrObject *>(Word(word)), before) ==
                   before,
               "a slot changed while its thread was running");
    } else {
        ClrStoreWord(thread(), slot, Word(word));
    }
}

} // namespace model

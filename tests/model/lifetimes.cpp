// The operations on roots, handles, pins and finalizers.
#include "machine.hpp"

namespace model {

namespace {

constexpr uint8_t PINS_FOR_LIFE = 4;

ClrObject *realOf(const Object *object) { return object ? object->real() : nullptr; }

// The tables of handles and registrations count against a limit.
void expectNoRoom(const World &world) {
    EXPECT(world.isLimited() && ClrLastError() == CLR_OUT_OF_MEMORY, "%s", ClrLastErrorMessage());
}

} // namespace

void Machine::changeRoots(Dice &dice) {
    Roots &block = *dice.in(world->roots);
    if (block.actor || dice.oneIn(3)) return world->addRoots(dice);
    world->removeRoots(block);
}

// What is popped stays in memory, where the collector must leave it alone.
void Machine::moveTop(Dice &dice) {
    Roots &block = *dice.in(world->roots);
    if (block.kind != Roots::Kind::Stack) return;
    size_t width = block.role(0).words();
    size_t before = block.depth(), after = width * dice.below(block.bodyWords / width + 1);
    for (size_t i = after; i < before; i++) block.forget(i);
    for (size_t i = before; i < after; i += width) world->store(dice, {&block, i, &block}, world->pick(dice));
    block.top = block.at(0) + after;
}

void Machine::addHandle(uint32_t kind, Object *target, Object *dependent) {
    ClrHandle *real = ClrCreateHandle(world->thread(), realOf(target), kind);
    if (!real) return expectNoRoom(*world);
    if (kind != CLR_HANDLE_DEPENDENT || !target) dependent = nullptr;
    if (dependent) EXPECT_OK(ClrSetHandleDependent(world->thread(), real, dependent->real()));
    world->handles.push_back({real, kind, target, dependent});
}

void Machine::createHandle(Dice &dice) {
    uint32_t kind = dice.among(
        {CLR_HANDLE_WEAK, CLR_HANDLE_WEAK_LONG, CLR_HANDLE_STRONG, CLR_HANDLE_PINNED, CLR_HANDLE_DEPENDENT});
    Object *target = dice.oneIn(10) ? nullptr : world->pick(dice);
    addHandle(kind, target, world->pick(dice));
}

void Machine::changeHandle(Dice &dice) {
    if (world->handles.empty()) return;
    Handle &handle = dice.in(world->handles);
    Object *object = dice.oneIn(10) ? nullptr : world->pick(dice);
    if (handle.kind == CLR_HANDLE_DEPENDENT && handle.target && (!object || dice.oneIn(2))) {
        EXPECT_OK(ClrSetHandleDependent(world->thread(), handle.real, realOf(handle.dependent = object)));
    } else {
        EXPECT_OK(ClrSetHandleTarget(world->thread(), handle.real, realOf(object)));
        handle.target = object;
    }
    ClrClearLastError();
    EXPECT(ClrGetHandleTarget(world->thread(), handle.real) == realOf(handle.target),
           "a handle has the wrong target");
    expectLastError(CLR_OK);
}

// Like a coroutine: it fills the target of an open root with objects that nothing else holds, and may then
// switch.
void Machine::runCoroutine(Dice &dice) {
    auto &roots = world->roots;
    auto hasSlots = [](const Object &object) { return !object.targets.empty(); };
    auto found =
        std::find_if(roots.begin(), roots.end(), [](auto &it) { return it->kind == Roots::Kind::Open; });
    Roots *block = found == roots.end() ? &world->addOpenRoots(dice) : found->get();
    Place open{block, 0, block};
    if (!block->targets[0]) world->store(dice, open, world->pickWhere(dice, hasSlots));
    for (size_t count = dice.below(4); count; count--) {
        Place from = world->pickPlace(dice, world->pick(dice));
        Object *moved = from.holder ? from.holder->targets[from.index] : nullptr;
        world->store(dice, from, nullptr);
        Object *item = moved ? moved : allocateAny(dice, false);
        world->store(dice, world->pickPlace(dice, block->targets[0]), item);
    }
    if (dice.oneIn(2)) return;
    Object *suspended = block->targets[0];
    world->store(dice, open, world->pickWhere(dice, hasSlots));
    keep(dice, suspended);
}

void Machine::freeHandle(Dice &dice) {
    if (world->handles.empty()) return;
    std::swap(dice.in(world->handles), world->handles.back());
    bool isNative = dice.oneIn(8);
    if (isNative) EXPECT_OK(ClrEnterNative(world->thread()));
    ClrHandle *real = world->handles.back().real;
    EXPECT_OK(dice.oneIn(2) ? ClrFreeHandle(world->thread(), real) : ClrFreeHandleIn(world->heap, real));
    if (isNative) EXPECT_OK(ClrLeaveNative(world->thread()));
    world->handles.pop_back();
}

void Machine::pin(Dice &dice) {
    Object *object = world->pick(dice);
    if (!object) return;
    for (size_t count = dice.among({1, 1, 2, 3, 5}); count; count--) {
        EXPECT_OK(ClrPinObject(world->thread(), object->real()));
        object->pins += object->pins < PINS_FOR_LIFE;
    }
}

void Machine::unpin(Dice &dice) {
    auto &objects = world->objects;
    auto pinned = std::find_if(objects.begin() + dice.below(objects.size() / 2 + 1), objects.end(),
                               [](auto &object) { return object->pins; });
    Object *object = pinned == objects.end() ? world->pick(dice) : pinned->get();
    for (size_t count = 1 + dice.below(4); object && count; count--) {
        EXPECT_EQUAL(ClrUnpinObject(world->thread(), object->real()),
                     object->pins ? CLR_OK : CLR_INVALID_OPERATION);
        if (!object->pins) return expectLastError(CLR_INVALID_OPERATION);
        object->pins -= object->pins < PINS_FOR_LIFE;
        object->wasUnpinned = true;
    }
}

void Machine::hash(Dice &dice) {
    Object *object = world->pick(dice);
    if (!object) return;
    int32_t hash = ClrGetIdentityHash(world->thread(), object->real());
    EXPECT(hash > 0 && hash < 1 << 26 && (!object->hash || hash == object->hash), "the hash is %d", hash);
    object->hash = hash;
}

void Machine::registerFinalizer(Dice &dice) {
    Object *object = world->pick(dice);
    if (!object) return;
    if (ClrRegisterForFinalize(world->thread(), object->real(), object) != CLR_OK)
        return expectNoRoom(*world);
    object->owedFinalizations++;
    object->isSuppressed = false;
}

void Machine::suppressFinalizer(Dice &dice) {
    Object *object = world->pick(dice);
    // A collection may or may not have used a suppression up, so the effect of a second one is not known.
    if (!object || !object->owedFinalizations || object->isSuppressed) return;
    EXPECT_OK(ClrSuppressFinalize(world->thread(), object->real()));
    object->owedFinalizations--;
    object->isSuppressed = true;
    object->mustBeQueued = false;
    world->queueHidesObjects |= object->mayBeQueued;
}

void Machine::finalize(Dice &dice) {
    if (dice.oneIn(30)) return world->queueAllFinalizers();
    if (dice.oneIn(2)) return world->drainFinalizers();
    if (Object *resurrected = world->nextFinalizable()) keep(dice, resurrected);
}

} // namespace model

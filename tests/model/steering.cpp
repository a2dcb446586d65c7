// The operations that ask for collections, hold them off, and read the counters.
#include <algorithm>
#include <utility>

#include "machine.hpp"

namespace model {

namespace {

// Returns whether just the reachable objects are left.
bool collectAndCount(World &world, int32_t generation, uint32_t mode) {
    ClrThread *thread = world.thread();
    int64_t before[3];
    for (int32_t i = 0; i < 3; i++) before[i] = ClrCollectionCount(thread, i);
    EXPECT_EQUAL(ClrCollect(thread, generation, mode), world.isDeferred ? CLR_INVALID_OPERATION : CLR_OK);
    for (int32_t i = 0; i <= generation; i++)
        EXPECT_EQUAL(ClrCollectionCount(thread, i), before[i] + !world.isDeferred);
    return world.settle(generation == 2);
}

} // namespace

void Machine::collect(Dice &dice) {
    if (!world->isDeferred && dice.oneIn(10)) {
        EXPECT_OK(ClrCollect(world->thread(), int32_t(dice.below(3)), CLR_COLLECT_OPTIMIZED));
        world->settle();
    } else {
        collectAndCount(*world, int32_t(dice.below(2)), CLR_COLLECT_BLOCKING);
    }
}

void Machine::collectFully(Dice &dice) {
    if (dice.oneIn(2)) world->drainFinalizers();
    bool knowsRoots = world->settings.has(CLR_HEAP_EXACT_ROOTS) && !world->queueHidesObjects;
    uint32_t mode = dice.among({CLR_COLLECT_BLOCKING, CLR_COLLECT_COMPACTING, CLR_COLLECT_AGGRESSIVE});
    bool isExact = collectAndCount(*world, 2, mode);
    EXPECT(isExact == (knowsRoots && !world->isDeferred),
           "a blocking collection was reported as another kind");
    if (!isExact) return;
    EXPECT_EQUAL(ClrGetTotalMemory(world->thread(), false), world->objectBytes);
    EXPECT_EQUAL(world->countedNode->unreleased, 0);
}

void Machine::startCycle(Dice &) {
    if (world->isDeferred) return;
    EXPECT_OK(ClrCollect(world->thread(), 2, CLR_COLLECT_BACKGROUND));
    world->settle();
}

void Machine::idle(Dice &dice) {
    if (world->isDeferred) return;
    EXPECT(ClrCollectIdle(world->thread(), int64_t(dice.skewed(2000000))) >= 0, "%s", ClrLastErrorMessage());
    world->settle();
}

void Machine::readCounters(Dice &) {
    ClrThread *thread = world->thread();
    EXPECT(ClrGetTotalAllocatedBytes(thread, false) <= world->allocatedBytes, "the rough total runs ahead");
    EXPECT_EQUAL(ClrGetTotalAllocatedBytes(thread, true), world->allocatedBytes);
    EXPECT_EQUAL(ClrCollectionCount(thread, 0), world->collections);
    int64_t total = ClrGetTotalMemory(thread, false);
    EXPECT(total >= int64_t(world->objectBytes), "the total memory is %" PRId64 ", with %zu in objects",
           total, world->objectBytes);
}

void Machine::defer(Dice &dice) {
    bool wasDeferred = std::exchange(world->isDeferred, true);
    EXPECT_OK(ClrDeferCollections(world->thread()));
    runNested(dice);
    EXPECT_OK(ClrAllowCollections(world->thread()));
    world->isDeferred = wasDeferred;
}

// Uses a region to its last bytes, and then perhaps goes on inside it.
void Machine::noGcRegion(Dice &dice) {
    if (world->isDeferred || world->isInNoGcRegion) return;
    ClrThread *thread = world->thread();
    size_t total = 1 + dice.skewed(2 << 20), length = dice.skewed(1000);
    ClrStatus status = ClrStartNoGcRegion(thread, int64_t(total), CLR_ANY_LOH_SIZE, dice.oneIn(2));
    world->settle();
    if (status == CLR_OUT_OF_MEMORY && world->isLimited()) return;
    EXPECT_OK(status);

    int64_t collections = world->collections;
    for (size_t count = std::min(total / vector->size(length), world->settings.churn); count; count--)
        EXPECT(world->accept(ClrNewArray(thread, vector->real, int32_t(length)), *vector, length),
               "a no-GC region had less room than it promised");
    EXPECT_EQUAL(world->collections, collections);
    if (dice.oneIn(2)) {
        EXPECT_OK(ClrEndNoGcRegion(thread));
        return;
    }
    world->isInNoGcRegion = true;
    runNested(dice);
    world->isInNoGcRegion = false;
    status = ClrEndNoGcRegion(thread);
    if (world->collections != collections) EXPECT_EQUAL(status, CLR_INVALID_OPERATION);
}

// Changes the latency mode, the memory pressure or the limit.
void Machine::tune(Dice &dice) {
    if (world->isDeferred || world->isInNoGcRegion) return;
    ClrThread *thread = world->thread();
    if (dice.oneIn(3)) {
        auto mode = int32_t(dice.below(CLR_LATENCY_SUSTAINED_LOW + 1));
        EXPECT_OK(ClrSetLatencyMode(thread, mode));
        EXPECT_EQUAL(ClrGetLatencyMode(thread), mode);
    } else if (!world->settings.hardLimit || dice.oneIn(2)) {
        auto pressure = int64_t(dice.skewed(64 << 20));
        EXPECT_OK(ClrAddMemoryPressure(thread, pressure - std::exchange(world->pressure, pressure)));
    } else {
        ClrMemoryLimits limits{};
        limits.size = sizeof limits;
        limits.hardLimit = int64_t(2 + dice.below(8)) << 20;
        ClrStatus status = ClrRefreshMemoryLimit(thread, &limits);
        world->settle();
        if (status == CLR_OUT_OF_MEMORY) return;
        EXPECT_OK(status);
        world->settings.hardLimit = size_t(limits.hardLimit);
    }
}

} // namespace model

// One heap and its shadow. Every change is made to both, and they are compared after each collection.
//
// The sweep hook tells the model where each object is and which have died. The model checks that against its
// own reachability, and each survivor against its copy. Since the hook is a weak table of all objects, a
// program may pick up any survivor, reachable or not. An `Object *` is good until the next call that may
// collect.
#pragma once

#include <array>
#include <atomic>
#include <optional>

#include "actors.hpp"
#include "settings.hpp"

namespace model {

// What may come while the sweep that follows a cycle is unfinished. A lookup is that of an old object from an
// interior or conservative root, and the weak handles are those to old objects.
enum Event { YOUNG_COLLECTION, LOOKUP, WEAK_HANDLE, PINNED_ALLOCATION, WALK, EVENT_KINDS };
using Events = std::array<uint64_t, EVENT_KINDS>;

// What the library decides or chance brings about, so that a run could pass without ever meeting it.
enum Sight {
    BLOCK_DIED,
    BLOCK_RESIZED_IN_PLACE,
    BLOCK_REPLACED,
    ARRAY_GROWN_IN_PLACE,
    ARRAY_OUTGROWN,
    TAG_CLEARED,
    WEAK_KEY_CLEARED,
    STRONG_KEY_CLEARED,
    TYPE_CHANGED_IN_CYCLE,
    OPEN_STORE_IN_CYCLE,
    UNPINNED_OBJECT_MOVED,
    DOUBLES_MOVED,
    MANY_DOUBLES_ALLOCATED,
    WIDE_VALUE_FOLLOWED,
    SIGHT_KINDS
};

struct Totals {
    // Allocations and stores, and each other instruction once.
    uint64_t operations, comparisons, exactComparisons, concurrentCycles, refusals, largestHeap;
    // The collections that more than two threads have shared.
    uint64_t crowdedCollections;
    Events beforeSweepEnded;
    std::array<uint64_t, SIGHT_KINDS> seen;
};

// A word of an object or of a block of roots. It is empty if `holder` is null.
struct Place {
    Object *holder = nullptr;
    size_t index = 0;
    Roots *roots = nullptr;
};

class World {
  public:
    World(Settings settings, Word *variables, TypeLog &log, Totals &totals);
    ~World();

    ClrThread *thread() const { return mutator->thread; }
    bool isLimited() const { return settings.hardLimit || settings.hasSplitLimits; }
    bool isOfOtherThread(const Roots &block) const {
        return block.actor && !block.actor->fiber && block.actor != stackOwner;
    }

    // world.cpp

    void addLocals(Actor &owner, Word *variables);
    void addRoots(Dice &dice);
    Roots &addOpenRoots(Dice &dice);
    void removeRoots(Roots &block);
    // A big heap at its limit collects at nearly every step, and would take all the test's time.
    bool isCostly() const { return comparedBytes > 120 << 20; }
    // Drops most roots.
    void shed();
    // Drops every root and finalization, and expects the heap to be empty then.
    void empty();

    // Null if there is none.
    Object *pick(Dice &dice);
    // Null if a few tries find none that fits and is still in use.
    template <class Fits> Object *pickWhere(Dice &dice, Fits fits) {
        for (int tries = 0; tries < 10; tries++)
            if (Object *found = pick(dice); found && !found->isGivenUp && fits(*found)) return found;
        return nullptr;
    }
    Place pickPlace(Dice &dice, Object *holder);
    Place pickRootPlace(Dice &dice);
    Place local(size_t index) const { return {actor->locals, index * WIDE_WORDS, actor->locals}; }
    // With no target, it stores something that is no reference.
    void store(Dice &dice, Place place, Object *target, bool needsBarrier = true);

    // allocate.cpp. Null stands for a refusal at a limit.

    Object *allocate(Dice &dice, Type &type, size_t length, bool mustPin = false);
    // Takes the result of any allocating call: compares if it collected, and checks the counters.
    bool accept(ClrObject *real, const Type &type, size_t length, bool isPinned = false);
    // Gives an accepted object a shadow, with the contents that it has now.
    Object *adopt(ClrObject *real, Type &type, size_t length);
    // Follows a change of length. The last word that it keeps only in part, and any new ones, are read anew.
    void reshape(Object &object, size_t length);
    void countAllocated(int64_t bytes);
    void expectFull(size_t size);

    // compare.cpp

    // To be called after every call that may collect. Returns whether just the reachable objects are left.
    bool settle(bool askedForBlocking = false) { return passes && compare(askedForBlocking); }
    // Returns null once the queue is empty.
    Object *nextFinalizable();
    void drainFinalizers();
    void queueAllFinalizers();

    // sweeping.cpp

    // To be called just after the event.
    void note(Event event);

    Settings settings;
    ClrHeap *heap;
    Totals &totals;
    // Nodes with a release callback and no shadow, which counts them for this heap alone.
    Type *countedNode;
    Mutator *mutator = &firstMutator;
    // Who runs, and whose the thread's own stack is. They differ on a fiber.
    Actor *actor = &firstActor, *stackOwner = &firstActor;
    std::unique_ptr<Helper> helpers[2];
    std::unique_ptr<Fiber> fibers[3];

    // Oldest first.
    std::vector<std::unique_ptr<Object>> objects;
    std::vector<std::unique_ptr<Roots>> roots;
    std::vector<Handle> handles;
    // The arguments of the call in progress, which it must keep alive.
    std::vector<Object *> arguments;
    // An address that means nothing to this heap.
    uintptr_t foreignAddress;
    size_t objectBytes = 0;
    int64_t allocatedBytes = 0, pressure = 0, collections = 0;
    bool isDeferred = false, isInNoGcRegion = false;
    // The queue may hold a suppressed object, which nothing shows but which stays alive.
    bool queueHidesObjects = false;

  private:
    static void scanRoots(void *context, ClrVisitor *visitor);
    static void sweep(void *context, int32_t generation, ClrSweep *sweep);
    void dismissActors();
    void leaveOpenRoot(Object *object);

    struct Verdict;
    bool compare(bool askedForBlocking);
    void compareObject(Object &object, const Verdict &verdict);
    void clearLapsed(Object &holder, const Verdict &verdict);
    void compareWords(Object &holder, const Verdict &verdict);
    void compareHandle(Handle &handle, const Verdict &verdict);
    void expectReleased(std::vector<uintptr_t> addresses);

    bool maySweep();
    void noteCollection(const ClrMemoryInfo &info);

    // The last cycle's report as it was first seen, and what has happened since, unless its sweep has ended.
    ClrMemoryInfo cycleReport{};
    std::optional<Events> sinceCycle;

    TypeLog &log;
    Mutator firstMutator;
    Actor firstActor;
    uint32_t lastSerial = 0;
    // What the hooks have seen since the last comparison.
    size_t passes = 0, youngPasses = 0;
    std::atomic<bool> finalizersAnnounced{false};
    int64_t lastCycle = 0;
    bool wasMarking = false;
    size_t comparedBytes = 0;
};

ClrMemoryInfo lastCollection(ClrThread *thread, uint32_t kind);

// Fills the words that are no slots, from the byte `start` to `end`.
void fillData(Dice &dice, Object &object, size_t start, size_t end);

// Sets the `reach` of every object.
void markShadow(World &world);

// Has several threads allocate, store and collect at once.
void race(World &world, Dice &dice, Type &node, const Type &vector);

} // namespace model

// What a collection may and must have done. Where the contract leaves it a choice, the shadow follows the
// heap.
#include <algorithm>

#include "world.hpp"

namespace model {

namespace {

bool isGone(const Object *object) { return object && !object->address; }

} // namespace

ClrMemoryInfo lastCollection(ClrThread *thread, uint32_t kind) {
    ClrMemoryInfo info{};
    info.size = sizeof info;
    EXPECT_OK(ClrGetMemoryInfo(thread, kind, &info));
    return info;
}

struct World::Verdict {
    // The last collection was full and blocking, and the model knows all of its roots.
    bool isExact;
    // It was also the only one. An earlier one may have queued an object, and so made it a root.
    bool isAlone;

    // Whether a short weak reference should be gone, given whether it is.
    bool clears(const Object &target, bool isHolderStrong, bool isCleared) const {
        if (target.reach == Reach::Strong) return false;
        return isGone(&target) || (isAlone && isHolderStrong && target.reach == Reach::Finalizable) ||
               isCleared;
    }
};

void World::sweep(void *context, int32_t generation, ClrSweep *sweep) {
    EXPECT(isHostThread, "a hook ran on a thread of the collector's");
    World &world = *static_cast<World *>(context);
    world.passes++;
    world.youngPasses += generation < 2;
    for (auto &object : world.objects) {
        if (!object->address) continue;
        ClrObject *survivor = ClrSurvivorOf(sweep, object->real());
        object->type->instances -= !survivor;
        // Later, the type of a dead object may have been freed.
        world.totals.seen[BLOCK_DIED] += !survivor && object->type->isBlock;
        object->hasMoved |= survivor != object->real();
        object->grave = object->address;
        object->address = reinterpret_cast<uintptr_t>(survivor);
    }
}

bool World::compare(bool askedForBlocking) {
    EXPECT(!isDeferred, "a collection ran while they were deferred");
    int64_t count = ClrCollectionCount(thread(), 0);
    ClrMemoryInfo info = lastCollection(thread(), CLR_COLLECTION_ANY);
    EXPECT(count > collections && count <= collections + int64_t(passes), "%zu passes counted as %lld",
           passes, static_cast<long long>(count - collections));
    EXPECT_EQUAL(info.index, count);
    if (settings.hardLimit)
        EXPECT(size_t(info.totalCommittedBytes) <= settings.hardLimit, "the heap is over its limit");

    // A cycle that must end early is reported as blocking, but keeps all that it has marked.
    bool mayFloat = info.concurrent || (!askedForBlocking && (wasMarking || count > collections + 1));
    Verdict verdict;
    verdict.isExact =
        info.generation == 2 && !mayFloat && settings.has(CLR_HEAP_EXACT_ROOTS) && !queueHidesObjects;
    verdict.isAlone = verdict.isExact && count == collections + 1 && !youngPasses;
    int64_t cycle = lastCollection(thread(), CLR_COLLECTION_BACKGROUND).index;
    totals.comparisons++;
    totals.exactComparisons += verdict.isExact;
    totals.concurrentCycles += cycle != lastCycle;
    totals.crowdedCollections += info.threads > 2;

    comparedBytes += objectBytes * passes;

    markShadow(*this);
    std::vector<uintptr_t> released;
    for (auto &object : objects) {
        if (!isGone(object.get())) continue;
        EXPECT(object->reach == Reach::None, "object %u was lost in a collection of generation %d",
               object->serial, info.generation);
        objectBytes -= object->size();
    }
    for (Handle &handle : handles) compareHandle(handle, verdict);
    for (auto &block : roots) compareWords(*block, verdict);
    for (auto &object : objects) {
        if (object->address) compareObject(*object, verdict);
        if (!object->address && object->expectsRelease) released.push_back(object->grave);
    }
    expectReleased(std::move(released));
    auto gone = std::remove_if(objects.begin(), objects.end(), [](auto &object) { return !object->address; });
    objects.erase(gone, objects.end());

    noteCollection(info);
    collections = count;
    lastCycle = cycle;
    wasMarking = thread()->writeWatch;
    passes = youngPasses = 0;
    finalizersAnnounced = false;
    return verdict.isExact;
}

void World::compareObject(Object &object, const Verdict &verdict) {
    const Type &type = *object.type;
    EXPECT(!verdict.isExact || object.reach != Reach::None, "object %u outlived a full collection",
           object.serial);
    EXPECT(!(object.hasMoved && (object.isImmovable || object.pins)), "object %u is pinned, but moved",
           object.serial);
    totals.seen[UNPINNED_OBJECT_MOVED] += object.hasMoved && object.wasUnpinned;
    totals.seen[DOUBLES_MOVED] += object.hasMoved && type.hasDoubles;
    if (ClrHostBits *bits = hostBitsOf(object.real()); bits && !type.isBlock)
        EXPECT_EQUAL(*bits, object.serial);
    EXPECT(type.isAlignedAt(object.address), "object %u is misaligned", object.serial);
    if (object.hash) EXPECT_EQUAL(ClrGetIdentityHash(thread(), object.real()), object.hash);
    // A call that frees a block may do so after it has collected.
    if (!(type.isBlock && object.isGivenUp)) compareWords(object, verdict);
    object.hasMoved = false;

    if (!object.owedFinalizations || object.reach == Reach::Strong) return;
    object.mayBeQueued = true;
    if (verdict.isAlone && object.reach == Reach::Finalizable) {
        object.mustBeQueued = true;
        EXPECT(finalizersAnnounced, "object %u is due for finalization, but no hook said so", object.serial);
    }
}

void World::clearLapsed(Object &holder, const Verdict &verdict) {
    auto lapses = [&](size_t i) {
        const Object *target = holder.targets[i];
        if (!target || target->reach == Reach::Strong) return false;
        if (holder.strength(i) == Strength::WeakLong) return isGone(target);
        return holder.strength(i) == Strength::Weak &&
               verdict.clears(*target, holder.reach == Reach::Strong, holder.isClearedInHeap(i));
    };
    for (size_t i = 0; i < holder.targets.size(); i++) {
        if (!holder.targets[i] || holder.targets[i]->reach == Reach::Strong) continue;
        Role role = holder.role(i);
        size_t value = i + role.partner;
        // A key is looser once its value has gone.
        if (role.isKey && lapses(value)) holder.clear(value);
        if (!lapses(i)) continue;
        holder.clear(i);
        totals.seen[TAG_CLEARED] += role.hasTagTombstone;
        if (!role.isKey) continue;
        if (!holder.isCleared(value)) holder.clear(value);
        totals.seen[role.strength == Strength::Strong ? STRONG_KEY_CLEARED : WEAK_KEY_CLEARED]++;
    }
}

void World::compareWords(Object &holder, const Verdict &verdict) {
    if (holder.targets.empty()) {
        EXPECT(std::equal(holder.words.begin(), holder.words.end(), reinterpret_cast<Word *>(holder.address)),
               "the data of object %u changed", holder.serial);
    }
    clearLapsed(holder, verdict);
    bool hasHighTags = (settings.values.matchMask | settings.values.tagMask) >> 32;
    for (size_t i = 0; i < holder.targets.size(); i++) {
        if (hasHighTags && holder.targets[i] && holder.targets[i]->hasMoved)
            totals.seen[WIDE_VALUE_FOLLOWED] += holder.role(i).form == CLR_SLOT_VALUE;
        EXPECT(!isGone(holder.targets[i]), "object %u survived, but not object %u, which its word %zu keeps",
               holder.serial, holder.targets[i]->serial, i);
        EXPECT(*holder.at(i) == holder.expected(i),
               "word %zu of %s %u is %#" PRIxPTR ", not %#" PRIxPTR " (strength %d, kind %d)", i,
               holder.serial ? "object" : "roots", holder.serial, *holder.at(i), holder.expected(i),
               int(holder.role(i).strength), holder.role(i).form);
    }
}

void World::compareHandle(Handle &handle, const Verdict &verdict) {
    ClrObject *actual = ClrGetHandleTarget(thread(), handle.real);
    if (handle.kind == CLR_HANDLE_WEAK ? handle.target && verdict.clears(*handle.target, true, !actual)
                                       : isGone(handle.target))
        handle.target = handle.dependent = nullptr;
    EXPECT(actual == (handle.target ? handle.target->real() : nullptr),
           "a handle of kind %u holds %p, wrongly", handle.kind, static_cast<void *>(actual));
    if (handle.pins() && handle.target)
        EXPECT(!handle.target->hasMoved, "the target of a pinned handle moved");
    if (handle.kind != CLR_HANDLE_DEPENDENT) return;
    EXPECT(!isGone(handle.dependent), "a dependent died before its target");
    EXPECT(ClrGetHandleDependent(thread(), handle.real) ==
               (handle.dependent ? handle.dependent->real() : nullptr),
           "a handle has the wrong dependent");
}

void World::expectReleased(std::vector<uintptr_t> addresses) {
    std::sort(addresses.begin(), addresses.end());
    std::sort(log.released.begin(), log.released.end());
    EXPECT(log.released == addresses, "the %zu objects released are not the %zu that died",
           log.released.size(), addresses.size());
    log.released.clear();
}

Object *World::nextFinalizable() {
    void *data = nullptr;
    ClrClearLastError();
    ClrObject *real = ClrNextFinalizable(thread(), &data);
    expectLastError(CLR_OK);
    if (!real) {
        for (auto &object : objects) {
            EXPECT(!object->mustBeQueued, "object %u was never queued for finalization", object->serial);
            object->mayBeQueued = false;
        }
        queueHidesObjects = false;
        return nullptr;
    }
    // Serials rise along the list, also across their wrapping around.
    auto isOlder = [](auto &object, uint32_t serial) { return int32_t(object->serial - serial) < 0; };
    auto isIt = [&](auto &object) { return object->real() == real; };
    // A block has no room for its serial, and neither has a short header.
    auto found = settings.allowsBlocks() || HAS_SHORT_WORDS
                     ? std::find_if(objects.begin(), objects.end(), isIt)
                     : std::lower_bound(objects.begin(), objects.end(), *hostBitsOf(real), isOlder);
    EXPECT(found != objects.end() && (*found)->real() == real, "the queue held something that is no object");
    Object &object = **found;
    EXPECT(object.owedFinalizations && object.mayBeQueued, "object %u was finalized too soon or too often",
           object.serial);
    EXPECT(data == &object || (!data && object.type->flags), "object %u came with the wrong data",
           object.serial);
    object.owedFinalizations--;
    object.mustBeQueued = false;
    return &object;
}

void World::queueAllFinalizers() {
    EXPECT_OK(ClrQueueAllFinalizers(thread()));
    for (auto &object : objects) {
        object->mayBeQueued = true;
        object->mustBeQueued = object->owedFinalizations;
    }
    queueHidesObjects = true;
}

void World::drainFinalizers() {
    bool hasSeenCritical = false;
    while (Object *object = nextFinalizable()) {
        bool isCritical = object->type->flags == CLR_TYPE_CRITICAL_FINALIZABLE;
        EXPECT(isCritical || !hasSeenCritical, "an ordinary finalizer came after a critical one");
        hasSeenCritical = isCritical;
    }
}

} // namespace model

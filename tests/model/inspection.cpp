// The operations that look inside the heap, and the one that looks at it from the child of a fork.
#ifndef _WIN32
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#endif

#include <algorithm>
#include <csignal>
#include <map>
#include <string>

#include "machine.hpp"

namespace model {

namespace {

#ifdef _WIN32
constexpr char NULL_DEVICE[] = "NUL";
#else
constexpr char NULL_DEVICE[] = "/dev/null";
#endif

struct Share {
    int64_t objects = 0, bytes = 0;

    bool operator==(const Share &other) const { return objects == other.objects && bytes == other.bytes; }
};

using Census = std::map<const ClrType *, Share>;
using Sizes = std::map<ClrObject *, int64_t>;

struct Step {
    ClrObject *object;
    int64_t offset;
};

// Walks and paths report a block as an array, whose head lies before it and has one size for any word.
size_t headBefore(const Object &object) { return object.type->isBlock ? 16 : 0; }

ClrObject *asReported(const Object &object) {
    return reinterpret_cast<ClrObject *>(object.address - headBefore(object));
}

Sizes walk(ClrThread *thread) {
    auto note = [](void *context, ClrObject *object, int64_t bytes) {
        Sizes &sizes = *static_cast<Sizes *>(context);
        EXPECT(sizes.empty() || sizes.rbegin()->first < object, "a walk is out of order");
        sizes.emplace_hint(sizes.end(), object, bytes);
        return true;
    };
    Sizes sizes;
    EXPECT_OK(ClrWalkHeap(thread, note, &sizes));
    return sizes;
}

Census takeCensus(ClrThread *thread) {
    auto note = [](void *context, const ClrType *type, const char *, int64_t objects, int64_t bytes) {
        (*static_cast<Census *>(context))[type] = {objects, bytes};
    };
    Census census;
    EXPECT_OK(ClrTakeCensus(thread, note, &census));
    return census;
}

std::vector<Step> findPath(ClrThread *thread, const Object &goal) {
    auto note = [](void *context, const char *, ClrObject *object, const char *, int64_t offset) {
        static_cast<std::vector<Step> *>(context)->push_back({object, offset});
    };
    std::vector<Step> path;
    EXPECT_OK(ClrFindRootPath(thread, goal.real(), note, &path));
    return path;
}

// Whether the library must find no way to the object from a root.
bool isSurelyUnreachable(const World &world, const Object &object) {
    return object.reach > Reach::Perhaps && world.settings.has(CLR_HEAP_EXACT_ROOTS) &&
           !world.queueHidesObjects;
}

bool holdsStrongly(const Object &holder, size_t word, const Object *target) {
    // Half an entry holds for good if the other half has no object of this heap.
    return holder.targets.at(word) == target && holder.strength(word) == Strength::Strong;
}

bool isRoot(const World &world, const Object &object) {
    auto isInBlock = [&](auto &block) {
        for (size_t i = 0; i < block->targets.size(); i++)
            if (holdsStrongly(*block, i, &object)) return true;
        return false;
    };
    auto isInHandle = [&](const Handle &handle) { return handle.target == &object && handle.isStrong(); };
    return object.mayBeQueued || std::any_of(world.roots.begin(), world.roots.end(), isInBlock) ||
           std::any_of(world.handles.begin(), world.handles.end(), isInHandle);
}

// Whether `from` keeps `to` alive through its side table, or as the weak half of an entry.
bool keepsFromOutside(const World &world, const Object &from, const Object *to) {
    for (size_t i = from.bodyWords; i < from.targets.size(); i++)
        if (holdsStrongly(from, i, to)) return true;
    auto pairsThem = [&](auto &table) {
        for (size_t i = 0; i < table->targets.size(); i++)
            if (holdsStrongly(*table, i, to) && table->condition(i) == &from) return true;
        return false;
    };
    auto isTheirs = [&](const Handle &handle) { return handle.target == &from && handle.dependent == to; };
    return std::any_of(world.objects.begin(), world.objects.end(), pairsThem) ||
           std::any_of(world.roots.begin(), world.roots.end(), pairsThem) ||
           std::any_of(world.handles.begin(), world.handles.end(), isTheirs);
}

} // namespace

void Machine::walkHeap(Dice &dice) {
    if (world->isDeferred) return;
    Sizes sizes = walk(world->thread());
    world->note(WALK);
    markShadow(*world);
    Census counted;
    for (auto &object : world->objects) {
        auto entry = sizes.find(asReported(*object));
        if (entry == sizes.end()) {
            EXPECT(object->reach != Reach::Strong, "a walk missed object %u", object->serial);
            continue;
        }
        EXPECT(!isSurelyUnreachable(*world, *object), "a walk found object %u, a dead one", object->serial);
        EXPECT(object->type->isBlock ? size_t(entry->second) >= object->size()
                                     : size_t(entry->second) == object->size(),
               "a walk gave object %u a size of %" PRId64 ", not %zu", object->serial, entry->second,
               object->size());
        Share &share = counted[object->type->real];
        share = {share.objects + 1, share.bytes + entry->second};
    }
    // A scanned stack holds other words from one call to the next.
    if (world->settings.has(CLR_HEAP_EXACT_ROOTS))
        EXPECT(takeCensus(world->thread()) == counted, "the census differs from the walk");
    if (dice.oneIn(4)) EXPECT_OK(ClrWriteSnapshot(world->thread(), NULL_DEVICE));
}

void Machine::explain(Dice &dice) {
    Object *goal = world->pick(dice);
    if (!goal || world->isDeferred) return;
    std::vector<Step> path = findPath(world->thread(), *goal);
    markShadow(*world);
    if (path.empty()) {
        EXPECT(goal->reach != Reach::Strong, "object %u is alive, but has no path", goal->serial);
        return;
    }
    EXPECT(!isSurelyUnreachable(*world, *goal), "object %u is dead, but has a path", goal->serial);
    EXPECT(path.back().object == asReported(*goal), "a path ends at the wrong object");
    std::map<ClrObject *, const Object *> shadows;
    for (auto &object : world->objects) shadows[asReported(*object)] = object.get();
    if (const Object *first = shadows[path[0].object]; world->settings.has(CLR_HEAP_EXACT_ROOTS))
        EXPECT(first && isRoot(*world, *first), "a path does not start at a root");
    for (size_t i = 1; i < path.size(); i++) {
        const Object *holder = shadows[path[i - 1].object], *target = shadows[path[i].object];
        // A stale word on a scanned stack may lead to garbage, which has no shadow.
        if (!holder && !world->settings.has(CLR_HEAP_EXACT_ROOTS)) continue;
        EXPECT(holder &&
                   (path[i].offset < 0
                        ? keepsFromOutside(*world, *holder, target)
                        : holdsStrongly(*holder, (path[i].offset - headBefore(*holder)) / WORD, target)),
               "step %zu of a path is no strong reference", i);
    }
}

// Sampling cuts the pieces that threads allocate from, which must not disturb any counter.
void Machine::sample(Dice &dice) {
    if (world->isDeferred) return;
    std::string interval = std::to_string(64 + dice.skewed(1 << 20));
    EXPECT_OK(
        ClrSetDiagnostic(world->thread(), "GCSampleInterval", dice.oneIn(2) ? interval.c_str() : nullptr));
    world->settle();
}

// The child runs the next instructions and compares everything. The parent then runs them too. Windows has no
// fork.
void Machine::forkAndCompare([[maybe_unused]] Dice &dice) {
#ifndef _WIN32
    // qemu-user fails an assertion of its own when such a child starts a thread.
    const char *tool = std::getenv("TEST_TOOL");
    if (nesting || (tool && !strcmp(tool, "emulator"))) return;
    pid_t child = fork();
    EXPECT(child >= 0, "fork failed");
    if (!child) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        auto isOfLostThread = [&](auto &block) { return world->isOfOtherThread(*block); };
        auto &roots = world->roots;
        roots.erase(std::remove_if(roots.begin(), roots.end(), isOfLostThread), roots.end());
        runNested(dice);
        collectFully(dice);
        _exit(0);
    }
    int status = 0;
    EXPECT(waitpid(child, &status, 0) == child && !status, "the child of a fork ended with status %d",
           status);
#endif
}

} // namespace model

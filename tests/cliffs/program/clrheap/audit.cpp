// The figures for Progress, for Death, and for memory that follows a drop. The driver judges them.
#include <algorithm>
#include <mutex>

#include "counters.hpp"
#include "rooted.hpp"
#include "vectors.hpp"

namespace cliffs {
namespace {

// The policy notices a change of phase within 48 budgets.
constexpr int collectionsToAge = 8, collectionsToSettle = 56, collectionsToSample = 4;
constexpr int64_t never = -1;

std::mutex watchedLock;
std::vector<ClrHandle *> watched;

// Allocates buffers that it never writes to, which makes gigabytes cheap.
class Garbage {
  public:
    Garbage(Thread &thread, const Recipe &recipe) : thread(thread), patience(recipe.patienceMb * MB) {}

    // Returns false if patience runs out first.
    bool untilCollection() {
        thread.runFinalizers();
        wipeStack();
        for (int64_t before = counters.collections; counters.collections == before; bytes += bufferBytes) {
            if (bytes >= patience) return false;
            thread.newBytes(bufferBytes - headerBytes - sizeof(Bytes));
        }
        return true;
    }

    int64_t bytes = 0;

  private:
    static constexpr size_t bufferBytes = 4 * KB;
    Thread &thread;
    const int64_t patience;
};

[[gnu::noinline]] int64_t countWatched(ClrThread *thread, int32_t oldestGeneration) {
    return std::count_if(watched.begin(), watched.end(), [&](ClrHandle *handle) {
        ClrObject *target = ClrGetHandleTarget(thread, handle);
        return target && ClrGetGeneration(thread, target) <= oldestGeneration;
    });
}

int64_t lastYoungCards(ClrThread *thread) {
    ClrMemoryInfo info{};
    info.size = sizeof info;
    requireOk(ClrGetMemoryInfo(thread, CLR_COLLECTION_EPHEMERAL, &info));
    return info.cardsVisited;
}

// A pause of a cycle does more than collect the young, and the next few see what the cycle has left.
void reportCheapestYoung(Thread &thread, Garbage &garbage) {
    int64_t work = INT64_MAX, cards = INT64_MAX, nursery = 0;
    for (int count = 0; count < collectionsToSample;) {
        int64_t before = garbage.bytes;
        bool wasMarking = counters.isMarking, hasCollected = garbage.untilCollection();
        if (!hasCollected && wasMarking) stop(Exit::broken, "garbage alone keeps cycles going");
        if (wasMarking || counters.isMarking) continue;
        count++;
        if (!hasCollected || counters.lastGeneration == 2) continue;
        cards = std::min(cards, lastYoungCards(thread.clr) - countOpenCards());
        if (counters.lastPauseWork >= work) continue;
        work = counters.lastPauseWork;
        nursery = garbage.bytes - before;
    }
    if (!nursery) return;
    report("settled_work", work);
    report("settled_cards", cards);
    report("settled_nursery", nursery);
}

} // namespace

void Thread::watch(Node *node) {
    if (!audited) return;
    ClrHandle *handle = ClrCreateHandle(clr, asObject(node), CLR_HANDLE_WEAK);
    if (!handle) return; // at a limit, where the other samples must do
    std::lock_guard<std::mutex> lock(watchedLock);
    watched.push_back(handle);
}

void auditSurvivors(Thread &thread, const Recipe &recipe) {
    Garbage garbage(thread, recipe);
    for (int count = 0; count < collectionsToAge; count++) garbage.untilCollection();
    if (countWatched(thread.clr, 2) != int64_t(watched.size())) stop(Exit::broken, "a live object has died");
    report("watched", watched.size());
    report("still_young", countWatched(thread.clr, 1));
    if (!thread.barriers) return;
    for (int count = 0; count < collectionsToSettle; count++) garbage.untilCollection();
    reportCheapestYoung(thread, garbage);
}

void auditDrop(Thread &thread, const Recipe &recipe) {
    report("committed_at_drop", counters.committed);
    Garbage garbage(thread, recipe);
    int64_t deadAfter = never, shrunkAfter = never;
    while ((deadAfter == never || shrunkAfter == never) && garbage.untilCollection()) {
        if (deadAfter == never && !countWatched(thread.clr, 2)) deadAfter = garbage.bytes;
        if (shrunkAfter == never && counters.committed <= recipe.restMb * MB) shrunkAfter = garbage.bytes;
    }
    report("dead_after", deadAfter);
    report("shrunk_after", shrunkAfter);
    report("committed_at_end", counters.committed);
}

} // namespace cliffs

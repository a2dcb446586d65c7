#include "counters.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace cliffs {

Counters counters;

namespace {

std::atomic<int64_t> mostWork;

// The most work that a pause has done apart from the host's roots, and the number of its collection.
struct Longest {
    int64_t work, index;
};

// The heap's own thread may collect while these are reported.
std::mutex pausesLock;
// Of the pauses that the program did not ask for: the full collections that block, and all others.
Longest longestBlocking, longestOther;
int64_t fallbacks, lastFallback;

void countPause(const ClrCollectionEvent &event) {
    if (!std::strcmp(event.reason, "asked")) return;
    std::lock_guard<std::mutex> lock(pausesLock);
    Longest &longest = event.generation == 2 && !event.endsCycle ? longestBlocking : longestOther;
    int64_t work = event.pauseWorkBytes - event.rootWorkBytes;
    if (work > longest.work) longest = {work, event.index};
    if (event.fallback) fallbacks++, lastFallback = event.index;
}

void count(void *, const ClrCollectionEvent *event) {
    countPause(*event);
    counters.work += event->workBytes;
    counters.fullCollections += event->generation == 2;
    counters.cycles += event->endsCycle;
    counters.peakCommitted =
        std::max({counters.peakCommitted.load(), event->committedBytes, event->usedBeforeBytes});
    counters.lastGeneration = event->generation;
    counters.lastWork = event->workBytes;
    counters.committed = event->committedBytes;
    counters.collections++;
    if (mostWork && counters.work > mostWork) stop(Exit::tooMuchWork, "the work is past maxwork");
}

} // namespace

void startCounting(ClrThread *thread, const Plan &plan) {
    mostWork = plan.recipe.maxWork * plan.allocatedBytes;
    ClrHooks hooks{};
    hooks.size = sizeof hooks;
    hooks.collected = count;
    requireOk(ClrSetHooks(thread, &hooks));
}

void Thread::reportCounters() {
    mostWork = 0; // the audits' garbage is no part of the plan
    report("allocated", ClrGetTotalAllocatedBytes(clr, true));
    report("work", counters.work);
    report("collections", counters.collections);
    report("full_collections", counters.fullCollections);
    report("cycles", counters.cycles);
    report("peak_committed", counters.peakCommitted);
    report("paused_us", ClrGetTotalPauseDuration(clr) / 1000);
}

void reportPauses() {
    std::lock_guard<std::mutex> lock(pausesLock);
    report("pause_work", longestOther.work);
    report("pause_index", longestOther.index);
    report("blocking_work", longestBlocking.work);
    report("blocking_index", longestBlocking.index);
    report("fallbacks", fallbacks);
    report("fallback_index", lastFallback);
}

} // namespace cliffs

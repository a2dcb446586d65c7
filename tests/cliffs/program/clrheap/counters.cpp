#include "counters.hpp"

#include <algorithm>
#include <cstring>
#include <mutex>

namespace cliffs {

Counters counters;

namespace {

std::atomic<int64_t> mostWork;
// What is held, what was released since the last event, and all that there has been.
std::atomic<int64_t> sideHeld, sideReleased, sideAllocated;

// A pause may do this many times the work of the host's roots besides: a shorter one would only multiply
// them.
constexpr int64_t workPerRootWork = 2;

// The most work that a pause has done apart from those and the dying, and the number of its collection.
struct Longest {
    int64_t work, index;
};

// The heap's own thread may collect while these are reported.
std::mutex pausesLock;
// Of the pauses that the program did not ask for: the full collections that block, and all others.
Longest longestBlocking, longestOther;
// And of those among the first that were a last resort.
Longest longestFallback;

void countPause(const ClrCollectionEvent &event) {
    if (!std::strcmp(event.reason, "asked")) return;
    std::lock_guard<std::mutex> lock(pausesLock);
    Longest &longest = event.generation == 2 && !event.endsCycle ? longestBlocking : longestOther;
    int64_t work = event.pauseWorkBytes - (1 + workPerRootWork) * event.rootWorkBytes - event.dyingWorkBytes;
    if (work > longest.work) longest = {work, event.index};
    if (event.fallback && work > longestFallback.work) longestFallback = {work, event.index};
}

void count(void *, const ClrCollectionEvent *event) {
    countPause(*event);
    counters.work += event->workBytes;
    counters.fullCollections += event->generation == 2;
    counters.cycles += event->endsCycle;
    int64_t sideBefore = sideHeld + sideReleased.exchange(0);
    int64_t peak = std::max(event->committedBytes, event->usedBeforeBytes) + sideBefore;
    counters.peakCommitted = std::max(counters.peakCommitted.load(), peak);
    counters.lastGeneration = event->generation;
    counters.lastPauseWork = event->pauseWorkBytes;
    counters.isMarking = event->beginsCycle || (counters.isMarking && event->generation != 2);
    counters.committed = event->committedBytes + sideHeld;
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

void countSideMemory(int64_t delta) {
    sideHeld += delta;
    (delta > 0 ? sideAllocated : sideReleased) += std::abs(delta);
}

void Thread::reportCounters() {
    mostWork = 0; // the audits' garbage is no part of the plan
    report("allocated", ClrGetTotalAllocatedBytes(clr, true) + sideAllocated);
    report("work", counters.work);
    report("collections", counters.collections);
    report("full_collections", counters.fullCollections);
    report("cycles", counters.cycles);
    report("peak_committed", std::max(counters.peakCommitted.load(), sideHeld.load()));
    report("paused_us", ClrGetTotalPauseDuration(clr) / 1000);
}

void reportPauses() {
    std::lock_guard<std::mutex> lock(pausesLock);
    report("pause_work", longestOther.work);
    report("pause_index", longestOther.index);
    report("blocking_work", longestBlocking.work);
    report("blocking_index", longestBlocking.index);
    report("fallback_work", longestFallback.work);
    report("fallback_index", longestFallback.index);
}

} // namespace cliffs

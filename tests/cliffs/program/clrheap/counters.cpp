#include "counters.hpp"

#include <algorithm>

namespace cliffs {

Counters counters;

namespace {

std::atomic<int64_t> mostWork;

void count(void *, const ClrCollectionEvent *event) {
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

} // namespace cliffs

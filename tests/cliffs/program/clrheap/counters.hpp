// What the heap's events add up to.
#pragma once

#include <atomic>

#include "collector.hpp"

namespace cliffs {

struct Counters {
    std::atomic<int64_t> collections, fullCollections, cycles, work, peakCommitted;
    // Of the last collection
    std::atomic<int64_t> lastGeneration, lastPauseWork, committed;
    std::atomic<bool> isMarking;
};

extern Counters counters;

// Ends the run once its work is past the recipe's `maxwork` for each byte of the whole plan.
void startCounting(ClrThread *thread, const Plan &plan);

// Memory that objects own outside the heap counts as allocated, and as committed until they release it.
void countSideMemory(int64_t delta);

} // namespace cliffs

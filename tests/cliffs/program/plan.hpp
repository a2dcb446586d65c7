// A recipe in counts, for one size. Each count is a whole multiple of that at one tenth.
#pragma once

#include "recipe.hpp"

namespace cliffs {

// One thread's share of a phase. A step makes one item and, from step `firstGarbage` on, some garbage.
struct PhasePlan : Phase {
    size_t items, places, steps, firstGarbage, garbageNodes, stepBytes, allocatedBytes;
};

struct Plan {
    explicit Plan(const Recipe &recipe);

    const Recipe &recipe;
    // For each thread
    std::vector<PhasePlan> phases;
    size_t depth, nulls, mostPlaces = 0, passingPins = 0;
    // For all threads
    size_t allocatedBytes = 0, liveBytes = 0, limitBytes = 0;
    size_t rootWords = 0; // outside the heap, of stacks, roots, handles and weak tables
};

constexpr size_t garbageNodesPerFrame = 4;
// Of Hold::vectors and Hold::stacks.
constexpr size_t placesPerVector = 100, placesPerStack = 4, stackLength = 8;
// Weak::entries has this many tables, of which one is strong. As small a share of its entries are strings.
constexpr size_t entryTables = 16;

} // namespace cliffs

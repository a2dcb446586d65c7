// One thread of a program.
#pragma once

#include <functional>

#include "collector.hpp"

namespace cliffs {

struct Share {
    const Plan &plan;
    size_t index;
    Node **globals; // room for `plan.mostPlaces`
    // Called after the last step, while the thread still holds all its data.
    std::function<void(Thread &)> atEnd;
};

// Returns a checksum of what it read back.
uint64_t runMutator(const Share &share);

} // namespace cliffs

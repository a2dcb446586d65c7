// Random choices that are the same on every platform, and cheap beside an allocation.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cliffs {

class Dice {
  public:
    explicit Dice(uint64_t seed) : state(seed) {}

    // `bound` is under 2^32.
    size_t below(size_t bound) {
        state = state * 6364136223846793005 + 1442695040888963407;
        return (state >> 32) * bound >> 32;
    }

  private:
    uint64_t state;
};

} // namespace cliffs

// Random choices that are the same on every platform.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>

namespace model {

class Dice {
  public:
    explicit Dice(uint64_t seed) : state(seed) {}

    // SplitMix64.
    uint64_t word() {
        uint64_t bits = state += 0x9E3779B97F4A7C15;
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
        return bits ^ bits >> 31;
    }

    size_t below(size_t bound) { return size_t(word() % bound); }
    bool oneIn(size_t count) { return below(count) == 0; }

    // From 0 to `most`, with each order of magnitude as likely as the next.
    size_t skewed(size_t most) { return below((most >> below(64 - __builtin_clzll(most | 1))) + 1); }

    template <class T> T among(std::initializer_list<T> choices) {
        return choices.begin()[below(choices.size())];
    }

    template <class Items> auto &in(Items &items) { return items[below(items.size())]; }

  private:
    uint64_t state;
};

} // namespace model

// A random way to set up a heap.
#pragma once

#include <string>
#include <vector>

#include "dice.hpp"
#include "expect.hpp"

namespace model {

struct Settings {
    static constexpr size_t SMALL_BULK = 40;
    static constexpr uint32_t FOR_BLOCKS = CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE;

    uint32_t flags = CLR_HEAP_EXACT_ROOTS;
    std::vector<std::string> keys;
    ClrValueEncoding values{};
    // How many objects one instruction may add. The model's cost grows with the heap and with the number of
    // collections, so heaps that collect all the time get a small one.
    size_t bulk = 1000;
    // How many objects of garbage one instruction may allocate.
    size_t churn = 20000;
    size_t hardLimit = 0, lohThreshold = 85000;
    bool hasSplitLimits = false, isStressed = false;

    static Settings random(Dice &dice);
    ClrHeap *createHeap() const;
    bool has(uint32_t flag) const { return flags & flag; }
    bool stacksKeep() const { return !has(CLR_HEAP_EXACT_ROOTS | CLR_HEAP_STACKS_ONLY_PIN); }
    bool allowsBlocks() const { return stacksKeep() && (flags & FOR_BLOCKS) == FOR_BLOCKS; }
    // Whether a value takes two words.
    bool hasWideValues() const { return (values.matchMask | values.tagMask) > UINTPTR_MAX; }
    bool isReference(uint64_t value) const;
    // The bits that make an address a reference in the encoding, or that make it a number.
    uint64_t decoration(Dice &dice, bool asReference) const;
};

} // namespace model

// Random layouts, described twice: as ClrSlots for the library, and word by word for the model.
#pragma once

#include <memory>
#include <vector>

#include "dice.hpp"
#include "expect.hpp"

namespace model {

enum class Strength : uint8_t { None, Strong, Weak, Key, Dependent };

// The tag of a tagged slot is the first byte of the word after it.
constexpr uint8_t TAG_MASK = 0x41, TAG_BITS = 0x40;

// What one word is for.
struct Role {
    Strength strength = Strength::None;
    uint8_t form = CLR_SLOT_REFERENCE;
    bool isTagged = false;
    bool isTraced = false;
    // From the key of an ephemeron to its value, in words.
    int8_t partner = 0;
    uint8_t tombstone = 0;
};

struct Layout {
    std::vector<Role> roles;
    std::vector<ClrSlots> runs, tracedRuns;

    void addData(size_t words) { roles.resize(roles.size() + words); }
    void addRun(uint32_t kind, size_t count);
    void addRandomRun(Dice &dice, size_t count, bool isTraced = false);
    uint32_t bytes() const { return uint32_t(8 * roles.size()); }
};

// What the callbacks of all types have seen.
struct TypeLog {
    std::vector<uint32_t> released;
    size_t unfreed = 0;
};

struct Type {
    const ClrType *real = nullptr;
    // `side` is a table outside the heap, which the trace callback finds through the word `sideWord`.
    Layout fields, element, side;
    size_t sideWord = 0;
    uint32_t instanceSize = 0, elementSize = 0, flags = 0, alignment = 0, alignedOffset = 0;
    bool hasRelease = false, hasConcurrentTrace = false, isReleased = false;
    size_t instances = 0;
    TypeLog *log = nullptr;

    bool hasSlots() const;
    // From the reference to the end of the last field or element.
    size_t extent(size_t length) const { return instanceSize + length * elementSize; }
    // What the counters charge: the header too, whole words, and never under three.
    size_t size(size_t length) const;
    void release();
};

// These belong to the library, which deletes each through its `typeFreed` callback.
Type *defineRandomType(Dice &dice, TypeLog &log);
Type *defineNodeType(TypeLog &log);
Type *defineArrayType(uint32_t kind, TypeLog &log);

Type stringType();

// Callbacks other than a concurrent trace must run on a thread of the host's, and these are marked.
extern thread_local bool isHostThread;

} // namespace model

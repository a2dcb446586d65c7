// Random types, and their callbacks.
#pragma once

#include <memory>
#include <vector>

#include "slots.hpp"

namespace model {

// What the callbacks of all types have seen.
struct TypeLog {
    // Where the objects lay.
    std::vector<uintptr_t> released;
    size_t unfreed = 0;
};

struct Type {
    const ClrType *real = nullptr;
    // `side` is a table outside the heap, which the trace callback finds through the word `sideWord`.
    Layout fields, element, side;
    size_t sideWord = 0;
    uint32_t instanceSize = 0, elementSize = 0, flags = 0, alignment = 0, alignedOffset = 0, usedOffset = 0;
    bool hasRelease = false, hasConcurrentTrace = false, isReleased = false, isBlock = false,
         hasDoubles = false;
    // Objects may change between random types that have the same. The other types have 0.
    uint64_t shape = 0;
    size_t instances = 0;
    // The instances with no shadow whose release callback has yet to run.
    int64_t unreleased = 0;
    TypeLog *log = nullptr;

    bool hasSlots() const;
    bool fitsWideValues() const;
    bool isAlignedAt(uintptr_t address) const;
    bool hasManyDoubles(size_t length) const { return hasDoubles && length >= MANY_DOUBLES; }
    // Whether an instance is a large object, whatever its size.
    bool isLargeByLength(size_t length) const { return HAS_SHORT_WORDS && hasManyDoubles(length); }
    // Not a string or a block.
    bool isArray() const { return elementSize && !isBlock && real != ClrStringType(); }
    // From the reference to the end of the last field or element.
    size_t extent(size_t length) const { return instanceSize + length * elementSize; }
    // What the counters charge: the header too, whole words, and never under three.
    size_t size(size_t length) const;
    void release();
};

// These belong to the library, which deletes each through its `typeFreed` callback.
Type *defineRandomType(Dice &dice, TypeLog &log);
Type *defineTypeOfShape(uint64_t shape, Dice &firmness, TypeLog &log);
// With a release callback, it is for instances that have no shadow.
Type *defineNodeType(TypeLog &log, bool hasRelease = false);
Type *defineVectorType(TypeLog &log);
// Each element is a weak key and a strong value.
Type *defineTableType(Pairing pairing, TypeLog &log);

Type stringType();
Type blockType(bool isScanned);

// Callbacks other than a concurrent trace must run on a thread of the host's, and these are marked.
extern thread_local bool isHostThread;

} // namespace model

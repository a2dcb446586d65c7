// The objects that programs make. They have the same fields under every collector.
#pragma once

#include <cstddef>
#include <cstdint>

namespace cliffs {

struct Node {
    const void *type;
    Node *left, *right;
    void *data;
    uint64_t id;
};

template <class Element> struct Array {
    const void *type;
    int32_t length;
    uint32_t used;

    Element *elements() { return reinterpret_cast<Element *>(this + 1); }
};

using Bytes = Array<uint8_t>;

constexpr size_t headerBytes = 8, nodeBytes = headerBytes + sizeof(Node);

} // namespace cliffs

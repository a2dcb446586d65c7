// What places and weak tables are made of. Each is known to the heap for as long as it lasts.
#pragma once

#include "types.hpp"

namespace cliffs {

// An array in the heap, kept by a registered root.
template <class Element> class HeapArray {
  public:
    HeapArray(Thread &thread, const ClrType *type, size_t length)
        : thread(thread), array(thread.newArray(type, length)) {
        requireOk(ClrAddRoots(thread.clr, &array, 1));
    }
    HeapArray(const HeapArray &) = delete;
    ~HeapArray() { requireOk(ClrRemoveRoots(thread.clr, &array)); }

    Element &operator[](size_t index) { return static_cast<Element *>(ClrElements(array))[index]; }
    ClrObject *object() { return array; }

  private:
    Thread &thread;
    ClrObject *array;
};

// The same for a block.
template <class Element> class HeapBlock {
  public:
    HeapBlock(Thread &thread, size_t length) : clr(thread.clr), block(thread.newBlock<Element>(length)) {
        requireOk(ClrAddRoots(clr, &block, 1));
    }
    HeapBlock(const HeapBlock &) = delete;
    ~HeapBlock() { requireOk(ClrRemoveRoots(clr, &block)); }

    Element &operator[](size_t index) { return block[index]; }

  private:
    ClrThread *const clr;
    Element *block;
};

class Handles {
  public:
    Handles(Thread &thread, uint32_t kind, size_t count) : clr(thread.clr), handles(count) {
        for (ClrHandle *&handle : handles) handle = thread.newHandle(kind);
    }
    Handles(const Handles &) = delete;
    ~Handles() {
        for (ClrHandle *handle : handles) requireOk(ClrFreeHandle(clr, handle));
    }

    Node *get(size_t index) { return asNode(ClrGetHandleTarget(clr, handles[index])); }
    void set(size_t index, Node *node) { requireOk(ClrSetHandleTarget(clr, handles[index], asObject(node))); }
    void setDependent(size_t index, Node *node) {
        requireOk(ClrSetHandleDependent(clr, handles[index], asObject(node)));
    }

  private:
    ClrThread *const clr;
    std::vector<ClrHandle *> handles;
};

// References in memory from malloc, which is the context of one hook.
class HookedRow {
  public:
    using Row = std::vector<Node *>;

    HookedRow(Thread &thread, size_t count, ClrHooks hooks) : row(count), clr(thread.clr) { install(hooks); }
    HookedRow(const HookedRow &) = delete;
    ~HookedRow() { install({}); }

    Row row;

  private:
    void install(ClrHooks hooks) {
        hooks.size = sizeof hooks;
        hooks.context = &row;
        requireOk(ClrSetHooks(clr, &hooks));
    }

    ClrThread *const clr;
};

} // namespace cliffs

// What a host of Boehm's collector would use for each kind of place and of weak table.
#include "places.hpp"

namespace cliffs {
namespace {

Node **newRoots(size_t count) { return orStop<Node *>(GC_malloc_uncollectable(count * sizeof(Node *))); }

class HeapArray : public Places {
  public:
    HeapArray(size_t count, size_t stride) : root(orStop<Node **>(newRoots(1))), stride(stride) {
        *root = orStop<Node *>(GC_malloc(count * stride * sizeof(Node *)));
    }
    ~HeapArray() override { GC_free(root); }
    Node *get(size_t index) override { return (*root)[index * stride]; }
    void set(size_t index, Node *node) override { (*root)[index * stride] = node; }

  private:
    Node ***const root;
    const size_t stride;
};

class RootBlock : public Places {
  public:
    explicit RootBlock(size_t count) : roots(newRoots(count)) {}
    ~RootBlock() override { GC_free(roots); }
    Node *get(size_t index) override { return roots[index]; }
    void set(size_t index, Node *node) override { roots[index] = node; }

  private:
    Node **const roots;
};

class SingleRoots : public Places {
  public:
    explicit SingleRoots(size_t count) : roots(count) {
        for (Node **&root : roots) root = newRoots(1);
    }
    ~SingleRoots() override {
        for (Node **root : roots) GC_free(root);
    }
    Node *get(size_t index) override { return *roots[index]; }
    void set(size_t index, Node *node) override { *roots[index] = node; }

  private:
    std::vector<Node **> roots;
};

// Memory from malloc is not scanned.
class DisappearingLinks : public WeakTable {
  public:
    DisappearingLinks(size_t count, bool isLong) : links(count), isLong(isLong) {}
    ~DisappearingLinks() override {
        for (void *&link : links) (isLong ? GC_unregister_long_link : GC_unregister_disappearing_link)(&link);
    }

    // Links are cleared with the other threads running, but under the lock.
    Node *get(size_t index) override {
        auto read = [](void *link) { return *static_cast<void **>(link); };
        return static_cast<Node *>(GC_call_with_alloc_lock(read, &links[index]));
    }

    // The link is written last, so that the death of its earlier target cannot clear it.
    void set(size_t index, Node *key, Node *) override {
        (isLong ? GC_register_long_link : GC_general_register_disappearing_link)(&links[index], key);
        links[index] = key;
    }

  private:
    std::vector<void *> links;
    const bool isLong;
};

} // namespace

std::unique_ptr<Places> makePlaces(Thread &, Hold hold, size_t count, Node **variables) {
    if (!isRoot(hold)) return std::make_unique<HeapArray>(count, hold == Hold::tagByte ? 2 : 1);
    switch (hold) {
    case Hold::locals:
    case Hold::globals: return std::make_unique<Variables>(variables, count);
    case Hold::singles:
    case Hold::handles:
    case Hold::pinned: return std::make_unique<SingleRoots>(count);
    default: return std::make_unique<RootBlock>(count);
    }
}

std::unique_ptr<WeakTable> makeWeakTable(Thread &, Weak weak, size_t count) {
    if (weak == Weak::none) return nullptr;
    return std::make_unique<DisappearingLinks>(count, weak == Weak::longHandles || weak == Weak::longSlots);
}

} // namespace cliffs

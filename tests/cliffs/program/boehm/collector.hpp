// The interface of ../clrheap/collector.hpp on Boehm's collector, which needs no roots, barriers or pins.
#pragma once

#define GC_THREADS // gc.h then redirects pthread_create, which registers the thread
#include <gc.h>

#include <algorithm>

#include "objects.hpp"
#include "outcome.hpp"
#include "plan.hpp"

namespace cliffs {

template <class T> T *orStop(void *memory) {
    if (!memory) stop(Exit::outOfMemory);
    return static_cast<T *>(memory);
}

class Thread {
  public:
    explicit Thread(const Recipe &recipe)
        : finalizes(recipe.type == Type::finalizer || recipe.type == Type::release),
          frees(hasBlocks(recipe.step)) {}

    Node *newNode() {
        Node *node = orStop<Node>(GC_malloc(sizeof(Node)));
        node->type = "Node";
        return node;
    }

    Node *newHead(bool) {
        Node *head = newNode();
        if (finalizes)
            GC_register_finalizer_no_order(
                head, [](void *, void *) {}, nullptr, nullptr, nullptr);
        return head;
    }

    Bytes *newBytes(size_t length) {
        Bytes *bytes = orStop<Bytes>(GC_malloc_atomic(sizeof(Bytes) + length));
        *bytes = {"Bytes", int32_t(length), 0};
        return bytes;
    }

    // GC_realloc leaves no room to spare, so a host would.
    Bytes *growBytes(Bytes *bytes, size_t length) {
        if (length <= size_t(bytes->length)) return bytes;
        length = std::max<size_t>(length, bytes->length + bytes->length / 2);
        bytes = orStop<Bytes>(GC_realloc(bytes, sizeof(Bytes) + length));
        bytes->length = length;
        return bytes;
    }

    void free(void *block) {
        if (frees) GC_free(block);
    }

    template <class T> void store(Node *, T *&field, T *value) { field = value; }
    void pushRoot(void *) {}
    void popRoot() {}
    void pin(Node *) {}
    void watch(Node *) {}
    template <class Call> void block(Call call) { call(); }
    void excludeGlobals(void *start, void *end) { GC_exclude_static_roots(start, end); }
    void reportCounters() { report("collections", GC_get_gc_no()); }

    void runFinalizers() {
        if (finalizes) GC_invoke_finalizers();
    }

  private:
    const bool finalizes, frees;
};

// As benches/c/adapter_boehm.h configures it. The port's step means nothing here, and there is no limit.
inline void startCollector(const Plan &plan) {
    const Recipe &recipe = plan.recipe;
    if (recipe.hold == Hold::fibers || isChain(recipe.hold) || recipe.type == Type::aligned ||
        hasValues(recipe.weak) || recipe.sideBytes || recipe.audited())
        stop(Exit::unsupported, "Boehm's collector has no equivalent");
    GC_set_all_interior_pointers(0);
    GC_set_finalize_on_demand(1);
    GC_INIT();
    GC_set_warn_proc(GC_ignore_warn_proc);
}

inline void auditSurvivors(Thread &, const Recipe &) {}
inline void auditDrop(Thread &, const Recipe &) {}
inline void reportPauses() {}

} // namespace cliffs

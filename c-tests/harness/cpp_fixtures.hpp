// What the cases of the C++ header share.
#ifndef CPP_FIXTURES_HPP
#define CPP_FIXTURES_HPP

#include "clrheap.hpp"
#include "harness.h"

struct Link : clr::Object {
    clr::Field<Link *> next;
    Int64 id;
};

// Counts its releases in a variable outside the heap.
struct Counted : clr::Object {
    int *releases;
    void release() noexcept { ++*releases; }
};

inline Link *newLink(int64_t id) {
    Link *link = clr::make<Link>();
    link->id = id;
    return link;
}

inline Counted *newCounted(int &releases) {
    Counted *counted = clr::make<Counted>();
    counted->releases = &releases;
    return counted;
}

inline clr::Heap exactHeap(const char *setting = "GCStress=0") {
    return clr::Heap({CLR_HEAP_EXACT_ROOTS, {"HeapVerify=1", setting}});
}

inline size_t rootCount() { return ClrMarkRoots(clr::Thread::current()); }

#define CHECK_THROWS(expression, expected, part)                                                             \
    do {                                                                                                     \
        try {                                                                                                \
            (void)(expression);                                                                              \
            FAIL("%s did not throw", #expression);                                                           \
        } catch (const clr::Error &error) {                                                                  \
            CHECK_TEXT(ClrStatusName(error.status()), ClrStatusName(expected));                              \
            CHECK_CONTAINS(error.what(), part);                                                              \
        }                                                                                                    \
    } while (0)

#endif

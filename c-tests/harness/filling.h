/* Filling a heap until it refuses. */
#ifndef FILLING_H
#define FILLING_H

#include "fixtures.h"

/* A chain of arrays, the newest first. Each links to the one before it in its first element, and the rest of
 * it is NULL. It is a root once `start_chain` has seen it. */
typedef struct Chain {
    NodeArray *newest;
    int64_t count, bytes;
} Chain;

static inline void start_chain(ClrThread *thread, Chain *chain) {
    *chain = (Chain){0};
    ClrPushRoot(thread, &chain->newest);
}

/* Adds an array that takes `size` bytes, in whole words from four up. Returns false if there is no memory. */
static inline bool extend_chain(ClrThread *thread, Chain *chain, int64_t size, bool pinned) {
    int32_t length = (int32_t)((size - ARRAY_BASE_BYTES) / WORD_BYTES);
    NodeArray *array =
        (NodeArray *)(pinned ? AllocateNewArray(nodes_type, length, CLR_ALLOC_PINNED_OBJECT_HEAP)
                             : ClrNewArray(thread, nodes_type, length));
    if (!array) {
        CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
        return false;
    }
    /* Writing it makes it resident. */
    memset(ClrElements((ClrObject *)array), 0, (size_t)length * WORD_BYTES);
    array->items[0] = (Node *)chain->newest;
    *chain = (Chain){.newest = array, .count = chain->count + 1, .bytes = chain->bytes + size};
    return true;
}

static inline void grow_chain(ClrThread *thread, Chain *chain, int64_t size, int64_t bytes) {
    while (chain->bytes < bytes)
        if (!extend_chain(thread, chain, size, false)) FAIL("%s", ClrLastErrorMessage());
}

/* Checks that nothing of it was lost, and drops it. Gives the bytes that it had. */
static inline int64_t drop_chain(Chain *chain) {
    int64_t count = 0, bytes = chain->bytes;
    for (NodeArray *array = chain->newest; array; array = (NodeArray *)array->items[0], count++)
        CHECK_EQ(((ClrObjectHead *)array)->type, nodes_type);
    CHECK_EQ(count, chain->count);
    *chain = (Chain){0};
    return bytes;
}

/* How many bytes of live objects of `size` the heap takes before it refuses. They are garbage afterwards. */
static inline int64_t capacity_for(ClrThread *thread, int64_t size, bool pinned) {
    Chain chain;
    start_chain(thread, &chain);
    while (extend_chain(thread, &chain, size, pinned)) CHECK_LT(chain.bytes, 4 * GIB);
    ClrPopRoots(thread, 1);
    return drop_chain(&chain);
}

#define CHECK_BETWEEN(value, least, most)                                                                    \
    do {                                                                                                     \
        int64_t between = (value);                                                                           \
        CHECK_GE(between, least);                                                                            \
        CHECK_LE(between, most);                                                                             \
    } while (0)

#endif

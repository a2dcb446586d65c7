/* Making blocks and watching them die. The stack is scanned, so what is to die is touched only in NOINLINE
 * functions. */
#ifndef BLOCKS_H
#define BLOCKS_H

#include "cycles.h"

enum { BLOCK_FLAGS = CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE };

typedef struct Link {
    struct Link *next;
    char *text;
    int64_t id;
} Link;

static inline ClrThread *start(const char *settings) { return start_heap(BLOCK_FLAGS, settings); }

static inline void *filled(void *block, uint8_t fill, size_t size) {
    if (!block) FAIL("%s", ClrLastErrorMessage());
    CHECK_EQ((uintptr_t)block % 16, 0);
    return memset(block, fill, size);
}

static inline void *new_block(size_t size, uint8_t fill) { return filled(ClrMalloc(size), fill, size); }
static inline void *new_data(size_t size, uint8_t fill) { return filled(ClrMallocData(size), fill, size); }

static inline void *resized(void *block, size_t size) { return filled(ClrRealloc(block, size), 0, 0); }

static NOINLINE __attribute__((unused)) void make_garbage(int64_t bytes) {
    for (; bytes > 0; bytes -= 256) new_data(232, 0xAB);
}

static inline Link *new_links(int64_t count) {
    Link *list = NULL;
    while (count > 0) {
        Link *link = new_block(sizeof *link, 0);
        *link = (Link){.next = list, .id = --count};
        link->text = new_data((size_t)count % 50, (uint8_t)count);
        list = link;
    }
    return list;
}

static inline void check_links(const Link *list, int64_t count) {
    for (int64_t id = 0; id < count; id++, list = list->next) {
        CHECK_EQ(list->id, id);
        CHECK_BYTES(list->text, (uint8_t)id, (size_t)id % 50);
    }
    CHECK_EQ(list, NULL);
}

#define COLLECT_UNSEEN(thread) (wipe_stack(), collect(thread, 2))

static NOINLINE __attribute__((unused)) bool is_alive(ClrThread *thread, ClrHandle *witness) {
    return target_of(thread, witness);
}

/* Stores the address of a new block of sevens, plus `added`, and gives a weak handle to it. */
static NOINLINE __attribute__((unused)) ClrHandle *put_block(ClrThread *thread, void *slot, size_t size,
                                                             uintptr_t added) {
    void *block = new_block(size, 7);
    *(volatile ClrPrivateWord *)slot = (uintptr_t)block + added;
    return new_handle(thread, block, CLR_HANDLE_WEAK_LONG);
}

static NOINLINE __attribute__((unused)) void check_held(ClrThread *thread, ClrHandle *witness,
                                                        const void *slot, size_t size, uintptr_t added) {
    void *block = target_of(thread, witness);
    CHECK_EQ(*(const ClrPrivateWord *)slot, (uintptr_t)block + added);
    CHECK_BYTES(block, 7, size);
}

#endif

#ifndef PORTING_CHECK_H
#define PORTING_CHECK_H

#include <clrheap_inline.h>
#include <stdio.h>
#include <stdlib.h>

/* Exits unless `condition` holds, with the heap's last error. */
#define CHECK(condition) ((condition) ? (void)0 : failCheck(#condition, __LINE__))

static inline _Noreturn void failCheck(const char *condition, int line) {
    fprintf(stderr, "line %d: %s is false. Last error: %s\n", line, condition, ClrLastErrorMessage());
    exit(EXIT_FAILURE);
}

/* Exact roots let a program see objects move and die: no stale word on the stack holds them. */
static inline ClrThread *startWithExactRoots(void) {
    ClrHeapOptions options = {.size = sizeof options, .flags = CLR_HEAP_EXACT_ROOTS};
    CHECK(ClrConfigureDefaultHeap(&options) == CLR_OK && ClrCurrentThread());
    return ClrCurrentThread();
}

static inline const ClrType *defineArray(const char *name, uint32_t size, const ClrSlots *slots,
                                         size_t count) {
    ClrTypeDescriptor descriptor = {.size = sizeof descriptor,
                                    .name = name,
                                    .instanceSize = sizeof(ClrArrayHead),
                                    .elementSize = size,
                                    .elementSlots = slots,
                                    .elementSlotCount = count};
    return ClrDefineType(&descriptor);
}

static inline void collectAll(ClrThread *thread) {
    CHECK(ClrCollect(thread, 2, CLR_COLLECT_COMPACTING) == CLR_OK);
}

#endif

/* The CLR's rules on sizes, for words of either size. So a replay can check a rule against the tables, which
 * are of 64-bit .NET, before it applies that to the target. */
#ifndef SIZES_H
#define SIZES_H

#include "fixtures.h"

enum { DOTNET_WORD = 8, LOH_THRESHOLD = 85000, MANY_DOUBLES = 1000 };

/* The most that an object may take. No length comes near it with 64 bits. */
#define MAX_OBJECT_BYTES ((int64_t)(INTPTR_MAX - 64 * KIB + 1))

typedef struct Footprint {
    int64_t bytes;
    bool is_large;
} Footprint;

static inline int64_t rounded_to(int word, int64_t bytes) { return (bytes + word - 1) / word * word; }

/* The header, the type word, the length with any padding, and the elements. Its exact size makes it large. */
static inline Footprint array_footprint(int word, int64_t length, int64_t element_size, bool has_doubles) {
    int64_t exact = 3 * word + length * element_size;
    return (Footprint){rounded_to(word, exact),
                       exact >= LOH_THRESHOLD || (word == 4 && has_doubles && length >= MANY_DOUBLES)};
}

/* The units follow the length at once, and have a terminator. Its rounded size makes it large. */
static inline Footprint string_footprint(int word, int64_t length) {
    int64_t bytes = rounded_to(word, 2 * word + 4 + 2 * (length + 1));
    return (Footprint){bytes, bytes >= LOH_THRESHOLD};
}

static inline int32_t generation_at_birth(Footprint footprint, bool pinned) {
    return pinned || footprint.is_large ? 2 : 0;
}

static inline const char *heap_for(Footprint footprint, bool pinned) {
    return pinned ? "poh" : footprint.is_large ? "loh" : "soh";
}

/* The default heap, for a case that makes an object of over 1 GiB. */
static inline ClrThread *start_vast_heap(const char *settings) {
    require_memory(2 * GIB);
    ClrThread *thread = start_exact_heap(settings);
    if (thread->heapSize <= GIB)
        skip_under(EMULATOR, "qemu-arm's first stack says that addresses end at 1 GiB");
    return thread;
}

static inline const ClrType *define_doubles(void) {
    return ClrDefineType(&(ClrTypeDescriptor){.size = sizeof(ClrTypeDescriptor),
                                              .name = "double[]",
                                              .instanceSize = sizeof(ClrArrayHead),
                                              .elementSize = sizeof(double),
                                              .flags = CLR_TYPE_DOUBLE_ELEMENTS});
}

#endif

/* Objects of every size can fill nearly all of a hard limit. */
#include "allowances.h"
#include "filling.h"

#define LIMIT (64 * MIB)
/* The two bitmaps have a bit each for a word: 3% with long words, and 6% with short ones. */
#define LEAST_PERCENT (91 - 25 / WORD_BYTES)

/* Each is just too big for one more to fit in a region or in its last page, or is the first to get a run.
 * Their order has runs and small regions take over each other's memory. */
static const int64_t SIZES[] = {16392, 21848, 6560,  32776, 13112, 36872,   13320,
                                65544, 24584, 45064, 8200,  22536, MIB + 8, LIMIT / 20 / 8 * 8};

typedef struct Filling {
    uint32_t heap_flags;
    bool has_references, pinned;
} Filling;

static unsigned char *last_byte(Node *array, int64_t size) {
    return (unsigned char *)ClrElements((ClrObject *)array) + size - ARRAY_BASE_BYTES - 1;
}

static int64_t capacity_for_bytes(ClrThread *thread, int64_t size, bool pinned) {
    NodeArray *all = new_nodes(thread, (int32_t)(LIMIT / size), false);
    ClrPushRoot(thread, &all);
    int32_t count = 0, length = (int32_t)(size - ARRAY_BASE_BYTES);
    for (ClrObject *array; (array = ClrAllocateArray(thread, bytes_type, length, pinned)); count++) {
        memset(ClrElements(array), count % 255 + 1, (size_t)length);
        CLR_STORE(thread, all->items[count], (Node *)array);
    }
    CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
    for (int32_t i = 0; i < count; i++) CHECK_EQ(*last_byte(all->items[i], size), i % 255 + 1);
    ClrPopRoots(thread, 1);
    return count * size;
}

static void check_every_size(Filling filling) {
    ClrThread *thread = start_heap(CLR_HEAP_EXACT_ROOTS | filling.heap_flags, "GCHeapHardLimit=64M");
    int64_t before = resident_bytes();
    for (int i = 0; i < COUNT_OF(SIZES); i++) {
        set_context("size %d", (int)SIZES[i]);
        int64_t capacity = filling.has_references ? capacity_for(thread, SIZES[i], filling.pinned)
                                                  : capacity_for_bytes(thread, SIZES[i], filling.pinned);
        CHECK_GE(capacity, LIMIT * LEAST_PERCENT / 100);
        CHECK_LE(last_collection(thread).totalCommittedBytes, LIMIT);
        CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
    }
}

TEST(byte_arrays) { check_every_size((Filling){0}); }
TEST(reference_arrays) { check_every_size((Filling){.has_references = true}); }
TEST(pinned_arrays) { check_every_size((Filling){.pinned = true}); }

TEST(where_nothing_moves) {
    check_every_size((Filling){.heap_flags = CLR_HEAP_NEVER_MOVE, .has_references = true});
}

TEST(without_barriers) {
    check_every_size((Filling){.heap_flags = CLR_HEAP_NEVER_MOVE | CLR_HEAP_NO_BARRIERS});
}

/* Leaves a third of a full heap, so that each trimmed region has holes before its shortened end. */
static void check_reuse_of_trimmed_regions(const void *argument) {
    const Filling *filling = argument;
    ClrThread *thread =
        start_heap(CLR_HEAP_EXACT_ROOTS | filling->heap_flags, "GCHeapHardLimit=16M HeapVerify=1");
    int64_t before = resident_bytes();
    Chain chains[3];
    for (int i = 0; i < 3; i++) start_chain(thread, &chains[i]);
    for (int i = 0; extend_chain(thread, &chains[i % 3], 16392, filling->pinned);) i++;
    drop_chain(&chains[1]);
    drop_chain(&chains[2]);
    int64_t capacity = capacity_for(thread, 1024, filling->pinned);
    set_context("%s", ClrLastErrorMessage());
    CHECK_GE(chains[0].bytes + capacity, 16 * MIB * LEAST_PERCENT / 100);
    drop_chain(&chains[0]);
    CHECK_LE(last_collection(thread).totalCommittedBytes, 16 * MIB);
    CHECK_LE(peak_resident_bytes() - before, 16 * MIB + CODE_BYTES);
}

TEST(trimmed_regions_are_packed_again_within_the_limit) {
    CHECK_PASSES(check_reuse_of_trimmed_regions, &(Filling){0});
}

TEST(their_holes_are_filled_within_the_limit) {
    CHECK_PASSES(check_reuse_of_trimmed_regions, &(Filling){.pinned = true});
}

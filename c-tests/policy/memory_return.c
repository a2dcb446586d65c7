/* Memory goes back to the OS, and what stays does not make the heap grow without bound. */
#include <stdio.h>

#include "allowances.h"
#include "filling.h"

/* Makes a gigabyte of live objects of `size`, and drops them. */
static ClrThread *start_after_spike(const char *settings, int64_t size) {
    require_memory(2 * GIB);
    ClrThread *thread = start_exact_heap(settings);
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, size, GIB);
    CHECK_GE(resident_bytes(), GIB);
    /* A cycle under way would keep the spike, for as long as the scheduler holds its marker back. */
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    ClrPopRoots(thread, 1);
    return thread;
}

TEST(a_full_collection_gives_back_a_spike_of_small_objects) {
    collect(start_after_spike("", 512), 2);
    CHECK_LT(resident_bytes(), 64 * MIB);
}

TEST(a_full_collection_gives_back_a_spike_of_large_objects) {
    collect(start_after_spike("", MIB), 2);
    CHECK_LT(resident_bytes(), 64 * MIB);
}

TEST(a_spike_decays_as_the_program_runs_on) {
    ClrThread *thread = start_after_spike("", 512);
    for (int64_t allocated = 0; resident_bytes() >= 64 * MIB; allocated += 64 * MIB) {
        CHECK_LT(allocated, 8 * GIB);
        churn(thread, 64 * MIB);
    }
}

TEST(a_checkerboard_of_gigabytes_gives_back_half_and_takes_few_mappings) {
    enum { SQUARE = 128 * KIB, SQUARES = (HAS_LONG_WORDS ? 4 : 1) * GIB / SQUARE };
    const int64_t half = (int64_t)SQUARES / 2 * SQUARE;
    require_memory(2 * half + GIB);
    ClrThread *thread = start_exact_heap("");
    NodeArray *board = new_nodes(thread, SQUARES, false);
    ClrPushRoot(thread, &board);
    for (int i = 0; i < SQUARES; i++)
        CLR_STORE(thread, board->items[i], (Node *)new_bytes(thread, SQUARE - ARRAY_BASE_BYTES, 1, false));
    for (int i = 0; i < SQUARES; i += 2) board->items[i] = NULL;
    collect(thread, 2);
    CHECK_BETWEEN(resident_bytes(), half, half + half / 16);
    if (HAS_PROC) CHECK_LT(count_mappings(), 1000);
}

/* Of each 64 KB that grows old, one node stays for good. Each round passes 8 MB through. */
static void check_sparse_survivors(const char *settings, int rounds, bool pinned) {
    enum { MAX_ROUNDS = 128, PER_ROUND = 128, STRIDE = 64 * KIB / NODE_BYTES };
    static ClrHandle *kept[MAX_ROUNDS * PER_ROUND];
    ClrThread *thread = start_exact_heap(settings);
    int count = 0;
    for (int round = 0; round < rounds; round++)
        for (Node *node = new_list(thread, PER_ROUND * STRIDE), *next; node; node = next) {
            next = node->next;
            if (node->id % STRIDE) continue;
            node->next = NULL;
            kept[count++] =
                ClrCreateHandle(thread, (ClrObject *)node, pinned ? CLR_HANDLE_PINNED : CLR_HANDLE_STRONG);
        }
    for (int i = 0; i < count; i++) CHECK_NODE(ClrGetHandleTarget(thread, kept[i]), i % PER_ROUND * STRIDE);
    CHECK_LT(peak_resident_bytes(), 64 * MIB);
}

TEST(one_survivor_in_each_region_does_not_grow_the_heap) {
    check_sparse_survivors("GCGen0MaxBudget=2M" MODEST_RANGE, 128, false);
}

TEST(one_old_pin_in_each_region_does_not_grow_the_heap) {
    check_sparse_survivors("GCGen0MaxBudget=2M " PACING_CLOCK MODEST_RANGE, 128, true);
}

TEST(promotion_between_pins_passes_the_verifier) {
    check_sparse_survivors("GCGen0MaxBudget=2M HeapVerify=1", 10, true);
}

TEST(old_pins_fit_under_a_tight_limit) {
    check_sparse_survivors("GCHeapHardLimit=24M " PACING_CLOCK, 64, true);
}

/* A slow pause or a marker that waits for a CPU would change the count. */
static int64_t full_collections_among_pins(const char *settings) {
    enum { PINS = 2048, STRIDE = 64 };
    ClrThread *thread = start_heap(CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_THREADS, settings);
    Node *list = new_list(thread, 6 * MIB / NODE_BYTES);
    ClrPushRoot(thread, &list);
    NodeArray *all = new_nodes(thread, PINS * STRIDE, false);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < PINS * STRIDE; i++)
        CLR_STORE(thread, all->items[i], (Node *)new_bytes(thread, 1000, 1, false));
    compact(thread);
    for (int i = 0; i < PINS; i++)
        CHECK(ClrCreateHandle(thread, (ClrObject *)all->items[i * STRIDE], CLR_HANDLE_PINNED));
    all = NULL;
    int64_t before = ClrCollectionCount(thread, 2);
    churn(thread, 2 * GIB);
    return ClrCollectionCount(thread, 2) - before;
}

TEST(holes_that_pins_keep_open_bring_on_no_run_of_full_collections) {
    CHECK_BETWEEN(full_collections_among_pins("GCCountedTime=1"), 1, 4);
}

/* With this goal, what is alive is too much for a blocking collection. */
TEST(holes_that_pins_keep_open_bring_on_no_run_of_cycles) {
    CHECK_BETWEEN(full_collections_among_pins("GCCountedTime=1 GCPauseGoal=1"), 1, 8);
}

TEST(young_pins_that_stay_for_good_do_not_grow_the_heap) {
    enum { PINS = 16384 };
    static ClrHandle *pins[PINS];
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < PINS; i++) {
        pins[i] = ClrCreateHandle(thread, (ClrObject *)new_node(thread, i), CLR_HANDLE_PINNED);
        churn(thread, 64 * KIB);
    }
    for (int i = 0; i < PINS; i++) CHECK_NODE(ClrGetHandleTarget(thread, pins[i]), i);
    CHECK_LT(peak_resident_bytes(), 64 * MIB);
}

/* Each pin splits a gap, so ever fewer gaps fit what is allocated. */
TEST(pins_between_bigger_objects_do_not_grow_the_heap) {
    enum { PINS = 16384 };
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < PINS; i++) {
        CHECK(ClrCreateHandle(thread, (ClrObject *)new_node(thread, i), CLR_HANDLE_PINNED));
        for (int j = 0; j < 4; j++) new_bytes(thread, 16000, 1, false);
    }
    CHECK_LT(peak_resident_bytes(), 64 * MIB);
}

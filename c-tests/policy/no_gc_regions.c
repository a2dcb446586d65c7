/* No-GC regions: no collection within the budget, and each way of losing one. */
#include <sched.h>
#include <stdatomic.h>

#include "fixtures.h"

static void start_region(ClrThread *thread, int64_t total) {
    CHECK_OK(ClrStartNoGcRegion(thread, total, CLR_ANY_LOH_SIZE, false));
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_NO_GC_REGION);
}

static void check_lost(ClrThread *thread, const char *why) {
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_INTERACTIVE);
    CHECK_STATUS(ClrEndNoGcRegion(thread), CLR_INVALID_OPERATION, why);
    CHECK_STATUS(ClrEndNoGcRegion(thread), CLR_INVALID_OPERATION, "none was started");
}

TEST(one_full_collection_comes_first_and_none_inside) {
    ClrThread *thread = start_exact_heap("");
    start_region(thread, 64 * MIB);
    churn(thread, 64 * MIB);
    for (int i = 0; i < 64; i++) new_bytes(thread, MIB - ARRAY_BASE_BYTES, 1, i % 2);
    for (int generation = 0; generation < 3; generation++)
        CHECK_EQ(ClrCollectionCount(thread, generation), 1);
    CHECK_OK(ClrEndNoGcRegion(thread));
    check_lost(thread, "none was started");
    churn(thread, MIB);
    CHECK_GT(ClrCollectionCount(thread, 0), 1);
}

static void churn_a_quarter(ClrThread *thread, int index) {
    (void)index;
    churn(thread, 8 * MIB);
}

TEST(threads_share_the_budget_to_the_byte) {
    ClrThread *thread = start_exact_heap("");
    start_region(thread, 32 * MIB);
    run_threads(thread, 4, churn_a_quarter);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    new_node(thread, 0);
    check_lost(thread, "more was allocated");
}

TEST(large_objects_keep_to_their_share) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrStartNoGcRegion(thread, 8 * MIB, MIB, true));
    new_bytes(thread, 900000, 1, false);
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_NO_GC_REGION);
    new_bytes(thread, 900000, 1, false);
    check_lost(thread, "more was allocated");
}

TEST(a_collection_or_another_start_ends_it) {
    ClrThread *thread = start_exact_heap("");
    start_region(thread, 1);
    collect(thread, 0);
    check_lost(thread, "a collection was asked for");
    start_region(thread, MIB);
    CHECK_STATUS(ClrStartNoGcRegion(thread, MIB, MIB, false), CLR_INVALID_OPERATION, "open already");
    check_lost(thread, "another was started");
}

TEST(neither_stress_nor_pressure_collects_inside) {
    ClrThread *thread = start_exact_heap("GCStress=1");
    start_region(thread, MIB);
    CHECK_OK(ClrAddMemoryPressure(thread, GIB));
    churn(thread, MIB);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    CHECK_OK(ClrEndNoGcRegion(thread));
}

TEST(the_latency_mode_is_locked_inside_and_comes_back) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrSetLatencyMode(thread, CLR_LATENCY_BATCH));
    start_region(thread, MIB);
    CHECK_STATUS(ClrSetLatencyMode(thread, CLR_LATENCY_LOW), CLR_INVALID_OPERATION, "no-GC region");
    CHECK_OK(ClrEndNoGcRegion(thread));
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_BATCH);
}

TEST(bad_sizes_are_refused) {
    ClrThread *thread = start_exact_heap("");
    CHECK_STATUS(ClrStartNoGcRegion(thread, 0, -1, false), CLR_ARGUMENT_OUT_OF_RANGE, "totalSize is 0");
    CHECK_STATUS(ClrStartNoGcRegion(thread, 8, 0, false), CLR_ARGUMENT_OUT_OF_RANGE, "lohSize is 0");
    CHECK_STATUS(ClrStartNoGcRegion(thread, 8, 9, false), CLR_ARGUMENT_OUT_OF_RANGE, "lohSize is 9");
    CHECK_STATUS(ClrStartNoGcRegion(thread, INT64_MAX, -1, false), CLR_OUT_OF_MEMORY, "cannot promise");
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    /* Each byte of either kind may take several addresses. */
    start_region(thread, (HAS_LONG_WORDS ? 300 : 100) * MIB);
}

TEST(a_size_keeps_the_bits_above_32) {
    ClrThread *thread = start_exact_heap("GCRegionRange=1G");
    int64_t size = 4 * GIB + MIB;
    CHECK_STATUS(ClrStartNoGcRegion(thread, size, CLR_ANY_LOH_SIZE, false), CLR_OUT_OF_MEMORY,
                 "cannot promise");
    CHECK_STATUS(ClrStartNoGcRegion(thread, size, size, false), CLR_OUT_OF_MEMORY, "cannot promise");
    CHECK_STATUS(ClrStartNoGcRegion(thread, GIB, 1, false), CLR_OUT_OF_MEMORY, "cannot promise");
}

/* The sizes are those that pack worst into a region, and that round up worst to pages. */
TEST(the_greatest_promise_under_a_limit_is_kept) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=32M");
    const int32_t sizes[] = {13112, 16392};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        int64_t total = 32 * MIB;
        while (ClrStartNoGcRegion(thread, total, 1, false) != CLR_OK) total -= MIB / 4;
        CHECK_GT(total, 20 * MIB);
        for (; total > sizes[i]; total -= sizes[i]) new_bytes(thread, sizes[i] - ARRAY_BASE_BYTES, 1, false);
        CHECK_OK(ClrEndNoGcRegion(thread));
    }
}

TEST(only_a_start_that_may_block_compacts_for_room) {
    enum { LENGTH = 24 * MIB / NODE_BYTES };
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=32M");
    Node *list = new_list(thread, LENGTH);
    ClrPushRoot(thread, &list);
    make_old(thread);
    for (Node *node = list; node && node->next; node = node->next)
        if (node->id % 4 == 0) CLR_STORE(thread, node->next, node->next->next);
    CHECK_STATUS(ClrStartNoGcRegion(thread, 7 * MIB, 1, true), CLR_OUT_OF_MEMORY, "cannot promise");
    CHECK_OK(ClrStartNoGcRegion(thread, 7 * MIB, 1, false));
}

static atomic_bool is_watching;

/* The second thread holds up the first one's pause until it has entered its own call. */
static void start_beside_another(ClrThread *thread, int index) {
    if (index == 0) {
        while (!is_watching) sched_yield();
    } else {
        is_watching = true;
        while (!__atomic_load_n(&thread->pollRequested, __ATOMIC_RELAXED)) sched_yield();
    }
    ClrStatus status = ClrStartNoGcRegion(thread, MIB, CLR_ANY_LOH_SIZE, false);
    CHECK_EQ(status, index == 0 ? CLR_OK : CLR_INVALID_OPERATION);
}

TEST(of_two_starts_at_the_same_moment_only_one_succeeds) {
    ClrThread *thread = start_exact_heap("");
    run_threads(thread, 2, start_beside_another);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    check_lost(thread, "another was started");
}

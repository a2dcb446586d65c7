/* The hard limit: how much of it objects can use, that it holds for real memory, and what happens at it. */
#include <stdio.h>

#include "allowances.h"
#include "cycles.h"
#include "filling.h"

#define LIMIT (64 * MIB)

static void check_fills(const void *argument) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M");
    int64_t before = resident_bytes();
    CHECK_BETWEEN(capacity_for(thread, *(const int64_t *)argument, false), LIMIT * 9 / 10, LIMIT);
    CHECK_CONTAINS(ClrLastErrorMessage(), "GCHeapHardLimit is 67108864");
    CHECK_LE(last_collection(thread).totalCommittedBytes, LIMIT);
    CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
    CHECK_LE(ClrCollectionCount(thread, 2), 12);
}

TEST(small_objects_fill_nine_tenths) {
    const int64_t sizes[] = {32, 104, 264, 520, 1016};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        set_context("size %d", (int)sizes[i]);
        CHECK_PASSES(check_fills, &sizes[i]);
    }
}

TEST(mixed_sizes_among_garbage_fill_nine_tenths) {
    ClrThread *thread = start_conservative_heap("GCHeapHardLimit=64M");
    int64_t before = resident_bytes();
    uint64_t seed = 1;
    Chain chain;
    start_chain(thread, &chain);
    while (extend_chain(thread, &chain, 32 + 8 * random_below(&seed, 124), false))
        ClrNewArray(thread, bytes_type, (int32_t)random_below(&seed, 3000));
    CHECK_GE(drop_chain(&chain), LIMIT * 9 / 10);
    CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
}

TEST(freed_space_serves_any_other_size) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M");
    int64_t before = resident_bytes();
    const int64_t sizes[] = {64, 4 * MIB, 512, 20 * KIB, 30 * MIB, 100 * KIB, 64};
    for (int i = 0; i < 2 * COUNT_OF(sizes); i++) {
        set_context("size %d, pinned %d", (int)sizes[i / 2], i % 2);
        CHECK_GE(capacity_for(thread, sizes[i / 2], i % 2), LIMIT * 85 / 100);
    }
    CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
}

TEST(scattered_survivors_make_way_for_a_large_object) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M");
    int64_t before = resident_bytes();
    Chain kept, dropped;
    start_chain(thread, &kept);
    start_chain(thread, &dropped);
    while (extend_chain(thread, &dropped, 896, false) && extend_chain(thread, &kept, 128, false)) {
    }
    drop_chain(&dropped);
    new_bytes(thread, 50 * MIB, 1, false);
    drop_chain(&kept);
    CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
}

TEST(a_twentieth_comes_and_goes_a_thousand_times) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M");
    int64_t before = resident_bytes();
    const int64_t sizes[] = {1000, LIMIT / 20 / 8 * 8, 30000, 256};
    Chain kept, passing;
    start_chain(thread, &kept);
    start_chain(thread, &passing);
    grow_chain(thread, &kept, 512, LIMIT * 8 / 10);
    for (int i = 0; i < 1000; i++) {
        grow_chain(thread, &passing, sizes[i % COUNT_OF(sizes)], LIMIT / 20 - 8);
        drop_chain(&passing);
    }
    drop_chain(&kept);
    CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
}

TEST(a_refusal_costs_two_collections_at_most) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=16M");
    Chain chain;
    start_chain(thread, &chain);
    while (extend_chain(thread, &chain, 256, false)) {
    }
    int64_t before = ClrCollectionCount(thread, 0);
    CHECK_NULL(ClrNewArray(thread, bytes_type, 17 * MIB), CLR_OUT_OF_MEMORY, "GCHeapHardLimit");
    CHECK_EQ(ClrCollectionCount(thread, 0), before);
    for (int i = 0; i < 10; i++)
        CHECK_NULL(ClrNewArray(thread, bytes_type, MIB - ARRAY_BASE_BYTES), CLR_OUT_OF_MEMORY, "1048576");
    CHECK_LE(ClrCollectionCount(thread, 0) - before, 20);
    drop_chain(&chain);
    new_bytes(thread, 14 * MIB, 1, false);
}

/* Each full collection would free a little, so the heap could crawl on for long. */
TEST(a_slow_leak_among_old_garbage_ends_without_thrashing) {
    enum { SLOTS = 4096 };
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M GCCountedTime=1");
    NodeArray *recent = new_nodes(thread, SLOTS, false);
    ClrPushRoot(thread, &recent);
    Chain leak;
    start_chain(thread, &leak);
    grow_chain(thread, &leak, 256, LIMIT * 8 / 10);
    for (int i = 0; i % 16 || extend_chain(thread, &leak, 256, false); i++) {
        Node *entry = (Node *)ClrNewArray(thread, bytes_type, 256 - ARRAY_BASE_BYTES);
        if (!entry) break;
        CLR_STORE(thread, recent->items[i % SLOTS], entry);
    }
    CHECK_GE(drop_chain(&leak), LIMIT * 88 / 100);
    CHECK_LE(ClrCollectionCount(thread, 2), 30);
}

/* Half of the heap is holes that pins keep open, and only a few regions can take a buffer. */
static void check_buffers_among_pins(const void *settings) {
    enum { BUFFER = 4 * KIB, SPARE = 256 * KIB };
    ClrThread *thread = start_exact_heap(settings);
    Chain kept, dropped, spare;
    start_chain(thread, &kept);
    start_chain(thread, &dropped);
    start_chain(thread, &spare);
    grow_chain(thread, &spare, BUFFER, SPARE);
    while (extend_chain(thread, &dropped, 64, false) && extend_chain(thread, &kept, 64, false)) {
        CHECK_OK(ClrPinObject(thread, (ClrObject *)kept.newest));
        CHECK_OK(ClrPinObject(thread, (ClrObject *)dropped.newest));
    }
    drop_chain(&dropped);
    drop_chain(&spare);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BLOCKING));

    int64_t full = ClrCollectionCount(thread, 2);
    for (int i = 0; i < 200 * SPARE / BUFFER; i++) new_bytes(thread, BUFFER, 1, false);
    CHECK_LE(ClrCollectionCount(thread, 2) - full, 10);
    drop_chain(&kept);
}

TEST(garbage_that_fits_few_holes_is_freed_by_young_collections) {
    CHECK_PASSES(check_buffers_among_pins, "GCHeapHardLimit=32M GCCountedTime=1");
    CHECK_PASSES(check_buffers_among_pins, "GCHeapHardLimit=32M GCCountedTime=1 GCPauseGoal=1");
}

/* Half of the heap is holes of one node each, and the buffers last. A pause goal's worth of defragmenting for
 * each cycle would take a cycle for every few regions. */
TEST(cycles_that_gain_little_room_defragment_ever_more) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M GCCountedTime=1 GCPauseGoal=1");
    Node *list = new_list(thread, 56 * MIB / NODE_BYTES);
    ClrPushRoot(thread, &list);
    make_old(thread);
    for (Node *node = list; node && node->next; node = node->next)
        CLR_STORE(thread, node->next, node->next->next);

    Chain buffers;
    start_chain(thread, &buffers);
    int64_t full = ClrCollectionCount(thread, 2);
    grow_chain(thread, &buffers, 4 * KIB, 24 * MIB);
    CHECK_LE(ClrCollectionCount(thread, 2) - full, 20);
    CHECK_LT(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index,
             last_of_kind(thread, CLR_COLLECTION_BACKGROUND).index);
    drop_chain(&buffers);
}

/* The host's own collections keep the budget from ever being spent, so the policy has learnt nothing. */
TEST(young_collections_at_it_do_not_hide_that_the_old_have_died) {
    enum { BUFFER = 4 * KIB };
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=32M GCCountedTime=1");
    Chain kept, spare;
    start_chain(thread, &kept);
    start_chain(thread, &spare);
    grow_chain(thread, &spare, BUFFER, 128 * KIB);
    while (extend_chain(thread, &kept, KIB, false))
        if (kept.count % 64 == 0) collect(thread, 1);
    drop_chain(&spare);
    collect(thread, 2);

    int64_t full = ClrCollectionCount(thread, 2), size = drop_chain(&kept);
    for (int64_t bytes = 0; ClrCollectionCount(thread, 2) == full; bytes += BUFFER) {
        CHECK_LE(bytes, 5 * size);
        new_bytes(thread, BUFFER, 1, false);
    }
}

/* Whichever field is traced first, half of the teeth wait on the mark stack. */
TEST(marking_a_wide_graph_stays_within_it) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M");
    int64_t before = resident_bytes(), count = 0;
    Node *spine = NULL, *tooth = NULL;
    ClrPushRoot(thread, &spine);
    ClrPushRoot(thread, &tooth);
    for (Node *node;
         (tooth = CLR_NEW(thread, node_type, Node)) && (node = CLR_NEW(thread, node_type, Node));) {
        node->next = count % 2 ? spine : tooth;
        node->other = count % 2 ? tooth : spine;
        node->id = count++;
        spine = node;
    }
    CHECK_GE(2 * count * NODE_BYTES, LIMIT * 9 / 10);
    for (; count-- > 0; spine = count % 2 ? spine->next : spine->other) CHECK_NODE(spine, count);
    CHECK_LE(peak_resident_bytes() - before, LIMIT + CODE_BYTES);
}

static void churn_with_survivors(ClrThread *thread, int index) {
    Chain chain;
    start_chain(thread, &chain);
    for (int i = 0; i < 60; i++) {
        grow_chain(thread, &chain, 64 << (i + index) % 12, 2 * MIB);
        drop_chain(&chain);
    }
    ClrPopRoots(thread, 1);
}

TEST(threads_that_fit_together_are_never_refused) {
    run_threads(start_exact_heap("GCHeapHardLimit=24M"), 6, churn_with_survivors);
}

/* Short runs use a third of their addresses, and huge pages would make the rest resident too. */
TEST(huge_pages_do_not_get_round_it) {
    require_memory(GIB);
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=256M");
    int64_t before = resident_bytes();
    CHECK_GE(capacity_for(thread, 20 * KIB, false), 256 * MIB * 85 / 100);
    CHECK_GE(capacity_for(thread, 128, false), 256 * MIB * 9 / 10);
    CHECK_LE(peak_resident_bytes() - before, 256 * MIB + CODE_BYTES);
}

TEST(the_least_limit_is_usable) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=2M");
    CHECK_BETWEEN(capacity_for(thread, 64, false), 3 * MIB / 2, 2 * MIB);
    churn(thread, 64 * MIB);
}

TEST(the_greatest_limit_costs_nothing) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=65536G" MODEST_RANGE);
    CHECK_LIST(new_list(thread, 16 * MIB / NODE_BYTES), 16 * MIB / NODE_BYTES);
    CHECK_LT(peak_resident_bytes(), 64 * MIB);
}

TEST(a_percentage_is_of_the_total_memory) {
    ClrThread *thread = start_exact_heap("GCTotalPhysicalMemory=3200M GCHeapHardLimitPercent=1");
    CHECK_BETWEEN(capacity_for(thread, 256, false), 32 * MIB * 9 / 10, 32 * MIB);
}

TEST(the_greatest_percentage_is_all_of_it) {
    ClrThread *thread = start_exact_heap("GCTotalPhysicalMemory=32M GCHeapHardLimitPercent=100");
    CHECK_BETWEEN(capacity_for(thread, 256, false), 32 * MIB * 9 / 10, 32 * MIB);
}

TEST(a_total_memory_implies_three_quarters_of_it) {
    CHECK_BETWEEN(capacity_for(start_exact_heap("GCTotalPhysicalMemory=64M"), 256, false), 44 * MIB,
                  48 * MIB);
}

TEST(the_least_total_memory_implies_20_megabytes) {
    CHECK_BETWEEN(capacity_for(start_exact_heap("GCTotalPhysicalMemory=2M"), 256, false), 18 * MIB, 20 * MIB);
}

TEST(the_greatest_total_memory_costs_nothing) {
    ClrThread *thread = start_exact_heap("GCTotalPhysicalMemory=65536G" MODEST_RANGE);
    CHECK_LIST(new_list(thread, 16 * MIB / NODE_BYTES), 16 * MIB / NODE_BYTES);
    CHECK_EQ(reported_setting("GCTotalPhysicalMemory"), 65536 * GIB);
    /* Three quarters of it, where the range can be as great. */
    int64_t limit = IS_LINUX && HAS_LONG_WORDS ? 49152 * GIB : (int64_t)thread->heapSize;
    CHECK_EQ(last_collection(thread).totalAvailableMemoryBytes, limit);
    CHECK_LT(peak_resident_bytes(), 64 * MIB);
}

/* ---- The limits of the three object heaps ---- */

/* Fills all three at once, twice over. */
static void check_capacities(const char *settings, int64_t small, int64_t large, int64_t pinned) {
    ClrThread *thread = start_exact_heap(settings);
    const int64_t limits[] = {large, pinned, small}, sizes[] = {88 * KIB, 256, 256};
    const char *keys[] = {"GCHeapHardLimitLOH", "GCHeapHardLimitPOH", "GCHeapHardLimit"};
    int64_t before = resident_bytes(), total = small + large + pinned;
    Chain chains[3];
    for (int i = 0; i < 3; i++) start_chain(thread, &chains[i]);
    for (int round = 0; round < 2; round++) {
        for (int i = 0; i < 3; i++) {
            set_context("%s in round %d", keys[i], round);
            while (extend_chain(thread, &chains[i], sizes[i], i == 1)) {
            }
            CHECK_CONTAINS(ClrLastErrorMessage(), keys[i]);
            /* The last one filled leaves room for the tables of all. */
            CHECK_BETWEEN(chains[i].bytes, limits[i] * 9 / 10 - (i == 2 ? total / 20 + MIB / 4 : 0),
                          limits[i]);
        }
        for (int i = 0; i < 3; i++) drop_chain(&chains[i]);
    }
    CHECK_LE(peak_resident_bytes() - before, total + CODE_BYTES);
}

TEST(each_object_heap_keeps_to_its_own) {
    check_capacities("GCHeapHardLimitSOH=32M GCHeapHardLimitLOH=16M GCHeapHardLimitPOH=8M", 32 * MIB,
                     16 * MIB, 8 * MIB);
}

TEST(the_least_limits_of_the_object_heaps_are_usable) {
    check_capacities("GCHeapHardLimitSOH=1M GCHeapHardLimitLOH=1M GCHeapHardLimitPOH=1M", MIB, MIB, MIB);
}

TEST(the_greatest_limits_leave_the_other_one_in_force) {
    ClrThread *thread = start_exact_heap(
        "GCHeapHardLimitSOH=8M GCHeapHardLimitLOH=65536G GCHeapHardLimitPOH=65536G" MODEST_RANGE);
    new_bytes(thread, 64 * MIB, 1, false);
    new_bytes(thread, 64 * MIB, 1, true);
    CHECK_BETWEEN(capacity_for(thread, 256, false), 7 * MIB, 8 * MIB);
    CHECK_CONTAINS(ClrLastErrorMessage(), "GCHeapHardLimitSOH");
}

TEST(the_greatest_small_object_limit_leaves_the_others_in_force) {
    ClrThread *thread = start_exact_heap(
        "GCHeapHardLimitSOH=65536G GCHeapHardLimitLOH=4M GCHeapHardLimitPOH=2M" MODEST_RANGE);
    new_list(thread, 32 * MIB / NODE_BYTES);
    CHECK_EQ(capacity_for(thread, MIB, false), 4 * MIB);
    CHECK_EQ(capacity_for(thread, MIB, true), 2 * MIB);
}

static void check_percentages(const void *argument) {
    const int *percent = argument;
    char settings[200];
    snprintf(settings, sizeof settings,
             "GCTotalPhysicalMemory=100M GCHeapHardLimitSOHPercent=%d GCHeapHardLimitLOHPercent=%d "
             "GCHeapHardLimitPOHPercent=%d",
             percent[0], percent[1], percent[2]);
    ClrThread *thread = start_exact_heap(settings);
    CHECK_BETWEEN(capacity_for(thread, 256, false), percent[0] * MIB * 9 / 10, percent[0] * MIB);
    CHECK_BETWEEN(capacity_for(thread, 256 * KIB, false), percent[1] * MIB * 9 / 10, percent[1] * MIB);
    CHECK_BETWEEN(capacity_for(thread, 256, true), percent[2] * MIB * 9 / 10, percent[2] * MIB);
}

TEST(each_object_heap_takes_the_least_and_the_greatest_percentage) {
    const int percentages[][3] = {{97, 1, 1}, {1, 97, 1}, {1, 1, 97}};
    for (int i = 0; i < COUNT_OF(percentages); i++) CHECK_PASSES(check_percentages, percentages[i]);
}

/* ---- Changing it ---- */

static ClrStatus set_limit(ClrThread *thread, int64_t bytes) {
    return ClrRefreshMemoryLimit(thread,
                                 &(ClrMemoryLimits){.size = sizeof(ClrMemoryLimits), .hardLimit = bytes});
}

TEST(it_can_be_raised_lowered_and_removed) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=32M");
    int64_t before = resident_bytes();
    const int64_t limits[] = {96 * MIB, 16 * MIB, 48 * MIB};
    for (int i = 0; i < COUNT_OF(limits); i++) {
        CHECK_OK(set_limit(thread, limits[i]));
        CHECK_OK(ClrRefreshMemoryLimit(thread, NULL));
        CHECK_LE(resident_bytes() - before, limits[i] + CODE_BYTES);
        CHECK_EQ(reported_setting("GCHeapHardLimit"), limits[i]);
        CHECK_EQ(last_collection(thread).totalAvailableMemoryBytes, limits[i]);
        CHECK_BETWEEN(capacity_for(thread, 256, false), limits[i] * 9 / 10, limits[i]);
    }
    CHECK_OK(set_limit(thread, CLR_DEFAULT_LIMIT));
    new_bytes(thread, 100 * MIB, 1, false);
}

TEST(a_heap_with_huge_pages_can_be_given_one) {
    ClrThread *thread = start_exact_heap("");
    int64_t before = resident_bytes();
    new_list(thread, 128 * MIB / NODE_BYTES);
    CHECK_OK(set_limit(thread, 32 * MIB));
    Chain chain;
    start_chain(thread, &chain);
    while (extend_chain(thread, &chain, 20 * KIB, false)) {
    }
    CHECK_LE(resident_bytes() - before, 32 * MIB + CODE_BYTES);
}

TEST(a_limit_below_what_is_live_is_refused) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=64M");
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 256, 32 * MIB);
    CHECK_STATUS(set_limit(thread, 16 * MIB), CLR_OUT_OF_MEMORY, "GCHeapHardLimit cannot be 16777216");
    CHECK_STATUS(set_limit(thread, -2), CLR_ARGUMENT_OUT_OF_RANGE, "hardLimit has -2");
    CHECK_EQ(reported_setting("GCHeapHardLimit"), LIMIT);
    grow_chain(thread, &chain, 256, 56 * MIB);
    drop_chain(&chain);
}

TEST(a_new_limit_keeps_the_bits_above_32) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=32M");
    CHECK_OK(set_limit(thread, 4 * GIB + 16 * MIB));
    CHECK_EQ(reported_setting("GCHeapHardLimit"), thread->heapSize);
}

TEST(the_object_heaps_can_be_given_limits) {
    ClrThread *thread = start_exact_heap("");
    ClrMemoryLimits limits = {.size = sizeof limits, .objectHeapLimits = {16 * MIB, 8 * MIB}};
    CHECK_STATUS(ClrRefreshMemoryLimit(thread, &limits), CLR_CONFIGURATION, "GCHeapHardLimitPOH");
    limits.objectHeapLimits[2] = 4 * MIB;
    CHECK_OK(ClrRefreshMemoryLimit(thread, &limits));
    CHECK_EQ(capacity_for(thread, MIB, false), 8 * MIB);
    CHECK_EQ(capacity_for(thread, MIB, true), 4 * MIB);
}

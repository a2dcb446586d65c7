/* When cycles start, who does their work, and when the heap gives up on one. */
#include "cycles.h"

/* Enough for several cycles, of which the later ones start with little time to spare. */
enum { NODES = 80000000 / NODE_BYTES };

static ClrMemoryInfo after_growing(int32_t latency, const char *setting, const char *another) {
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, setting, another);
    if (latency != CLR_LATENCY_INTERACTIVE) CHECK_OK(ClrSetLatencyMode(thread, latency));
    CHECK_LIST(new_list(thread, NODES), NODES);
    ClrMemoryInfo info = last_collection(thread);
    CHECK_GT(ClrCollectionCount(thread, 2), 0);
    CHECK_EQ(info.fallbackCount, 0);
    destroy_heap_of(thread);
    return info;
}

TEST(allocating_threads_finish_cycles_in_time_by_themselves) {
    CHECK_GT(after_growing(CLR_LATENCY_INTERACTIVE, "GCPauseGoal=1", NULL).backgroundCount, 0);
    CHECK_GT(after_growing(CLR_LATENCY_SUSTAINED_LOW, "GCPauseGoal=1", NULL).backgroundCount, 0);
}

TEST(they_do_so_even_with_the_least_nursery_and_nothing_promoted) {
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCgen0size=64K");
    Node *list = new_list(thread, 1000);
    ClrPushRoot(thread, &list);
    make_old(thread);
    for (start_cycle(thread); is_marking(thread); churn(thread, KIB))
        CHECK_LT(ClrCollectionCount(thread, 0), 100);
    CHECK_EQ(last_collection(thread).backgroundCount, 1);
    CHECK_LIST(list, 1000);
}

TEST(none_starts_without_concurrent_gc_or_in_batch_mode) {
    CHECK_EQ(after_growing(CLR_LATENCY_INTERACTIVE, "GCPauseGoal=1", "gcConcurrent=0").backgroundCount, 0);
    CHECK_EQ(after_growing(CLR_LATENCY_BATCH, "GCPauseGoal=1", NULL).backgroundCount, 0);
}

TEST(a_long_pause_goal_means_fewer_collections_and_no_cycles) {
    ClrMemoryInfo shortest = after_growing(CLR_LATENCY_INTERACTIVE, "GCPauseGoal=1", NULL);
    ClrMemoryInfo longest = after_growing(CLR_LATENCY_INTERACTIVE, "GCPauseGoal=60000", NULL);
    CHECK_EQ(longest.backgroundCount, 0);
    CHECK_LT(longest.index, shortest.index);
}

TEST(a_background_request_blocks_where_no_cycle_can_run) {
    for (int has_barriers = 0; has_barriers < 2; has_barriers++) {
        ClrThread *thread = has_barriers ? enter_new_heap(0, "gcConcurrent=0")
                                         : enter_new_heap(CLR_HEAP_NO_BARRIERS, "gcConcurrent=1");
        CHECK_EQ(reported_setting("ConcurrentGC"), 0);
        CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_BATCH);
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        CHECK(!is_marking(thread));
        CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, 1);
        destroy_heap_of(thread);
    }
}

TEST(a_cycle_is_reported_with_two_pauses_and_what_its_sweep_left) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Node *list = new_list(thread, 20000);
    ClrPushRoot(thread, &list);
    collect(thread, 1);
    collect(thread, 1);
    for (int i = 0; i < 15000; i++) list = list->next;
    start_cycle(thread);
    int64_t first_pause = last_collection(thread).pauseDurations[0];
    /* Asking again changes nothing about the cycle that is marking. */
    start_cycle(thread);
    CHECK_EQ(ClrCollectionCount(thread, 2), 0);
    finish_cycle(thread);
    ClrMemoryInfo info = last_of_kind(thread, CLR_COLLECTION_BACKGROUND);
    CHECK(info.concurrent && info.generation == 2 && info.pauseDurations[1] > 0);
    CHECK_EQ(info.pauseDurations[0], first_pause);
    CHECK_EQ(info.generations[2].sizeAfterBytes - info.generations[2].fragmentationAfterBytes,
             5000 * NODE_BYTES);
    CHECK_EQ(ClrCollectionCount(thread, 2), 1);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, 0);
}

TEST(idle_time_does_only_work_that_is_due) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    CHECK_FAILS(ClrCollectIdle(thread, -1), -1, CLR_ARGUMENT_OUT_OF_RANGE, "-1");
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    churn(thread, 800 * KIB);
    CHECK_EQ(ClrCollectIdle(thread, 0), 1);
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);

    start_cycle(thread);
    CHECK_EQ(ClrCollectIdle(thread, 0), 1);
    CHECK_OK(ClrDeferCollections(thread));
    CHECK_FAILS(ClrCollectIdle(thread, INT64_MAX), -1, CLR_INVALID_OPERATION, "deferred");
    CHECK_OK(ClrAllowCollections(thread));
    finish_cycle(thread);
}

TEST(idle_time_starts_nothing_for_generation_2_in_a_mode_without_cycles) {
    int32_t modes[] = {CLR_LATENCY_LOW, CLR_LATENCY_BATCH};
    for (int i = 0; i < 2; i++) {
        ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCgen0size=1M");
        CHECK_OK(ClrSetLatencyMode(thread, modes[i]));
        /* Most of the budget of generation 2, which batch mode doubles. */
        ClrObject *kept = new_bytes(thread, (7 << i) * MIB, 1, true);
        ClrPushRoot(thread, &kept);
        collect(thread, 0);
        int64_t before = ClrCollectionCount(thread, 0);
        CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
        CHECK_EQ(ClrCollectionCount(thread, 0), before);
        destroy_heap_of(thread);
    }
}

static void scan_slowly(void *context, ClrVisitor *visitor) {
    (void)context, (void)visitor;
    for (int i = 0; i < 20; i++) nap();
}

TEST(a_loop_over_idle_time_ends_when_no_pause_fits) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    set_hooks(thread, (ClrHooks){.scanRoots = scan_slowly});
    collect(thread, 0);
    churn(thread, 800 * KIB);
    CHECK_SOON(ClrCollectIdle(thread, 1000000) == 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 2);
}

TEST(a_cycle_that_is_outgrown_ends_with_no_blocking_collection) {
    enum { BOXES = 200000 };
    ClrThread *thread =
        ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCPauseGoal=1", "GCgen0size=1M", "GCCountedTime=1");
    /* Only pauses can mark these, a few in each. */
    Box *list = NULL;
    ClrPushRoot(thread, &list);
    for (int i = 0; i < BOXES; i++) {
        Box *box = new_box(thread, TRACED_BOX, 1, i, false);
        put_box(thread, box, 0, list);
        list = box;
    }
    collect(thread, 2);
    start_cycle(thread);
    ClrMemoryInfo before = last_collection(thread);
    int objects = 0;
    for (; is_marking(thread); objects++)
        CHECK(ClrAllocateUninitializedArray(thread, bytes_type, 32 * MIB, true));
    CHECK_LE(objects, 3);
    CHECK_LT(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, before.index);
    CHECK_EQ(last_collection(thread).fallbackCount, before.fallbackCount);
    CHECK_EQ(last_collection(thread).backgroundCount, before.backgroundCount + 1);
    for (int i = BOXES; i-- > 0; list = box_at(list, 0)) check_box(list, i);
}

TEST(memory_that_runs_out_during_a_cycle_is_found_and_counted) {
    /* After slow pauses, a second cycle would be preferred. */
    ClrThread *thread =
        ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCHeapHardLimit=32M", "HeapVerify=1", "GCCountedTime=1");
    ClrObject *marked = new_bytes(thread, 20 * MIB, 1, true);
    ClrPushRoot(thread, &marked);
    start_cycle(thread);
    marked = NULL;
    CHECK_EQ(last_collection(thread).fallbackCount, 0);
    new_bytes(thread, 20 * MIB, 1, true);
    CHECK_GT(last_collection(thread).fallbackCount, 0);
}

/* Each phase leaves a few objects behind, among holes that are too small for those of the next. They
 * have references, since a heap of leaves is marked within any goal. */
static int64_t size_after_phases(uint32_t flags) {
    enum { PHASES = 4, PHASE_BYTES = 24 * MIB, SPACING = 12 };
    ClrThread *thread =
        ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS | flags, "GCPauseGoal=1", "GCCountedTime=1", "GCgen0size=1M");
    NodeArray *kept[PHASES] = {NULL};
    CHECK_OK(ClrAddRoots(thread, kept, PHASES));
    for (int phase = 0, size = 200; phase < PHASES; phase++, size *= 4) {
        int32_t count = PHASE_BYTES / size;
        kept[phase] = new_nodes(thread, count, false);
        for (int32_t i = 0; i < count; i++)
            CLR_STORE(thread, kept[phase]->items[i], (Node *)new_nodes(thread, size / WORD_BYTES, false));
        for (int32_t i = 0; i < count; i++)
            if (i % SPACING != 0) kept[phase]->items[i] = NULL;
    }
    churn(thread, GIB);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, 0);
    int64_t size = last_collection(thread).generations[2].sizeAfterBytes;
    destroy_heap_of(thread);
    return size;
}

TEST(fragmentation_stays_bounded_with_no_blocking_full_collection) {
    CHECK_LT(size_after_phases(0), 32 * MIB);
    CHECK_GT(size_after_phases(CLR_HEAP_NEVER_MOVE), 48 * MIB);
}

TEST(holes_that_a_cycle_finds_are_closed_although_little_is_alive) {
    enum { COUNT = 48 * 1024, SPACING = 24 };
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCPauseGoal=1");
    NodeArray *kept = new_nodes(thread, COUNT, false);
    ClrPushRoot(thread, &kept);
    for (int32_t i = 0; i < COUNT; i++)
        CLR_STORE(thread, kept->items[i], (Node *)new_bytes(thread, 1000, 1, false));
    compact(thread);
    for (int32_t i = 0; i < COUNT; i++)
        if (i % SPACING != 0) kept->items[i] = NULL;
    churn(thread, GIB);
    CHECK_LT(last_collection(thread).generations[2].sizeAfterBytes, 24 * MIB);
}

TEST(a_cycle_ends_although_every_collection_takes_fresh_addresses) {
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCgen0size=1M");
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    start_cycle(thread);
    while (is_marking(thread)) {
        Node *node = new_node(thread, 0);
        node->next = list;
        list = node;
    }
    CHECK_EQ(last_collection(thread).backgroundCount, 1);
    CHECK_LE(ClrCollectionCount(thread, 0), 5);
}

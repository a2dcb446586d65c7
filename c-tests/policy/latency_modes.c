/* Each latency mode changes when full collections come, and what they do. */
#include "cycles.h"

/* Promotes 200 MB that soon die, and gives the number of full collections that this took. */
static int64_t full_collections_in(ClrThread *thread, int32_t mode) {
    enum { LISTS = 8, LENGTH = MIB / NODE_BYTES };
    CHECK_OK(ClrSetLatencyMode(thread, mode));
    CHECK_EQ(ClrGetLatencyMode(thread), mode);
    collect(thread, 2);
    int64_t before = ClrCollectionCount(thread, 2);
    NodeArray *recent = new_nodes(thread, LISTS, false);
    ClrPushRoot(thread, &recent);
    for (int i = 0; i < 200; i++) CLR_STORE(thread, recent->items[i % LISTS], new_list(thread, LENGTH));
    for (int i = 0; i < LISTS; i++) CHECK_LIST(recent->items[i], LENGTH);
    ClrPopRoots(thread, 1);
    return ClrCollectionCount(thread, 2) - before;
}

TEST(batch_has_fewer_full_collections_and_low_latency_none) {
    ClrThread *thread = start_exact_heap("GCgen0size=1M");
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_INTERACTIVE);
    int64_t interactive = full_collections_in(thread, CLR_LATENCY_INTERACTIVE);
    int64_t batch = full_collections_in(thread, CLR_LATENCY_BATCH);
    CHECK_GT(batch, 0);
    CHECK_LT(batch, interactive * 2 / 3);
    CHECK_EQ(full_collections_in(thread, CLR_LATENCY_LOW), 0);
    CHECK_GT(full_collections_in(thread, CLR_LATENCY_SUSTAINED_LOW), batch);
}

TEST(low_latency_gives_way_at_a_limit) {
    CHECK_GT(full_collections_in(start_exact_heap("GCgen0size=1M GCHeapHardLimit=32M"), CLR_LATENCY_LOW), 0);
}

/* Leaves every tenth node of a long old list, and runs until a full collection comes by itself. */
static bool compacts_unasked(ClrThread *thread, int32_t mode) {
    CHECK_OK(ClrSetLatencyMode(thread, mode));
    Node *list = new_list(thread, 16 * MIB / NODE_BYTES);
    ClrPushRoot(thread, &list);
    make_old(thread);
    for (Node *node = list; node; node = node->next)
        while (node->next && node->next->id % 10) CLR_STORE(thread, node->next, node->next->next);
    for (int64_t full = ClrCollectionCount(thread, 2); ClrCollectionCount(thread, 2) == full;)
        new_bytes(thread, MIB, 1, true);
    ClrPopRoots(thread, 1);
    return last_collection(thread).compacted;
}

/* A concurrent cycle defragments by a pause's worth at a time. */
TEST(sustained_low_latency_does_not_compact) {
    ClrThread *thread = start_exact_heap("gcConcurrent=0");
    CHECK(compacts_unasked(thread, CLR_LATENCY_INTERACTIVE));
    CHECK(!compacts_unasked(thread, CLR_LATENCY_SUSTAINED_LOW));
}

TEST(sustained_low_latency_leaves_an_idle_old_generation_alone) {
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, 32 * MIB / NODE_BYTES);
    ClrPushRoot(thread, &list);
    make_old(thread);
    int64_t before = ClrCollectionCount(thread, 2);
    CHECK_OK(ClrSetLatencyMode(thread, CLR_LATENCY_SUSTAINED_LOW));
    churn(thread, 256 * MIB);
    CHECK_EQ(ClrCollectionCount(thread, 2), before);
    CHECK_OK(ClrSetLatencyMode(thread, CLR_LATENCY_INTERACTIVE));
    churn(thread, 64 * MIB);
    use_idle_time(thread);
    CHECK_GT(ClrCollectionCount(thread, 2), before);
}

TEST(other_modes_are_refused) {
    ClrThread *thread = start_exact_heap("");
    CHECK_STATUS(ClrSetLatencyMode(thread, -1), CLR_ARGUMENT_OUT_OF_RANGE, "mode is -1");
    CHECK_STATUS(ClrSetLatencyMode(thread, CLR_LATENCY_NO_GC_REGION), CLR_ARGUMENT_OUT_OF_RANGE, "mode is 4");
    CHECK_STATUS(ClrSetLatencyMode(thread, 5), CLR_ARGUMENT_OUT_OF_RANGE, "mode is 5");
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_INTERACTIVE);
}

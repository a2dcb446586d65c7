/* Aging and the collection figures, as .NET 10 has them. */
#include "fixtures.h"

/* Each is a string of digits: the generations to collect, and where a new object is after each. */
static void check_aging(ClrThread *thread, const char *collected, const char *expected) {
    set_context("collecting %s", collected);
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    CHECK_EQ(generation_of(thread, node), 0);
    for (int i = 0; collected[i]; i++) {
        collect(thread, collected[i] - '0');
        CHECK_EQ(generation_of(thread, node), expected[i] - '0');
        CHECK_NODE(node, 1);
    }
    ClrPopRoots(thread, 1);
}

static void check_every_order(ClrThread *thread) {
    check_aging(thread, "000", "111");
    check_aging(thread, "111", "122");
    check_aging(thread, "222", "122");
    check_aging(thread, "0012", "1122");
    check_aging(thread, "102", "112");
}

TEST(a_survivor_moves_up_one_generation_if_its_own_was_collected) { check_every_order(start_exact_heap("")); }

TEST(explicit_collections_age_one_step_even_when_everything_has_been_surviving) {
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, 1000000);
    ClrPushRoot(thread, &list);
    collect(thread, 0);
    check_every_order(thread);
}

TEST(a_compacting_collection_ages_one_step) {
    ClrThread *thread = start_exact_heap("");
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    compact(thread);
    CHECK_EQ(generation_of(thread, node), 1);
    compact(thread);
    CHECK_EQ(generation_of(thread, node), 2);
}

TEST(a_young_collection_moves_only_what_it_collects) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_node(thread, 1), *in_0 = node;
    ClrPushRoot(thread, &node);
    collect(thread, 0);
    CHECK_MOVED(node, in_0, 1);
    Node *in_1 = node;
    collect(thread, 0);
    CHECK_EQ(node, in_1);
    collect(thread, 1);
    CHECK_MOVED(node, in_1, 1);
    Node *in_2 = node;
    collect(thread, 1);
    CHECK_EQ(node, in_2);
}

TEST(garbage_stays_until_its_generation_is_collected) {
    ClrThread *thread = start_exact_heap("");
    enum { COUNT = 2000 };
    for (int generation = 1; generation <= 2; generation++) {
        Node *list = new_list(thread, COUNT);
        ClrPushRoot(thread, &list);
        for (int i = 0; i < generation; i++) collect(thread, 1);
        ClrPopRoots(thread, 1);
        collect(thread, generation - 1);
        CHECK_GE(ClrGetTotalMemory(thread, false), COUNT * NODE_BYTES);
        collect(thread, generation);
        CHECK_EQ(ClrGetTotalMemory(thread, false), 0);
    }
}

TEST(cycles_die_and_shared_objects_stay_shared) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *ring = new_list(thread, 2), *before = ring;
    ClrPushRoot(thread, &ring);
    CLR_STORE(thread, ring->next->next, ring);
    CLR_STORE(thread, ring->other, ring->next);
    collect(thread, 0);
    CHECK_MOVED(ring, before, 0);
    make_old(thread);
    CHECK_EQ(ring->next->next, ring);
    CHECK_EQ(ring->other, ring->next);
    CHECK_EQ(live_bytes(thread).small, 2 * NODE_BYTES);
    ring = NULL;
    CHECK_EQ(live_bytes(thread).small, 0);
}

TEST(a_reference_outside_the_heap_is_left_alone) {
    static Node outside = {.id = 5};
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    CLR_STORE(thread, node->next, &outside);
    make_old(thread);
    compact(thread);
    CHECK_EQ(node->next, &outside);
    CHECK_BYTES(&outside, 0, offsetof(Node, id));
    CHECK_EQ(generation_of(thread, &outside), INT32_MAX);
}

TEST(a_collection_counts_for_its_generation_and_the_younger_ones) {
    ClrThread *thread = start_exact_heap("");
    const int32_t requests[] = {0, 1, 2, 3, 100, 0};
    int64_t expected[4] = {0};
    for (int i = 0; i < COUNT_OF(requests); i++) {
        int32_t collected = requests[i] < 2 ? requests[i] : 2;
        int64_t paused = ClrGetTotalPauseDuration(thread);
        collect(thread, requests[i]);
        for (int generation = 0; generation <= 3; generation++) {
            expected[generation] += generation <= collected;
            CHECK_EQ(ClrCollectionCount(thread, generation), expected[generation]);
        }
        CHECK_EQ(last_collection(thread).generation, collected);
        CHECK_EQ(last_collection(thread).index, expected[0]);
        CHECK_GT(ClrGetTotalPauseDuration(thread), paused);
    }
}

TEST(memory_info_describes_the_last_collection) {
    ClrThread *thread = start_exact_heap("");
    CHECK_EQ(last_collection(thread).index, 0);
    CHECK_EQ(last_collection(thread).heapSizeBytes, 0);

    Node *old = new_list(thread, 1000), *young = NULL;
    ClrPushRoot(thread, &old);
    ClrPushRoot(thread, &young);
    make_old(thread);
    young = new_list(thread, 10);
    churn(thread, 16 * KIB);
    collect(thread, 0);

    ClrMemoryInfo info = last_collection(thread);
    CHECK_EQ(info.promotedBytes, 10 * NODE_BYTES);
    CHECK_GE(info.generations[0].sizeBeforeBytes, 16 * KIB);
    const int64_t live[] = {0, 10 * NODE_BYTES, 1000 * NODE_BYTES, 0, 0};
    int64_t total = 0;
    for (int i = 0; i < COUNT_OF(live); i++) {
        set_context("generation %d", i);
        CHECK_EQ(info.generations[i].sizeAfterBytes - info.generations[i].fragmentationAfterBytes, live[i]);
        total += info.generations[i].sizeAfterBytes;
    }
    CHECK_EQ(info.heapSizeBytes, total);
    CHECK_GE(info.totalCommittedBytes, total);

    churn(thread, 16 * KIB);
    CHECK_EQ(last_collection(thread).heapSizeBytes, total);
    collect(thread, 2);
    CHECK_EQ(last_collection(thread).promotedBytes, 1010 * NODE_BYTES);
}

TEST(total_memory_follows_a_live_array) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *array = new_bytes(thread, 1000000, 1, false);
    ClrPushRoot(thread, &array);
    CHECK_EQ(ClrGetTotalMemory(thread, false), ARRAY_BYTES(1000000, 1));
    CHECK_EQ(ClrGetTotalMemory(thread, true), ARRAY_BYTES(1000000, 1));
    array = NULL;
    CHECK_EQ(ClrGetTotalMemory(thread, false), ARRAY_BYTES(1000000, 1));
    CHECK_EQ(ClrGetTotalMemory(thread, true), 0);
}

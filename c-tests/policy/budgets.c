/* Collections come by themselves, at a pace that follows the program. */
#include "fixtures.h"

/* The mean number of bytes between young collections, over the next few. */
static int64_t measure_budget(ClrThread *thread) {
    enum { COLLECTIONS = 2 };
    collect(thread, 0);
    int64_t start = GetAllocatedBytesForCurrentThread(), last = ClrCollectionCount(thread, 0) + COLLECTIONS;
    while (ClrCollectionCount(thread, 0) < last) churn(thread, 4 * KIB);
    return (GetAllocatedBytesForCurrentThread() - start) / COLLECTIONS;
}

TEST(pure_garbage_keeps_the_heap_small) {
    ClrThread *thread = start_exact_heap("GCCountedTime=1");
    int64_t before = resident_bytes();
    churn(thread, 512 * MIB);
    CHECK_LE(measure_budget(thread), MIB);
    CHECK_EQ(ClrCollectionCount(thread, 2), 0);
    CHECK_LT(peak_resident_bytes() - before, 8 * MIB);
}

TEST(the_nursery_grows_with_survival_and_shrinks_without) {
    ClrThread *thread = start_exact_heap("GCGen0MaxBudget=8388608 GCPauseGoal=60000 GCCountedTime=1");
    int64_t at_start = measure_budget(thread);
    new_list(thread, 32 * MIB / NODE_BYTES);
    int64_t grown = measure_budget(thread);
    CHECK_GE(grown, 4 * at_start);
    churn(thread, 1024 * MIB);
    CHECK_LE(measure_budget(thread), grown / 2);
}

TEST(full_collections_thin_out_as_the_live_heap_grows) {
    ClrThread *thread = start_exact_heap("GCGen0MaxBudget=1048576");
    new_list(thread, 128 * MIB / NODE_BYTES);
    CHECK_GE(ClrCollectionCount(thread, 0), 100);
    CHECK_LE(ClrCollectionCount(thread, 2), 16);
}

TEST(old_garbage_is_collected_unasked) {
    enum { LISTS = 16, LENGTH = MIB / NODE_BYTES };
    ClrThread *thread = start_exact_heap("GCGen0MaxBudget=2097152");
    NodeArray *recent = new_nodes(thread, LISTS, false);
    ClrPushRoot(thread, &recent);
    for (int i = 0; i < 400; i++) CLR_STORE(thread, recent->items[i % LISTS], new_list(thread, LENGTH));
    CHECK_GT(ClrCollectionCount(thread, 2), 0);
    CHECK_LT(peak_resident_bytes(), 6 * LISTS * MIB);
    for (int i = 0; i < LISTS; i++) CHECK_LIST(recent->items[i], LENGTH);
}

TEST(repeated_young_collections_share_regions) {
    ClrThread *thread = start_exact_heap("");
    Node *node = NULL;
    ClrPushRoot(thread, &node);
    for (int i = 0; i < 2000; i++) {
        node = new_node(thread, i);
        collect(thread, 0);
    }
    CHECK_LT(last_collection(thread).totalCommittedBytes, 16 * MIB);
}

TEST(the_gaps_between_pins_are_reused) {
    enum { PINS = 200 };
    ClrThread *thread = start_exact_heap("");
    ClrHandle *pins[PINS] = {NULL};
    for (int i = 0; i < 40 * PINS; i++) {
        ClrHandle **pin = &pins[i % PINS];
        if (*pin) {
            CHECK_NODE(ClrGetHandleTarget(thread, *pin), i - PINS);
            CHECK_OK(ClrFreeHandle(thread, *pin));
        }
        *pin = ClrCreateHandle(thread, (ClrObject *)new_node(thread, i), CLR_HANDLE_PINNED);
        churn(thread, 32 * KIB);
    }
    CHECK_LT(peak_resident_bytes(), 48 * MIB);
}

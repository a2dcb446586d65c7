/* Sections in which no collection may run. */
#include "filling.h"

TEST(deferrals_nest_and_hold_even_under_stress) {
    ClrThread *thread = start_exact_heap("GCStress=1 HeapVerify=1");
    CHECK_OK(ClrDeferCollections(thread));
    CHECK_OK(ClrDeferCollections(thread));
    Node *unrooted = new_node(thread, 1);
    CHECK_OK(ClrAllowCollections(thread));
    churn(thread, 4 * MIB);
    CHECK_STATUS(ClrCollect(thread, 2, 0), CLR_INVALID_OPERATION, "deferred");
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    CHECK_NODE(unrooted, 1);
    CHECK_OK(ClrAllowCollections(thread));
    CHECK_STATUS(ClrAllowCollections(thread), CLR_INVALID_OPERATION, "has not deferred");
    new_node(thread, 2);
    CHECK_GT(ClrCollectionCount(thread, 0), 0);
}

TEST(at_a_limit_allocation_fails_until_collections_are_allowed) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=16M");
    CHECK_OK(ClrDeferCollections(thread));
    CHECK_GT(capacity_for(thread, KIB, false), 8 * MIB);
    CHECK_CONTAINS(ClrLastErrorMessage(), "deferred");
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    CHECK_OK(ClrAllowCollections(thread));
    churn(thread, 32 * MIB);
}

static void allocate_and_defer(ClrThread *thread, int index) {
    (void)index;
    CHECK_STATUS(ClrAllowCollections(thread), CLR_INVALID_OPERATION, "has not deferred");
    churn(thread, 8 * MIB);
    CHECK_OK(ClrDeferCollections(thread));
}

TEST(a_deferral_binds_other_threads_and_ends_with_its_own) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrDeferCollections(thread));
    run_threads(thread, 2, allocate_and_defer);
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    CHECK_OK(ClrAllowCollections(thread));
    collect(thread, 0);
}

/* The modes of ClrCollect that decide for themselves how much to do. */
#include "fixtures.h"

static int64_t count_after_optimized(ClrThread *thread, int32_t generation) {
    CHECK_OK(ClrCollect(thread, generation, CLR_COLLECT_OPTIMIZED));
    return ClrCollectionCount(thread, generation);
}

TEST(an_optimized_young_collection_waits_for_two_thirds_of_the_budget) {
    ClrThread *thread = start_exact_heap("GCgen0size=6M");
    churn(thread, 3 * MIB);
    CHECK_EQ(count_after_optimized(thread, 0), 0);
    churn(thread, 2 * MIB);
    CHECK_EQ(count_after_optimized(thread, 0), 1);
}

TEST(an_optimized_full_collection_waits_for_generation_two_to_grow) {
    ClrThread *thread = start_exact_heap("");
    CHECK_EQ(count_after_optimized(thread, 2), 0);
    new_bytes(thread, 7 * MIB, 1, true);
    CHECK_EQ(count_after_optimized(thread, 2), 1);
    CHECK_EQ(count_after_optimized(thread, 2), 1);
}

TEST(an_aggressive_collection_keeps_next_to_nothing) {
    ClrThread *thread = start_exact_heap("");
    new_list(thread, 32 * MIB / NODE_BYTES);
    collect(thread, 2);
    CHECK_GT(last_collection(thread).totalCommittedBytes, 2 * MIB);
    CHECK_STATUS(ClrCollect(thread, 1, CLR_COLLECT_AGGRESSIVE), CLR_ARGUMENT, "generation is 1");
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    CHECK_LT(last_collection(thread).totalCommittedBytes, 256 * KIB);
}

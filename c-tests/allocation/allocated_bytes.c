/* GetAllocatedBytesForCurrentThread is exact to the byte. */
#include "fixtures.h"

/* Makes one allocation of a random kind, and returns its size. */
static int64_t allocate_something(ClrThread *thread, uint64_t *random) {
    int32_t length = (int32_t)random_below(random, random_below(random, 100) ? 300 : 120000);
    switch (random_below(random, 8)) {
    case 0: CHECK(ClrNewObject(thread, node_type)); return NODE_BYTES;
    case 1: CHECK(ClrAllocateObject(thread, node_type, length % 2)); return NODE_BYTES;
    case 2: CHECK(ClrNewString(thread, length)); return STRING_BYTES(length);
    case 3: CHECK(FastAllocateString(length)); return STRING_BYTES(length);
    case 4: CHECK(ClrNewArray(thread, nodes_type, length)); return ARRAY_BYTES(length, WORD_BYTES);
    case 5: CHECK(ClrAllocateArray(thread, bytes_type, length, true)); break;
    case 6: CHECK(ClrNewUninitializedArray(thread, bytes_type, length)); break;
    default: CHECK(AllocateNewArray(bytes_type, length, 0));
    }
    return ARRAY_BYTES(length, 1);
}

static void check_every_step(ClrThread *thread, int seed) {
    uint64_t random = (uint64_t)seed;
    int64_t expected = 0;
    for (int step = 0; step < 20000; step++) {
        CHECK_EQ(GetAllocatedBytesForCurrentThread(), expected);
        CHECK_EQ(thread->smallBytes + thread->otherBytes -
                     (int64_t)(thread->allocLimit - thread->allocPointer),
                 expected);
        expected += allocate_something(thread, &random);
        if (step % 2000 == 1999) collect(thread, (int32_t)random_below(&random, 3));
    }
}

TEST(exact_after_every_allocation) {
    ClrThread *thread = start_exact_heap("");
    check_every_step(thread, 1);
    CHECK_GT(ClrCollectionCount(thread, 0), 10);
}

TEST(exact_under_stress) { check_every_step(start_exact_heap("GCStress=37"), 2); }

TEST(exact_with_conservative_roots) { check_every_step(start_conservative_heap(""), 3); }

TEST(exact_while_other_threads_allocate_and_collect) {
    ClrThread *thread = start_exact_heap("");
    new_node(thread, 0);
    run_threads(thread, 4, check_every_step);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), NODE_BYTES);
}

TEST(copying_survivors_counts_for_nothing) {
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, 50000);
    ClrPushRoot(thread, &list);
    for (int generation = 0; generation <= 2; generation++) {
        collect(thread, generation);
        CHECK_EQ(GetAllocatedBytesForCurrentThread(), 50000 * NODE_BYTES);
    }
    compact(thread);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), 50000 * NODE_BYTES);
}

TEST(a_refused_allocation_counts_for_nothing) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=33554432");
    new_node(thread, 0);
    CHECK(!AllocateNewArray(bytes_type, -1, 0));
    CHECK(!AllocateNewArray(bytes_type, 64 * MIB, 0));
    CHECK(!AllocateNewArray(bytes_type, 64 * MIB, CLR_ALLOC_PINNED_OBJECT_HEAP));
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), NODE_BYTES);
}

TEST(the_count_passes_four_gibibytes) {
    start_exact_heap("");
    for (int i = 0; i < 5000; i++)
        CHECK(AllocateNewArray(bytes_type, MIB - ARRAY_BASE_BYTES, CLR_ALLOC_ZEROING_OPTIONAL));
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), 5000 * MIB);
}

TEST(as_the_first_call_it_gives_zero) { CHECK_EQ(GetAllocatedBytesForCurrentThread(), 0); }

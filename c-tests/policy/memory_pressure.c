/* Small wrappers of big native buffers. */
#include "fixtures.h"

enum { BUFFERS = 4000 };

/* Wraps buffers of 1 MB, each of which lives while `lifetime` more are made. As a finalizer would, it frees a
 * buffer after the collection of its dead wrapper's generation. Gives the most that was held at once. */
static int64_t peak_held(ClrThread *thread, int32_t lifetime) {
    int64_t held = 0, peak = 0, dead[3] = {0}, collections[3] = {0};
    NodeArray *recent = new_nodes(thread, lifetime, false);
    ClrPushRoot(thread, &recent);
    for (int i = 0; i < BUFFERS; i++) {
        Node *wrapper = new_node(thread, i), *dropped = recent->items[i % lifetime];
        for (int generation = 0; generation < 3; generation++) {
            if (collections[generation] == ClrCollectionCount(thread, generation)) continue;
            collections[generation] = ClrCollectionCount(thread, generation);
            CHECK_OK(ClrAddMemoryPressure(thread, -dead[generation]));
            held -= dead[generation];
            dead[generation] = 0;
        }
        if (dropped) dead[generation_of(thread, dropped)] += MIB;
        CLR_STORE(thread, recent->items[i % lifetime], wrapper);
        CHECK_OK(ClrAddMemoryPressure(thread, MIB));
        held += MIB;
        if (held > peak) peak = held;
    }
    return peak;
}

TEST(short_lived_buffers_die_in_young_collections) {
    ClrThread *thread = start_exact_heap("");
    CHECK_LE(peak_held(thread, 1), 16 * MIB);
    CHECK_EQ(ClrCollectionCount(thread, 2), 0);
}

TEST(long_lived_buffers_bring_few_full_collections) {
    ClrThread *thread = start_exact_heap("");
    CHECK_LE(peak_held(thread, 200), 500 * MIB);
    CHECK_LE(ClrCollectionCount(thread, 2), 30);
}

TEST(the_next_allocation_collects_and_the_call_never_does) {
    ClrThread *thread = start_exact_heap("");
    new_node(thread, 0);
    CHECK_OK(ClrAddMemoryPressure(thread, GIB));
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    new_node(thread, 1);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    churn(thread, 64 * MIB);
    CHECK_EQ(ClrCollectionCount(thread, 2), 1);
}

TEST(memory_that_the_host_frees_itself_costs_no_collection) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < 1000; i++) {
        CHECK_OK(ClrAddMemoryPressure(thread, MIB));
        new_node(thread, i);
        CHECK_OK(ClrAddMemoryPressure(thread, -MIB));
    }
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
}

TEST(native_mode_may_add_it) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrEnterNative(thread));
    CHECK_OK(ClrAddMemoryPressure(thread, GIB));
    CHECK_OK(ClrLeaveNative(thread));
    new_node(thread, 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
}

TEST(the_sum_stays_in_range) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrAddMemoryPressure(thread, 5));
    CHECK_STATUS(ClrAddMemoryPressure(thread, -6), CLR_ARGUMENT_OUT_OF_RANGE, "5 bytes are held");
    CHECK_STATUS(ClrAddMemoryPressure(thread, INT64_MIN), CLR_ARGUMENT_OUT_OF_RANGE, "5 bytes are held");
    CHECK_STATUS(ClrAddMemoryPressure(thread, INT64_MAX), CLR_ARGUMENT_OUT_OF_RANGE, "5 bytes are held");
    CHECK_OK(ClrAddMemoryPressure(thread, -5));
}

/* Small wrappers of big native buffers. */
#include "scenes.h"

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

TEST(it_may_pass_4_gib_and_still_paces_the_collections) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrAddMemoryPressure(thread, 5));
    CHECK_OK(ClrAddMemoryPressure(thread, 8 * GIB));
    new_node(thread, 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    collect(thread, 2);
    CHECK_LE(peak_held(thread, 1), 16 * MIB);
    CHECK_EQ(ClrCollectionCount(thread, 2), 1);
    CHECK_STATUS(ClrAddMemoryPressure(thread, -12 * GIB), CLR_ARGUMENT_OUT_OF_RANGE, "bytes are held");
    CHECK_OK(ClrAddMemoryPressure(thread, -8 * GIB));
}

/* ---- Small amounts, which a thread takes from a credit of its own ---- */

enum { PIECE = 100, PIECES = 1000 };

static void add_pieces(ClrThread *thread, int index) {
    (void)index;
    for (int i = 0; i < PIECES; i++) CHECK_OK(ClrAddMemoryPressure(thread, PIECE));
}

static void remove_pieces(ClrThread *thread, int index) {
    (void)index;
    for (int i = 0; i < PIECES; i++) CHECK_OK(ClrAddMemoryPressure(thread, -PIECE));
}

static void check_none_held(ClrThread *thread) {
    CHECK_STATUS(ClrAddMemoryPressure(thread, -1), CLR_ARGUMENT_OUT_OF_RANGE, "but 0 bytes are held");
}

TEST(one_thread_may_remove_what_another_has_added) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < 4; i++) add_pieces(thread, 0);
    run_threads(thread, 4, remove_pieces);
    check_none_held(thread);
}

TEST(a_thread_that_ends_leaves_what_it_has_added_and_no_more) {
    ClrThread *thread = start_exact_heap("");
    run_threads(thread, 4, add_pieces);
    for (int i = 0; i < 4; i++) remove_pieces(thread, 0);
    check_none_held(thread);
}

TEST(a_threads_credit_hides_no_removal_of_too_much) {
    ClrThread *thread = start_exact_heap("");
    check_none_held(thread);
    for (int64_t bytes = 1; bytes <= MIB; bytes *= 2) {
        CHECK_OK(ClrAddMemoryPressure(thread, bytes));
        CHECK_EQ(ClrAddMemoryPressure(thread, -bytes - 1), CLR_ARGUMENT_OUT_OF_RANGE);
        CHECK_OK(ClrAddMemoryPressure(thread, -bytes));
        check_none_held(thread);
    }
}

static void remove_too_much(ClrThread *thread, int index) {
    (void)index;
    int64_t removed = 0;
    while (removed <= MIB && ClrAddMemoryPressure(thread, -PIECE) == CLR_OK) removed += PIECE;
    CHECK_GE(removed, PIECE * PIECES);
    CHECK_LE(removed, PIECE * PIECES + 32 * KIB);
}

TEST(another_threads_credit_hides_at_most_32_kib) {
    ClrThread *thread = start_exact_heap("");
    add_pieces(thread, 0);
    run_threads(thread, 1, remove_too_much);
}

static int64_t bytes_until_a_collection(bool are_outside) {
    enum { BYTES = 1000 };
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, "GCgen0size=4M");
    int64_t bytes = 0;
    for (; ClrCollectionCount(thread, 0) == 0; bytes += BYTES) {
        new_bytes(thread, are_outside ? 0 : BYTES - ARRAY_BASE_BYTES, 0, false);
        if (are_outside) CHECK_OK(ClrAddMemoryPressure(thread, BYTES - ARRAY_BASE_BYTES));
    }
    destroy_heap_of(thread);
    return bytes;
}

TEST(small_amounts_bring_a_collection_as_soon_as_the_same_bytes_in_the_heap) {
    int64_t inside = bytes_until_a_collection(false), outside = bytes_until_a_collection(true);
    CHECK_LE(outside, inside + inside / 20);
    CHECK_GE(outside, inside - inside / 20);
}

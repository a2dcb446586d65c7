/* The static library, which differs from the shared one in thread-local storage and in how it starts. */
#include "fixtures.h"

TEST(the_fcalls_work_with_no_shared_library_loaded) {
    define_fixture_types();
    CHECK_EQ(ClrLength(AllocateNewArray(bytes_type, 100, 0)), 100);
    CHECK_EQ(ClrLength(FastAllocateString(5)), 5);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), ARRAY_BYTES(100, 1) + STRING_BYTES(5));
    CHECK_EQ(reported_setting("LOHThreshold"), 85000);
    CHECK_NULL(AllocateNewArray(bytes_type, -1, 0), CLR_OVERFLOW, "-1");
    CHECK(!is_clrheap_loaded());
}

TEST(objects_move) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *list = new_list(thread, 1000), *before = list;
    ClrPushRoot(thread, &list);
    collect(thread, 0);
    CHECK_NE(list, before);
    CHECK_LIST(list, 1000);
}

static void keep_a_list_on_the_stack(ClrThread *thread, int index) {
    Node *list = new_list(thread, 1000 + index);
    churn(thread, 8 * MIB);
    CHECK_LIST(list, 1000 + index);
}

TEST(threads_are_scanned_and_detach_as_they_exit) {
    ClrThread *thread = start_conservative_heap("");
    run_threads(thread, 4, keep_a_list_on_the_stack);
    CHECK_LT(ClrGetTotalMemory(thread, true), 1000 * NODE_BYTES);
}

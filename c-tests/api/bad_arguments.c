/* A bad call returns a failure, sets the thread's last error, and leaves the heap usable. */
#include "fixtures.h"

TEST(each_status_names_its_exception) {
    CHECK_EQ(CLR_OK, 0);
    CHECK_TEXT(ClrStatusName(CLR_OUT_OF_MEMORY), "OutOfMemoryException");
    CHECK_TEXT(ClrStatusName(CLR_OVERFLOW), "OverflowException");
    CHECK_TEXT(ClrStatusName(CLR_ARGUMENT), "ArgumentException");
    CHECK_TEXT(ClrStatusName(CLR_ARGUMENT_NULL), "ArgumentNullException");
    CHECK_TEXT(ClrStatusName(CLR_ARGUMENT_OUT_OF_RANGE), "ArgumentOutOfRangeException");
    CHECK_TEXT(ClrStatusName(CLR_INVALID_OPERATION), "InvalidOperationException");
    CHECK(ClrStatusName((ClrStatus)1000));
}

TEST(success_leaves_the_last_error) {
    ClrThread *thread = start_exact_heap("");
    CHECK_EQ(ClrLastError(), CLR_OK);
    CHECK_TEXT(ClrLastErrorMessage(), "");
    CHECK_NULL(AllocateNewArray(bytes_type, -17, 0), CLR_OVERFLOW, "length");
    churn(thread, MIB);
    collect(thread, 2);
    CHECK_EQ(ClrLastError(), CLR_OVERFLOW);
    CHECK_CONTAINS(ClrLastErrorMessage(), "-17");
}

TEST(clearing_the_last_error_tells_nothing_from_a_failure) {
    ClrThread *thread = start_exact_heap("");
    ClrHandle *handle = ClrCreateHandle(thread, NULL, CLR_HANDLE_WEAK);
    CHECK(!AllocateNewArray(bytes_type, -17, 0));
    ClrClearLastError();
    CHECK(!ClrGetHandleTarget(thread, handle) && !ClrNextFinalizable(thread, NULL));
    CHECK_EQ(ClrLastError(), CLR_OK);
    CHECK_TEXT(ClrLastErrorMessage(), "");
    CHECK_OK(ClrFreeHandle(thread, handle));
    CHECK_NULL(ClrGetHandleTarget(thread, handle), CLR_ARGUMENT, "handle");
    ClrClearLastError();
    CHECK_NULL(ClrNextFinalizable(NULL, NULL), CLR_ARGUMENT_NULL, "thread");
}

static void fail_differently(ClrThread *thread, int index) {
    CHECK_EQ(ClrLastError(), CLR_OK);
    CHECK_STATUS(ClrCollect(thread, -1 - index, 0), CLR_ARGUMENT_OUT_OF_RANGE, "generation");
    ClrClearLastError();
}

TEST(each_thread_has_its_own_last_error) {
    ClrThread *thread = start_exact_heap("");
    CHECK(!AllocateNewArray(bytes_type, -17, 0));
    run_threads(thread, 2, fail_differently);
    CHECK_EQ(ClrLastError(), CLR_OVERFLOW);
    CHECK_CONTAINS(ClrLastErrorMessage(), "-17");
}

TEST(every_unknown_flag_is_refused) {
    start_exact_heap("");
    for (uint32_t flag = 1; flag; flag <<= 1) {
        if (flag == CLR_ALLOC_ZEROING_OPTIONAL || flag == CLR_ALLOC_PINNED_OBJECT_HEAP) continue;
        set_context("flag %#x", flag);
        CHECK_NULL(AllocateNewArray(bytes_type, 1, flag), CLR_ARGUMENT, "flags");
        CHECK_NULL(AllocateNewArray(bytes_type, 1, flag | CLR_ALLOC_ZEROING_OPTIONAL), CLR_ARGUMENT, "flags");
    }
}

TEST(a_type_of_the_wrong_kind_is_refused) {
    ClrThread *thread = start_exact_heap("");
    new_node(thread, 0);
    CHECK_NULL(AllocateNewArray(node_type, 1, 0), CLR_ARGUMENT, "Node");
    CHECK_NULL(ClrAllocateArray(thread, node_type, 1, false), CLR_ARGUMENT, "Node");
    CHECK_NULL(ClrAllocateUninitializedArray(thread, node_type, 1, true), CLR_ARGUMENT, "Node");
    CHECK_NULL(ClrAllocateArray(thread, ClrStringType(), 1, false), CLR_ARGUMENT, "array");
    CHECK_NULL(ClrAllocateObject(thread, bytes_type, false), CLR_ARGUMENT, "byte[]");
    CHECK_NULL(ClrAllocateObject(thread, ClrStringType(), true), CLR_ARGUMENT, ClrTypeName(ClrStringType()));
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), NODE_BYTES);
}

TEST(a_null_thread_is_refused) {
    ClrThread *thread = start_conservative_heap("");
    ClrObject *word = new_text(thread, "word");
    ClrMemoryInfo info = {.size = sizeof info};
    CHECK_NULL(ClrAllocateObject(NULL, node_type, false), CLR_ARGUMENT_NULL, "thread");
    CHECK_NULL(ClrAllocateArray(NULL, bytes_type, 1, false), CLR_ARGUMENT_NULL, "thread");
    CHECK_NULL(ClrAllocateUninitializedArray(NULL, bytes_type, 1, false), CLR_ARGUMENT_NULL, "thread");
    CHECK_NULL(ClrSubstring(NULL, word, 1, 1), CLR_ARGUMENT_NULL, "thread");
    CHECK_NULL(ClrConcatStrings(NULL, word, word), CLR_ARGUMENT_NULL, "thread");
    CHECK_NULL(ClrStringFromUtf8(NULL, "x", 1), CLR_ARGUMENT_NULL, "thread");
    CHECK_NULL(ClrCreateHandle(NULL, word, CLR_HANDLE_STRONG), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrCollect(NULL, 0, 0), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrAddRoots(NULL, &word, 1), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrEnterNative(NULL), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrLeaveNative(NULL), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrDetachThread(NULL), CLR_ARGUMENT_NULL, "thread");
    CHECK_STATUS(ClrGetMemoryInfo(NULL, CLR_COLLECTION_ANY, &info), CLR_ARGUMENT_NULL, "thread");
    CHECK_FAILS(ClrGetGeneration(NULL, word), -1, CLR_ARGUMENT_NULL, "thread");
    CHECK_FAILS(ClrCollectionCount(NULL, 0), -1, CLR_ARGUMENT_NULL, "thread");
    CHECK_FAILS(ClrGetTotalMemory(NULL, false), -1, CLR_ARGUMENT_NULL, "thread");
    CHECK_FAILS(ClrGetTotalPauseDuration(NULL), -1, CLR_ARGUMENT_NULL, "thread");
}

TEST(other_null_arguments_are_refused) {
    CHECK_STATUS(ClrConfigureDefaultHeap(NULL), CLR_ARGUMENT_NULL, "options");
    ClrThread *thread = start_exact_heap("");
    Node *node = NULL;
    CHECK_NULL(AllocateNewArray(NULL, 1, 0), CLR_ARGUMENT_NULL, "ype");
    CHECK_NULL(ClrAllocateArray(thread, NULL, 1, false), CLR_ARGUMENT_NULL, "ype");
    CHECK_NULL(ClrAllocateObject(thread, NULL, false), CLR_ARGUMENT_NULL, "ype");
    CHECK_NULL(ClrTypeName(NULL), CLR_ARGUMENT_NULL, "ype");
    CHECK_FAILS(ClrGetGeneration(thread, NULL), -1, CLR_ARGUMENT_NULL, "object");
    CHECK_STATUS(ClrGetMemoryInfo(thread, CLR_COLLECTION_ANY, NULL), CLR_ARGUMENT_NULL, "info");
    CHECK_STATUS(ClrCopyReferences(thread, NULL, &node, 1), CLR_ARGUMENT_NULL, "destination");
    CHECK_STATUS(ClrCopyReferences(thread, &node, NULL, 1), CLR_ARGUMENT_NULL, "source");
    CHECK_STATUS((EnumerateConfigurationValues(NULL, NULL), ClrLastError()), CLR_ARGUMENT_NULL, "callback");
}

TEST(a_bad_collection_request_collects_nothing) {
    ClrThread *thread = start_exact_heap("");
    CHECK_STATUS(ClrCollect(thread, -1, CLR_COLLECT_BLOCKING), CLR_ARGUMENT_OUT_OF_RANGE, "-1");
    CHECK_NE(ClrCollect(thread, 0, 4096), CLR_OK);
    CHECK_CONTAINS(ClrLastErrorMessage(), "mode");
    CHECK_FAILS(ClrCollectionCount(thread, -1), -1, CLR_ARGUMENT_OUT_OF_RANGE, "generation");
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
}

TEST(a_struct_without_its_size_is_refused) {
    CHECK_STATUS(ClrConfigureDefaultHeap(&(ClrHeapOptions){.size = 0}), CLR_ARGUMENT, "size");
    ClrThread *thread = start_exact_heap("");
    CHECK_STATUS(ClrGetMemoryInfo(thread, CLR_COLLECTION_ANY, &(ClrMemoryInfo){.size = 0}), CLR_ARGUMENT,
                 "size");
}

TEST(an_unknown_heap_flag_is_refused) {
    ClrHeapOptions options = {.size = sizeof options, .flags = 1u << 30};
    CHECK_STATUS(ClrConfigureDefaultHeap(&options), CLR_ARGUMENT, "flags");
}

TEST(inline_code_of_another_abi_version_is_refused) {
    ClrThread *thread = start_exact_heap("");
    CHECK_NULL(ClrNewObjectSlow(thread, node_type, 999), CLR_INVALID_OPERATION, "999");
    CHECK_NULL(ClrNewArraySlow(thread, bytes_type, 1, 0, 999), CLR_INVALID_OPERATION, "999");
}

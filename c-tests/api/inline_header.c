/* The inline fast paths. Written in what C11 and C++17 share: inline_header_cpp.cpp runs it all again. */
#include "fixtures.h"

static const ClrType *define_plain(uint32_t instance_size) {
    ClrTypeDescriptor descriptor;
    memset(&descriptor, 0, sizeof descriptor);
    descriptor.size = sizeof descriptor;
    descriptor.name = "Plain";
    descriptor.instanceSize = instance_size;
    return ClrDefineType(&descriptor);
}

TEST(the_fast_path_only_bumps_the_pointer) {
    ClrThread *thread = start_exact_heap("");
    new_node(thread, 0);
    uintptr_t start = thread->allocPointer, limit = thread->allocLimit;
    int64_t small_bytes = thread->smallBytes;
    CHECK_EQ(CLR_NEW(thread, node_type, Node), start);
    CHECK_EQ(ClrNewObject(thread, node_type), start += NODE_BYTES);
    CHECK_EQ(ClrNewArray(thread, bytes_type, 9), start += NODE_BYTES);
    CHECK_EQ(ClrNewUninitializedArray(thread, bytes_type, 9), start += ARRAY_BYTES(9, 1));
    CHECK_EQ(ClrNewString(thread, 9), start += ARRAY_BYTES(9, 1));
    CHECK_EQ(ClrNewUninitializedString(thread, 9), start += STRING_BYTES(9));
    CHECK_EQ(thread->allocLimit, limit);
    CHECK_EQ(thread->smallBytes, small_bytes);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(),
             3 * NODE_BYTES + 2 * ARRAY_BYTES(9, 1) + 2 * STRING_BYTES(9));
}

TEST(objects_of_every_size_are_zeroed) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    churn(thread, 2 * MIB);
    for (uint32_t size = WORD_BYTES; size <= 400; size += WORD_BYTES / 2) {
        set_context("instance size %u", size);
        const ClrType *type = define_plain(size);
        for (int i = 0; i < 200; i++) {
            int64_t before = GetAllocatedBytesForCurrentThread();
            ClrObject *object = i % 2 ? ClrNewObject(thread, type) : ClrNewSizedObject(thread, type, size);
            CHECK_EQ(GetAllocatedBytesForCurrentThread() - before,
                     size < 2 * WORD_BYTES ? (int64_t)MIN_OBJECT_BYTES : IN_WHOLE_WORDS(WORD_BYTES + size));
            CHECK_EQ(ClrTypeOf(object), type);
            CHECK_BYTES((char *)object - WORD_BYTES, 0, WORD_BYTES);
            CHECK_BYTES((char *)object + WORD_BYTES, 0, size - WORD_BYTES);
            memset((char *)object + WORD_BYTES, 0xAB, size - WORD_BYTES);
        }
    }
}

TEST(arrays_and_strings_of_every_length_are_zeroed) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int i = 0; i < 50000; i++) {
        int32_t length = i % 211;
        ClrObject *array = ClrNewArray(thread, bytes_type, length);
        CHECK_EQ(ClrLength(array), length);
        CHECK_BYTES(ClrElements(array), 0, (size_t)length);
        memset(ClrElements(array), 0xAB, (size_t)length);
        ClrObject *string = ClrNewString(thread, length);
        CHECK_EQ(ClrLength(string), length);
        CHECK_BYTES(ClrChars(string), 0, 2 * (size_t)length + 2);
        memset(ClrChars(string), 0xAB, 2 * (size_t)length);
    }
}

TEST(zeroing_never_runs_into_a_pinned_neighbour) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *pins[40];
    for (int i = 0; i < COUNT_OF(pins); i++) {
        churn(thread, 4 * KIB);
        pins[i] = new_bytes(thread, 8 * i, 0x11, false);
        CHECK(ClrCreateHandle(thread, pins[i], CLR_HANDLE_PINNED));
    }
    for (int i = 0; i < 200000; i++) CHECK(ClrNewArray(thread, bytes_type, i % 67));
    for (int i = 0; i < COUNT_OF(pins); i++) {
        CHECK_EQ(ClrTypeOf(pins[i]), bytes_type);
        CHECK_BYTES(ClrElements(pins[i]), 0x11, 8 * (size_t)i);
    }
}

TEST(a_struct_of_the_wrong_size_gets_the_size_of_its_type) {
    ClrThread *thread = start_exact_heap("");
    new_node(thread, 0);
    CHECK(CLR_NEW(thread, define_plain(200), Node));
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), NODE_BYTES + WORD_BYTES + 200);
}

TEST(bad_requests_fall_through_to_the_checks) {
    ClrThread *thread = start_exact_heap("");
    const ClrType *widest = ClrDefineArrayType("widest[]", 65535, NULL, 0);
    new_node(thread, 0);
    CHECK_NULL(ClrNewArray(thread, bytes_type, -1), CLR_OVERFLOW, "-1");
    CHECK_NULL(ClrNewArray(thread, widest, INT32_MIN), CLR_OVERFLOW, "-2147483648");
    CHECK_NULL(ClrNewUninitializedArray(thread, widest, -1), CLR_OVERFLOW, "-1");
    CHECK_NULL(ClrNewArray(thread, bytes_type, INT32_MAX), CLR_OUT_OF_MEMORY, "2147483647");
    CHECK_NULL(ClrNewString(thread, -1), CLR_OUT_OF_MEMORY, "-1");
    CHECK_NULL(ClrNewUninitializedString(thread, INT32_MAX), CLR_OUT_OF_MEMORY, "2147483647");
    CHECK_NULL(ClrNewArray(thread, node_type, 0), CLR_ARGUMENT, "Node");
    CHECK_NULL(ClrNewUninitializedArray(thread, define_plain(16), 1), CLR_ARGUMENT, "Plain");
    CHECK_NULL(ClrNewObject(thread, bytes_type), CLR_ARGUMENT, "byte[]");
    CHECK_NULL(CLR_NEW(thread, nodes_type, ClrArrayHead), CLR_ARGUMENT, "Node[]");
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), NODE_BYTES);
}

TEST(a_store_evaluates_the_value_before_the_address) {
    ClrThread *thread = start_exact_heap("GCStress=1 HeapVerify=1");
    Node *owner = new_node(thread, 0), *before = owner;
    ClrPushRoot(thread, &owner);
    CLR_STORE(thread, owner->next, new_node(thread, 1));
    CHECK_NE(owner, before);
    CHECK_LIST(owner, 2);
}

TEST(a_store_evaluates_each_side_once) {
    ClrThread *thread = start_exact_heap("");
    NodeArray *array = new_nodes(thread, 2, false);
    ClrPushRoot(thread, &array);
    int index = 0, id = 5;
    CLR_STORE(thread, array->items[index++], new_node(thread, id++));
    CHECK(index == 1 && id == 6);
    CHECK_NODE(array->items[0], 5);
}

TEST(a_poll_with_no_collection_waiting_does_nothing) {
    ClrThread *thread = start_exact_heap("");
    ClrPoll(thread);
    ClrPollSlow(thread);
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
}

/* The table through which an interpreter or a JIT binds the FCALLs by name. */
#include "fixtures.h"

typedef ClrObject *(*ArrayHelper)(const ClrType *, int32_t, uint32_t);
typedef ClrObject *(*StringHelper)(int32_t);

static const char *const allocators[] = {"AllocateNewArray", "FastAllocateString"};

static ClrFCall bound(const char *name) {
    const ClrFCall *slot = ClrGetFCallSlot(name);
    CHECK(slot && *slot);
    return *slot;
}

static bool is_framed(const char *name) { return bound(name) == ClrGetFramedFCall(name); }

static int host_calls;

static ClrObject *counting_helper(int32_t length) {
    host_calls++;
    return ((StringHelper)ClrGetFramedFCall("FastAllocateString"))(length);
}

TEST(start_up_replaces_the_framed_helpers_in_place) {
    const ClrFCall *slots[COUNT_OF(allocators)];
    for (int i = 0; i < COUNT_OF(allocators); i++) {
        slots[i] = ClrGetFCallSlot(allocators[i]);
        CHECK(is_framed(allocators[i]));
    }
    start_exact_heap("");
    for (int i = 0; i < COUNT_OF(allocators); i++) {
        CHECK_EQ(ClrGetFCallSlot(allocators[i]), slots[i]);
        CHECK(!is_framed(allocators[i]));
    }
}

TEST(a_first_call_through_a_slot_starts_the_heap) {
    CHECK_EQ(ClrLength(((StringHelper)bound("FastAllocateString"))(5)), 5);
    CHECK(!is_framed("FastAllocateString"));
    CHECK_EQ(((int64_t(*)(void))bound("GetAllocatedBytesForCurrentThread"))(), STRING_BYTES(5));
}

static void check_stays_framed(const void *settings) {
    start_exact_heap(settings);
    for (int i = 0; i < COUNT_OF(allocators); i++) {
        CHECK(is_framed(allocators[i]));
        CHECK_OK(ClrSetFCall(allocators[i], NULL));
        CHECK(is_framed(allocators[i]));
    }
}

TEST(a_checking_mode_keeps_the_framed_helpers) {
    CHECK_PASSES(check_stays_framed, "HeapVerify=1");
    CHECK_PASSES(check_stays_framed, "GCStress=100");
}

static void check_helpers(ClrThread *thread, ArrayHelper new_array, StringHelper new_string) {
    for (int32_t length = 0; length < 100000; length += 1 + length / 32) {
        int64_t before = GetAllocatedBytesForCurrentThread();
        ClrObject *array = new_array(bytes_type, length, 0);
        CHECK_EQ(ClrLength(array), length);
        CHECK_EQ(ClrGetGeneration(thread, array), ARRAY_BASE_BYTES + length >= 85000 ? 2 : 0);
        CHECK_BYTES(ClrElements(array), 0, (size_t)length);
        memset(ClrElements(array), 0xAB, (size_t)length);

        ClrObject *string = new_string(length);
        CHECK_EQ(ClrLength(string), length);
        CHECK_BYTES(ClrChars(string), 0, 2 * (size_t)length + 2);
        memset(ClrChars(string), 0xAB, 2 * (size_t)length);
        CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, ARRAY_BYTES(length, 1) + STRING_BYTES(length));
    }
    CHECK_EQ(ClrGetGeneration(thread, new_array(bytes_type, 1, CLR_ALLOC_PINNED_OBJECT_HEAP)), 2);

    /* With room in the allocation context, where a fast helper could skip a check. */
    new_node(thread, 0);
    CHECK_NULL(new_array(bytes_type, -1, 0), CLR_OVERFLOW, "-1");
    CHECK_NULL(new_array(bytes_type, INT32_MAX, 0), CLR_OUT_OF_MEMORY, "2147483647");
    CHECK_NULL(new_array(bytes_type, 1, 1), CLR_ARGUMENT, "flags");
    CHECK_NULL(new_array(node_type, 1, 0), CLR_ARGUMENT, "Node");
    CHECK_NULL(new_array(ClrStringType(), 1, 0), CLR_ARGUMENT, "array");
    CHECK_NULL(new_array(NULL, 1, 0), CLR_ARGUMENT_NULL, "NULL");
    CHECK_NULL(new_string(-1), CLR_OUT_OF_MEMORY, "-1");
    CHECK_NULL(new_string(CLR_MAX_STRING_LENGTH + 1), CLR_OUT_OF_MEMORY, "1073741792");
}

TEST(fast_framed_and_exported_helpers_agree) {
    ClrThread *thread = start_exact_heap("");
    set_context("fast");
    check_helpers(thread, (ArrayHelper)bound(allocators[0]), (StringHelper)bound(allocators[1]));
    set_context("framed");
    check_helpers(thread, (ArrayHelper)ClrGetFramedFCall(allocators[0]),
                  (StringHelper)ClrGetFramedFCall(allocators[1]));
    set_context("exported");
    check_helpers(thread, AllocateNewArray, FastAllocateString);
}

TEST(a_fast_helper_attaches_its_thread) {
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrDetachThread(thread));
    CHECK_EQ(ClrLength(((ArrayHelper)bound("AllocateNewArray"))(bytes_type, 3, 0)), 3);
    CHECK_OK(ClrDetachThread(ClrCurrentThread()));
    CHECK_EQ(ClrLength(((StringHelper)bound("FastAllocateString"))(4)), 4);
}

TEST(a_host_helper_survives_start_up) {
    CHECK_OK(ClrSetFCall("FastAllocateString", (ClrFCall)counting_helper));
    start_exact_heap("");
    CHECK(!is_framed("AllocateNewArray"));
    CHECK_EQ(ClrLength(((StringHelper)bound("FastAllocateString"))(3)), 3);
    CHECK_EQ(host_calls, 1);
    CHECK_EQ(ClrLength(FastAllocateString(3)), 3);
    CHECK_EQ(host_calls, 1);
}

TEST(null_gives_a_slot_back_to_the_library) {
    start_exact_heap("");
    ClrFCall fast = bound("FastAllocateString");
    CHECK_OK(ClrSetFCall("FastAllocateString", (ClrFCall)counting_helper));
    CHECK(bound("FastAllocateString") == (ClrFCall)counting_helper);
    CHECK_OK(ClrSetFCall("FastAllocateString", NULL));
    CHECK(bound("FastAllocateString") == fast);
}

static void count_setting(void *count, const char *name, const char *key, ClrConfigurationType type,
                          int64_t data) {
    (void)name, (void)key, (void)type, (void)data;
    ++*(int *)count;
}

TEST(the_configuration_slot_enumerates) {
    int through_slot = 0, direct = 0;
    ((void (*)(void *, ClrConfigurationValueFunc))bound("EnumerateConfigurationValues"))(&through_slot,
                                                                                         count_setting);
    EnumerateConfigurationValues(&direct, count_setting);
    CHECK_GT(direct, 0);
    CHECK_EQ(through_slot, direct);
}

TEST(an_unknown_name_is_refused) {
    CHECK_NULL(ClrGetFCallSlot("AllocateOldArray"), CLR_ARGUMENT, "AllocateOldArray");
    CHECK_NULL(ClrGetFramedFCall("AllocateOldArray"), CLR_ARGUMENT, "AllocateOldArray");
    CHECK_STATUS(ClrSetFCall("AllocateOldArray", NULL), CLR_ARGUMENT, "AllocateOldArray");
    CHECK_NULL(ClrGetFCallSlot(NULL), CLR_ARGUMENT_NULL, "name");
    CHECK_STATUS(ClrSetFCall(NULL, NULL), CLR_ARGUMENT_NULL, "name");
}

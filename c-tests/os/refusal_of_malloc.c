/* When malloc stays empty, calls that would keep memory fail, and the rest go on. */
#include <pthread.h>
#include <stdio.h>

#include "files.h"
#include "refusals.h"
#include "scenes.h"

enum { MOST_CALLS = 100000, NODES = 20000 };

static Node *variables[MOST_CALLS];

static void scan_nothing(void *context, ClrVisitor *visitor) { (void)context, (void)visitor; }

static bool define(ClrThread *thread, int index) {
    (void)thread, (void)index;
    return ClrDefineArrayType("T[]", 8, &(uint32_t){0}, 1);
}

static bool add_roots(ClrThread *thread, int index) {
    return ClrAddRoots(thread, &variables[index], 1) == CLR_OK;
}

static bool add_hooks(ClrThread *thread, int index) {
    ClrHooks hooks = {.size = sizeof hooks, .context = &variables[index], .scanRoots = scan_nothing};
    return ClrSetHooks(thread, &hooks) == CLR_OK;
}

static bool add_fiber(ClrThread *thread, int index) {
    return ClrCreateFiber(thread, &variables[index], WORD_BYTES);
}

static bool add_heap(ClrThread *thread, int index) {
    (void)thread, (void)index;
    return ClrCreateHeap(NULL);
}

static void check_heap(const void *list) {
    ClrThread *thread = ClrCurrentThread();
    churn(thread, 2 * MIB);
    compact(thread);
    CHECK_LIST((const Node *)list, NODES);
}

static void check_until_refused(bool (*call)(ClrThread *, int)) {
    ClrThread *thread = start_conservative_heap("");
    Node *volatile list = new_list(thread, NODES);
    refuse(ALLOCATE, 0, FOR_GOOD);
    int index = 0;
    while (call(thread, index)) CHECK_LT(++index, MOST_CALLS);
    CHECK_EQ(ClrLastError(), CLR_OUT_OF_MEMORY);
    CHECK_CONTAINS(ClrLastErrorMessage(), "no memory left");
    check_heap(list);
    if (HAS_FORK) CHECK_PASSES(check_heap, list);
    stop_refusing();
    CHECK(call(thread, index));
    check_heap(list);
}

TEST(defining_types_does_not_abort) { check_until_refused(define); }
TEST(adding_roots_does_not_abort) { check_until_refused(add_roots); }
TEST(adding_hooks_does_not_abort) { check_until_refused(add_hooks); }
TEST(adding_fibers_does_not_abort) { check_until_refused(add_fiber); }
TEST(creating_heaps_does_not_abort) { check_until_refused(add_heap); }

TEST(defining_a_type_with_many_slots_does_not_abort) {
    ClrSlots slots = {.offset = 8, .count = 100000};
    ClrTypeDescriptor wide = {
        .size = sizeof wide, .name = "Wide", .instanceSize = 800008, .fields = &slots, .fieldCount = 1};
    refuse(ALLOCATE, 0, FOR_GOOD);
    CHECK_NULL(ClrDefineType(&wide), CLR_OUT_OF_MEMORY, "malloc");
    stop_refusing();
    CHECK(ClrDefineType(&wide));
}

TEST(a_threads_first_error_and_first_text_do_not_abort) {
    char setting[64];
    snprintf(setting, sizeof setting, "GCHeapAffinitizeRanges=%d", present_cpu());
    ClrThread *thread = start_exact_heap(setting);
    refuse(ALLOCATE, 0, FOR_GOOD);
    CHECK_NULL(ClrNewArray(thread, bytes_type, -1), CLR_OVERFLOW, "length is -1");
    int64_t text;
    CHECK_OK(ClrGetConfigurationValue(thread, "GCHeapAffinitizeRanges", NULL, &text));
    CHECK_TEXT((const char *)(intptr_t)text, strchr(setting, '=') + 1);
}

TEST(roots_that_cannot_be_pushed_hold_collections_off) {
    ClrThread *thread = start_exact_heap("");
    warnings();
    variables[MOST_CALLS - 1] = new_node(thread, 7);
    refuse(ALLOCATE, 0, FOR_GOOD);
    for (int i = 0; i < MOST_CALLS; i++) ClrPushRoot(thread, &variables[i]);
    CHECK_STATUS(ClrCollect(thread, 2, CLR_COLLECT_BLOCKING), CLR_INVALID_OPERATION, "no memory to push");
    churn(thread, 4 * MIB);
    CHECK_NODE(variables[MOST_CALLS - 1], 7);
    ClrPopRoots(thread, MOST_CALLS);
    compact(thread);
}

static void *join_and_fail_to_collect(void *unused) {
    ClrThread *thread = ClrCurrentThread();
    CHECK_STATUS(ClrCollect(thread, 2, CLR_COLLECT_BLOCKING), CLR_INVALID_OPERATION, "no memory to save");
    return unused;
}

TEST(going_native_with_a_stack_full_of_references_does_not_abort) {
    ClrThread *thread = start_conservative_heap("");
    warnings();
    Node *volatile nodes[7000];
    for (int i = 0; i < COUNT_OF(nodes); i++) nodes[i] = new_node(thread, i);
    refuse(ALLOCATE, 0, FOR_GOOD);
    CHECK_OK(ClrEnterNative(thread));
    stop_refusing();
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, join_and_fail_to_collect, NULL), 0);
    CHECK_EQ(pthread_join(other, NULL), 0);
    CHECK_OK(ClrLeaveNative(thread));
    compact(thread);
    for (int i = 0; i < COUNT_OF(nodes); i++) CHECK_NODE(nodes[i], i);
}

TEST(a_log_and_a_profile_do_not_abort) {
    enter_scratch_folder();
    ClrThread *thread = start_exact_heap("GCLog=log GCProfile=profile");
    warnings();
    refuse(ALLOCATE, 0, FOR_GOOD);
    collect(thread, 2);
    stop_refusing();
    CHECK_CONTAINS(read_file("log"), "#1 gen 2");
    CHECK_CONTAINS(warnings(), "GCProfile: malloc has no memory left");
}

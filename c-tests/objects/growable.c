/* ClrGrowArray. */
#include "vectors.h"

TEST(the_newest_object_grows_by_half_where_it_lies) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *array = new_bytes(thread, 80, 7, false);
    ClrPushRoot(thread, &array);
    int64_t before = GetAllocatedBytesForCurrentThread();
    CHECK_EQ(grown(thread, array, 81), array);
    CHECK_EQ(ClrLength(array), 120);
    CHECK_EQ(grown(thread, array, 400), array);
    CHECK_EQ(ClrLength(array), 400);
    CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, 320);
    Node *next = new_node(thread, 1);
    ClrPushRoot(thread, &next);
    collect(thread, 0);
    check_bytes_then_zeros(array, 7, 80);
    CHECK_NODE(next, 1);
}

TEST(an_array_that_is_long_enough_stays_as_it_is) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *array = new_bytes(thread, 80, 7, false);
    for (int32_t length = 0; length <= 80; length += 40) CHECK_EQ(grown(thread, array, length), array);
    CHECK_EQ(ClrLength(array), 80);
}

TEST(an_array_with_a_neighbour_is_copied) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    CHECK_OK(ClrDeferCollections(thread));
    for (int32_t length = 80; length <= MIB; length *= 100) {
        ClrObject *array = new_bytes(thread, length, 7, false),
                  *neighbour = new_bytes(thread, length, 9, false);
        ClrObject *copy = grown(thread, array, 2 * length);
        CHECK_NE(copy, array);
        check_bytes_then_zeros(copy, 7, length);
        CHECK_BYTES(ClrElements(neighbour), 9, (size_t)length);
    }
}

static void check_growth(const Scene *scene) {
    ClrThread *thread = scene->thread;
    NodeArray *array = new_holder(scene, nodes_type);
    ClrPushRoot(thread, &array);
    int32_t length = array->head.length;
    CLR_STORE(thread, array->items[length - 1], new_node(thread, 1));
    array = grown(thread, array, 3 * length);
    CHECK_BYTES(&array->items[length], 0, 2 * (size_t)length * sizeof(Node *));
    CLR_STORE(thread, LAST(array), new_node(thread, 2));
    Node *before = LAST(array);
    collect_scene(scene);
    CHECK_FOLLOWED(scene, LAST(array), before, 2);
    make_old(thread);
    CHECK_NODE(array->items[length - 1], 1);
    CHECK_NODE(LAST(array), 2);
}

TEST(the_old_elements_and_the_new_ones_are_slots) { in_every_scene(PLAIN_VALUES, check_growth); }

TEST(a_run_grows_where_it_lies_whether_young_or_old) {
    for (int is_old = 0; is_old < 2; is_old++) {
        ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
        NodeArray *array = new_nodes(thread, LARGE, false);
        ClrPushRoot(thread, &array);
        if (is_old) make_old(thread);
        int64_t before = GetAllocatedBytesForCurrentThread(), total = ClrGetTotalAllocatedBytes(thread, true);
        CHECK_EQ(grown(thread, array, 10 * LARGE), array);
        CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, 9 * LARGE * WORD_BYTES);
        CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true) - total, 9 * LARGE * WORD_BYTES);
        CLR_STORE(thread, LAST(array), new_node(thread, 1));
        Node *young = LAST(array);
        collect(thread, 0);
        CHECK_MOVED(LAST(array), young, 1);
        CHECK_EQ(live_bytes(thread).large, ARRAY_BASE_BYTES + 10 * LARGE * WORD_BYTES);
        array = NULL;
        CHECK_EQ(live_bytes(thread).large, 0);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

TEST(a_run_that_passes_the_threshold_counts_as_large) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    CHECK_TEXT(heap_of_only_object(thread, grown(thread, new_nodes(thread, IN_RUN, false), LARGE)), "loh");
}

TEST(a_pointer_into_the_added_part_keeps_the_array) {
    for (int32_t length = 10; length <= LARGE; length *= LARGE / 10) {
        ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
        NodeArray *array = grown(thread, new_nodes(thread, length, false), 10 * length);
        Node **last = &LAST(array);
        ClrPushInteriorRoot(thread, &last);
        CLR_STORE(thread, *last, new_node(thread, 1));
        for (int generation = 0; generation <= 2; generation++) collect(thread, generation);
        CHECK_NODE(*last, 1);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

TEST(a_pinned_array_stays_pinned) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    NodeArray *array = new_nodes(thread, 1, true);
    ClrPushRoot(thread, &array);
    for (int32_t length = 10; length <= 100000; length *= 10) {
        int32_t last = array->head.length - 1;
        CLR_STORE(thread, array->items[last], new_node(thread, length));
        NodeArray *address = array = grown(thread, array, length);
        collect(thread, 0);
        compact(thread);
        CHECK_EQ(array, address);
        CHECK_NODE(array->items[last], length);
        CHECK_EQ(live_bytes(thread).pinned, ARRAY_BASE_BYTES + length * WORD_BYTES);
    }
}

TEST(a_survivor_that_has_stayed_in_the_nursery_grows) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *array = new_bytes(thread, 40, 7, false);
    ClrPushRoot(thread, &array);
    ClrHandle *pin = new_handle(thread, array, CLR_HANDLE_PINNED);
    collect(thread, 0);
    array = grown(thread, array, 400);
    CHECK_OK(ClrFreeHandle(thread, pin));
    for (int round = 0; round < 3; round++) churn(thread, 64 * KIB), collect(thread, 0);
    check_bytes_then_zeros(array, 7, 40);
}

TEST(new_elements_are_zero_in_memory_that_is_used_again) {
    static const int32_t lengths[][2] = {{1, 3},         {13, 500},       {40001, 60000},
                                         {90001, 90002}, {90001, 500000}, {90001, 3 * MIB}};
    ClrThread *thread = start_exact_heap("RetainVM=1");
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        set_context("from %d to %d", lengths[i][0], lengths[i][1]);
        new_bytes(thread, 2 * lengths[i][1], 0xAB, false);
        collect(thread, 0);
        ClrObject *array = ClrAllocateUninitializedArray(thread, bytes_type, lengths[i][0], false);
        memset(ClrElements(array), 7, (size_t)lengths[i][0]);
        CHECK_EQ(grown(thread, array, lengths[i][1]), array);
        check_bytes_then_zeros(array, 7, lengths[i][0]);
        collect(thread, 0);
    }
}

TEST(adding_one_element_at_a_time_allocates_a_few_times_the_last_size) {
    enum { COUNT = 100000 };
    ClrThread *thread = start_exact_heap("GCgen0size=256K");
    NodeArray *array = new_nodes(thread, 0, false);
    ClrPushRoot(thread, &array);
    int growths = 0;
    for (int32_t i = 0; i < COUNT; i++) {
        growths += i == array->head.length;
        array = grown(thread, array, i + 1);
        CLR_STORE(thread, array->items[i], new_node(thread, i));
    }
    for (int32_t i = 0; i < COUNT; i++) CHECK_NODE(array->items[i], i);
    CHECK_LE(growths, 32);
    CHECK_LE(GetAllocatedBytesForCurrentThread() - COUNT * NODE_BYTES, 5 * COUNT * WORD_BYTES);
}

TEST(growing_in_place_spends_the_budget) {
    ClrThread *thread = start_exact_heap("GCgen0size=1M");
    for (int i = 0; i < 24; i++) grown(thread, new_bytes(thread, 90000, 0, false), 4 * MIB);
    CHECK_GE(ClrCollectionCount(thread, 0), 4);
}

/* An old run, with free regions behind it, whose first element is a list. */
static void make_old_run(ClrThread *thread, NodeArray **array) {
    Node *list = new_list(thread, 1000);
    ClrPushRoot(thread, &list);
    make_old(thread);
    *array = new_nodes(thread, 10 * LARGE, false);
    (*array)->items[0] = list;
    ClrPopRoots(thread, 1);
    ClrPushRoot(thread, array);
    make_old(thread);
}

TEST(an_old_array_grows_at_any_point_of_a_cycle_and_of_its_sweep) {
    for (int point = 0; point < 4; point++) {
        set_context("point %d", point);
        ClrThread *thread = ENTER_STEPPED_HEAP();
        NodeArray *array;
        make_old_run(thread, &array);
        start_cycle(thread);
        if (point >= 1) churn_until_a_collection(thread);
        while (point >= 2 && is_marking(thread)) churn(thread, KIB);
        if (point >= 3) churn(thread, 8 * KIB);
        array = grown(thread, array, 20 * LARGE);
        CLR_STORE(thread, LAST(array), array->items[0]);
        CLR_STORE(thread, array->items[0], new_node(thread, 1));
        use_idle_time(thread);
        churn(thread, 2 * MIB);
        CHECK_LIST(LAST(array), 1000);
        CHECK_NODE(array->items[0], 1);
        CHECK_EQ(live_bytes(thread).large, ARRAY_BASE_BYTES + 20 * LARGE * WORD_BYTES);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

TEST(a_run_that_a_cycle_has_yet_to_sweep_grows_where_it_lies) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    /* It leaves room for the nursery before the array. */
    ClrHandle *ballast = new_handle(thread, new_bytes(thread, 4 * MIB, 0, true), CLR_HANDLE_STRONG);
    ClrObject *array = new_bytes(thread, MIB, 7, true);
    ClrPushRoot(thread, &array);
    CHECK_OK(ClrFreeHandle(thread, ballast));
    collect(thread, 2);
    start_cycle(thread);
    while (is_marking(thread)) churn(thread, KIB);
    CHECK_EQ(grown(thread, array, 2 * MIB), array);
    use_idle_time(thread);
    churn(thread, 2 * MIB);
    check_bytes_then_zeros(array, 7, MIB);
    CHECK_EQ(live_bytes(thread).pinned, ARRAY_BASE_BYTES + 2 * MIB);
}

TEST(near_a_limit_a_copy_is_no_longer_than_it_must_be) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=16M");
    ClrObject *array = new_bytes(thread, 7 * MIB, 7, false);
    ClrPushRoot(thread, &array);
    new_handle(thread, new_bytes(thread, 90000, 9, false), CLR_HANDLE_STRONG);
    array = grown(thread, array, 7 * MIB + 100 * KIB);
    check_bytes_then_zeros(array, 7, 7 * MIB);
    CHECK_EQ(ClrLastError(), CLR_OK);
}

TEST(an_array_of_over_half_the_limit_still_grows_where_it_lies) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=16M");
    ClrObject *array = new_bytes(thread, 12 * MIB, 7, false);
    ClrPushRoot(thread, &array);
    CHECK_EQ(grown(thread, array, 13 * MIB), array);
    check_bytes_then_zeros(array, 7, 12 * MIB);
    /* Or each element that is added would cost a collection. */
    CHECK_GT(ClrLength(array), 13 * MIB);
}

static void release_nothing(ClrObject *object) { (void)object; }

TEST(a_failure_leaves_the_array_as_it_was) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=8M HeapVerify=1");
    ClrObject *array = new_bytes(thread, 3 * MIB, 7, false);
    ClrPushRoot(thread, &array);
    int64_t before = GetAllocatedBytesForCurrentThread();
    CHECK_NULL(ClrGrowArray(thread, array, 8 * MIB), CLR_OUT_OF_MEMORY, "GCHeapHardLimit");
    CHECK_NULL(ClrGrowArray(thread, array, INT32_MAX), CLR_OUT_OF_MEMORY, "");
    CHECK_NULL(ClrGrowArray(thread, array, -1), CLR_OVERFLOW, "-1");
    CHECK_NULL(ClrGrowArray(NULL, array, 1), CLR_ARGUMENT_NULL, "thread");
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), before);
    CHECK_EQ(ClrLength(array), 3 * MIB);
    CHECK_BYTES(ClrElements(array), 7, 3 * MIB);
}

TEST(what_cannot_be_copied_is_refused_even_if_there_is_room) {
    ClrThread *thread = start_exact_heap("");
    ClrTypeDescriptor owner = {.name = "Owner", .instanceSize = 16, .elementSize = 8}, finalizable = owner;
    owner.release = release_nothing;
    finalizable.flags = CLR_TYPE_FINALIZABLE;
    CHECK_NULL(ClrGrowArray(thread, ClrNewArray(thread, define_type(owner), 1), 2), CLR_ARGUMENT, "release");
    CHECK_NULL(ClrGrowArray(thread, ClrNewArray(thread, define_type(finalizable), 1), 2), CLR_ARGUMENT,
               "finalizer");
    CHECK_NULL(ClrGrowArray(thread, (ClrObject *)new_node(thread, 1), 2), CLR_ARGUMENT, "Node");
    CHECK_NULL(ClrGrowArray(thread, new_text(thread, "text"), 9), CLR_ARGUMENT, "");
    CHECK_NULL(ClrGrowArray(thread, NULL, 2), CLR_ARGUMENT_NULL, "array");
}

static void grow_vectors(ClrThread *thread, int index) {
    NodeArray *array = NULL;
    ClrPushRoot(thread, &array);
    for (int round = 0; round < 4; round++) {
        array = new_nodes(thread, 0, round % 2);
        for (int32_t i = 0; i < LARGE; i += 7) {
            array = grown(thread, array, i + 1);
            CHECK_EQ(array->items[i], NULL);
            CLR_STORE(thread, array->items[i], new_node(thread, i + index));
        }
        for (int32_t i = 0; i < LARGE; i += 7) CHECK_NODE(array->items[i], i + index);
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    }
    ClrPopRoots(thread, 1);
}

TEST(threads_grow_arrays_side_by_side) {
    run_threads(start_exact_heap("HeapVerify=1 GCgen0size=256K"), 4, grow_vectors);
}

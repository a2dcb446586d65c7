/* Vectors and value stacks: ClrGrowArray, usedOffset, CLR_SLOT_ELEMENTS and CLR_SLOT_OPEN. */
#include <sys/mman.h>
#include <unistd.h>

#include "cycles.h"

/* Lengths at which an array of references takes a run, and counts as large. */
enum { IN_RUN = 5000, LARGE = 20000 };

static void *grown(ClrThread *thread, void *array, int32_t length) {
    ClrObject *result = ClrGrowArray(thread, array, length);
    if (!result) FAIL("%s", ClrLastErrorMessage());
    CHECK_GE(ClrLength(result), length);
    return result;
}

static void check_bytes_then_zeros(ClrObject *array, uint8_t fill, int32_t count) {
    CHECK_BYTES(ClrElements(array), fill, (size_t)count);
    CHECK_BYTES((char *)ClrElements(array) + count, 0, (size_t)(ClrLength(array) - count));
}

#define LAST(array) (array)->items[(array)->head.length - 1]

/* ---- ClrGrowArray ---- */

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
        CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, 9 * LARGE * 8);
        CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true) - total, 9 * LARGE * 8);
        CLR_STORE(thread, LAST(array), new_node(thread, 1));
        Node *young = LAST(array);
        collect(thread, 0);
        CHECK_MOVED(LAST(array), young, 1);
        CHECK_EQ(live_bytes(thread).large, ARRAY_BASE_BYTES + 10 * LARGE * 8);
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
        CHECK_EQ(live_bytes(thread).pinned, ARRAY_BASE_BYTES + length * 8);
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
    CHECK_LE(GetAllocatedBytesForCurrentThread() - COUNT * NODE_BYTES, 5 * COUNT * 8);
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
        CHECK_EQ(live_bytes(thread).large, ARRAY_BASE_BYTES + 20 * LARGE * 8);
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

typedef struct Owner {
    ClrArrayHead head;
    int *traces;
} Owner;

static void count_trace(ClrObject *object, ClrVisitor *visitor) {
    (void)visitor;
    Owner *owner = (Owner *)object;
    CHECK_EQ(owner->head.padding != 0, owner->traces != NULL);
    if (owner->traces) ++*owner->traces;
}

static const ClrTypeDescriptor traced_owner = {
    .name = "Owner", .instanceSize = sizeof(Owner), .elementSize = 8, .trace = count_trace};

typedef enum Age { STILL_YOUNG, MADE_OLD, MARKED_IN_A_CYCLE, AGES } Age;

static void check_outgrown_owner(int32_t length, Age age) {
    set_context("%d elements, age %d", length, age);
    ClrThread *thread = ENTER_STEPPED_HEAP();
    int before = 0, after = 0;
    CHECK_OK(ClrDeferCollections(thread));
    Owner *stale = (Owner *)ClrNewArray(thread, define_type(traced_owner), length);
    ClrPushRoot(thread, &stale);
    stale->traces = &before, stale->head.padding = 1;
    memset(stale + 1, 7, 8 * (size_t)length);
    /* It leaves no room to grow in place. */
    ClrObject *neighbour = new_bytes(thread, 8 * length, 9, false);
    ClrPushRoot(thread, &neighbour);
    CHECK_OK(ClrAllowCollections(thread));
    if (age != STILL_YOUNG) make_old(thread);
    if (age == MARKED_IN_A_CYCLE) start_cycle_and_mark(thread);

    Owner *owner = grown(thread, stale, 2 * length);
    ClrPushRoot(thread, &owner);
    CHECK_NE(owner, stale);
    owner->traces = &after, before = 0;
    use_idle_time(thread);
    collect(thread, 2);
    CHECK_EQ(before, 0);
    CHECK_GT(after, 0);
    CHECK_BYTES(owner + 1, 7, 8 * (size_t)length);
    CHECK_BYTES(stale + 1, 0, 8 * (size_t)length);
    CHECK_BYTES(ClrElements(neighbour), 9, 8 * (size_t)length);
    destroy_heap_of(thread);
}

TEST(an_outgrown_array_no_longer_leads_its_callback_to_side_memory) {
    const int32_t lengths[] = {1, LARGE, MIB / 2};
    for (int i = 0; i < COUNT_OF(lengths); i++)
        for (Age age = 0; age < AGES; age++) check_outgrown_owner(lengths[i], age);
}

TEST(an_array_that_is_traced_beside_the_program_cannot_be_outgrown) {
    ClrThread *thread = start_exact_heap("");
    ClrTypeDescriptor traced = traced_owner;
    traced.flags = CLR_TYPE_CONCURRENT_TRACE;
    CHECK_NULL(ClrGrowArray(thread, ClrNewArray(thread, define_type(traced), 1), 2), CLR_ARGUMENT,
               "ClrResizeArray");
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

static int resident_pages(const void *start, int64_t bytes) {
    static unsigned char pages[4096];
    uintptr_t page = (uintptr_t)getpagesize();
    CHECK_EQ(mincore((void *)((uintptr_t)start / page * page), (size_t)bytes, pages), 0);
    int count = 0;
    for (size_t i = 0; i < (size_t)bytes / page; i++) count += pages[i] & 1;
    return count;
}

TEST(a_big_array_that_is_outgrown_gives_its_pages_back_at_once) {
    skip_under(VALGRIND | EMULATOR, "it asks the kernel about pages");
    ClrThread *thread = start_exact_heap("");
    CHECK_OK(ClrDeferCollections(thread));
    ClrObject *array = new_bytes(thread, 4 * MIB, 7, false);
    new_bytes(thread, 90000, 9, false);
    CHECK_GE(resident_pages(array, 4 * MIB), 4 * MIB / getpagesize());
    check_bytes_then_zeros(grown(thread, array, 5 * MIB), 7, 4 * MIB);
    CHECK_LE(resident_pages(array, 4 * MIB), 1);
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

/* ---- usedOffset ---- */

typedef struct Stack {
    ClrArrayHead head;
    Node *items[];
} Stack;

static const ClrType *define_stack(void) {
    return define_slot_array("Stack", CLR_SLOT_REFERENCE, offsetof(ClrArrayHead, padding));
}

static Stack *new_stack(ClrThread *thread, int32_t length) {
    static const ClrType *type;
    if (!type) type = define_stack();
    Stack *stack = (Stack *)ClrNewArray(thread, type, length);
    CHECK(stack);
    return stack;
}

static void push(ClrThread *thread, Stack **stack, int64_t id) {
    CLR_STORE(thread, (*stack)->items[(*stack)->head.padding], new_node(thread, id));
    (*stack)->head.padding++;
}

static void check_unused_elements(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Stack *stack = new_holder(scene, define_stack());
    ClrPushRoot(thread, &stack);
    for (int id = 0; id < 3; id++) push(thread, &stack, id);
    Node *before = stack->items[1], *popped = stack->items[--stack->head.padding];
    ClrHandle *witness = new_handle(thread, popped, CLR_HANDLE_WEAK);
    Node *misaligned = (Node *)((char *)before + 3);
    CLR_STORE(thread, LAST(stack), misaligned);
    collect_scene(scene);
    CHECK_FOLLOWED(scene, stack->items[1], before, 1);
    CHECK_EQ(target_of(thread, witness), NULL);
    CHECK(stack->items[2] == popped && LAST(stack) == misaligned);
    stack = grown(thread, stack, 2 * stack->head.length);
    push(thread, &stack, 2);
    collect(thread, 0);
    compact(thread);
    CHECK_EQ(stack->head.padding, 3);
    for (int id = 0; id < 3; id++) CHECK_NODE(stack->items[id], id);
}

TEST(elements_beyond_the_count_keep_nothing_and_may_hold_anything) {
    warnings();
    in_every_scene(PLAIN_VALUES, check_unused_elements);
    CHECK_TEXT(warnings(), "");
}

TEST(a_count_beyond_the_length_means_all_elements) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Stack *stack = new_stack(thread, 4);
    ClrPushRoot(thread, &stack);
    for (int id = 0; id < 4; id++) push(thread, &stack, id);
    stack->head.padding = UINT32_MAX;
    collect(thread, 0);
    stack = (Stack *)ClrResizeArray(thread, (ClrObject *)stack, 2);
    compact(thread);
    CHECK_NODE(stack->items[1], 1);
}

TEST(the_count_may_be_a_field_and_leaves_the_other_fields_scanned) {
    typedef struct Vector {
        ClrArrayHead head;
        uint32_t flags, used;
        Node *owner;
        Entry entries[];
    } Vector;
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Vector",
                                        .instanceSize = sizeof(Vector),
                                        .elementSize = sizeof(Entry),
                                        .fields = &(ClrSlots){.offset = offsetof(Vector, owner), .count = 1},
                                        .fieldCount = 1,
                                        .elementSlots = &(ClrSlots){.offset = 8, .count = 1},
                                        .elementSlotCount = 1,
                                        .usedOffset = offsetof(Vector, used)});
    for (int32_t length = 2; length <= LARGE; length *= 100) {
        Vector *vector = (Vector *)ClrNewArray(thread, type, length);
        ClrPushRoot(thread, &vector);
        CLR_STORE(thread, vector->owner, new_node(thread, 1));
        collect(thread, 0);
        CLR_STORE(thread, vector->entries[0].value, new_node(thread, 2));
        vector->used = 1;
        compact(thread);
        CHECK_NODE(vector->owner, 1);
        CHECK_NODE(vector->entries[0].value, 2);
        ClrPopRoots(thread, 1);
    }
}

TEST(a_collection_costs_only_the_part_that_is_in_use) {
    enum { LENGTH = 500000 };
    ClrThread *thread = start_exact_heap("");
    Stack *stack = new_stack(thread, LENGTH);
    ClrPushRoot(thread, &stack);
    push(thread, &stack, 0);
    CHECK_LT(work_of_collection(thread, 0), LENGTH / 2);
    make_old(thread);
    CHECK_LT(work_of_collection(thread, 2), LENGTH / 2);
    ClrObjectBarrier(thread, (ClrObject *)stack);
    collect(thread, 0);
    CHECK_EQ(last_collection(thread).cardsVisited, 1);
    stack->head.padding = LENGTH;
    CHECK_GE(work_of_collection(thread, 2), LENGTH * 8);
}

TEST(an_element_that_is_pushed_during_a_cycle_is_marked) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Stack *stack = new_stack(thread, LARGE);
    ClrPushRoot(thread, &stack);
    Node *list = new_list(thread, 100);
    ClrHandle *weak = new_handle(thread, list, CLR_HANDLE_WEAK);
    ClrPushRoot(thread, &list);
    make_old(thread);
    list = NULL;
    start_cycle_and_mark(thread);
    stack->head.padding = LARGE;
    CLR_STORE(thread, LAST(stack), target_of(thread, weak));
    finish_cycle(thread);
    CHECK_LIST(target_of(thread, weak), 100);
}

TEST(a_count_must_lie_between_the_length_and_the_elements_and_in_no_slot) {
    ClrTypeDescriptor stack = {.size = sizeof stack,
                               .name = "Stack",
                               .instanceSize = 32,
                               .elementSize = 8,
                               .fields = &(ClrSlots){.offset = 16, .count = 1},
                               .fieldCount = 1};
    const size_t bad[] = {4, 8, 13, 16, 20, 26, 32, (UINT64_C(1) << 32) + 12, SIZE_MAX - 3};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        set_context("offset %zu", stack.usedOffset = bad[i]);
        CHECK_NULL(ClrDefineType(&stack), CLR_ARGUMENT, "usedOffset");
    }
    stack.usedOffset = 28;
    CHECK(ClrDefineType(&stack));
    stack.elementSize = 0;
    CHECK_NULL(ClrDefineType(&stack), CLR_ARGUMENT, "usedOffset");
    /* A host that was built before the field was added. */
    stack.size = offsetof(ClrTypeDescriptor, usedOffset);
    CHECK(ClrDefineType(&stack));
}

/* ---- CLR_SLOT_ELEMENTS ---- */

typedef struct Lists {
    ClrArrayHead head;
    Node **weak;
    Node **items[];
} Lists;

static const ClrType *define_lists(void) {
    ClrSlots weak = {.offset = offsetof(Lists, weak), .count = 1, .kind = CLR_SLOT_ELEMENTS + CLR_SLOT_WEAK};
    return define_type((ClrTypeDescriptor){.name = "Lists",
                                           .instanceSize = sizeof(Lists),
                                           .elementSize = sizeof(Node **),
                                           .fields = &weak,
                                           .fieldCount = 1,
                                           .elementSlots = &(ClrSlots){.count = 1, .kind = CLR_SLOT_ELEMENTS},
                                           .elementSlotCount = 1});
}

/* The elements of an array whose last one, if any, is a node with the length for its id. */
static Node **new_items(ClrThread *thread, int32_t length) {
    NodeArray *array = new_nodes(thread, length, false);
    ClrPushRoot(thread, &array);
    if (length) CLR_STORE(thread, LAST(array), new_node(thread, length));
    ClrPopRoots(thread, 1);
    return ClrElements((ClrObject *)array);
}

static void check_items(Node **items, int32_t length) {
    CHECK(items);
    ClrArrayHead *head = (ClrArrayHead *)items - 1;
    CHECK(head->type == nodes_type && head->length == length);
    if (length) CHECK_NODE(items[length - 1], length);
}

static const int32_t item_counts[] = {0, 1, 30, LARGE};
static Node *outside[2];

static void check_element_fields(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Lists *lists = new_holder(scene, define_lists());
    ClrPushRoot(thread, &lists);
    for (int i = 0; i < COUNT_OF(item_counts); i++)
        CLR_STORE(thread, lists->items[i], new_items(thread, item_counts[i]));
    CLR_STORE(thread, lists->items[5], outside);
    CLR_STORE(thread, LAST(lists), new_items(thread, 2));
    CLR_STORE(thread, lists->weak, LAST(lists));
    Node **before = LAST(lists);
    collect_scene(scene);
    if (scene->collection != STRESSED) CHECK_NE(LAST(lists), before);
    CHECK_EQ(lists->weak, LAST(lists));
    check_items(LAST(lists), 2);
    LAST(lists) = NULL;
    for (int generation = 0; generation <= 2; generation++) collect(thread, generation);
    for (int i = 0; i < COUNT_OF(item_counts); i++) check_items(lists->items[i], item_counts[i]);
    CHECK(!lists->weak && !lists->items[4] && lists->items[5] == outside);
}

TEST(a_field_may_point_at_the_elements_of_an_array) { in_every_scene(PLAIN_VALUES, check_element_fields); }

static void check_element_roots(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Node **roots[COUNT_OF(item_counts) + 2] = {[COUNT_OF(item_counts)] = outside};
    add_root_range(thread, (ClrRootRange){.variables = roots,
                                          .slots = {.count = COUNT_OF(roots), .kind = CLR_SLOT_ELEMENTS}});
    for (int i = 0; i < COUNT_OF(item_counts); i++) roots[i] = new_items(thread, item_counts[i]);
    collect_scene(scene);
    make_old(thread);
    for (int i = 0; i < COUNT_OF(item_counts); i++) check_items(roots[i], item_counts[i]);
    CHECK_EQ(roots[COUNT_OF(item_counts)], outside);
}

TEST(a_root_may_too) { under_every_collection(PLAIN_VALUES, check_element_roots); }

/* The elements of an empty array lie at its end, which may be the start of the next region. */
TEST(empty_arrays_are_kept_wherever_they_lie) {
    enum { COUNT = 20000 };
    ClrThread *thread = ENTER_SHARED_HEAP(0, "GCgen0size=256K");
    Lists *lists = (Lists *)AllocateNewArray(define_lists(), COUNT, CLR_ALLOC_PINNED_OBJECT_HEAP);
    ClrPushRoot(thread, &lists);
    for (int i = 0; i < COUNT; i++) CLR_STORE(thread, lists->items[i], new_items(thread, i % 97 == 0));
    for (int generation = 0; generation <= 2; generation++) collect(thread, generation);
    for (int i = 0; i < COUNT; i++) check_items(lists->items[i], i % 97 == 0);
}

static void check_defragmenting(bool in_cycle) {
    enum { COUNT = 24000, SPACING = 16 };
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Lists *lists = (Lists *)ClrNewArray(thread, define_lists(), COUNT);
    ClrPushRoot(thread, &lists);
    for (int i = 0; i < COUNT; i++) CLR_STORE(thread, lists->items[i], new_items(thread, 20));
    make_old(thread);
    Node **before[COUNT / SPACING];
    for (int i = 0; i < COUNT; i++) lists->items[i] = i % SPACING ? NULL : lists->items[i];
    for (int i = 0; i < COUNT; i += SPACING) before[i / SPACING] = lists->items[i];
    /* A cycle picks its candidates by what the last one found. */
    for (int cycle = 0; in_cycle && cycle < 2; cycle++) run_cycle(thread);
    if (!in_cycle) compact(thread);
    int moved = 0;
    for (int i = 0; i < COUNT; i += SPACING) {
        check_items(lists->items[i], 20);
        moved += lists->items[i] != before[i / SPACING];
    }
    CHECK_GT(moved, 0);
}

TEST(such_a_slot_follows_a_compaction) { check_defragmenting(false); }
TEST(such_a_slot_follows_the_defragmenting_of_a_cycle) { check_defragmenting(true); }

TEST(a_store_into_such_a_slot_is_seen_by_a_cycle) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Lists *lists = (Lists *)ClrNewArray(thread, define_lists(), 2);
    ClrPushRoot(thread, &lists);
    CLR_STORE(thread, lists->items[0], new_items(thread, 3));
    CLR_STORE(thread, lists->weak, lists->items[0]);
    make_old(thread);
    lists->items[0] = NULL;
    start_cycle_and_mark(thread);
    CLR_STORE(thread, lists->items[1], lists->weak);
    finish_cycle(thread);
    check_items(lists->weak, 3);
    lists->items[1] = NULL;
    run_cycle(thread);
    CHECK_EQ(lists->weak, NULL);
}

/* ---- CLR_SLOT_OPEN ---- */

static void add_open_root(ClrThread *thread, void *variable, uint32_t kind) {
    add_root_range(
        thread, (ClrRootRange){.variables = variable, .slots = {.count = 1, .kind = kind + CLR_SLOT_OPEN}});
}

static void check_open_root(const Scene *scene, uint32_t kind, size_t offset) {
    ClrThread *thread = scene->thread;
    /* The array has no other root. */
    char *open = (char *)new_holder(scene, nodes_type) + offset;
    add_open_root(thread, &open, kind);
    for (int id = 0; id < 6; id++) {
        Node *before = new_node(thread, id);
        LAST((NodeArray *)(open - offset)) = before;
        collect_scene(scene);
        CHECK_NODE(LAST((NodeArray *)(open - offset)), id);
        if (id == 0) CHECK_FOLLOWED(scene, LAST((NodeArray *)(open - offset)), before, id);
    }
    CHECK_OK(ClrRemoveRoots(thread, &open));
}

static void check_open_reference(const Scene *scene) { check_open_root(scene, CLR_SLOT_REFERENCE, 0); }
static void check_open_elements(const Scene *scene) {
    check_open_root(scene, CLR_SLOT_ELEMENTS, sizeof(ClrArrayHead));
}
static void check_open_interior(const Scene *scene) { check_open_root(scene, CLR_SLOT_INTERIOR, 61); }

TEST(stores_into_the_target_of_an_open_root_need_no_barrier) {
    in_every_scene(PLAIN_VALUES, check_open_reference);
}
TEST(an_open_root_may_point_at_the_elements) { in_every_scene(PLAIN_VALUES, check_open_elements); }
TEST(an_open_root_may_point_inside) { in_every_scene(PLAIN_VALUES, check_open_interior); }

TEST(an_open_root_does_not_pin) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *open = new_node(thread, 1), *before = open;
    add_open_root(thread, &open, CLR_SLOT_REFERENCE);
    collect(thread, 0);
    CHECK_MOVED(open, before, 1);
}

TEST(an_open_object_may_have_a_trace_callback) {
    const BoxKind kinds[] = {TRACED_BOX, OUTSIDE_BOX, CONCURRENT_BOX};
    for (int i = 0; i < 2 * COUNT_OF(kinds); i++) {
        set_context("box %d", i);
        ClrThread *thread = ENTER_STEPPED_HEAP();
        int32_t last = i % 2 ? LARGE_BOX : 1;
        Box *open = new_box(thread, kinds[i / 2], last + 1, 0, false);
        add_open_root(thread, &open, CLR_SLOT_REFERENCE);
        make_old(thread);
        Box *before = new_box(thread, PLAIN_BOX, 1, 1, false);
        put_box_bare(open, last, before);
        collect(thread, 0);
        CHECK_NE(box_at(open, last), before);
        make_old(thread);

        ClrHandle *weak = new_handle(thread, box_at(open, last), CLR_HANDLE_WEAK);
        put_box_bare(open, last, NULL);
        start_cycle_and_mark(thread);
        put_box_bare(open, last, (Box *)target_of(thread, weak));
        finish_cycle(thread);
        CHECK_EQ(target_of(thread, weak), box_at(open, last));
        check_box(box_at(open, last), 1);
        destroy_heap_of(thread);
    }
}

static void check_closing(const Scene *scene) {
    ClrThread *thread = scene->thread;
    for (int removes = 0; removes < 2; removes++) {
        NodeArray *array = new_holder(scene, nodes_type), *open = array;
        ClrPushRoot(thread, &array);
        add_open_root(thread, &open, CLR_SLOT_REFERENCE);
        Node *node = new_node(thread, 1);
        LAST(open) = node;
        ClrObjectBarrier(thread, (ClrObject *)open);
        if (removes) CHECK_OK(ClrRemoveRoots(thread, &open));
        if (!removes) open = NULL;
        collect_scene(scene);
        CHECK_NODE(LAST(array), 1);
        ClrHandle *witness = new_handle(thread, array, CLR_HANDLE_WEAK);
        ClrPopRoots(thread, 1);
        collect(thread, 2);
        CHECK_EQ(target_of(thread, witness), NULL);
        if (!removes) CHECK_OK(ClrRemoveRoots(thread, &open));
    }
}

TEST(one_barrier_covers_the_last_stores_when_an_object_leaves_an_open_root) {
    in_every_scene(PLAIN_VALUES, check_closing);
}

TEST(an_open_array_that_is_outgrown_needs_no_barrier) {
    for (int32_t length = 10; length <= MIB; length *= 10) {
        set_context("length %d", length);
        ClrThread *thread = ENTER_STEPPED_HEAP();
        NodeArray *open = new_nodes(thread, length, false), *stale = open;
        ClrPushRoot(thread, &stale);
        add_open_root(thread, &open, CLR_SLOT_REFERENCE);
        new_handle(thread, new_nodes(thread, length, false), CLR_HANDLE_STRONG);
        make_old(thread);
        CHECK_OK(ClrDeferCollections(thread));
        open->items[0] = LAST(open) = new_node(thread, 1);
        open = grown(thread, open, 2 * length);
        CHECK_NE(open, stale);
        CHECK_OK(ClrAllowCollections(thread));
        collect(thread, 0);
        collect(thread, 2);
        CHECK_NODE(open->items[length - 1], 1);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

TEST(an_open_root_may_have_no_target_or_one_outside_the_heap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrObject *open = NULL;
    add_open_root(thread, &open, CLR_SLOT_REFERENCE);
    collect(thread, 0);
    open = ClrEmptyString();
    collect(thread, 2);
    CHECK_EQ(open, ClrEmptyString());
}

TEST(an_open_root_is_exact_and_strong) {
    ClrThread *thread = start_exact_heap("");
    const uint32_t kinds[] = {CLR_SLOT_WEAK, CLR_SLOT_WEAK_LONG, CLR_SLOT_EPHEMERON, CLR_SLOT_CONSERVATIVE};
    void *variables[2] = {0};
    for (int i = 0; i < COUNT_OF(kinds); i++) {
        set_context("kind %u", kinds[i]);
        ClrSlots slots = {.count = 1,
                          .kind = kinds[i] + CLR_SLOT_OPEN,
                          .valueOffset = kinds[i] == CLR_SLOT_EPHEMERON ? 8 : 0};
        ClrRootRange range = {.size = sizeof range, .variables = variables, .slots = slots};
        CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, "open, but not exact and strong");
    }
}

static void visit_open_slot(void *visits, ClrVisitor *visitor) {
    void *variable = NULL;
    ClrSlots slots = {.count = 1, .kind = CLR_SLOT_OPEN};
    CHECK_EQ(ClrVisitSlots(visitor, &variable, &slots), CLR_ARGUMENT);
    CHECK_CONTAINS(ClrLastErrorMessage(), "kind");
    ++*(int *)visits;
}

TEST(only_a_root_range_may_be_open) {
    ClrThread *thread = start_exact_heap("");
    ClrSlots field = {.offset = offsetof(Node, next), .count = 1, .kind = CLR_SLOT_OPEN};
    ClrSlots element = {.count = 1, .kind = CLR_SLOT_OPEN};
    ClrTypeDescriptor plain = {.size = sizeof plain,
                               .name = "Plain",
                               .instanceSize = sizeof(Node),
                               .fields = &field,
                               .fieldCount = 1};
    ClrTypeDescriptor array = {.size = sizeof array,
                               .name = "Array",
                               .instanceSize = sizeof(ClrArrayHead),
                               .elementSize = 8,
                               .elementSlots = &element,
                               .elementSlotCount = 1};
    CHECK_NULL(ClrDefineType(&plain), CLR_ARGUMENT, "kind");
    CHECK_NULL(ClrDefineType(&array), CLR_ARGUMENT, "kind");
    int visits = 0;
    set_hooks(thread, (ClrHooks){.context = &visits, .scanRoots = visit_open_slot});
    collect(thread, 0);
    CHECK_GT(visits, 0);
}

TEST(a_cycle_sees_bare_stores_until_its_last_pause) {
    enum { STAYS_OPEN, TURNED_AWAY, REMOVED, ENDINGS };
    for (int ending = 0; ending < 2 * ENDINGS; ending++) {
        set_context("ending %d", ending);
        ClrThread *thread = ENTER_STEPPED_HEAP();
        Stack *stack = new_stack(thread, 4);
        ClrPushRoot(thread, &stack);
        ClrHandle *strong = new_handle(thread, new_list(thread, 100), CLR_HANDLE_STRONG);
        ClrHandle *weak = new_handle(thread, target_of(thread, strong), CLR_HANDLE_WEAK);
        make_old(thread);
        CHECK_OK(ClrFreeHandle(thread, strong));
        Stack *open = stack;
        add_open_root(thread, &open, CLR_SLOT_REFERENCE);
        start_cycle_and_mark(thread);
        stack->items[stack->head.padding++] = target_of(thread, weak);
        if (ending / 2 != STAYS_OPEN) ClrObjectBarrier(thread, (ClrObject *)open);
        if (ending / 2 == TURNED_AWAY) open = NULL;
        if (ending / 2 == REMOVED) CHECK_OK(ClrRemoveRoots(thread, &open));
        while (ending % 2 && is_marking(thread)) churn(thread, KIB);
        use_idle_time(thread);
        CHECK_LIST(target_of(thread, weak), 100);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

static int64_t young_work_beside(int32_t suspended) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    /* Or the pause might also have a slice for a cycle. */
    CHECK_OK(ClrSetLatencyMode(thread, CLR_LATENCY_BATCH));
    NodeArray *stacks = new_nodes(thread, suspended, false);
    ClrPushRoot(thread, &stacks);
    for (int32_t i = 0; i < suspended; i++) CLR_STORE(thread, stacks->items[i], (Node *)new_stack(thread, 4));
    for (int age = 0; age < 2; age++) collect(thread, 1);
    Stack *running = NULL;
    add_open_root(thread, &running, CLR_SLOT_REFERENCE);
    /* Each has run once, and the last is still running. */
    for (int32_t i = 0; i < suspended; i++) {
        ClrObjectBarrier(thread, (ClrObject *)running);
        running = (Stack *)stacks->items[i];
        Node *node = new_node(thread, i);
        running->items[running->head.padding++] = node;
    }
    for (int age = 0; age < 5; age++) collect(thread, 1);
    int64_t young_work = work_of_collection(thread, 0);
    CHECK_LE(last_collection(thread).cardsVisited, 2);
    for (int32_t i = 0; i < suspended; i++) CHECK_NODE(((Stack *)stacks->items[i])->items[0], i);
    ClrPopRoots(thread, 1);
    destroy_heap_of(thread);
    return young_work;
}

TEST(a_hundred_thousand_suspended_stacks_add_nothing_to_a_young_collection) {
    CHECK_LE(young_work_beside(100000), young_work_beside(10) + 2 * KIB);
}

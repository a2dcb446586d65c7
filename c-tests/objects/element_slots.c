/* CLR_SLOT_ELEMENTS: slots and roots that point to the first element of an array. */
#include "vectors.h"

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

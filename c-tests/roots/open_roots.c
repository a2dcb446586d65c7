/* CLR_SLOT_OPEN: roots whose targets are stored into with no barrier. */
#include "vectors.h"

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
                          .valueOffset = kinds[i] == CLR_SLOT_EPHEMERON ? WORD_BYTES : 0};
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
                               .elementSize = WORD_BYTES,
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
        stack->items[stack->used++] = target_of(thread, weak);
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
        running->items[running->used++] = node;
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

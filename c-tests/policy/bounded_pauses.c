/* Programs whose pauses might follow the size of the heap. Each has the work of many slices, and no pause may
 * do much more than one. Time is counted from work, and only the calling thread marks, so each run is the
 * same. */
#include "cycles.h"
#include "filling.h"

/* A slice is about what a pause may do within the goal. */
enum { SLICE = 2800000, MOST_WORK = SLICE + SLICE / 2, LITTLE_WORK = SLICE / 50, COUNT = 500000 };

static ClrThread *thread;
static NodeArray *nodes;
static Box *table;

/* What the collections have done since `watch_pauses`. */
static struct Seen {
    int64_t longest_pause, work, work_beside, dying_work, freed, cycles, blocking, for_room;
} seen;

static void note_pause(void *context, const ClrCollectionEvent *event) {
    (void)context;
    CHECK_LE(event->rootWorkBytes + event->dyingWorkBytes, event->pauseWorkBytes);
    if (event->pauseWorkBytes > seen.longest_pause) seen.longest_pause = event->pauseWorkBytes;
    seen.work += event->workBytes;
    seen.work_beside += event->workBytes - event->pauseWorkBytes;
    seen.freed += event->usedBeforeBytes - event->usedAfterBytes;
    seen.dying_work += event->dyingWorkBytes;
    seen.for_room += strcmp(event->reason, "no room") == 0;
    seen.cycles += event->endsCycle;
    seen.blocking += event->fallback || (event->generation == 2 && !event->endsCycle);
}

static void enter_heap_with_flags(uint32_t flags, const char *setting) {
    thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS | flags, "GCCountedTime=1", "GCPauseGoal=1", setting);
    nodes = NULL, table = NULL;
    ClrPushRoot(thread, &nodes);
    ClrPushRoot(thread, &table);
    set_hooks(thread, (ClrHooks){.collected = note_pause});
}

static void enter_heap(const char *setting) { enter_heap_with_flags(0, setting); }

static void leave_heap(void) {
    ClrRestoreRoots(thread, 0);
    destroy_heap_of(thread);
}

static void watch_pauses(void) {
    make_old(thread);
    seen = (struct Seen){0};
}

static void allocate_through_a_cycle(void) {
    for (start_cycle(thread); is_marking(thread);) churn(thread, KIB);
}

static void check_pauses(void) {
    CHECK_EQ(seen.blocking, 0);
    CHECK_LE(seen.longest_pause, MOST_WORK);
}

static void check_a_cycle(void) {
    watch_pauses();
    allocate_through_a_cycle();
    CHECK_EQ(seen.cycles, 1);
    check_pauses();
}

static void make_nodes(int32_t count) {
    nodes = new_nodes(thread, count, false);
    for (int32_t i = 0; i < count; i++) {
        Node *node = new_node(thread, i);
        CLR_STORE(thread, nodes->items[i], node);
    }
}

/* ---- Weak references and registrations ---- */

/* The nodes cost no pause anything while they live. Each is looked at in one when it dies. */
static void check_living_and_dying(void) {
    check_a_cycle();
    CHECK_LT(seen.dying_work, LITTLE_WORK);
    nodes = NULL;
    allocate_through_a_cycle();
    CHECK_GE(seen.dying_work, COUNT * sizeof(void *));
}

static ClrHandle *handles[COUNT];

static void make_nodes_with_handles(uint32_t kind) {
    set_context("kind %u", kind);
    enter_heap(NULL);
    make_nodes(COUNT);
    for (int i = 0; i < COUNT; i++) handles[i] = new_handle(thread, nodes->items[i], kind);
}

static void check_holding_handles(uint32_t kind) {
    make_nodes_with_handles(kind);
    nodes = NULL;
    check_a_cycle();
    CHECK_LT(seen.dying_work, LITTLE_WORK);
    for (int i = 0; i < COUNT; i++) CHECK_NODE(target_of(thread, handles[i]), i);
}

TEST(strong_handles) { check_holding_handles(CLR_HANDLE_STRONG); }
TEST(pinned_handles) { check_holding_handles(CLR_HANDLE_PINNED); }

static void check_weak_handles(uint32_t kind) {
    make_nodes_with_handles(kind);
    for (int i = 0; kind == CLR_HANDLE_DEPENDENT && i < COUNT; i++)
        CHECK_OK(ClrSetHandleDependent(thread, handles[i], (ClrObject *)new_node(thread, -i)));
    check_living_and_dying();
    for (int i = 0; i < COUNT; i++) CHECK_EQ(target_of(thread, handles[i]), NULL);
}

TEST(weak_handles) { check_weak_handles(CLR_HANDLE_WEAK); }
TEST(long_weak_handles) { check_weak_handles(CLR_HANDLE_WEAK_LONG); }
TEST(dependent_handles) { check_weak_handles(CLR_HANDLE_DEPENDENT); }

TEST(finalizers) {
    enter_heap(NULL);
    make_nodes(COUNT);
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)nodes->items[i], NULL));
    check_living_and_dying();
    for (int i = 0; i < COUNT; i++) CHECK_NODE(ClrNextFinalizable(thread, NULL), i);
}

static int released;

static void count_release(ClrObject *object) { (void)object, released++; }

TEST(release_callbacks) {
    const ClrType *type = define_type(
        (ClrTypeDescriptor){.name = "Owner", .instanceSize = sizeof(Node), .release = count_release});
    enter_heap(NULL);
    nodes = new_nodes(thread, COUNT, false);
    for (int i = 0; i < COUNT; i++) {
        Node *owner = CLR_NEW(thread, type, Node);
        CLR_STORE(thread, nodes->items[i], owner);
    }
    check_living_and_dying();
    CHECK_EQ(released, COUNT);
}

static void put_ephemeron(int32_t index, Node *key, Node *value) {
    CLR_STORE(thread, table->cells[index].key, (uintptr_t)key);
    CLR_STORE(thread, table->cells[index].word, (uintptr_t)value);
}

static void check_weak_table(BoxKind kind) {
    enter_heap(NULL);
    make_nodes(COUNT);
    table = new_box(thread, kind, COUNT, 0, false);
    for (int i = 0; i < COUNT; i++) {
        Node *value = kind == EPHEMERON_BOX ? new_node(thread, -i) : nodes->items[i];
        put_ephemeron(i, nodes->items[i], value);
    }
    check_living_and_dying();
    for (int i = 0; i < COUNT; i++) CHECK_EQ(box_at(table, i), NULL);
}

TEST(weak_slots) { check_weak_table(WEAK_BOX); }
TEST(ephemerons) { check_weak_table(EPHEMERON_BOX); }

/* ---- Chains, in which the value of each link is the key of the next ---- */

enum { LINKS = 200000, LINK_BYTES = NODE_BYTES + sizeof(Cell), FEW_ROUNDS = 6 };

/* The link at each place of a table. In a zigzag, no pass in either direction resolves more than two. */
static int32_t zigzag(int32_t place) { return place < LINKS / 2 ? 2 * place : 2 * (LINKS - place) - 1; }
static int32_t backwards(int32_t place) { return LINKS - 1 - place; }

static void check_chain(void) {
    Node *first = nodes->items[0];
    ClrPushRoot(thread, &first);
    nodes = NULL;
    check_a_cycle();
    CHECK_LT(seen.work, FEW_ROUNDS * LINKS * LINK_BYTES);
    ClrPopRoots(thread, 1);
}

static void check_chain_of_ephemerons(int32_t (*order)(int32_t place)) {
    enter_heap(NULL);
    make_nodes(LINKS + 1);
    table = new_box(thread, EPHEMERON_BOX, LINKS, 0, false);
    for (int i = 0; i < LINKS; i++) put_ephemeron(i, nodes->items[order(i)], nodes->items[order(i) + 1]);
    check_chain();
    for (int i = 0; i < LINKS; i++) CHECK_NODE(box_at(table, i), order(i) + 1);
}

static void check_chain_of_handles(int32_t (*order)(int32_t place)) {
    enter_heap(NULL);
    make_nodes(LINKS + 1);
    for (int i = 0; i < LINKS; i++) {
        handles[i] = new_handle(thread, nodes->items[order(i)], CLR_HANDLE_DEPENDENT);
        CHECK_OK(ClrSetHandleDependent(thread, handles[i], (ClrObject *)nodes->items[order(i) + 1]));
    }
    check_chain();
    for (int i = 0; i < LINKS; i++) CHECK_NODE(ClrGetHandleDependent(thread, handles[i]), order(i) + 1);
}

TEST(a_chain_of_ephemerons_backwards) { check_chain_of_ephemerons(backwards); }
TEST(a_chain_of_ephemerons_in_a_zigzag) { check_chain_of_ephemerons(zigzag); }
TEST(a_chain_of_dependent_handles_backwards) { check_chain_of_handles(backwards); }
TEST(a_chain_of_dependent_handles_in_a_zigzag) { check_chain_of_handles(zigzag); }

/* ---- What the markers cannot do alone ---- */

TEST(swaps_among_old_objects_with_little_allocation) {
    enum { HOLDERS = COUNT / 2, SWAPS_PER_NODE = 4, MOST_NODES = 2000000 };
    enter_heap(NULL);
    make_nodes(HOLDERS);
    for (int i = 0; i < HOLDERS; i++) {
        Node *item = new_node(thread, i);
        CLR_STORE(thread, nodes->items[i]->other, item);
    }
    watch_pauses();
    start_cycle(thread);
    uint64_t seed = 1;
    for (int allocated = 0; is_marking(thread); allocated++) {
        CHECK_LT(allocated, MOST_NODES);
        for (int i = 0; i < SWAPS_PER_NODE; i++) {
            Node *one = nodes->items[random_below(&seed, HOLDERS)], *item = one->other;
            Node *another = nodes->items[random_below(&seed, HOLDERS)];
            CLR_STORE(thread, one->other, another->other);
            CLR_STORE(thread, another->other, item);
        }
        new_node(thread, -1);
    }
    /* Even the shortest round is more than a slice of work, so that has to grow. */
    CHECK_EQ(seen.blocking, 0);
    CHECK_LE(seen.longest_pause, 2 * SLICE);
    CHECK_EQ(live_bytes(thread).small, 2 * HOLDERS * NODE_BYTES);
}

/* A heap that never moves puts them there once it has many. They are adopted, so no pause frees any. */
TEST(new_objects_in_holes_do_not_have_a_cycle_scan_their_neighbours_again) {
    /* Each hole has room for one piece of garbage. */
    enum { NODES = 40000000 / NODE_BYTES, SPACING = 320 / NODE_BYTES };
    enter_heap_with_flags(CLR_HEAP_NEVER_MOVE, NULL);
    make_nodes(NODES);
    make_old(thread);
    for (int i = 0; i < NODES; i++)
        if (i % SPACING != 0) nodes->items[i] = NULL;
    LiveBytes alive = live_bytes(thread);
    check_a_cycle();
    CHECK_LT(seen.work_beside, (alive.small + alive.large) * 5 / 4);
    CHECK_EQ(seen.freed, 0);
}

TEST(trace_callbacks_and_separate_tags) {
    enum { BOXES = 200000 };
    const BoxKind kinds[] = {TAGGED_BOX, TRACED_BOX, CONCURRENT_BOX};
    for (int k = 0; k < COUNT_OF(kinds); k++) {
        set_context("kind %d", kinds[k]);
        enter_heap(NULL);
        for (int i = 0; i < BOXES; i++) {
            Box *box = new_box(thread, kinds[k], 2, i, false);
            put_box(thread, box, 0, table);
            table = box;
        }
        check_a_cycle();
        for (int i = BOXES; i-- > 0; table = box_at(table, 0)) check_box(table, i);
        leave_heap();
    }
}

TEST(a_big_array_with_separate_tags) {
    enter_heap(NULL);
    table = new_box(thread, TAGGED_BOX, COUNT, 0, false);
    for (int i = 0; i < COUNT; i++) {
        Box *box = new_box(thread, PLAIN_BOX, 0, i, false);
        put_box(thread, table, i, box);
    }
    check_a_cycle();
    for (int i = 0; i < COUNT; i++) check_box(box_at(table, i), i);
}

/* It gets a young node in one slot of each `spacing`, unless that is 0. */
static void check_big_new_array(int32_t spacing) {
    enum { LENGTH = 4000000 };
    for (int is_in_cycle = 0; is_in_cycle < 2; is_in_cycle++) {
        set_context("in a cycle: %d", is_in_cycle);
        enter_heap(NULL);
        table = new_box_tree(thread, 16);
        watch_pauses();
        if (is_in_cycle) start_cycle(thread);
        nodes = new_nodes(thread, LENGTH, false);
        for (int32_t i = 0; spacing && i < LENGTH; i += spacing) {
            Node *node = new_node(thread, i);
            CLR_STORE(thread, nodes->items[i], node);
        }
        for (int cycle = 0; cycle < 2; cycle++) allocate_through_a_cycle();
        check_pauses();
        for (int32_t i = 0; spacing && i < LENGTH; i += spacing) CHECK_NODE(nodes->items[i], i);
        leave_heap();
    }
}

TEST(a_big_new_array_of_nulls) { check_big_new_array(0); }
TEST(a_big_new_array_of_young_objects) { check_big_new_array(16); }

TEST(a_dying_finalizable_object_that_holds_a_big_graph) {
    enter_heap(NULL);
    Node *list = new_list(thread, COUNT);
    ClrPushRoot(thread, &list);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)list, NULL));
    watch_pauses();
    list = NULL;
    allocate_through_a_cycle();
    check_pauses();
    use_idle_time(thread);
    /* These would take the place of any node that was freed. */
    make_nodes(COUNT);
    CHECK_LIST((Node *)ClrNextFinalizable(thread, NULL), COUNT);
}

/* ---- Near a limit ---- */

enum { LIMIT = 64 << 20, LIST_LENGTH = 25, LIST_BYTES = LIST_LENGTH * NODE_BYTES };

static void replace_list(int32_t index) {
    Node *list = new_list(thread, LIST_LENGTH);
    CLR_STORE(thread, nodes->items[index], list);
}

static void enter_limited_heap_with_lists(int32_t count) {
    enter_heap("GCHeapHardLimit=64M");
    nodes = new_nodes(thread, count, false);
    for (int32_t i = 0; i < count; i++) replace_list(i);
    watch_pauses();
}

TEST(a_heap_at_three_quarters_of_its_limit_that_replaces_its_data) {
    enum { LISTS = LIMIT / 4 * 3 / LIST_BYTES };
    enter_limited_heap_with_lists(LISTS);
    uint64_t seed = 1;
    for (int i = 0; i < LISTS; i++) replace_list((int32_t)random_below(&seed, LISTS));
    check_pauses();
    CHECK_GE(seen.cycles, 3);
    for (int i = 0; i < LISTS; i++) CHECK_LIST(nodes->items[i], LIST_LENGTH);
}

TEST(a_thread_that_is_refused_memory_gets_it_from_the_cycle_that_is_marking) {
    enum { LISTS = LIMIT / 2 / LIST_BYTES, PIECE = 32 << 10 };
    enter_limited_heap_with_lists(LISTS);
    Chain chain;
    start_chain(thread, &chain);
    while (extend_chain(thread, &chain, PIECE, true)) {
    }
    watch_pauses();
    int64_t garbage = drop_chain(&chain);
    start_cycle(thread);
    grow_chain(thread, &chain, PIECE, garbage / 4);
    CHECK_GT(seen.for_room, 0);
    check_pauses();
    for (int i = 0; i < LISTS; i++) CHECK_LIST(nodes->items[i], LIST_LENGTH);
}

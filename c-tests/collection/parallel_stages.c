/* Each stage that eight workers share, with enough in it to make many tasks. */
#include <pthread.h>
#include <stdlib.h>

#include "cycles.h"
#include "files.h"

enum { COUNT = 12000, CLASSES = 8, STEPS = 6 };

/* `kept` holds the targets, and `witness` holds them weakly. Each step drops one class of them. */
static Box *kept, *witness;
static int step;

static bool is_alive(int i) { return i % CLASSES > step; }

static BoxKind kind_for(int i) { return (BoxKind)(i / CLASSES % STRONG_BOX_KINDS); }

/* Each collection takes in all that has lived through the earlier ones. */
static void run_step(ClrThread *thread) {
    set_context("step %d", step);
    if (step <= 2) collect(thread, step);
    if (step == 4) compact(thread);
    if (step == 3 || step == 5)
        run_cycle(thread);
    else
        CHECK_SHARED(thread);
}

/* No collection runs until `run_steps`. */
static ClrThread *make_targets(BoxKind holder) {
    ClrThread *thread = ENTER_SHARED_HEAP(0, NULL);
    ClrPushRoot(thread, &kept);
    ClrPushRoot(thread, &witness);
    CHECK_OK(ClrDeferCollections(thread));
    kept = new_box(thread, holder, COUNT, 0, false);
    witness = new_box(thread, WEAK_BOX, COUNT, 0, false);
    for (int i = 0; i < COUNT; i++) {
        put_box(thread, kept, i, new_box(thread, kind_for(i), 1, i, false));
        put_box(thread, witness, i, box_at(kept, i));
    }
    return thread;
}

static void run_steps(ClrThread *thread, void (*check)(ClrThread *thread, int i)) {
    CHECK_OK(ClrAllowCollections(thread));
    for (step = 0; step < STEPS; step++) {
        for (int i = step; i < COUNT; i += CLASSES) put_box(thread, kept, i, NULL);
        run_step(thread);
        for (int i = 0; i < COUNT; i++) {
            if (is_alive(i)) check_box(box_at(kept, i), i);
            CHECK_EQ(box_at(witness, i), box_at(kept, i));
            check(thread, i);
        }
    }
}

/* ---- Handles ---- */

enum { PIN_SPACING = 4 };

static struct {
    ClrHandle *weak, *weak_long, *dependent, *strong, *pinned;
    /* Inverted, or the verifier would take it for a forgotten root. */
    uintptr_t pinned_at;
} handles[COUNT];

static void check_handles(ClrThread *thread, int i) {
    CHECK_EQ(target_of(thread, handles[i].weak), box_at(kept, i));
    CHECK_EQ(target_of(thread, handles[i].weak_long), box_at(kept, i));
    CHECK_EQ(target_of(thread, handles[i].dependent), box_at(kept, i));
    Box *dependent = (Box *)ClrGetHandleDependent(thread, handles[i].dependent);
    if (is_alive(i)) check_box(dependent, -i);
    if (!is_alive(i)) CHECK_EQ(dependent, NULL);
    CHECK_NODE(target_of(thread, handles[i].strong), i);
    if (!handles[i].pinned) return;
    CHECK_EQ(target_of(thread, handles[i].pinned), ~handles[i].pinned_at);
    CHECK_NODE(target_of(thread, handles[i].pinned), -i);
}

TEST(handles_of_every_kind_are_settled) {
    ClrThread *thread = make_targets(PLAIN_BOX);
    for (int i = 0; i < COUNT; i++) {
        handles[i].weak = new_handle(thread, box_at(kept, i), CLR_HANDLE_WEAK);
        handles[i].weak_long = new_handle(thread, box_at(kept, i), CLR_HANDLE_WEAK_LONG);
        handles[i].dependent = new_handle(thread, box_at(kept, i), CLR_HANDLE_DEPENDENT);
        Box *dependent = new_box(thread, kind_for(i), 1, -i, false);
        CHECK_OK(ClrSetHandleDependent(thread, handles[i].dependent, (ClrObject *)dependent));
        handles[i].strong = new_handle(thread, new_node(thread, i), CLR_HANDLE_STRONG);
    }
    for (int i = 0; i < COUNT; i += PIN_SPACING) {
        handles[i].pinned = new_handle(thread, new_node(thread, -i), CLR_HANDLE_PINNED);
        handles[i].pinned_at = ~(uintptr_t)target_of(thread, handles[i].pinned);
    }
    run_steps(thread, check_handles);
}

/* ---- Finalizers and release callbacks ---- */

static int endings[COUNT];
static pthread_t collecting_thread;

static void check_endings(ClrThread *thread, int i) {
    void *data;
    for (Box *box; (box = (Box *)ClrNextFinalizable(thread, &data)); ++*(int *)data) {
        check_box(box, (int *)data - endings);
        check_box(box_at(box, 0), -box->id);
    }
    CHECK_EQ(endings[i], !is_alive(i));
}

TEST(each_dead_object_is_finalized_once_with_all_that_it_holds) {
    ClrThread *thread = make_targets(PLAIN_BOX);
    for (int i = 0; i < COUNT; i++) {
        put_box(thread, box_at(kept, i), 0, new_box(thread, PLAIN_BOX, 0, -i, false));
        CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)box_at(kept, i), &endings[i]));
    }
    run_steps(thread, check_endings);
}

static void count_release(ClrObject *object) {
    CHECK(pthread_equal(pthread_self(), collecting_thread));
    endings[((Node *)object)->id]++;
}

TEST(each_dead_object_is_released_once_by_the_thread_that_collects) {
    ClrThread *thread = make_targets(PLAIN_BOX);
    const ClrType *type = define_type(
        (ClrTypeDescriptor){.name = "Released", .instanceSize = sizeof(Node), .release = count_release});
    collecting_thread = pthread_self();
    for (int i = 0; i < COUNT; i++) {
        Node *node = CLR_NEW(thread, type, Node);
        node->id = i;
        put_box(thread, box_at(kept, i), 0, (Box *)node);
    }
    run_steps(thread, check_endings);
}

/* ---- Weak, ephemeron and interior slots ---- */

static Box *table;

static void check_small_holder(ClrThread *thread, int i) {
    (void)thread;
    CHECK_EQ(box_at(box_at(table, i), 0), box_at(kept, i));
}

/* Gives each target a holder of its own. */
static void make_small_holders(ClrThread *thread, BoxKind kind) {
    ClrPushRoot(thread, &table);
    table = new_box(thread, PLAIN_BOX, COUNT, 0, false);
    for (int i = 0; i < COUNT; i++) {
        put_box(thread, table, i, new_box(thread, kind, 1, i, false));
        put_box(thread, box_at(table, i), 0, box_at(kept, i));
    }
}

TEST(weak_slots_follow_or_are_cleared) {
    ClrThread *thread = make_targets(PLAIN_BOX);
    make_small_holders(thread, WEAK_BOX);
    run_steps(thread, check_small_holder);
}

static void check_interior_holder(ClrThread *thread, int i) {
    check_small_holder(thread, i);
    if (i % CLASSES == step + 1) put_box(thread, box_at(table, i), 0, NULL);
}

TEST(interior_slots_keep_and_follow) {
    ClrThread *thread = make_targets(INTERIOR_BOX);
    make_small_holders(thread, INTERIOR_BOX);
    for (int i = 0; i < COUNT; i += CLASSES) put_box(thread, box_at(table, i), 0, NULL);
    run_steps(thread, check_interior_holder);
}

enum { LINKS = 3 };

/* A chain runs backwards through the table, so that no single pass resolves it. */
static Cell *link_of(int i, int link) { return &table->cells[(LINKS - 1 - link) * COUNT + i]; }

static void check_chain(ClrThread *thread, int i) {
    (void)thread;
    Box *key = box_at(kept, i);
    for (int link = 0; link < LINKS; link++) {
        CHECK_EQ(link_of(i, link)->key, key);
        key = (Box *)link_of(i, link)->word;
        if (is_alive(i)) check_box(key, link - i);
        if (!is_alive(i)) CHECK_EQ(key, NULL);
    }
}

TEST(a_chain_of_ephemerons_lives_as_long_as_its_first_key) {
    ClrThread *thread = make_targets(PLAIN_BOX);
    ClrPushRoot(thread, &table);
    table = new_box(thread, EPHEMERON_BOX, LINKS * COUNT, 0, false);
    for (int i = 0; i < COUNT; i++) {
        uintptr_t key = (uintptr_t)box_at(kept, i);
        for (int link = 0; link < LINKS; link++) {
            ClrStoreWord(thread, &link_of(i, link)->key, key);
            key = (uintptr_t)new_box(thread, PLAIN_BOX, 1, link - i, false);
            ClrStoreWord(thread, &link_of(i, link)->word, key);
        }
    }
    run_steps(thread, check_chain);
}

/* ---- Roots ---- */

static void check_range(uint32_t kind, uintptr_t bias) {
    enum { ROOTS = 50000 };
    ClrThread *thread = ENTER_SHARED_HEAP(0, NULL);
    uintptr_t *range = calloc(ROOTS, sizeof *range), *before = calloc(ROOTS, sizeof *before);
    add_root_range(thread, (ClrRootRange){.variables = range, .slots = {.count = ROOTS, .kind = kind}});
    CHECK_OK(ClrDeferCollections(thread));
    /* Two roots that are far apart share each node, so workers race for it. */
    for (int i = 0; i < ROOTS / 2; i++)
        before[i] = range[i] = range[ROOTS / 2 + i] = (uintptr_t)new_node(thread, i) + bias;
    for (int i = 0; i < ROOTS / 2; i++) ((Node *)(range[i] - bias))->next = new_node(thread, -i);
    CHECK_OK(ClrAllowCollections(thread));
    for (step = 0; step < STEPS; step++) {
        run_step(thread);
        for (int i = 0; i < ROOTS / 2; i++) {
            CHECK_EQ(range[i], range[ROOTS / 2 + i]);
            CHECK_NODE((Node *)(range[i] - bias), i);
            CHECK_NODE(((Node *)(range[i] - bias))->next, -i);
            if (kind == CLR_SLOT_CONSERVATIVE) CHECK_EQ(range[i], before[i]);
            if (kind != CLR_SLOT_CONSERVATIVE && step == 0) CHECK_NE(range[i], before[i]);
        }
    }
}

TEST(a_big_range_of_exact_roots_follows) { check_range(CLR_SLOT_REFERENCE, 0); }
TEST(a_big_range_of_interior_roots_follows) { check_range(CLR_SLOT_INTERIOR, offsetof(Node, id)); }
TEST(a_big_range_of_conservative_roots_pins) { check_range(CLR_SLOT_CONSERVATIVE, offsetof(Node, id)); }

enum { THREADS = 12, FIBERS = 12, STACK_BYTES = 256 * KIB, LIST = 50 };

static pthread_barrier_t meeting;
static bool has_exact_roots;
static __thread int thread_index, fibers_made;
static __thread ClrFiber *present_fiber, *next_fiber;

static void meet(ClrThread *thread) {
    CHECK_OK(ClrEnterNative(thread));
    pthread_barrier_wait(&meeting);
    CHECK_OK(ClrLeaveNative(thread));
}

static void run_fiber(void);

/* Holds a list on this stack, and goes on to a new fiber. On the last, the threads meet for the collections.
 */
static NOINLINE void hold_list(ClrThread *thread) {
    Node *volatile list = new_list(thread, LIST);
    if (has_exact_roots) ClrPushRoot(thread, (void *)&list);
    if (fibers_made++ < FIBERS) {
        Context here, there;
        void *stack = calloc(1, STACK_BYTES);
        prepare_context(&there, stack, STACK_BYTES, run_fiber, &here);
        ClrFiber *fiber = ClrCreateFiber(thread, stack, STACK_BYTES);
        CHECK(fiber);
        next_fiber = fiber;
        CHECK_OK(ClrSwitchFiber(thread, fiber));
        switch_context(&here, &there);
        CHECK_OK(ClrDestroyFiber(thread, fiber));
    } else {
        meet(thread);
        if (thread_index == 0)
            for (step = 0; step < STEPS; step++) {
                run_step(thread);
                churn(thread, 256 * KIB);
            }
        meet(thread);
    }
    CHECK_LIST(list, LIST);
    if (has_exact_roots) ClrPopRoots(thread, 1);
}

static void run_fiber(void) {
    ClrFiber *caller = present_fiber;
    present_fiber = next_fiber;
    hold_list(ClrCurrentThread());
    CHECK_OK(ClrSwitchFiber(ClrCurrentThread(), caller));
}

static void run_thread(ClrThread *thread, int index) {
    thread_index = index;
    hold_list(thread);
}

static void check_stacks(bool exact) {
    has_exact_roots = exact;
    CHECK_EQ(pthread_barrier_init(&meeting, NULL, THREADS), 0);
    run_threads(
        (exact ? start_exact_heap : start_conservative_heap)("GCHeapCount=8 HeapVerify=1 GCgen0size=16M"),
        THREADS, run_thread);
}

TEST(the_root_frames_of_many_threads_and_fibers_are_scanned) { check_stacks(true); }
TEST(the_stacks_of_many_threads_and_fibers_are_scanned) { check_stacks(false); }

/* ---- Cards ---- */

/* A worker gathers about 2^18 slots in a round, so eight cannot do with one. */
TEST(cards_that_take_several_rounds_are_all_traced) {
    enum { SLOTS = 9 << 18, NODES = 1001 };
    ClrThread *thread = ENTER_SHARED_HEAP(0, NULL);
    NodeArray *array = new_nodes(thread, SLOTS, true);
    ClrPushRoot(thread, &array);
    CHECK_OK(ClrDeferCollections(thread));
    for (int i = 0; i < SLOTS; i++)
        ClrStoreWord(thread, &array->items[i],
                     (uintptr_t)(i < NODES ? new_node(thread, i) : array->items[i - NODES]));
    CHECK_OK(ClrAllowCollections(thread));
    /* The second finds the cards that the first has kept. */
    for (step = 0; step < 2; step++) {
        uintptr_t before = ~(uintptr_t)array->items[0];
        run_step(thread);
        CHECK_GE(last_collection(thread).cardsVisited, (SLOTS * sizeof(Node *)) >> CLR_CARD_SHIFT);
        CHECK_NE(array->items[0], ~before);
        for (int i = 0; i < NODES; i++) CHECK_NODE(array->items[i], i);
        for (int i = NODES; i < SLOTS; i++) CHECK_EQ(array->items[i], array->items[i - NODES]);
    }
}

/* ---- Defragmenting ---- */

/* Old boxes of every kind, with wide holes between them. A holder of every kind refers to each. */
static void check_defragmenting(void (*prepare)(ClrThread *), void (*run)(ClrThread *)) {
    enum { SURVIVORS = 1024, SPACING = 8, LENGTH = 960 / sizeof(Cell) };
    /* The goal leaves a cycle time to empty every region. */
    ClrThread *thread = ENTER_SHARED_HEAP(0, "GCPauseGoal=1000");
    ClrPushRoot(thread, &kept);
    ClrPushRoot(thread, &table);
    CHECK_OK(ClrDeferCollections(thread));
    kept = new_box(thread, PLAIN_BOX, SURVIVORS * SPACING, 0, true);
    table = new_box(thread, PLAIN_BOX, BOX_KINDS, 0, true);
    for (int i = 0; i < SURVIVORS * SPACING; i++)
        put_box(thread, kept, i, new_box(thread, kind_for(i), LENGTH, i, false));
    CHECK_OK(ClrAllowCollections(thread));
    collect(thread, 1);
    collect(thread, 1);

    /* Any sooner, these slots would have had the survivors copied side by side. */
    CHECK_OK(ClrDeferCollections(thread));
    for (BoxKind kind = 0; kind < BOX_KINDS; kind++) {
        put_box(thread, table, kind, new_box(thread, kind, SURVIVORS, kind, true));
        for (int i = 0; i < SURVIVORS; i++)
            put_box(thread, box_at(table, kind), i, box_at(kept, i * SPACING));
    }
    for (int i = 0; i < SURVIVORS; i++)
        put_box(thread, box_at(kept, i * SPACING), 0,
                box_at(kept, (i + SURVIVORS / 3) % SURVIVORS * SPACING));
    CHECK_OK(ClrAllowCollections(thread));
    for (int i = 0; i < SURVIVORS * SPACING; i++)
        if (i % SPACING != 0) put_box(thread, kept, i, NULL);
    if (prepare) prepare(thread);

    Box **before = calloc(SURVIVORS, sizeof *before);
    for (int i = 0; i < SURVIVORS; i++) before[i] = box_at(kept, i * SPACING);
    run(thread);
    CHECK(last_collection(thread).compacted);
    int moved = 0;
    for (int i = 0; i < SURVIVORS; i++) {
        Box *box = box_at(kept, i * SPACING);
        check_box(box, i * SPACING);
        CHECK_EQ(box_at(box, 0), box_at(kept, (i + SURVIVORS / 3) % SURVIVORS * SPACING));
        for (BoxKind kind = 0; kind < BOX_KINDS; kind++) CHECK_EQ(box_at(box_at(table, kind), i), box);
        moved += box != before[i];
    }
    CHECK_GT(moved, SURVIVORS / 2);
}

TEST(slots_of_every_kind_follow_a_compaction) { check_defragmenting(NULL, compact); }

/* The first cycle finds which regions are sparse. */
TEST(slots_of_every_kind_follow_a_cycle_that_defragments) { check_defragmenting(run_cycle, run_cycle); }

/* ---- Marking in the background ---- */

/* The tracks of the pauses and of the marker are 1 and 2. */
static bool has_a_helper_marked(void) {
    FILE *timeline = fopen("timeline", "r");
    CHECK(timeline);
    bool found = false;
    for (char line[1024]; fgets(line, sizeof line, timeline);) {
        if (!strstr(line, "\"name\":\"mark\"") || strstr(line, "\"work\":0")) continue;
        found |= atoi(strstr(line, "\"tid\":") + strlen("\"tid\":")) > 2;
    }
    fclose(timeline);
    return found;
}

/* The marker waits for no helper, so cycles run until one has come. Each must keep the lists. */
TEST(a_helper_marks_beside_the_marker) {
    enum { WIDTH = 256, NODES = 1000 };
    enter_scratch_folder();
    ClrThread *thread = ENTER_SHARED_HEAP(0, "GCTimeline=timeline");
    ClrPushRoot(thread, &kept);
    CHECK_OK(ClrDeferCollections(thread));
    kept = new_box(thread, PLAIN_BOX, WIDTH, 0, false);
    for (int i = 0; i < WIDTH; i++) put_box(thread, kept, i, (Box *)new_list(thread, NODES));
    CHECK_OK(ClrAllowCollections(thread));
    collect(thread, 1);
    collect(thread, 1);
    do {
        start_cycle(thread);
        nap();
        finish_cycle(thread);
        for (int i = 0; i < WIDTH; i++) CHECK_LIST((Node *)box_at(kept, i), NODES);
    } while (!has_a_helper_marked());
}

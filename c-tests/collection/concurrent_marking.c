/* What the host does to the heap between a cycle's marking and its last pause. An old object that only a weak
 * handle refers to is certain to be unmarked then. */
#include <stdlib.h>

#include "cycles.h"

typedef struct Stage {
    ClrThread *thread;
    Box *holder;
    ClrHandle *hidden;
} Stage;

typedef struct Shape {
    BoxKind kind;
    int32_t length;
    bool pinned;
} Shape;

static Box *hidden_box(const Stage *stage) { return (Box *)target_of(stage->thread, stage->hidden); }

/* An old holder, and an old tree that only a weak handle refers to. */
static void build_stage(Stage *stage, Shape shape) {
    ClrThread *thread = stage->thread = ENTER_STEPPED_HEAP();
    set_context("kind %d, length %d, pinned %d", shape.kind, shape.length, shape.pinned);
    stage->holder = new_box(thread, shape.kind, shape.length, 7, shape.pinned);
    ClrPushRoot(thread, &stage->holder);
    Box *tree = new_box_tree(thread, 5);
    ClrPushRoot(thread, &tree);
    collect(thread, 1);
    collect(thread, 1);
    /* The cycle would empty so sparse a region, and scan all in it again. */
    CHECK_OK(ClrPinObject(thread, (ClrObject *)stage->holder));
    stage->hidden = new_handle(thread, tree, CLR_HANDLE_WEAK);
    ClrPopRoots(thread, 1);
}

/* The same, with a cycle that has marked the holder. */
static void set_stage(Stage *stage, Shape shape) {
    build_stage(stage, shape);
    start_cycle_and_mark(stage->thread);
}

static void set_plain_stage(Stage *stage) { set_stage(stage, (Shape){PLAIN_BOX, 2, false}); }

static void leave_stage(const Stage *stage) {
    ClrRestoreRoots(stage->thread, 0);
    destroy_heap_of(stage->thread);
}

static void check_kept(const Stage *stage, Box *tree) {
    CHECK_EQ(tree, hidden_box(stage));
    check_box_tree(tree, 5);
}

static void for_each_shape(BoxKind kinds, void (*body)(const void *shape)) {
    for (BoxKind kind = 0; kind < kinds; kind++) {
        body(&(Shape){kind, 2, false});
        body(&(Shape){kind, 2, true});
        body(&(Shape){kind, MEDIUM_BOX, false});
        body(&(Shape){kind, LARGE_BOX, false});
    }
}

TEST(what_was_marked_lasts_one_more_cycle_and_the_rest_dies) {
    Stage stage;
    set_plain_stage(&stage);
    ClrHandle *marked = new_handle(stage.thread, stage.holder, CLR_HANDLE_WEAK);
    stage.holder = NULL;
    finish_cycle(stage.thread);
    CHECK_EQ(hidden_box(&stage), NULL);
    check_box((Box *)target_of(stage.thread, marked), 7);
    start_cycle(stage.thread);
    finish_cycle(stage.thread);
    CHECK_EQ(target_of(stage.thread, marked), NULL);
}

static void store_with_barrier(const void *argument) {
    const Shape *shape = argument;
    Stage stage;
    set_stage(&stage, *shape);
    put_box(stage.thread, stage.holder, shape->length - 1, hidden_box(&stage));
    if (shape->pinned) collect(stage.thread, 0);
    finish_cycle(stage.thread);
    check_kept(&stage, box_at(stage.holder, shape->length - 1));
    leave_stage(&stage);
}

TEST(a_weak_target_lives_once_it_is_stored_in_any_kind_of_slot) {
    for_each_shape(STRONG_BOX_KINDS, store_with_barrier);
}

static void store_unwatched(const void *argument) {
    const Shape *shape = argument;
    Stage stage;
    set_stage(&stage, *shape);
    put_box_unwatched(stage.thread, stage.holder, shape->length - 1, hidden_box(&stage));
    finish_cycle(stage.thread);
}

static void expect_to_be_caught(const void *shape) {
    CHECK_ABORTS(store_unwatched, shape, "concurrent marking missed the \"Box\"", "write barrier");
}

TEST(the_verifier_catches_a_barrier_without_its_marking_half) {
    for_each_shape(EPHEMERON_BOX, expect_to_be_caught);
}

TEST(a_bulk_copy_and_an_exchange_have_the_marking_half) {
    for (int is_copy = 0; is_copy < 2; is_copy++) {
        Stage stage;
        set_plain_stage(&stage);
        Box *tree = hidden_box(&stage);
        if (is_copy)
            CHECK_OK(ClrCopyReferences(stage.thread, &stage.holder->cells[0].word, &tree, 1));
        else
            ClrCompareExchange(stage.thread, &stage.holder->cells[0].word, (ClrObject *)tree, NULL);
        finish_cycle(stage.thread);
        check_kept(&stage, box_at(stage.holder, 0));
        leave_stage(&stage);
    }
}

static void store_in_a_new_object(const void *argument) {
    const Shape *shape = argument;
    Stage stage;
    set_plain_stage(&stage);
    Box *fresh = new_box(stage.thread, shape->kind, shape->length, 8, shape->pinned);
    put_box_bare(fresh, shape->length - 1, hidden_box(&stage));
    put_box(stage.thread, stage.holder, 0, fresh);
    collect(stage.thread, 1);
    collect(stage.thread, 1);
    finish_cycle(stage.thread);
    check_kept(&stage, box_at(box_at(stage.holder, 0), shape->length - 1));
    leave_stage(&stage);
}

TEST(an_object_that_becomes_old_during_the_cycle_keeps_what_it_refers_to) {
    for_each_shape(STRONG_BOX_KINDS, store_in_a_new_object);
}

/* Its first stores have no barrier, though another thread may mark it as soon as it is published. Here this
 * thread's own share of the marking stands for that. */
static void fill_a_pinned_object_after_it_was_marked(Shape shape, bool young_collection_follows) {
    Stage stage;
    build_stage(&stage, (Shape){PLAIN_BOX, 2, false});
    ClrThread *thread = stage.thread;
    /* This leaves the holder for the second round to scan again. That has a quarter of the first's budget. */
    start_cycle(thread);
    put_box(thread, stage.holder, 1, stage.holder);
    churn_until_a_collection(thread);
    int64_t collections = ClrCollectionCount(thread, 0);
    Box *fresh = new_box(thread, shape.kind, shape.length, 8, true);
    put_box(thread, stage.holder, 0, fresh);
    churn(thread, 220 * KIB - shape.length * (int64_t)sizeof(Cell));
    CHECK_EQ(ClrCollectionCount(thread, 0), collections);
    put_box_bare(fresh, shape.length - 1, hidden_box(&stage));
    if (young_collection_follows) collect(thread, 0);
    finish_cycle(thread);
    if (!young_collection_follows) CHECK_EQ(ClrCollectionCount(thread, 0), collections + 1);
    check_kept(&stage, box_at(fresh, shape.length - 1));
    leave_stage(&stage);
}

TEST(the_cards_of_a_new_pinned_object_stand_for_old_targets_too) {
    for (BoxKind kind = PLAIN_BOX; kind <= VALUE_BOX; kind++) {
        for (int follows = 0; follows < 2; follows++) {
            fill_a_pinned_object_after_it_was_marked((Shape){kind, 2, true}, follows);
            fill_a_pinned_object_after_it_was_marked((Shape){kind, LARGE_BOX, true}, follows);
        }
    }
}

/* So many references are too much for a pause to scan, so the next collection is skipped, and all that is
 * young becomes old unmarked. The array pays for all the marking that there is. */
static void allocate_too_much_to_scan(ClrThread *thread) { new_nodes(thread, 8000000 / WORD_BYTES, false); }

/* A heap that never moves puts new objects in the holes of old regions once it has many, and they too can be
 * marked before their first stores. */
static void fill_an_object_among_old_ones_after_it_was_marked(BoxKind kind, bool is_skipped) {
    enum { COUNT = 1600, LENGTH = 14400 / sizeof(Cell) };
    /* The verifier would have a skipped collection set cards all the same. */
    ClrThread *thread =
        ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS | CLR_HEAP_NEVER_MOVE, "GCgen0size=1M", "GCCountedTime=1",
                       "GCPauseGoal=1", is_skipped ? NULL : "HeapVerify=1");
    set_context("kind %d, skipped %d", kind, is_skipped);
    Box *all = new_box(thread, PLAIN_BOX, COUNT, 0, true);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < COUNT; i++)
        put_box(thread, all, i, new_box(thread, PLAIN_BOX, i % 2 * LENGTH, i, false));
    put_box(thread, all, 1, new_box_tree(thread, 5));
    make_old(thread);
    for (int i = 3; i < COUNT; i += 2) put_box(thread, all, i, NULL);
    make_old(thread);
    Stage stage = {thread, all, new_handle(thread, box_at(all, 1), CLR_HANDLE_WEAK)};
    put_box(thread, all, 1, NULL);

    start_cycle(thread);
    put_box(thread, all, 1, all);
    churn_until_a_collection(thread);
    int64_t collections = ClrCollectionCount(thread, 0);
    Box *fresh = new_box(thread, kind, 2, 8, false);
    CHECK_EQ(generation_of(thread, fresh), 2);
    put_box(thread, all, 1, fresh);
    churn(thread, 220 * KIB);
    CHECK_EQ(ClrCollectionCount(thread, 0), collections);
    put_box_bare(fresh, 1, hidden_box(&stage));
    if (is_skipped) {
        CHECK_OK(ClrDeferCollections(thread));
        Box *young = new_box(thread, PLAIN_BOX, LARGE_BOX, 9, false);
        put_box_bare(fresh, 0, young);
        ClrHandle *weak = new_handle(thread, young, CLR_HANDLE_WEAK);
        allocate_too_much_to_scan(thread);
        CHECK_OK(ClrAllowCollections(thread));
        use_idle_time(thread);
        CHECK_EQ(target_of(thread, weak), young);
    } else {
        finish_cycle(thread);
    }
    check_kept(&stage, box_at(fresh, 1));
    leave_stage(&stage);
}

TEST(the_first_stores_of_an_object_among_old_ones_are_seen) {
    for (BoxKind kind = 0; kind < STRONG_BOX_KINDS; kind++) {
        fill_an_object_among_old_ones_after_it_was_marked(kind, false);
        fill_an_object_among_old_ones_after_it_was_marked(kind, true);
    }
}

static void grow_until_a_collection(ClrThread *thread, Node **list) {
    for (int64_t count = ClrCollectionCount(thread, 0); ClrCollectionCount(thread, 0) == count;) {
        Node *node = new_node(thread, 0);
        node->next = *list;
        *list = node;
    }
}

TEST(an_object_that_becomes_old_in_place_during_the_cycle_keeps_what_it_refers_to) {
    for (BoxKind kind = 0; kind < STRONG_BOX_KINDS; kind++) {
        ClrThread *thread = ENTER_STEPPED_HEAP();
        set_context("kind %d", kind);
        Node *list = NULL;
        ClrPushRoot(thread, &list);
        Box *box = new_box_tree(thread, 5);
        ClrPushRoot(thread, &box);
        for (int i = 0; i < 4; i++) grow_until_a_collection(thread, &list);
        Stage stage = {thread, NULL, new_handle(thread, box, CLR_HANDLE_WEAK)};
        box = NULL;
        start_cycle(thread);
        Box *before = box = new_box(thread, kind, 2, 8, false);
        put_box_bare(box, 1, hidden_box(&stage));
        grow_until_a_collection(thread, &list);
        CHECK_EQ(box, before);
        CHECK_EQ(generation_of(thread, box), 2);
        finish_cycle(thread);
        check_kept(&stage, box_at(box, 1));
        leave_stage(&stage);
    }
}

TEST(a_weak_slot_is_cleared_unless_its_target_has_been_found_since) {
    for (int is_found = 0; is_found < 2; is_found++) {
        Stage stage;
        set_stage(&stage, (Shape){WEAK_BOX, 2, false});
        put_box(stage.thread, stage.holder, 0, hidden_box(&stage));
        /* Long enough for the slot to be seen with its target unmarked. */
        start_cycle(stage.thread);
        Box *read = is_found ? box_at(stage.holder, 0) : NULL;
        ClrPushRoot(stage.thread, &read);
        finish_cycle(stage.thread);
        CHECK_EQ(box_at(stage.holder, 0), read);
        if (is_found) check_kept(&stage, read);
        leave_stage(&stage);
    }
}

TEST(ephemerons_follow_a_key_that_is_found_late) {
    for (int is_found = 0; is_found < 2; is_found++) {
        ClrThread *thread = ENTER_STEPPED_HEAP();
        Box *table = new_box(thread, EPHEMERON_BOX, 1, 0, true), *key = NULL;
        ClrPushRoot(thread, &table);
        ClrPushRoot(thread, &key);
        key = new_box(thread, PLAIN_BOX, 1, 1, true);
        put_box(thread, table, 0, new_box(thread, PLAIN_BOX, 1, 2, true));
        CLR_STORE(thread, table->cells[0].key, (uintptr_t)key);
        ClrHandle *dependent = new_handle(thread, box_at(table, 0), CLR_HANDLE_DEPENDENT);
        CHECK_OK(
            ClrSetHandleDependent(thread, dependent, (ClrObject *)new_box(thread, PLAIN_BOX, 1, 3, true)));
        key = NULL;
        start_cycle_and_mark(thread);
        if (is_found) key = (Box *)table->cells[0].key;
        finish_cycle(thread);
        CHECK_EQ(table->cells[0].key, key);
        CHECK_EQ(target_of(thread, dependent), box_at(table, 0));
        if (is_found) check_box(box_at(table, 0), 2);
        if (is_found) check_box((Box *)ClrGetHandleDependent(thread, dependent), 3);
        if (!is_found) CHECK_EQ(box_at(table, 0), NULL);
        ClrPopRoots(thread, 2);
        destroy_heap_of(thread);
    }
}

TEST(an_unmarked_object_is_finalized_with_all_that_it_refers_to) {
    Stage stage;
    set_plain_stage(&stage);
    ClrThread *thread = stage.thread;
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)hidden_box(&stage), NULL));
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)stage.holder, NULL));
    finish_cycle(thread);
    CHECK_EQ(hidden_box(&stage), NULL);

    /* It waits through the marking of another cycle, and is then brought back to life. */
    start_cycle_and_mark(thread);
    put_box(thread, stage.holder, 0, (Box *)ClrNextFinalizable(thread, NULL));
    finish_cycle(thread);
    check_box_tree(box_at(stage.holder, 0), 5);
    CHECK_EQ(ClrNextFinalizable(thread, NULL), NULL);
}

static Context scheduler, fiber_context;
static Stage fiber_stage;

static void hold_the_hidden_tree(void) {
    ClrThread *thread = fiber_stage.thread;
    Box *tree = hidden_box(&fiber_stage);
    ClrPushRoot(thread, &tree);
    CHECK_OK(ClrSwitchFiber(thread, NULL));
    switch_context(&fiber_context, &scheduler);
    check_kept(&fiber_stage, tree);
    ClrPopRoots(thread, 1);
    CHECK_OK(ClrSwitchFiber(thread, NULL));
}

static NOINLINE void resume(ClrFiber *fiber) {
    CHECK_OK(ClrSwitchFiber(fiber_stage.thread, fiber));
    switch_context(&scheduler, &fiber_context);
}

TEST(a_fiber_that_has_run_during_the_cycle_keeps_what_it_found) {
    static char stack[256 * KIB];
    set_plain_stage(&fiber_stage);
    ClrFiber *fiber = ClrCreateFiber(fiber_stage.thread, stack, sizeof stack);
    prepare_context(&fiber_context, stack, sizeof stack, hold_the_hidden_tree, &scheduler);
    resume(fiber);
    collect(fiber_stage.thread, 1);
    finish_cycle(fiber_stage.thread);
    resume(fiber);
}

TEST(a_blocking_collection_drops_the_marks_of_a_cycle) {
    Stage stage;
    set_plain_stage(&stage);
    stage.holder = NULL;
    LiveBytes live = live_bytes(stage.thread);
    CHECK_EQ(live.small, 0);
    CHECK(!is_marking(stage.thread));
    CHECK_EQ(last_collection(stage.thread).backgroundCount, 0);
    CHECK_EQ(last_collection(stage.thread).fallbackCount, 0);
}

/* ---- Handles that the markers have passed ---- */

static const uint32_t HANDLE_KINDS[] = {CLR_HANDLE_WEAK, CLR_HANDLE_WEAK_LONG, CLR_HANDLE_STRONG,
                                        CLR_HANDLE_PINNED, CLR_HANDLE_DEPENDENT};

static bool is_strong(uint32_t kind) { return kind == CLR_HANDLE_STRONG || kind == CLR_HANDLE_PINNED; }

/* Makes a handle to the holder, and runs a second cycle up to where the first was. */
static ClrHandle *new_passed_handle(Stage *stage, uint32_t kind) {
    ClrHandle *handle = new_handle(stage->thread, stage->holder, kind);
    Box *tree = hidden_box(stage);
    ClrPushRoot(stage->thread, &tree);
    finish_cycle(stage->thread);
    ClrPopRoots(stage->thread, 1);
    start_cycle_and_mark(stage->thread);
    return handle;
}

TEST(a_handle_that_is_made_or_changed_late_keeps_or_loses_its_target) {
    for (int k = 0; k < COUNT_OF(HANDLE_KINDS); k++) {
        for (int is_new = 0; is_new < 2; is_new++) {
            Stage stage;
            set_plain_stage(&stage);
            set_context("kind %u, new %d", HANDLE_KINDS[k], is_new);
            ClrThread *thread = stage.thread;
            ClrHandle *handle = new_passed_handle(&stage, HANDLE_KINDS[k]);
            Box *tree = hidden_box(&stage);
            if (is_new)
                handle = new_handle(thread, tree, HANDLE_KINDS[k]);
            else
                CHECK_OK(ClrSetHandleTarget(thread, handle, (ClrObject *)tree));
            finish_cycle(thread);
            if (is_strong(HANDLE_KINDS[k]))
                check_kept(&stage, (Box *)target_of(thread, handle));
            else
                CHECK_EQ(target_of(thread, handle), NULL);
            if (HANDLE_KINDS[k] == CLR_HANDLE_PINNED) CHECK_EQ(target_of(thread, handle), tree);
            leave_stage(&stage);
        }
    }
}

TEST(a_dependent_that_is_set_late_lives_with_its_marked_target) {
    Stage stage;
    set_plain_stage(&stage);
    ClrHandle *handle = new_passed_handle(&stage, CLR_HANDLE_DEPENDENT);
    CHECK_OK(ClrSetHandleDependent(stage.thread, handle, (ClrObject *)hidden_box(&stage)));
    finish_cycle(stage.thread);
    check_kept(&stage, (Box *)ClrGetHandleDependent(stage.thread, handle));
}

static void adopt_the_target_of_a_handle(uint32_t kind, bool is_seen_young) {
    ClrThread *thread =
        ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "HeapVerify=1", "GCCountedTime=1", "GCPauseGoal=1");
    set_context("kind %u, seen young %d", kind, is_seen_young);
    /* Without it, the markers would have no handles to go through. */
    new_handle(thread, NULL, kind);
    start_cycle(thread);
    CHECK_OK(ClrDeferCollections(thread));
    if (!is_seen_young) allocate_too_much_to_scan(thread);
    Box *tree = new_box_tree(thread, 5);
    ClrHandle *handle = new_handle(thread, tree, kind);
    ClrHandle *dependent = new_handle(thread, tree, CLR_HANDLE_DEPENDENT);
    CHECK_OK(ClrSetHandleDependent(thread, dependent, (ClrObject *)new_node(thread, 9)));
    if (is_seen_young) allocate_too_much_to_scan(thread);
    CHECK_OK(ClrAllowCollections(thread));
    while (generation_of(thread, target_of(thread, handle)) == 0) churn(thread, KIB);
    CHECK_EQ(target_of(thread, handle), tree);
    CHECK_EQ(generation_of(thread, tree), 2);
    finish_cycle(thread);
    if (is_strong(kind)) {
        check_box_tree((Box *)target_of(thread, handle), 5);
        CHECK_NODE(ClrGetHandleDependent(thread, dependent), 9);
    } else {
        CHECK_EQ(target_of(thread, handle), NULL);
        CHECK_EQ(ClrGetHandleDependent(thread, dependent), NULL);
    }
    destroy_heap_of(thread);
}

TEST(a_late_handle_keeps_or_loses_a_target_that_a_skipped_collection_adopts) {
    for (int k = 0; k < COUNT_OF(HANDLE_KINDS); k++) {
        adopt_the_target_of_a_handle(HANDLE_KINDS[k], false);
        adopt_the_target_of_a_handle(HANDLE_KINDS[k], true);
    }
}

/* ---- Weak references ---- */

TEST(young_objects_and_roots_hold_an_old_object_only_weakly) {
    for (int is_found = 0; is_found < 2; is_found++) {
        Stage stage;
        set_plain_stage(&stage);
        set_context("found %d", is_found);
        ClrThread *thread = stage.thread;
        /* A big object stays young for several collections. */
        Box *weak = new_box(thread, WEAK_BOX, LARGE_BOX, 0, false);
        ClrPushRoot(thread, &weak);
        Box *table = new_box(thread, EPHEMERON_BOX, LARGE_BOX, 0, false);
        ClrPushRoot(thread, &table);
        Box *key = hidden_box(&stage), *value = box_at(key, 0);
        Box *weak_root = key, *ephemeron_root[] = {key, box_at(key, 1)};
        add_root_range(thread,
                       (ClrRootRange){.variables = &weak_root, .slots = {.count = 1, .kind = CLR_SLOT_WEAK}});
        add_root_range(
            thread,
            (ClrRootRange){.variables = ephemeron_root,
                           .slots = {.count = 1, .kind = CLR_SLOT_EPHEMERON, .valueOffset = WORD_BYTES}});
        /* Now only the ephemerons lead to the two halves of the tree. */
        for (int side = 0; side < 2; side++) put_box(thread, key, side, NULL);
        put_box(thread, weak, 0, key);
        put_box_with_key(thread, table, 0, key, value);
        if (is_found) put_box(thread, stage.holder, 0, key);
        finish_cycle(thread);

        key = box_at(stage.holder, 0);
        CHECK(box_at(weak, 0) == key && weak_root == key && ephemeron_root[0] == key);
        CHECK_EQ(table->cells[0].key, key);
        if (is_found)
            check_box(box_at(table, 0), 2), check_box(ephemeron_root[1], 3);
        else
            CHECK(!box_at(table, 0) && !ephemeron_root[1]);
        leave_stage(&stage);
    }
}

TEST(a_small_young_object_loses_its_old_target_in_whichever_pause_ends_the_cycle) {
    for (int is_ephemeron = 0; is_ephemeron < 2; is_ephemeron++) {
        Stage stage;
        set_plain_stage(&stage);
        Box *young = NULL;
        ClrPushRoot(stage.thread, &young);
        while (is_marking(stage.thread)) {
            Box *box = new_box(stage.thread, is_ephemeron ? EPHEMERON_BOX : WEAK_BOX, 1, 0, false);
            if (!is_marking(stage.thread)) break;
            young = box;
            Box *dying = hidden_box(&stage);
            if (is_ephemeron)
                put_box_with_key(stage.thread, young, 0, dying, box_at(dying, 0));
            else
                put_box(stage.thread, young, 0, dying);
        }
        CHECK_LT(generation_of(stage.thread, young), 2);
        CHECK_EQ(box_at(young, 0), NULL);
        leave_stage(&stage);
    }
}

/* ---- Between the last pause and the sweep ---- */

static bool check_is_not(void *dead, ClrObject *object, int64_t bytes) {
    (void)bytes;
    CHECK_NE(object, dead);
    return true;
}

static void fail_if_traced(void) { FAIL("a dead box is traced"); }

static void leave_a_dead_big_object_unswept(BoxKind kind, bool pinned) {
    Stage stage = {0};
    set_context("kind %d, pinned %d", kind, pinned);
    ClrThread *thread = stage.thread = ENTER_STEPPED_HEAP();
    Box *dead = new_box(thread, kind, 2 * LARGE_BOX, 7, pinned);
    ClrPushRoot(thread, &dead);
    make_old(thread);
    ClrPopRoots(thread, 1);
    stage.hidden = new_handle(thread, dead, CLR_HANDLE_WEAK);
    /* It has a dirty card in each pause, and so in the last. */
    ClrHandle *young = new_handle(thread, NULL, CLR_HANDLE_WEAK);
    for (start_cycle(thread); is_marking(thread);) {
        Box *box = new_box(thread, PLAIN_BOX, 1, 8, false);
        if (!is_marking(thread)) break;
        put_box(thread, dead, 1, box);
        CHECK_OK(ClrSetHandleTarget(thread, young, (ClrObject *)box));
    }
    CHECK_EQ(hidden_box(&stage), NULL);

    Box *stale[] = {dead, (Box *)&dead->cells[LARGE_BOX]};
    add_root_range(thread,
                   (ClrRootRange){.variables = stale, .slots = {.count = 2, .kind = CLR_SLOT_CONSERVATIVE}});
    on_box_traced = fail_if_traced;
    CHECK_OK(ClrWalkHeap(thread, check_is_not, dead));
    collect(thread, 1);
    CHECK_EQ(target_of(thread, young), NULL);
    CHECK_EQ(ClrCollectIdle(thread, 0), 1);
    LiveBytes live = live_bytes(thread);
    CHECK_EQ(live.large + live.pinned, 0);
    on_box_traced = NULL;
    leave_stage(&stage);
}

TEST(neither_a_card_nor_a_stale_word_revives_a_dead_big_object) {
    for (int pinned = 0; pinned < 2; pinned++) {
        leave_a_dead_big_object_unswept(PLAIN_BOX, pinned);
        leave_a_dead_big_object_unswept(TRACED_BOX, pinned);
    }
}

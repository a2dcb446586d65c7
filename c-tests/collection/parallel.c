/* Traces that eight workers share. */
#include <pthread.h>
#include <stdlib.h>

#include "cycles.h"

enum { DEPTH = 7, TREES = 128, PIN_SPACING = 16, TREE_BOXES = (1 << DEPTH) - 1, BOXES = TREES * TREE_BOXES };

static pthread_t collecting_thread;

static void check_on_collecting_thread(void) { CHECK(pthread_equal(pthread_self(), collecting_thread)); }

/* Each tree is in many cells that lie far apart, so threads race for it. */
static void plant(ClrThread *thread, Box **forest) {
    for (int32_t i = 0; i < TREES; i++) {
        Box *tree = new_box_tree(thread, DEPTH);
        if (i % PIN_SPACING == 0) CHECK_OK(ClrPinObject(thread, (ClrObject *)box_at(tree, 0)));
        for (int32_t at = i; at < LARGE_BOX; at += TREES) put_box(thread, *forest, at, tree);
    }
}

static void check_forest(Box *forest) {
    for (int32_t i = 0; i < TREES; i++) check_box_tree(box_at(forest, i), DEPTH);
    for (int32_t i = TREES; i < LARGE_BOX; i++) CHECK_EQ(box_at(forest, i), box_at(forest, i % TREES));
}

/* Lists the boxes of a tree, and returns the end of the list. */
static Box **list_boxes(Box *tree, Box **list) {
    if (!tree) return list;
    *list = tree;
    return list_boxes(box_at(tree, 1), list_boxes(box_at(tree, 0), list + 1));
}

static Box **list_forest(Box *forest) {
    Box **list = calloc(BOXES, sizeof *list), **end = list;
    for (int i = 0; i < TREES; i++) end = list_boxes(box_at(forest, i), end);
    return list;
}

/* How many trees, and how many of all their boxes, have stayed in place. */
typedef struct Unmoved {
    int trees, boxes;
} Unmoved;

static Unmoved check_shared(ClrThread *thread, bool is_old, void (*run)(ClrThread *)) {
    Box *forest = NULL, *weak = NULL;
    Unmoved unmoved = {0};
    ClrPushRoot(thread, &forest);
    ClrPushRoot(thread, &weak);
    collecting_thread = pthread_self();
    on_box_traced = check_on_collecting_thread;
    for (BoxKind kind = 0; kind < STRONG_BOX_KINDS; kind++) {
        set_context("a forest of kind %d", kind);
        forest = weak = NULL;
        compact(thread);
        CHECK_OK(ClrDeferCollections(thread));
        forest = new_box(thread, kind, LARGE_BOX, 0, is_old);
        plant(thread, &forest);
        weak = new_box(thread, WEAK_BOX, 2, 0, is_old);
        put_box(thread, weak, 0, box_at(forest, 1));
        Box *doomed = new_box(thread, PLAIN_BOX, 1, 0, false);
        put_box(thread, weak, 1, doomed);
        CHECK_OK(ClrAllowCollections(thread));
        Box **before = list_forest(forest);
        run(thread);
        /* A leader that has to begin may take all the room, which leaves the helpers nothing to do. */
        if (kind < TRACED_BOX || reported_setting("GCHeapHardLimit") != 2 * MIB) CHECK_SHARED(thread);
        check_forest(forest);
        Box **after = list_forest(forest);
        for (int i = 0; i < BOXES; i += TREE_BOXES) unmoved.trees += before[i] == after[i];
        for (int i = 0; i < BOXES; i++) unmoved.boxes += before[i] == after[i];
        free(before);
        free(after);
        CHECK_EQ(box_at(weak, 0), box_at(forest, 1));
        CHECK_EQ(box_at(weak, 1), NULL);
    }
    ClrPopRoots(thread, 2);
    return unmoved;
}

static void collect_young(ClrThread *thread) { collect(thread, 1); }

TEST(a_young_collection_copies_every_kind) {
    CHECK_EQ(check_shared(ENTER_SHARED_HEAP(0, NULL), false, collect_young).trees, 0);
}

TEST(a_young_collection_shares_the_cards_of_every_kind) {
    CHECK_EQ(check_shared(ENTER_SHARED_HEAP(0, NULL), true, collect_young).trees, 0);
}

TEST(a_full_collection_traces_every_kind) { check_shared(ENTER_SHARED_HEAP(0, NULL), true, compact); }

TEST(a_heap_that_never_moves_marks_every_kind) {
    ClrThread *thread = ENTER_SHARED_HEAP(CLR_HEAP_NEVER_MOVE, NULL);
    CHECK_EQ(check_shared(thread, false, collect_young).boxes, STRONG_BOX_KINDS * BOXES);
}

TEST(eight_workers_share_one_cpu) {
    bind_to(first_cpus(1));
    ClrThread *thread = ENTER_SHARED_HEAP(0, NULL);
    CHECK_EQ(check_shared(thread, false, collect_young).trees, 0);
    check_shared(thread, true, compact);
}

/* Which survivors find room is up to the workers, but there is too little for all. */
TEST(survivors_stay_in_place_when_room_runs_out) {
    /* Each bitmap is charged by whole pages. */
    const char *limit = page_bytes() > 16 * KIB ? "GCHeapHardLimit=2560K" : "GCHeapHardLimit=2M";
    Unmoved unmoved = check_shared(ENTER_SHARED_HEAP(0, limit), false, collect_young);
    CHECK_GT(unmoved.boxes, STRONG_BOX_KINDS * TREES / PIN_SPACING);
}

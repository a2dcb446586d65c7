/* Collections that helpers take part in. Whether one wakes in time is up to the scheduler, so each case
 * repeats its collection until several have been shared. */
#include <pthread.h>

#include "cycles.h"

enum { DEPTH = 7, TREES = 128, SHARED_ROUNDS = 3, MAX_ROUNDS = 2000 };

static pthread_t collecting_thread;

static void check_on_collecting_thread(void) { CHECK(pthread_equal(pthread_self(), collecting_thread)); }

/* Each tree is in many cells that lie far apart, so threads race for it. */
static void plant(ClrThread *thread, Box **forest) {
    for (int32_t i = 0; i < TREES; i++) {
        Box *tree = new_box_tree(thread, DEPTH);
        if (i % 16 == 0) CHECK_OK(ClrPinObject(thread, (ClrObject *)box_at(tree, 0)));
        for (int32_t at = i; at < LARGE_BOX; at += TREES) put_box(thread, *forest, at, tree);
    }
}

static void check_forest(Box *forest) {
    for (int32_t i = 0; i < TREES; i++) check_box_tree(box_at(forest, i), DEPTH);
    for (int32_t i = TREES; i < LARGE_BOX; i++) CHECK_EQ(box_at(forest, i), box_at(forest, i % TREES));
}

/* Returns how many trees the shared collections have left in place. */
static int check_shared(ClrThread *thread, bool is_old, void (*run)(ClrThread *)) {
    Box *forest = NULL, *weak = NULL, *before[TREES];
    int unmoved = 0;
    ClrPushRoot(thread, &forest);
    ClrPushRoot(thread, &weak);
    collecting_thread = pthread_self();
    on_box_traced = check_on_collecting_thread;
    for (int round = 0, shared = 0; shared < SHARED_ROUNDS || round < STRONG_BOX_KINDS; round++) {
        CHECK_LT(round, MAX_ROUNDS);
        set_context("round %d", round);
        forest = weak = NULL;
        compact(thread);
        CHECK_OK(ClrDeferCollections(thread));
        forest = new_box(thread, (BoxKind)(round % STRONG_BOX_KINDS), LARGE_BOX, 0, is_old);
        plant(thread, &forest);
        weak = new_box(thread, WEAK_BOX, 2, 0, is_old);
        put_box(thread, weak, 0, box_at(forest, 1));
        Box *doomed = new_box(thread, PLAIN_BOX, 1, 0, false);
        put_box(thread, weak, 1, doomed);
        CHECK_OK(ClrAllowCollections(thread));
        for (int i = 0; i < TREES; i++) before[i] = box_at(forest, i);
        run(thread);
        bool was_shared = last_collection(thread).threads > 1;
        shared += was_shared;
        for (int i = 0; i < TREES; i++) unmoved += was_shared && before[i] == box_at(forest, i);
        check_forest(forest);
        CHECK_EQ(box_at(weak, 0), box_at(forest, 1));
        CHECK_EQ(box_at(weak, 1), NULL);
    }
    ClrPopRoots(thread, 2);
    return unmoved;
}

static ClrThread *enter(uint32_t flags, const char *setting) {
    require_cpus(2);
    return ENTER_BOX_HEAP(flags, "gcServer=1", "HeapVerify=1", setting);
}

static void collect_young(ClrThread *thread) { collect(thread, 1); }

TEST(a_young_collection_copies_every_kind) {
    CHECK_EQ(check_shared(enter(0, NULL), false, collect_young), 0);
}

TEST(a_young_collection_shares_the_cards_of_every_kind) {
    CHECK_EQ(check_shared(enter(0, NULL), true, collect_young), 0);
}

TEST(a_full_collection_traces_every_kind) { check_shared(enter(0, NULL), true, compact); }

TEST(a_heap_that_never_moves_marks_every_kind) {
    CHECK_GE(check_shared(enter(CLR_HEAP_NEVER_MOVE, NULL), false, collect_young), SHARED_ROUNDS * TREES);
}

TEST(survivors_stay_in_place_when_room_runs_out) {
    ClrThread *thread = enter(0, "GCHeapHardLimit=2M");
    /* With some kinds of forest, the top of each tree is copied while there still is room. */
    for (int tries = 0; check_shared(thread, false, collect_young) == 0; tries++) CHECK_LT(tries, 100);
}

/* Cycles beside the marker's thread and the host's own. */
#include <stdatomic.h>

#include "cycles.h"

enum { THREADS = 3, SHELVES = 64, PLACES = 8, CYCLES = 15 };

/* Each thread has shelves of its own, on which it keeps moving its items about. */
static Box *stores[THREADS];
static void (*put)(ClrThread *, Box *, int32_t, Box *);
static BoxKind kinds;
static int64_t cycles_wanted;
static atomic_int threads_moving;
static atomic_int traces;

static void check_no_thread_is_moving(void) {
    CHECK_EQ(threads_moving, 0);
    traces++;
}

static void stock(ClrThread *thread, Box **store) {
    *store = new_box(thread, PLAIN_BOX, SHELVES, 0, true);
    for (int shelf = 0; shelf < SHELVES; shelf++) {
        /* Far enough apart to be on pages of their own. */
        put_box(thread, *store, shelf,
                new_box(thread, (BoxKind)(shelf % kinds), 4800 / sizeof(Cell), shelf, shelf % 5 == 0));
        for (int place = 0; place < PLACES; place++) {
            Box *item = new_box(thread, PLAIN_BOX, 1, shelf * PLACES + place, false);
            put_box(thread, box_at(*store, shelf), place, item);
        }
    }
}

static void check_stock(Box *store) {
    bool seen[SHELVES * PLACES] = {false};
    for (int i = 0; i < SHELVES * PLACES; i++) {
        Box *item = box_at(box_at(store, i / PLACES), i % PLACES);
        CHECK(item && item->id >= 0 && item->id < SHELVES * PLACES && !seen[item->id]);
        seen[item->id] = true;
    }
}

static void swap_items(ClrThread *thread, Box *store, uint64_t *seed) {
    Box *from = box_at(store, (int32_t)random_below(seed, SHELVES));
    Box *to = box_at(store, (int32_t)random_below(seed, SHELVES));
    int32_t here = (int32_t)random_below(seed, PLACES), there = (int32_t)random_below(seed, PLACES);
    Box *item = box_at(from, here);
    put(thread, from, here, box_at(to, there));
    put(thread, to, there, item);
}

static void keep_moving(ClrThread *thread, int index) {
    uint64_t seed = (uint64_t)index;
    while (last_collection(thread).backgroundCount < cycles_wanted) {
        if (!is_marking(thread)) CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        threads_moving++;
        for (int i = 0; i < 100; i++) swap_items(thread, stores[index], &seed);
        threads_moving--;
        churn(thread, 4 * KIB);
        if (index == 0) CHECK_GE(ClrCollectIdle(thread, 2000), 0);
    }
    check_stock(stores[index]);
}

static void move_references(const void *settings) {
    ClrHeapOptions options = {.size = sizeof options,
                              .flags = CLR_HEAP_EXACT_ROOTS,
                              .settings = (const char *[]){"HeapVerify=1", "GCgen0size=256K", settings, NULL},
                              .values = {.matchMask = WORD_BYTES - 1, .matchBits = 1}};
    CHECK_OK(ClrConfigureDefaultHeap(&options));
    define_fixture_types();
    ClrThread *thread = ClrCurrentThread();
    CHECK_OK(ClrAddRoots(thread, stores, THREADS));
    for (int i = 0; i < THREADS; i++) stock(thread, &stores[i]);
    make_old(thread);
    on_box_traced = check_no_thread_is_moving;
    run_threads(thread, THREADS, keep_moving);
    CHECK_EQ(last_collection(thread).fallbackCount, 0);
}

static void check_moving(const char *setting) {
    put = put_box, kinds = STRONG_BOX_KINDS, cycles_wanted = CYCLES;
    move_references(setting);
    CHECK_GT(traces, 0);
}

TEST(references_move_between_old_objects_beside_the_marker) { check_moving("gcServer=1"); }
TEST(references_move_between_old_objects_beside_assisting_threads) { check_moving("GCHeapCount=1"); }

TEST(the_same_is_caught_with_a_barrier_that_lacks_its_marking_half) {
    put = put_box_unwatched, kinds = TAGGED_BOX + 1, cycles_wanted = INT64_MAX;
    CHECK_ABORTS(move_references, "gcServer=1", "write barrier");
}

enum { NODES = 300000 };

/* A list takes the marker long, so it is likely to be at work when the caller goes on. */
static ClrThread *start_marking_a_list(Node **list, Box **tree) {
    ClrThread *thread = ENTER_BOX_HEAP(0, "gcServer=1");
    *list = new_list(thread, NODES);
    ClrPushRoot(thread, list);
    *tree = new_box_tree(thread, 8);
    ClrPushRoot(thread, tree);
    collect(thread, 1);
    collect(thread, 1);
    start_cycle(thread);
    return thread;
}

static Node *list;
static Box *tree;

static void finish_and_run_another(const void *argument) {
    ClrThread *thread = (ClrThread *)argument;
    finish_cycle(thread);
    start_cycle(thread);
    CHECK_SOON(own_threads(NULL) == (reported_setting("ServerGC") ? reported_setting("HeapCount") : 0));
    finish_cycle(thread);
    CHECK_LIST(list, NODES);
    check_box_tree(tree, 8);
}

TEST(both_sides_of_a_fork_finish_the_cycle) {
    REQUIRE(FORK);
    ClrThread *thread = start_marking_a_list(&list, &tree);
    for (int round = 0; round < 3; round++) {
        CHECK_PASSES(finish_and_run_another, thread);
        finish_and_run_another(thread);
        start_cycle(thread);
    }
}

TEST(destroying_a_heap_ends_its_cycle_and_its_threads) {
    for (int round = 0; round < 5; round++) {
        ClrThread *thread = start_marking_a_list(&list, &tree);
        ClrRestoreRoots(thread, 0);
        destroy_heap_of(thread);
        CHECK_SOON(own_threads(NULL) == 0);
    }
}

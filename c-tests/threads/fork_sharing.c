/* The child of a fork shares the old objects that it only reads, and can still use the memory between them.
 */
#include "filling.h"
#include "scenes.h"

enum { NODES = 60000000 / NODE_BYTES, DATA_BYTES = NODES * NODE_BYTES, SESSIONS = 400000 / NODE_BYTES };

static ClrThread *thread;
static NodeArray *data;

static void drop_nodes(int kept_of_five) {
    for (int i = 0; i < NODES; i++)
        if (i % 5 >= kept_of_five) data->items[i] = NULL;
}

static void load_densely(const char *setting) {
    REQUIRE(FORK);
    thread = enter_heap_with((ClrHeapOptions){.flags = CLR_HEAP_EXACT_ROOTS,
                                              .settings = (const char *[]){"GCgen0size=1M", setting, NULL}});
    CHECK_OK(ClrAddRoots(thread, &data, 1));
    data = new_nodes(thread, NODES, false);
    for (int i = 0; i < NODES; i++) {
        Node *node = new_node(thread, i);
        ClrStoreWord(thread, &data->items[i], (uintptr_t)node);
    }
    make_old(thread);
}

/* Leaves holes of two fifths in every old region. */
static void load(const char *setting) {
    load_densely(setting);
    drop_nodes(3);
    collect(thread, 2);
    CHECK_GT(last_collection(thread).fragmentedBytes, DATA_BYTES / 3);
}

static void check_data(int kept_of_five) {
    for (int i = 0; i < NODES; i++)
        if (i % 5 < kept_of_five) CHECK_NODE(data->items[i], i);
}

static void serve(const void *unused) {
    (void)unused;
    static Node *sessions[SESSIONS];
    CHECK_OK(ClrAddRoots(thread, sessions, SESSIONS));
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < SESSIONS; i++) sessions[i] = new_node(thread, i);
        collect(thread, 1);
        collect(thread, 1);
    }
    /* Of this, the dead sessions take 8 MB. In the parent's holes they would have taken 20. */
    CHECK_LT(private_bytes(), 15 * MIB);
    collect(thread, 2);
    CHECK_LT(private_bytes(), 16 * MIB);
    check_data(3);
}

TEST(a_child_promotes_into_memory_of_its_own) {
    skip_under(ANY_TOOL, "the tool's own memory counts as private");
    load(NULL);
    CHECK_PASSES(serve, NULL);
}

static void collect_and_stay_shared(const void *unused) {
    (void)unused;
    collect(thread, 2);
    CHECK(!last_collection(thread).compacted);
    /* The marks are a bit for each word. */
    CHECK_LT(private_bytes(), DATA_BYTES / WORD_BYTES * 2 / 5);
    compact(thread);
    CHECK(last_collection(thread).compacted);
    check_data(3);
}

TEST(a_child_packs_the_parents_objects_only_on_demand) {
    skip_under(ANY_TOOL, "the tool's own memory counts as private");
    load_densely("GCConserveMemory=9");
    drop_nodes(3);
    CHECK_PASSES(collect_and_stay_shared, NULL);
    /* With that setting, the parent does. */
    collect(thread, 2);
    CHECK(last_collection(thread).compacted);
}

static void let_the_data_die(const void *unused) {
    (void)unused;
    drop_nodes(1);
    collect(thread, 2);
    CHECK_LT(last_collection(thread).fragmentedBytes, DATA_BYTES / 10);
    check_data(1);
    data = NULL;
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    CHECK_LT(last_collection(thread).totalCommittedBytes, 4 * MIB);
}

TEST(a_child_gives_back_what_dies_of_the_parents_data) {
    load(NULL);
    CHECK_PASSES(let_the_data_die, NULL);
}

static void fill_the_limit(const void *unused) {
    (void)unused;
    int64_t kept = DATA_BYTES / 5 * 3 + WORD_BYTES * NODES;
    CHECK_GT(kept + capacity_for(thread, NODE_BYTES, false), 96 * MIB * 9 / 10);
    check_data(3);
}

TEST(a_child_fills_a_hard_limit) {
    load("GCHeapHardLimit=96M");
    CHECK_PASSES(fill_the_limit, NULL);
}

static void fill_the_pinned_holes(const void *unused) {
    (void)unused;
    /* The limit allows no fresh region. */
    CHECK_GT(capacity_for(thread, 1024, true), 4 * MIB);
}

TEST(a_child_fills_holes_that_no_packing_can_close_once_memory_runs_out) {
    REQUIRE(FORK);
    thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, "GCHeapHardLimit=16M");
    CHECK_OK(ClrAddRoots(thread, &data, 1));
    data = new_nodes(thread, 16 * KIB, false);
    ClrObject *buffer;
    for (int i = 0;
         (buffer = AllocateNewArray(bytes_type, 1024 - ARRAY_BASE_BYTES, CLR_ALLOC_PINNED_OBJECT_HEAP)); i++)
        ClrStoreWord(thread, &data->items[i], (uintptr_t)buffer);
    for (int i = 0; i < 16 * KIB; i += 3) data->items[i] = NULL;
    collect(thread, 2);
    CHECK_PASSES(fill_the_pinned_holes, NULL);
}

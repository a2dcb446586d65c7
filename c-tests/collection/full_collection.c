/* Generation 2: deep and wide graphs, defragmentation, and the reuse of holes. */
#include <pthread.h>

#include "fixtures.h"

static void *build_and_collect_a_long_list(void *unused) {
    enum { COUNT = 20000000 };
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, COUNT);
    ClrPushRoot(thread, &list);
    CHECK_EQ(live_bytes(thread).small, (int64_t)COUNT * NODE_BYTES);
    CHECK_LIST(list, COUNT);
    list = NULL;
    CHECK_EQ(live_bytes(thread).small, 0);
    return unused;
}

TEST(a_list_of_20_million_nodes_is_collected_on_a_small_stack) {
    require_memory(2 * GIB);
    pthread_attr_t attributes;
    pthread_t id;
    pthread_attr_init(&attributes);
    CHECK_EQ(pthread_attr_setstacksize(&attributes, 256 * KIB), 0);
    CHECK_EQ(pthread_create(&id, &attributes, build_and_collect_a_long_list, NULL), 0);
    CHECK_EQ(pthread_join(id, NULL), 0);
}

/* Whichever field is followed first, one of the two combs leaves a tooth waiting for each step. */
TEST(combs_that_fill_any_mark_stack_survive) {
    enum { COUNT = 1000000 };
    ClrThread *thread = start_exact_heap("");
    Node *left = NULL, *right = NULL, *tooth = NULL;
    ClrPushRoot(thread, &left);
    ClrPushRoot(thread, &right);
    ClrPushRoot(thread, &tooth);
    for (int i = 0; i < COUNT; i++) {
        tooth = new_list(thread, 2);
        Node *node = new_node(thread, i);
        node->next = i % 2 ? left : tooth;
        node->other = i % 2 ? tooth : right;
        *(i % 2 ? &left : &right) = node;
    }
    CHECK_EQ(live_bytes(thread).small, 3 * COUNT * NODE_BYTES);
    compact(thread);
    for (int i = COUNT - 1; i > 0; i -= 2, left = left->next, right = right->other) {
        CHECK_NODE(left, i);
        CHECK_NODE(right, i - 1);
        CHECK_LIST(left->other, 2);
        CHECK_LIST(right->next, 2);
    }
}

TEST(a_wide_array_survives) {
    enum { COUNT = 1000000 };
    ClrThread *thread = start_exact_heap("");
    NodeArray *array = new_nodes(thread, COUNT, false);
    ClrPushRoot(thread, &array);
    for (int i = 0; i < COUNT; i++) CLR_STORE(thread, array->items[i], new_list(thread, 2));
    CHECK_EQ(live_bytes(thread).small, 2 * COUNT * NODE_BYTES);
    for (int i = 0; i < COUNT; i++) CHECK_LIST(array->items[i], 2);
}

enum {
    KEPT_ONE_IN = 16,
    NODES = 32000000 / NODE_BYTES / KEPT_ONE_IN * KEPT_ONE_IN,
    KEPT_BYTES = NODES / KEPT_ONE_IN * NODE_BYTES
};

/* Leaves a list whose nodes are spread thinly over 32 MB of generation 2. */
static void fragment(ClrThread *thread, Node **list) {
    *list = new_list(thread, NODES);
    make_old(thread);
    for (Node *node = *list; node; node = node->next) {
        Node *next = node;
        for (int i = 0; i < KEPT_ONE_IN; i++) next = next->next;
        node->id /= KEPT_ONE_IN;
        CLR_STORE(thread, node->next, next);
    }
}

static int64_t old_size(ClrThread *thread) { return last_collection(thread).generations[2].sizeAfterBytes; }

TEST(compaction_packs_the_survivors_and_updates_every_kind_of_reference) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    static Node *global;
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    fragment(thread, &list);
    CHECK_GE(old_size(thread), NODES * NODE_BYTES);

    enum { LARGE = 160000 / WORD_BYTES };
    NodeArray *large = new_nodes(thread, LARGE, false), *pinned = NULL;
    ClrPushRoot(thread, &large);
    pinned = new_nodes(thread, 1, true);
    ClrPushRoot(thread, &pinned);
    Node *young = new_node(thread, -1);
    ClrPushRoot(thread, &young);
    Node *target = list;
    while (target->id < 25000) target = target->next;
    global = target;
    CHECK_OK(ClrAddRoots(thread, &global, 1));
    ClrHandle *handle = ClrCreateHandle(thread, (ClrObject *)target, CLR_HANDLE_STRONG);
    CLR_STORE(thread, large->items[LARGE - 1], target);
    CLR_STORE(thread, pinned->items[0], target);
    CLR_STORE(thread, young->next, target);

    compact(thread);
    CHECK_LT(old_size(thread), KEPT_BYTES * 5 / 4);
    CHECK_LIST(list, NODES / KEPT_ONE_IN);
    CHECK_MOVED(global, target, 25000);
    CHECK_EQ(ClrGetHandleTarget(thread, handle), global);
    CHECK_EQ(large->items[LARGE - 1], global);
    CHECK_EQ(pinned->items[0], global);
    CHECK_EQ(young->next, global);
}

TEST(plain_full_collections_defragment_a_sparse_heap) {
    ClrThread *thread = start_exact_heap("");
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    fragment(thread, &list);
    for (int i = 0; i < 3; i++) collect(thread, 2);
    CHECK_LT(old_size(thread), 4 * KEPT_BYTES);
    CHECK_LIST(list, NODES / KEPT_ONE_IN);
}

TEST(a_fragmented_heap_makes_room_for_a_large_object) {
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=50331648");
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    fragment(thread, &list);
    new_bytes(thread, 32 * MIB, 0xAB, false);
    CHECK_LIST(list, NODES / KEPT_ONE_IN);
}

TEST(promotion_fills_holes) {
    enum { COUNT = 200000 };
    ClrThread *thread = start_exact_heap("");
    NodeArray *set = new_nodes(thread, COUNT, false);
    ClrPushRoot(thread, &set);
    for (int round = 0; round < 8; round++) {
        for (int i = 0; i < COUNT; i++)
            if (!set->items[i]) CLR_STORE(thread, set->items[i], new_node(thread, i));
        collect(thread, 1);
        collect(thread, 1);
        CHECK_LT(old_size(thread), COUNT * NODE_BYTES * 5 / 4);
        for (int i = 0; i < COUNT; i++) {
            CHECK_NODE(set->items[i], i);
            if (i / 32 % 4 == round % 4) set->items[i] = NULL;
        }
        collect(thread, 2);
    }
}

TEST(memory_goes_back_to_the_system) {
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, 128 * MIB / NODE_BYTES);
    ClrPushRoot(thread, &list);
    CLR_STORE(thread, list->other, (Node *)new_bytes(thread, 128 * MIB, 1, false));
    CHECK_GT(resident_bytes(), 256 * MIB);
    list = NULL;
    compact(thread);
    CHECK_LT(resident_bytes(), 96 * MIB);
    CHECK_LT(last_collection(thread).totalCommittedBytes, 96 * MIB);
}

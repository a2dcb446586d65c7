/* A nursery that is nearly all alive becomes old where it is. */
#include "cycles.h"

enum { LENGTH = 24 * MIB / NODE_BYTES, ANCHORS = 1024 };

/* Builds a list, of which each node also refers to one of some old objects that nothing else keeps in the
 * end. Gives the number of collections that left the newest node in place and made it old. */
static int build_dense_list(const char *settings, bool during_cycles) {
    ClrThread *thread = start_exact_heap(settings);
    NodeArray *anchors = new_nodes(thread, ANCHORS, false);
    Node *list = NULL;
    ClrPushRoot(thread, &anchors);
    ClrPushRoot(thread, &list);
    for (int i = 0; i < ANCHORS; i++) CLR_STORE(thread, anchors->items[i], new_node(thread, -i));
    make_old(thread);
    int kept = 0;
    for (int id = 0; id < LENGTH; id++) {
        Node *before = list;
        int64_t collections = ClrCollectionCount(thread, 0);
        Node *node = new_node(thread, id);
        kept += ClrCollectionCount(thread, 0) != collections && list == before &&
                generation_of(thread, list) == 2;
        node->next = list;
        node->other = anchors->items[id % ANCHORS];
        list = node;
        if (during_cycles && id % (LENGTH / 4) == 0) CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    }
    anchors = NULL;
    use_idle_time(thread);
    churn(thread, 8 * MIB);
    for (int id = LENGTH - 1; id >= 0; id--, list = list->next) {
        CHECK_NODE(list, id);
        CHECK_NODE(list->other, -(id % ANCHORS));
    }
    return kept;
}

TEST(its_regions_are_promoted_without_a_copy) {
    CHECK_GT(build_dense_list("GCgen0size=1M HeapVerify=1 GCCountedTime=1", false), 10);
}

TEST(also_in_parallel_and_during_a_cycle) {
    CHECK_GT(build_dense_list("GCgen0size=1M HeapVerify=1 GCHeapCount=2 GCCountedTime=1", true), 5);
}

TEST(a_nursery_that_is_half_garbage_is_copied) {
    ClrThread *thread = start_exact_heap("GCgen0size=1M GCCountedTime=1");
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    for (int id = 0; id < LENGTH / 4; id++) {
        new_node(thread, 0);
        Node *node = new_node(thread, id);
        node->next = list;
        list = node;
    }
    CHECK_LT(last_collection(thread).generations[2].fragmentationAfterBytes, MIB);
}

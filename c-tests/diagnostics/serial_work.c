/* How much of a collection's work only one thread could have done, by the log's counters. They count bytes,
 * and so depend neither on the machine nor on its load. */
#include "boxes.h"
#include "files.h"

enum { SURVIVORS = 32 * MIB };

static ClrThread *start(void) {
    enter_scratch_folder();
    return start_exact_heap("");
}

/* Collects, and returns the serial part of the work in hundredths of a percent. */
static int64_t serial_part(ClrThread *thread, int32_t generation) {
    CHECK_OK(ClrSetDiagnostic(thread, "GCLog", "gc.log"));
    collect(thread, generation);
    CHECK_OK(ClrSetDiagnostic(thread, "GCLog", NULL));
    const char *line = read_file("gc.log"), *serial = strstr(line, "serial ");
    CHECK(serial && occurrences(line, "\n") == 1);
    set_context("%s", strstr(line, "; "));
    int64_t work = 0;
    for (const char *at = line; (at = strstr(at, " us ")) < serial; at++) work += atoll(at + strlen(" us "));
    int64_t serial_work = atoll(strstr(serial, " us ") + strlen(" us "));
    printf("generation %d: %lld of %lld KiB are serial\n", generation, (long long)serial_work,
           (long long)work);
    CHECK_EQ(unlink("gc.log"), 0);
    CHECK_GT(work * KIB, SURVIVORS / 4);
    return 10000 * serial_work / work;
}

/* The survivors have been made while collections were deferred. */
static int64_t serial_part_of_young(ClrThread *thread) {
    CHECK_OK(ClrAllowCollections(thread));
    int64_t part = serial_part(thread, 0);
    CHECK_GE(last_collection(thread).promotedBytes, SURVIVORS);
    return part;
}

static void check_mostly_shared(ClrThread *thread) {
    CHECK_LT(serial_part_of_young(thread), 1000);
    /* This one gives the outsized nursery back to the OS, which is serial and no part of the workload. */
    collect(thread, 2);
    CHECK_LT(serial_part(thread, 2), 300);
}

/* An entry has a string and a payload. */
static void replace_entry(ClrThread *thread, NodeArray *cache, uint32_t index, uint64_t *random) {
    Node *entry = new_node(thread, index);
    entry->next = (Node *)ClrNewString(thread, 12 + (int32_t)random_below(random, 32));
    entry->other = (Node *)new_bytes(thread, 16 + (int32_t)random_below(random, 64), 1, false);
    ClrStoreWord(thread, &cache->items[index], (uintptr_t)entry);
}

TEST(little_is_serial_in_a_cache) {
    enum { ENTRIES = 1 << 19, REPLACED = HAS_LONG_WORDS ? 220000 : 300000 };
    ClrThread *thread = start();
    uint64_t random = 1;
    NodeArray *cache = new_nodes(thread, ENTRIES, false);
    ClrPushRoot(thread, &cache);
    CHECK_OK(ClrDeferCollections(thread));
    for (uint32_t i = 0; i < ENTRIES; i++) replace_entry(thread, cache, i, &random);
    CHECK_OK(ClrAllowCollections(thread));
    make_old(thread);
    CHECK_OK(ClrDeferCollections(thread));
    for (int i = 0; i < REPLACED; i++) {
        replace_entry(thread, cache, random_below(&random, ENTRIES), &random);
        churn(thread, 256);
    }
    check_mostly_shared(thread);
}

static Node *new_tree(ClrThread *thread, int depth) {
    if (depth == 0) return NULL;
    Node *left = new_tree(thread, depth - 1), *right = new_tree(thread, depth - 1),
         *tree = new_node(thread, depth);
    tree->next = left;
    tree->other = right;
    return tree;
}

TEST(little_is_serial_among_trees) {
    ClrThread *thread = start();
    Node *old = NULL, *young = NULL;
    ClrPushRoot(thread, &old);
    ClrPushRoot(thread, &young);
    CHECK_OK(ClrDeferCollections(thread));
    old = new_tree(thread, 19);
    CHECK_OK(ClrAllowCollections(thread));
    make_old(thread);
    CHECK_OK(ClrDeferCollections(thread));
    /* Every other tree is dropped. */
    for (int64_t bytes = 0; bytes < SURVIVORS; bytes += NODE_BYTES << 14) {
        Node *link = new_node(thread, 0);
        link->next = young;
        link->other = new_tree(thread, 14);
        young = link;
        new_tree(thread, 14);
    }
    check_mostly_shared(thread);
    young = NULL;
    collect(thread, 2);
    CHECK_LT(serial_part(thread, 2), 300);
}

static Box *new_traced_tree(ClrThread *thread, int depth) {
    if (depth == 0) return NULL;
    Box *tree = new_box(thread, TRACED_BOX, 2, depth, false);
    for (int side = 0; side < 2; side++) put_box_bare(tree, side, new_traced_tree(thread, depth - 1));
    return tree;
}

TEST(most_is_serial_where_every_object_has_a_trace_callback) {
    ClrThread *thread = start();
    CHECK_OK(ClrDeferCollections(thread));
    Box *tree = new_traced_tree(thread, HAS_LONG_WORDS ? 19 : 20);
    ClrPushRoot(thread, &tree);
    CHECK_GT(serial_part_of_young(thread), 5000);
    make_old(thread);
    CHECK_GT(serial_part(thread, 2), 5000);
}

TEST(most_is_serial_along_one_list) {
    ClrThread *thread = start();
    Node *list = NULL;
    ClrPushRoot(thread, &list);
    CHECK_OK(ClrDeferCollections(thread));
    for (int64_t bytes = 0; bytes < SURVIVORS; bytes += NODE_BYTES) {
        Node *link = new_node(thread, 0);
        link->next = list;
        list = link;
    }
    CHECK_GT(serial_part_of_young(thread), 9000);
    make_old(thread);
    CHECK_GT(serial_part(thread, 2), 5000);
}

TEST(defragmenting_a_full_heap_of_traced_objects_takes_linear_work) {
    enum { LIMIT = 32 * MIB };
    enter_scratch_folder();
    ClrThread *thread = start_exact_heap("GCHeapHardLimit=32M");
    Box *list = new_box(thread, TRACED_BOX, 1, 0, false);
    ClrPushRoot(thread, &list);
    const ClrType *type = ClrTypeOf((ClrObject *)list);
    for (Box *link; (link = (Box *)ClrNewArray(thread, type, 1)); list = link) put_box(thread, link, 0, list);
    int index = 0;
    for (Box *link = list; link && box_at(link, 0); link = box_at(link, 0))
        if (index++ % 8 == 0) put_box(thread, link, 0, box_at(box_at(link, 0), 0));
    CHECK_OK(ClrSetDiagnostic(thread, "GCLog", "gc.log"));
    compact(thread);
    const char *stage = strstr(read_file("gc.log"), "defragment ");
    CHECK(stage && last_collection(thread).compacted);
    CHECK_LT(atoll(strstr(stage, " us ") + strlen(" us ")) * KIB, 4 * LIMIT);
}

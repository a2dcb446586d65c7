/* The walk, the census, the path from a root, and what a snapshot costs. */
#include "files.h"

static char told[1024];
#define TELL(...) snprintf(told + strlen(told), sizeof told - strlen(told), __VA_ARGS__)

/* The expected text is given as to printf. */
#define CHECK_TOLD(actual, ...)                                                                              \
    do {                                                                                                     \
        char expected[sizeof told];                                                                          \
        snprintf(expected, sizeof expected, __VA_ARGS__);                                                    \
        CHECK_TEXT(actual, expected);                                                                        \
    } while (0)

enum { NEXT = offsetof(Node, next), OTHER = offsetof(Node, other) };

static void tell_count(void *context, const ClrType *type, const char *name, int64_t objects, int64_t bytes) {
    (void)context;
    CHECK_EQ(type == node_type, strcmp(name, "Node") == 0);
    TELL("%s %ld %ld;", name, (long)objects, (long)bytes);
}

static const char *census(ClrThread *thread) {
    told[0] = 0;
    CHECK_OK(ClrTakeCensus(thread, tell_count, NULL));
    return told;
}

static void tell_step(void *context, const char *root, ClrObject *object, const char *name, int64_t offset) {
    *(ClrObject **)context = object;
    TELL("%s %s@%ld", told[0] ? "" : root, name, (long)offset);
}

static const char *path_to(ClrThread *thread, void *object) {
    ClrObject *end = object;
    told[0] = 0;
    CHECK_OK(ClrFindRootPath(thread, object, tell_step, &end));
    CHECK_EQ(end, object);
    return told;
}

static bool add_id(void *context, ClrObject *object, int64_t bytes) {
    CHECK_EQ(bytes, NODE_BYTES);
    *(int64_t *)context += ((Node *)object)->id;
    return true;
}

static bool stop_at_once(void *context, ClrObject *object, int64_t bytes) {
    (void)object, (void)bytes;
    TELL("visited");
    CHECK_STATUS(ClrCollect(context, 0, 0), CLR_INVALID_OPERATION, "callback");
    return false;
}

TEST(the_walk_sees_what_is_reachable_in_any_generation) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *list = new_list(thread, 1000);
    ClrPushRoot(thread, &list);
    for (int generation = 0; generation <= 2; generation++) {
        new_list(thread, 100);
        int64_t sum = 0, collections = ClrCollectionCount(thread, 0);
        CHECK_OK(ClrWalkHeap(thread, add_id, &sum));
        CHECK_EQ(sum, 999 * 1000 / 2);
        CHECK_EQ(ClrCollectionCount(thread, 0), collections);
        collect(thread, generation);
    }
    CHECK_OK(ClrWalkHeap(thread, stop_at_once, thread));
    CHECK_TEXT(told, "visited");
    CHECK_STATUS(ClrWalkHeap(thread, NULL, NULL), CLR_ARGUMENT_NULL, "callback");
    CHECK_OK(ClrDeferCollections(thread));
    CHECK_STATUS(ClrWalkHeap(thread, add_id, NULL), CLR_INVALID_OPERATION, "deferred");
}

static bool tell_text(void *context, ClrObject *string, int64_t bytes) {
    (void)context, (void)bytes;
    return ClrStringToUtf8(string, told, sizeof told) >= 0;
}

TEST(the_walk_can_read_strings) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *text = new_text(thread, "kept");
    ClrPushRoot(thread, &text);
    CHECK_OK(ClrWalkHeap(thread, tell_text, NULL));
    CHECK_TEXT(told, "kept");
}

TEST(the_census_is_exact_for_a_wide_array_and_during_a_cycle) {
    ClrThread *thread = start_exact_heap("");
    CHECK_TEXT(census(thread), "");
    NodeArray *array = new_nodes(thread, 200000, false);
    ClrPushRoot(thread, &array);
    for (int i = 0; i < 200000; i++) CLR_STORE(thread, array->items[i], new_list(thread, 2));
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    do
        CHECK_TOLD(census(thread), "Node 400000 %d;Node[] 1 %d;", 400000 * NODE_BYTES,
                   (int)ARRAY_BYTES(200000, WORD_BYTES));
    while (ClrCollectIdle(thread, 2000000) == 1);
}

static Node *global;

static void register_global(ClrThread *thread) {
    CHECK_OK(ClrAddRootRange(
        thread, &(ClrRootRange){.size = sizeof(ClrRootRange), .variables = &global, .slots = {.count = 1}}));
}

TEST(a_path_is_the_shortest_and_the_stack_comes_last) {
    ClrThread *thread = start_conservative_heap("");
    register_global(thread);
    global = new_list(thread, 4);
    Node *volatile goal = global->next->next->next;
    CHECK_TOLD(path_to(thread, goal), "registered root Node@-1 Node@%d Node@%d Node@%d", NEXT, NEXT, NEXT);
    CLR_STORE(thread, global->other, goal);
    CHECK_TOLD(path_to(thread, goal), "registered root Node@-1 Node@%d", OTHER);
    global = NULL;
    CHECK_TEXT(path_to(thread, goal), "stack Node@-1");
    CHECK(goal);
}

TEST(only_strong_references_and_live_keys_keep_objects) {
    ClrThread *thread = start_exact_heap("GCgen0size=1M");
    ClrSlots slots[] = {
        {.offset = offsetof(Node, next), .count = 1, .kind = CLR_SLOT_EPHEMERON, .valueOffset = OTHER - NEXT},
    };
    const ClrType *pair_type = ClrDefineType(&(ClrTypeDescriptor){.size = sizeof(ClrTypeDescriptor),
                                                                  .name = "Pair",
                                                                  .instanceSize = sizeof(Node),
                                                                  .fields = slots,
                                                                  .fieldCount = 1});
    CHECK(pair_type);
    register_global(thread);
    Node *key = new_node(thread, 1), *value = new_node(thread, 2);
    global = CLR_NEW(thread, pair_type, Node);
    global->next = key;
    global->other = value;
    CHECK_TOLD(census(thread), "Pair 1 %d;", NODE_BYTES);
    CHECK_TEXT(path_to(thread, value), "");
    ClrPushRoot(thread, &key);
    CHECK_TOLD(census(thread), "Node 2 %d;Pair 1 %d;", 2 * NODE_BYTES, NODE_BYTES);
    CHECK_TEXT(path_to(thread, value), "stack Node@-1 Node@-1");
}

static void walk_or_churn(ClrThread *thread, int index) {
    for (int round = 0; round < 50; round++) {
        int64_t sum = 0;
        if (index % 2)
            new_list(thread, 20000);
        else
            CHECK_OK(ClrWalkHeap(thread, add_id, &sum));
        CHECK(index % 2 || sum >= 99 * 100 / 2);
    }
}

TEST(other_threads_may_be_allocating_and_collecting) {
    ClrThread *thread = start_exact_heap("");
    register_global(thread);
    global = new_list(thread, 100);
    run_threads(thread, 4, walk_or_churn);
    CHECK_LIST(global, 100);
}

TEST(a_snapshot_needs_little_memory) {
    enum { BYTES = 128 * MIB };
    /* With a second thread, the memory that it fetches ahead for the growing list would count too. */
    ClrThread *thread = start_exact_heap("GCgen0size=1M GCHeapCount=1");
    register_global(thread);
    global = new_list(thread, BYTES / NODE_BYTES);
    int64_t before = peak_resident_bytes();
    CHECK_OK(ClrWriteSnapshot(thread, NULL_DEVICE));
    /* Its tables have two bits for each word, and it may take twice that. */
    CHECK_LT(peak_resident_bytes() - before, BYTES / WORD_BYTES / 2);
}

TEST(a_name_stays_on_its_line_in_the_census) {
    enter_scratch_folder();
    ClrThread *thread = start_exact_heap("GCCensus=census-%n");
    ClrObject *array = ClrAllocateArray(thread, ClrDefineArrayType("a \"b\"\n\x1b\xff", 1, NULL, 0),
                                        32 - ARRAY_BASE_BYTES, false);
    ClrPushRoot(thread, &array);
    collect(thread, 1);
    collect(thread, 2);
    CHECK_NE(access("census-1", F_OK), 0);
    CHECK_CONTAINS(read_file("census-2"), "32           1  \"a \\\"b\\\"\\n\\u{1b}\xef\xbf\xbd\"\n");
}

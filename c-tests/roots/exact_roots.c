/* Root frames and registered variables. */
#include <setjmp.h>
#include <stdlib.h>

#include "fixtures.h"

TEST(a_local_is_no_root_until_it_is_pushed) {
    ClrThread *thread = start_exact_heap("");
    Node *volatile unrooted = new_node(thread, 1);
    CHECK_EQ(live_bytes(thread).small, 0);
    CHECK(unrooted);
}

TEST(a_root_follows_its_object_until_it_is_popped) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = NULL;
    ClrPushRoot(thread, &node);
    collect(thread, 0);
    CHECK_EQ(node, NULL);
    Node *before = node = new_node(thread, 1);
    collect(thread, 0);
    CHECK_MOVED(node, before, 1);
    ClrPopRoots(thread, 1);
    before = node;
    CHECK_EQ(live_bytes(thread).small, 0);
    CHECK_EQ(node, before);
}

TEST(a_variable_may_be_a_root_several_times_over) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_list(thread, 10000), *before = node;
    ClrPushRoot(thread, &node);
    ClrPushRoot(thread, &node);
    CHECK_OK(ClrAddRoots(thread, &node, 1));
    collect(thread, 1);
    CHECK_MOVED(node, before, 0);
    make_old(thread);
    while (node->next) node = node->next;
    before = node;
    compact(thread);
    CHECK_MOVED(node, before, 9999);
    CHECK_EQ(live_bytes(thread).small, NODE_BYTES);
}

static void descend(ClrThread *thread, int depth) {
    Node *node = new_node(thread, depth), *before = node;
    ClrPushRoot(thread, &node);
    if (depth > 0)
        descend(thread, depth - 1);
    else
        collect(thread, 1);
    CHECK_MOVED(node, before, depth);
    ClrPopRoots(thread, 1);
}

TEST(deep_frames_keep_every_root) {
    ClrThread *thread = start_exact_heap("GCgen0size=4194304");
    descend(thread, 30000);
    CHECK_EQ(ClrMarkRoots(thread), 0);
}

TEST(the_root_stack_grows_to_a_million) {
    enum { COUNT = 1000000 };
    ClrThread *thread = start_exact_heap("");
    Node **variables = calloc(COUNT, sizeof *variables);
    for (int i = 0; i < COUNT; i++) {
        variables[i] = new_node(thread, i);
        ClrPushRoot(thread, &variables[i]);
    }
    CHECK_EQ(live_bytes(thread).small, COUNT * NODE_BYTES);
    ClrRestoreRoots(thread, COUNT / 4);
    compact(thread);
    CHECK_EQ(live_bytes(thread).small, COUNT / 4 * NODE_BYTES);
    for (int i = 0; i < COUNT / 4; i++) CHECK_NODE(variables[i], i);
    free(variables);
}

static jmp_buf handler;

static NOINLINE void throw_from_depth(ClrThread *thread, int depth) {
    Node *node = new_node(thread, depth);
    ClrPushRoot(thread, &node);
    if (depth > 0) throw_from_depth(thread, depth - 1);
    if (node->id == 0) longjmp(handler, 1);
    ClrPopRoots(thread, 1);
}

static NOINLINE void catch_and_restore(ClrThread *thread) {
    size_t mark = ClrMarkRoots(thread);
    if (setjmp(handler) == 0) throw_from_depth(thread, 2000);
    CHECK_EQ(ClrMarkRoots(thread), mark + 2001);
    ClrRestoreRoots(thread, mark);
}

TEST(restoring_a_mark_drops_the_frames_that_longjmp_left) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *outer = new_node(thread, 1);
    ClrPushRoot(thread, &outer);
    catch_and_restore(thread);
    Node *before = outer;
    collect(thread, 1);
    CHECK_MOVED(outer, before, 1);
    CHECK_EQ(live_bytes(thread).small, NODE_BYTES);
}

TEST(popping_more_than_was_pushed_stops_collections_until_it_is_put_right) {
    ClrThread *thread = start_exact_heap("");
    ClrPopRoots(thread, 1);
    CHECK_STATUS(ClrCollect(thread, 0, CLR_COLLECT_BLOCKING), CLR_INVALID_OPERATION, "root");
    ClrRestoreRoots(thread, 0);
    collect(thread, 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
}

TEST(root_frames_also_work_beside_the_conservative_scan) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    static Node *off_the_stack;
    ClrPushRoot(thread, &off_the_stack);
    off_the_stack = new_list(thread, 1000);
    churn(thread, 4 * MIB);
    compact(thread);
    CHECK_LIST(off_the_stack, 1000);
}

TEST(registered_variables_need_no_barrier) {
    static Node *globals[3];
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    CHECK_OK(ClrAddRoots(thread, globals, 2));
    make_old(thread);
    Node *before = globals[0] = globals[1] = globals[2] = new_node(thread, 1);
    collect(thread, 0);
    CHECK_MOVED(globals[0], before, 1);
    CHECK_EQ(globals[1], globals[0]);
    CHECK_EQ(globals[2], before);
}

TEST(removing_one_range_leaves_the_others) {
    enum { RANGES = 100, EACH = 10 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node **ranges[RANGES];
    for (int r = 0; r < RANGES; r++) {
        ranges[r] = calloc(EACH, sizeof(Node *));
        CHECK_OK(ClrAddRoots(thread, ranges[r], EACH));
        for (int i = 0; i < EACH; i++) ranges[r][i] = new_node(thread, r * EACH + i);
    }
    for (int r = 0; r < RANGES; r += 2) {
        CHECK_OK(ClrRemoveRoots(thread, ranges[r]));
        free(ranges[r]);
    }
    CHECK_EQ(live_bytes(thread).small, RANGES / 2 * EACH * NODE_BYTES);
    for (int r = 1; r < RANGES; r += 2)
        for (int i = 0; i < EACH; i++) CHECK_NODE(ranges[r][i], r * EACH + i);
}

static Node *shared;

static void register_shared(ClrThread *thread, int index) {
    CHECK_OK(ClrAddRoots(thread, &shared, 1));
    shared = new_node(thread, index);
}

TEST(registered_variables_outlive_the_thread_that_added_them) {
    ClrThread *thread = start_exact_heap("");
    run_threads(thread, 1, register_shared);
    Node *before = shared;
    collect(thread, 0);
    CHECK_MOVED(shared, before, 0);
    CHECK_OK(ClrRemoveRoots(thread, &shared));
}

TEST(bad_ranges_are_refused) {
    ClrThread *thread = start_exact_heap("");
    static Node *variables[2];
    CHECK_STATUS(ClrAddRoots(thread, NULL, 1), CLR_ARGUMENT_NULL, "variables");
    CHECK_STATUS(ClrAddRoots(thread, (char *)variables + 1, 1), CLR_ARGUMENT, "variables");
    CHECK_STATUS(ClrRemoveRoots(thread, variables), CLR_ARGUMENT, "variables");
    CHECK_OK(ClrAddRoots(thread, variables, 2));
    CHECK_OK(ClrRemoveRoots(thread, variables));
    CHECK_STATUS(ClrRemoveRoots(thread, variables), CLR_ARGUMENT, "variables");
}

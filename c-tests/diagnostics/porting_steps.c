/* A host that has no barriers or cannot have objects move, and the verifier's advice for its next step. */
#include <inttypes.h>
#include <stdio.h>

#include "scenes.h"

enum { FIRST_STEP = CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE };

static Node *registered;
static Node *volatile forgotten;

static void append_without_barriers(ClrThread *thread, int count, int64_t garbage) {
    Node *first = new_node(thread, 0), *last = first;
    ClrPushRoot(thread, &first);
    ClrPushRoot(thread, &last);
    for (int id = 1; id < count; id++) {
        Node *node = new_node(thread, id);
        last = last->next = node;
        churn(thread, garbage);
    }
    CHECK_LIST(first, count);
    ClrPopRoots(thread, 2);
}

TEST(without_barriers_every_collection_is_full_and_blocking) {
    uint32_t others[] = {0, CLR_HEAP_EXACT_ROOTS, CLR_HEAP_NEVER_MOVE};
    for (int i = 0; i < COUNT_OF(others); i++) {
        ClrThread *thread = enter_new_heap(CLR_HEAP_NO_BARRIERS | others[i], NULL);
        append_without_barriers(thread, 2000, 16 * KIB);
        collect(thread, 0);
        CHECK_GT(ClrCollectionCount(thread, 0), 2);
        CHECK_EQ(ClrCollectionCount(thread, 2), ClrCollectionCount(thread, 0));
        ClrMemoryInfo background = {.size = sizeof background};
        CHECK_OK(ClrGetMemoryInfo(thread, CLR_COLLECTION_BACKGROUND, &background));
        CHECK_EQ(background.index, 0);
    }
}

TEST(a_host_without_barriers_passes_under_stress) {
    warnings();
    append_without_barriers(enter_verified_heap(FIRST_STEP, PLAIN_VALUES, true), 100, 256);
    append_without_barriers(
        enter_verified_heap(CLR_HEAP_NO_BARRIERS | CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, true), 100, 256);
}

TEST(nothing_moves_in_a_heap_that_never_moves) {
    enum { COUNT = 2000 };
    ClrThread *thread = enter_verified_heap(CLR_HEAP_NEVER_MOVE | CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
    Node *nodes[COUNT] = {0}, *addresses[COUNT];
    CHECK_OK(ClrAddRoots(thread, nodes, COUNT));
    for (int i = 0; i < COUNT; i++) {
        addresses[i] = nodes[i] = new_node(thread, i);
        churn(thread, 2 * KIB);
    }
    CHECK_GT(ClrCollectionCount(thread, 0), ClrCollectionCount(thread, 2));
    make_old(thread);
    compact(thread);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    for (int i = 0; i < COUNT; i++) {
        CHECK_EQ(nodes[i], addresses[i]);
        CHECK_NODE(nodes[i], i);
    }
}

TEST(a_heap_that_never_moves_reuses_the_gaps_between_survivors) {
    uint32_t steps[] = {FIRST_STEP, CLR_HEAP_NEVER_MOVE};
    for (int i = 0; i < COUNT_OF(steps); i++) {
        ClrThread *thread = enter_new_heap(steps[i], "GCHeapHardLimit=16M");
        registered = NULL;
        CHECK_OK(ClrAddRoots(thread, &registered, 1));
        for (int id = 9999; id >= 0; id--) {
            Node *node = new_node(thread, id);
            node->next = registered;
            registered = node;
            churn(thread, 16 * KIB);
        }
        CHECK_LIST(registered, 10000);
        destroy_heap_of(thread);
    }
}

static void check_advised(size_t offset) {
    char field[64];
    snprintf(field, sizeof field, "offset %zu of the \"Node\"", offset);
    CHECK_CONTAINS(warnings(), field);
}

TEST(the_verifier_names_each_field_that_would_need_the_barrier_once) {
    warnings();
    ClrThread *thread = enter_verified_heap(FIRST_STEP | CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
    Node *old = new_node(thread, 0);
    ClrPushRoot(thread, &old);
    make_old(thread);
    CLR_STORE(thread, old->next, new_node(thread, 1));
    make_old(thread);
    CHECK_TEXT(warnings(), "");
    for (int round = 0; round < 3; round++) {
        old->other = new_node(thread, 2);
        collect(thread, 0);
        CHECK_NODE(old->other, 2);
    }
    CHECK_EQ(count_warnings("write barrier"), 1);
    check_advised(offsetof(Node, other));
    old->next = new_node(thread, 3);
    collect(thread, 0);
    check_advised(offsetof(Node, next));
}

TEST(with_exact_roots_the_verifier_names_a_global_that_was_never_registered_once) {
    warnings();
    ClrThread *thread = enter_verified_heap(FIRST_STEP | CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
    CHECK_OK(ClrAddRoots(thread, &registered, 1));
    registered = new_node(thread, 1);
    collect(thread, 2);
    CHECK_TEXT(warnings(), "");
    forgotten = registered;
    make_old(thread);
    char address[32];
    snprintf(address, sizeof address, "%#" PRIxPTR, (uintptr_t)&forgotten);
    CHECK_EQ(count_warnings("is not a root"), 1);
    CHECK_CONTAINS(warnings(), address);
    CHECK_CONTAINS(warnings(), "\"Node\"");
}

/* Strong and pinned handles. */
#include <stdlib.h>

#include "fixtures.h"

static ClrHandle *hold(ClrThread *thread, void *target, uint32_t kind) {
    ClrHandle *handle = ClrCreateHandle(thread, target, kind);
    CHECK(handle);
    return handle;
}

TEST(a_strong_handle_follows_its_target_until_it_is_freed) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrHandle *handle = hold(thread, new_list(thread, 10), CLR_HANDLE_STRONG);
    for (int generation = 0; generation <= 1; generation++) {
        ClrObject *before = ClrGetHandleTarget(thread, handle);
        collect(thread, generation);
        CHECK_MOVED(ClrGetHandleTarget(thread, handle), before, 0);
    }
    CHECK_EQ(live_bytes(thread).small, 10 * NODE_BYTES);
    CHECK_OK(ClrFreeHandle(thread, handle));
    CHECK_EQ(live_bytes(thread).small, 0);
}

TEST(an_old_handle_may_take_a_young_target) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrHandle *handle = hold(thread, new_node(thread, 1), CLR_HANDLE_STRONG);
    make_old(thread);
    Node *young = new_node(thread, 2);
    CHECK_OK(ClrSetHandleTarget(thread, handle, (ClrObject *)young));
    collect(thread, 0);
    CHECK_MOVED(ClrGetHandleTarget(thread, handle), young, 2);
    CHECK_EQ(live_bytes(thread).small, NODE_BYTES);
}

TEST(a_target_may_be_null_or_outside_the_heap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (uint32_t kind = CLR_HANDLE_STRONG; kind <= CLR_HANDLE_PINNED; kind++) {
        ClrHandle *null = hold(thread, NULL, kind), *outside = hold(thread, ClrEmptyString(), kind);
        collect(thread, 0);
        compact(thread);
        CHECK_EQ(ClrGetHandleTarget(thread, null), NULL);
        CHECK_EQ(ClrGetHandleTarget(thread, outside), ClrEmptyString());
    }
    CHECK_EQ(ClrLastError(), CLR_OK);
}

TEST(a_pinned_handle_holds_only_its_target_in_place) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *pinned = new_list(thread, 2), *neighbour = pinned->next, *alias = pinned;
    ClrPushRoot(thread, &alias);
    ClrHandle *handle = hold(thread, pinned, CLR_HANDLE_PINNED);
    collect(thread, 0);
    CHECK_MOVED(pinned->next, neighbour, 1);
    for (int round = 0; round < 9; round++) {
        churn(thread, 512 * KIB);
        collect(thread, round % 3);
        compact(thread);
        CHECK_EQ(ClrGetHandleTarget(thread, handle), pinned);
        CHECK_EQ(alias, pinned);
        CHECK_LIST(pinned, 2);
    }
    CHECK_OK(ClrFreeHandle(thread, handle));
    compact(thread);
    CHECK_MOVED(alias, pinned, 0);
}

TEST(a_pinned_handle_holds_an_old_object_against_compaction) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_list(thread, 20000);
    ClrPushRoot(thread, &node);
    make_old(thread);
    while (node->next) node = node->next;
    Node *before = node;
    ClrHandle *handle = hold(thread, node, CLR_HANDLE_PINNED);
    compact(thread);
    CHECK_EQ(node, before);
    CHECK_OK(ClrSetHandleTarget(thread, handle, NULL));
    compact(thread);
    CHECK_MOVED(node, before, 19999);
}

TEST(an_old_owner_keeps_its_card_while_the_target_is_pinned_young) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *owner = new_node(thread, 0);
    ClrPushRoot(thread, &owner);
    make_old(thread);
    CLR_STORE(thread, owner->next, new_node(thread, 1));
    Node *before = owner->next;
    ClrHandle *handle = hold(thread, before, CLR_HANDLE_PINNED);
    collect(thread, 0);
    CHECK_EQ(owner->next, before);
    CHECK_OK(ClrFreeHandle(thread, handle));
    collect(thread, 1);
    CHECK_MOVED(owner->next, before, 1);
}

TEST(many_handles_are_kept_apart_and_reused) {
    enum { COUNT = 200000 };
    ClrThread *thread = start_exact_heap("");
    ClrHandle **handles = calloc(COUNT, sizeof *handles);
    for (int i = 0; i < COUNT; i++)
        handles[i] = hold(thread, new_node(thread, i), i % 1000 ? CLR_HANDLE_STRONG : CLR_HANDLE_PINNED);
    for (int i = 1; i < COUNT; i += 2) CHECK_OK(ClrFreeHandle(thread, handles[i]));
    CHECK_EQ(live_bytes(thread).small, COUNT / 2 * NODE_BYTES);

    int64_t before = resident_bytes();
    for (int i = 0; i < 2000000; i++) CHECK_OK(ClrFreeHandle(thread, hold(thread, NULL, CLR_HANDLE_STRONG)));
    CHECK_LT(resident_bytes() - before, 4 * MIB);

    for (int i = 1; i < COUNT; i += 2) handles[i] = hold(thread, new_node(thread, i), CLR_HANDLE_STRONG);
    collect(thread, 0);
    compact(thread);
    for (int i = 0; i < COUNT; i++) CHECK_NODE(ClrGetHandleTarget(thread, handles[i]), i);
    free(handles);
}

TEST(a_full_collection_gives_back_the_free_end_of_the_table) {
    /* A handle has two references, a link, a serial and a kind. */
    enum { COUNT = 100000, KEPT = 1000, HANDLE_BYTES = IN_WHOLE_WORDS(2 * WORD_BYTES + 4 + 4 + 1) };
    static ClrHandle *handles[COUNT];
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int i = 0; i < COUNT; i++) handles[i] = hold(thread, NULL, CLR_HANDLE_STRONG);
    collect(thread, 2);
    int64_t before = last_collection(thread).totalCommittedBytes;
    /* The last one is on the list of young handles when it is freed. */
    CHECK_OK(ClrSetHandleTarget(thread, handles[COUNT - 1], (ClrObject *)new_node(thread, -1)));
    CHECK_OK(ClrSetHandleTarget(thread, handles[KEPT], (ClrObject *)new_node(thread, KEPT)));
    for (int i = 0; i < COUNT; i++)
        if (i != KEPT) CHECK_OK(ClrFreeHandle(thread, handles[i]));
    collect(thread, 2);
    CHECK_GT(before - last_collection(thread).totalCommittedBytes, COUNT * HANDLE_BYTES * 9 / 10);
    collect(thread, 2);
    CHECK_LT(last_collection(thread).handlesVisited, 10 * KEPT);

    /* Some of the stale ones lie past the table's end, and then on entries that are in use again. */
    ClrHandle *stale[] = {handles[0], handles[KEPT + 1], handles[COUNT - 1]};
    for (int i = 0; i < COUNT_OF(stale); i++)
        CHECK_STATUS(ClrFreeHandle(thread, stale[i]), CLR_ARGUMENT, "handle");
    for (int i = 0; i < COUNT; i++)
        if (i != KEPT) handles[i] = hold(thread, new_node(thread, i), CLR_HANDLE_STRONG);
    /* The last one's serial went back with its page, and a 32-bit handle has too little of a new one to
     * differ. */
    for (int i = 0; i < COUNT_OF(stale) - HAS_SHORT_WORDS; i++)
        CHECK_STATUS(ClrFreeHandle(thread, stale[i]), CLR_ARGUMENT, "handle");
    collect(thread, 1);
    for (int i = 0; i < COUNT; i++) CHECK_NODE(ClrGetHandleTarget(thread, handles[i]), i);
}

enum { THREADS = 4, EACH = 5000 };
static ClrHandle *made[THREADS][EACH];

static void make_handles(ClrThread *thread, int index) {
    for (int i = 0; i < EACH; i++) {
        ClrHandle *passing = hold(thread, new_node(thread, -1), CLR_HANDLE_PINNED);
        made[index][i] = hold(thread, new_node(thread, index * EACH + i), CLR_HANDLE_STRONG);
        CHECK_OK(ClrFreeHandle(thread, passing));
    }
}

TEST(handles_belong_to_the_heap_and_not_to_a_thread) {
    ClrThread *thread = start_exact_heap("");
    run_threads(thread, THREADS, make_handles);
    CHECK_EQ(live_bytes(thread).small, THREADS * EACH * NODE_BYTES);
    for (int id = 0; id < THREADS * EACH; id++) {
        CHECK_NODE(ClrGetHandleTarget(thread, made[id / EACH][id % EACH]), id);
        CHECK_OK(ClrFreeHandle(thread, made[id / EACH][id % EACH]));
    }
}

TEST(bad_handles_are_refused) {
    ClrThread *thread = start_exact_heap("");
    CHECK_NULL(ClrCreateHandle(thread, NULL, 99), CLR_ARGUMENT, "99");
    CHECK_NULL(ClrGetHandleTarget(thread, NULL), CLR_ARGUMENT_NULL, "handle");
    CHECK_STATUS(ClrFreeHandle(thread, NULL), CLR_ARGUMENT_NULL, "handle");

    ClrHandle *freed = hold(thread, new_node(thread, 1), CLR_HANDLE_STRONG);
    CHECK_OK(ClrFreeHandle(thread, freed));
    CHECK_STATUS(ClrFreeHandle(thread, freed), CLR_ARGUMENT, "handle");
    CHECK_STATUS(ClrSetHandleTarget(thread, freed, NULL), CLR_ARGUMENT, "handle");
    CHECK_NULL(ClrGetHandleTarget(thread, freed), CLR_ARGUMENT, "handle");
    ClrHandle *first = hold(thread, NULL, CLR_HANDLE_STRONG);
    CHECK_NE(hold(thread, NULL, CLR_HANDLE_STRONG), first);
}

/* Short weak, long weak and dependent handles, and what handles cost. */
#include "scenes.h"

enum { MILLION = 1000000 };

static ClrHandle *new_dependent(ClrThread *thread, void *key, void *value) {
    ClrHandle *handle = new_handle(thread, key, CLR_HANDLE_DEPENDENT);
    CHECK_OK(ClrSetHandleDependent(thread, handle, value));
    return handle;
}

static Node *dependent_of(ClrThread *thread, const ClrHandle *handle) {
    return (Node *)ClrGetHandleDependent(thread, handle);
}

static void check_following_and_clearing(const Scene *scene) {
    ClrThread *thread = scene->thread;
    void *key = new_holder(scene, nodes_type);
    ClrPushRoot(thread, &key);
    Node *value = new_node(thread, 1);
    ClrHandle *handles[] = {new_handle(thread, key, CLR_HANDLE_WEAK),
                            new_handle(thread, key, CLR_HANDLE_WEAK_LONG), new_dependent(thread, key, value)};
    CLR_STORE(thread, value->other, key);
    collect_scene(scene);
    for (int i = 0; i < 3; i++) CHECK_EQ(target_of(thread, handles[i]), key);
    CHECK_FOLLOWED(scene, dependent_of(thread, handles[2]), value, 1);
    key = NULL;
    collect(thread, 2);
    for (int i = 0; i < 3; i++) CHECK_EQ(target_of(thread, handles[i]), NULL);
    CHECK_EQ(dependent_of(thread, handles[2]), NULL);
}

TEST(weak_handles_follow_a_live_target_and_lose_a_dead_one) {
    in_every_scene(PLAIN_VALUES, check_following_and_clearing);
}

static void check_dead_key(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Node *value = new_node(thread, 1);
    ClrPushRoot(thread, &value);
    Node *key = new_node(thread, 2);
    ClrHandle *dead = new_dependent(thread, key, value), *keyless = new_dependent(thread, NULL, value);
    CHECK_EQ(dependent_of(thread, keyless), NULL);
    collect_scene(scene);
    CHECK(!target_of(thread, dead) && !dependent_of(thread, dead) && !dependent_of(thread, keyless));
    CHECK_NODE(value, 1);
}

TEST(a_dead_or_null_key_clears_even_a_rooted_dependent) {
    under_every_collection(PLAIN_VALUES, check_dead_key);
}

TEST(a_million_old_handles_add_nothing_to_a_young_collection) {
    static const uint32_t kinds[] = {CLR_HANDLE_WEAK, CLR_HANDLE_WEAK_LONG, CLR_HANDLE_STRONG,
                                     CLR_HANDLE_PINNED, CLR_HANDLE_DEPENDENT};
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, MILLION);
    ClrPushRoot(thread, &list);
    collect(thread, 2);
    collect(thread, 2);
    ClrHandle *last = NULL;
    for (Node *node = list; node; node = node->next) {
        last = new_handle(thread, node, kinds[node->id % 5]);
        if (node->id % 5 == 4) CHECK_OK(ClrSetHandleDependent(thread, last, (ClrObject *)list));
        if (node->id % 10 == 0) CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)node, NULL));
    }
    collect(thread, 2);
    CHECK_GE(last_collection(thread).handlesVisited, MILLION);
    CHECK_OK(ClrSetHandleDependent(thread, last, (ClrObject *)new_node(thread, -1)));
    for (int generation = 0; generation < 2; generation++) {
        collect(thread, generation);
        CHECK_LT(last_collection(thread).handlesVisited, 1000);
        CHECK_LT(last_collection(thread).ephemeronsVisited, 1000);
    }
    CHECK_NODE(dependent_of(thread, last), -1);
}

TEST(a_chain_of_a_million_dependent_handles_takes_linear_work_in_either_order) {
    for (int reversed = 0; reversed < 2; reversed++) {
        ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
        CHECK_OK(ClrDeferCollections(thread));
        Node *first = new_node(thread, reversed ? MILLION : 0), *last = first;
        ClrHandle *ends[2] = {NULL};
        for (int i = 1; i <= MILLION; i++) {
            Node *node = new_node(thread, reversed ? MILLION - i : i);
            ends[i > 1] = reversed ? new_dependent(thread, node, last) : new_dependent(thread, last, node);
            last = node;
        }
        Node *start = reversed ? last : first;
        ClrPushRoot(thread, &start);
        CHECK_OK(ClrAllowCollections(thread));
        for (int generation = 0; generation <= 2; generation += 2) {
            collect(thread, generation);
            CHECK_LE(last_collection(thread).ephemeronsVisited, 4 * MILLION);
            CHECK_NODE(dependent_of(thread, ends[!reversed]), MILLION);
        }
        start = NULL;
        CHECK_EQ(live_bytes(thread).small, 0);
        destroy_heap_of(thread);
    }
}

TEST(a_handle_of_another_heap_or_kind_is_refused) {
    ClrThread *other = enter_new_heap(0, NULL);
    ClrHandle *foreign = new_dependent(other, NULL, NULL);
    ClrThread *thread = enter_new_heap(0, NULL);
    ClrHandle *weak = new_handle(thread, NULL, CLR_HANDLE_WEAK), *freed = new_dependent(thread, NULL, NULL);
    CHECK_OK(ClrFreeHandle(thread, freed));
    new_dependent(thread, NULL, NULL);
    CHECK_NULL(ClrGetHandleTarget(thread, foreign), CLR_ARGUMENT, "not a handle of this heap");
    CHECK_STATUS(ClrSetHandleTarget(thread, foreign, NULL), CLR_ARGUMENT, "not a handle of this heap");
    CHECK_STATUS(ClrFreeHandle(thread, foreign), CLR_ARGUMENT, "not a handle of this heap");
    CHECK_NULL(ClrGetHandleDependent(thread, freed), CLR_ARGUMENT, "freed");
    CHECK_NULL(ClrGetHandleDependent(thread, weak), CLR_ARGUMENT, "not a dependent handle");
    CHECK_STATUS(ClrSetHandleDependent(thread, weak, NULL), CLR_ARGUMENT, "not a dependent handle");
    CHECK_OK(ClrFreeHandle(other, foreign));
    collect(thread, 2);
}

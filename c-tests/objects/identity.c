/* Pinned objects, and identity hashes. */
#include "scenes.h"

enum { COUNT = 3000 };

static void check_pinned_for_life(const Scene *scene) {
    ClrThread *thread = scene->thread;
    NodeArray *array = new_holder(scene, nodes_type), *address = array;
    ClrPushRoot(thread, &array);
    CHECK_OK(ClrPinObject(thread, (ClrObject *)array));
    CLR_STORE(thread, array->items[3], new_node(thread, 3));
    Node *before = array->items[3];
    collect_scene(scene);
    CHECK_FOLLOWED(scene, array->items[3], before, 3);
    make_old(thread);
    compact(thread);
    CHECK_EQ(array, address);
    CHECK_NODE(array->items[3], 3);
    ClrHandle *witness = new_handle(thread, array, CLR_HANDLE_WEAK);
    array = NULL;
    collect(thread, 2);
    CHECK_EQ(target_of(thread, witness), NULL);
}

TEST(a_pinned_object_stays_in_place_and_may_still_die) {
    in_every_scene(PLAIN_VALUES, check_pinned_for_life);
}

TEST(pins_hold_in_sparse_old_regions_that_are_compacted) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *nodes[4 * COUNT] = {0}, *before[4 * COUNT];
    CHECK_OK(ClrAddRoots(thread, nodes, COUNT_OF(nodes)));
    for (int i = 0; i < COUNT_OF(nodes); i++) nodes[i] = new_node(thread, i);
    make_old(thread);
    for (int i = 0; i < COUNT_OF(nodes); i++) {
        before[i] = nodes[i] = i % 10 ? NULL : nodes[i];
        if (i % 1000 == 500) CHECK_OK(ClrPinObject(thread, (ClrObject *)nodes[i]));
    }
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    for (int i = 0; i < COUNT_OF(nodes); i += 10) CHECK_NODE(nodes[i], i);
    for (int i = 500; i < COUNT_OF(nodes); i += 1000) CHECK_EQ(nodes[i], before[i]);
}

TEST(an_object_moves_again_after_as_many_unpins_as_pins) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int pins = 1; pins <= 3; pins++) {
        for (int unpins = 0; unpins <= pins; unpins++) {
            set_context("%d pins, %d unpins", pins, unpins);
            ClrObject *object = (ClrObject *)new_node(thread, 7), *before = object;
            ClrPushRoot(thread, &object);
            int32_t hash = ClrGetIdentityHash(thread, object);
            for (int i = 0; i < pins; i++) CHECK_OK(ClrPinObject(thread, object));
            for (int i = 0; i < unpins; i++) CHECK_OK(ClrUnpinObject(thread, object));
            collect(thread, 0);
            CHECK_EQ(object == before, unpins < pins);
            CHECK_NODE(object, 7);
            CHECK_EQ(ClrGetIdentityHash(thread, object), hash);
            ClrPopRoots(thread, 1);
        }
    }
}

TEST(an_old_object_that_is_unpinned_may_be_compacted) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_node(thread, 7), *before = node;
    ClrPushRoot(thread, &node);
    CHECK_OK(ClrPinObject(thread, (ClrObject *)node));
    make_old(thread);
    compact(thread);
    CHECK_EQ(node, before);
    CHECK_OK(ClrUnpinObject(thread, (ClrObject *)node));
    for (int i = 0; i < 2 && node == before; i++) compact(thread);
    CHECK_MOVED(node, before, 7);
}

TEST(four_pins_at_a_time_last_for_life) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int pins = 4; pins <= 9; pins++) {
        ClrObject *object = (ClrObject *)new_node(thread, 7), *before = object;
        ClrPushRoot(thread, &object);
        for (int i = 0; i < pins; i++) CHECK_OK(ClrPinObject(thread, object));
        for (int i = 0; i < pins; i++) CHECK_OK(ClrUnpinObject(thread, object));
        collect(thread, 0);
        CHECK_EQ(object, before);
        ClrPopRoots(thread, 1);
    }
}

TEST(only_a_pin_of_that_call_can_be_undone) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *born_pinned = ClrAllocateObject(thread, node_type, true);
    CHECK_STATUS(ClrUnpinObject(thread, born_pinned), CLR_INVALID_OPERATION, "has not pinned");
    ClrObject *object = (ClrObject *)new_node(thread, 7);
    new_handle(thread, object, CLR_HANDLE_PINNED);
    CHECK_OK(ClrPinObject(thread, object));
    CHECK_OK(ClrUnpinObject(thread, object));
    CHECK_STATUS(ClrUnpinObject(thread, object), CLR_INVALID_OPERATION, "has not pinned");
    CHECK_STATUS(ClrUnpinObject(thread, NULL), CLR_ARGUMENT_NULL, "object");
    CHECK_OK(ClrUnpinObject(thread, ClrEmptyString()));
}

TEST(objects_and_strings_can_be_born_pinned) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *objects[] = {ClrAllocateObject(thread, node_type, true), ClrAllocateString(thread, 5, true)};
    ClrObject *before[] = {objects[0], objects[1]};
    CHECK_OK(ClrAddRoots(thread, objects, 2));
    Node *node = (Node *)objects[0];
    CLR_STORE(thread, node->next, new_node(thread, 1));
    collect(thread, 0);
    compact(thread);
    CHECK(objects[0] == before[0] && objects[1] == before[1]);
    CHECK_NODE(node->next, 1);
}

TEST(a_hash_survives_moves_and_leaves_the_rest_of_the_header_alone) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *nodes[COUNT] = {0};
    int32_t hashes[COUNT], buckets[16] = {0};
    CHECK_OK(ClrAddRoots(thread, nodes, COUNT));
    for (int i = 0; i < COUNT; i++) {
        ClrObject *object = (ClrObject *)(nodes[i] = new_node(thread, i));
#if HAS_HOST_BYTES
        *ClrHostBitsOf(object) = ~(uint32_t)i;
#endif
        hashes[i] = ClrGetIdentityHash(thread, object);
        CHECK(hashes[i] > 0 && hashes[i] < 1 << 26);
        buckets[hashes[i] % 16]++;
    }
    for (int i = 0; i < 16; i++) CHECK_GT(buckets[i], COUNT / 32);
    Node *before = nodes[0];
    collect(thread, 0);
    CHECK_MOVED(nodes[0], before, 0);
    make_old(thread);
    for (int i = 0; i < COUNT; i++) nodes[i] = i % 5 ? NULL : nodes[i];
    compact(thread);
    for (int i = 0; i < COUNT; i += 5) {
        CHECK_EQ(ClrGetIdentityHash(thread, (ClrObject *)nodes[i]), hashes[i]);
#if HAS_HOST_BYTES
        CHECK_EQ(*ClrHostBitsOf((ClrObject *)nodes[i]), ~(uint32_t)i);
#endif
    }
}

TEST(the_empty_string_can_be_hashed_and_pinned) {
    ClrThread *thread = start_exact_heap("");
    int32_t hash = ClrGetIdentityHash(thread, ClrEmptyString());
    CHECK_GT(hash, 0);
    CHECK_OK(ClrPinObject(thread, ClrEmptyString()));
    CHECK_EQ(ClrGetIdentityHash(thread, ClrEmptyString()), hash);
}

TEST(null_cannot_be_hashed_or_pinned) {
    ClrThread *thread = start_exact_heap("");
    CHECK_FAILS(ClrGetIdentityHash(thread, NULL), -1, CLR_ARGUMENT_NULL, "object");
    CHECK_STATUS(ClrPinObject(thread, NULL), CLR_ARGUMENT_NULL, "object");
}

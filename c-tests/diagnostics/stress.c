/* GCStress=N collects at every Nth allocation, moves all that can move, and poisons what is left. */
#include <stdlib.h>

#include "fixtures.h"

static void allocate_in_some_way(ClrThread *thread, int way) {
    switch (way % 8) {
    case 0: CHECK(ClrNewObject(thread, node_type)); break;
    case 1: CHECK(ClrNewArray(thread, bytes_type, 10)); break;
    case 2: CHECK(ClrNewUninitializedString(thread, 10)); break;
    case 3: CHECK(FastAllocateString(10)); break;
    case 4: CHECK(AllocateNewArray(bytes_type, 10, CLR_ALLOC_PINNED_OBJECT_HEAP)); break;
    case 5: CHECK(ClrAllocateObject(thread, node_type, false)); break;
    case 6: CHECK(ClrStringFromUtf8(thread, "text", 4)); break;
    default: CHECK(ClrAllocateArray(thread, bytes_type, way == 7 ? 90000 : 10, false));
    }
}

static void check_period(const void *text) {
    set_variable("CLRHEAP_GCStress", text);
    ClrThread *thread = start_exact_heap("");
    for (int count = 1; count <= 200; count++) {
        set_context("period %s, allocation %d", (const char *)text, count);
        allocate_in_some_way(thread, count);
        CHECK_EQ(ClrCollectionCount(thread, 0), count / atoi(text));
    }
}

TEST(every_nth_allocation_of_any_kind_collects) {
    CHECK_PASSES(check_period, "1");
    CHECK_PASSES(check_period, "3");
    CHECK_PASSES(check_period, "50");
}

TEST(an_object_of_any_age_moves_at_every_collection) {
    ClrThread *thread = start_exact_heap("GCStress=1");
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    for (int i = 0; i < 100; i++) {
        set_context("collection %d, from generation %d", i, generation_of(thread, node));
        Node *before = node;
        new_node(thread, 0);
        CHECK_MOVED(node, before, 1);
    }
}

TEST(objects_in_full_regions_move_too) {
    enum { COUNT = 300 };
    ClrThread *thread = start_exact_heap("GCStress=1");
    static ClrObject *arrays[COUNT], *before[COUNT];
    CHECK_OK(ClrAddRoots(thread, arrays, COUNT));
    for (int i = 0; i < COUNT; i++) arrays[i] = new_bytes(thread, 1000, (uint8_t)i, false);
    memcpy(before, arrays, sizeof arrays);
    new_node(thread, 0);
    for (int i = 0; i < COUNT; i++) {
        CHECK_NE(arrays[i], before[i]);
        CHECK_BYTES(ClrElements(arrays[i]), (uint8_t)i, 1000);
    }
}

TEST(the_place_that_an_object_left_is_poisoned) {
    ClrThread *thread = start_exact_heap("GCStress=1");
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    for (int i = 0; i < 10; i++) {
        set_context("collection %d", i);
        Node *stale = node;
        new_node(thread, 0);
        CHECK_BYTES(stale, POISON, sizeof *stale);
    }
}

TEST(a_forgotten_root_shows_at_once) {
    ClrThread *thread = start_exact_heap("GCStress=1");
    const int32_t lengths[] = {8, 1000, 30000, 200000};
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        for (int pinned = 0; pinned <= 1; pinned++) {
            set_context("length %d, pinned %d", lengths[i], pinned);
            ClrObject *forgotten = new_bytes(thread, lengths[i], 0x11, pinned);
            new_node(thread, 0);
            CHECK_BYTES(ClrElements(forgotten), POISON, (size_t)lengths[i]);
        }
    }
}

TEST(a_dead_neighbour_of_a_pin_is_poisoned) {
    ClrThread *thread = start_exact_heap("GCStress=3");
    Node *dead = new_node(thread, 1), *pinned = new_node(thread, 2);
    CHECK(ClrCreateHandle(thread, (ClrObject *)pinned, CLR_HANDLE_PINNED));
    new_node(thread, 0);
    CHECK_BYTES(&dead->id, POISON, sizeof dead->id);
    CHECK_NODE(pinned, 2);
}

TEST(what_is_pinned_stays) {
    ClrThread *thread = start_conservative_heap("GCStress=1 HeapVerify=1");
    Node *volatile on_the_stack = new_node(thread, 1);
    ClrHandle *handle = ClrCreateHandle(thread, (ClrObject *)new_node(thread, 2), CLR_HANDLE_PINNED);
    static ClrObject *under_the_handle, *on_the_pinned_heap, *root;
    under_the_handle = ClrGetHandleTarget(thread, handle);
    root = on_the_pinned_heap = new_bytes(thread, 100, 0x11, true);
    CHECK_OK(ClrAddRoots(thread, &root, 1));
    CHECK_LIST(new_list(thread, 200), 200);
    CHECK_NODE(on_the_stack, 1);
    CHECK_NODE(under_the_handle, 2);
    CHECK_BYTES(ClrElements(on_the_pinned_heap), 0x11, 100);
}

TEST(new_objects_hold_no_poison) {
    ClrThread *thread = start_exact_heap("GCStress=1");
    for (int32_t length = 0; length < 100000; length += 1 + length / 4) {
        CHECK_BYTES(ClrElements(ClrNewArray(thread, bytes_type, length)), 0, (size_t)length);
        CHECK_BYTES(ClrElements(ClrAllocateArray(thread, bytes_type, length, true)), 0, (size_t)length);
        CHECK_BYTES(ClrElements(ClrNewUninitializedArray(thread, nodes_type, length)), 0,
                    WORD_BYTES * (size_t)length);
        CHECK_EQ(ClrChars(ClrNewUninitializedString(thread, length))[length], 0);
    }
}

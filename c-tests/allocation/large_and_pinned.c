/* The large and the pinned object heap: objects stay in place, die, and leave memory that is used again. */
#include "fixtures.h"

static void check_stays_in_place(ClrThread *thread, int32_t length, bool pinned) {
    set_context("length %d", length);
    /* A dead neighbour below, which compaction would like to fill. */
    new_bytes(thread, length, 0xAB, pinned);
    ClrObject *array = new_bytes(thread, length, 0x11, pinned), *before = array;
    ClrPushRoot(thread, &array);
    for (int round = 0; round < 8; round++) {
        collect(thread, round % 3);
        compact(thread);
        new_bytes(thread, length, 0xAB, pinned);
        CHECK_EQ(array, before);
        CHECK_EQ(ClrGetGeneration(thread, array), 2);
    }
    CHECK_BYTES(ClrElements(array), 0x11, (size_t)length);
    ClrPopRoots(thread, 1);
}

TEST(large_objects_stay_in_place) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int32_t length = 85000; length < 4 * MIB; length *= 3) check_stays_in_place(thread, length, false);
}

TEST(pinned_objects_stay_in_place) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int32_t length = 1; length < 4 * MIB; length *= 5) check_stays_in_place(thread, length, true);
}

TEST(each_heap_reports_its_own_live_bytes) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *objects[4] = {NULL};
    CHECK_OK(ClrAddRoots(thread, objects, 4));
    objects[0] = new_bytes(thread, 40000, 1, false);
    objects[1] = new_bytes(thread, 300000, 2, false);
    objects[2] = new_bytes(thread, 200000, 3, true);
    objects[3] = new_bytes(thread, 80, 4, true);
    for (int age = 0; age < 8; age++) {
        set_context("age %d", age);
        LiveBytes live = live_bytes(thread);
        CHECK_EQ(live.small, ARRAY_BYTES(40000, 1));
        CHECK_EQ(live.large, ARRAY_BYTES(300000, 1));
        CHECK_EQ(live.pinned, ARRAY_BYTES(200000, 1) + ARRAY_BYTES(80, 1));
    }
    memset(objects, 0, sizeof objects);
    LiveBytes live = live_bytes(thread);
    CHECK(live.small == 0 && live.large == 0 && live.pinned == 0);
}

TEST(a_dead_pinned_object_waits_for_a_full_collection) {
    ClrThread *thread = start_exact_heap("");
    new_bytes(thread, 1000, 1, true);
    collect(thread, 0);
    collect(thread, 1);
    CHECK_GE(last_collection(thread).generations[4].sizeAfterBytes, ARRAY_BYTES(1000, 1));
    CHECK_EQ(live_bytes(thread).pinned, 0);
}

TEST(short_lived_large_objects_need_no_full_collection) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < 2000; i++) new_bytes(thread, 500000, 1, false);
    CHECK_GT(ClrCollectionCount(thread, 0), 0);
    CHECK_EQ(ClrCollectionCount(thread, 2), 0);
    CHECK_LT(peak_resident_bytes(), 64 * MIB);
}

/* Replaces random members of a set of arrays until 512 MiB have passed, with no explicit collection. */
static void check_turnover(uint32_t shortest, uint32_t longest, uint32_t kept, bool pinned) {
    ClrThread *thread = start_exact_heap("");
    NodeArray *set = new_nodes(thread, (int32_t)kept, false);
    ClrPushRoot(thread, &set);
    uint64_t random = 1;
    while (GetAllocatedBytesForCurrentThread() < 512 * MIB) {
        uint32_t index = random_below(&random, kept);
        ClrObject *old = (ClrObject *)set->items[index];
        if (old) CHECK_BYTES(ClrElements(old), (uint8_t)index, (size_t)ClrLength(old));
        int32_t length = (int32_t)(shortest + random_below(&random, longest - shortest));
        CLR_STORE(thread, set->items[index], (Node *)new_bytes(thread, length, (uint8_t)index, pinned));
    }
    /* About 10 MB is live. */
    CHECK_LT(peak_resident_bytes(), 128 * MIB);
}

TEST(the_large_heap_is_reused) { check_turnover(85000, 600000, 30, false); }

TEST(medium_objects_are_reused) { check_turnover(8000, 85000, 200, false); }

TEST(the_pinned_heap_is_reused_by_small_objects) { check_turnover(0, 4000, 5000, true); }

TEST(the_pinned_heap_is_reused_by_big_objects) { check_turnover(10000, 300000, 60, true); }

TEST(small_pinned_objects_share_regions_and_fill_holes) {
    ClrThread *thread = start_exact_heap("");
    enum { COUNT = 40000, SIZE = 128 };
    NodeArray *set = new_nodes(thread, COUNT, false);
    ClrPushRoot(thread, &set);
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < COUNT; i++)
            if (!set->items[i])
                CLR_STORE(thread, set->items[i], (Node *)new_bytes(thread, SIZE - ARRAY_BASE_BYTES, 1, true));
        CHECK_EQ(live_bytes(thread).pinned, COUNT * SIZE);
        CHECK_LT(last_collection(thread).generations[4].sizeAfterBytes, COUNT * SIZE * 5 / 4);
        for (int i = 0; i < COUNT; i++)
            if (i % 32 != round) set->items[i] = NULL;
        collect(thread, 2);
    }
}

TEST(freed_neighbours_merge_for_a_bigger_object) {
    ClrThread *thread = start_exact_heap("GCRegionRange=67108864");
    NodeArray *set = new_nodes(thread, 200, false);
    ClrPushRoot(thread, &set);
    for (int i = 0; i < 200; i++)
        CLR_STORE(thread, set->items[i], (Node *)new_bytes(thread, 200000, 1, i % 2));
    make_old(thread);
    set = NULL;
    CHECK_EQ(ClrLength(new_bytes(thread, 48 * MIB, 2, false)), 48 * MIB);
}

TEST(lengths_around_region_boundaries_do_not_overlap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    enum { STEPS = 12 };
    NodeArray *set = new_nodes(thread, STEPS, false);
    ClrPushRoot(thread, &set);
    for (int32_t boundary = 8 * KIB; boundary <= 256 * KIB; boundary *= 2) {
        for (int pinned = 0; pinned <= 1; pinned++) {
            for (int i = 0; i < STEPS; i++)
                CLR_STORE(thread, set->items[i],
                          (Node *)new_bytes(thread, boundary - WORD_BYTES * i, (uint8_t)i, pinned));
            make_old(thread);
            for (int i = 0; i < STEPS; i++)
                CHECK_BYTES(ClrElements((ClrObject *)set->items[i]), (uint8_t)i,
                            (size_t)(boundary - WORD_BYTES * i));
        }
    }
}

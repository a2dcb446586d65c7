/* Windows has no overcommit, so what the library commits must follow what it uses. */
#include "win32.h"

/* The private memory that the process has committed. */
static int64_t charge(void) {
    int64_t total = 0;
    MEMORY_BASIC_INFORMATION region;
    for (char *address = NULL; VirtualQuery(address, &region, sizeof region); address += region.RegionSize)
        if (region.State == MEM_COMMIT && region.Type == MEM_PRIVATE) total += (int64_t)region.RegionSize;
    return total;
}

TEST(a_small_heap_commits_little_of_what_it_reserves) {
    int64_t before = charge();
    ClrThread *thread = start_heap(CLR_HEAP_NO_THREADS, "");
    CHECK_LIST(new_list(thread, 1000), 1000);
    collect(thread, 2);
    CHECK_GE(reported_setting("GCRegionRange"), GIB);
    CHECK_LT(charge() - before, 6 * MIB);
}

static void check_rise_and_fall(int32_t length) {
    enum { TOTAL = 128 * MIB };
    ClrThread *thread = start_heap(CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_THREADS, "GCgen0size=4M");
    int64_t before = charge();
    for (int round = 0; round < 2; round++) {
        NodeArray *all = new_nodes(thread, TOTAL / length, false);
        ClrPushRoot(thread, &all);
        for (int i = 0; i < TOTAL / length; i++)
            CLR_STORE(thread, all->items[i], (Node *)new_bytes(thread, length, 1, false));
        CHECK_GE(charge() - before, TOTAL);
        CHECK_LT(charge() - before, TOTAL + TOTAL / 2);
        ClrPopRoots(thread, 1);
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
        CHECK_LT(charge() - before, TOTAL / 8);
    }
}

TEST(the_charge_rises_and_falls_with_small_objects) { check_rise_and_fall(1000); }
TEST(and_with_big_ones) { check_rise_and_fall(4 * MIB); }

TEST(a_heap_that_is_destroyed_leaves_none) {
    define_fixture_types();
    int64_t before = 0;
    for (int round = 0; round < 10; round++) {
        ClrHeap *heap =
            ClrCreateHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .flags = CLR_HEAP_NO_THREADS});
        churn(ClrAttachThread(heap), 16 * MIB);
        CHECK_OK(ClrDestroyHeap(heap));
        if (round == 0) before = charge();
    }
    CHECK_LT(charge() - before, MIB);
}

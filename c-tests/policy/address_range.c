/* The reserved range: what it leaves the host, and how a heap lives whose only limit it is. */
#include "cycles.h"
#include "filling.h"

/* ---- The defaults of a 32-bit process ---- */

#if HAS_SHORT_WORDS
#include <sys/resource.h>

static int64_t free_addresses(void) {
    static void *pieces[4 * GIB / MIB];
    int count = 0;
    while ((pieces[count] = reserve_pages(MIB))) count++;
    for (int i = 0; i < count; i++) unmap_pages(pieces[i], MIB);
    return count * MIB;
}

/* A 64-bit kernel gives the process 4 GiB, and a 32-bit one 3. */
static void with_4_and_3_gib(ProcessBody body) {
    CHECK_PASSES(body, NULL);
    set_context("3 GiB");
    CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){3 * GIB, 3 * GIB}), 0);
    CHECK_PASSES(body, NULL);
}

static void check_share_of_host(const void *unused) {
    (void)unused;
    int64_t before = free_addresses();
    /* The first cycle reserves the last of the tables. */
    run_cycle(start_heap(CLR_HEAP_NO_THREADS, ""));
    CHECK_GT(free_addresses(), before / 2);
}

TEST(the_host_keeps_over_half_of_its_addresses) { with_4_and_3_gib(check_share_of_host); }

static void check_growth(const void *size) {
    ClrThread *thread = start_exact_heap("");
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, size ? *(const int64_t *)size : KIB, GIB + 16 * MIB);
    churn(thread, 64 * MIB);
    CHECK_GT(ClrGetTotalMemory(thread, true), GIB);
    CHECK_EQ(last_collection(thread).fallbackCount, 0);
    drop_chain(&chain);
}

TEST(the_heap_grows_past_a_gib) {
    require_memory(2 * GIB);
    with_4_and_3_gib(check_growth);
    CHECK_PASSES(check_growth, &(int64_t){MIB});
}

static void check_many_heaps(const void *unused) {
    (void)unused;
    for (int i = 0; i < 36; i++) {
        ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_THREADS, NULL);
        CHECK_GE(thread->heapSize, 16 * MIB);
        CHECK_LIST(new_list(thread, MIB / NODE_BYTES), MIB / NODE_BYTES);
    }
}

TEST(three_dozen_heaps_fit) { with_4_and_3_gib(check_many_heaps); }

TEST(only_a_limit_that_was_asked_for_gets_more) {
    const char *settings[] = {NULL, "GCTotalPhysicalMemory=8G", "GCHeapHardLimit=1700M"};
    int64_t ranges[COUNT_OF(settings)];
    for (int i = 0; i < COUNT_OF(settings); i++) {
        ClrThread *thread = enter_new_heap(CLR_HEAP_NO_THREADS, settings[i]);
        ranges[i] = thread->heapSize;
        destroy_heap_of(thread);
    }
    CHECK_EQ(ranges[1], ranges[0]);
    CHECK_GT(ranges[2], ranges[0] + ranges[0] / 4);
}

TEST(a_size_beyond_the_addresses_is_out_of_range) {
    warnings();
    start_exact_heap("GCgen0size=4100M");
    CHECK_CONTAINS(warnings(), "\"4100M\" from the host is outside");
    CHECK_EQ(reported_setting("Gen0Size"), 2046 * MIB);
}
#else
LEFT_OUT(the_defaults_of_a_32_bit_process, SHORT_WORDS)
#endif

/* ---- The range as a limit ---- */

#define RANGE (64 * MIB)

static ClrThread *start_with_chains(Chain *one, Chain *another) {
    ClrThread *thread = start_exact_heap("GCRegionRange=64M GCCountedTime=1");
    start_chain(thread, one);
    start_chain(thread, another);
    return thread;
}

TEST(objects_fill_nearly_all_of_it_with_few_full_collections) {
    ClrThread *thread = start_exact_heap("GCRegionRange=64M GCCountedTime=1");
    CHECK_BETWEEN(capacity_for(thread, 256, false), RANGE * 97 / 100, RANGE);
    CHECK_CONTAINS(ClrLastErrorMessage(), "GCRegionRange, which is 67108864");
    CHECK_LE(ClrCollectionCount(thread, 2), 12);
    CHECK_GE(capacity_for(thread, MIB, false), RANGE * 95 / 100);
}

TEST(the_load_is_the_share_of_it_that_is_in_use) {
    Chain kept, unused;
    ClrThread *thread = start_with_chains(&kept, &unused);
    CHECK_EQ(last_collection(thread).totalAvailableMemoryBytes, RANGE);
    CHECK_EQ(last_collection(thread).highMemoryLoadThresholdBytes, RANGE * 90 / 100);
    /* Each of these takes a whole region, and half as much memory. */
    grow_chain(thread, &kept, 33 * KIB, RANGE * 95 / 100 / 64 * 33);
    collect(thread, 2);
    CHECK_BETWEEN(last_collection(thread).memoryLoadBytes, RANGE * 95 / 100, RANGE);
}

static void check_scattered_survivors(const void *dropped_size) {
    Chain kept, dropped;
    ClrThread *thread = start_with_chains(&kept, &dropped);
    while (extend_chain(thread, &dropped, *(const int64_t *)dropped_size, false) &&
           extend_chain(thread, &kept, 128, false)) {
    }
    int64_t freed = drop_chain(&dropped);
    CHECK_GE(capacity_for(thread, 2 * MIB, false), freed * 3 / 4);
    drop_chain(&kept);
}

TEST(scattered_survivors_of_a_full_range_make_way_for_large_objects) {
    CHECK_PASSES(check_scattered_survivors, &(int64_t){896});
    CHECK_PASSES(check_scattered_survivors, &(int64_t){128});
}

TEST(a_twentieth_comes_and_goes_beside_85_percent) {
    Chain kept, passing;
    ClrThread *thread = start_with_chains(&kept, &passing);
    grow_chain(thread, &kept, 512, RANGE * 85 / 100);
    int64_t before = ClrCollectionCount(thread, 2);
    for (int i = 0; i < 40; i++) {
        grow_chain(thread, &passing, i % 2 ? 256 : 8 * KIB, RANGE / 20);
        drop_chain(&passing);
    }
    CHECK_LE(ClrCollectionCount(thread, 2) - before, 60);
    drop_chain(&kept);
}

TEST(a_slow_leak_of_short_runs_ends_without_thrashing) {
    Chain leak, passing;
    ClrThread *thread = start_with_chains(&leak, &passing);
    for (int i = 0; extend_chain(thread, i % 16 ? &passing : &leak, 33 * KIB, true); i++)
        if (passing.count == 8) drop_chain(&passing);
    CHECK_GE(leak.count * 64 * KIB, RANGE * 88 / 100);
    CHECK_LE(ClrCollectionCount(thread, 2), 150);
}

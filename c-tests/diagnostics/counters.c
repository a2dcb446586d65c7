/* The heap's totals, and the memory load in GCMemoryInfo. */
#include <stdatomic.h>
#include <stdlib.h>

#include "cycles.h"
#include "filling.h"

TEST(the_precise_total_counts_every_byte) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 1; i <= 3; i++) {
        new_bytes(thread, 100, 1, false);
        CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true), 128 * i);
    }
    new_bytes(thread, 1000000, 1, false);
    new_bytes(thread, 100, 1, true);
    CHECK_EQ(ClrGetTotalAllocatedBytes(thread, false), 1000024 + 4 * 128);
    CHECK_EQ(ClrCollectionCount(thread, 2), 0);
    churn(thread, 8 * MIB + KIB);
    int64_t total = GetAllocatedBytesForCurrentThread();
    CHECK_BETWEEN(ClrGetTotalAllocatedBytes(thread, false), total - 64 * KIB, total);
    collect(thread, 2);
    CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true), total);
    CHECK_FAILS(ClrGetTotalAllocatedBytes(NULL, false), -1, CLR_ARGUMENT_NULL, "thread");
}

static _Atomic int64_t some_total_seen;

static void allocate_and_watch(ClrThread *thread, int index) {
    for (int i = 0; i < 500; i++) {
        churn(thread, KIB);
        int64_t earlier = some_total_seen, total = ClrGetTotalAllocatedBytes(thread, (i + index) % 50 == 0);
        CHECK_GE(total, earlier);
        some_total_seen = total;
    }
}

TEST(the_total_never_falls_and_keeps_threads_that_have_exited) {
    ClrThread *thread = start_exact_heap("");
    for (int round = 1; round <= 5; round++) {
        run_threads(thread, 4, allocate_and_watch);
        CHECK_EQ(ClrGetTotalAllocatedBytes(thread, round % 2), round * 4 * 500 * KIB);
    }
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), 0);
}

TEST(the_bounds_are_known_before_any_collection) {
    ClrMemoryInfo info = last_collection(start_exact_heap("GCTotalPhysicalMemory=1000M GCHighMemPercent=70"));
    CHECK_EQ(info.index, 0);
    CHECK_EQ(info.memoryLoadBytes, 0);
    CHECK_EQ(info.highMemoryLoadThresholdBytes, 700 * MIB);
    CHECK_EQ(info.totalAvailableMemoryBytes, 750 * MIB);
}

TEST(the_load_is_that_of_the_last_collection_and_counts_the_host) {
    ClrThread *thread = start_exact_heap("GCTotalPhysicalMemory=1G");
    collect(thread, 2);
    int64_t before = last_collection(thread).memoryLoadBytes;
    CHECK_BETWEEN(before, resident_bytes() - 2 * MIB, resident_bytes() + 2 * MIB);
    volatile char *outside = malloc(64 * MIB);
    for (int64_t i = 0; i < 64 * MIB; i += KIB) outside[i] = 1;
    CHECK_EQ(last_collection(thread).memoryLoadBytes, before);
    collect(thread, 2);
    CHECK_BETWEEN(last_collection(thread).memoryLoadBytes - before, 62 * MIB, 68 * MIB);
}

TEST(by_default_the_load_is_that_of_the_machine) {
    ClrThread *thread = start_exact_heap("");
    collect(thread, 2);
    int64_t total = reported_setting("GCTotalPhysicalMemory");
    CHECK_BETWEEN(last_collection(thread).memoryLoadBytes, 1, total);
    CHECK_EQ(last_collection(thread).highMemoryLoadThresholdBytes, total * 90 / 100);
}

TEST(each_kind_of_collection_has_its_own_last_one) {
    ClrThread *thread = start_exact_heap("");
    collect(thread, 0);
    collect(thread, 1);
    collect(thread, 2);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_EPHEMERAL).index, 2);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_FULL_BLOCKING).index, 3);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_BACKGROUND).index, 0);
    CHECK_EQ(last_of_kind(thread, CLR_COLLECTION_ANY).index, 3);
}

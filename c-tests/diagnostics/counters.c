/* The heap's totals, and the memory load in GCMemoryInfo. */
#include <stdatomic.h>
#include <stdlib.h>

#include "cycles.h"
#include "filling.h"

TEST(the_precise_total_counts_every_byte) {
    ClrThread *thread = start_exact_heap("");
    const int64_t small = ARRAY_BYTES(100, 1);
    for (int i = 1; i <= 3; i++) {
        new_bytes(thread, 100, 1, false);
        CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true), small * i);
    }
    new_bytes(thread, 1000000, 1, false);
    new_bytes(thread, 100, 1, true);
    CHECK_EQ(ClrGetTotalAllocatedBytes(thread, false), ARRAY_BYTES(1000000, 1) + 4 * small);
    CHECK_EQ(ClrCollectionCount(thread, 2), 0);
    churn(thread, 8 * MIB + KIB);
    int64_t total = GetAllocatedBytesForCurrentThread();
    CHECK_BETWEEN(ClrGetTotalAllocatedBytes(thread, false), total - 64 * KIB, total);
    collect(thread, 2);
    CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true), total);
    CHECK_FAILS(ClrGetTotalAllocatedBytes(NULL, false), -1, CLR_ARGUMENT_NULL, "thread");
}

TEST(totals_pass_4_gib) {
    ClrThread *thread = start_exact_heap("");
    int64_t total = 0;
    /* Runs, and pieces that are taken with and without the lock, each pass it. */
    for (int size = 8 * KIB; size <= MIB; size *= 128)
        for (int64_t end = total + 5 * GIB; total < end; total += size)
            CHECK(ClrAllocateUninitializedArray(thread, bytes_type, size - ARRAY_BASE_BYTES, false));
    CHECK_EQ(ClrGetTotalAllocatedBytes(thread, true), total);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), total);
    CHECK_LT(ClrGetTotalMemory(thread, false), 64 * MIB);
    CHECK_OK(ClrStartNoGcRegion(thread, MIB, CLR_ANY_LOH_SIZE, false));
    churn(thread, MIB);
    CHECK_EQ(ClrGetLatencyMode(thread), CLR_LATENCY_NO_GC_REGION);
    new_node(thread, 0);
    CHECK_STATUS(ClrEndNoGcRegion(thread), CLR_INVALID_OPERATION, "more was allocated");
    CHECK_EQ(ClrGetTotalMemory(thread, true), 0);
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

TEST(by_default_the_load_is_of_the_machine_or_of_a_smaller_range) {
    if (!HAS_LONG_WORDS) skip_under(EMULATOR, "qemu cuts the machine's memory to 32 bits");
    ClrThread *thread = start_exact_heap("");
    collect(thread, 2);
    int64_t memory = reported_setting("GCTotalPhysicalMemory"), range = reported_setting("GCRegionRange");
    int64_t total = memory < range ? memory : range;
    if (reported_setting("GCHeapHardLimit") == 0) CHECK_GE(memory, available_bytes());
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

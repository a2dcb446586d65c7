/* Which threads the library starts, and where they run. */
#include <stdio.h>

#include "cycles.h"

/* Waits out the threads that an earlier heap has joined, which the kernel lists for a moment longer. */
static int threads_without_a_heap(void) {
    CHECK_SOON(own_threads(NULL) == 0);
    return all_threads();
}

static int64_t helpers_after_a_collection(const char *setting, const char *another) {
    set_context("%s %s", setting, another ? another : "");
    int before = threads_without_a_heap();
    ClrThread *thread = ENTER_BOX_HEAP(0, setting, another);
    CHECK_EQ(all_threads(), before);
    collect(thread, 0);
    int helpers = all_threads() - before;
    CHECK_SOON(own_threads(NULL) == helpers);
    CHECK_EQ(reported_setting("HeapCount"), helpers + 1);
    destroy_heap_of(thread);
    return helpers;
}

/* Grows generation 2 far enough for helpers and a marker to pay, and returns how many threads that has
 * started. */
static int threads_for_a_big_heap(uint32_t flags, const char *setting) {
    int before = threads_without_a_heap();
    ClrThread *thread = ENTER_BOX_HEAP(flags, "GCPauseGoal=1", setting);
    Node *list = new_list(thread, 700000);
    ClrPushRoot(thread, &list);
    while (last_collection(thread).backgroundCount == 0) churn(thread, MIB);
    CHECK_LIST(list, 700000);
    int started = all_threads() - before;
    if (started == 0) CHECK_EQ(last_collection(thread).threads, 1);
    ClrPopRoots(thread, 1);
    destroy_heap_of(thread);
    return started;
}

TEST(heap_count_starts_that_many_up_to_the_cpus) {
    int64_t cpus = require_cpus(2);
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=1", NULL), 0);
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=2", NULL), 1);
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=1024", NULL), cpus - 1);
}

TEST(max_heap_count_caps_them) {
    int64_t cpus = require_cpus(2);
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=2", "GCMaxHeapCount=1"), 0);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", "GCMaxHeapCount=1"), 0);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", "GCMaxHeapCount=2"), 1);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", "GCMaxHeapCount=1024"), cpus - 1);
    CHECK_EQ(threads_for_a_big_heap(0, "GCMaxHeapCount=1"), 0);
}

TEST(server_gc_starts_one_for_each_cpu_at_once) {
    int64_t cpus = require_cpus(1);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", NULL), cpus - 1);
}

TEST(a_small_heap_starts_none) {
    int before = all_threads();
    /* Under a tool, even its pauses take long enough for threads to pay. */
    ClrThread *thread = start_exact_heap(is_under(ANY_TOOL) ? "GCCountedTime=1" : "");
    Node *list = new_list(thread, 10000);
    ClrPushRoot(thread, &list);
    churn(thread, 64 * MIB);
    compact(thread);
    CHECK_LIST(list, 10000);
    CHECK_EQ(last_collection(thread).threads, 1);
    CHECK_EQ(all_threads(), before);
}

TEST(a_big_heap_starts_helpers_and_a_marker) {
    int64_t cpus = require_cpus(2);
    CHECK_EQ(threads_for_a_big_heap(0, NULL), cpus < 8 ? cpus : 8);
}

TEST(a_host_that_allows_none_gets_its_cycles_without) {
    CHECK_EQ(threads_for_a_big_heap(CLR_HEAP_NO_THREADS, "gcServer=1"), 0);
}

TEST(one_cpu_gets_its_cycles_without) {
    bind_to(first_cpus(1));
    CHECK_EQ(threads_for_a_big_heap(0, "gcServer=1"), 0);
}

TEST(the_checking_modes_start_up_to_64_even_on_one_cpu) {
    bind_to(first_cpus(1));
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=8", NULL), 0);
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=8", "HeapVerify=1"), 7);
    CHECK_EQ(helpers_after_a_collection("GCHeapCount=1024", "HeapVerify=1"), 63);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", "HeapVerify=1"), 0);

    int before = threads_without_a_heap();
    collect(ENTER_BOX_HEAP(0, "GCHeapCount=8", "GCStress=1000", "gcConcurrent=0"), 0);
    CHECK_EQ(all_threads() - before, 7);
}

static const char *as_mask(Cpus cpus) {
    static char setting[64];
    unsigned long long mask = cpus.bits[0];
    if (__builtin_popcountll(mask) != count_cpus(cpus)) SKIP("a mask cannot name these CPUs");
    snprintf(setting, sizeof setting, "GCHeapAffinitizeMask=0x%llx", mask);
    return setting;
}

static const char *as_ranges(Cpus cpus) {
    static char setting[64];
    int length = sprintf(setting, "GCHeapAffinitizeRanges");
    for (int cpu = 0, separator = '='; cpu < MAX_CPUS; cpu++) {
        if (!has_cpu(cpus, cpu)) continue;
        length += sprintf(setting + length, "%c%d", separator, cpu);
        separator = ',';
    }
    return setting;
}

static void check_affinity(const char *(*setting_for)(Cpus)) {
    int64_t cpus = require_cpus(2);
    Cpus one = first_cpus(1), two = first_cpus(2);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", setting_for(one)), 0);
    CHECK_EQ(helpers_after_a_collection("gcServer=1", setting_for(two)), 1);

    ClrThread *thread = ENTER_BOX_HEAP(0, "gcServer=1", "GCNoAffinitize=1", setting_for(one));
    collect(thread, 0);
    CHECK_SOON(own_threads(NULL) == cpus - 1);
    destroy_heap_of(thread);

    /* By now the process has other CPUs than the setting, even on a machine with two. */
    threads_without_a_heap();
    thread = ENTER_BOX_HEAP(0, "gcServer=1", setting_for(two));
    bind_thread_to(one);
    start_cycle(thread);
    CHECK_SOON(own_threads(&two) == 2);
}

TEST(the_affinity_mask_counts_and_binds_them) { check_affinity(as_mask); }
TEST(the_affinity_ranges_count_and_bind_them) { check_affinity(as_ranges); }

static void start_cycle_on_one_cpu(ClrThread *thread, int index) {
    (void)index;
    bind_thread_to(first_cpus(1));
    start_cycle(thread);
}

TEST(they_do_not_inherit_the_cpu_of_a_bound_thread) {
    require_cpus(2);
    Cpus all = first_cpus(MAX_CPUS);
    run_threads(start_exact_heap("GCHeapCount=2"), 1, start_cycle_on_one_cpu);
    CHECK_SOON(own_threads(&all) == 2);
}

/* The settings that trade memory for time: what each does to the heap, at both ends of its range. */
#include "allowances.h"
#include "boxes.h"
#include "filling.h"

typedef struct Figures {
    int64_t young, full, peak, resident, huge;
} Figures;

typedef struct Trial {
    const char *settings;
    void (*program)(ClrThread *);
} Trial;

static Figures figures;

static void run_trial(const void *argument) {
    const Trial *trial = argument;
    ClrThread *thread = start_exact_heap(trial->settings);
    trial->program(thread);
    figures = (Figures){ClrCollectionCount(thread, 0), ClrCollectionCount(thread, 2), peak_resident_bytes(),
                        resident_bytes(), huge_page_bytes()};
}

/* Runs `program` in a process of its own. */
static Figures measure(const char *settings, void (*program)(ClrThread *)) {
    Trial trial = {settings, program};
    set_context("%s", settings);
    CHECK_RETURNS(run_trial, &trial, figures);
    return figures;
}

/* Keeps 32 MB alive, and replaces all of it ten times. */
static void turn_over(ClrThread *thread) {
    Chain chains[32];
    for (int i = 0; i < COUNT_OF(chains); i++) start_chain(thread, &chains[i]);
    for (int i = 0; i < 10 * COUNT_OF(chains); i++) {
        drop_chain(&chains[i % COUNT_OF(chains)]);
        grow_chain(thread, &chains[i % COUNT_OF(chains)], 512, MIB);
    }
}

/* Makes 128 MB of live objects, and drops them. */
static void spike(ClrThread *thread) {
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 512, 128 * MIB);
    ClrPopRoots(thread, 1);
}

static void spike_and_collect(ClrThread *thread) {
    spike(thread);
    collect(thread, 2);
    churn(thread, 256 * MIB);
}

static void spike_and_collect_aggressively(ClrThread *thread) {
    spike(thread);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
}

static void make_garbage(ClrThread *thread) { churn(thread, 64 * MIB); }

TEST(conserving_memory_trades_full_collections_for_a_lower_peak) {
    Figures off = measure("GCgen0size=1M gcConcurrent=0 GCConserveMemory=0", turn_over);
    Figures half = measure("GCgen0size=1M gcConcurrent=0 GCConserveMemory=5", turn_over);
    Figures most = measure("GCgen0size=1M gcConcurrent=0 GCConserveMemory=9", turn_over);
    CHECK_LT(half.peak, off.peak - 8 * MIB);
    CHECK_LT(most.peak, half.peak - 8 * MIB);
    CHECK_GT(half.full, off.full);
    CHECK_GT(most.full, 2 * half.full);
}

/* With 32 MB alive, and once a full collection has found the spike dead. */
static int64_t most_used_after_a_spike(const char *settings) {
    ClrThread *thread = ENTER_BOX_HEAP(0, "gcConcurrent=0", "GCCountedTime=1", settings);
    Chain chains[32];
    for (int i = 0; i < COUNT_OF(chains); i++) start_chain(thread, &chains[i]);
    spike(thread);
    int64_t most = 0, full = ClrCollectionCount(thread, 2);
    for (int i = 0; ClrCollectionCount(thread, 2) < full + 3; i++) {
        drop_chain(&chains[i % COUNT_OF(chains)]);
        grow_chain(thread, &chains[i % COUNT_OF(chains)], 512, MIB);
        int64_t used = ClrGetTotalMemory(thread, false);
        if (ClrCollectionCount(thread, 2) > full && used > most) most = used;
    }
    ClrRestoreRoots(thread, 0);
    destroy_heap_of(thread);
    return most;
}

TEST(a_heap_grows_back_to_its_recent_peak_unless_it_conserves_memory) {
    CHECK_GT(most_used_after_a_spike("GCConserveMemory=0"), 80 * MIB);
    CHECK_LT(most_used_after_a_spike("GCConserveMemory=5"), 52 * MIB);
}

TEST(conserving_memory_lowers_the_peak_of_concurrent_cycles) {
    Figures off = measure("GCgen0size=1M GCConserveMemory=0", turn_over);
    Figures most = measure("GCgen0size=1M GCConserveMemory=9", turn_over);
    CHECK_LT(most.peak, off.peak - 16 * MIB);
    CHECK_GT(most.full, off.full);
}

TEST(a_high_memory_load_keeps_the_heap_small) {
    Figures low = measure("GCgen0size=1M GCTotalPhysicalMemory=1G GCHighMemPercent=99", turn_over);
    Figures high = measure("GCgen0size=1M GCTotalPhysicalMemory=1G GCHighMemPercent=1", turn_over);
    CHECK_LT(high.peak, low.peak - 16 * MIB);
    CHECK_GT(high.full, 2 * low.full);
}

TEST(retain_vm_keeps_free_memory_unless_it_is_wanted) {
    CHECK_LT(measure("GCRetainVM=0" MODEST_RANGE, spike_and_collect).resident, 32 * MIB);
    CHECK_GT(measure("GCRetainVM=1", spike_and_collect).resident, 128 * MIB);
    CHECK_LT(measure("GCRetainVM=1" MODEST_RANGE, spike_and_collect_aggressively).resident,
             16 * MIB + SYSTEM_BYTES);
    const char *loaded = "GCRetainVM=1 GCTotalPhysicalMemory=4G GCHighMemPercent=1" MODEST_RANGE;
    CHECK_LT(measure(loaded, spike_and_collect).resident, 48 * MIB);
}

TEST(large_pages_back_even_a_small_heap) {
    REQUIRE(HUGE_PAGES);
    if (measure("", spike).huge == 0) SKIP("the kernel gives no transparent huge pages");
    CHECK_EQ(measure("GCLargePages=0", make_garbage).huge, 0);
    CHECK_GE(measure("GCLargePages=1", make_garbage).huge, 2 * MIB);
}

TEST(large_pages_give_way_to_a_hard_limit) {
    ClrThread *thread = start_exact_heap("GCLargePages=1 GCHeapHardLimit=32M");
    int64_t before = resident_bytes();
    CHECK_GE(capacity_for(thread, 20 * KIB, false), 26 * MIB);
    CHECK_LE(peak_resident_bytes() - before, 32 * MIB + CODE_BYTES);
    CHECK_EQ(reported_setting("GCLargePages"), 0);
}

TEST(gen0size_fixes_the_young_budget) {
    CHECK_BETWEEN(measure("GCgen0size=64K", make_garbage).young, 1000, 1200);
    CHECK_BETWEEN(measure("GCgen0size=8M", make_garbage).young, 7, 8);
    CHECK_EQ(measure("GCgen0size=65536G", make_garbage).young, 0);
}

TEST(the_greatest_gen0size_yields_to_a_limit) {
    CHECK_LT(measure("GCgen0size=65536G GCHeapHardLimit=16M", make_garbage).peak, 20 * MIB + SYSTEM_BYTES);
}

TEST(the_maximum_budget_caps_the_growth_of_the_young_budget) {
    CHECK_GE(measure("GCGen0MaxBudget=64K", spike).young, 2000);
    CHECK_BETWEEN(measure("GCGen0MaxBudget=4M GCPauseGoal=60000 GCCountedTime=1", spike).young, 32, 40);
    /* Four collections take it to 4 MB, two sample, and each other one lets it double. */
    CHECK_LE(measure("GCGen0MaxBudget=65536G GCPauseGoal=60000 GCCountedTime=1", spike).young, 11);
}

TEST(the_least_region_range_bounds_the_heap) {
    CHECK_BETWEEN(capacity_for(start_exact_heap("GCRegionRange=8M"), 256, false), 7 * MIB, 8 * MIB);
    CHECK_CONTAINS(ClrLastErrorMessage(), "GCRegionRange");
}

TEST(the_greatest_region_range_costs_only_addresses) {
    skip_under(WINE, "Wine keeps a resident byte for each page that is reserved");
    ClrThread *thread = start_exact_heap("GCRegionRange=65536G");
    CHECK_EQ(reported_setting("GCRegionRange"), thread->heapSize);
    spike_and_collect(thread);
    CHECK_LT(resident_bytes(), 32 * MIB);
}

TEST(the_least_loh_threshold_counts_against_the_loh_limit) {
    ClrThread *thread = start_exact_heap(
        "GCLOHThreshold=85000 GCHeapHardLimitSOH=32M GCHeapHardLimitLOH=4M GCHeapHardLimitPOH=4M");
    CHECK_GT(capacity_for(thread, 84992, false), 28 * MIB);
    CHECK_BETWEEN(capacity_for(thread, 85000, false), 3 * MIB, 4 * MIB);
}

TEST(the_greatest_loh_threshold_leaves_no_object_large) {
    ClrThread *thread = start_exact_heap("GCLOHThreshold=65536G");
    ClrObject *big = new_bytes(thread, 64 * MIB, 1, false);
    CHECK_EQ(ClrGetGeneration(thread, big), 0);
    CHECK_TEXT(heap_of_only_object(thread, big), "soh");
}

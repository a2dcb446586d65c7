#include "cycles.h"

bool is_marking(const ClrThread *thread) { return thread->writeWatch != NULL; }

void start_cycle(ClrThread *thread) {
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    CHECK(is_marking(thread));
}

void churn_until_a_collection(ClrThread *thread) {
    for (int64_t count = ClrCollectionCount(thread, 0); ClrCollectionCount(thread, 0) == count;)
        churn(thread, KIB);
}

void start_cycle_and_mark(ClrThread *thread) {
    start_cycle(thread);
    churn_until_a_collection(thread);
    CHECK(is_marking(thread));
}

void use_idle_time(ClrThread *thread) { CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0); }

void finish_cycle(ClrThread *thread) {
    ClrMemoryInfo before = last_collection(thread);
    CHECK(is_marking(thread));
    use_idle_time(thread);
    CHECK(!is_marking(thread));
    CHECK_EQ(last_collection(thread).backgroundCount, before.backgroundCount + 1);
    CHECK_EQ(last_collection(thread).fallbackCount, before.fallbackCount);
}

void run_cycle(ClrThread *thread) {
    start_cycle(thread);
    finish_cycle(thread);
}

ClrMemoryInfo last_of_kind(ClrThread *thread, uint32_t kind) {
    ClrMemoryInfo info = {.size = sizeof info};
    CHECK_OK(ClrGetMemoryInfo(thread, kind, &info));
    return info;
}

int64_t require_cpus(int needed) {
    ClrThread *thread = enter_new_heap(0, "GCHeapCount=1024");
    int64_t cpus = reported_setting("HeapCount");
    destroy_heap_of(thread);
    if (cpus < needed) SKIP("it needs %d CPUs", needed);
    return cpus;
}

Cpus first_cpus(int count) {
    Cpus cpus = allowed_cpus();
    for (int cpu = 0; cpu < MAX_CPUS; cpu++)
        if (has_cpu(cpus, cpu) && count-- <= 0) cpus.bits[cpu / 64] ^= UINT64_C(1) << cpu % 64;
    return cpus;
}

Cpus only_cpu(int cpu) {
    Cpus cpus = {{0}};
    cpus.bits[cpu / 64] = UINT64_C(1) << cpu % 64;
    return cpus;
}

bool has_cpu(Cpus cpus, int cpu) { return cpus.bits[cpu / 64] >> cpu % 64 & 1; }

int count_cpus(Cpus cpus) {
    int count = 0;
    for (int i = 0; i < COUNT_OF(cpus.bits); i++) count += __builtin_popcountll(cpus.bits[i]);
    return count;
}

int own_threads(const Cpus *cpus) { return count_threads("clrheap-", cpus); }

int all_threads(void) { return count_threads("", NULL); }

void nap(void) { sleep_for(1000); }

void cycles_wait(const char *file, int line, const char *condition, int naps) {
    /* A time-out would not say where. */
    if (naps == 30000) printf("%s:%d: still waiting for %s\n", file, line, condition), fflush(stdout);
    nap();
}

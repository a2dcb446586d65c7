#include "cycles.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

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

cpu_set_t first_cpus(int count) {
    cpu_set_t cpus;
    CHECK_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus) && count-- <= 0) CPU_CLR(cpu, &cpus);
    return cpus;
}

void bind_to(cpu_set_t cpus) { CHECK_EQ(sched_setaffinity(0, sizeof cpus, &cpus), 0); }

static int count_threads(const char *prefix, const cpu_set_t *cpus) {
    glob_t found;
    int count = 0;
    CHECK_EQ(glob("/proc/self/task/*/comm", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char name[32] = "";
        cpu_set_t actual;
        pid_t id = atoi(found.gl_pathv[i] + strlen("/proc/self/task/"));
        FILE *file = fopen(found.gl_pathv[i], "r");
        if (!file) continue;
        count += fgets(name, sizeof name, file) && strncmp(name, prefix, strlen(prefix)) == 0 &&
                 (!cpus || (sched_getaffinity(id, sizeof actual, &actual) == 0 && CPU_EQUAL(&actual, cpus)));
        fclose(file);
    }
    globfree(&found);
    return count;
}

int own_threads(const cpu_set_t *cpus) { return count_threads("clrheap-", cpus); }

int all_threads(void) { return count_threads("", NULL); }

bool has_signal_handler(void) {
    enum { SIGSETXID = 33 };
    struct {
        uintptr_t handler, flags, restorer, mask;
    } action;
    CHECK_EQ(syscall(SYS_rt_sigaction, SIGSETXID, NULL, &action, sizeof action.mask), 0);
    return action.mask != 0;
}

void nap(void) { usleep(1000); }

void cycles_wait(const char *file, int line, const char *condition, int naps) {
    /* A time-out would not say where. */
    if (naps == 30000) dprintf(STDOUT_FILENO, "%s:%d: still waiting for %s\n", file, line, condition);
    nap();
}

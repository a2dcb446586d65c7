/* Stepping through a concurrent cycle, and looking at the threads that the library starts. */
#ifndef CYCLES_H
#define CYCLES_H

#include "boxes.h"

/* A verified heap in which only the calling thread marks, so that each step below is certain. */
#define ENTER_STEPPED_HEAP()                                                                                 \
    ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "HeapVerify=1", "GCgen0size=1M", "GCCountedTime=1")

/* A verified heap with eight workers, however few the CPUs. Its leader leaves each trace to a helper at
 * first, so a collection that has anything to scan is shared. */
#define ENTER_SHARED_HEAP(flags, setting) ENTER_BOX_HEAP(flags, "GCHeapCount=8", "HeapVerify=1", setting)
#define CHECK_SHARED(thread) CHECK_GT(last_collection(thread).threads, 1)

bool is_marking(const ClrThread *thread);
void start_cycle(ClrThread *thread);
void churn_until_a_collection(ClrThread *thread);

/* Starts a cycle in a stepped heap, and allocates until it has marked what is reachable, if that is little.
 */
void start_cycle_and_mark(ClrThread *thread);

/* Gives the cycle all the idle time that it wants, and checks that it has ended as a concurrent one. */
void finish_cycle(ClrThread *thread);

/* Starts one and finishes it. */
void run_cycle(ClrThread *thread);

/* Does all the work that is due. With a real deadline, one stalled pause would leave some undone. */
void use_idle_time(ClrThread *thread);

ClrMemoryInfo last_of_kind(ClrThread *thread, uint32_t kind);

/* The CPUs that a heap may use. It skips the case if they are fewer than `needed`. */
int64_t require_cpus(int needed);

/* The first `count` CPUs that the calling thread may run on. */
Cpus first_cpus(int count);
Cpus only_cpu(int cpu);
bool has_cpu(Cpus cpus, int cpu);
int count_cpus(Cpus cpus);

/* The threads of the process that have a name of the library's and, unless that is NULL, exactly `cpus`. */
int own_threads(const Cpus *cpus);
int all_threads(void);

/* Waits for what another thread is about to do. Only the time limit of the case ends the wait. */
#define CHECK_SOON(condition)                                                                                \
    for (int naps = 0; !(condition); naps++) cycles_wait(__FILE__, __LINE__, #condition, naps)

void nap(void);

void cycles_wait(const char *file, int line, const char *condition, int naps);

#endif

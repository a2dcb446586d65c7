/* What the manuals of Linux and glibc say, and a host may rely on. */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "scenes.h"

/* Counts the other threads that may run on fewer CPUs than `cpus`. */
static int count_confined_threads(const cpu_set_t *cpus, int *all) {
    DIR *tasks = opendir("/proc/self/task");
    CHECK(tasks);
    int confined = *all = 0;
    for (struct dirent *task; (task = readdir(tasks));) {
        cpu_set_t own;
        int id = atoi(task->d_name);
        if (id == 0 || id == gettid() || sched_getaffinity(id, sizeof own, &own) != 0) continue;
        ++*all;
        confined += !CPU_EQUAL(&own, cpus);
    }
    closedir(tasks);
    return confined;
}

static void collect_on_one_cpu(ClrThread *thread, int index) {
    (void)index;
    cpu_set_t cpus, one;
    CHECK_EQ(sched_getaffinity(0, sizeof cpus, &cpus), 0);
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    CHECK_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    int before, after;
    count_confined_threads(&cpus, &before);
    collect(thread, 2);
    /* A helper chooses its CPUs once it runs. */
    while (count_confined_threads(&cpus, &after) != 0) usleep(1000);
    if (after == before) SKIP("a heap starts no thread on one CPU");
}

TEST(helpers_do_not_inherit_the_cpu_of_a_bound_thread) {
    run_threads(start_exact_heap("GCHeapCount=2"), 1, collect_on_one_cpu);
}

TEST(a_lack_of_thread_keys_is_not_remembered) {
    pthread_key_t key, last = 0;
    while (pthread_key_create(&key, NULL) == 0) last = key;
    CHECK_NULL(ClrCurrentThread(), CLR_OUT_OF_MEMORY, "thread's exit");
    CHECK_EQ(pthread_key_delete(last), 0);
    CHECK(ClrCurrentThread());
}

TEST(the_search_for_a_sanitizer_leaves_no_dlerror) {
    dlerror();
    collect(start_conservative_heap(""), 0);
    CHECK_TEXT(dlerror(), NULL);
}

TEST(locked_pages_that_cannot_be_given_back_are_zeroed) {
    enum { LENGTH = 256 * KIB };
    ClrThread *thread = start_exact_heap("");
    void *first = ClrElements(new_bytes(thread, LENGTH, 0xAB, false));
    if (mlock(first, LENGTH) != 0) SKIP("the process may not lock memory");
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    void *second = ClrElements(ClrNewArray(thread, bytes_type, LENGTH));
    CHECK_LT(labs((char *)second - (char *)first), LENGTH);
    CHECK_BYTES(second, 0, LENGTH);
}

static atomic_bool stalls;
static sem_t stalled, forked;

/* The library's calls come here. */
int open64(const char *path, int flags, ...) {
    if (strcmp(path, "/proc/self/mountinfo") == 0 && atomic_exchange(&stalls, false)) {
        sem_post(&stalled);
        sem_wait(&forked);
    }
    return openat(AT_FDCWD, path, flags, 0);
}

static void *create_heap(void *unused) {
    CHECK_OK(ClrDestroyHeap(ClrCreateHeap(NULL)));
    return unused;
}

static void create_heap_in_child(const void *unused) { create_heap((void *)unused); }

TEST(a_fork_during_the_search_for_cgroups_leaves_no_lock_held) {
    sem_init(&stalled, 0, 0), sem_init(&forked, 0, 0);
    stalls = true;
    pthread_t other;
    CHECK_EQ(pthread_create(&other, NULL, create_heap, NULL), 0);
    sem_wait(&stalled);
    CHECK_PASSES(create_heap_in_child, NULL);
    sem_post(&forked);
    CHECK_EQ(pthread_join(other, NULL), 0);
}

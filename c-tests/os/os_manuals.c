/* What the manuals of the systems and their C libraries say, and a host may rely on. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cycles.h"

static void collect_on_one_cpu(ClrThread *thread, int index) {
    (void)index;
    Cpus cpus = allowed_cpus();
    bind_thread_to(only_cpu(present_cpu()));
    int before = all_threads();
    collect(thread, 2);
    if (all_threads() == before) SKIP("a heap starts no thread on one CPU");
    /* A helper chooses its CPUs once it runs. */
    CHECK_SOON(count_threads("", &cpus) == all_threads() - 1);
}

TEST(helpers_do_not_inherit_the_cpu_of_a_bound_thread) {
    run_threads(start_exact_heap("GCHeapCount=2"), 1, collect_on_one_cpu);
}

TEST(a_lack_of_thread_keys_is_not_remembered) {
    REQUIRE(THREAD_KEYS);
    pthread_key_t key, last = 0;
    while (pthread_key_create(&key, NULL) == 0) last = key;
    CHECK_NULL(ClrCurrentThread(), CLR_OUT_OF_MEMORY, "thread's exit");
    CHECK_EQ(pthread_key_delete(last), 0);
    CHECK(ClrCurrentThread());
}

TEST(locked_pages_that_cannot_be_given_back_are_zeroed) {
    enum { LENGTH = 256 * KIB };
    ClrThread *thread = start_exact_heap("");
    void *first = ClrElements(new_bytes(thread, LENGTH, 0xAB, false));
    if (!lock_pages(first, LENGTH)) SKIP("the process may not lock memory");
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    void *second = ClrElements(ClrNewArray(thread, bytes_type, LENGTH));
    CHECK_LT(llabs((char *)second - (char *)first), LENGTH);
    CHECK_BYTES(second, 0, LENGTH);
}

#if IS_LINUX
#include <dlfcn.h>

TEST(the_search_for_a_sanitizer_leaves_no_dlerror) {
    dlerror();
    collect(start_conservative_heap(""), 0);
    CHECK_TEXT(dlerror(), NULL);
}

static atomic_bool stalls;
static sem_t stalled, forked;

int LIBRARYS_OPEN(const char *path, int flags, ...) {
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

#else
LEFT_OUT(the_search_for_cgroups, CGROUPS)
#endif

/* However the host's threads end, the heap goes on and the process ends with the last of them. */
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

#include "cycles.h"

/* glibc takes this out of the stack of each thread, the library's included. */
static _Thread_local volatile char scratch[MIB];

TEST(big_thread_locals_leave_the_heap_its_threads) {
    require_cpus(2);
    scratch[0] = 1;
    ClrThread *thread = start_conservative_heap("GCHeapCount=2");
    Node *list = new_list(thread, 500000);
    start_cycle(thread);
    CHECK_SOON(own_threads(NULL) == 2);
    compact(thread);
    CHECK_LIST(list, 500000);
}

/* ---- Destructors ---- */

static ClrHeap *heap;
static bool ends_native;

static void allocate_in_last_round(void *round) {
    if ((intptr_t)round < last_round_of_destructors) {
        call_at_thread_end(allocate_in_last_round, (char *)round + 1);
        return;
    }
    ClrThread *thread = ClrAttachThread(heap);
    Node *list = new_list(thread, 100);
    collect(thread, 0);
    CHECK_LIST(list, 100);
    if (ends_native) CHECK_OK(ClrEnterNative(thread));
}

static void (*destructor)(void *) = allocate_in_last_round;

static void *end_late(void *attaches_early) {
    if (attaches_early) CHECK(ClrAttachThread(heap));
    call_at_thread_end(destructor, (void *)1);
    return NULL;
}

static void run_late_threads(ClrThread *thread, int count) {
    for (intptr_t i = 0; i < count; i++) {
        pthread_t id;
        ends_native = i & 2;
        CHECK_OK(ClrEnterNative(thread));
        CHECK_EQ(pthread_create(&id, NULL, end_late, (void *)(i & 1)), 0);
        CHECK_EQ(pthread_join(id, NULL), 0);
        CHECK_OK(ClrLeaveNative(thread));
    }
}

TEST(a_thread_that_allocates_in_its_last_destructor_leaves_nothing_behind) {
    skip_under(ANY_TOOL, "the tool has no robust mutexes, or ends threads in that round itself");
    ClrThread *thread = enter_new_heap(0, "HeapVerify=1");
    heap = ClrHeapOf(thread);
    run_late_threads(thread, 20);
    int64_t before = HAS_MALLOC_FIGURES ? malloced_bytes() : 0;
    run_late_threads(thread, 400);
    if (HAS_MALLOC_FIGURES) CHECK_LT(malloced_bytes(), before + 16 * KIB);
    CHECK_EQ(live_bytes(thread).small, 0);
    run_late_threads(thread, 1);
    destroy_heap_of(thread);
}

static _Thread_local Node *volatile own;
static sem_t is_ending, has_collected;

static void read_after_a_collection(void *value) {
    sem_post(&is_ending);
    sem_wait(&has_collected);
    /* MinGW emulates such variables, and has freed them by now. */
    if (IS_LINUX) CHECK_NODE(own, 1);
    CHECK_NODE(value, 2);
    CHECK(FastAllocateString(1));
}

static NOINLINE void fill_variables(ClrThread *thread) {
    own = new_node(thread, 1);
    call_at_thread_end(read_after_a_collection, new_node(thread, 2));
}

static void *end_with_variables(void *unused) {
    return fill_variables(ClrCurrentThread()), wipe_stack(), unused;
}

TEST(a_destructor_finds_the_objects_of_its_threads_variables_and_needs_no_signal) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    sem_init(&is_ending, 0, 0), sem_init(&has_collected, 0, 0);
    pthread_t id;
    CHECK_EQ(pthread_create(&id, NULL, end_with_variables, NULL), 0);
    sem_wait(&is_ending);
    churn(thread, 4 * MIB);
    compact(thread);
    sem_post(&has_collected);
    CHECK_EQ(pthread_join(id, NULL), 0);
    CHECK_EQ(live_bytes(thread).small, 0);
    CHECK(!has_signal_handler());
}

static void outlive_the_heap(void *unused) {
    (void)unused;
    CHECK_EQ(ClrFindThread(heap), NULL);
    sem_post(&is_ending);
    sem_wait(&has_collected);
    CHECK_NULL(ClrAttachThread(heap), CLR_ARGUMENT, "destroyed");
}

TEST(a_thread_in_its_destructors_does_not_keep_a_heap_from_being_destroyed) {
    ClrThread *thread = enter_new_heap(0, NULL);
    heap = ClrHeapOf(thread);
    destructor = outlive_the_heap;
    sem_init(&is_ending, 0, 0), sem_init(&has_collected, 0, 0);
    pthread_t id;
    CHECK_EQ(pthread_create(&id, NULL, end_late, heap), 0);
    sem_wait(&is_ending);
    destroy_heap_of(thread);
    sem_post(&has_collected);
    CHECK_EQ(pthread_join(id, NULL), 0);
}

/* ---- The first thread's pthread_exit ---- */

static void *start_the_heaps_threads(void *unused) {
    ClrThread *thread = ClrCurrentThread();
    new_list(thread, 2000000);
    start_cycle(thread);
    CHECK_SOON(own_threads(NULL) != 0);
    return unused;
}

#ifdef _WIN32
#include <windows.h>

/* winpthreads can join only the threads that it has started. */
static void *joinable_self(void) { return OpenThread(SYNCHRONIZE, FALSE, GetCurrentThreadId()); }
static void join_first(void *first) { CHECK_EQ(WaitForSingleObject(first, INFINITE), WAIT_OBJECT_0); }
#else
static void *joinable_self(void) { return (void *)pthread_self(); }
static void join_first(void *first) { CHECK_EQ(pthread_join((pthread_t)first, NULL), 0); }
#endif

static void *start_them_after_the_first_has_ended(void *first) {
    join_first(first);
    CHECK_SOON(own_threads(NULL) == 0);
    return start_the_heaps_threads(NULL);
}

enum Ending { ALONE, DETACHED, NEVER_ATTACHED, BEFORE_A_WORKER, AFTER_A_LATE_THREAD, ENDINGS };

static void end_first_thread(const void *argument) {
    enum Ending ending = *(const enum Ending *)argument;
    pthread_t id;
    define_fixture_types();
    if (ending == NEVER_ATTACHED) {
        CHECK_EQ(pthread_create(&id, NULL, start_the_heaps_threads, NULL), 0);
        CHECK_EQ(pthread_join(id, NULL), 0);
    } else {
        start_the_heaps_threads(NULL);
    }
    if (ending == AFTER_A_LATE_THREAD) run_late_threads(ClrCurrentThread(), 3);
    if (ending == DETACHED) CHECK_OK(ClrDetachThread(ClrCurrentThread()));
    if (ending == BEFORE_A_WORKER)
        CHECK_EQ(pthread_create(&id, NULL, start_them_after_the_first_has_ended, joinable_self()), 0);
    pthread_exit(NULL);
}

TEST(the_process_ends_with_the_last_thread_of_the_host) {
    skip_under(ANY_TOOL, "the tool has a thread of its own, or waits for the first");
    for (enum Ending ending = 0; ending < ENDINGS; ending++) {
        set_context("ending %d", ending);
        CHECK_PASSES(end_first_thread, &ending);
    }
}

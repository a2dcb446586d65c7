/* A thread that blocks outside native mode is held: by a signal, or on Windows by suspending it.
 * One that is not shows as a time-out. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cycles.h"

#if IS_LINUX
#include <poll.h>
#endif

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static atomic_bool is_done;
static int ends[2];
static void (*work)(ClrThread *);
static ClrHeap *heap;
static pthread_t worker;

static void *run_worker(void *unused) {
    work(ClrAttachThread(heap));
    pthread_mutex_lock(&mutex);
    is_done = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&mutex);
    CHECK_EQ(write(ends[1], "message", 8), 8);
    return unused;
}

static void start_worker(ClrThread *thread, void (*its_work)(ClrThread *)) {
    heap = ClrHeapOf(thread), work = its_work, is_done = false;
    make_pipe(ends);
    CHECK_EQ(pthread_create(&worker, NULL, run_worker, NULL), 0);
}

static void join(void) { CHECK_EQ(pthread_join(worker, NULL), 0); }

static void await_condition(void) {
    pthread_mutex_lock(&mutex);
    while (!is_done) CHECK_EQ(pthread_cond_wait(&changed, &mutex), 0);
    pthread_mutex_unlock(&mutex);
    join();
}

static void await_message(void) {
#if IS_LINUX
    while (poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1) != 1) CHECK_EQ(errno, EINTR);
#else
    CHECK_EQ(read(ends[0], &(char){0}, 1), 1);
#endif
    join();
}

static void await_in_naps(void) {
    while (!is_done) nap();
    join();
}

static void collect_in_every_way(ClrThread *thread) {
    churn(thread, 4 * MIB);
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
    churn(thread, 4 * MIB);
    compact(thread);
    CHECK_GE(ClrGetTotalAllocatedBytes(thread, true), 8 * MIB);
}

static void check_blocking(ClrThread *thread, void (*await)(void)) {
    Node *list = new_list(thread, 100);
    start_worker(thread, collect_in_every_way);
    await();
    CHECK_LIST(list, 100);
    CHECK_LIST(new_list(thread, 100), 100);
}

static void check_every_way_to_block(ClrThread *thread) {
    void (*ways[])(void) = {join, await_condition, await_message, await_in_naps};
    warnings();
    for (int i = 0; i < COUNT_OF(ways); i++) check_blocking(thread, ways[i]);
    CHECK_EQ(count_warnings("growing"), 0);
}

TEST(its_locals_are_roots) { check_every_way_to_block(start_conservative_heap("HeapVerify=1")); }
TEST(its_locals_are_roots_in_an_exact_heap_too) {
    check_every_way_to_block(start_exact_heap("HeapVerify=1"));
}

TEST(a_read_into_an_object_is_restarted) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    char *buffer = ClrElements(new_bytes(thread, 8, 0, false));
    new_node(thread, 0);
    start_worker(thread, collect_in_every_way);
    errno = EDOM;
    CHECK_EQ(read(ends[0], buffer, 8), 8);
    CHECK_EQ(errno, EDOM);
    join();
    CHECK_TEXT(buffer, "message");
}

static void collect_in_child(const void *unused) {
    (void)unused;
    check_blocking(ClrCurrentThread(), join);
}

static void fork_a_child(ClrThread *thread) {
    (void)thread;
    CHECK_PASSES(collect_in_child, NULL);
}

TEST(it_holds_up_no_fork) {
    REQUIRE(FORK);
    start_worker(start_conservative_heap(""), fork_a_child);
    join();
}

#if HAS_FORK

static atomic_bool is_forking;

static void note_fork(void) { is_forking = true; }

/* The delay gives the fork time to lose its patience with the writer. */
static void *drain_later(void *unused) {
    CHECK_SOON(is_forking);
    sleep_for(200000);
    for (char bytes[4096]; read(ends[0], bytes, sizeof bytes) > 0;) continue;
    return unused;
}

static void flush_all_streams(ClrThread *thread) {
    static char buffer[MIB], text[MIB / 2];
    FILE *stream = fdopen(ends[1], "w");
    setvbuf(stream, buffer, _IOFBF, sizeof buffer);
    fwrite(text, 1, sizeof text, stream);
    CHECK_EQ(fflush(NULL), 0);
    ClrPoll(thread);
}

static void allocate_in_child(const void *unused) { (void)unused, CHECK(FastAllocateString(1)); }

TEST(it_is_not_held_with_a_lock_that_fork_needs) {
    skip_under(EMULATOR, "the tool cannot fork while there are other threads");
    pthread_t reader;
    start_worker(start_conservative_heap(""), flush_all_streams);
    CHECK_EQ(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, -1), 1);
    CHECK_EQ(pthread_atfork(note_fork, NULL, NULL), 0);
    CHECK_EQ(pthread_create(&reader, NULL, drain_later, NULL), 0);
    CHECK_PASSES(allocate_in_child, NULL);
    join();
}

#else
LEFT_OUT(it_is_not_held_with_a_lock_that_fork_needs, FORK)
#endif

static Node *handed_over;

static void age_all_and_hand_over(ClrThread *thread) {
    make_old(thread);
    handed_over = new_node(thread, 5);
}

/* No call that may collect has come since the allocation. */
TEST(its_first_store_into_a_new_object_still_needs_no_barrier) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    CHECK_OK(ClrAddRoots(thread, &handed_over, 1));
    NodeArray *array = new_nodes(thread, 50000, false);
    start_worker(thread, age_all_and_hand_over);
    join();
    array->items[49999] = handed_over;
    handed_over = NULL;
    ClrPushRoot(thread, &array);
    collect(thread, 0);
    CHECK_NODE(array->items[49999], 5);
}

static void start_a_cycle(ClrThread *thread) { start_cycle(thread); }

TEST(its_barrier_knows_of_a_cycle_that_began_meanwhile) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_NO_THREADS, NULL);
    new_node(thread, 0);
    start_worker(thread, start_a_cycle);
    join();
    CHECK(is_marking(thread));
    CHECK_EQ(thread->fastLimit, 0);
}

static void make_garbage(ClrThread *thread) { churn(thread, 512 * MIB); }

TEST(the_young_budget_pays_for_the_signals) {
    skip_under(ANY_TOOL, "it only counts");
    ClrThread *thread = start_conservative_heap("");
    start_worker(thread, make_garbage);
    join();
    CHECK_LT(ClrCollectionCount(thread, 0), 300);
}

#if HAS_PROC

static atomic_int looks_at_threads;

int LIBRARYS_OPEN(const char *path, int flags, ...) {
    looks_at_threads += strstr(path, "/proc/self/task/") == path;
    CHECK(!(flags & O_CREAT));
    return openat(AT_FDCWD, path, flags);
}

static void collect_until_no_file_is_read(ClrThread *thread) {
    for (int tries = 0, before = -1; looks_at_threads != before; tries++) {
        CHECK_LT(tries, 1000);
        before = looks_at_threads;
        collect(thread, 0);
        nap();
    }
    CHECK_GT(looks_at_threads, 0);
}

TEST(once_it_is_known_to_block_a_pause_reads_no_file_about_it) {
    start_worker(start_exact_heap(""), collect_until_no_file_is_read);
    join();
}

#else
LEFT_OUT(once_it_is_known_to_block_a_pause_reads_no_file_about_it, PROC)
#endif

/* ---- Which signal, and when ---- */

#if HAS_SIGNALS

static void not_ours(int number) { FAIL("the host's handler got signal %d", number); }

TEST(the_host_may_handle_every_signal_that_it_can) {
    for (int number = 1; number <= SIGRTMAX; number++)
        if (number != SIGALRM && number != SIGSEGV) signal(number, not_ours);
    check_blocking(start_conservative_heap(""), join);
    CHECK(has_signal_handler());
}

static sigset_t all;

static void await_a_signal(void) {
    int number = 0;
    CHECK_EQ(sigwait(&all, &number), 0);
    CHECK_EQ(number, SIGTERM);
    join();
}

static void collect_and_end(ClrThread *thread) {
    collect_in_every_way(thread);
    kill(getpid(), SIGTERM);
}

TEST(or_block_them_all_and_wait_for_any) {
    skip_under(EMULATOR, "the tool has a thread of its own");
    ClrThread *thread = start_conservative_heap("");
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    check_blocking(thread, join);
    start_worker(thread, collect_and_end);
    await_a_signal();
}

static void collect_and_set_the_group(ClrThread *thread) {
    collect_in_every_way(thread);
    CHECK_EQ(setgid(getgid()), 0);
    collect_in_every_way(thread);
}

TEST(the_c_library_still_gets_its_own_use_of_the_signal) {
    start_worker(start_conservative_heap(""), collect_and_set_the_group);
    join();
}

#else
LEFT_OUT(the_host_keeps_every_signal, SIGNALS)
#endif

static void collect_often(ClrThread *thread, int index) {
    for (int i = 0; i < 300; i++) {
        collect(thread, (i + index) % 3);
        CHECK_OK(ClrEnterNative(thread));
        sleep_for(200);
        CHECK_OK(ClrLeaveNative(thread));
    }
}

TEST(threads_that_use_native_mode_or_wait_in_the_library_get_no_handler) {
    skip_under(ANY_TOOL, "the tool blocks threads itself");
    run_threads(start_conservative_heap(""), 8, collect_often);
    CHECK(!has_signal_handler());
}

static void collect_for_idleness(ClrThread *thread) {
    churn(thread, 900 * KIB);
    CHECK_EQ(ClrCollectIdle(thread, 0), 1);
    CHECK_EQ(ClrCollectIdle(thread, INT64_MAX), 0);
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
}

TEST(idle_time_does_without_its_collection_rather_than_signal) {
    start_worker(start_conservative_heap("GCgen0size=1M"), collect_for_idleness);
    join();
    CHECK(!has_signal_handler());
}

/* ---- Many at once ---- */

enum { THREADS = 6, TURNS = 300 };
static Node *shared;

/* Each allocates under one lock, for which the others wait outside native mode. */
static void *take_turns(void *unused) {
    ClrThread *thread = ClrCurrentThread();
    Node *own = new_list(thread, 50);
    for (int i = 0; i < TURNS; i++) {
        Node *node = new_node(thread, 0);
        pthread_mutex_lock(&mutex);
        node->next = shared;
        node->id = shared ? shared->id - 1 : THREADS * TURNS - 1;
        shared = node;
        churn(thread, 32 * KIB);
        pthread_mutex_unlock(&mutex);
    }
    CHECK_LIST(own, 50);
    return unused;
}

TEST(threads_share_a_lock_with_no_native_mode_at_all) {
    start_conservative_heap("HeapVerify=1 GCgen0size=256K");
    pthread_t ids[THREADS];
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_create(&ids[i], NULL, take_turns, NULL), 0);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(pthread_join(ids[i], NULL), 0);
    CHECK_LIST(shared, THREADS * TURNS);
}

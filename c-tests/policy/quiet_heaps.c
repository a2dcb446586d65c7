/* A program that drops its data and goes quiet gets the memory back, whatever it does meanwhile. That takes
 * seconds. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "cycles.h"
#include "filling.h"

enum { SPIKE = 192 * MIB };

static pthread_t spiker;

static NOINLINE void spike(ClrThread *thread) {
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 512, SPIKE);
    CHECK_GE(resident_bytes(), SPIKE);
    ClrPopRoots(thread, 1);
}

static ClrThread *after_spike(uint32_t flags, ClrHooks hooks) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS | flags, NULL);
    spiker = pthread_self();
    set_hooks(thread, hooks);
    spike(thread);
    return thread;
}

static bool has_shrunk(void) { return resident_bytes() < SPIKE / 4; }

static void sleep_until_shrunk(ClrThread *thread) {
    CHECK_OK(ClrEnterNative(thread));
    CHECK_SOON(has_shrunk());
}

static atomic_int calls, calls_elsewhere;

static void count_call(void) {
    calls++;
    calls_elsewhere += !pthread_equal(pthread_self(), spiker);
}
static void on_collected(void *context, const ClrCollectionEvent *event) {
    (void)context, (void)event, count_call();
}
static void on_scan(void *context, ClrVisitor *visitor) { (void)context, (void)visitor, count_call(); }

#if HAS_PROC
#include <glob.h>

/* How often the library's threads have gone to sleep, or -1 if one is awake, with or without a CPU. */
static int64_t count_sleeps(void) {
    glob_t found;
    int64_t sum = 0;
    bool is_any_awake = false;
    CHECK_EQ(glob("/proc/self/task/*/status", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        FILE *file = fopen(found.gl_pathv[i], "r");
        long is_ours = 0, count = 0;
        for (char line[256]; fgets(line, sizeof line, file);) {
            is_ours |= strstr(line, "Name:\tclrheap-") == line;
            is_any_awake |= is_ours && strstr(line, "State:\t") == line && !strstr(line, "(sleeping)");
            sscanf(line, "voluntary_ctxt_switches: %ld", &count);
        }
        sum += is_ours * count;
        fclose(file);
    }
    globfree(&found);
    return is_any_awake ? -1 : sum;
}

/* Waits until they sleep for longer than between two tasks, and gives that count. */
static int64_t await_rest(void) {
    for (;;) {
        int64_t sleeps = count_sleeps();
        sleep(1);
        if (sleeps >= 0 && count_sleeps() == sleeps) return sleeps;
    }
}

TEST(once_it_has_shrunk_nothing_wakes) {
    sleep_until_shrunk(after_spike(0, (ClrHooks){.collected = on_collected}));
    CHECK_SOON(resident_bytes() < 16 * MIB);
    int64_t sleeps = await_rest();
    CHECK_GT(sleeps, 0);
    /* Longer than the quiet time before a collection. */
    sleep(6);
    CHECK_EQ(count_sleeps(), sleeps);
}
#else
LEFT_OUT(once_it_has_shrunk_nothing_wakes, PROC)
#endif

TEST(while_it_sleeps_and_the_news_comes_on_its_own_thread) {
    ClrThread *thread = after_spike(0, (ClrHooks){.collected = on_collected});
    sleep_until_shrunk(thread);
    CHECK_LT(calls, ClrCollectionCount(thread, 0));
    CHECK_OK(ClrLeaveNative(thread));
    CHECK_EQ(calls, ClrCollectionCount(thread, 0));
    CHECK_EQ(calls_elsewhere, 0);
}

TEST(on_one_cpu_and_with_no_thread_attached) {
    bind_to(only_cpu(present_cpu()));
    CHECK_OK(ClrDetachThread(after_spike(0, (ClrHooks){0})));
    CHECK_SOON(has_shrunk());
}

static void sleep_in_child(const void *thread) { sleep_until_shrunk((ClrThread *)thread); }

TEST(in_the_child_of_a_fork) {
    REQUIRE(FORK);
    CHECK_PASSES(sleep_in_child, after_spike(0, (ClrHooks){0}));
}

TEST(one_array_that_no_collection_has_seen) {
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_BARRIERS, NULL);
    new_bytes(thread, SPIKE, 1, false);
    CHECK(!has_shrunk());
    sleep_until_shrunk(thread);
}

TEST(data_that_is_dropped_after_the_heap_has_come_to_rest_and_leaves_scattered_survivors) {
    enum { COUNT = SPIKE / 512, LENGTH = 512 - ARRAY_BASE_BYTES };
    ClrThread *thread = start_exact_heap("");
    NodeArray *all = new_nodes(thread, COUNT, false);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < COUNT; i++)
        CLR_STORE(thread, all->items[i], (Node *)new_bytes(thread, LENGTH, 1, false));
    collect(thread, 2);
    int64_t before = ClrCollectionCount(thread, 2);
    CHECK_OK(ClrEnterNative(thread));
    CHECK_SOON(ClrCollectionCount(thread, 2) == before + 2);
    CHECK_OK(ClrLeaveNative(thread));
    for (int i = 0; i < COUNT; i++)
        if (i % 32) all->items[i] = NULL;
    sleep_until_shrunk(thread);
    CHECK_OK(ClrLeaveNative(thread));
    for (int i = 0; i < COUNT; i += 32) CHECK_BYTES(ClrElements((ClrObject *)all->items[i]), 1, LENGTH);
}

TEST(hooks_run_on_a_thread_of_the_librarys_if_the_host_has_agreed) {
    sleep_until_shrunk(after_spike(CLR_HEAP_CALLBACKS_ON_ANY_THREAD, (ClrHooks){.scanRoots = on_scan}));
    CHECK_GT(calls_elsewhere, 0);
}

TEST(otherwise_the_host_collects_when_it_leaves_native_mode) {
    ClrThread *thread = after_spike(0, (ClrHooks){.scanRoots = on_scan});
    while (!has_shrunk()) {
        CHECK_OK(ClrEnterNative(thread));
        CHECK_SOON(has_shrunk() || __atomic_load_n(&thread->pollRequested, __ATOMIC_RELAXED));
        CHECK_OK(ClrLeaveNative(thread));
    }
    CHECK_EQ(calls_elsewhere, 0);
}

TEST(a_thread_that_sleeps_outside_native_mode_is_not_signalled_but_collects_at_its_next_allocation) {
    ClrThread *thread = after_spike(0, (ClrHooks){0});
    while (!has_shrunk()) {
        CHECK_EQ(usleep(100000), 0);
        CHECK(FastAllocateString(1));
    }
    CHECK(!has_signal_handler());
    CHECK_LIST(new_list(thread, 10), 10);
}

TEST(with_no_threads_while_it_allocates_slowly) {
    ClrThread *thread = after_spike(CLR_HEAP_NO_THREADS, (ClrHooks){0});
    CHECK_SOON((churn(thread, KIB), has_shrunk()));
}

/* Idle time starts no pause that may not fit, and expects up to twice the last one. */
static int64_t ample_slice(ClrThread *thread) {
    return 50000000 + 2 * last_of_kind(thread, CLR_COLLECTION_EPHEMERAL).pauseDurations[0];
}

TEST(with_no_threads_while_it_offers_idle_time) {
    ClrThread *thread = after_spike(CLR_HEAP_NO_THREADS, (ClrHooks){0});
    CHECK_SOON(ClrCollectIdle(thread, ample_slice(thread)) == 0 && has_shrunk());
    CHECK_EQ(ClrCollectIdle(thread, 0), 0);
}

/* The first thread's stack is wherever the kernel has let it grow, and nowhere else. */
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "scenes.h"

static NOINLINE void descend_and_collect(ClrThread *thread, int megabytes) {
    char frame[MIB];
    erase_bytes(frame, sizeof frame);
    Node *node = new_node(thread, megabytes);
    megabytes ? descend_and_collect(thread, megabytes - 1) : compact(thread);
    CHECK_NODE(node, megabytes);
}

TEST(what_it_has_grown_by_since_the_first_collection_counts) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    collect(thread, 0);
    descend_and_collect(thread, 4);
}

#if HAS_RESOURCE_LIMITS
#include <sys/resource.h>

static void limit_stack(rlim_t bytes) {
    skip_under(ANY_TOOL, "the tool makes the stack");
    struct rlimit limit;
    CHECK_EQ(getrlimit(RLIMIT_STACK, &limit), 0);
    limit.rlim_cur = bytes;
    if (setrlimit(RLIMIT_STACK, &limit) != 0) SKIP("the hard limit on the stack is too low");
}

TEST(a_limit_that_is_raised_later_counts) {
    limit_stack(8 * MIB);
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    collect(thread, 0);
    limit_stack(64 * MIB);
    descend_and_collect(thread, 24);
}

static void collect_unreported(void) {
    CHECK_STATUS(ClrCollect(ClrCurrentThread(), 0, 0), CLR_INVALID_OPERATION, "ClrSwitchFiber");
}

static void run_on_unreported_fiber(void) {
    static char stack[64 * KIB];
    run_on_stack(stack, sizeof stack, collect_unreported);
}

/* The limit at the start of a program decides where the kernel puts everything else. */
TEST(with_no_limit_an_unreported_fiber_is_still_noticed) {
    if (!getenv("STACK_IS_UNLIMITED")) {
        limit_stack(RLIM_INFINITY);
        set_variable("STACK_IS_UNLIMITED", "1");
        execl("/proc/self/exe", "stack_bounds", "--here", __func__, NULL);
        FAIL("the program cannot be run again");
    }
    warnings();
    run_on_unreported_fiber();
    CHECK_EQ(count_warnings("does not know"), 1);
    define_fixture_types();
    descend_and_collect(ClrCurrentThread(), 2);
}

#else
LEFT_OUT(a_limit_that_is_raised_or_lifted, RESOURCE_LIMITS)
#endif

#if HAS_PROC

static void *compact_elsewhere(void *unused) { return compact(ClrCurrentThread()), unused; }

TEST(all_works_without_proc) {
    skip_under(ANY_TOOL, "the tool needs /proc");
    char folder[] = "/tmp/clrheap-root-XXXXXX";
    CHECK(mkdtemp(folder) && chdir(folder) == 0 && rmdir(folder) == 0);
    if (chroot(".") != 0) SKIP("the process may not change its root");
    CHECK_NE(access("/proc/self", F_OK), 0);
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    descend_and_collect(thread, 2);
    Node *list = new_list(thread, 100);
    pthread_t id;
    CHECK_EQ(pthread_create(&id, NULL, compact_elsewhere, NULL), 0);
    CHECK_EQ(pthread_join(id, NULL), 0);
    CHECK_LIST(list, 100);
}

#else
LEFT_OUT(all_works_without_proc, PROC)
#endif

static void descend_in_child(const void *unused) { (void)unused, descend_and_collect(ClrCurrentThread(), 1); }

static void *fork_unattached(void *unused) { return CHECK_PASSES(descend_in_child, NULL), unused; }

TEST(in_the_child_of_another_thread_the_first_has_that_ones_stack) {
    REQUIRE(FORK);
    define_fixture_types();
    pthread_t id;
    CHECK_EQ(pthread_create(&id, NULL, fork_unattached, NULL), 0);
    CHECK_EQ(pthread_join(id, NULL), 0);
}

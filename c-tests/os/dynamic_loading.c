/* The library as a plug-in. This program does not link it. */
#include <pthread.h>
#include <stdatomic.h>

#include "clrheap.h"
#include "harness.h"

#define CALL(library, function) (__extension__(__typeof__(&function)) find_function(library, #function))

static pthread_barrier_t step;

static void use(void *library) {
    for (int i = 0; i < 10000; i++) CHECK(CALL(library, FastAllocateString)(100));
    CHECK_EQ(CALL(library, ClrCollect)(CALL(library, ClrCurrentThread)(), 2, 0), CLR_OK);
    /* A message leaves the thread something to free at its exit. */
    CHECK(!CALL(library, FastAllocateString)(-1));
    CHECK_EQ(CALL(library, ClrEnterNative)(CALL(library, ClrCurrentThread)()), CLR_OK);
}

static void *use_and_outlive(void *library) {
    use(library);
    pthread_barrier_wait(&step);
    pthread_barrier_wait(&step);
    return NULL;
}

static void do_nothing(const void *unused) { (void)unused; }

TEST(threads_exit_and_the_process_forks_after_dlclose) {
    REQUIRE(SHARED_LIBRARIES);
    CHECK(!is_clrheap_loaded());
    pthread_barrier_init(&step, NULL, 2);
    for (int round = 0; round < 5; round++) {
        void *library = load_library(LIBRARY);
        pthread_t worker;
        CHECK_EQ(pthread_create(&worker, NULL, use_and_outlive, library), 0);
        pthread_barrier_wait(&step);
        unload_library(library);
        pthread_barrier_wait(&step);
        CHECK_EQ(pthread_join(worker, NULL), 0);
        if (HAS_FORK) CHECK_PASSES(do_nothing, NULL);
    }
}

#if HAS_FORK

static void *loaded;
static pthread_mutex_t vm_lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_done;

static void take_vm_lock(void) {
    ClrThread *thread = CALL(loaded, ClrCurrentThread)();
    CHECK_EQ(CALL(loaded, ClrEnterNative)(thread), CLR_OK);
    pthread_mutex_lock(&vm_lock);
    CHECK_EQ(CALL(loaded, ClrLeaveNative)(thread), CLR_OK);
}

static void collect_and_drop_vm_lock(void) {
    CHECK_EQ(CALL(loaded, ClrCollect)(CALL(loaded, ClrCurrentThread)(), 0, 0), CLR_OK);
    pthread_mutex_unlock(&vm_lock);
}

static void *work_under_the_lock(void *unused) {
    for (; !is_done; sleep_for(50)) take_vm_lock(), collect_and_drop_vm_lock();
    return unused;
}

static void use_in_child(const void *unused) { (void)unused, use(loaded); }

TEST(fork_handlers_may_be_older_than_the_library) {
    REQUIRE(SHARED_LIBRARIES);
    CHECK_EQ(pthread_atfork(take_vm_lock, collect_and_drop_vm_lock, collect_and_drop_vm_lock), 0);
    loaded = load_library(LIBRARY);
    pthread_t worker;
    CHECK_EQ(pthread_create(&worker, NULL, work_under_the_lock, NULL), 0);
    for (int round = 0; round < 50; round++) CHECK_PASSES(use_in_child, NULL);
    is_done = true;
    CHECK_EQ(pthread_join(worker, NULL), 0);
}

#else
LEFT_OUT(fork_handlers_may_be_older_than_the_library, FORK)
#endif

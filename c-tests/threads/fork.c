/* The child of a fork goes on with the heaps, whatever the other threads were doing. */
#include <pthread.h>
#include <stdatomic.h>

#include "scenes.h"

#if HAS_FORK

static atomic_bool done;
static ClrHeap *second_heap;

static void use_the_heaps(const void *list) {
    ClrThread *thread = ClrCurrentThread();
    churn(thread, MIB);
    compact(thread);
    CHECK_LIST(*(Node *const *)list, 1000);
    thread = ClrAttachThread(second_heap);
    CHECK_LIST(new_list(thread, 1000), 1000);
    compact(thread);
    destroy_heap_of(thread);
}

static void fork_or_allocate(ClrThread *thread, int index) {
    if (index == 3) thread = ClrAttachThread(second_heap);
    Node *list = new_list(thread, 1000);
    ClrPushRoot(thread, &list);
    for (int round = 0; index == 0 ? round < 15 : !done; round++) {
        if (index == 0) CHECK_PASSES(use_the_heaps, &list);
        CHECK_OK(ClrFreeHandle(thread, new_handle(thread, new_list(thread, 100), CLR_HANDLE_STRONG)));
        CHECK_LIST(list, 1000);
    }
    done = true;
    ClrPopRoots(thread, 1);
}

static void check_forking(ClrThread *thread) {
    second_heap = ClrCreateHeap(NULL);
    run_threads(thread, 4, fork_or_allocate);
}

TEST(beside_allocating_threads_with_exact_roots) { check_forking(start_exact_heap("HeapVerify=1")); }
TEST(beside_allocating_threads_with_conservative_roots) { check_forking(start_conservative_heap("")); }

static void collect_on_a_new_thread(ClrThread *thread, int index) {
    (void)index;
    compact(thread);
}

static void leave_native_and_collect(const void *list) {
    ClrThread *thread = ClrCurrentThread();
    CHECK_OK(ClrLeaveNative(thread));
    run_threads(thread, 2, collect_on_a_new_thread);
    CHECK_LIST(*(Node *const *)list, 500000);
}

TEST(in_native_mode_after_collections_big_enough_for_workers) {
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, 500000);
    ClrPushRoot(thread, &list);
    compact(thread);
    CHECK_OK(ClrEnterNative(thread));
    CHECK_PASSES(leave_native_and_collect, &list);
    leave_native_and_collect(&list);
}

/* Each takes a lock of the process's, or makes something once, and needs no heap. */
static void define_a_type(void) { CHECK_OK(ClrReleaseType(ClrDefineArrayType("byte[]", 1, NULL, 0))); }
static void get_the_string_type(void) { CHECK(ClrStringType()); }
static void set_an_fcall(void) { CHECK_OK(ClrSetFCall("FastAllocateString", NULL)); }
static void set_the_log(void) { ClrSetLogCallback(NULL, NULL); }
static void configure(void) {
    CHECK_OK(ClrConfigureDefaultHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions)}));
}

static void (*const first_calls[])(void) = {define_a_type, get_the_string_type, set_an_fcall, set_the_log,
                                            configure};

static void *keep_calling(void *index) {
    while (!done) first_calls[*(int *)index]();
    return NULL;
}

static void make_every_first_call(const void *unused) {
    (void)unused;
    for (int i = 0; i < COUNT_OF(first_calls); i++) first_calls[i]();
    CHECK(FastAllocateString(1));
}

static void fork_beside_first_calls(const void *index) {
    pthread_t caller;
    CHECK_EQ(pthread_create(&caller, NULL, keep_calling, (void *)index), 0);
    for (int round = 0; round < 5; round++) CHECK_PASSES(make_every_first_call, NULL);
    done = true;
    CHECK_EQ(pthread_join(caller, NULL), 0);
}

TEST(while_another_thread_makes_the_first_calls) {
    skip_under(ANY_TOOL, "it forks hundreds of times beside a thread that never rests");
    for (int round = 0; round < 40; round++) {
        int index = round % COUNT_OF(first_calls);
        set_context("call %d", index);
        CHECK_PASSES(fork_beside_first_calls, &index);
    }
}

/* ---- The host's own handlers ---- */

static pthread_mutex_t vm_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_vm_lock(void) {
    CHECK_OK(ClrEnterNative(ClrCurrentThread()));
    pthread_mutex_lock(&vm_lock);
    CHECK_OK(ClrLeaveNative(ClrCurrentThread()));
}

static void allocate_and_drop_vm_lock(void) {
    churn(ClrCurrentThread(), 64 * KIB);
    pthread_mutex_unlock(&vm_lock);
}

static void collect_once(const void *unused) { (void)unused, compact(ClrCurrentThread()); }

static void fork_or_work_under_the_lock(ClrThread *thread, int index) {
    (void)thread;
    for (int round = 0; index == 0 ? round < 30 : !done; round++) {
        if (index == 0) CHECK_PASSES(collect_once, NULL);
        take_vm_lock();
        allocate_and_drop_vm_lock();
        sleep_for(50);
    }
    done = true;
}

TEST(with_handlers_that_were_installed_before_the_first_call) {
    CHECK_EQ(pthread_atfork(take_vm_lock, allocate_and_drop_vm_lock, allocate_and_drop_vm_lock), 0);
    run_threads(start_conservative_heap(""), 2, fork_or_work_under_the_lock);
}

#else
LEFT_OUT(every_case, FORK)
#endif

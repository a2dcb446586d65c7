/* Win32 threads that block, or end while they are attached. */
#include "win32.h"

static HANDLE ready, go;

/* ---- Blocking without native mode ---- */

static CRITICAL_SECTION section;
static SRWLOCK slim;
static HANDLE pipe_ends[2];

static void await_event(void) { wait_on(go); }
static void enter_section(void) { EnterCriticalSection(&section); }
static void acquire_slim(void) { AcquireSRWLockExclusive(&slim); }

static void read_pipe(void) {
    char byte;
    DWORD count;
    CHECK(ReadFile(pipe_ends[0], &byte, 1, &count, NULL) && count == 1);
}

static void sleep_alertably(void) { CHECK_EQ(SleepEx(INFINITE, TRUE), WAIT_IO_COMPLETION); }
static void WINAPI do_nothing(ULONG_PTR unused) { (void)unused; }

static DWORD WINAPI keep_node_during(void *wait) {
    Node *node = new_node(ClrCurrentThread(), 7);
    SetEvent(ready);
    ((void (*)(void))wait)();
    CHECK_NODE(node, 7);
    return 0;
}

static HANDLE start_blocked(ClrThread *thread, void (*wait)(void)) {
    HANDLE other = start_thread(keep_node_during, (void *)wait);
    wait_natively(thread, ready);
    return other;
}

static ClrThread *start(uint32_t flags) {
    ready = new_event(), go = new_event();
    return start_heap(flags, "HeapVerify=1");
}

TEST(a_thread_is_held_in_any_kind_of_wait_which_then_goes_on) {
    ClrThread *thread = start(CLR_HEAP_EXACT_ROOTS);
    InitializeCriticalSection(&section);
    enter_section(), acquire_slim();
    CHECK(CreatePipe(&pipe_ends[0], &pipe_ends[1], NULL, 0));
    void (*const waits[])(void) = {sleep_alertably, await_event, enter_section, acquire_slim, read_pipe};
    HANDLE others[COUNT_OF(waits)];
    for (int i = 0; i < COUNT_OF(waits); i++) others[i] = start_blocked(thread, waits[i]);
    shake(thread);
    DWORD count;
    CHECK(QueueUserAPC(do_nothing, others[0], 0) && SetEvent(go));
    CHECK(WriteFile(pipe_ends[1], "x", 1, &count, NULL));
    LeaveCriticalSection(&section), ReleaseSRWLockExclusive(&slim);
    for (int i = 0; i < COUNT_OF(waits); i++) wait_natively(thread, others[i]);
}

static volatile bool has_locked, has_allocated;

static void wait_with_the_lock_of_malloc(void) {
    CHECK((has_locked = HeapLock(GetProcessHeap())));
    await_event();
    CHECK(HeapUnlock(GetProcessHeap()));
}

TEST(a_pause_does_without_the_lock_of_the_processs_heap) {
    ready = new_event(), go = new_event();
    ClrThread *thread = start_heap(CLR_HEAP_NO_THREADS, "");
    collect(thread, 2);
    HANDLE other = start_blocked(thread, wait_with_the_lock_of_malloc);
    while (!has_locked) Sleep(1);
    collect(thread, 2);
    SetEvent(go);
    wait_natively(thread, other);
}

static DWORD WINAPI lock_malloc_for_a_while(void *unused) {
    (void)unused;
    CHECK((has_locked = HeapLock(GetProcessHeap())));
    Sleep(200);
    return HeapUnlock(GetProcessHeap());
}

/* The block is too big for the part of the heap that needs no lock. */
static void wait_in_malloc(void) {
    while (!has_locked) {
    }
    has_allocated = HeapAlloc(GetProcessHeap(), 0, 100 * KIB);
    await_event();
}

TEST(a_thread_is_not_held_in_line_for_that_lock_which_callbacks_may_need) {
    ready = new_event(), go = new_event();
    ClrThread *thread = start_heap(CLR_HEAP_NO_THREADS, "");
    collect(thread, 2);
    HANDLE other = start_blocked(thread, wait_in_malloc);
    start_thread(lock_malloc_for_a_while, NULL);
    while (!has_locked) Sleep(1);
    collect(thread, 2);
    CHECK(has_allocated);
    SetEvent(go);
    wait_natively(thread, other);
}

TEST(leaving_native_mode_keeps_the_last_error) {
    ClrThread *thread = start_conservative_heap("");
    CHECK_OK(ClrEnterNative(thread));
    SetLastError(ERROR_BROKEN_PIPE);
    CHECK_OK(ClrLeaveNative(thread));
    CHECK_EQ(GetLastError(), ERROR_BROKEN_PIPE);
}

/* ---- Ending ---- */

static NATIVE_LOCAL Node *volatile own_node;
static NATIVE_LOCAL volatile bool has_destructor;

/* MSVC's runtime runs the destructors of thread-local variables like this, after every DLL has had its turn.
 */
static void NTAPI on_notice(void *module, DWORD reason, void *reserved) {
    (void)module, (void)reserved;
    if (reason != DLL_THREAD_DETACH || !*(bool *)own_copy_of(&has_destructor)) return;
    SetEvent(ready);
    wait_on(go);
    CHECK_NODE(*(Node **)own_copy_of(&own_node), 7);
    CHECK_NODE(new_node(ClrCurrentThread(), 8), 8);
}
static __attribute__((section(".CRT$XLE"), used)) const PIMAGE_TLS_CALLBACK callback = on_notice;

static DWORD WINAPI leave_node_to_destructor(void *unused) {
    (void)unused;
    *(Node **)own_copy_of(&own_node) = new_node(ClrCurrentThread(), 7);
    *(bool *)own_copy_of(&has_destructor) = true;
    return 0;
}

/* The destructor waits with the loader's lock. */
TEST(a_late_destructor_finds_the_objects_of_its_threads_variables) {
    ClrThread *thread = start(0);
    HANDLE other = start_thread(leave_node_to_destructor, NULL);
    wait_natively(thread, ready);
    shake(thread);
    SetEvent(go);
    wait_natively(thread, other);
    shake(thread);
}

static NOINLINE void exit_from_depth(int frames) {
    volatile char frame[16 * KIB];
    frame[0] = (char)frames;
    if (frame[0] == 0) ExitThread(0);
    if (frames > 0) exit_from_depth(frames - 1);
    frame[1] = 0;
}

static DWORD WINAPI allocate_and_exit(void *heap) {
    ClrThread *thread = ClrAttachThread(heap);
    CHECK_LIST(new_list(thread, 100), 100);
    exit_from_depth(16);
    return 1;
}

static DWORD WINAPI start_short_threads(void *heap) {
    for (int i = 0; i < 200; i++) {
        HANDLE other = start_thread(allocate_and_exit, heap);
        wait_on(other);
        CloseHandle(other);
    }
    return 0;
}

TEST(threads_end_attached_while_another_collects) {
    ClrThread *thread = start_conservative_heap("");
    HANDLE starter = start_thread(start_short_threads, NULL);
    while (WaitForSingleObject(starter, 0) == WAIT_TIMEOUT) collect(thread, 0);
}

TEST(those_that_have_ended_do_not_keep_a_heap) {
    define_fixture_types();
    ClrHeap *heap = ClrCreateHeap(NULL);
    start_short_threads(heap);
    CHECK_OK(ClrDestroyHeap(heap));
}

TEST(one_that_is_terminated_holds_up_no_collection) {
    ClrThread *thread = start(0);
    HANDLE other = start_blocked(thread, await_event);
    CHECK(TerminateThread(other, 0));
    wait_natively(thread, other);
    int64_t before = last_collection(thread).index;
    collect(thread, 2);
    CHECK_GT(last_collection(thread).index, before);
}

/* ---- Under the loader's lock ---- */

static ClrHeap *doomed;

void set_last_act(void (*act)(void));

static ClrThread *attach_to_doomed_heap(void) {
    define_fixture_types();
    const char *settings[] = {"GCHeapCount=4", "HeapVerify=1", NULL};
    doomed = ClrCreateHeap(&(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .settings = settings});
    return ClrAttachThread(doomed);
}

static void collect_for_the_first_time(void) {
    ClrThread *thread = attach_to_doomed_heap();
    Node *list = new_list(thread, 100000);
    collect(thread, 2);
    CHECK_LIST(list, 100000);
    CHECK_OK(ClrDetachThread(thread));
}

static DWORD WINAPI leave_first_collection(void *unused) {
    (void)unused;
    set_last_act(collect_for_the_first_time);
    return 0;
}

TEST(a_collection_does_without_helpers_that_cannot_start) {
    wait_on(start_thread(leave_first_collection, NULL));
    CHECK_EQ(ClrCollectionCount(ClrAttachThread(doomed), 2), 1);
    CHECK_SOON(own_threads(NULL) >= 3);
}

static void destroy(void) {
    CHECK_OK(ClrDestroyHeap(doomed));
    doomed = NULL;
}

static void start_heap_with_threads(void) {
    collect(attach_to_doomed_heap(), 2);
    CHECK_SOON(own_threads(NULL) >= 3);
}

static DWORD WINAPI leave_heap_with_threads(void *unused) {
    (void)unused;
    start_heap_with_threads();
    set_last_act(destroy);
    return 0;
}

TEST(a_heap_with_threads_can_be_destroyed_under_the_loaders_lock) {
    wait_on(start_thread(leave_heap_with_threads, NULL));
    CHECK(!doomed);
    CHECK_SOON(own_threads(NULL) == 0);
}

static HANDLE acted;

/* The child runs this too, and so opens the same event. */
static void check_last_act_of(void (*child)(const void *), const char *event_name) {
    acted = CreateEventA(NULL, TRUE, FALSE, event_name);
    CHECK_PASSES(child, NULL);
    CHECK_EQ(WaitForSingleObject(acted, 0), WAIT_OBJECT_0);
}

static void destroy_and_tell(void) {
    destroy();
    SetEvent(acted);
}

static void exit_with_heap(const void *unused) {
    (void)unused;
    start_heap_with_threads();
    set_last_act(destroy_and_tell);
}

TEST(and_once_the_exit_has_killed_them) { check_last_act_of(exit_with_heap, "destroyed"); }

static void stay_in_the_pause(void *context, ClrVisitor *visitor) {
    (void)context, (void)visitor;
    SetEvent(ready);
    Sleep(INFINITE);
}

static DWORD WINAPI collect_for_good(void *unused) {
    (void)unused;
    ClrThread *thread = attach_to_doomed_heap();
    CHECK_OK(ClrSetHooks(thread, &(ClrHooks){.size = sizeof(ClrHooks), .scanRoots = stay_in_the_pause}));
    collect(thread, 2);
    return 0;
}

static void fail_to_destroy(void) {
    CHECK_EQ(ClrDestroyHeap(doomed), CLR_INVALID_OPERATION);
    CHECK_CONTAINS(ClrLastErrorMessage(), "has killed a thread");
    SetEvent(acted);
}

static void exit_during_a_pause(const void *unused) {
    (void)unused;
    ready = new_event();
    start_thread(collect_for_good, NULL);
    wait_on(ready);
    set_last_act(fail_to_destroy);
}

TEST(but_not_if_it_has_killed_one_that_was_collecting) { check_last_act_of(exit_during_a_pause, "refused"); }

/* ---- Ending while a collection waits ---- */

static volatile LONG attached, is_collecting;

static DWORD WINAPI end_in_native_mode(void *unused) {
    (void)unused;
    CHECK_OK(ClrEnterNative(ClrCurrentThread()));
    InterlockedIncrement(&attached);
    while (!is_collecting) Sleep(1);
    Sleep(50);
    return 0;
}

/* It needs the loader's lock to end, which the other has by then. */
static DWORD WINAPI end_without_polling(void *unused) {
    (void)unused;
    CHECK(ClrCurrentThread());
    InterlockedIncrement(&attached);
    while (!is_collecting) Sleep(1);
    Sleep(300);
    return 0;
}

TEST(a_thread_that_ends_does_not_wait_for_one_that_waits_for_it) {
    ClrThread *thread = start_heap(CLR_HEAP_NO_SIGNALS, "");
    HANDLE others[] = {start_thread(end_in_native_mode, NULL), start_thread(end_without_polling, NULL)};
    while (attached < 2) Sleep(1);
    is_collecting = 1;
    collect(thread, 2);
    CHECK_EQ(ClrCollectionCount(thread, 2), 1);
    for (int i = 0; i < COUNT_OF(others); i++) wait_natively(thread, others[i]);
}

/* Attaching, detaching, polls and native mode. A collection that waits for ever shows as a time-out. */
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "cycles.h"

static void wait_in_native_mode(ClrThread *thread, sem_t *event) {
    CHECK_OK(ClrEnterNative(thread));
    sem_wait(event);
    CHECK_OK(ClrLeaveNative(thread));
}

static sem_t ready, done;

static ClrThread *start(const char *settings) {
    sem_init(&ready, 0, 0);
    sem_init(&done, 0, 0);
    return start_exact_heap(settings);
}

/* ---- Coming and going ---- */

TEST(detaching_drops_the_roots_and_the_next_call_attaches_again) {
    ClrThread *thread = start("HeapVerify=1");
    CHECK_EQ(ClrCurrentThread(), thread);
    Node *list = new_list(thread, 100);
    ClrPushRoot(thread, &list);
    CHECK_OK(ClrDetachThread(thread));
    CHECK(FastAllocateString(1));
    thread = ClrCurrentThread();
    CHECK_EQ(ClrMarkRoots(thread), 0);
    CHECK_EQ(live_bytes(thread).small, 0);
}

static void leave_in_some_way(ClrThread *thread, int index) {
    Node *list = new_list(thread, 100);
    ClrPushRoot(thread, &list);
    if (index % 4 == 0) CHECK_OK(ClrDetachThread(thread));
    if (index % 4 == 1) CHECK_OK(ClrEnterNative(thread));
    if (index % 4 != 0) pthread_exit(NULL);
}

TEST(a_thread_that_exits_is_detached) {
    ClrThread *thread = start("HeapVerify=1");
    run_threads(thread, 8, leave_in_some_way);
    CHECK_EQ(live_bytes(thread).small, 0);
}

static void allocate_briefly(ClrThread *thread, int index) {
    Node *list = new_list(thread, 200);
    ClrPushRoot(thread, &list);
    if (index == 0) collect(thread, 0);
    CHECK_LIST(list, 200);
    ClrPopRoots(thread, 1);
}

TEST(short_lived_threads_leave_nothing_behind) {
    ClrThread *thread = start("");
    for (int i = 0; i < 50; i++) run_threads(thread, 8, allocate_briefly);
    int64_t before = resident_bytes();
    for (int i = 0; i < 400; i++) run_threads(thread, 8, allocate_briefly);
    CHECK_LT(resident_bytes() - before, 8 * MIB);
}

static ClrThread *borrowed;

static void use_a_borrowed_thread(ClrThread *thread, int index) {
    CHECK_NE(thread, borrowed);
    CHECK_NULL(ClrAllocateArray(borrowed, bytes_type, index, false), CLR_INVALID_OPERATION, "another thread");
    CHECK_STATUS(ClrLeaveNative(borrowed), CLR_INVALID_OPERATION, "another thread");
    CHECK_STATUS(ClrDetachThread(borrowed), CLR_INVALID_OPERATION, "another thread");
}

TEST(the_context_of_another_thread_is_refused) {
    borrowed = start("");
    run_threads(borrowed, 1, use_a_borrowed_thread);
    CHECK_LIST(new_list(borrowed, 10), 10);
}

static pthread_barrier_t gate;

static void *race_to_start(void *unused) {
    pthread_barrier_wait(&gate);
    CHECK(FastAllocateString(1));
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), STRING_BYTES(1));
    (void)unused;
    return (void *)ClrCurrentThread()->heapBase;
}

TEST(threads_that_race_to_start_share_one_heap) {
    pthread_t ids[8];
    pthread_barrier_init(&gate, NULL, COUNT_OF(ids));
    for (int i = 0; i < COUNT_OF(ids); i++) CHECK_EQ(pthread_create(&ids[i], NULL, race_to_start, NULL), 0);
    void *bases[COUNT_OF(ids)];
    for (int i = 0; i < COUNT_OF(ids); i++) CHECK_EQ(pthread_join(ids[i], &bases[i]), 0);
    for (int i = 0; i < COUNT_OF(ids); i++) CHECK_EQ(bases[i], ClrCurrentThread()->heapBase);
}

/* ---- Polls and native mode ---- */

typedef enum Waiting { POLLING, AT_SAFEPOINTS, NATIVE, DETACHED } Waiting;
static Waiting waiting;

static void wait_or_collect(ClrThread *thread, int index) {
    if (index == 0) {
        wait_in_native_mode(thread, &ready);
        collect(thread, 0);
        sem_post(&done);
        return;
    }
    Node *node = new_node(thread, 1), *before = node;
    ClrPushRoot(thread, &node);
    sem_post(&ready);
    switch (waiting) {
    case POLLING:
        while (sem_trywait(&done) != 0) ClrPoll(thread);
        break;
    case AT_SAFEPOINTS:
        while (sem_trywait(&done) != 0) ClrPollSlow(thread);
        break;
    case NATIVE: wait_in_native_mode(thread, &done); break;
    case DETACHED:
        CHECK_OK(ClrDetachThread(thread));
        sem_wait(&done);
        CHECK_EQ(node, before);
        return;
    }
    CHECK_MOVED(node, before, 1);
    CHECK_EQ(thread->pollRequested, 0);
    ClrPopRoots(thread, 1);
}

static void check_waiting(Waiting way) {
    waiting = way;
    run_threads(start("HeapVerify=1"), 2, wait_or_collect);
}

TEST(a_poll_lets_a_collection_update_the_roots) { check_waiting(POLLING); }

TEST(a_safepoint_call_lets_a_collection_update_the_roots) { check_waiting(AT_SAFEPOINTS); }

TEST(a_thread_blocked_in_native_mode_has_its_roots_updated) { check_waiting(NATIVE); }

TEST(a_detached_thread_is_not_waited_for) { check_waiting(DETACHED); }

TEST(heap_calls_in_native_mode_are_refused) {
    ClrThread *thread = start("");
    new_node(thread, 0);
    CHECK_STATUS(ClrLeaveNative(thread), CLR_INVALID_OPERATION, "native");
    CHECK_OK(ClrEnterNative(thread));
    CHECK_STATUS(ClrEnterNative(thread), CLR_INVALID_OPERATION, "native");
    CHECK_NULL(FastAllocateString(1), CLR_INVALID_OPERATION, "native");
    CHECK_NULL(AllocateNewArray(bytes_type, 1, 0), CLR_INVALID_OPERATION, "native");
    CHECK_NULL(ClrAllocateObject(thread, node_type, false), CLR_INVALID_OPERATION, "native");
    CHECK_NULL(ClrNewObject(thread, node_type), CLR_INVALID_OPERATION, "native");
    CHECK_NULL(ClrCreateHandle(thread, NULL, CLR_HANDLE_STRONG), CLR_INVALID_OPERATION, "native");
    CHECK_STATUS(ClrCollect(thread, 0, 0), CLR_INVALID_OPERATION, "native");
    CHECK_OK(ClrLeaveNative(thread));
    CHECK_LIST(new_list(thread, 10), 10);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), 11 * NODE_BYTES);
}

#if HAS_SIGNALS
TEST(no_signal_is_used) {
    skip_under(SANITIZERS, "the tool installs handlers");
    sigset_t all;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    pthread_sigmask(SIG_BLOCK, &all, NULL);
    check_waiting(POLLING);
    CHECK(!has_signal_handler());
    for (int number = 1; number <= SIGRTMAX; number++) {
        struct sigaction action;
        set_context("signal %d", number);
        if (sigaction(number, NULL, &action) == 0)
            CHECK(action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN);
    }
}
#else
LEFT_OUT(no_signal_is_used, SIGNALS)
#endif

/* ---- The warning about a thread that does neither, where no signal may stop it ---- */

static int reports[2];

static void forward_warning(void *context, const char *message) {
    char line[1024];
    int length = snprintf(line, sizeof line, "%s\n", message);
    CHECK_EQ(write(*(int *)context, line, (size_t)length), length);
}

static void block_until_warned_or_collect(ClrThread *thread, int index) {
    if (index == 0) {
        name_thread("collector");
        wait_in_native_mode(thread, &ready);
        collect(thread, 0);
        return;
    }
    name_thread("sleepy-reader");
    sem_post(&ready);
    /* The mistake: a blocking read outside native mode. */
    char warning[1024], id[16];
    CHECK(fgets(warning, sizeof warning, fdopen(reports[0], "r")));
    snprintf(id, sizeof id, "%d", (int)thread_id());
    CHECK_CONTAINS(warning, "sleepy-reader");
    CHECK_CONTAINS(warning, id);
    CHECK_CONTAINS(warning, "ClrEnterNative");
    CHECK(!strstr(warning, "collector"));
    ClrPoll(thread);
}

static void check_warning(void) {
    sem_init(&ready, 0, 0);
    CHECK_OK(ClrConfigureDefaultHeap(
        &(ClrHeapOptions){.size = sizeof(ClrHeapOptions), .flags = CLR_HEAP_NO_SIGNALS}));
    ClrThread *thread = ClrCurrentThread();
    run_threads(thread, 2, block_until_warned_or_collect);
    CHECK_EQ(ClrCollectionCount(thread, 0), 1);
    CHECK(!has_signal_handler());
}

TEST(a_slow_thread_is_named_to_the_log_callback) {
    make_pipe(reports);
    ClrSetLogCallback(forward_warning, &reports[1]);
    check_warning();
}

TEST(a_slow_thread_is_named_on_stderr) {
    make_pipe(reports);
    CHECK_GE(dup2(reports[1], STDERR_FILENO), 0);
    check_warning();
}

/* ---- Many at once ---- */

enum { THREADS = 8 };
static int pushes_each;
static Node *stack;

/* Pushes onto a lock-free stack that hangs off an old object, amid garbage, native mode and collections. */
static void push_many(ClrThread *thread, int index) {
    for (int i = 0; i < pushes_each; i++) {
        Node *node = new_node(thread, (int64_t)i * THREADS + index);
        ClrObject *top = NULL, *seen;
        while ((seen = ClrCompareExchange(thread, &stack->next, (ClrObject *)node, top)) != top) {
            top = seen;
            CLR_STORE(thread, node->next, (Node *)top);
        }
        new_bytes(thread, i % 500 ? i % 300 : 100000, 0xAB, i % 97 == 0);
        if (i % 64 == 0) {
            CHECK_OK(ClrEnterNative(thread));
            sched_yield();
            CHECK_OK(ClrLeaveNative(thread));
        }
        if (i % (pushes_each / 4) == index) collect(thread, index % 3);
    }
}

static void check_shared_stack(ClrThread *thread, int pushes) {
    pushes_each = pushes;
    CHECK_OK(ClrAddRoots(thread, &stack, 1));
    stack = new_node(thread, -1);
    make_old(thread);
    run_threads(thread, THREADS, push_many);
    compact(thread);
    int popped[THREADS] = {0};
    for (const Node *node = stack->next; node; node = node->next)
        CHECK_EQ(node->id / THREADS, pushes - ++popped[node->id % THREADS]);
    for (int i = 0; i < THREADS; i++) CHECK_EQ(popped[i], pushes);
}

TEST(threads_share_a_stack_with_exact_roots) { check_shared_stack(start_exact_heap(""), 40000); }

TEST(threads_share_a_stack_with_conservative_roots) {
    check_shared_stack(start_conservative_heap(""), 40000);
}

TEST(threads_share_a_stack_under_stress) {
    check_shared_stack(start_exact_heap("GCStress=20 HeapVerify=1"), 400);
}

enum { CARD_SLOTS = (1 << CLR_CARD_SHIFT) / WORD_BYTES };
static NodeArray *board;

/* Neighbouring slots share a card byte, so a lost update of one bit loses an object. */
static void fill_interleaved_slots(ClrThread *thread, int index) {
    for (int round = 0; round < 100; round++) {
        for (int slot = CARD_SLOTS * index; slot < board->head.length; slot += CARD_SLOTS * THREADS) {
            if (round > 0) CHECK_NODE(board->items[slot], slot + round - 1);
            CLR_STORE(thread, board->items[slot], new_node(thread, slot + round));
        }
    }
}

TEST(threads_mark_neighbouring_cards) {
    ClrThread *thread = start_exact_heap("GCGen0MaxBudget=524288");
    CHECK_OK(ClrAddRoots(thread, &board, 1));
    board = new_nodes(thread, 6250 * CARD_SLOTS, true);
    run_threads(thread, THREADS, fill_interleaved_slots);
    CHECK_GT(ClrCollectionCount(thread, 0), 10);
}

static void collect_often(ClrThread *thread, int index) {
    for (int i = 0; i < 50; i++) {
        Node *node = new_node(thread, index);
        ClrPushRoot(thread, &node);
        int64_t before = ClrCollectionCount(thread, i % 3);
        collect(thread, i % 3);
        CHECK_GT(ClrCollectionCount(thread, i % 3), before);
        CHECK_GE(generation_of(thread, node), 1);
        CHECK_NODE(node, index);
        ClrPopRoots(thread, 1);
    }
}

TEST(each_of_many_callers_gets_its_collection) { run_threads(start("HeapVerify=1"), 32, collect_often); }

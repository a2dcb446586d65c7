/* Stacks that the host switches between, with exact and with conservative roots. */
#include <stdlib.h>

#include "scenes.h"

enum { STACK_BYTES = 256 * KIB };

typedef struct Fiber {
    ClrFiber *id;
    Context context;
    void (*body)(ClrThread *thread);
    /* A local variable of the fiber. */
    Node *volatile *variable;
} Fiber;

static Fiber *present;
static Context scheduler;
static bool exact;

static ClrThread *start(bool exact_roots, const char *settings) {
    exact = exact_roots;
    return exact ? start_exact_heap(settings) : start_conservative_heap(settings);
}

static ClrThread *start_skipping_idle(bool exact_roots, const char *setting) {
    exact = exact_roots;
    return enter_new_heap(CLR_HEAP_SKIP_IDLE_FIBERS | (exact ? CLR_HEAP_EXACT_ROOTS : 0), setting);
}

static void run_present(void) {
    present->body(ClrCurrentThread());
    CHECK_OK(ClrSwitchFiber(ClrCurrentThread(), NULL));
}

static NOINLINE void prepare(ClrThread *thread, Fiber *fiber, void *stack, size_t size,
                             void (*body)(ClrThread *)) {
    fiber->id = ClrCreateFiber(thread, stack, size);
    CHECK(fiber->id);
    fiber->body = body;
    prepare_context(&fiber->context, stack, size, run_present, &scheduler);
}

static Fiber *new_fiber(ClrThread *thread, void (*body)(ClrThread *)) {
    Fiber *fiber = malloc(sizeof *fiber);
    prepare(thread, fiber, calloc(1, STACK_BYTES), STACK_BYTES, body);
    return fiber;
}

static NOINLINE void resume(ClrThread *thread, Fiber *fiber) {
    present = fiber;
    CHECK_OK(ClrSwitchFiber(thread, fiber->id));
    switch_context(&scheduler, &fiber->context);
}

/* Gives the thread that has resumed the fiber. */
static NOINLINE ClrThread *yield(ClrThread *thread) {
    CHECK_OK(ClrSwitchFiber(thread, NULL));
    switch_context(&present->context, &scheduler);
    return ClrCurrentThread();
}

static void keep(ClrThread *thread, Node *volatile *variable) {
    if (exact) ClrPushRoot(thread, (void *)variable);
}

/* ---- Busy fibers ---- */

enum { ROUNDS = 12 };

static int finished;

static void grow_list(ClrThread *thread) {
    Node *volatile list = NULL;
    keep(thread, &list);
    for (int id = ROUNDS - 1; id >= 0; id--) {
        Node *node = new_node(thread, id);
        node->next = list;
        list = node;
        CHECK_OK(ClrCollect(thread, id % 3, id % 6 == 5 ? CLR_COLLECT_COMPACTING : CLR_COLLECT_BLOCKING));
        thread = yield(thread);
    }
    CHECK_LIST(list, ROUNDS);
    finished++;
}

static void check_busy_fibers(ClrThread *thread) {
    Node *volatile own = new_list(thread, 10);
    keep(thread, &own);
    Fiber *fibers[] = {new_fiber(thread, grow_list), new_fiber(thread, grow_list),
                       new_fiber(thread, grow_list)};
    for (int round = 0; round <= ROUNDS; round++)
        for (int i = 0; i < COUNT_OF(fibers); i++) resume(thread, fibers[i]);
    CHECK_EQ(finished, COUNT_OF(fibers));
    for (int i = 0; i < COUNT_OF(fibers); i++) CHECK_OK(ClrDestroyFiber(thread, fibers[i]->id));
    compact(thread);
    CHECK_LIST(own, 10);
}

TEST(fibers_collect_with_exact_roots) { check_busy_fibers(start(true, "HeapVerify=1")); }
TEST(fibers_collect_with_conservative_roots) { check_busy_fibers(start(false, "HeapVerify=1")); }
TEST(exact_fibers_pass_under_stress) { check_busy_fibers(start(true, "GCStress=1 HeapVerify=1")); }
TEST(conservative_fibers_pass_under_stress) { check_busy_fibers(start(false, "GCStress=1 HeapVerify=1")); }

static void resume_present(ClrThread *thread, int index) {
    (void)index;
    resume(thread, present);
}

TEST(a_fiber_passes_from_thread_to_thread) {
    ClrThread *thread = start(false, "HeapVerify=1");
    present = new_fiber(thread, grow_list);
    for (int round = 0; round <= ROUNDS; round++) {
        run_threads(thread, 1, resume_present);
        collect(thread, round % 3);
    }
    CHECK_EQ(finished, 1);
}

/* ---- Idle fibers ---- */

static void hold_a_variable(ClrThread *thread) {
    Node *volatile variable = NULL;
    keep(thread, &variable);
    present->variable = &variable;
    for (;;) thread = yield(thread);
}

static NOINLINE void hand_over(ClrThread *thread, Fiber *fiber, int64_t id) {
    *fiber->variable = new_node(thread, id);
    CHECK_OK(ClrFiberBarrier(thread, fiber->id));
}

static NOINLINE ClrHandle *watch_variable(ClrThread *thread, Fiber *fiber, int64_t id) {
    CHECK_NODE(*fiber->variable, id);
    return new_handle(thread, *fiber->variable, CLR_HANDLE_WEAK);
}

static NOINLINE bool is_alive(ClrThread *thread, ClrHandle *witness) { return target_of(thread, witness); }

static void check_barrier_and_destruction(ClrThread *thread) {
    Fiber *fiber = new_fiber(thread, hold_a_variable);
    resume(thread, fiber);
    make_old(thread);
    hand_over(thread, fiber, 7);
    ClrHandle *witness = watch_variable(thread, fiber, 7);
    wipe_stack();
    collect(thread, 0);
    collect(thread, 1);
    CHECK(is_alive(thread, witness));
    watch_variable(thread, fiber, 7);
    CHECK_OK(ClrDestroyFiber(thread, fiber->id));
    wipe_stack();
    collect(thread, 2);
    CHECK_EQ(target_of(thread, witness), NULL);
}

TEST(a_store_into_an_exact_fiber_counts_until_it_is_destroyed) {
    check_barrier_and_destruction(start_skipping_idle(true, "HeapVerify=1"));
}

TEST(a_store_into_a_conservative_fiber_counts_until_it_is_destroyed) {
    check_barrier_and_destruction(start_skipping_idle(false, "HeapVerify=1"));
}

static NOINLINE ClrHandle *send(ClrThread *thread, Fiber *fiber) {
    *fiber->variable = new_node(thread, 7);
    return watch_variable(thread, fiber, 7);
}

/* As a channel does. */
static void check_bare_store(ClrThread *thread, Fiber *fiber) {
    make_old(thread);
    ClrHandle *witness = send(thread, fiber);
    wipe_stack();
    collect(thread, 0);
    CHECK(is_alive(thread, witness));
    watch_variable(thread, fiber, 7);
}

static void check_default_heap(ClrThread *thread) {
    Fiber *fiber = new_fiber(thread, hold_a_variable);
    resume(thread, fiber);
    check_bare_store(thread, fiber);
}

TEST(by_default_a_store_into_an_exact_fiber_needs_no_barrier) { check_default_heap(start(true, "")); }
TEST(by_default_a_store_into_a_conservative_fiber_needs_no_barrier) { check_default_heap(start(false, "")); }

/* The fiber is not scanned, though new objects make its object's region part of the nursery. */
TEST(an_idle_fiber_keeps_an_old_object_among_new_ones) {
    enum { PINS = 100, SPACING = 60 * KIB };
    ClrThread *thread = start_skipping_idle(true, "HeapVerify=1");
    Fiber *fibers[PINS];
    ClrHandle *pins[PINS];
    Node *places[PINS];
    for (int i = 0; i < PINS; i++) {
        resume(thread, fibers[i] = new_fiber(thread, hold_a_variable));
        hand_over(thread, fibers[i], i);
        pins[i] = new_handle(thread, places[i] = *fibers[i]->variable, CLR_HANDLE_PINNED);
        churn(thread, SPACING);
    }
    make_old(thread);
    for (int i = 0; i < PINS; i++) CHECK_OK(ClrFreeHandle(thread, pins[i]));

    uintptr_t region = (uintptr_t)new_node(thread, -1) / (64 * KIB);
    int neighbours = 0;
    for (int i = 0; i < PINS; i++) neighbours += (uintptr_t)places[i] / (64 * KIB) == region;
    CHECK_GT(neighbours, 0);
    collect(thread, 0);
    CHECK_EQ(last_collection(thread).rootsVisited, 0);
    churn(thread, MIB);
    for (int i = 0; i < PINS; i++) {
        CHECK_EQ(*fibers[i]->variable, places[i]);
        CHECK_NODE(places[i], i);
    }
    compact(thread);
    for (int i = 0; i < PINS; i++) CHECK_MOVED(*fibers[i]->variable, places[i], i);
}

static void check_idle_fibers(ClrThread *thread) {
    enum { COUNT = 100000, SMALL_STACK = 3 * KIB };
    require_memory(GIB);
    /* The dynamic linker needs a big stack the first time that each function is called. */
    resume(thread, new_fiber(thread, hold_a_variable));
    Fiber *fibers = malloc(COUNT * sizeof *fibers);
    char *stacks = malloc((size_t)COUNT * SMALL_STACK);
    for (int i = 0; i < COUNT; i++) {
        prepare(thread, &fibers[i], stacks + (size_t)i * SMALL_STACK, SMALL_STACK, hold_a_variable);
        resume(thread, &fibers[i]);
        hand_over(thread, &fibers[i], i);
    }
    /* Young collections alone must get there. */
    for (int i = 0; i < 8; i++) collect(thread, 1);
    churn(thread, 16 * MIB);
    collect(thread, 0);
    CHECK_LT(last_collection(thread).rootsVisited, 100);
    compact(thread);
    CHECK_GE(last_collection(thread).rootsVisited, COUNT);
    collect(thread, 0);
    CHECK_LT(last_collection(thread).rootsVisited, 100);
    for (int i = 0; i < COUNT; i++) CHECK_NODE(*fibers[i].variable, i);
}

TEST(idle_exact_fibers_add_nothing_to_a_young_collection) {
    check_idle_fibers(start_skipping_idle(true, NULL));
}
TEST(idle_conservative_fibers_add_nothing_to_a_young_collection) {
    check_idle_fibers(start_skipping_idle(false, NULL));
}

/* ---- Misuse ---- */

static void destroy_self(ClrThread *thread) {
    CHECK_STATUS(ClrDestroyFiber(thread, present->id), CLR_INVALID_OPERATION, "a thread is on");
    finished++;
}

TEST(bad_fibers_are_refused) {
    ClrThread *other = enter_new_heap(0, NULL);
    Fiber *foreign = new_fiber(other, destroy_self);
    ClrThread *thread = enter_new_heap(0, NULL);
    Fiber *fiber = new_fiber(thread, destroy_self);
    resume(thread, fiber);
    CHECK_EQ(finished, 1);
    CHECK_STATUS(ClrSwitchFiber(thread, foreign->id), CLR_ARGUMENT, "not of this heap");
    CHECK_OK(ClrDestroyFiber(thread, fiber->id));
    new_fiber(thread, destroy_self);
    CHECK_STATUS(ClrSwitchFiber(thread, fiber->id), CLR_ARGUMENT, "destroyed");
    CHECK_STATUS(ClrFiberBarrier(thread, fiber->id), CLR_ARGUMENT, "destroyed");
    CHECK_STATUS(ClrDestroyFiber(thread, fiber->id), CLR_ARGUMENT, "destroyed");
    CHECK_STATUS(ClrDestroyFiber(thread, NULL), CLR_ARGUMENT_NULL, "fiber");
    CHECK_NULL(ClrCreateFiber(thread, NULL, 4096), CLR_ARGUMENT_NULL, "stack");
    CHECK_NULL(ClrCreateFiber(thread, fiber, 0), CLR_ARGUMENT_OUT_OF_RANGE, "size is 0");
    collect(thread, 2);
}

/* ---- A second heap ---- */

static ClrHeap *second_heap;
static ClrHandle *witnesses[2];

static void grow_list_in_second_heap(ClrThread *home) {
    Node *volatile list = NULL;
    for (int id = ROUNDS - 1; id >= 0; id--) {
        ClrThread *thread = ClrAttachThread(second_heap);
        Node *node = new_node(thread, id);
        node->next = list;
        list = node;
        compact(thread);
        CHECK_OK(ClrLeaveNative(home));
        yield(home);
    }
    CHECK_LIST(list, ROUNDS);
    witnesses[finished++] = new_handle(ClrAttachThread(second_heap), list, CLR_HANDLE_WEAK);
    CHECK_OK(ClrLeaveNative(home));
}

static void check_visiting_fibers(ClrThread *home) {
    ClrThread *thread = enter_new_heap(0, "HeapVerify=1");
    second_heap = ClrHeapOf(thread);
    Node *volatile own = new_list(thread, 10);
    CHECK_OK(ClrLeaveNative(home));
    Fiber *fibers[] = {new_fiber(home, grow_list_in_second_heap), new_fiber(home, grow_list_in_second_heap)};
    for (int round = 0; round <= ROUNDS; round++) {
        for (int i = 0; i < COUNT_OF(fibers); i++) resume(home, fibers[i]);
        compact(ClrAttachThread(second_heap));
        CHECK_OK(ClrLeaveNative(home));
    }
    CHECK_EQ(finished, COUNT_OF(fibers));
    for (int i = 0; i < COUNT_OF(fibers); i++) CHECK_OK(ClrDestroyFiber(home, fibers[i]->id));
    wipe_stack();
    compact(ClrAttachThread(second_heap));
    for (int i = 0; i < COUNT_OF(fibers); i++) CHECK(!is_alive(thread, witnesses[i]));
    CHECK_LIST(own, 10);
}

TEST(exact_fibers_work_in_a_second_conservative_heap) { check_visiting_fibers(start(true, "")); }
TEST(conservative_fibers_work_in_a_second_conservative_heap) { check_visiting_fibers(start(false, "")); }

static void visit_and_hold_a_variable(ClrThread *home) {
    Node *volatile variable = NULL;
    present->variable = &variable;
    CHECK(ClrAttachThread(second_heap));
    CHECK_OK(ClrLeaveNative(home));
    yield(home);
}

TEST(a_store_into_a_fiber_counts_in_a_heap_that_it_has_visited) {
    ClrThread *home = start(false, "");
    second_heap = ClrCreateHeap(NULL);
    Fiber *fiber = new_fiber(home, visit_and_hold_a_variable);
    resume(home, fiber);
    check_bare_store(ClrAttachThread(second_heap), fiber);
}

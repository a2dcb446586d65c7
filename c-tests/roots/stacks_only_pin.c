/* CLR_HEAP_STACKS_ONLY_PIN: a word on a stack keeps an object in place, but not alive. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cycles.h"

static ClrThread *enter(uint32_t flags) {
    const char *settings[] = {"HeapVerify=1", "GCgen0size=16M", "GCCountedTime=1", NULL};
    return enter_heap_with((ClrHeapOptions){.flags = flags | CLR_HEAP_NO_THREADS,
                                            .settings = settings,
                                            .values = {.matchMask = WORD_BYTES - 1, .matchBits = 1}});
}

static void collect_young(ClrThread *thread) { collect(thread, 0); }
static void collect_fully(ClrThread *thread) { collect(thread, 2); }

/* ---- What keeps an object alive ---- */

static bool outlives(uint32_t flags, void (*collection)(ClrThread *), bool is_old, int32_t length) {
    ClrThread *thread = enter(flags);
    NodeArray *volatile word = new_nodes(thread, length, false);
    ClrHandle *strong = new_handle(thread, word, CLR_HANDLE_STRONG),
              *weak = new_handle(thread, word, CLR_HANDLE_WEAK);
    while (is_old && generation_of(thread, word) < 2) collect(thread, 1);
    CHECK_OK(ClrFreeHandle(thread, strong));
    collection(thread);
    bool is_alive = target_of(thread, weak) != NULL;

    /* The word may dangle now, which must do no harm. */
    churn(thread, MIB);
    compact(thread);
    CHECK(word);
    destroy_heap_of(thread);
    return is_alive;
}

static void check_death(void (*collection)(ClrThread *), bool is_old) {
    for (int32_t length = 2; length <= 20000; length *= 10000) {
        set_context("length %d", length);
        CHECK(outlives(0, collection, is_old, length));
        CHECK(!outlives(CLR_HEAP_STACKS_ONLY_PIN, collection, is_old, length));
    }
}

TEST(a_stack_word_keeps_nothing_in_a_young_collection) { check_death(collect_young, false); }
TEST(a_stack_word_keeps_nothing_young_in_a_full_collection) { check_death(collect_fully, false); }
TEST(a_stack_word_keeps_nothing_old_in_a_full_collection) { check_death(collect_fully, true); }
TEST(a_stack_word_keeps_nothing_in_a_cycle) { check_death(run_cycle, true); }

static Node *volatile global;
static _Thread_local Node *volatile thread_local_variable;

TEST(globals_and_root_frames_still_keep) {
    ClrThread *thread = enter(CLR_HEAP_STACKS_ONLY_PIN);
    global = new_node(thread, 0);
    thread_local_variable = new_node(thread, 1);
    Node *framed = new_node(thread, 2);
    ClrPushRoot(thread, &framed);
    ClrHandle *weak[] = {new_handle(thread, global, CLR_HANDLE_WEAK),
                         new_handle(thread, thread_local_variable, CLR_HANDLE_WEAK),
                         new_handle(thread, framed, CLR_HANDLE_WEAK)};
    collect_young(thread);
    make_old(thread);
    run_cycle(thread);
    compact(thread);
    Node *variables[] = {global, thread_local_variable, framed};
    for (int i = 0; i < COUNT_OF(weak); i++) {
        CHECK_EQ(target_of(thread, weak[i]), variables[i]);
        CHECK_NODE(variables[i], i);
    }
}

TEST(blocks_are_refused) {
    enter(CLR_HEAP_STACKS_ONLY_PIN | CLR_HEAP_NO_BARRIERS | CLR_HEAP_NEVER_MOVE);
    CHECK_NULL(ClrMalloc(8), CLR_INVALID_OPERATION, "has CLR_HEAP_STACKS_ONLY_PIN");
}

/* ---- What keeps an object in place ---- */

/* A word holds its whole region. The nodes lie in over a hundred, so most are free to move. */
enum { ANCHORS = 6000, SPACING = 1600 / NODE_BYTES, FIBER_BYTES = 256 * KIB };

static ClrHandle *anchors[ANCHORS], *chosen;
static size_t offset_of_word;
static void (*collections)(ClrThread *thread);

static NOINLINE void anchor_nodes(ClrThread *thread, uint32_t kind) {
    for (int i = 0; i < ANCHORS; i++) {
        anchors[i] = new_handle(thread, new_node(thread, i), kind);
        for (int dead = 1; dead < SPACING; dead++) new_node(thread, -1);
    }
    chosen = anchors[ANCHORS / 2];
}

static NOINLINE void unpin_anchors(ClrThread *thread) {
    for (int i = 0; i < ANCHORS; i++) {
        ClrHandle *pinned = anchors[i];
        anchors[i] = new_handle(thread, target_of(thread, pinned), CLR_HANDLE_STRONG);
        CHECK_OK(ClrFreeHandle(thread, pinned));
    }
    chosen = anchors[ANCHORS / 2];
}

static void make_young_nodes(ClrThread *thread) { anchor_nodes(thread, CLR_HANDLE_STRONG); }

static void make_sparse_old_nodes(ClrThread *thread) {
    anchor_nodes(thread, CLR_HANDLE_PINNED);
    make_old(thread);
    run_cycle(thread);
    unpin_anchors(thread);
}

static void choose_new_node_in_recycled_region(ClrThread *thread) {
    make_sparse_old_nodes(thread);
    /* The first regions may have a stale word's pin. */
    for (int i = 0; i < ANCHORS * SPACING / 2; i++) new_node(thread, -1);
    Node *node = new_node(thread, ANCHORS / 2);
    bool has_old_neighbour = false;
    for (int i = 0; i < ANCHORS; i++)
        has_old_neighbour |=
            (uintptr_t)node - (uintptr_t)target_of(thread, anchors[i]) < SPACING * NODE_BYTES;
    CHECK(has_old_neighbour);
    chosen = new_handle(thread, node, CLR_HANDLE_STRONG);
}

static void choose_resident_of_recycled_region(ClrThread *thread) {
    make_sparse_old_nodes(thread);
    for (int i = 0; i < ANCHORS * SPACING * 3 / 4; i++) new_node(thread, -1);
    CHECK_EQ(
        thread->generations[((uintptr_t)target_of(thread, chosen) - thread->heapBase) >> CLR_REGION_SHIFT],
        0);
}

static void age(ClrThread *thread) {
    collect(thread, 0);
    for (int i = 0; i < 4; i++) collect(thread, 1);
}

static void age_and_compact(ClrThread *thread) {
    age(thread);
    compact(thread);
}

static NOINLINE void point_at_chosen(ClrThread *thread, char *volatile *word) {
    *word = (char *)target_of(thread, chosen) + offset_of_word;
}

/* No other stack has a word that points into the chosen node. */
static NOINLINE void hold_during(ClrThread *thread, void (*wait)(ClrThread *thread)) {
    char *volatile word;
    point_at_chosen(thread, &word);
    wipe_stack();
    wait(thread);
    CHECK_EQ(target_of(thread, chosen), word - offset_of_word);
    CHECK_NODE(word - offset_of_word, ANCHORS / 2);
}

static void hold_on_own_stack(ClrThread *thread) { hold_during(thread, collections); }

static Context scheduler, fiber;

static void yield(ClrThread *thread) {
    CHECK_OK(ClrSwitchFiber(thread, NULL));
    switch_context(&fiber, &scheduler);
}

static void run_fiber(void) {
    hold_during(ClrRunningThread(), yield);
    CHECK_OK(ClrSwitchFiber(ClrRunningThread(), NULL));
}

static void hold_on_fiber(ClrThread *thread) {
    void *stack = calloc(1, FIBER_BYTES);
    ClrFiber *id = ClrCreateFiber(thread, stack, FIBER_BYTES);
    CHECK(id);
    prepare_context(&fiber, stack, FIBER_BYTES, run_fiber, &scheduler);
    CHECK_OK(ClrSwitchFiber(thread, id));
    switch_context(&scheduler, &fiber);
    /* It may have the fiber's registers, and would pin as a global. */
    Context *saved = malloc(sizeof *saved);
    *saved = fiber;
    memset(&fiber, 0, sizeof fiber);
    collections(thread);
    fiber = *saved;
    CHECK_OK(ClrSwitchFiber(thread, id));
    switch_context(&scheduler, &fiber);
    memset(&fiber, 0, sizeof fiber);
    CHECK_OK(ClrDestroyFiber(thread, id));
    free(saved), free(stack);
}

static atomic_bool is_holding;

static void wait_in_native_mode(ClrThread *thread) {
    CHECK_OK(ClrEnterNative(thread));
    is_holding = true;
    CHECK_SOON(!is_holding);
    CHECK_OK(ClrLeaveNative(thread));
}

static void *run_holder(void *heap) {
    ClrThread *thread = ClrAttachThread(heap);
    CHECK(thread);
    hold_during(thread, wait_in_native_mode);
    return NULL;
}

static void hold_on_other_thread(ClrThread *thread) {
    pthread_t holder;
    CHECK_EQ(pthread_create(&holder, NULL, run_holder, ClrHeapOf(thread)), 0);
    CHECK_SOON(is_holding);
    collections(thread);
    is_holding = false;
    CHECK_EQ(pthread_join(holder, NULL), 0);
}

static NOINLINE Node **addresses_of_anchors(ClrThread *thread) {
    Node **addresses = malloc(ANCHORS * sizeof *addresses);
    for (int i = 0; i < ANCHORS; i++) addresses[i] = target_of(thread, anchors[i]);
    return addresses;
}

static void check_stays(void (*prepare)(ClrThread *), void (*collect_all)(ClrThread *)) {
    void (*const holders[])(ClrThread *) = {hold_on_own_stack, hold_on_fiber, hold_on_other_thread};
    collections = collect_all;
    for (int i = 0; i < 2 * COUNT_OF(holders); i++) {
        offset_of_word = i % 2 ? offsetof(Node, id) + 3 : 0;
        set_context("holder %d, offset %zu", i / 2, offset_of_word);
        ClrThread *thread = enter(CLR_HEAP_STACKS_ONLY_PIN);
        prepare(thread);
        Node **before = addresses_of_anchors(thread);
        wipe_stack();
        holders[i / 2](thread);
        int moved = 0;
        for (int id = 0; id < ANCHORS; id++) {
            CHECK_NODE(target_of(thread, anchors[id]), id);
            moved += target_of(thread, anchors[id]) != before[id];
        }
        CHECK_GT(moved, ANCHORS / 2);
        free(before);
        destroy_heap_of(thread);
    }
}

TEST(an_anchored_object_stays_through_young_collections) { check_stays(make_young_nodes, age); }
TEST(a_young_one_stays_through_a_compaction) { check_stays(make_young_nodes, compact); }
TEST(an_old_one_stays_through_a_compaction) { check_stays(make_sparse_old_nodes, compact); }
TEST(an_old_one_stays_through_the_evacuation_of_a_cycle) { check_stays(make_sparse_old_nodes, run_cycle); }
TEST(a_new_one_stays_in_a_recycled_region) {
    check_stays(choose_new_node_in_recycled_region, age_and_compact);
}
TEST(a_resident_stays_in_a_recycled_region) { check_stays(choose_resident_of_recycled_region, compact); }

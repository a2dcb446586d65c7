/* Trace callbacks that may run beside the program. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "cycles.h"

/* ---- Where they run ---- */

static _Thread_local bool is_host_thread;
static atomic_bool is_host_running;
static atomic_int calls, calls_beside_the_host;

/* No pause can begin or end while the only thread of the host is running. */
static void note_call(void) {
    calls++;
    calls_beside_the_host += !is_host_thread && is_host_running;
}

static void check_call_is_in_a_pause(void) {
    CHECK(is_host_thread && !is_host_running);
    calls++;
}

static void wait_for_the_host(void) {
    if (!is_host_thread) CHECK_SOON(is_host_running || calls_beside_the_host);
    note_call();
}

TEST(the_marker_calls_back_beside_the_program_only_for_a_type_with_the_flag) {
    enum { PAIRS = 100 };
    require_cpus(2);
    is_host_thread = true;
    ClrThread *thread = ENTER_BOX_HEAP(0, "gcServer=1", "HeapVerify=1");
    Box *all = new_box(thread, PLAIN_BOX, 2 * PAIRS, 0, true);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < 2 * PAIRS; i++) {
        put_box(thread, all, i, new_box(thread, i % 2 ? CONCURRENT_BOX : TRACED_BOX, 1, i, true));
        put_box(thread, box_at(all, i), 0, new_box(thread, PLAIN_BOX, 1, -i, true));
    }
    make_old(thread);
    on_box_traced = check_call_is_in_a_pause, on_concurrent_box_traced = wait_for_the_host;
    start_cycle(thread);
    is_host_running = true;
    CHECK_SOON(calls_beside_the_host >= PAIRS);
    is_host_running = false;
    finish_cycle(thread);
    CHECK_GE(calls - calls_beside_the_host, PAIRS);
    for (int i = 0; i < 2 * PAIRS; i++) check_box(box_at(box_at(all, i), 0), -i);
}

static atomic_bool is_in_slow_call;

static void take_long_at_first(void) {
    if (!is_host_thread && calls++ == 0) {
        is_in_slow_call = true;
        CHECK_SOON(is_host_running);
        for (int i = 0; i < 50; i++) nap();
        is_in_slow_call = false;
    }
}

/* Such a stop adopts new objects by their marks, which a marker in mid-scan has yet to store. */
TEST(a_stop_with_no_collection_halts_the_marker_and_lets_it_go_on) {
    enum { BOXES = 10000 };
    require_cpus(2);
    is_host_thread = true;
    ClrThread *thread = ENTER_BOX_HEAP(0, "gcServer=1");
    Box *all = new_box(thread, PLAIN_BOX, BOXES, 0, true);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < BOXES; i++) put_box(thread, all, i, new_box(thread, CONCURRENT_BOX, 1, i, true));
    make_old(thread);
    on_concurrent_box_traced = take_long_at_first;
    start_cycle(thread);
    CHECK_SOON(is_in_slow_call);
    is_host_running = true;
    CHECK_GT(ClrGetTotalAllocatedBytes(thread, true), 0);
    CHECK(!is_in_slow_call);
    CHECK_SOON(calls >= BOXES);
}

/* ---- Tables in memory from malloc, behind a lock ---- */

enum { IS_REFERENCE = 5, INTERIOR_OFFSET = 11 };

typedef struct Table {
    pthread_mutex_t lock;
    ClrSlots slots;
    Cell *cells;
} Table;

typedef struct Owner {
    ClrObjectHead head;
    Table *_Atomic table;
} Owner;

static const ClrSlots STRONG = {.offset = offsetof(Cell, word)};
static const ClrSlots TAGGED = {
    .offset = offsetof(Cell, word), .tagOffset = WORD_BYTES, .tagMask = 0xFF, .tagBits = IS_REFERENCE};
static const ClrSlots INTERIOR = {.offset = offsetof(Cell, word), .kind = CLR_SLOT_INTERIOR};
static const ClrSlots WEAK = {.offset = offsetof(Cell, word), .kind = CLR_SLOT_WEAK};
static const ClrSlots EPHEMERON = {
    .offset = offsetof(Cell, key), .kind = CLR_SLOT_EPHEMERON, .valueOffset = WORD_BYTES};

static void trace_table(ClrObject *object, ClrVisitor *visitor) {
    Table *table = ((Owner *)object)->table;
    if (!table) return;
    pthread_mutex_lock(&table->lock);
    CHECK_OK(ClrVisitSlots(visitor, table->cells, &table->slots));
    pthread_mutex_unlock(&table->lock);
}

static void free_table(ClrObject *object) {
    Table *table = ((Owner *)object)->table;
    free(table->cells);
    free(table);
}

static Owner *new_owner(ClrThread *thread, ClrSlots slots, uint32_t count) {
    static const ClrType *type;
    if (!type)
        type = define_type((ClrTypeDescriptor){.name = "Owner",
                                               .instanceSize = sizeof(Owner),
                                               .flags = CLR_TYPE_CONCURRENT_TRACE,
                                               .trace = trace_table,
                                               .release = free_table});
    Table *table = malloc(sizeof *table);
    slots.count = count, slots.stride = sizeof(Cell);
    *table = (Table){PTHREAD_MUTEX_INITIALIZER, slots, calloc(count, sizeof(Cell))};
    Owner *owner = CLR_NEW(thread, type, Owner);
    owner->table = table;
    return owner;
}

static uintptr_t bias_of(const Table *table) {
    return table->slots.kind == CLR_SLOT_INTERIOR ? INTERIOR_OFFSET : 0;
}

static Node *node_at(const Owner *owner, uint32_t index) {
    uintptr_t word = owner->table->cells[index].word;
    return word ? (Node *)(word - bias_of(owner->table)) : NULL;
}

/* The cells move each time, as those of a table that grows do, and the old ones turn to rubbish. */
static void put_node(ClrThread *thread, Owner *owner, uint32_t index, void *key, Node *node) {
    Table *table = owner->table;
    size_t size = table->slots.count * sizeof(Cell);
    Cell *before = table->cells, *cells = memcpy(malloc(size), before, size);
    cells[index] = (Cell){(uintptr_t)key, (uintptr_t)node + bias_of(table), IS_REFERENCE};
    pthread_mutex_lock(&table->lock);
    table->cells = cells;
    pthread_mutex_unlock(&table->lock);
    erase_bytes(before, size);
    free(before);
    ClrObjectBarrier(thread, (ClrObject *)owner);
}

/* Its three cells get old nodes, before the cycle or once it has marked the owner. Of those the first lives
 * in any case, and the second is found late. An ephemeron has the node as its key, and another as its value.
 */
static void check_slots(ClrSlots slots, bool is_stored_late) {
    enum { HELD, FOUND_LATE, DROPPED, CELLS };
    set_context("kind %u, tag mask %u, stored late %d", slots.kind, slots.tagMask, is_stored_late);
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Owner *owner = new_owner(thread, slots, CELLS);
    Node *nodes[CELLS] = {NULL}, *values[CELLS] = {NULL};
    ClrHandle *hidden[CELLS], *hidden_values[CELLS];
    ClrPushRoot(thread, &owner);
    for (int i = 0; i < CELLS; i++) {
        ClrPushRoot(thread, &nodes[i]);
        ClrPushRoot(thread, &values[i]);
        hidden[i] = new_handle(thread, nodes[i] = new_node(thread, i), CLR_HANDLE_WEAK);
        values[i] = slots.kind == CLR_SLOT_EPHEMERON ? new_node(thread, i) : nodes[i];
        hidden_values[i] = new_handle(thread, values[i], CLR_HANDLE_WEAK);
    }
    make_old(thread);
    for (int i = 0; i < CELLS; i++) values[i] = NULL;
    nodes[FOUND_LATE] = nodes[DROPPED] = NULL;

    if (is_stored_late) start_cycle_and_mark(thread);
    for (uint32_t i = 0; i < CELLS; i++)
        put_node(thread, owner, i, target_of(thread, hidden[i]), target_of(thread, hidden_values[i]));
    if (is_stored_late)
        start_cycle(thread);
    else
        start_cycle_and_mark(thread);
    nodes[FOUND_LATE] = target_of(thread, hidden[FOUND_LATE]);
    finish_cycle(thread);

    bool is_weak = slots.kind == CLR_SLOT_WEAK || slots.kind == CLR_SLOT_EPHEMERON;
    for (uint32_t i = 0; i < CELLS; i++) {
        CHECK_EQ(node_at(owner, i), target_of(thread, hidden_values[i]));
        if (is_weak && i == DROPPED)
            CHECK_EQ(node_at(owner, i), NULL);
        else
            CHECK_NODE(node_at(owner, i), i);
    }
    ClrRestoreRoots(thread, 0);
    destroy_heap_of(thread);
}

static void check_slots_early_and_late(ClrSlots slots) {
    check_slots(slots, false);
    check_slots(slots, true);
}

TEST(it_may_report_strong_slots) { check_slots_early_and_late(STRONG); }
TEST(it_may_report_tagged_slots) { check_slots_early_and_late(TAGGED); }
TEST(it_may_report_interior_slots) { check_slots_early_and_late(INTERIOR); }
TEST(it_may_report_weak_slots) { check_slots_early_and_late(WEAK); }
TEST(it_may_report_ephemerons) { check_slots_early_and_late(EPHEMERON); }

enum { THREADS = 3, OWNERS = 64, CELLS = 8, CYCLES = 15 };

/* Each thread has owners of its own, among which it keeps moving its nodes. */
static NodeArray *owners[THREADS];

static Owner *owner_of(int index, uint32_t cell) { return (Owner *)owners[index]->items[cell / CELLS]; }

static Node *get(int index, uint32_t cell) { return node_at(owner_of(index, cell), cell % CELLS); }

static void put(ClrThread *thread, int index, uint32_t cell, Node *node) {
    put_node(thread, owner_of(index, cell), cell % CELLS, owner_of(index, cell), node);
}

static void keep_moving(ClrThread *thread, int index) {
    uint64_t seed = (uint64_t)index;
    while (last_collection(thread).backgroundCount < CYCLES) {
        if (!is_marking(thread)) CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        for (int i = 0; i < 20; i++) {
            uint32_t here = random_below(&seed, OWNERS * CELLS), there = random_below(&seed, OWNERS * CELLS);
            Node *node = i == 0 ? new_node(thread, get(index, here)->id) : get(index, here);
            put(thread, index, here, get(index, there));
            put(thread, index, there, node);
        }
        churn(thread, 4 * KIB);
    }
    bool seen[OWNERS * CELLS] = {false};
    for (uint32_t cell = 0; cell < OWNERS * CELLS; cell++) {
        Node *node = get(index, cell);
        CHECK(node && node->head.type == node_type && !seen[node->id]);
        seen[node->id] = true;
    }
}

static void move_nodes_among_tables(const char *settings) {
    const ClrSlots kinds[] = {STRONG, TAGGED, INTERIOR, EPHEMERON};
    ClrThread *thread = start_exact_heap(settings);
    CHECK_OK(ClrAddRoots(thread, owners, THREADS));
    for (int index = 0; index < THREADS; index++) {
        owners[index] = new_nodes(thread, OWNERS, true);
        for (int i = 0; i < OWNERS; i++) {
            Owner *owner = new_owner(thread, kinds[i % COUNT_OF(kinds)], CELLS);
            CLR_STORE(thread, owners[index]->items[i], (Node *)owner);
        }
        for (uint32_t cell = 0; cell < OWNERS * CELLS; cell++)
            put(thread, index, cell, new_node(thread, cell));
    }
    make_old(thread);
    run_threads(thread, THREADS, keep_moving);
    CHECK_EQ(last_collection(thread).fallbackCount, 0);
}

TEST(threads_change_locked_tables_beside_the_marker) {
    move_nodes_among_tables("HeapVerify=1 GCgen0size=256K gcServer=1");
}

TEST(threads_change_locked_tables_beside_assisting_threads) {
    move_nodes_among_tables("HeapVerify=1 GCgen0size=256K GCHeapCount=1");
}

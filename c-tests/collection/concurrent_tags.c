/* Markers read slots with separate tags, wide values, and elements under a count, while the program changes
 * them. */
#include <pthread.h>
#include <stdatomic.h>

#include "cycles.h"

enum { NUMBER, REFERENCE };

typedef struct Value {
    _Atomic uintptr_t word, tag;
} Value;

/* A table takes a run, and a marker's task has at least one sentinel. */
enum {
    CELLS = 64 * KIB / sizeof(Value),
    SENTINEL_SPACING = 512 / sizeof(Value),
    SENTINELS = CELLS / SENTINEL_SPACING
};

typedef struct Table {
    const ClrType *type;
    int32_t length;
    uint32_t used;
    Value values[];
} Table;

/* In a WIDE table, a word and its tag are the two halves of one 64-bit value. */
typedef enum Layout { TAGGED, WIDE, COUNTED } Layout;

/* A counted table ignores its tags. */
static Table *new_table(ClrThread *thread, Layout layout, uint32_t kind, int32_t length) {
    ClrSlots slot = {.count = 1, .kind = layout == WIDE ? CLR_SLOT_VALUE : kind};
    if (layout == TAGGED)
        slot.tagOffset = offsetof(Value, tag), slot.tagMask = 0xFF, slot.tagBits = REFERENCE;
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Table",
                                        .instanceSize = sizeof(Table),
                                        .elementSize = sizeof(Value),
                                        .elementSlots = &slot,
                                        .elementSlotCount = 1,
                                        .usedOffset = layout == COUNTED ? offsetof(Table, used) : 0});
    Table *table = (Table *)ClrNewArray(thread, type, length);
    CHECK(table);
    table->used = (uint32_t)length;
    return table;
}

static void set_reference(ClrThread *thread, Value *value, const void *target) {
    value->tag = REFERENCE;
    ClrStoreWord(thread, (void *)&value->word, (uintptr_t)target);
}

/* ---- Numbers that would crash a marker if it took them for objects ---- */

static uintptr_t lookalikes[12];

/* They are kept inverted, since the verifier warns of a global that is no root. */
static uintptr_t lookalike(int index) { return ~lookalikes[index % COUNT_OF(lookalikes)]; }

static void make_lookalikes(ClrThread *thread) {
    enum { SMALL, IN_HOLE, NEIGHBOUR, RUN, PINNED, IN_PINNED_HOLE, PINNED_RUN, OBJECTS };
    ClrHandle *pins[OBJECTS];
    uintptr_t at[OBJECTS];
    for (int i = 0; i < OBJECTS; i++) {
        int32_t length = i == RUN || i == PINNED_RUN ? 200 * KIB : 200;
        pins[i] = new_handle(thread, new_bytes(thread, length, 0x41, i >= PINNED), CLR_HANDLE_PINNED);
        at[i] = (uintptr_t)target_of(thread, pins[i]);
    }
    while (generation_of(thread, (void *)at[SMALL]) < 2) collect(thread, 2);
    CHECK_OK(ClrFreeHandle(thread, pins[IN_HOLE]));
    CHECK_OK(ClrFreeHandle(thread, pins[IN_PINNED_HOLE]));
    collect(thread, 2);
    const uintptr_t numbers[COUNT_OF(lookalikes)] = {
        at[SMALL] + WORD_BYTES, at[SMALL] + 64,     at[SMALL] + 3,       at[IN_HOLE],
        at[IN_HOLE] + 64,       at[RUN] + 64,       at[RUN] + 128 * KIB, at[PINNED] + 64,
        at[PINNED] + 3,         at[IN_PINNED_HOLE], at[PINNED_RUN] + 64, at[PINNED_RUN] + 128 * KIB};
    for (int i = 0; i < COUNT_OF(numbers); i++) lookalikes[i] = ~numbers[i];
}

/* ---- A marker that is made to meet half-written values ---- */

static pthread_t program;
static atomic_bool is_gate_open = true;
static atomic_int boxes_marked;

static void wait_at_gate(void) {
    if (pthread_equal(pthread_self(), program)) return;
    CHECK_SOON(is_gate_open);
    boxes_marked++;
}

static bool is_sentinel(int index) { return index % SENTINEL_SPACING == SENTINEL_SPACING - 1; }

static ClrThread *enter_heap_with_marker(Layout layout) {
    if (layout == WIDE) REQUIRE(SHORT_WORDS);
    require_cpus(2);
    const ClrValueEncoding wide = {.matchMask = UINT64_C(0xFF) << 32, .matchBits = (uint64_t)REFERENCE << 32};
    ClrThread *thread = enter_heap_with(
        (ClrHeapOptions){.flags = CLR_HEAP_EXACT_ROOTS | CLR_HEAP_NO_SIGNALS,
                         .settings = (const char *[]){"HeapVerify=1", "GCgen0size=256K", "gcServer=1", NULL},
                         .values = layout == WIDE ? wide : PLAIN_VALUES});
    make_lookalikes(thread);
    return thread;
}

static void check_half_written(Layout layout) {
    ClrThread *thread = enter_heap_with_marker(layout);
    Box *gate = new_box(thread, CONCURRENT_BOX, 1, 0, true);
    ClrPushRoot(thread, &gate);
    /* A run, which never moves. Markers reach it only through the gate. */
    Table *table = new_table(thread, layout, CLR_SLOT_REFERENCE, CELLS);
    put_box(thread, gate, 0, (Box *)table);
    for (int i = 0; i < CELLS; i++)
        if (is_sentinel(i))
            set_reference(thread, &table->values[i], new_box(thread, CONCURRENT_BOX, 1, i, false));
    while (generation_of(thread, table) < 2) collect(thread, 2);
    make_old(thread);

    program = pthread_self();
    on_concurrent_box_traced = wait_at_gate;
    is_gate_open = false;
    start_cycle(thread);
    /* No call may collect until the values are whole again. */
    if (layout == COUNTED) table->used = 0;
    for (int i = 0; i < CELLS; i++) {
        if (is_sentinel(i)) continue;
        table->values[i].word = lookalike(i);
        table->values[i].tag = REFERENCE;
    }
    if (layout == COUNTED) table->used = CELLS;
    is_gate_open = true;
    CHECK_SOON(boxes_marked > SENTINELS);
    for (int i = 0; i < CELLS; i++) {
        if (!is_sentinel(i) && layout != COUNTED) table->values[i].tag = NUMBER;
        if (!is_sentinel(i) && layout == COUNTED) set_reference(thread, &table->values[i], NULL);
    }

    finish_cycle(thread);
    for (int i = 0; i < CELLS; i++) {
        if (is_sentinel(i))
            check_box((Box *)table->values[i].word, i);
        else
            CHECK_EQ(table->values[i].word, layout == COUNTED ? 0 : lookalike(i));
    }
}

TEST(a_marker_passes_a_number_whose_tag_says_reference) { check_half_written(TAGGED); }
TEST(a_marker_passes_a_wide_value_that_is_half_a_number) { check_half_written(WIDE); }
TEST(a_marker_passes_garbage_that_the_count_has_just_taken_in) { check_half_written(COUNTED); }

/* ---- A race, in which each item has one reference, and that keeps moving ---- */

static void *new_item(ClrThread *thread, int id) {
    NodeArray *item = new_nodes(thread, 1, id % 8 == 0);
    ClrPushRoot(thread, &item);
    CLR_STORE(thread, item->items[0], new_node(thread, id));
    ClrPopRoots(thread, 1);
    return item;
}

static int64_t id_of(uintptr_t item) { return ((NodeArray *)item)->items[0]->id; }

static void check_flipping(Layout layout) {
    enum { CYCLES = 10, STEPS = 2000 };
    ClrThread *thread = enter_heap_with_marker(layout);
    Table *table = new_table(thread, layout, CLR_SLOT_REFERENCE, CELLS);
    ClrPushRoot(thread, &table);
    Table *stack = new_table(thread, COUNTED, CLR_SLOT_REFERENCE, CELLS);
    ClrPushRoot(thread, &stack);
    /* Both are runs, which never move. */
    volatile uint32_t *depth = &stack->used;
    *depth = 0;
    for (int i = 0; i < CELLS; i++) {
        void *item = new_item(thread, i);
        set_reference(thread, &table->values[i], item);
        stack->values[i].word = lookalike(i);
    }
    make_old(thread);

    uint64_t random = 1;
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        start_cycle(thread);
        for (; is_marking(thread); churn(thread, 32 * KIB)) {
            for (int step = 0; step < STEPS; step++) {
                Value *value = &table->values[random_below(&random, CELLS)];
                if (value->tag == REFERENCE) {
                    void *item = (void *)value->word;
                    value->word = lookalike(step);
                    set_reference(thread, &stack->values[(*depth)++], item);
                    value->tag = NUMBER;
                } else {
                    Value *top = &stack->values[*depth - 1];
                    void *item = step % 64 ? (void *)top->word : new_item(thread, (int)id_of(top->word));
                    set_reference(thread, value, item);
                    top->word = lookalike(step);
                    --*depth;
                }
            }
        }
        use_idle_time(thread);
    }

    bool is_seen[CELLS] = {0};
    for (int i = 0; i < CELLS; i++) {
        if (table->values[i].tag == REFERENCE) is_seen[id_of(table->values[i].word)] = true;
        if (i < (int)stack->used) is_seen[id_of(stack->values[i].word)] = true;
    }
    CHECK_BYTES(is_seen, true, CELLS);
    CHECK_GE(last_collection(thread).backgroundCount, CYCLES);
}

TEST(values_flip_and_a_stack_rises_and_falls_beside_a_marker) { check_flipping(TAGGED); }
TEST(so_do_wide_values) { check_flipping(WIDE); }

/* ---- Cost ---- */

static void add_pause_work(void *sum, const ClrCollectionEvent *event) {
    *(int64_t *)sum += event->pauseWorkBytes;
}

enum { MANY = 100000 };

static int64_t pause_work_of_cycle(Layout layout, uint32_t kind) {
    ClrThread *thread = ENTER_BOX_HEAP(CLR_HEAP_NO_THREADS, "GCCountedTime=1");
    Table *table = new_table(thread, layout, kind, MANY);
    ClrPushRoot(thread, &table);
    for (int i = 0; i < MANY; i++) {
        Node *node = new_node(thread, i);
        set_reference(thread, &table->values[i], node);
    }
    make_old(thread);
    collect(thread, 2);
    int64_t work = 0;
    set_hooks(thread, (ClrHooks){.context = &work, .collected = add_pause_work});
    run_cycle(thread);
    for (int i = 0; i < MANY; i++) CHECK_NODE((Node *)table->values[i].word, i);
    destroy_heap_of(thread);
    return work;
}

TEST(marking_them_is_no_work_of_pauses_as_that_of_interior_pointers_is) {
    const int64_t table_bytes = MANY * sizeof(Value);
    CHECK_LT(pause_work_of_cycle(TAGGED, CLR_SLOT_REFERENCE), table_bytes / 10);
    CHECK_LT(pause_work_of_cycle(COUNTED, CLR_SLOT_REFERENCE), table_bytes / 10);
    CHECK_GT(pause_work_of_cycle(TAGGED, CLR_SLOT_INTERIOR), table_bytes);
}

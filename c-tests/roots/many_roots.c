/* Many registered roots: which of them count, and what they cost by the collector's count of its work. */
#include <stdlib.h>

#include "scenes.h"

enum { COUNT = 200000 };

/* The bytes of work for a root that was registered by itself: its word, and its share of a record. */
enum { MOST_SINGLY = WORD_BYTES + 4 };

static Node *globals[2 * COUNT];

static int64_t young_work(ClrThread *thread) { return work_of_collection(thread, 0); }

static void add(ClrThread *thread, void *variables, uint32_t count, uint32_t kind) {
    add_root_range(thread, (ClrRootRange){.variables = variables, .slots = {.count = count, .kind = kind}});
}

/* Every other one refers to an old object, and the rest are NULL. */
static Node **new_slots(ClrThread *thread) {
    Node **slots = calloc(COUNT, sizeof *slots), *old = new_node(thread, 1);
    ClrPushRoot(thread, &old);
    make_old(thread);
    ClrPopRoots(thread, 1);
    for (int i = 0; i < COUNT; i += 2) slots[i] = old;
    return slots;
}

TEST(roots_that_lead_to_nothing_young_are_only_read_however_they_were_registered) {
    ClrThread *thread = start_exact_heap("");
    Node **slots = new_slots(thread);
    for (uint32_t kind = CLR_SLOT_REFERENCE; kind <= CLR_SLOT_WEAK; kind++) {
        set_context("kind %u", kind);
        int64_t without = young_work(thread);
        add(thread, slots, COUNT, kind);
        int64_t as_block = young_work(thread) - without;
        CHECK_GT(as_block, COUNT * WORD_BYTES * 7 / 8);
        CHECK_LT(as_block, COUNT * WORD_BYTES * 9 / 8);
        for (int i = 0; i < COUNT; i++) add(thread, &slots[i], 1, kind);
        int64_t singly = young_work(thread) - without;
        CHECK_GE(singly, as_block);
        CHECK_LT(singly, as_block * MOST_SINGLY / WORD_BYTES);
        for (int i = 0; i < COUNT; i++) CHECK_OK(ClrRemoveRoots(thread, &slots[i]));
        CHECK_LT(young_work(thread), without + COUNT / 10);
    }
    free(slots);
}

TEST(a_weak_root_does_not_have_the_strong_ones_read_again) {
    ClrThread *thread = start_exact_heap("");
    Node **slots = new_slots(thread), *weak = NULL;
    add(thread, slots, COUNT, CLR_SLOT_REFERENCE);
    add(thread, &weak, 1, CLR_SLOT_WEAK);
    int64_t before = young_work(thread);
    weak = new_node(thread, 2);
    CHECK_LT(young_work(thread), before * 11 / 10);
    CHECK_EQ(weak, NULL);
    free(slots);
}

TEST(adjacent_globals_that_were_registered_singly_are_not_read_twice) {
    ClrThread *thread = start_conservative_heap("");
    int64_t without = young_work(thread);
    for (int i = 0; i < COUNT; i++) globals[i] = NULL, add(thread, &globals[i], 1, CLR_SLOT_REFERENCE);
    CHECK_LT(young_work(thread) - without, COUNT * MOST_SINGLY);
}

static NOINLINE void fill_globals(ClrThread *thread, int count) {
    for (int i = 0; i < count; i++) globals[i] = new_node(thread, i);
}

TEST(weak_globals_stay_exact_among_others_that_are_not_registered) {
    enum { USED = 30000, PERIOD = 300, GAP = 7 };
    ClrThread *thread = start_conservative_heap("");
    /* Each period has a long range, words that are not registered, and short ranges with more between. */
    for (int first = 0; first < USED; first += PERIOD) {
        add(thread, &globals[first], PERIOD / 2, CLR_SLOT_WEAK);
        for (int i = PERIOD / 2 + GAP; i + 3 <= PERIOD; i += 4) {
            add(thread, &globals[first + i], 1, CLR_SLOT_WEAK);
            add(thread, &globals[first + i + 1], 2, CLR_SLOT_WEAK);
        }
    }
    CHECK_OK(ClrDeferCollections(thread));
    fill_globals(thread, USED);
    CHECK_OK(ClrAllowCollections(thread));
    wipe_stack();
    collect(thread, 2);
    int kept_weakly = 0;
    for (int i = 0; i < USED; i++) {
        int past = i % PERIOD - PERIOD / 2;
        if (past >= 0 && (past < GAP || (past - GAP) % 4 == 3))
            CHECK_NODE(globals[i], i);
        else
            kept_weakly += globals[i] != NULL;
    }
    /* A stale word of the stack may keep a few. */
    CHECK_LT(kept_weakly, 10);
}

TEST(ranges_that_come_and_go_at_random_count_exactly_while_they_are_registered) {
    enum { RECORDS = 20000 };
    typedef struct Record {
        Node *slots[3];
    } Record;
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    Record *records = calloc(RECORDS, sizeof *records);
    uint32_t *counts = calloc(RECORDS, sizeof *counts);
    uint64_t random = 1;
    for (int round = 0; round < 12; round++) {
        for (int step = 0; step < 2 * RECORDS; step++) {
            uint32_t at = random_below(&random, RECORDS);
            Record *record = &records[at];
            if (random_below(&random, 100) < (round % 2 ? 98u : 30u)) {
                CHECK_EQ(ClrRemoveRoots(thread, record), counts[at] ? CLR_OK : CLR_ARGUMENT);
                counts[at] = 0;
                continue;
            }
            *record = (Record){0};
            counts[at] = 1 + random_below(&random, 3);
            add(thread, record, counts[at],
                random_below(&random, 2) ? CLR_SLOT_REFERENCE : CLR_SLOT_CONSERVATIVE);
            for (uint32_t i = 0; i < counts[at]; i++) record->slots[i] = new_node(thread, at);
        }
        compact(thread);
        int64_t live = 0;
        for (int at = 0; at < RECORDS; at++)
            for (uint32_t i = 0; i < counts[at]; i++, live++) CHECK_NODE(records[at].slots[i], at);
        CHECK_EQ(live_bytes(thread).small, live * NODE_BYTES);
    }
    destroy_heap_of(thread);
    free(records);
    free(counts);
}

static void scan_slots(void *slots, ClrVisitor *visitor) {
    CHECK_OK(ClrVisitSlots(visitor, slots, &(ClrSlots){.count = COUNT}));
}

TEST(a_long_row_that_a_hook_reports_is_followed_in_all_its_parts) {
    /* After slow pauses, the policy may try a way of collecting that scans more. */
    ClrThread *thread = start_exact_heap("GCgen0size=1M GCCountedTime=1");
    Node **slots = calloc(COUNT, sizeof *slots);
    set_hooks(thread, (ClrHooks){.context = slots, .scanRoots = scan_slots});
    for (int i = 0; i < COUNT; i++) slots[i] = new_node(thread, i);
    make_old(thread);
    churn(thread, 4 * MIB);
    for (int i = 0; i < COUNT; i++) CHECK_NODE(slots[i], i);
    CHECK_LT(young_work(thread), COUNT * WORD_BYTES * 9 / 8);
    free(slots);
}

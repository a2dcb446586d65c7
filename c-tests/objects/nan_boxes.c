/* NaN-boxed values of 64 bits. With 32-bit words each takes two, of which the low one may hold any address.
 */
#include <stdlib.h>

#include "cycles.h"

typedef uint64_t Value __attribute__((aligned(WORD_BYTES), may_alias));

#define REFERENCE_BITS UINT64_C(0xFFFC000000000000)
#define BITS_OF_TWO UINT64_C(0x4000000000000000)
#define TOMBSTONE UINT64_C(0x7FFD0000000DEAD1)
#define NAN_BOXES ((ClrValueEncoding){.matchMask = REFERENCE_BITS, .matchBits = REFERENCE_BITS})

static Value boxed(const void *object) { return REFERENCE_BITS | (uintptr_t)object; }

/* A double a little over 2, whose low bits are the address. */
static Value lookalike(const void *object) { return BITS_OF_TWO | (uintptr_t)object; }

static Node *unboxed(Value value) {
    CHECK_EQ(value, boxed((void *)(uintptr_t)(value - REFERENCE_BITS)));
    return (Node *)(uintptr_t)(value - REFERENCE_BITS);
}

#define ENTER_NAN_HEAP(more_flags, ...)                                                                      \
    enter_heap_with((ClrHeapOptions){.flags = CLR_HEAP_EXACT_ROOTS | (more_flags),                           \
                                     .settings = (const char *[]){"HeapVerify=1", __VA_ARGS__, NULL},        \
                                     .values = NAN_BOXES})

static ClrThread *enter_stepped_heap(void) {
    return ENTER_NAN_HEAP(CLR_HEAP_NO_THREADS, "GCgen0size=1M", "GCCountedTime=1");
}

/* ---- A row of slots, in each place that can have one ---- */

typedef enum Place { FIELDS, ELEMENT, TRACED, RANGE, HOOK, FRAME, PLACES } Place;

/* The slots are followed by as many for the values of ephemerons. FILL is in all bytes around them. */
enum { SLOTS = 4, ROW_BYTES = 2 * SLOTS * 24 + 2 * WORD_BYTES, FILL = 0x55 };

/* By default, the same spelled out, one that alternates between alignments, and a longer one. */
static const uint32_t strides[] = {0, sizeof(Value), sizeof(Value) + WORD_BYTES, 24};

static struct {
    Place place;
    ClrSlots slots;
    uint32_t step;
    ClrObject *holder;
    char *outside;
    size_t roots;
} row;

static char *start_of_row(void) {
    if (row.place >= TRACED) return row.outside;
    return (char *)ClrElements(row.holder) +
           (row.place == ELEMENT ? (ClrLength(row.holder) - 1) * ROW_BYTES : 0);
}

static Value *slot(int index) {
    return (Value *)(start_of_row() + row.slots.offset + (uint32_t)index * row.step);
}

static void put(ClrThread *thread, int index, Value value) {
    CLR_STORE(thread, *slot(index), value);
    if (row.place == TRACED) ClrObjectBarrier(thread, row.holder);
}

static void trace_row(ClrObject *object, ClrVisitor *visitor) {
    (void)object;
    CHECK_OK(ClrVisitSlots(visitor, row.outside, &row.slots));
}

static void report_row(void *context, ClrVisitor *visitor) {
    (void)context;
    CHECK_OK(ClrVisitSlots(visitor, row.outside, &row.slots));
}

static const ClrType *define_holder(void) {
    ClrSlots fields = row.slots;
    fields.offset += sizeof(ClrArrayHead);
    return define_type(
        (ClrTypeDescriptor){.name = "Holder",
                            .instanceSize = sizeof(ClrArrayHead) + (row.place == FIELDS) * ROW_BYTES,
                            .elementSize = ROW_BYTES,
                            .fields = &fields,
                            .fieldCount = row.place == FIELDS,
                            .elementSlots = &row.slots,
                            .elementSlotCount = row.place == ELEMENT,
                            .trace = row.place == TRACED ? trace_row : NULL});
}

static void begin_row(const Scene *scene, Place place, uint32_t stride, uint32_t strength) {
    ClrThread *thread = scene->thread;
    row.place = place, row.step = stride ? stride : sizeof(Value), row.roots = ClrMarkRoots(thread);
    row.slots = (ClrSlots){.offset = WORD_BYTES,
                           .count = SLOTS,
                           .kind = CLR_SLOT_VALUE + strength,
                           .stride = stride,
                           .valueOffset = strength == CLR_SLOT_EPHEMERON ? SLOTS * row.step : 0,
                           .tombstone = strength ? TOMBSTONE : 0};
    row.outside = malloc(ROW_BYTES);
    memset(row.outside, FILL, ROW_BYTES);
    row.holder = place <= TRACED ? new_holder(scene, define_holder()) : NULL;
    ClrPushRoot(thread, &row.holder);
    memset(start_of_row(), FILL, ROW_BYTES);
    if (place == RANGE) add_root_range(thread, (ClrRootRange){.variables = row.outside, .slots = row.slots});
    if (place == HOOK) set_hooks(thread, (ClrHooks){.scanRoots = report_row});
    for (int i = 0; place == FRAME && i < SLOTS; i++) ClrPushValueRoot(thread, slot(i));
}

/* Checks that nothing between the slots has been written. */
static void end_row(ClrThread *thread) {
    for (int i = 0; i < (row.slots.valueOffset ? 2 * SLOTS : SLOTS); i++)
        memset(slot(i), FILL, sizeof(Value));
    CHECK_BYTES(start_of_row(), FILL, ROW_BYTES);
    if (row.place == RANGE) CHECK_OK(ClrRemoveRoots(thread, row.outside));
    set_hooks(thread, (ClrHooks){0});
    ClrRestoreRoots(thread, row.roots);
    row.holder = NULL;
    collect(thread, 2);
    free(row.outside);
}

static void with_every_row(const Scene *scene, uint32_t strength, void (*body)(const Scene *)) {
    /* Roots have no holder, and root frames are strong. */
    for (Place place = 0; place < (scene->placement != YOUNG ? RANGE : strength ? FRAME : PLACES); place++) {
        for (int i = 0; i < COUNT_OF(strides); i++) {
            set_context("place %d, stride %u, holder %d, collection %d", place, strides[i], scene->placement,
                        scene->collection);
            begin_row(scene, place, strides[i], strength);
            body(scene);
            end_row(scene->thread);
        }
    }
}

/* Young nodes whose ids are their indexes, with a weak handle each. No collection runs until the scene's. */
typedef struct Nodes {
    Node *at[2 * SLOTS];
    ClrHandle *witnesses[2 * SLOTS];
} Nodes;

static Nodes make_nodes(ClrThread *thread) {
    Nodes nodes;
    CHECK_OK(ClrDeferCollections(thread));
    for (int i = 0; i < COUNT_OF(nodes.at); i++)
        nodes.witnesses[i] = new_handle(thread, nodes.at[i] = new_node(thread, i), CLR_HANDLE_WEAK);
    CHECK_OK(ClrAllowCollections(thread));
    return nodes;
}

static void check_followed(const Scene *scene, const Nodes *nodes, int index, int id) {
    CHECK_FOLLOWED(scene, unboxed(*slot(index)), nodes->at[id], id);
    CHECK_EQ(unboxed(*slot(index)), target_of(scene->thread, nodes->witnesses[id]));
}

/* The middle two are numbers: like an object that dies, and like one that moves. */
static void check_strong_row(const Scene *scene) {
    Nodes nodes = make_nodes(scene->thread);
    const Value values[SLOTS] = {boxed(nodes.at[0]), lookalike(nodes.at[1]), lookalike(nodes.at[0]),
                                 boxed(nodes.at[3])};
    for (int i = 0; i < SLOTS; i++) put(scene->thread, i, values[i]);
    collect_scene(scene);
    check_followed(scene, &nodes, 0, 0);
    check_followed(scene, &nodes, 3, 3);
    CHECK(*slot(1) == values[1] && *slot(2) == values[2]);
    CHECK_EQ(target_of(scene->thread, nodes.witnesses[1]), NULL);
}

static void check_weak_row(const Scene *scene) {
    Nodes nodes = make_nodes(scene->thread);
    new_handle(scene->thread, nodes.at[0], CLR_HANDLE_STRONG);
    const Value values[SLOTS] = {boxed(nodes.at[0]), lookalike(nodes.at[1]), lookalike(nodes.at[0]),
                                 boxed(nodes.at[3])};
    for (int i = 0; i < SLOTS; i++) put(scene->thread, i, values[i]);
    collect_scene(scene);
    check_followed(scene, &nodes, 0, 0);
    CHECK(*slot(1) == values[1] && *slot(2) == values[2]);
    CHECK_EQ(*slot(3), TOMBSTONE);
}

/* A live key, a number for a key, a number for a value, and a dead key. */
static void check_ephemeron_row(const Scene *scene) {
    Nodes nodes = make_nodes(scene->thread);
    new_handle(scene->thread, nodes.at[0], CLR_HANDLE_STRONG);
    const Value values[2 * SLOTS] = {boxed(nodes.at[0]),     lookalike(nodes.at[1]), boxed(nodes.at[4]),
                                     boxed(nodes.at[3]),     boxed(nodes.at[4]),     boxed(nodes.at[5]),
                                     lookalike(nodes.at[6]), boxed(nodes.at[7])};
    for (int i = 0; i < 2 * SLOTS; i++) put(scene->thread, i, values[i]);
    collect_scene(scene);
    check_followed(scene, &nodes, 0, 0);
    check_followed(scene, &nodes, 2, 4);
    check_followed(scene, &nodes, 4, 4);
    check_followed(scene, &nodes, 5, 5);
    CHECK(*slot(1) == values[1] && *slot(6) == values[6]);
    CHECK(*slot(3) == TOMBSTONE && *slot(7) == TOMBSTONE);
    for (int i = 6; i <= 7; i++) CHECK_EQ(target_of(scene->thread, nodes.witnesses[i]), NULL);
}

static void check_strong_rows(const Scene *scene) { with_every_row(scene, 0, check_strong_row); }
static void check_weak_rows(const Scene *scene) { with_every_row(scene, CLR_SLOT_WEAK, check_weak_row); }
static void check_long_rows(const Scene *scene) { with_every_row(scene, CLR_SLOT_WEAK_LONG, check_weak_row); }

static void check_ephemeron_rows(const Scene *scene) {
    with_every_row(scene, CLR_SLOT_EPHEMERON, check_ephemeron_row);
}

TEST(references_follow_and_doubles_neither_change_nor_keep_anything) {
    in_every_scene(NAN_BOXES, check_strong_rows);
}
TEST(a_weak_slot_gets_all_of_its_tombstone) { in_every_scene(NAN_BOXES, check_weak_rows); }
TEST(so_does_a_long_weak_one) { in_every_scene(NAN_BOXES, check_long_rows); }
TEST(so_do_both_slots_of_an_ephemeron) { in_every_scene(NAN_BOXES, check_ephemeron_rows); }

/* Old nodes are stored once the cycle has marked the row. Only the first is held elsewhere. */
static void check_row_in_cycle(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Nodes nodes = make_nodes(thread);
    CHECK_OK(ClrAddRoots(thread, nodes.at, COUNT_OF(nodes.at)));
    for (int age = 0; age < 2; age++) collect(thread, 1);
    CHECK_OK(ClrRemoveRoots(thread, nodes.at));
    new_handle(thread, nodes.at[0], CLR_HANDLE_STRONG);
    start_cycle_and_mark(thread);
    const Value values[2 * SLOTS] = {boxed(nodes.at[0]), lookalike(nodes.at[1]), lookalike(nodes.at[0]),
                                     boxed(nodes.at[3]), boxed(nodes.at[4]),     TOMBSTONE,
                                     TOMBSTONE,          boxed(nodes.at[7])};
    bool has_values = row.slots.valueOffset != 0, is_strong = row.slots.kind == CLR_SLOT_VALUE;
    for (int i = 0; i < (has_values ? 2 * SLOTS : SLOTS); i++) put(thread, i, values[i]);
    finish_cycle(thread);
    CHECK_NODE(unboxed(*slot(0)), 0);
    CHECK(*slot(1) == values[1] && *slot(2) == values[2]);
    CHECK_EQ(target_of(thread, nodes.witnesses[1]), NULL);
    CHECK_EQ(*slot(3), is_strong ? boxed(target_of(thread, nodes.witnesses[3])) : TOMBSTONE);
    if (is_strong) CHECK_NODE(unboxed(*slot(3)), 3);
    if (!has_values) return;
    CHECK_NODE(unboxed(*slot(4)), 4);
    CHECK_EQ(unboxed(*slot(4)), target_of(thread, nodes.witnesses[4]));
    CHECK_EQ(*slot(7), TOMBSTONE);
}

TEST(the_same_holds_for_what_is_stored_during_a_cycle) {
    const uint32_t strengths[] = {0, CLR_SLOT_WEAK, CLR_SLOT_WEAK_LONG, CLR_SLOT_EPHEMERON};
    ClrThread *thread = enter_stepped_heap();
    for (int i = 0; i < COUNT_OF(strengths); i++) {
        with_every_row(&(Scene){.thread = thread, .placement = YOUNG}, strengths[i], check_row_in_cycle);
        with_every_row(&(Scene){.thread = thread, .placement = OLD_LARGE}, strengths[i], check_row_in_cycle);
    }
}

/* ---- Entries ---- */

TEST(an_entry_is_empty_only_if_its_value_has_all_bits_of_the_tombstone) {
    typedef struct Pair {
        ClrObjectHead head;
        Value key, value;
    } Pair;
    ClrThread *thread = enter_stepped_heap();
    const ClrSlots slots[] = {
        {.offset = offsetof(Pair, key),
         .count = 1,
         .kind = CLR_SLOT_VALUE + CLR_SLOT_KEY,
         .tombstone = TOMBSTONE + 1},
        {.offset = offsetof(Pair, value), .count = 1, .kind = CLR_SLOT_VALUE, .tombstone = TOMBSTONE}};
    Pair *pair = CLR_NEW(thread,
                         define_type((ClrTypeDescriptor){
                             .name = "Pair", .instanceSize = sizeof(Pair), .fields = slots, .fieldCount = 2}),
                         Pair);
    ClrPushRoot(thread, &pair);
    CLR_STORE(thread, pair->key, boxed(new_node(thread, 7)));
    const Value halves[] = {BITS_OF_TWO | (uint32_t)TOMBSTONE, TOMBSTONE >> 32 << 32};
    for (int i = 0; i < COUNT_OF(halves); i++) {
        pair->value = halves[i];
        collect(thread, 2);
        CHECK_NODE(unboxed(pair->key), 7);
    }
    pair->value = TOMBSTONE;
    collect(thread, 2);
    CHECK_EQ(pair->key, TOMBSTONE + 1);
}

/* ---- Long arrays ---- */

/* The field shifts the values by a word, so that with 32 bits some lie under two cards. */
typedef struct Values {
    ClrArrayHead head;
    uintptr_t shift;
    Value items[];
} Values;

static Values *new_values(ClrThread *thread, int32_t length, bool is_shifted) {
    const ClrType *type =
        define_type((ClrTypeDescriptor){.name = "Values",
                                        .instanceSize = sizeof(Values),
                                        .elementSize = sizeof(Value),
                                        .elementSlots = &(ClrSlots){.count = 1, .kind = CLR_SLOT_VALUE},
                                        .elementSlotCount = 1,
                                        .alignment = 2 * WORD_BYTES,
                                        .alignedOffset = sizeof(Values) - is_shifted * WORD_BYTES});
    Values *values = (Values *)ClrNewArray(thread, type, length);
    CHECK(values);
    return values;
}

TEST(a_value_is_found_by_its_card_wherever_it_lies) {
    enum { LENGTH = 3 * 256 / sizeof(Value) };
    ClrThread *thread = enter_stepped_heap();
    for (int is_shifted = 0; is_shifted < 2; is_shifted++) {
        Values *values = new_values(thread, LENGTH, is_shifted);
        ClrPushRoot(thread, &values);
        make_old(thread);
        for (int i = 0; i < LENGTH; i++) {
            CLR_STORE(thread, values->items[i], boxed(new_node(thread, i)));
            for (int generation = 0; generation <= 1; generation++) {
                Node *before = unboxed(values->items[i]);
                collect(thread, generation);
                CHECK_MOVED(unboxed(values->items[i]), before, i);
            }
        }
        ClrPopRoots(thread, 1);
    }
}

/* Each odd value is a double like the first address of the node before it. Gives how many nodes have moved.
 */
static int check_pairs(const Values *values, const Value *doubles, Node **places, int count) {
    int moved = 0;
    for (int i = 0; i < count; i++) {
        CHECK_EQ(values->items[2 * i + 1], doubles[i]);
        if (values->items[2 * i] == TOMBSTONE) continue;
        CHECK_NODE(unboxed(values->items[2 * i]), i);
        moved += unboxed(values->items[2 * i]) != places[i];
        places[i] = unboxed(values->items[2 * i]);
    }
    return moved;
}

static void check_long_array(ClrThread *thread, bool in_cycles) {
    enum { COUNT = 40000, KEPT_ONE_IN = 16 };
    Value *doubles = calloc(COUNT, sizeof *doubles);
    Node **places = calloc(COUNT, sizeof *places);
    CHECK_OK(ClrDeferCollections(thread));
    Values *values = new_values(thread, 2 * COUNT, true);
    ClrPushRoot(thread, &values);
    for (int i = 0; i < COUNT; i++) {
        CLR_STORE(thread, values->items[2 * i], boxed(places[i] = new_node(thread, i)));
        CLR_STORE(thread, values->items[2 * i + 1], doubles[i] = lookalike(places[i]));
    }
    CHECK_OK(ClrAllowCollections(thread));
    for (int generation = 0; generation <= 1; generation++) {
        collect(thread, generation);
        CHECK_EQ(check_pairs(values, doubles, places, COUNT), COUNT);
    }
    values = (Values *)ClrResizeArray(thread, (ClrObject *)values, 2 * COUNT + 1);
    values = (Values *)ClrGrowArray(thread, (ClrObject *)values, 2 * COUNT + 2);
    make_old(thread);

    for (int i = 0; i < COUNT; i++) {
        CLR_STORE(thread, values->items[2 * i + 1], doubles[i] = lookalike(unboxed(values->items[2 * i])));
        if (i % KEPT_ONE_IN != 0) values->items[2 * i] = TOMBSTONE;
    }
    check_pairs(values, doubles, places, COUNT);
    /* A cycle picks its candidates by what the last one found. */
    for (int cycle = 0; in_cycles && cycle < 2; cycle++) run_cycle(thread);
    if (!in_cycles) compact(thread);
    CHECK_GT(check_pairs(values, doubles, places, COUNT), COUNT / KEPT_ONE_IN / 2);
    CHECK_EQ(live_bytes(thread).small, COUNT / KEPT_ONE_IN * NODE_BYTES);
    free(doubles);
    free(places);
}

TEST(a_long_array_follows_copies_and_a_compaction) { check_long_array(enter_stepped_heap(), false); }
TEST(and_the_defragmenting_of_a_cycle) { check_long_array(enter_stepped_heap(), true); }
TEST(eight_workers_share_it) { check_long_array(ENTER_NAN_HEAP(0, "GCHeapCount=8"), false); }

/* Each node has one reference, which keeps moving, and leaves a double behind that points into the node. */
TEST(references_and_doubles_take_each_others_places_beside_a_marker) {
    enum { LENGTH = 16384, CYCLES = 10, STEPS = 2000 };
    ClrThread *thread = ENTER_NAN_HEAP(0, "GCgen0size=256K", "gcServer=1");
    Values *values = new_values(thread, LENGTH, true);
    ClrPushRoot(thread, &values);
    for (int i = 0; i < LENGTH / 2; i++) CLR_STORE(thread, values->items[i], boxed(new_node(thread, i)));
    make_old(thread);
    uint64_t random = 1;
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        for (start_cycle(thread); is_marking(thread); churn(thread, 32 * KIB)) {
            for (int step = 0; step < STEPS; step++) {
                Value *from = &values->items[random_below(&random, LENGTH)];
                Value *to = &values->items[random_below(&random, LENGTH)];
                if (*from < REFERENCE_BITS || *to >= REFERENCE_BITS) continue;
                Node *node = unboxed(*from);
                CLR_STORE(thread, *from, lookalike(&node->id));
                CLR_STORE(thread, *to, boxed(node));
            }
        }
        use_idle_time(thread);
    }
    bool is_seen[LENGTH / 2] = {0};
    for (int i = 0; i < LENGTH; i++)
        if (values->items[i] >= REFERENCE_BITS) is_seen[unboxed(values->items[i])->id] = true;
    CHECK_BYTES(is_seen, true, LENGTH / 2);
    CHECK_EQ(live_bytes(thread).small, LENGTH / 2 * NODE_BYTES);
}

/* ---- One type in two heaps ---- */

static const ClrSlots two_values = {.offset = sizeof(ClrObjectHead), .count = 2, .kind = CLR_SLOT_VALUE};

static void trace_two_values(ClrObject *object, ClrVisitor *visitor) {
    CHECK_OK(ClrVisitSlots(visitor, object, &two_values));
}

static void check_two_values(ClrThread *thread, const ClrType *type, size_t size, Value tag) {
    CHECK_EQ(ClrAttachThread(ClrHeapOf(thread)), thread);
    char *holder = (char *)ClrNewObject(thread, type);
    ClrPushRoot(thread, &holder);
    Value before[2], after = 0;
    for (int i = 0; i < 2; i++) before[i] = (uintptr_t)new_node(thread, i) + tag;
    for (size_t i = 0; i < 2; i++) memcpy(holder + two_values.offset + i * size, &before[i], size);
    collect(thread, 0);
    for (size_t i = 0; i < 2; i++) {
        memcpy(&after, holder + two_values.offset + i * size, size);
        CHECK_EQ(after - tag, (uintptr_t)(after - tag));
        CHECK_MOVED((Node *)(uintptr_t)(after - tag), before[i] - tag, (int64_t)i);
    }
    ClrPopRoots(thread, 1);
}

TEST(a_type_serves_a_heap_of_nan_boxes_beside_one_of_tagged_words) {
    ClrThread *of_boxes = enter_stepped_heap(), *of_words = ENTER_STEPPED_HEAP();
    for (int is_traced = 0; is_traced < 2; is_traced++) {
        const ClrType *type =
            define_type((ClrTypeDescriptor){.name = "Two",
                                            .instanceSize = two_values.offset + 2 * sizeof(Value),
                                            .fields = &two_values,
                                            .fieldCount = !is_traced,
                                            .trace = is_traced ? trace_two_values : NULL});
        for (int round = 0; round < 2; round++) {
            check_two_values(of_boxes, type, sizeof(Value), REFERENCE_BITS);
            check_two_values(of_words, type, WORD_BYTES, 1);
        }
    }
}

static const ClrType *define_with(const ClrSlots *fields, size_t count, size_t bytes) {
    return define_type((ClrTypeDescriptor){.name = "Fields",
                                           .instanceSize = (uint32_t)(two_values.offset + bytes),
                                           .fields = fields,
                                           .fieldCount = count});
}

static void check_refused(ClrThread *thread, const ClrType *type, const char *why) {
    /* After this, inline code has room. */
    new_node(thread, 0);
    CHECK(!ClrNewObject(thread, type));
    CHECK_EQ(ClrLastError(), CLR_ARGUMENT);
    CHECK_CONTAINS(ClrLastErrorMessage(), "this heap's values take 8 bytes each");
    CHECK_CONTAINS(ClrLastErrorMessage(), why);
}

TEST(a_type_that_suits_only_words_is_refused) {
    REQUIRE(SHORT_WORDS);
    const ClrType *earlier = define_with(&two_values, 1, 2 * WORD_BYTES);
    ClrThread *thread = enter_heap_with((ClrHeapOptions){.values = NAN_BOXES});
    check_refused(thread, earlier, "lies outside the fields");
    check_refused(thread, define_with(&two_values, 1, 2 * WORD_BYTES), "lies outside the fields");

    ClrSlots close = two_values;
    close.stride = WORD_BYTES;
    check_refused(thread, define_with(&close, 1, 16), "a stride of 4, but take 8 bytes each");

    ClrSlots columns[] = {{.offset = two_values.offset, .count = 2, .kind = CLR_SLOT_VALUE + CLR_SLOT_KEY},
                          {.offset = two_values.offset + 16, .count = 2}};
    check_refused(thread, define_with(columns, 2, 32), "no values of the same count and stride");
    CHECK(ClrNewObject(ENTER_STEPPED_HEAP(), earlier));
}

TEST(a_type_changes_to_one_that_spells_its_stride_out) {
    ClrThread *thread = enter_stepped_heap();
    ClrSlots spelled = two_values;
    spelled.stride = sizeof(Value);
    const ClrType *to = define_with(&spelled, 1, 2 * sizeof(Value));
    ClrObject *object = ClrNewObject(thread, define_with(&two_values, 1, 2 * sizeof(Value)));
    CHECK_OK(ClrChangeType(thread, object, to));
    CHECK_EQ(ClrTypeOf(object), to);
}

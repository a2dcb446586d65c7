/* Values described as data: low-bit tags, NaN boxes, and a tag in a word of its own. */
#include "scenes.h"

typedef uint64_t Value;

/* An encoding, with two ways to dress an address as a reference and two to dress it as a number. */
typedef struct Scheme {
    ClrValueEncoding encoding;
    Value references[2], numbers[2];
} Scheme;

#define QUIET_NAN UINT64_C(0x7FFC000000000000)
#define SIGN (UINT64_C(1) << 63)
#define HIGH(bits) ((Value)(bits) << 48)

/* The bits that the alignment of objects leaves free. */
enum { LOW_BITS = WORD_BYTES - 1 };

static const Scheme schemes[] = {
    {{.matchMask = 1}, {0, 0}, {1, LOW_BITS}},
    {{.tagMask = LOW_BITS, .referenceTags = 1 << 1 | 1 << (LOW_BITS - 1)}, {1, LOW_BITS - 1}, {0, LOW_BITS}},
    {{.matchMask = SIGN | QUIET_NAN, .matchBits = SIGN | QUIET_NAN},
     {SIGN | QUIET_NAN, SIGN | QUIET_NAN},
     {0, QUIET_NAN}},
    {{.matchMask = HIGH(0xFFF8),
      .matchBits = HIGH(0xFFF8),
      .tagMask = HIGH(7),
      .referenceTags = 1 << 2 | 1 << 7},
     {HIGH(0xFFFA), HIGH(0xFFFF)},
     {HIGH(0xFFF9), HIGH(0x4002)}},
};

static const Scheme *scheme;

static void with_every_scheme(void (*run)(ClrValueEncoding, void (*)(const Scene *)),
                              void (*body)(const Scene *)) {
    for (scheme = schemes; scheme < schemes + COUNT_OF(schemes); scheme++) run(scheme->encoding, body);
}

/* A value takes a word, unless its tags need more. */
static uint32_t value_size(void) {
    return (scheme->encoding.matchMask | scheme->encoding.tagMask) >> 32 ? sizeof(Value) : WORD_BYTES;
}

static char *place_of(void *values, int index) { return (char *)values + (uint32_t)index * value_size(); }

static Value value_at(void *values, int index) {
    Value value = 0;
    memcpy(&value, place_of(values, index), value_size());
    return value;
}

static void store(ClrThread *thread, void *values, int index, Value value) {
    void *place = place_of(values, index);
    if (value_size() == sizeof(Value))
        CLR_STORE(thread, *(Int64 *)place, (int64_t)value);
    else
        CLR_STORE(thread, *(uintptr_t *)place, (uintptr_t)value);
}

static Node *node_in(Value value, int way) {
    Value address = value - scheme->references[way];
    CHECK_EQ((uintptr_t)address, address);
    return (Node *)(uintptr_t)address;
}

/* `four` is an expression, since its owner may move. */
#define FILL_FOUR(thread, four)                                                                              \
    do {                                                                                                     \
        for (int i = 0; i < 2; i++) {                                                                        \
            Value reference = (uintptr_t)new_node(thread, i) | scheme->references[i];                        \
            store(thread, four, i, reference);                                                               \
        }                                                                                                    \
        for (int i = 0; i < 2; i++)                                                                          \
            store(thread, four, 2 + i, (uintptr_t)node_in(value_at(four, i), i) | scheme->numbers[i]);       \
    } while (0)

static void check_four(const Scene *scene, void *four, void *before) {
    for (int i = 0; i < 2; i++) {
        CHECK_FOLLOWED(scene, node_in(value_at(four, i), i), node_in(value_at(before, i), i), i);
        CHECK_EQ(value_at(four, 2 + i), value_at(before, 2 + i));
    }
}

/* It has four values as fields, and then the elements. */
static ClrObject *new_record(const Scene *scene) {
    return new_holder(
        scene, define_type((ClrTypeDescriptor){
                   .name = "Record",
                   .instanceSize = sizeof(ClrArrayHead) + 4 * value_size(),
                   .elementSize = value_size(),
                   .fields = &(ClrSlots){.offset = sizeof(ClrArrayHead), .count = 4, .kind = CLR_SLOT_VALUE},
                   .fieldCount = 1,
                   .elementSlots = &(ClrSlots){.count = 1, .kind = CLR_SLOT_VALUE},
                   .elementSlotCount = 1}));
}

static void *fields_of(ClrObject *record) { return (ClrArrayHead *)record + 1; }
static void *item_of(ClrObject *record, int32_t index) { return place_of(fields_of(record), 4 + index); }

static void check_fields(const Scene *scene) {
    ClrObject *record = new_record(scene);
    ClrPushRoot(scene->thread, &record);
    FILL_FOUR(scene->thread, fields_of(record));
    Value before[4];
    memcpy(before, fields_of(record), 4 * value_size());
    collect_scene(scene);
    check_four(scene, fields_of(record), before);
}

TEST(tags_in_fields_survive_a_move_and_numbers_are_untouched) {
    with_every_scheme(in_every_scene, check_fields);
}

static void check_elements(const Scene *scene) {
    ClrObject *record = new_record(scene);
    ClrPushRoot(scene->thread, &record);
    int32_t last = ClrLength(record) - 4;
    FILL_FOUR(scene->thread, item_of(record, last));
    Value before[4];
    memcpy(before, item_of(record, last), 4 * value_size());
    CHECK_OK(ClrCopyReferences(scene->thread, item_of(record, 0), item_of(record, last),
                               4 * value_size() / WORD_BYTES));
    collect_scene(scene);
    check_four(scene, item_of(record, 0), before);
    check_four(scene, item_of(record, last), before);
}

TEST(the_same_holds_for_elements_stored_or_copied) { with_every_scheme(in_every_scene, check_elements); }

static void check_roots(const Scene *scene) {
    uintptr_t roots[8 * sizeof(Value) / WORD_BYTES] = {0}, before[COUNT_OF(roots)];
    for (int i = 0; i < 4; i++) ClrPushValueRoot(scene->thread, place_of(roots, i));
    add_root_range(scene->thread, (ClrRootRange){.variables = place_of(roots, 4),
                                                 .slots = {.count = 4, .kind = CLR_SLOT_VALUE}});
    FILL_FOUR(scene->thread, roots);
    FILL_FOUR(scene->thread, place_of(roots, 4));
    memcpy(before, roots, sizeof roots);
    collect_scene(scene);
    check_four(scene, roots, before);
    check_four(scene, place_of(roots, 4), place_of(before, 4));
}

TEST(the_same_holds_for_root_frames_and_ranges) { with_every_scheme(under_every_collection, check_roots); }

static void check_number_is_no_root(const Scene *scene) {
    ClrObject *record = new_record(scene);
    ClrPushRoot(scene->thread, &record);
    Node *node = new_node(scene->thread, 1);
    ClrHandle *witness = new_handle(scene->thread, node, CLR_HANDLE_WEAK);
    for (int i = 0; i < 2; i++)
        store(scene->thread, fields_of(record), i, (uintptr_t)node | scheme->numbers[i]);
    collect_scene(scene);
    CHECK_EQ(target_of(scene->thread, witness), NULL);
}

TEST(a_number_that_looks_like_an_address_keeps_nothing_alive) {
    with_every_scheme(under_every_collection, check_number_is_no_root);
}

static NOINLINE Value new_value(ClrThread *thread) {
    return (uintptr_t)new_node(thread, 5) | scheme->references[1];
}

static NOINLINE ClrHandle *watch_value(ClrThread *thread, volatile Value *value) {
    return new_handle(thread, node_in(*value, 1), CLR_HANDLE_WEAK);
}

static NOINLINE void check_value_on_stack(void) {
    ClrThread *thread = enter_verified_heap(0, scheme->encoding, false);
    volatile Value value = new_value(thread);
    ClrHandle *witness = watch_value(thread, &value);
    wipe_stack();
    collect(thread, 0);
    compact(thread);
    CHECK_EQ(target_of(thread, witness), value - scheme->references[1]);
}

TEST(the_stack_scan_decodes_values) {
    for (scheme = schemes; scheme < schemes + COUNT_OF(schemes); scheme++) check_value_on_stack();
}

typedef struct Tagged {
    uintptr_t payload;
    uint8_t tag;
} Tagged;

typedef struct TaggedArray {
    ClrArrayHead head;
    Tagged field, items[];
} TaggedArray;

enum { COLLECTABLE = 0x40, TABLE = COLLECTABLE | 5, INTEGER = 3 };

static void check_separate_tags(const Scene *scene) {
    ClrThread *thread = scene->thread;
    ClrSlots one = {.count = 1,
                    .stride = sizeof(Tagged),
                    .tagOffset = offsetof(Tagged, tag),
                    .tagMask = COLLECTABLE,
                    .tagBits = COLLECTABLE};
    ClrSlots field = one, two = one;
    field.offset = offsetof(TaggedArray, field);
    two.count = 2;
    TaggedArray *array =
        new_holder(scene, define_type((ClrTypeDescriptor){.name = "Tagged[]",
                                                          .instanceSize = sizeof(TaggedArray),
                                                          .elementSize = sizeof(Tagged),
                                                          .fields = &field,
                                                          .fieldCount = 1,
                                                          .elementSlots = &one,
                                                          .elementSlotCount = 1}));
    Tagged stack[2] = {0};
    ClrPushRoot(thread, &array);
    add_root_range(thread, (ClrRootRange){.variables = stack, .slots = two});
    int32_t last = array->head.length - 1;
    CLR_STORE(thread, array->field.payload, (uintptr_t)new_node(thread, 1));
    array->field.tag = TABLE;
    CLR_STORE(thread, array->items[last].payload, (uintptr_t)new_node(thread, 2));
    array->items[last].tag = TABLE;
    stack[1] = (Tagged){(uintptr_t)new_node(thread, 3), TABLE};
    uintptr_t before[] = {array->field.payload, array->items[last].payload, stack[1].payload};
    stack[0] = array->items[last - 1] = (Tagged){before[1], INTEGER};
    collect_scene(scene);
    CHECK_FOLLOWED(scene, (Node *)array->field.payload, before[0], 1);
    CHECK_FOLLOWED(scene, (Node *)array->items[last].payload, before[1], 2);
    CHECK_FOLLOWED(scene, (Node *)stack[1].payload, before[2], 3);
    CHECK_EQ(array->items[last - 1].payload, before[1]);
    CHECK_EQ(stack[0].payload, before[1]);
}

TEST(a_tag_in_a_separate_word_says_whether_a_slot_counts) {
    in_every_scene(PLAIN_VALUES, check_separate_tags);
}

TEST(an_encoding_that_cannot_work_is_refused) {
    const struct {
        ClrValueEncoding encoding;
        const char *part;
    } rows[] = {{{.matchMask = 2 * WORD_BYTES - 1}, "hold the address"},
                {{.matchMask = UINT64_C(1) << 31}, "hold the address"},
                {{.matchMask = 1, .matchBits = 2}, "matchBits"},
                {{.tagMask = HIGH(5), .referenceTags = 1}, "adjacent"},
                {{.tagMask = HIGH(0x7F), .referenceTags = 1}, "at most 6"},
                {{.tagMask = 3}, "referenceTags"},
                {{.tagMask = 3, .referenceTags = 1 << 4}, "referenceTags"}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        ClrHeapOptions options = {.size = sizeof options, .values = rows[i].encoding};
        CHECK_NULL(ClrCreateHeap(&options), CLR_ARGUMENT, rows[i].part);
    }
}

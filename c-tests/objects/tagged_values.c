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

static const Scheme schemes[] = {
    {{.matchMask = 1}, {0, 0}, {1, 7}},
    {{.tagMask = 7, .referenceTags = 1 << 1 | 1 << 6}, {1, 6}, {0, 7}},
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

/* `four` is an expression, since its owner may move. */
#define FILL_FOUR(thread, four)                                                                              \
    do {                                                                                                     \
        for (int i = 0; i < 2; i++)                                                                          \
            CLR_STORE(thread, (four)[i], (Value)new_node(thread, i) | scheme->references[i]);                \
        for (int i = 0; i < 2; i++)                                                                          \
            CLR_STORE(thread, (four)[2 + i], ((four)[i] - scheme->references[i]) | scheme->numbers[i]);      \
    } while (0)

static void check_four(const Scene *scene, const Value *four, const Value *before) {
    for (int i = 0; i < 2; i++) {
        Value tag = scheme->references[i];
        CHECK_FOLLOWED(scene, (Node *)(four[i] - tag), before[i] - tag, i);
        CHECK_EQ(four[2 + i], before[2 + i]);
    }
}

typedef struct Record {
    ClrArrayHead head;
    Value fields[4], items[];
} Record;

static Record *new_record(const Scene *scene) {
    return new_holder(
        scene,
        define_type((ClrTypeDescriptor){
            .name = "Record",
            .instanceSize = sizeof(Record),
            .elementSize = sizeof(Value),
            .fields = &(ClrSlots){.offset = offsetof(Record, fields), .count = 4, .kind = CLR_SLOT_VALUE},
            .fieldCount = 1,
            .elementSlots = &(ClrSlots){.count = 1, .kind = CLR_SLOT_VALUE},
            .elementSlotCount = 1}));
}

static void check_fields(const Scene *scene) {
    Record *record = new_record(scene);
    ClrPushRoot(scene->thread, &record);
    FILL_FOUR(scene->thread, record->fields);
    Record before = *record;
    collect_scene(scene);
    check_four(scene, record->fields, before.fields);
}

TEST(tags_in_fields_survive_a_move_and_numbers_are_untouched) {
    with_every_scheme(in_every_scene, check_fields);
}

static void check_elements(const Scene *scene) {
    Record *record = new_record(scene);
    ClrPushRoot(scene->thread, &record);
    int32_t last = record->head.length - 4;
    FILL_FOUR(scene->thread, record->items + last);
    Value before[4];
    memcpy(before, record->items + last, sizeof before);
    CHECK_OK(ClrCopyReferences(scene->thread, record->items, record->items + last, 4));
    collect_scene(scene);
    check_four(scene, record->items, before);
    check_four(scene, record->items + last, before);
}

TEST(the_same_holds_for_elements_stored_or_copied) { with_every_scheme(in_every_scene, check_elements); }

static void check_roots(const Scene *scene) {
    Value roots[8] = {0}, before[8];
    for (int i = 0; i < 4; i++) ClrPushValueRoot(scene->thread, &roots[i]);
    add_root_range(scene->thread,
                   (ClrRootRange){.variables = roots + 4, .slots = {.count = 4, .kind = CLR_SLOT_VALUE}});
    FILL_FOUR(scene->thread, roots);
    FILL_FOUR(scene->thread, roots + 4);
    memcpy(before, roots, sizeof roots);
    collect_scene(scene);
    check_four(scene, roots, before);
    check_four(scene, roots + 4, before + 4);
}

TEST(the_same_holds_for_root_frames_and_ranges) { with_every_scheme(under_every_collection, check_roots); }

static void check_number_is_no_root(const Scene *scene) {
    Record *record = new_record(scene);
    ClrPushRoot(scene->thread, &record);
    Node *node = new_node(scene->thread, 1);
    ClrHandle *witness = new_handle(scene->thread, node, CLR_HANDLE_WEAK);
    for (int i = 0; i < 2; i++) CLR_STORE(scene->thread, record->fields[i], (Value)node | scheme->numbers[i]);
    collect_scene(scene);
    CHECK_EQ(target_of(scene->thread, witness), NULL);
}

TEST(a_number_that_looks_like_an_address_keeps_nothing_alive) {
    with_every_scheme(under_every_collection, check_number_is_no_root);
}

static NOINLINE Value new_value(ClrThread *thread) {
    return (Value)new_node(thread, 5) | scheme->references[1];
}

static NOINLINE ClrHandle *watch_value(ClrThread *thread, volatile Value *value) {
    return new_handle(thread, (Node *)(*value - scheme->references[1]), CLR_HANDLE_WEAK);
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
    Value payload;
    uint8_t tag;
} Tagged;

typedef struct TaggedArray {
    ClrArrayHead head;
    Tagged field, items[];
} TaggedArray;

enum { COLLECTABLE = 0x40, TABLE = COLLECTABLE | 5, INTEGER = 3 };

static void check_separate_tags(const Scene *scene) {
    ClrThread *thread = scene->thread;
    ClrSlots one = {.count = 1, .stride = 16, .tagOffset = 8, .tagMask = COLLECTABLE, .tagBits = COLLECTABLE};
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
    CLR_STORE(thread, array->field.payload, (Value)new_node(thread, 1));
    array->field.tag = TABLE;
    CLR_STORE(thread, array->items[last].payload, (Value)new_node(thread, 2));
    array->items[last].tag = TABLE;
    stack[1] = (Tagged){(Value)new_node(thread, 3), TABLE};
    Value before[] = {array->field.payload, array->items[last].payload, stack[1].payload};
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
    } rows[] = {{{.matchMask = 0xF}, "hold the address"},
                {{.matchMask = 1, .matchBits = 2}, "matchBits"},
                {{.tagMask = 5, .referenceTags = 1}, "adjacent"},
                {{.tagMask = HIGH(0x7F), .referenceTags = 1}, "at most 6"},
                {{.tagMask = 3}, "referenceTags"},
                {{.tagMask = 3, .referenceTags = 1 << 4}, "referenceTags"}};
    for (int i = 0; i < COUNT_OF(rows); i++) {
        ClrHeapOptions options = {.size = sizeof options, .values = rows[i].encoding};
        CHECK_NULL(ClrCreateHeap(&options), CLR_ARGUMENT, rows[i].part);
    }
}

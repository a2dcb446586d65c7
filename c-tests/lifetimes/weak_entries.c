/* The weak tables of dynamic languages: long weak slots, tags and entries. */
#include "entries.h"

/* ---- Every mode against every pair of fates ---- */

/* What a key or a value is. FINALIZED is dead and registered. Only the first four need no tags. */
typedef enum Fate {
    LIVES,
    DIES,
    FINALIZED,
    ABSENT,
    UNTAGGED_FATES,
    DEAD_STRING = UNTAGGED_FATES,
    FATES
} Fate;

typedef struct Side {
    uint32_t strength;
    Fate fate;
    bool is_reached, is_cleared;
} Side;

static bool lets_go(Side side) { return side.strength != STRONG && side.fate != DEAD_STRING; }
static bool is_lost(Side side) { return side.fate != ABSENT && !side.is_reached && !side.is_cleared; }

/* The header's rules. An ABSENT key is a number or NULL, and an ABSENT value is the tombstone. */
static void hold(Side *key, Side *value) {
    bool is_empty = value->fate == ABSENT || value->is_cleared;
    bool waits_for_value = key->strength != STRONG && lets_go(*value) && !value->is_reached;
    if (!key->is_cleared && !lets_go(*key) && !is_empty && !waits_for_value) key->is_reached = true;
    if (!is_empty && !lets_go(*value) && !is_lost(*key)) value->is_reached = true;
}

static void clear_lost(Side *key, Side *value, bool also_long) {
    if (is_lost(*value) && lets_go(*value) && (also_long || value->strength == WEAK))
        value->is_cleared = true;
    if (is_lost(*key) && (also_long || (lets_go(*key) && key->strength == WEAK)))
        key->is_cleared = value->is_cleared = true;
}

static void predict(Side *key, Side *value) {
    key->is_reached = key->fate == LIVES;
    value->is_reached = value->fate == LIVES;
    hold(key, value);
    clear_lost(key, value, false);
    key->is_reached |= key->fate == FINALIZED;
    value->is_reached |= value->fate == FINALIZED;
    hold(key, value);
    clear_lost(key, value, true);
}

typedef enum Home { DESCRIBED, TRACED, HOOKED, HOMES } Home;
typedef enum Pause { YOUNG_PAUSE, FULL_PAUSE, CYCLE, PAUSES } Pause;

enum { PAIRS = FATES * FATES };

static Columns reported;
static Pair *hooked;

static void report(ClrVisitor *visitor, Pair *pairs) {
    Columns columns = reported;
    for (int i = 0; i < 2; i++) columns.slots[i].count = PAIRS, columns.slots[i].stride = sizeof(Pair);
    CHECK_OK(ClrVisitSlots(visitor, pairs, columns.slots));
}

static void trace_table(ClrObject *table, ClrVisitor *visitor) { report(visitor, ((Table *)table)->pairs); }

static void report_hooked(void *context, ClrVisitor *visitor) {
    (void)context;
    if (hooked) report(visitor, hooked);
}

static void set_side(ClrThread *thread, Node **slot, uint8_t *tag, Node *node, Fate fate) {
    CLR_STORE(thread, *slot, node);
    *tag = fate == DEAD_STRING ? STRING : TABLE;
    if (fate == FINALIZED) CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)node, NULL));
}

static void check_side(Side side, Mode mode, Node *slot, uint8_t tag, uint8_t tombstone, Node *survivor) {
    if (side.fate == ABSENT) return;
    CHECK_EQ(survivor != NULL, side.is_reached);
    CHECK_EQ(slot, !side.is_cleared ? survivor : mode.has_tags ? NULL : (Node *)TOMBSTONE);
    if (mode.has_tags) CHECK_EQ(tag, side.is_cleared ? tombstone : side.fate == DEAD_STRING ? STRING : TABLE);
    if (survivor) CHECK_NODE(survivor, side.fate);
}

static void check_mode(ClrThread *thread, Mode mode, Home home, Pause pause) {
    static Pair outside[PAIRS];
    Fate fates = mode.has_tags ? FATES : UNTAGGED_FATES;
    reported = columns_of(mode);
    ClrTypeDescriptor descriptor = table_of(&reported);
    if (home == TRACED) descriptor.elementSlotCount = 0, descriptor.trace = trace_table;
    Table *table = new_table(define_type(descriptor), PAIRS);
    Pair *pairs = home == HOOKED ? (hooked = memset(outside, 0, sizeof outside)) : table->pairs;
    ClrPushRoot(thread, &table);
    collect(thread, 0);

    Node *nodes[2 * PAIRS] = {0};
    ClrHandle *witnesses[2 * PAIRS];
    CHECK_OK(ClrAddRoots(thread, nodes, COUNT_OF(nodes)));
    for (int i = 0; i < 2 * PAIRS; i++) {
        nodes[i] = new_node(thread, i % 2 ? i / 2 % FATES : i / 2 / FATES);
        witnesses[i] = new_handle(thread, nodes[i], CLR_HANDLE_WEAK_LONG);
    }
    for (int age = 0; pause != YOUNG_PAUSE && age < 2; age++) collect(thread, 1);
    for (int i = 0; i < PAIRS; i++) {
        Fate key = i / FATES, value = i % FATES;
        Pair *pair = &pairs[i];
        if (key >= fates || value >= fates) continue;
        set_side(thread, &pair->key, &pair->key_tag, nodes[2 * i], key);
        set_side(thread, &pair->value, &pair->value_tag, nodes[2 * i + 1], value);
        /* With tags, the stale references stay. */
        if (key == ABSENT) mode.has_tags ? (void)(pair->key_tag = NUMBER) : (void)(pair->key = NULL);
        if (value == ABSENT)
            mode.has_tags ? (void)(pair->value_tag = EMPTY) : (void)(pair->value = (Node *)TOMBSTONE);
    }
    if (home == TRACED) ClrObjectBarrier(thread, (ClrObject *)table);
    for (int i = 0; i < 2 * PAIRS; i++) nodes[i] = nodes[i]->id == LIVES ? nodes[i] : NULL;

    if (pause == CYCLE) run_cycle(thread);
    if (pause != CYCLE) collect(thread, pause == YOUNG_PAUSE ? 0 : 2);
    for (int i = 0; i < PAIRS; i++) {
        Side key = {.strength = mode.key, .fate = i / FATES},
             value = {.strength = mode.value, .fate = i % FATES};
        if (key.fate >= fates || value.fate >= fates) continue;
        set_context("tags %d, home %d, pause %d: key of kind %u and fate %d, value of kind %u and fate %d",
                    mode.has_tags, home, pause, key.strength, key.fate, value.strength, value.fate);
        predict(&key, &value);
        Node *key_survivor = target_of(thread, witnesses[2 * i]);
        Node *value_survivor = target_of(thread, witnesses[2 * i + 1]);
        /* A cycle remembers what waited for an object, and marks that when a finalizer brings the object
         * back. */
        if (pause == CYCLE && key.fate == DEAD_STRING && value.fate == FINALIZED && key_survivor)
            key.is_reached = true, key.is_cleared = false;
        if (pause == CYCLE && key.fate == FINALIZED && !lets_go(value) && value_survivor)
            value.is_reached = true;
        check_side(key, mode, pairs[i].key, pairs[i].key_tag, DEAD_KEY, key_survivor);
        check_side(value, mode, pairs[i].value, pairs[i].value_tag, EMPTY, value_survivor);
    }
    hooked = NULL;
    memset(table->pairs, 0, sizeof outside);
    while (ClrNextFinalizable(thread, NULL)) continue;
    for (int i = 0; i < 2 * PAIRS; i++) CHECK_OK(ClrFreeHandle(thread, witnesses[i]));
    CHECK_OK(ClrRemoveRoots(thread, nodes));
    ClrPopRoots(thread, 1);
}

static void check_every_mode(ClrThread *thread, Pause pause) {
    const uint32_t strengths[] = {STRONG, WEAK, LONG};
    /* The verifier warns of the stale references that are left on purpose. */
    warnings();
    set_hooks(thread, (ClrHooks){.scanRoots = report_hooked});
    for (Home home = DESCRIBED; home < HOMES; home++)
        for (int i = 0; i < 18; i++)
            check_mode(thread, (Mode){strengths[i % 3], strengths[i / 3 % 3], i / 9}, home, pause);
}

TEST(every_mode_in_a_young_collection) { check_every_mode(ENTER_STEPPED_HEAP(), YOUNG_PAUSE); }
TEST(every_mode_in_a_full_collection) { check_every_mode(ENTER_STEPPED_HEAP(), FULL_PAUSE); }
TEST(every_mode_in_a_cycle) { check_every_mode(ENTER_STEPPED_HEAP(), CYCLE); }
TEST(every_mode_with_eight_workers) { check_every_mode(ENTER_SHARED_HEAP(0, NULL), YOUNG_PAUSE); }

/* ---- Single slots, chains and far values ---- */

static void check_resurrection(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Columns columns = columns_of((Mode){LONG, WEAK, true});
    columns.slots[0].kind -= CLR_SLOT_KEY;
    Table *table = new_holder(scene, define_type(table_of(&columns)));
    ClrPushRoot(thread, &table);
    Node *list = new_list(thread, 2);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)list, NULL));
    put(thread, &table->pairs[0], list->next, list->next);
    collect_scene(scene);
    Pair pair = table->pairs[0];
    CHECK(pair.value == NULL && pair.value_tag == EMPTY && pair.key_tag == TABLE);
    list = (Node *)ClrNextFinalizable(thread, NULL);
    ClrPushRoot(thread, &list);
    compact(thread);
    CHECK_LIST(list, 2);
    CHECK_EQ(table->pairs[0].key, list->next);
    list = NULL;
    collect(thread, 2);
    CHECK(table->pairs[0].key == NULL && table->pairs[0].key_tag == DEAD_KEY);
}

TEST(a_long_weak_slot_follows_a_resurrection_and_a_short_one_does_not) {
    in_every_scene(PLAIN_VALUES, check_resurrection);
}

TEST(a_long_weak_root_follows_a_resurrection) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *roots[2] = {0};
    add_root_range(thread, (ClrRootRange){.variables = roots,
                                          .slots = {.count = 2, .kind = LONG, .tombstone = TOMBSTONE}});
    for (int i = 0; i < 2; i++) roots[i] = new_node(thread, i);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)roots[0], NULL));
    collect(thread, 0);
    CHECK_EQ(roots[1], TOMBSTONE);
    CHECK_EQ(roots[0], ClrNextFinalizable(thread, NULL));
    CHECK_NODE(roots[0], 0);
    collect(thread, 2);
    CHECK_EQ(roots[0], TOMBSTONE);
}

static void check_chain(const Scene *scene) {
    enum { LINKS = 12 };
    ClrThread *thread = scene->thread;
    Table *table = new_holder(scene, define_table((Mode){WEAK, STRONG, true}));
    ClrPushRoot(thread, &table);
    Node *first = new_list(thread, LINKS + 1);
    ClrPushRoot(thread, &first);
    /* Backwards, so that one pass is not enough, and each value refers to its own key. */
    Node *key = first;
    for (int i = LINKS - 1; i >= 0; i--) {
        Node *value = key->next;
        put(thread, &table->pairs[i], key, value);
        CLR_STORE(thread, value->other, key);
        key->next = NULL;
        key = value;
    }
    collect_scene(scene);
    for (int i = 0; i < LINKS; i++) CHECK_NODE(table->pairs[i].value, LINKS - i);
    first = NULL;
    collect(thread, 2);
    for (int i = 0; i < LINKS; i++)
        CHECK(table->pairs[i].key_tag == DEAD_KEY && table->pairs[i].value_tag == EMPTY);
}

TEST(a_chain_of_tagged_entries_lives_and_dies_with_its_first_key) {
    in_every_scene(PLAIN_VALUES, check_chain);
}

enum { COLUMN = 200 };

typedef struct Apart {
    ClrObjectHead head;
    Node *values[COLUMN], *keys[COLUMN];
} Apart;

static Apart *new_apart(ClrThread *thread, uint32_t key_kind) {
    ClrSlots slots[] = {{.offset = offsetof(Apart, keys), .count = COLUMN, .kind = key_kind + CLR_SLOT_KEY},
                        {.offset = offsetof(Apart, values), .count = COLUMN}};
    const ClrType *type = define_type((ClrTypeDescriptor){
        .name = "Apart", .instanceSize = sizeof(Apart), .fields = slots, .fieldCount = 2});
    return (Apart *)ClrAllocateObject(thread, type, true);
}

TEST(a_value_under_another_card_than_its_key_is_found) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Apart *apart = new_apart(thread, WEAK);
    Node *key = new_node(thread, 1);
    ClrPushRoot(thread, &apart);
    ClrPushRoot(thread, &key);
    CLR_STORE(thread, apart->keys[100], key);
    CLR_STORE(thread, apart->values[150], key);
    make_old(thread);
    CLR_STORE(thread, apart->values[100], new_node(thread, 2));
    CLR_STORE(thread, apart->keys[150], new_node(thread, 3));
    for (int generation = 0; generation <= 1; generation++) collect(thread, generation);
    CHECK_NODE(apart->values[100], 2);
    CHECK(!apart->keys[150] && !apart->values[150]);
}

/* ---- Changes during a cycle ---- */

/* A number needs no barrier, so nothing tells the cycle that the key is strong again. */
TEST(an_empty_entry_that_gets_a_number_during_a_cycle_holds_its_key_again) {
    for (int has_tags = 0; has_tags < 2; has_tags++) {
        ClrThread *thread = ENTER_STEPPED_HEAP();
        Table *table = new_table(define_table((Mode){STRONG, STRONG, has_tags}), 1);
        ClrPushRoot(thread, &table);
        Doomed doomed = new_doomed(thread);
        put(thread, table->pairs, doomed.list, (Node *)TOMBSTONE);
        table->pairs[0].value_tag = EMPTY;
        start_cycle_and_mark(thread);
        table->pairs[0].value = (Node *)8;
        table->pairs[0].value_tag = NUMBER;
        check_spared(thread, doomed, &table->pairs[0].key);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

TEST(a_number_with_the_bits_of_the_tombstone_does_not_empty_an_entry) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Columns columns = columns_of((Mode){STRONG, STRONG, true});
    columns.slots[1].kind -= CLR_SLOT_TAG_TOMBSTONE, columns.slots[1].tombstone = 0;
    Table *table = new_table(define_type(table_of(&columns)), 1);
    ClrPushRoot(thread, &table);
    put(thread, table->pairs, new_node(thread, 1), NULL);
    table->pairs[0].value_tag = NUMBER;
    collect(thread, 2);
    CHECK_NODE(table->pairs[0].key, 1);
    table->pairs[0].value_tag = TABLE;
    collect(thread, 2);
    CHECK_EQ(table->pairs[0].key, NULL);
}

TEST(the_verifier_does_not_name_what_an_empty_entry_has_left_in_its_value) {
    CHECK_EQ(count_warnings("no slot"), 0);
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Table *table = new_table(define_table((Mode){LONG, STRONG, true}), 1);
    ClrPushRoot(thread, &table);
    Node *node = new_node(thread, 1);
    ClrPushRoot(thread, &node);
    make_old(thread);
    put(thread, table->pairs, node, node);
    table->pairs[0].value_tag = EMPTY;
    collect(thread, 2);
    CHECK_EQ(count_warnings("no slot"), 0);
}

/* ---- Cost ---- */

static int64_t young_work_of_intern_table(int32_t old_entries) {
    enum { YOUNG_ENTRIES = 50 };
    ClrThread *thread = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    NodeArray *table = (NodeArray *)ClrNewArray(thread, define_weak_array(), old_entries);
    ClrPushRoot(thread, &table);
    Node *kept = new_list(thread, old_entries), *node = kept;
    ClrPushRoot(thread, &kept);
    for (int32_t i = 0; node; node = node->next) CLR_STORE(thread, table->items[i++], node);
    make_old(thread);
    int32_t spacing = old_entries / YOUNG_ENTRIES;
    for (int i = 0; i < YOUNG_ENTRIES; i++) CLR_STORE(thread, table->items[i * spacing], new_node(thread, i));
    int64_t young_work = work_of_collection(thread, 0);
    CHECK_EQ(last_collection(thread).cardsVisited, YOUNG_ENTRIES);
    for (int32_t i = 0; i < old_entries; i++) CHECK_EQ(table->items[i] == NULL, i % spacing == 0);
    collect(thread, 0);
    CHECK_EQ(last_collection(thread).cardsVisited, 0);
    ClrPopRoots(thread, 2);
    destroy_heap_of(thread);
    return young_work;
}

TEST(a_young_collection_costs_what_is_young_in_an_intern_table) {
    CHECK_LE(young_work_of_intern_table(100000), young_work_of_intern_table(10000) * 3 / 2);
}

/* ---- Bad descriptors ---- */

static ClrStatus visited;

static void visit_once(void *columns, ClrVisitor *visitor) {
    static Pair pair;
    visited = ClrVisitSlots(visitor, &pair, columns);
}

static void check_bad_columns(ClrThread *thread, Columns *columns, const char *fault) {
    ClrTypeDescriptor descriptor = table_of(columns);
    CHECK_NULL(ClrDefineType(&descriptor), CLR_ARGUMENT, fault);
    set_hooks(thread, (ClrHooks){.context = columns, .scanRoots = visit_once});
    collect(thread, 0);
    CHECK_EQ(visited, CLR_ARGUMENT);
}

TEST(bad_slots_are_refused_in_a_type_and_in_a_callback) {
    ClrThread *thread = start_exact_heap("");
    warnings();
    Columns columns;
    ClrSlots *key = &columns.slots[0], *value = &columns.slots[1];
#define CHECK_BAD(change, fault)                                                                             \
    set_context("%s", #change), columns = columns_of((Mode){WEAK, WEAK, true}), change;                      \
    check_bad_columns(thread, &columns, fault)
    CHECK_BAD(key->kind += LONG, "unknown kind");
    CHECK_BAD(key->kind += CLR_SLOT_EPHEMERON - WEAK, "unknown kind");
    CHECK_BAD(key->kind += 256, "unknown kind");
    CHECK_BAD(value->kind += CLR_SLOT_ELEMENTS + CLR_SLOT_VALUE, "unknown kind");
    CHECK_BAD(value->kind = CLR_SLOT_CONSERVATIVE, "conservative");
    CHECK_BAD(value->kind += CLR_SLOT_KEY, "no values");
    CHECK_BAD(value->count = 2, "no values");
    CHECK_BAD(value->stride = 16, "no values");
    CHECK_BAD(value->offset = key->offset, "no other slot");
    CHECK_BAD(value->offset = WORD_BYTES / 2, "no other slot");
    CHECK_BAD(value->tagMask = value->tagBits = 0, "without a tagMask");
    CHECK_BAD(value->kind |= CLR_SLOT_KEEPS(0, 16), "kept tags");
    CHECK_BAD(value->tombstone = 256, "no tag can hold");
    CHECK_BAD(value->tombstone = TABLE, "tag of a reference");
#undef CHECK_BAD
}

TEST(keys_need_values_that_lie_in_the_type) {
    ClrThread *thread = start_exact_heap("");
    Columns columns = columns_of((Mode){WEAK, WEAK, true});
    ClrTypeDescriptor descriptor = table_of(&columns);
    columns.slots[1].tagOffset = sizeof(Pair);
    char stray_tag[64];
    snprintf(stray_tag, sizeof stray_tag, "has its tag at offset %zu", sizeof(Pair));
    CHECK_NULL(ClrDefineType(&descriptor), CLR_ARGUMENT, stray_tag);
    columns.slots[1].offset = sizeof(Pair);
    CHECK_NULL(ClrDefineType(&descriptor), CLR_ARGUMENT, "outside an element");
    descriptor.elementSlotCount = 1;
    CHECK_NULL(ClrDefineType(&descriptor), CLR_ARGUMENT, "no values");
    Pair pair = {0};
    ClrRootRange range = {.size = sizeof range, .variables = &pair, .slots = columns.slots[0]};
    CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, "no values");
}

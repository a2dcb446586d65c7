/* Weak fields and ephemerons inside objects, and the hook that sweeps a host's own weak tables. */
#include "scenes.h"

enum { TOMBSTONE = 0xDEAD1, MILLION = 1000000 };

typedef struct Pair {
    Node *key, *value;
} Pair;

typedef struct WeakTable {
    ClrArrayHead head;
    Node *weak[2];
    Pair pairs[];
} WeakTable;

static const ClrType *define_table(uint32_t kind) {
    ClrSlots weak = {.offset = offsetof(WeakTable, weak),
                     .count = 2,
                     .kind = kind | CLR_SLOT_WEAK,
                     .tombstone = TOMBSTONE};
    ClrSlots pair = {.count = 1,
                     .kind = kind | CLR_SLOT_EPHEMERON,
                     .valueOffset = offsetof(Pair, value),
                     .tombstone = TOMBSTONE};
    return define_type((ClrTypeDescriptor){.name = "WeakTable",
                                           .instanceSize = sizeof(WeakTable),
                                           .elementSize = sizeof(Pair),
                                           .fields = &weak,
                                           .fieldCount = 1,
                                           .elementSlots = &pair,
                                           .elementSlotCount = 1});
}

static void put(ClrThread *thread, Pair *pair, void *key, void *value) {
    CLR_STORE(thread, pair->key, key);
    CLR_STORE(thread, pair->value, value);
}

static bool is_cleared(Pair pair) { return (uintptr_t)pair.key == TOMBSTONE && pair.value == pair.key; }

/* Makes nodes whose ids are their indexes, and leaves only the first a root. */
static void make_nodes(ClrThread *thread, Node **nodes, int count) {
    memset(nodes, 0, (size_t)count * sizeof *nodes);
    CHECK_OK(ClrAddRoots(thread, nodes, (size_t)count));
    for (int i = 0; i < count; i++) nodes[i] = new_node(thread, i);
    CHECK_OK(ClrAddRoots(thread, nodes, 1));
}

static void check_table(const Scene *scene) {
    ClrThread *thread = scene->thread;
    WeakTable *table = new_holder(scene, define_table(CLR_SLOT_REFERENCE));
    ClrPushRoot(thread, &table);
    Node *nodes[5];
    make_nodes(thread, nodes, 5);
    int32_t last = table->head.length - 1;
    put(thread, &table->pairs[last], nodes[0], nodes[1]);
    put(thread, &table->pairs[0], nodes[1], nodes[2]);
    put(thread, &table->pairs[1], nodes[3], nodes[4]);
    CLR_STORE(thread, nodes[4]->next, nodes[3]);
    CLR_STORE(thread, table->weak[0], nodes[2]);
    CLR_STORE(thread, table->weak[1], nodes[4]);
    collect_scene(scene);
    CHECK_FOLLOWED(scene, table->pairs[0].value, nodes[2], 2);
    CHECK(is_cleared(table->pairs[1]));
    CHECK_EQ(table->weak[1], TOMBSTONE);
    CHECK_EQ(table->pairs[2].key, NULL);
    for (int generation = 0; generation <= 2; generation++) {
        collect(thread, generation);
        CHECK_EQ(table->pairs[last].key, nodes[0]);
        CHECK_NODE(table->pairs[0].key, 1);
        CHECK_NODE(table->weak[0], 2);
    }
    nodes[0] = NULL;
    compact(thread);
    CHECK(is_cleared(table->pairs[last]) && is_cleared(table->pairs[0]));
    CHECK_EQ(table->weak[0], TOMBSTONE);
}

TEST(live_keys_keep_their_values_and_the_rest_get_the_tombstone) {
    in_every_scene(PLAIN_VALUES, check_table);
}

static void check_tagged_table(const Scene *scene) {
    ClrThread *thread = scene->thread;
    WeakTable *table = new_holder(scene, define_table(CLR_SLOT_VALUE));
    ClrPushRoot(thread, &table);
    Node *nodes[4];
    make_nodes(thread, nodes, 4);
    char *number = (char *)nodes[3] + 1;
    put(thread, &table->pairs[0], (char *)nodes[0] + 2, (char *)nodes[1] + 2);
    put(thread, &table->pairs[1], number, (char *)nodes[2] + 2);
    put(thread, &table->pairs[2], (char *)nodes[3] + 2, number);
    CLR_STORE(thread, table->weak[0], (Node *)number);
    collect_scene(scene);
    CHECK_EQ(table->pairs[0].key, (char *)nodes[0] + 2);
    CHECK_NODE((char *)table->pairs[0].value - 2, 1);
    CHECK_NODE((char *)table->pairs[1].value - 2, 2);
    CHECK(is_cleared(table->pairs[2]));
    CHECK_EQ(table->weak[0], number);
}

TEST(weak_values_keep_their_tags_and_a_number_never_dies) {
    in_every_scene((ClrValueEncoding){.tagMask = WORD_BYTES - 1, .referenceTags = 1 << 2},
                   check_tagged_table);
}

static void check_self_reference(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Node *key = new_node(thread, 1);
    ClrPushRoot(thread, &key);
    WeakTable *table = new_holder(scene, define_table(CLR_SLOT_REFERENCE));
    put(thread, &table->pairs[0], key, table);
    ClrHandle *witness = new_handle(thread, table, CLR_HANDLE_WEAK_LONG);
    collect(thread, 2);
    CHECK_EQ(target_of(thread, witness), NULL);
}

TEST(a_table_whose_value_refers_to_it_dies_before_its_key) {
    in_every_scene(PLAIN_VALUES, check_self_reference);
}

static void check_finalized_key(const Scene *scene) {
    ClrThread *thread = scene->thread;
    WeakTable *table = new_holder(scene, define_table(CLR_SLOT_REFERENCE));
    ClrPushRoot(thread, &table);
    Node *nodes[3];
    make_nodes(thread, nodes, 3);
    CHECK_OK(ClrRegisterForFinalize(thread, (ClrObject *)nodes[1], NULL));
    put(thread, &table->pairs[0], nodes[1], nodes[2]);
    CLR_STORE(thread, table->weak[0], nodes[1]);
    collect_scene(scene);
    CHECK_EQ(table->weak[0], TOMBSTONE);
    CHECK_EQ(table->pairs[0].key, ClrNextFinalizable(thread, NULL));
    CHECK_NODE(table->pairs[0].value, 2);
    collect(thread, 2);
    CHECK(is_cleared(table->pairs[0]));
}

TEST(a_waiting_finalizer_loses_weak_fields_and_keeps_ephemerons) {
    in_every_scene(PLAIN_VALUES, check_finalized_key);
}

TEST(a_reversed_chain_of_a_million_ephemerons_takes_linear_work) {
    ClrThread *thread = start_exact_heap("");
    WeakTable *table = (WeakTable *)ClrNewArray(thread, define_table(CLR_SLOT_REFERENCE), MILLION);
    CHECK_OK(ClrDeferCollections(thread));
    Node *start = new_node(thread, MILLION);
    for (int i = 0; i < MILLION; i++) {
        put(thread, &table->pairs[i], new_node(thread, i), start);
        start = table->pairs[i].key;
    }
    CHECK_OK(ClrAllowCollections(thread));
    ClrPushRoot(thread, &table);
    ClrPushRoot(thread, &start);
    for (int generation = 0; generation <= 2; generation++) {
        collect(thread, generation);
        CHECK_LE(last_collection(thread).ephemeronsVisited, 4 * MILLION);
        CHECK_NODE(table->pairs[0].value, MILLION);
    }
    start = NULL;
    collect(thread, 2);
    CHECK_LE(last_collection(thread).ephemeronsVisited, 4 * MILLION);
    for (int i = 0; i < MILLION; i++) CHECK(is_cleared(table->pairs[i]));
}

TEST(a_chain_of_tables_that_are_each_others_values_takes_linear_work) {
    enum { COUNT = 20000 };
    ClrThread *thread = start_exact_heap("");
    const ClrType *type = define_table(CLR_SLOT_REFERENCE);
    CHECK_OK(ClrDeferCollections(thread));
    /* Each table holds two entries: the first leads to the next table, and only the second reveals its key.
     */
    Node *key = new_node(thread, 0), *end = new_node(thread, -1);
    void *next = end;
    for (int i = 0; i < COUNT; i++) {
        WeakTable *table = (WeakTable *)ClrNewArray(thread, type, 2);
        put(thread, &table->pairs[0], new_node(thread, i), next);
        put(thread, &table->pairs[1], key, table->pairs[0].key);
        next = table;
    }
    ClrHandle *witness = new_handle(thread, end, CLR_HANDLE_WEAK);
    CHECK_OK(ClrAllowCollections(thread));
    ClrPushRoot(thread, &next);
    ClrPushRoot(thread, &key);
    for (int generation = 0; generation <= 2; generation++) {
        collect(thread, generation);
        CHECK_LE(last_collection(thread).ephemeronsVisited, 8 * COUNT);
        CHECK_NODE(target_of(thread, witness), -1);
    }
}

typedef struct InternTable {
    Node *entries[2000];
    int32_t generation, deaths;
} InternTable;

static void sweep_table(void *context, int32_t generation, ClrSweep *sweep) {
    InternTable *table = context;
    table->generation = generation;
    for (int i = 0; i < COUNT_OF(table->entries); i++) {
        Node *before = table->entries[i], *after = (Node *)ClrSurvivorOf(sweep, (ClrObject *)before);
        if (before) CHECK_NODE(after ? after : before, i);
        table->deaths += before && !after;
        table->entries[i] = after;
    }
}

TEST(the_sweep_hook_learns_the_generation_the_deaths_and_the_new_addresses) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    InternTable table = {0};
    Node *kept[COUNT_OF(table.entries)] = {0};
    CHECK_OK(ClrAddRoots(thread, kept, COUNT_OF(kept)));
    set_hooks(thread, (ClrHooks){.context = &table, .sweepWeakTables = sweep_table});
    for (int i = 0; i < COUNT_OF(kept); i++) table.entries[i] = kept[i] = new_node(thread, i);
    for (int step = 0; step < 4; step++) {
        for (int i = step; i < COUNT_OF(kept); i += 5) kept[i] = NULL;
        CHECK_OK(ClrCollect(thread, step, step == 3 ? CLR_COLLECT_COMPACTING : CLR_COLLECT_BLOCKING));
        CHECK_EQ(table.generation, step < 2 ? step : 2);
        CHECK_EQ(table.deaths, (step + 1) * COUNT_OF(kept) / 5);
        for (int i = 0; i < COUNT_OF(kept); i++) CHECK_EQ(table.entries[i], kept[i]);
    }
    kept[4] = NULL;
    collect(thread, 1);
    CHECK_NODE(table.entries[4], 4);
}

/* ClrChangeType, as when a table turns weak or strong. */
#include "entries.h"

static void change_type(ClrThread *thread, void *object, const ClrType *type) {
    CHECK_OK(ClrChangeType(thread, object, type));
    CHECK_EQ(ClrTypeOf(object), type);
}

static void check_change(const Scene *scene) {
    ClrThread *thread = scene->thread;
    const ClrType *weak = define_weak_array();
    NodeArray *array = new_holder(scene, weak);
    ClrPushRoot(thread, &array);
    int32_t hash = ClrGetIdentityHash(thread, (ClrObject *)array);
    CLR_STORE(thread, array->items[9], new_node(thread, 1));
    Node *before = array->items[9];
    change_type(thread, array, nodes_type);
    collect_scene(scene);
    CHECK_FOLLOWED(scene, array->items[9], before, 1);
    CLR_STORE(thread, array->items[3], new_node(thread, 2));
    change_type(thread, array, weak);
    collect_scene(scene);
    CHECK_EQ(array->items[3], NULL);
    collect(thread, 2);
    CHECK_EQ(array->items[9], NULL);
    CHECK_EQ(ClrGetIdentityHash(thread, (ClrObject *)array), hash);
}

TEST(an_object_turns_strong_and_weak_again) { in_every_scene(PLAIN_VALUES, check_change); }

TEST(a_table_that_turns_strong_during_a_cycle_keeps_what_was_waiting) {
    for (int i = 0; i < 8; i++) {
        bool has_tags = i & 1, is_key = i & 2;
        set_context("case %d", i);
        ClrThread *thread = ENTER_STEPPED_HEAP();
        Mode weak = {is_key ? WEAK : STRONG, is_key ? STRONG : LONG, has_tags};
        Table *table = new_table(define_table(weak), i & 4 ? 5000 : 1);
        ClrPushRoot(thread, &table);
        Doomed doomed = new_doomed(thread);
        Pair *pair = &table->pairs[table->head.length - 1];
        put(thread, pair, is_key ? doomed.list : NULL, is_key ? NULL : doomed.list);
        start_cycle_and_mark(thread);
        change_type(thread, table, define_table((Mode){STRONG, STRONG, has_tags}));
        check_spared(thread, doomed, is_key ? &pair->key : &pair->value);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
    }
}

TEST(so_does_an_array_that_turns_plain) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    NodeArray *array = new_table(define_weak_array(), 1);
    ClrPushRoot(thread, &array);
    Doomed doomed = new_doomed(thread);
    CLR_STORE(thread, array->items[0], doomed.list);
    start_cycle_and_mark(thread);
    change_type(thread, array, nodes_type);
    check_spared(thread, doomed, array->items);
}

TEST(an_array_that_turns_weak_during_a_cycle_lets_go_by_the_next) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    NodeArray *array = new_nodes(thread, 1, false);
    ClrPushRoot(thread, &array);
    CLR_STORE(thread, array->items[0], new_list(thread, 100));
    make_old(thread);
    start_cycle_and_mark(thread);
    change_type(thread, array, define_weak_array());
    finish_cycle(thread);
    if (array->items[0]) CHECK_LIST(array->items[0], 100);
    run_cycle(thread);
    CHECK_EQ(array->items[0], NULL);
}

TEST(plain_arrays_may_turn_weak_and_back_beside_a_marker) {
    enum { ARRAYS = 20000, CYCLES = 300 };
    require_cpus(2);
    ClrThread *thread = start_exact_heap("");
    const ClrType *types[] = {define_weak_array(), nodes_type};
    NodeArray *all = new_nodes(thread, ARRAYS, false);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < ARRAYS; i++) {
        Node *array = (Node *)new_nodes(thread, 4, false);
        CLR_STORE(thread, all->items[i], array);
    }
    make_old(thread);
    for (int cycle = 0; cycle < CYCLES; cycle++) {
        start_cycle(thread);
        for (int i = ARRAYS; i-- > 0;) change_type(thread, all->items[i], types[cycle % 2]);
        finish_cycle(thread);
    }
    CHECK_EQ(ClrTypeOf((ClrObject *)all->items[0]), nodes_type);
}

static void count_freeing(void *count) { ++*(int *)count; }

static const ClrType *define_counted(int *freeings, ClrReleaseFunc release) {
    return define_type((ClrTypeDescriptor){.name = "Class",
                                           .instanceSize = 16,
                                           .hostWord = freeings,
                                           .release = release,
                                           .typeFreed = count_freeing});
}

TEST(a_released_type_lasts_as_long_as_an_object_has_it) {
    for (int in_cycles = 0; in_cycles < 2; in_cycles++) {
        ClrThread *thread = ENTER_STEPPED_HEAP();
        int freed[2] = {0};
        const ClrType *first = define_counted(&freed[0], NULL), *second = define_counted(&freed[1], NULL);
        ClrObject *object = ClrNewObject(thread, first);
        ClrPushRoot(thread, &object);
        make_old(thread);
        CHECK_OK(ClrReleaseType(first));
        if (in_cycles) start_cycle_and_mark(thread);
        change_type(thread, object, second);
        CHECK_OK(ClrReleaseType(second));
        if (in_cycles) finish_cycle(thread), run_cycle(thread);
        collect(thread, in_cycles ? 0 : 2);
        CHECK(freed[0] == 1 && freed[1] == 0);
        ClrPopRoots(thread, 1);
        destroy_heap_of(thread);
        CHECK_EQ(freed[1], 1);
    }
}

static void release_by_adding_one(ClrObject *object) { *(int *)ClrTypeOf(object)->hostWord += 1; }
static void release_by_adding_ten(ClrObject *object) { *(int *)ClrTypeOf(object)->hostWord += 10; }

TEST(the_release_callback_is_that_of_the_last_type) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    int sum = 0;
    const ClrType *first = define_counted(&sum, release_by_adding_one);
    change_type(thread, ClrNewObject(thread, first), define_counted(&sum, release_by_adding_ten));
    collect(thread, 0);
    CHECK_EQ(sum, 10);
}

static void trace_nothing(ClrObject *object, ClrVisitor *visitor) { (void)object, (void)visitor; }

/* Its head has room for a count behind the length. */
static ClrTypeDescriptor roomy_table_of(const Columns *columns) {
    ClrTypeDescriptor table = table_of(columns);
    table.instanceSize = IN_WHOLE_WORDS(offsetof(ClrArrayHead, length) + 2 * sizeof(int32_t));
    return table;
}

TEST(a_type_that_differs_in_more_than_weakness_is_refused) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Columns columns = columns_of((Mode){STRONG, STRONG, true});
    const ClrType *type = define_type(roomy_table_of(&columns));
    ClrObject *table = new_table(type, 1);
    ClrTypeDescriptor other;
#define CHECK_REFUSED(change, part)                                                                          \
    columns = columns_of((Mode){WEAK, WEAK, true}), other = roomy_table_of(&columns), change;                \
    CHECK_STATUS(ClrChangeType(thread, table, define_type(other)), CLR_ARGUMENT, part)
    CHECK_REFUSED(other.instanceSize += WORD_BYTES, "sizes");
    CHECK_REFUSED(other.elementSize += WORD_BYTES, "sizes");
    CHECK_REFUSED(other.elementSlotCount = 0, "slots");
    CHECK_REFUSED(other.usedOffset = offsetof(ClrArrayHead, length) + sizeof(int32_t), "slots");
    CHECK_REFUSED(columns.slots[1].kind += CLR_SLOT_INTERIOR, "slots");
    CHECK_REFUSED(columns.slots[1].tagOffset += 2, "slots");
    CHECK_REFUSED(columns.slots[1].tagMask |= 128, "slots");
    CHECK_REFUSED(other.alignment = 2 * WORD_BYTES, "alignment");
    CHECK_REFUSED(other.flags = CLR_TYPE_FINALIZABLE, "flags");
    CHECK_REFUSED(other.trace = trace_nothing, "callbacks");
    CHECK_REFUSED(other.release = release_by_adding_one, "callbacks");
#undef CHECK_REFUSED
    CHECK_STATUS(ClrChangeType(thread, table, ClrStringType()), CLR_ARGUMENT, "System.String");
    CHECK_STATUS(ClrChangeType(thread, ClrEmptyString(), ClrStringType()), CLR_ARGUMENT, "not in this heap");
    CHECK_STATUS(ClrChangeType(thread, table, NULL), CLR_ARGUMENT_NULL, "type");
    CHECK_STATUS(ClrChangeType(thread, NULL, type), CLR_ARGUMENT_NULL, "object");
    CHECK_EQ(ClrTypeOf(table), type);
}

/* A young object that only an older one refers to survives young collections, and the slot follows it. */
#include <stdlib.h>

#include "scenes.h"

typedef Node **(*SlotOf)(void *owner, int32_t index);

static Node **field(void *owner, int32_t index) {
    return index ? &((Node *)owner)->other : &((Node *)owner)->next;
}
static Node **element(void *owner, int32_t index) { return &((NodeArray *)owner)->items[index]; }
static Node **entry_value(void *owner, int32_t index) { return &((EntryArray *)owner)->items[index].value; }

/* The card must last through two moves of the target: into generation 1, and into generation 2. */
static void check_slot(ClrThread *thread, void **owner, SlotOf slot_of, int32_t index) {
    set_context("%s, slot %d", ClrTypeName(ClrTypeOf(*owner)), index);
    CLR_STORE(thread, *slot_of(*owner, index), new_node(thread, index));
    for (int generation = 0; generation <= 1; generation++) {
        Node *before = *slot_of(*owner, index);
        collect(thread, generation);
        CHECK_MOVED(*slot_of(*owner, index), before, index);
        collect(thread, 0);
    }
    CHECK_EQ(generation_of(thread, *slot_of(*owner, index)), 2);
}

/* Checks both ends and a spread of slots between, first while the owner is new and then when it is old. */
static void check_owner(ClrThread *thread, void *owner, SlotOf slot_of, int32_t count) {
    ClrPushRoot(thread, &owner);
    check_slot(thread, &owner, slot_of, count / 2);
    make_old(thread);
    for (int32_t index = 0; index < count; index += 1 + count / 37)
        check_slot(thread, &owner, slot_of, index);
    check_slot(thread, &owner, slot_of, count - 1);
    ClrPopRoots(thread, 1);
}

/* From within one card to many regions and two card bundles. */
static const int32_t lengths[] = {
    1, 256 / WORD_BYTES + 1, 8000 / WORD_BYTES, 24000 / WORD_BYTES, 88000 / WORD_BYTES, 2400000 / WORD_BYTES};

TEST(a_field_keeps_a_young_object) {
    ClrThread *thread = start_exact_heap("");
    check_owner(thread, new_node(thread, 0), field, 2);
}

TEST(an_array_keeps_a_young_object) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < COUNT_OF(lengths); i++)
        check_owner(thread, new_nodes(thread, lengths[i], false), element, lengths[i]);
}

TEST(an_array_of_structs_keeps_a_young_object) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < COUNT_OF(lengths); i++)
        check_owner(thread, new_entries(thread, lengths[i], false), entry_value, lengths[i]);
}

TEST(a_pinned_owner_keeps_a_young_object) {
    ClrThread *thread = start_exact_heap("");
    check_owner(thread, ClrAllocateObject(thread, node_type, true), field, 2);
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        check_owner(thread, new_nodes(thread, lengths[i], true), element, lengths[i]);
        check_owner(thread, new_entries(thread, lengths[i], true), entry_value, lengths[i]);
    }
}

TEST(an_owner_in_generation_1_keeps_a_young_object) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *owner = new_node(thread, 0);
    ClrPushRoot(thread, &owner);
    collect(thread, 0);
    CLR_STORE(thread, owner->next, new_node(thread, 1));
    Node *before = owner->next;
    collect(thread, 0);
    CHECK_EQ(generation_of(thread, owner), 1);
    CHECK_MOVED(owner->next, before, 1);
}

TEST(the_collector_marks_cards_for_what_it_promotes) {
    ClrThread *thread = start_exact_heap("");
    for (int kind = 0; kind < 3; kind++) {
        Node *owner = new_node(thread, 0);
        ClrPushRoot(thread, &owner);
        collect(thread, 0);
        CLR_STORE(thread, owner->next, new_node(thread, 1));
        CHECK_OK(ClrCollect(thread, kind ? 2 : 1, kind == 2 ? CLR_COLLECT_COMPACTING : CLR_COLLECT_BLOCKING));
        CHECK_EQ(generation_of(thread, owner), 2);
        CHECK_EQ(generation_of(thread, owner->next), 1);
        Node *before = owner->next;
        collect(thread, 1);
        CHECK_MOVED(owner->next, before, 1);
        ClrPopRoots(thread, 1);
    }
}

TEST(a_card_follows_an_owner_that_compaction_moves) {
    ClrThread *thread = start_exact_heap("");
    Node *list = new_list(thread, 20000);
    ClrPushRoot(thread, &list);
    make_old(thread);
    while (list->id < 19999) list = list->next;
    CLR_STORE(thread, list->other, new_node(thread, -1));
    Node *before = list;
    compact(thread);
    CHECK_MOVED(list, before, 19999);
    before = list->other;
    collect(thread, 1);
    CHECK_MOVED(list->other, before, -1);
}

TEST(numbers_beside_a_dirty_slot_are_not_references) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    EntryArray *entries = new_entries(thread, 5000, false);
    ClrPushRoot(thread, &entries);
    make_old(thread);
    Node *node = new_node(thread, 1);
    for (int i = 0; i < 5000; i++) {
        entries->items[i].key = entries->items[i].check = (uintptr_t)node;
        CLR_STORE(thread, entries->items[i].value, node);
    }
    collect(thread, 0);
    for (int i = 0; i < 5000; i++) {
        CHECK_MOVED(entries->items[i].value, node, 1);
        CHECK_EQ(entries->items[i].key, node);
        CHECK_EQ(entries->items[i].check, node);
    }
}

TEST(a_store_into_a_new_object_needs_no_barrier) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    for (int i = 0; i < COUNT_OF(lengths); i++) {
        for (int pinned = 0; pinned <= 1; pinned++) {
            set_context("length %d, pinned %d", lengths[i], pinned);
            collect(thread, 2);
            Node *node = new_node(thread, 1);
            ClrPushRoot(thread, &node);
            NodeArray *owner = new_nodes(thread, lengths[i], pinned);
            ClrPopRoots(thread, 1);
            owner->items[0] = owner->items[lengths[i] - 1] = node;
            ClrPushRoot(thread, &owner);
            collect(thread, 1);
            CHECK_MOVED(owner->items[0], node, 1);
            CHECK_EQ(owner->items[lengths[i] - 1], owner->items[0]);
            ClrPopRoots(thread, 1);
        }
    }
}

TEST(an_old_owner_keeps_a_young_large_object) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *owner = new_node(thread, 0);
    ClrPushRoot(thread, &owner);
    make_old(thread);
    CLR_STORE(thread, owner->next, (Node *)new_bytes(thread, 200000, 0x11, false));
    for (int i = 0; i < 12; i++) {
        collect(thread, i % 2);
        new_bytes(thread, 200000, 0xAB, false);
        CHECK_BYTES(ClrElements((ClrObject *)owner->next), 0x11, 200000);
    }
}

TEST(a_bulk_copy_marks_every_card) {
    ClrThread *thread = start_exact_heap("");
    enum { COUNT = 1500, AT = 7001 };
    NodeArray *old = new_nodes(thread, 160000 / WORD_BYTES, false), *young = NULL;
    ClrPushRoot(thread, &old);
    ClrPushRoot(thread, &young);
    make_old(thread);
    young = new_nodes(thread, COUNT, false);
    for (int i = 0; i < COUNT; i++) CLR_STORE(thread, young->items[i], new_node(thread, i));
    CHECK_OK(ClrCopyReferences(thread, &old->items[AT], young->items, COUNT));
    static Node *before[COUNT];
    CHECK_OK(ClrCopyReferences(thread, before, young->items, COUNT));
    CHECK_NODE(before[COUNT - 1], COUNT - 1);
    young = NULL;
    collect(thread, 1);
    for (int i = 0; i < COUNT; i++) CHECK_MOVED(old->items[AT + i], before[i], i);
    CHECK(!old->items[AT - 1] && !old->items[AT + COUNT]);
}

TEST(a_bulk_copy_may_overlap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    NodeArray *array = new_nodes(thread, 1000, false);
    ClrPushRoot(thread, &array);
    make_old(thread);
    for (int i = 0; i < 600; i++) CLR_STORE(thread, array->items[i], new_node(thread, i));
    CHECK_OK(ClrCopyReferences(thread, &array->items[400], &array->items[0], 600));
    collect(thread, 0);
    for (int i = 0; i < 600; i++) CHECK_NODE(array->items[400 + i], i);
    CHECK_OK(ClrCopyReferences(thread, &array->items[399], &array->items[400], 600));
    CHECK_OK(ClrCopyReferences(thread, &array->items[399], &array->items[0], 0));
    collect(thread, 1);
    for (int i = 0; i < 600; i++) CHECK_NODE(array->items[399 + i], i);
}

TEST(compare_and_swap_marks_the_card) {
    ClrThread *thread = start_exact_heap("");
    Node *owner = new_node(thread, 0);
    ClrPushRoot(thread, &owner);
    make_old(thread);
    ClrObject *young = (ClrObject *)new_node(thread, 1);
    CHECK_EQ(ClrCompareExchange(thread, &owner->next, young, young), NULL);
    CHECK_EQ(owner->next, NULL);
    CHECK_EQ(ClrCompareExchange(thread, &owner->next, young, NULL), NULL);
    CHECK_EQ(ClrCompareExchange(thread, &owner->next, NULL, NULL), young);
    collect(thread, 0);
    CHECK_MOVED(owner->next, young, 1);
}

TEST(the_barrier_ignores_a_slot_outside_the_heap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    static Node *global;
    Node *local, **allocated = malloc(sizeof *allocated), *node = new_node(thread, 1);
    CLR_STORE(thread, global, node);
    CLR_STORE(thread, local, node);
    CLR_STORE(thread, *allocated, node);
    CHECK_EQ(live_bytes(thread).small, 0);
    CHECK(global == node && local == node && *allocated == node);
    free(allocated);
}

TEST(the_card_of_a_dead_owner_keeps_nothing_after_a_full_collection) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *pair = new_list(thread, 2);
    ClrPushRoot(thread, &pair);
    make_old(thread);
    CLR_STORE(thread, pair->next->other, new_list(thread, 100));
    CLR_STORE(thread, pair->next, NULL);
    CHECK_EQ(live_bytes(thread).small, NODE_BYTES);
    /* The neighbour dirties the same card, over the dead owner's stale field. */
    CLR_STORE(thread, pair->other, new_node(thread, 1));
    churn(thread, 64 * KIB);
    collect(thread, 1);
    CHECK_EQ(last_collection(thread).promotedBytes, NODE_BYTES);
}

/* With so many dirty slots the collector copies while it still reads the cards, and it comes to each field of
 * the wide object once for each of that object's cards. */
TEST(a_field_that_is_visited_again_after_its_target_was_copied_keeps_its_card) {
    enum { CROWD = 300000, FIELDS = 24, STRIDE = 32 * KIB };
    ClrThread *thread = start_exact_heap("GCgen0size=16M");
    ClrSlots fields = {
        .offset = WORD_BYTES, .count = FIELDS, .stride = STRIDE, .tagOffset = WORD_BYTES, .tagMask = 1};
    const ClrType *wide_type = define_type((ClrTypeDescriptor){
        .name = "Wide", .instanceSize = FIELDS * STRIDE, .fields = &fields, .fieldCount = 1});
    NodeArray *crowd = new_nodes(thread, CROWD, true);
    ClrPushRoot(thread, &crowd);
    Node **wide = (Node **)ClrAllocateObject(thread, wide_type, true);
    ClrPushRoot(thread, &wide);
    collect(thread, 0);
    CLR_STORE(thread, crowd->items[0], new_node(thread, -1));
    for (int i = 1; i < CROWD; i++) CLR_STORE(thread, crowd->items[i], crowd->items[0]);
    /* The other fields leave dirty cards, which will not be needed again. */
    Node **last = &wide[1 + (FIELDS - 1) * STRIDE / WORD_BYTES];
    for (Node **slot = &wide[1]; slot <= last; slot += STRIDE / WORD_BYTES) {
        CLR_STORE(thread, *slot, new_node(thread, 7));
        if (slot != last) *slot = NULL;
    }
    for (int generation = 0; generation <= 1; generation++) {
        Node *before = *last;
        collect(thread, generation);
        CHECK_MOVED(*last, before, 7);
    }
}

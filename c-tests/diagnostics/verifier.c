/* HeapVerify aborts on a corrupt heap, and names the type and the offset at fault. */
#include <stdio.h>
#include <stdlib.h>

#include "scenes.h"

typedef struct Ledger {
    ClrObjectHead head;
    Int64 total, count;
    void *latest;
} Ledger;

static ClrThread *start_verified(void) {
    set_variable("CLRHEAP_HeapVerify", "1");
    return start_exact_heap("");
}

static void *new_ledger(ClrThread *thread) {
    ClrSlots latest = {.offset = offsetof(Ledger, latest), .count = 1};
    ClrTypeDescriptor descriptor = {.size = sizeof descriptor,
                                    .name = "Ledger",
                                    .instanceSize = sizeof(Ledger),
                                    .fields = &latest,
                                    .fieldCount = 1};
    return ClrNewObject(thread, ClrDefineType(&descriptor));
}

static void *new_small_array(ClrThread *thread) { return new_nodes(thread, 10, false); }
static void *new_large_array(ClrThread *thread) { return new_nodes(thread, 50000, false); }
static void *new_pinned_array(ClrThread *thread) { return new_nodes(thread, 10, true); }
static void *new_struct_array(ClrThread *thread) { return new_entries(thread, 10, false); }

typedef struct Place {
    void *(*new_owner)(ClrThread *);
    const char *type_name;
    size_t offset;
} Place;

static const Place places[] = {
    {new_ledger, "Ledger", offsetof(Ledger, latest)},
    {new_small_array, "Node[]", offsetof(NodeArray, items[5])},
    {new_large_array, "Node[]", offsetof(NodeArray, items[49999])},
    {new_pinned_array, "Node[]", offsetof(NodeArray, items[9])},
    {new_struct_array, "Entry[]", offsetof(EntryArray, items[3].value)},
};

static char *owner;

static ClrThread *start_with_owner(const Place *place) {
    ClrThread *thread = start_verified();
    owner = place->new_owner(thread);
    ClrPushRoot(thread, &owner);
    return thread;
}

static void store_with_the_barrier(const void *argument) {
    const Place *place = argument;
    ClrThread *thread = start_with_owner(place);
    make_old(thread);
    CLR_STORE(thread, *(Node **)(owner + place->offset), new_node(thread, 1));
    collect(thread, 0);
    CHECK_NODE(*(Node **)(owner + place->offset), 1);
}

static void store_without_the_barrier(const void *argument) {
    const Place *place = argument;
    ClrThread *thread = start_with_owner(place);
    make_old(thread);
    Node *young = new_node(thread, 1);
    *(Node **)(owner + place->offset) = young;
    churn(thread, 4 * MIB);
}

static void store_an_interior_pointer(const void *argument) {
    const Place *place = argument;
    ClrThread *thread = start_with_owner(place);
    CLR_STORE(thread, *(char **)(owner + place->offset), (char *)new_node(thread, 1) + offsetof(Node, other));
    collect(thread, 0);
}

static void store_a_stale_pointer(const void *argument) {
    const Place *place = argument;
    ClrThread *thread = start_with_owner(place);
    Node *unrooted = new_node(thread, 1);
    collect(thread, 0);
    CLR_STORE(thread, *(Node **)(owner + place->offset), unrooted);
    collect(thread, 2);
}

/* How a report names a field. It lasts until the next call. */
static const char *field_at(size_t offset, const char *of) {
    static char text[64];
    snprintf(text, sizeof text, "offset %zu of %s", offset, of);
    return text;
}

static void check_reported_everywhere(ProcessBody mistake, const char *cause) {
    for (int i = 0; i < COUNT_OF(places); i++) {
        const char *offset = field_at(places[i].offset, "");
        set_context("%s, %s", places[i].type_name, offset);
        CHECK_ABORTS(mistake, &places[i], places[i].type_name, offset, cause);
    }
}

TEST(a_correct_store_passes) {
    for (int i = 0; i < COUNT_OF(places); i++) CHECK_PASSES(store_with_the_barrier, &places[i]);
}

TEST(a_missed_barrier_is_reported) { check_reported_everywhere(store_without_the_barrier, "barrier"); }

TEST(an_interior_pointer_is_reported) { check_reported_everywhere(store_an_interior_pointer, "corrupt"); }

TEST(a_stale_pointer_is_reported) { check_reported_everywhere(store_a_stale_pointer, "corrupt"); }

static void root_an_interior_pointer(const void *unused) {
    (void)unused;
    ClrThread *thread = start_verified();
    char *inside = (char *)new_node(thread, 1) + offsetof(Node, other);
    ClrPushRoot(thread, &inside);
    collect(thread, 0);
}

TEST(a_bad_root_is_reported) { CHECK_ABORTS(root_an_interior_pointer, NULL, "corrupt", "root"); }

static void overrun_into_a_neighbour(const void *unused) {
    (void)unused;
    ClrThread *thread = start_verified();
    ClrObject *bytes = new_bytes(thread, 8, 0, false);
    Node *victim = new_node(thread, 1);
    ClrPushRoot(thread, &victim);
    CHECK_EQ((char *)victim - (char *)bytes, ARRAY_BYTES(8, 1));
    /* Over its header and its type word. */
    memset(ClrElements(bytes), 0x48, 8 + 2 * WORD_BYTES);
    collect(thread, 0);
}

TEST(an_overwritten_type_is_reported_and_not_followed) {
    CHECK_ABORTS(overrun_into_a_neighbour, NULL, "corrupt", "type");
}

static void tag_message(void *tag, const char *message) { fprintf(stderr, "%s %s\n", (char *)tag, message); }

static void miss_the_barrier_with_a_log_callback(const void *place) {
    static char tag[] = "[host]";
    ClrSetLogCallback(tag_message, tag);
    store_without_the_barrier(place);
}

TEST(the_report_goes_to_the_log_callback) {
    CHECK_ABORTS(miss_the_barrier_with_a_log_callback, &places[0], "[host]",
                 field_at(offsetof(Ledger, latest), "the \"Ledger\""));
}

/* ---- References that a descriptor has left out ---- */

static Node *new_forgetful_node(ClrThread *thread, const char *name) {
    ClrSlots next = {.offset = offsetof(Node, next), .count = 1};
    ClrTypeDescriptor descriptor = {
        .name = name, .instanceSize = sizeof(Node), .fields = &next, .fieldCount = 1};
    return CLR_NEW(thread, define_type(descriptor), Node);
}

static void check_named_once(ClrThread *thread, const char *field, const char *target) {
    collect(thread, 0);
    collect(thread, 2);
    CHECK_EQ(count_warnings(field), 1);
    CHECK_CONTAINS(strstr(warnings(), field), target);
}

TEST(an_undescribed_reference_is_named_with_its_type_and_offset) {
    ClrThread *thread = start_verified();
    warnings();
    Node *node = new_forgetful_node(thread, "Pair");
    ClrPushRoot(thread, &node);
    node->other = new_node(thread, 1);
    check_named_once(thread, field_at(offsetof(Node, other), "the \"Pair\""), "to a \"Node\"");

    node = new_forgetful_node(thread, "Upvalue");
    node->other = (Node *)&node->id;
    check_named_once(thread, field_at(offsetof(Node, other), "the \"Upvalue\""), "into that object itself");

    node = (Node *)ClrNewArray(thread, ClrDefineArrayType("Bucket[]", sizeof(Entry), NULL, 0), 10);
    for (int i = 0; i < 10; i++) ((EntryArray *)node)->items[i].value = new_node(thread, i);
    check_named_once(thread, field_at(offsetof(Entry, value), "an element of the \"Bucket[]\""),
                     "to a \"Node\"");
}

TEST(so_is_a_tagged_one) {
    uint64_t tag = 0xFFFCull << 48;
    ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS,
                                            (ClrValueEncoding){.matchMask = tag, .matchBits = tag}, false);
    warnings();
    Node *node = new_forgetful_node(thread, "Box");
    ClrPushRoot(thread, &node);
    /* A double with the bits of an address. With short words, those would be a word of their own. */
    node->id = (int64_t)((HAS_LONG_WORDS ? (uintptr_t)node : 0) | 0x4010ull << 48);
    collect(thread, 0);
    CHECK_TEXT(warnings(), "");
    node->id = (int64_t)((uintptr_t)new_node(thread, 1) | tag);
    check_named_once(thread, field_at(offsetof(Node, id), "the \"Box\""), "to a \"Node\"");
}

TEST(a_bare_pointer_to_a_pinned_object_is_named_only_if_nothing_keeps_that_alive) {
    ClrThread *thread = start_verified();
    warnings();
    Node *node = new_forgetful_node(thread, "View");
    ClrPushRoot(thread, &node);
    CLR_STORE(thread, node->next, (Node *)new_bytes(thread, 100, 0, true));
    node->other = ClrElements((ClrObject *)node->next);
    collect(thread, 2);
    CHECK_TEXT(warnings(), "");
    node->next = NULL;
    check_named_once(thread, field_at(offsetof(Node, other), "the \"View\""), "to a \"byte[]\"");
}

static Node *value_stack[8];
static uint32_t depth;

static void report_value_stack(void *context, ClrVisitor *visitor) {
    CHECK_OK(ClrVisitSlots(visitor, context, &(ClrSlots){.count = depth}));
}

static void check_correct_port(uint32_t flags) {
    ClrThread *thread = enter_verified_heap(flags, PLAIN_VALUES, false);
    const ClrType *numbers = ClrDefineArrayType("long[]", 8, NULL, 0);
    set_hooks(thread, (ClrHooks){.context = value_stack, .scanRoots = report_value_stack});
    for (int round = 0; round < 200; round++) {
        for (depth = 0; depth < COUNT_OF(value_stack); depth++) value_stack[depth] = new_list(thread, 20);
        value_stack[0] = (Node *)ClrNewUninitializedArray(thread, numbers, round % 2 ? 100 : 5000);
        depth = round % 3;
        collect(thread, 1);
    }
}

TEST(dead_slots_of_a_value_stack_and_uninitialized_arrays_draw_no_warning) {
    warnings();
    check_correct_port(0);
    check_correct_port(CLR_HEAP_EXACT_ROOTS);
    CHECK_TEXT(warnings(), "");
}

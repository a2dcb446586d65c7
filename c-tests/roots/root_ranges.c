/* Conservative ranges, value stacks and the root callback. */
#include "scenes.h"

static void check_conservative_range(const Scene *scene) {
    ClrThread *thread = scene->thread;
    uintptr_t words[] = {0, 12345, thread->heapBase + 4096, UINTPTR_MAX};
    add_root_range(thread,
                   (ClrRootRange){.variables = words, .slots = {.count = 4, .kind = CLR_SLOT_CONSERVATIVE}});
    Node *node = new_node(thread, 1);
    words[0] = (uintptr_t)node + 13;
    ClrHandle *witness = new_handle(thread, node, CLR_HANDLE_WEAK);
    collect_scene(scene);
    CHECK_EQ(words[0], (uintptr_t)node + 13);
    CHECK_EQ(target_of(thread, witness), node);
    CHECK_NODE(node, 1);
    CHECK_OK(ClrRemoveRoots(thread, words));
    collect(thread, 2);
    CHECK_EQ(target_of(thread, witness), NULL);
}

TEST(a_conservative_range_pins_what_it_points_into) {
    under_every_collection(PLAIN_VALUES, check_conservative_range);
}

static void check_value_stack(const Scene *scene) {
    ClrThread *thread = scene->thread;
    for (uint32_t kind = CLR_SLOT_REFERENCE; kind <= CLR_SLOT_CONSERVATIVE; kind++) {
        Node *stack[8], **top = stack;
        memset(stack, POISON, sizeof stack);
        add_root_range(thread,
                       (ClrRootRange){.variables = stack, .slots = {.count = 8, .kind = kind}, .top = &top});
        for (int id = 0; id < 3; id++) {
            Node *node = new_node(thread, id);
            *top++ = node;
        }
        Node *popped = *--top;
        ClrHandle *witness = new_handle(thread, popped, CLR_HANDLE_WEAK);
        collect_scene(scene);
        CHECK_NODE(stack[0], 0);
        CHECK_NODE(stack[1], 1);
        CHECK_EQ(stack[2], popped);
        CHECK_EQ(target_of(thread, witness), NULL);
        CHECK_OK(ClrRemoveRoots(thread, stack));
    }
}

TEST(only_the_slots_below_the_top_are_roots) { under_every_collection(PLAIN_VALUES, check_value_stack); }

static void check_weak_ranges(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Node *key = NULL, *weak[2] = {0}, *entries[4] = {0};
    ClrPushRoot(thread, &key);
    ClrSlots weak_slots = {.count = 2, .kind = CLR_SLOT_WEAK, .tombstone = 8};
    ClrSlots ephemerons = {
        .count = 2, .stride = 2 * WORD_BYTES, .kind = CLR_SLOT_EPHEMERON, .valueOffset = WORD_BYTES};
    add_root_range(thread, (ClrRootRange){.variables = weak, .slots = weak_slots});
    add_root_range(thread, (ClrRootRange){.variables = entries, .slots = ephemerons});
    CHECK_OK(ClrDeferCollections(thread));
    for (int id = 0; id < 4; id++) entries[id] = new_node(thread, id);
    Node *before = key = entries[0];
    weak[0] = entries[1], weak[1] = entries[3];
    CHECK_OK(ClrAllowCollections(thread));
    collect_scene(scene);
    CHECK_FOLLOWED(scene, key, before, 0);
    CHECK_NODE(entries[1], 1);
    CHECK(entries[0] == key && !entries[2] && !entries[3]);
    CHECK(weak[0] == entries[1] && (uintptr_t)weak[1] == 8);
}

TEST(a_range_may_hold_weak_slots_and_ephemerons) { under_every_collection(PLAIN_VALUES, check_weak_ranges); }

static void scan_pair(void *pair, ClrVisitor *visitor) {
    CHECK_OK(ClrVisitSlots(visitor, pair, &(ClrSlots){.count = 1}));
    CHECK_OK(
        ClrVisitSlots(visitor, pair, &(ClrSlots){.offset = WORD_BYTES, .count = 1, .kind = CLR_SLOT_WEAK}));
}

static void check_root_callbacks(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Node *first[2] = {0}, *second[2] = {0};
    set_hooks(thread, (ClrHooks){.context = first, .scanRoots = scan_pair});
    set_hooks(thread, (ClrHooks){.context = second, .scanRoots = scan_pair});
    first[0] = new_node(thread, 1);
    first[1] = second[0] = new_node(thread, 2);
    second[1] = new_node(thread, 3);
    Node *before = first[0];
    collect_scene(scene);
    CHECK_FOLLOWED(scene, first[0], before, 1);
    CHECK_NODE(second[0], 2);
    CHECK_EQ(first[1], second[0]);
    CHECK_EQ(second[1], NULL);
    set_hooks(thread, (ClrHooks){.context = second});
    compact(thread);
    CHECK_NODE(first[0], 1);
    CHECK_EQ(first[1], NULL);
}

TEST(each_root_callback_counts_until_it_is_removed) {
    under_every_collection(PLAIN_VALUES, check_root_callbacks);
}

TEST(a_range_that_cannot_work_is_refused) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *variables[2] = {0};
    ClrRootRange good = {.size = sizeof good, .variables = variables, .slots = {.count = 1}}, range = good;
    range.slots.offset = WORD_BYTES / 2;
    CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, HAS_LONG_WORDS ? "offset 4" : "offset 2");
    range = good, range.top = (char *)variables + 1;
    CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, "top");
    range = good, range.top = &new_node(thread, 1)->next;
    CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, "lies in the heap");
    range = good, range.slots.kind = CLR_SLOT_CONSERVATIVE | CLR_SLOT_WEAK;
    CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, "kind");
    range = good, range.slots.count = 0;
    CHECK_STATUS(ClrAddRootRange(thread, &range), CLR_ARGUMENT, "count of 0");
    CHECK_STATUS(ClrAddRootRange(thread, NULL), CLR_ARGUMENT_NULL, "range");
    CHECK_STATUS(ClrSetHooks(thread, NULL), CLR_ARGUMENT_NULL, "hooks");
    CHECK_STATUS(ClrRemoveRoots(thread, variables), CLR_ARGUMENT, "no registered roots");
    collect(thread, 2);
}

/* The count at `usedOffset`, beyond which elements are no slots. */
#include "vectors.h"

static void push(ClrThread *thread, Stack **stack, int64_t id) {
    CLR_STORE(thread, (*stack)->items[(*stack)->used], new_node(thread, id));
    (*stack)->used++;
}

static void check_unused_elements(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Stack *stack = new_holder(scene, define_stack());
    ClrPushRoot(thread, &stack);
    for (int id = 0; id < 3; id++) push(thread, &stack, id);
    Node *before = stack->items[1], *popped = stack->items[--stack->used];
    ClrHandle *witness = new_handle(thread, popped, CLR_HANDLE_WEAK);
    Node *misaligned = (Node *)((char *)before + 3);
    CLR_STORE(thread, LAST(stack), misaligned);
    collect_scene(scene);
    CHECK_FOLLOWED(scene, stack->items[1], before, 1);
    CHECK_EQ(target_of(thread, witness), NULL);
    CHECK(stack->items[2] == popped && LAST(stack) == misaligned);
    stack = grown(thread, stack, 2 * stack->head.length);
    push(thread, &stack, 2);
    collect(thread, 0);
    compact(thread);
    CHECK_EQ(stack->used, 3);
    for (int id = 0; id < 3; id++) CHECK_NODE(stack->items[id], id);
}

TEST(elements_beyond_the_count_keep_nothing_and_may_hold_anything) {
    warnings();
    in_every_scene(PLAIN_VALUES, check_unused_elements);
    CHECK_TEXT(warnings(), "");
}

TEST(a_count_beyond_the_length_means_all_elements) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Stack *stack = new_stack(thread, 4);
    ClrPushRoot(thread, &stack);
    for (int id = 0; id < 4; id++) push(thread, &stack, id);
    stack->used = UINT32_MAX;
    collect(thread, 0);
    stack = (Stack *)ClrResizeArray(thread, (ClrObject *)stack, 2);
    compact(thread);
    CHECK_NODE(stack->items[1], 1);
}

TEST(the_count_may_be_a_field_and_leaves_the_other_fields_scanned) {
    typedef struct Vector {
        ClrArrayHead head;
        uint32_t flags, used;
        Node *owner;
        Entry entries[];
    } Vector;
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrType *type = define_type(
        (ClrTypeDescriptor){.name = "Vector",
                            .instanceSize = sizeof(Vector),
                            .elementSize = sizeof(Entry),
                            .fields = &(ClrSlots){.offset = offsetof(Vector, owner), .count = 1},
                            .fieldCount = 1,
                            .elementSlots = &(ClrSlots){.offset = offsetof(Entry, value), .count = 1},
                            .elementSlotCount = 1,
                            .usedOffset = offsetof(Vector, used)});
    for (int32_t length = 2; length <= LARGE; length *= 100) {
        Vector *vector = (Vector *)ClrNewArray(thread, type, length);
        ClrPushRoot(thread, &vector);
        CLR_STORE(thread, vector->owner, new_node(thread, 1));
        collect(thread, 0);
        CLR_STORE(thread, vector->entries[0].value, new_node(thread, 2));
        vector->used = 1;
        compact(thread);
        CHECK_NODE(vector->owner, 1);
        CHECK_NODE(vector->entries[0].value, 2);
        ClrPopRoots(thread, 1);
    }
}

TEST(a_collection_costs_only_the_part_that_is_in_use) {
    enum { LENGTH = 500000, BYTES = LENGTH * WORD_BYTES };
    ClrThread *thread = start_exact_heap("");
    Stack *stack = new_stack(thread, LENGTH);
    ClrPushRoot(thread, &stack);
    push(thread, &stack, 0);
    CHECK_LT(work_of_collection(thread, 0), BYTES / 16);
    make_old(thread);
    CHECK_LT(work_of_collection(thread, 2), BYTES / 16);
    ClrObjectBarrier(thread, (ClrObject *)stack);
    collect(thread, 0);
    CHECK_EQ(last_collection(thread).cardsVisited, 1);
    stack->used = LENGTH;
    CHECK_GE(work_of_collection(thread, 2), BYTES);
}

TEST(an_element_that_is_pushed_during_a_cycle_is_marked) {
    ClrThread *thread = ENTER_STEPPED_HEAP();
    Stack *stack = new_stack(thread, LARGE);
    ClrPushRoot(thread, &stack);
    Node *list = new_list(thread, 100);
    ClrHandle *weak = new_handle(thread, list, CLR_HANDLE_WEAK);
    ClrPushRoot(thread, &list);
    make_old(thread);
    list = NULL;
    start_cycle_and_mark(thread);
    stack->used = LARGE;
    CLR_STORE(thread, LAST(stack), target_of(thread, weak));
    finish_cycle(thread);
    CHECK_LIST(target_of(thread, weak), 100);
}

TEST(a_count_must_lie_between_the_length_and_the_elements_and_in_no_slot) {
    enum { LENGTH_AT = WORD_BYTES, SLOT_AT = 2 * WORD_BYTES, FREE_AT = 3 * WORD_BYTES, END = 4 * WORD_BYTES };
    ClrTypeDescriptor stack = {.size = sizeof stack,
                               .name = "Stack",
                               .instanceSize = END,
                               .elementSize = 8,
                               .fields = &(ClrSlots){.offset = SLOT_AT, .count = 1},
                               .fieldCount = 1};
    const size_t bad[] = {LENGTH_AT / 2, LENGTH_AT,   LENGTH_AT + 5, SLOT_AT,
                          FREE_AT - 4,   FREE_AT + 2, END,           ((size_t)1 << 4 * WORD_BYTES) + FREE_AT,
                          SIZE_MAX - 3};
    for (int i = 0; i < COUNT_OF(bad); i++) {
        set_context("offset %zu", stack.usedOffset = bad[i]);
        CHECK_NULL(ClrDefineType(&stack), CLR_ARGUMENT, "usedOffset");
    }
    stack.usedOffset = END - 4;
    CHECK(ClrDefineType(&stack));
    stack.elementSize = 0;
    CHECK_NULL(ClrDefineType(&stack), CLR_ARGUMENT, "usedOffset");
    /* A host that was built before the field was added. */
    stack.size = offsetof(ClrTypeDescriptor, usedOffset);
    CHECK(ClrDefineType(&stack));
}

/* Objects with a fixed head and a variable tail, and resizing them. */
#include "scenes.h"

typedef struct Closure {
    ClrArrayHead head;
    Node *code;
    Int64 arity;
    Node *captured[];
} Closure;

static const ClrType *define_closure(void) {
    return define_type(
        (ClrTypeDescriptor){.name = "Closure",
                            .instanceSize = sizeof(Closure),
                            .elementSize = sizeof(Node *),
                            .fields = &(ClrSlots){.offset = offsetof(Closure, code), .count = 1},
                            .fieldCount = 1,
                            .elementSlots = &(ClrSlots){.count = 1},
                            .elementSlotCount = 1});
}

static void check_resizing(const Scene *scene) {
    ClrThread *thread = scene->thread;
    Closure *closure = new_holder(scene, define_closure());
    ClrPushRoot(thread, &closure);
    CLR_STORE(thread, closure->code, new_node(thread, -1));
    for (int i = 0; i < 16; i++) CLR_STORE(thread, closure->captured[i], new_node(thread, i));
    closure->arity = 3;
#if HAS_HOST_BYTES
    *ClrHostBitsOf((ClrObject *)closure) = 0xFEEDF00D;
#endif
    const int32_t lengths[] = {40000, 17, 17, 5, 100, 0};
    for (int step = 0, kept = 16; step < COUNT_OF(lengths); step++) {
        /* The call alone keeps the old array alive. */
        ClrObject *old = (ClrObject *)closure;
        closure = NULL;
        closure = (Closure *)ClrResizeArray(thread, old, lengths[step]);
        if (step == 2) CHECK_EQ(closure, old);
        if (lengths[step] < kept) kept = lengths[step];
        collect_scene(scene);
        CHECK_EQ(closure->head.length, lengths[step]);
        CHECK_NODE(closure->code, -1);
        CHECK_EQ(closure->arity, 3);
#if HAS_HOST_BYTES
        CHECK_EQ(*ClrHostBitsOf((ClrObject *)closure), 0xFEEDF00D);
#endif
        for (int i = 0; i < kept; i++) CHECK_NODE(closure->captured[i], i);
        CHECK_BYTES(closure->captured + kept, 0, (size_t)(lengths[step] - kept) * sizeof(Node *));
    }
}

TEST(resizing_keeps_the_head_and_the_elements_that_fit) { in_every_scene(PLAIN_VALUES, check_resizing); }

typedef struct Text {
    ClrArrayHead head;
    uint32_t hash;
    char bytes[];
} Text;

static void check_byte_strings(const Scene *scene) {
    const ClrType *type = define_type(
        (ClrTypeDescriptor){.name = "Text", .instanceSize = offsetof(Text, bytes), .elementSize = 1});
    Text *texts[20] = {0};
    CHECK_OK(ClrAddRoots(scene->thread, texts, COUNT_OF(texts)));
    for (int length = 0; length < COUNT_OF(texts); length++) {
        Text *text = (Text *)ClrNewArray(scene->thread, type, length + 1);
        text->hash = ~(uint32_t)length;
        memset(text->bytes, 'x', (size_t)length + 1);
        text = (Text *)ClrResizeArray(scene->thread, (ClrObject *)text, length);
        texts[length] = (Text *)ClrResizeArray(scene->thread, (ClrObject *)text, length + 3);
    }
    collect_scene(scene);
    for (int length = 0; length < COUNT_OF(texts); length++) {
        CHECK_EQ(texts[length]->hash, ~(uint32_t)length);
        CHECK_BYTES(texts[length]->bytes, 'x', (size_t)length);
        CHECK_BYTES(texts[length]->bytes + length, 0, 3);
    }
}

TEST(a_tail_of_bytes_may_start_at_any_offset) { under_every_collection(PLAIN_VALUES, check_byte_strings); }

TEST(what_cannot_be_resized_is_refused) {
    ClrThread *thread = start_conservative_heap("HeapVerify=1");
    const ClrType *finalized = define_type((ClrTypeDescriptor){.name = "Buffer",
                                                               .instanceSize = sizeof(ClrArrayHead),
                                                               .elementSize = 1,
                                                               .flags = CLR_TYPE_FINALIZABLE});
    ClrObject *bytes = new_bytes(thread, 8, 1, false);
    CHECK_NULL(ClrResizeArray(thread, NULL, 1), CLR_ARGUMENT_NULL, "array");
    CHECK_NULL(ClrResizeArray(thread, bytes, -1), CLR_OVERFLOW, "-1");
    CHECK_NULL(ClrResizeArray(thread, (ClrObject *)new_node(thread, 1), 1), CLR_ARGUMENT, "Node");
    CHECK_NULL(ClrResizeArray(thread, new_text(thread, "text"), 1), CLR_ARGUMENT, "String");
    CHECK_NULL(ClrResizeArray(thread, ClrNewArray(thread, finalized, 2), 1), CLR_ARGUMENT, "finalizer");
    collect(thread, 2);
    CHECK_BYTES(ClrElements(bytes), 1, 8);
}

/* A type's name, host word and alignment, and releasing it. */
#include "messages.h"
#include "scenes.h"

TEST(the_name_and_the_host_word_are_read_from_an_instance) {
    ClrThread *thread = start_exact_heap("");
    int class;
    ClrObject *object = ClrNewObject(
        thread, define_type((ClrTypeDescriptor){.name = "Größe", .instanceSize = 16, .hostWord = &class}));
    CHECK_EQ(ClrTypeOf(object)->hostWord, &class);
    CHECK_TEXT(ClrTypeName(ClrTypeOf(object)), "Größe");
}

typedef struct Vector {
    ClrArrayHead head;
    Node *label;
    char payload[];
} Vector;

static const ClrType *define_vector(uint32_t alignment) {
    return define_type(
        (ClrTypeDescriptor){.name = "Vector",
                            .instanceSize = sizeof(Vector),
                            .elementSize = 1,
                            .fields = &(ClrSlots){.offset = offsetof(Vector, label), .count = 1},
                            .fieldCount = 1,
                            .alignment = alignment,
                            .alignedOffset = offsetof(Vector, payload)});
}

static void check_alignment(const Scene *scene) {
    for (uint32_t alignment = 2 * WORD_BYTES; alignment <= 64; alignment *= 2) {
        new_node(scene->thread, 0);
        Vector *vector = new_holder(scene, define_vector(alignment));
        ClrPushRoot(scene->thread, &vector);
        CHECK_EQ((uintptr_t)vector->payload % alignment, 0);
        CLR_STORE(scene->thread, vector->label, new_node(scene->thread, 1));
        collect_scene(scene);
        CHECK_EQ((uintptr_t)vector->payload % alignment, 0);
        CHECK_NODE(vector->label, 1);
        ClrPopRoots(scene->thread, 1);
    }
}

TEST(a_payload_is_aligned_wherever_it_is_born) { in_every_scene(PLAIN_VALUES, check_alignment); }

TEST(alignment_is_kept_through_promotion_holes_and_compaction) {
    enum { COUNT = 4000 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrType *types[] = {define_vector(8), define_vector(16), define_vector(32), define_vector(64)};
    Vector *vectors[COUNT] = {0};
    CHECK_OK(ClrAddRoots(thread, vectors, COUNT));
    uint64_t seed = 1;
    for (int round = 0; round < 24; round++) {
        for (int i = 0; i < COUNT; i++) {
            if (vectors[i] && random_below(&seed, 4)) continue;
            int32_t length = (int32_t)random_below(&seed, i % 100 == 3 ? 20000 : 200);
            vectors[i] = (Vector *)ClrNewArray(thread, types[i % 4], length);
            memset(vectors[i]->payload, i, (size_t)length);
        }
        CHECK_OK(
            ClrCollect(thread, round % 3, round % 6 == 5 ? CLR_COLLECT_COMPACTING : CLR_COLLECT_BLOCKING));
        for (int i = 0; i < COUNT; i++) {
            CHECK_EQ((uintptr_t)vectors[i]->payload % (8u << i % 4), 0);
            CHECK_BYTES(vectors[i]->payload, (uint8_t)i, (size_t)vectors[i]->head.length);
        }
    }
}

TEST(padding_for_alignment_is_not_counted_as_memory_in_use) {
    enum { COUNT = 100 };
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrType *type = define_vector(64);
    ClrObject *vectors[COUNT] = {0};
    CHECK_OK(ClrAddRoots(thread, vectors, COUNT));
    for (int i = 0; i < COUNT; i++)
        vectors[i] = AllocateNewArray(type, i, i % 2 * CLR_ALLOC_PINNED_OBJECT_HEAP);
    for (int generation = 0; generation < 3; generation++) {
        CHECK_EQ(ClrGetTotalMemory(thread, false), GetAllocatedBytesForCurrentThread());
        collect(thread, generation);
    }
}

static void count_freeing(void *count) { ++*(int *)count; }

static const ClrType *define_counted(int *count) {
    return define_type((ClrTypeDescriptor){
        .name = "Class", .instanceSize = 16, .hostWord = count, .typeFreed = count_freeing});
}

TEST(a_released_type_is_freed_once_no_heap_has_an_instance) {
    int freed = 0;
    const ClrType *type = define_counted(&freed);
    ClrThread *other = enter_new_heap(CLR_HEAP_EXACT_ROOTS, NULL);
    new_handle(other, ClrNewObject(other, type), CLR_HANDLE_STRONG);
    ClrThread *thread = enter_verified_heap(CLR_HEAP_EXACT_ROOTS, PLAIN_VALUES, false);
    ClrHandle *instance = new_handle(thread, ClrNewObject(thread, type), CLR_HANDLE_STRONG);
    CHECK_OK(ClrReleaseType(type));
    make_old(thread);
    destroy_heap_of(other);
    CHECK_EQ(freed, 0);
    CHECK_TEXT(ClrTypeName(ClrTypeOf(ClrGetHandleTarget(thread, instance))), "Class");
    CHECK_OK(ClrFreeHandle(thread, instance));
    collect(thread, 2);
    CHECK_EQ(freed, 1);
    churn(thread, MIB);
    compact(thread);
    CHECK_EQ(freed, 1);
}

TEST(a_type_is_freed_with_the_last_heap_or_at_once_if_there_is_none) {
    int freed = 0;
    CHECK_OK(ClrReleaseType(define_counted(&freed)));
    CHECK_EQ(freed, 1);
    ClrThread *thread = enter_new_heap(0, NULL);
    CHECK_OK(ClrReleaseType(ClrTypeOf(ClrNewObject(thread, define_counted(&freed)))));
    destroy_heap_of(thread);
    CHECK_EQ(freed, 2);
}

TEST(released_types_bring_on_the_collections_that_free_them) {
    enum { COUNT = 200000 };
    ClrThread *thread = start_exact_heap("");
    int freed = 0;
    for (int i = 0; i < COUNT; i++)
        CHECK_OK(ClrReleaseType(ClrTypeOf(ClrNewObject(thread, define_counted(&freed)))));
    CHECK_GT(freed, COUNT / 2);
    collect(thread, 2);
    CHECK_EQ(freed, COUNT);
    CHECK_STATUS(ClrAddMemoryPressure(thread, -1), CLR_ARGUMENT_OUT_OF_RANGE, "but 0 bytes");
}

TEST(a_type_cannot_be_released_twice) {
    start_exact_heap("");
    CHECK_OK(ClrReleaseType(node_type));
    CHECK_STATUS(ClrReleaseType(node_type), CLR_ARGUMENT, "has been released");
    CHECK_STATUS(ClrReleaseType(ClrStringType()), CLR_ARGUMENT, "strings");
    CHECK_STATUS(ClrReleaseType(NULL), CLR_ARGUMENT_NULL, "type");
}

TEST(slots_and_alignments_that_cannot_work_are_refused) {
    enum { WORD = WORD_BYTES, SIZE = 4 * WORD, MISALIGNED = 3 * WORD / 2 };
    const struct {
        ClrSlots slots;
        uint32_t alignment, aligned_offset;
        const char *part;
    } rows[] = {
        {{.offset = WORD, .count = 1, .kind = CLR_SLOT_CONSERVATIVE}, .part = "conservative"},
        {{.offset = WORD, .count = 1, .kind = CLR_SLOT_WEAK | CLR_SLOT_EPHEMERON}, .part = "unknown kind"},
        {{.offset = WORD, .count = 1, .kind = CLR_SLOT_EPHEMERON}, .part = "valueOffset"},
        {{.offset = WORD, .count = 1, .kind = CLR_SLOT_EPHEMERON, .valueOffset = SIZE - WORD},
         .part = WITH_NUMBER("offset", SIZE)},
        {{.offset = WORD, .count = 2, .kind = CLR_SLOT_EPHEMERON, .valueOffset = WORD}, .part = "twice"},
        {{.offset = WORD, .count = 2, .stride = MISALIGNED}, .part = "stride"},
        {{.offset = WORD, .count = 1, .tagOffset = SIZE - WORD, .tagMask = 1},
         .part = WITH_NUMBER("tag at offset", SIZE)},
        {{.offset = WORD, .count = 1, .tagOffset = WORD, .tagMask = 1, .tagBits = 2}, .part = "tagBits"},
        {{.offset = WORD, .count = 1}, .alignment = 128, .part = "alignment is 128"},
        {{.offset = WORD, .count = 1}, .alignment = 24, .part = "alignment is 24"},
        {{.offset = WORD, .count = 1},
         .alignment = 16,
         .aligned_offset = MISALIGNED,
         .part = WITH_NUMBER("alignedOffset is", MISALIGNED)},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        ClrTypeDescriptor descriptor = {.size = sizeof descriptor,
                                        .name = "Bad",
                                        .instanceSize = SIZE,
                                        .fields = &rows[i].slots,
                                        .fieldCount = 1,
                                        .alignment = rows[i].alignment,
                                        .alignedOffset = rows[i].aligned_offset};
        CHECK_NULL(ClrDefineType(&descriptor), CLR_ARGUMENT, rows[i].part);
    }
}

/* Defining types: the CLR's layout, what is traced, and what is refused. */
#include "fixtures.h"
#include "messages.h"

#define WORDS(count) ((count)*WORD_BYTES)
#define HAS_ELEMENTS 0x80000000u
#define HAS_REFERENCES 0x01000000u

static ClrTypeDescriptor describe(uint32_t instance_size, const ClrSlots *fields, size_t count) {
    return (ClrTypeDescriptor){.size = sizeof(ClrTypeDescriptor),
                               .name = "Sample",
                               .instanceSize = instance_size,
                               .fields = fields,
                               .fieldCount = count};
}

static const ClrType *define(uint32_t instance_size, const ClrSlots *fields, size_t count) {
    ClrTypeDescriptor descriptor = describe(instance_size, fields, count);
    return ClrDefineType(&descriptor);
}

static const ClrType *define_with_run(uint32_t instance_size, uint32_t offset, uint32_t count) {
    return define(instance_size, &(ClrSlots){.offset = offset, .count = count}, 1);
}

/* The words below a type, nearest first. */
#define CHECK_GCDESC(type, ...)                                                                              \
    do {                                                                                                     \
        const intptr_t expected[] = {__VA_ARGS__}, *words = (const intptr_t *)(const void *)(type);          \
        CHECK(words);                                                                                        \
        for (int i = 0; i < COUNT_OF(expected); i++) CHECK_EQ(words[-1 - i], expected[i]);                   \
    } while (0)

/* Each takes half a word. */
static intptr_t series(intptr_t references, intptr_t skipped_bytes) {
    return skipped_bytes << 4 * WORD_BYTES | references;
}

TEST(a_type_begins_like_a_method_table) {
    define_fixture_types();
    const uint32_t known = HAS_ELEMENTS | HAS_REFERENCES | 0xFFFF;
    CHECK_EQ(bytes_type->flags & known, HAS_ELEMENTS | 1);
    CHECK_EQ(entries_type->flags & known, HAS_ELEMENTS | HAS_REFERENCES | sizeof(Entry));
    CHECK_EQ(ClrStringType()->flags & known, HAS_ELEMENTS | 2);
    CHECK_EQ(node_type->flags & (HAS_ELEMENTS | HAS_REFERENCES), HAS_REFERENCES);
    CHECK_EQ(bytes_type->baseSize, ARRAY_BASE_BYTES);
    CHECK_EQ(ClrStringType()->baseSize, STRING_BASE_BYTES);
    CHECK_EQ(node_type->baseSize, NODE_BYTES);
}

TEST(the_gcdesc_is_the_one_that_dotnet_builds) {
    const ClrSlots apart[] = {{.offset = WORDS(1), .count = 1}, {.offset = WORDS(3), .count = 1}};
    CHECK_GCDESC(define_with_run(WORDS(5), WORDS(1), 2), 1, WORDS(1), -WORDS(4));
    CHECK_GCDESC(define(WORDS(5), apart, 2), 2, WORDS(1), -WORDS(5), WORDS(3), -WORDS(5));
    CHECK_GCDESC(ClrDefineArrayType("object[]", WORDS(1), (const uint32_t[]){0}, 1), 1, WORDS(2), -WORDS(3));
    CHECK_GCDESC(ClrDefineArrayType("one[]", WORDS(3), (const uint32_t[]){0}, 1), -1, WORDS(2),
                 series(1, WORDS(2)));
    CHECK_GCDESC(ClrDefineArrayType("three[]", WORDS(5), (const uint32_t[]){WORDS(1), WORDS(3), WORDS(4)}, 3),
                 -2, WORDS(3), series(1, WORDS(1)), series(2, WORDS(1)));
}

TEST(the_smallest_objects_lie_three_words_apart) {
    ClrThread *thread = start_exact_heap("");
    const ClrType *empty = define(sizeof(ClrObjectHead), NULL, 0);
    char *first = (char *)ClrAllocateObject(thread, empty, false);
    CHECK_EQ((char *)ClrAllocateObject(thread, empty, false) - first, WORDS(3));
    CHECK_EQ((char *)ClrAllocateArray(thread, bytes_type, 0, false) - first, WORDS(6));
    CHECK_EQ((char *)ClrAllocateArray(thread, bytes_type, 0, false) - first, WORDS(9));
    CHECK_BYTES(first - WORD_BYTES, 0, WORD_BYTES);
}

TEST(a_type_keeps_its_own_copy_of_the_descriptor) {
    char name[] = "Caf\xC3\xA9 %s";
    ClrTypeDescriptor descriptor = describe(16, NULL, 0);
    descriptor.name = name;
    descriptor.hostWord = &descriptor;
    const ClrType *type = ClrDefineType(&descriptor);
    memset(name, 'x', sizeof name - 1);
    CHECK_TEXT(ClrTypeName(type), "Caf\xC3\xA9 %s");
    CHECK_EQ(type->hostWord, &descriptor);
}

TEST(the_pad_bytes_of_the_header_move_with_the_object) {
    REQUIRE(HOST_BYTES);
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *node = new_node(thread, 1), *before = node;
    ClrPushRoot(thread, &node);
    memset((char *)node - WORD_BYTES, 0x5A, 4);
    collect(thread, 0);
    CHECK_MOVED(node, before, 1);
    make_old(thread);
    compact(thread);
    CHECK_BYTES((char *)node - WORD_BYTES, 0x5A, 4);
}

/* Puts a young node's address in every word from `first` on. Those in `pattern` marked 'r' must follow the
 * node, and the others must stay as they are. */
static void check_traced(ClrThread *thread, ClrObject *object, int first, const char *pattern) {
    CHECK(object);
    ClrPushRoot(thread, &object);
    for (int age = 0; age < 4; age++) {
        Node *node = new_node(thread, 7), *before = node;
        for (int i = 0; pattern[i]; i++) CLR_STORE(thread, ((Node **)object)[first + i], node);
        collect(thread, age == 3 ? 2 : 1);
        for (int i = 0; pattern[i]; i++) {
            set_context("word %d of %s, age %d", i, pattern, age);
            node = ((Node **)object)[first + i];
            if (pattern[i] == 'r')
                CHECK_MOVED(node, before, 7);
            else
                CHECK_EQ(node, before);
        }
    }
    ClrPopRoots(thread, 1);
}

TEST(only_declared_fields_are_traced_in_whatever_order_they_are_given) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrSlots fields[] = {
        {.offset = WORDS(7), .count = 1}, {.offset = WORDS(2), .count = 2}, {.offset = WORDS(4), .count = 1}};
    check_traced(thread, ClrAllocateObject(thread, define(WORDS(9), fields, 3), false), 1, "-rrr--r-");
}

TEST(only_declared_slots_of_elements_are_traced) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    const ClrType *type =
        ClrDefineArrayType("three[]", WORDS(5), (const uint32_t[]){WORDS(4), WORDS(1), WORDS(3)}, 3);
    check_traced(thread, AllocateNewArray(type, 3, 0), 2, "-r-rr-r-rr-r-rr");
}

TEST(a_type_may_have_both_fields_and_elements) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrTypeDescriptor descriptor = describe(WORDS(4), &(ClrSlots){.offset = WORDS(2), .count = 1}, 1);
    descriptor.elementSize = WORDS(2);
    descriptor.elementSlots = &(ClrSlots){.offset = WORDS(1), .count = 1};
    descriptor.elementSlotCount = 1;
    const ClrType *type = ClrDefineType(&descriptor);
    CHECK(type);
    check_traced(thread, ClrNewArray(thread, type, 3), 2, "r--r-r-r");
    check_traced(thread, ClrNewArray(thread, type, 0), 2, "r-");
}

TEST(a_plain_object_may_be_large) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *object = ClrNewObject(thread, define_with_run(100000, 100000 - WORD_BYTES, 1));
    CHECK_EQ(ClrGetGeneration(thread, object), 2);
    check_traced(thread, object, 100000 / WORD_BYTES - 2, "-r");
}

TEST(an_element_has_1_to_65535_bytes) {
    start_exact_heap("");
    CHECK_NULL(ClrDefineArrayType("void[]", 0, NULL, 0), CLR_ARGUMENT, "elementSize");
    CHECK_NULL(ClrDefineArrayType("wide[]", 65536, NULL, 0), CLR_ARGUMENT, "65536");
    CHECK(AllocateNewArray(ClrDefineArrayType("widest[]", 65535, NULL, 0), 2, 0));
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), ARRAY_BYTES(2, 65535));
}

TEST(a_misplaced_field_is_refused) {
    CHECK_NULL(define_with_run(WORDS(4), 0, 1), CLR_ARGUMENT, "offset 0");
    CHECK_NULL(define_with_run(WORDS(4), WORDS(3) / 2, 1), CLR_ARGUMENT, WITH_NUMBER("offset", WORDS(3) / 2));
    CHECK_NULL(define_with_run(WORDS(4), WORDS(5), 1), CLR_ARGUMENT, WITH_NUMBER("offset", WORDS(5)));
    CHECK_NULL(define_with_run(WORDS(4), WORDS(3), 2), CLR_ARGUMENT, WITH_NUMBER("offset", WORDS(4)));
    /* In 32 bits, the bytes of so many slots would wrap to none. */
    CHECK_NULL(define_with_run(WORDS(4), WORDS(1), UINT32_MAX / WORD_BYTES + 1), CLR_ARGUMENT, "Sample");
    const ClrSlots overlapping[] = {{.offset = WORDS(1), .count = 2}, {.offset = WORDS(2), .count = 1}};
    CHECK_NULL(define(WORDS(4), overlapping, 2), CLR_ARGUMENT, WITH_NUMBER("offset", WORDS(2)));
    CHECK_NULL(define(WORDS(4), &(ClrSlots){.offset = WORDS(1), .count = 1, .kind = 99}, 1), CLR_ARGUMENT,
               "99");
}

TEST(a_misplaced_slot_of_an_element_is_refused) {
    CHECK_NULL(ClrDefineArrayType("bad[]", WORDS(2), (const uint32_t[]){WORDS(1) / 2}, 1), CLR_ARGUMENT,
               WITH_NUMBER("offset", WORDS(1) / 2));
    CHECK_NULL(ClrDefineArrayType("bad[]", WORDS(2), (const uint32_t[]){WORDS(2)}, 1), CLR_ARGUMENT,
               WITH_NUMBER("offset", WORDS(2)));
    CHECK_NULL(ClrDefineArrayType("bad[]", WORDS(2), (const uint32_t[]){WORDS(1), WORDS(1)}, 2), CLR_ARGUMENT,
               WITH_NUMBER("offset", WORDS(1)));
    CHECK_NULL(ClrDefineArrayType("bad[]", WORDS(3) / 2, (const uint32_t[]){0}, 1), CLR_ARGUMENT,
               WITH_NUMBER("elementSize is", WORDS(3) / 2));
    CHECK_NULL(ClrDefineArrayType("bad[]", WORDS(1), NULL, 1), CLR_ARGUMENT_NULL, "refOffsets");
}

TEST(a_malformed_descriptor_is_refused) {
    CHECK_NULL(ClrDefineType(NULL), CLR_ARGUMENT_NULL, "descriptor");
    CHECK_NULL(define(WORDS(1) / 2, NULL, 0), CLR_ARGUMENT, "instanceSize");
    CHECK_NULL(define(WORDS(4), NULL, 1), CLR_ARGUMENT_NULL, "fields");
    CHECK_NULL(ClrDefineArrayType(NULL, 1, NULL, 0), CLR_ARGUMENT_NULL, "name");

    ClrTypeDescriptor unsized = describe(WORDS(2), NULL, 0);
    unsized.size = 0;
    CHECK_NULL(ClrDefineType(&unsized), CLR_ARGUMENT, "size");

    ClrTypeDescriptor without_length = describe(WORDS(1), NULL, 0);
    without_length.elementSize = WORDS(1);
    CHECK_NULL(ClrDefineType(&without_length), CLR_ARGUMENT, "instanceSize");

    ClrTypeDescriptor over_the_length = describe(WORDS(3), &(ClrSlots){.offset = WORDS(1), .count = 1}, 1);
    over_the_length.elementSize = WORDS(1);
    CHECK_NULL(ClrDefineType(&over_the_length), CLR_ARGUMENT, WITH_NUMBER("offset", WORDS(1)));

    ClrTypeDescriptor without_elements = describe(WORDS(2), NULL, 0);
    without_elements.elementSlots = &(ClrSlots){.offset = 0, .count = 1};
    without_elements.elementSlotCount = 1;
    CHECK_NULL(ClrDefineType(&without_elements), CLR_ARGUMENT, "element");
}

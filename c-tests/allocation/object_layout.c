/* The CLR's layout, all of which follows from the size of a pointer. */
#include "routes.h"
#include "scenes.h"

enum { POINTER = sizeof(void *), LENGTH_BYTES = sizeof(int32_t) };

static void check_head(const ClrObject *object, const ClrType *type, int32_t length) {
    const char *bytes = (const char *)object;
    CHECK(object);
    CHECK_EQ((uintptr_t)object % POINTER, 0);
    CHECK_BYTES(bytes - POINTER, 0, POINTER);
    CHECK_EQ(memcmp(bytes, &type, POINTER), 0);
    CHECK_EQ(memcmp(bytes + POINTER, &length, LENGTH_BYTES), 0);
}

/* It has taken `size` bytes since the count was `before`, and the next object follows it at once. */
static void check_size(ClrThread *thread, const ClrObject *object, int64_t before, int64_t size) {
    CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, size);
    CHECK_EQ((char *)new_node(thread, 0) - (const char *)object, size);
}

TEST(the_headers_have_the_layout_of_the_target) {
    CHECK_EQ(CLR_WORD_SIZE, POINTER);
    CHECK_EQ(sizeof(ClrObjectHead), POINTER);
    CHECK_EQ(offsetof(ClrArrayHead, length), POINTER);
    CHECK_EQ(sizeof(ClrArrayHead), 2 * POINTER);
    ClrThread *thread = start_exact_heap("");
    ClrObject *array = new_bytes(thread, 1, 7, false), *string = new_text(thread, "text");
    CHECK_EQ((char *)ClrElements(array) - (char *)array, 2 * POINTER);
    CHECK_EQ((char *)ClrChars(string) - (char *)string, POINTER + LENGTH_BYTES);
}

TEST(an_object_takes_a_header_and_whole_words_and_at_least_three) {
    ClrThread *thread = start_exact_heap("");
    for (uint32_t instance_size = POINTER; instance_size <= 20 * POINTER; instance_size++) {
        const ClrType *type =
            define_type((ClrTypeDescriptor){.name = "Plain", .instanceSize = instance_size});
        int64_t size =
            instance_size < 2 * POINTER ? 3 * POINTER : rounded_to(POINTER, POINTER + instance_size);
        CHECK_EQ(type->baseSize, size);
        for (int way = 0; way < 3; way++) {
            set_context("%u bytes, way %d", instance_size, way);
            open_fast_paths(thread, KIB);
            int64_t before = GetAllocatedBytesForCurrentThread();
            ClrObject *object = way == 0   ? ClrNewObject(thread, type)
                                : way == 1 ? ClrNewSizedObject(thread, type, instance_size)
                                           : ClrAllocateObject(thread, type, false);
            check_head(object, type, 0);
            check_size(thread, object, before, size);
        }
    }
}

TEST(an_array_takes_three_words_and_its_elements_by_every_route) {
    const uint32_t element_sizes[] = {1, 2, 3, 4, 5, 12};
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < COUNT_OF(element_sizes); i++) {
        const ClrType *type = ClrDefineArrayType("plain[]", element_sizes[i], NULL, 0);
        for (Route route = 0; route < BY_RESIZING; route++) {
            for (int32_t length = 0; length <= 20; length++) {
                set_context("%d of %u bytes, route %d", length, element_sizes[i], route);
                open_fast_paths(thread, KIB);
                int64_t before = GetAllocatedBytesForCurrentThread();
                ClrObject *array = array_by(route, thread, type, length);
                check_head(array, type, length);
                check_size(thread, array, before,
                           array_footprint(POINTER, length, element_sizes[i], false).bytes);
            }
        }
    }
}

TEST(a_string_has_its_units_right_after_its_length_by_every_route) {
    ClrThread *thread = start_exact_heap("");
    for (Route route = 0; route < STRING_ROUTES; route++) {
        for (int32_t length = 0; length <= 50; length++) {
            set_context("length %d, route %d", length, route);
            open_fast_paths(thread, KIB);
            int64_t before = GetAllocatedBytesForCurrentThread();
            ClrObject *string = string_by(route, thread, length);
            check_head(string, ClrStringType(), length);
            check_size(thread, string, before, string_footprint(POINTER, length).bytes);
            CHECK_EQ(ClrChars(string)[length], 0);
        }
    }
}

TEST(the_smallest_objects_stay_three_words_apart_when_they_move) {
    enum { COUNT = 30000, SIZE = 3 * POINTER };
    typedef struct Smallest {
        ClrObjectHead head;
        struct Smallest *next;
    } Smallest;
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrSlots next = {.offset = offsetof(Smallest, next), .count = 1};
    const ClrType *type = define_type((ClrTypeDescriptor){
        .name = "Smallest", .instanceSize = sizeof(Smallest), .fields = &next, .fieldCount = 1});
    Smallest *list = NULL;
    ClrPushRoot(thread, &list);
    for (int i = 0; i < COUNT; i++) {
        Smallest *first = CLR_NEW(thread, type, Smallest);
        first->next = list;
        list = first;
    }
    for (int generation = 0; generation <= 2; generation++) {
        collect(thread, generation);
        CHECK_EQ(ClrGetTotalMemory(thread, false), COUNT * SIZE);
        int count = 0, adjacent = 0;
        for (Smallest *it = list; it; it = it->next, count++)
            adjacent += (uintptr_t)it + SIZE == (uintptr_t)it->next;
        CHECK_EQ(count, COUNT);
        CHECK_GT(adjacent, COUNT * 99 / 100);
    }
}

static void check_heap(ClrThread *thread, ClrObject *object, bool is_large) {
    CHECK_EQ(generation_of(thread, object), is_large ? 2 : 0);
    CHECK_TEXT(heap_of_only_object(thread, object), is_large ? "loh" : "soh");
}

TEST(an_array_is_large_by_its_exact_size_and_a_string_by_its_rounded_one) {
    ClrThread *thread = start_exact_heap("");
    int32_t bytes = LOH_THRESHOLD - 3 * POINTER, units = 0;
    while (!string_footprint(POINTER, units).is_large) units++;
    for (int is_large = 0; is_large < 2; is_large++) {
        check_heap(thread, ClrNewArray(thread, bytes_type, bytes - 1 + is_large), is_large);
        check_heap(thread, ClrNewString(thread, units - 1 + is_large), is_large);
    }
}

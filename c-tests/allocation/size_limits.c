/* The limits on lengths, and sizes that would wrap in 32 bits. Under a hard limit, every target refuses
 * those, and its message gives the true size. */
#include <inttypes.h>
#include <stdio.h>

#include "blocks.h"
#include "routes.h"

#define TWO_TO(power) (INT64_C(1) << (power))

static ClrThread *start_limited_heap(void) { return start_exact_heap("GCHeapHardLimit=16M"); }

/* What the message says of an object of `size` bytes, before rounding. */
static const char *refusal_of(int64_t size) {
    static char text[100];
    if (size > MAX_OBJECT_BYTES)
        snprintf(text, sizeof text, "takes %" PRId64 " bytes, but an object has at most", size);
    else
        snprintf(text, sizeof text, "no memory for an object of %" PRId64 " bytes", IN_WHOLE_WORDS(size));
    return text;
}

static void check_array_refused(ClrThread *thread, const ClrType *type, int32_t length, ClrStatus status,
                                const char *part) {
    for (Route route = 0; route < ARRAY_ROUTES; route++) {
        set_context("%d of %u bytes, route %d", length, type->flags & 0xFFFF, route);
        open_fast_paths(thread, KIB);
        int64_t before = GetAllocatedBytesForCurrentThread();
        CHECK_NULL(array_by(route, thread, type, length), status, part);
        CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, route >= BY_RESIZING ? ARRAY_BASE_BYTES : 0);
    }
    CHECK_NULL(AllocateNewArray(type, length, CLR_ALLOC_PINNED_OBJECT_HEAP), status, part);
}

static void check_string_refused(ClrThread *thread, int32_t length, const char *part) {
    for (Route route = 0; route < STRING_ROUTES; route++) {
        set_context("length %d, route %d", length, route);
        open_fast_paths(thread, KIB);
        int64_t before = GetAllocatedBytesForCurrentThread();
        CHECK_NULL(string_by(route, thread, length), CLR_OUT_OF_MEMORY, part);
        CHECK_EQ(GetAllocatedBytesForCurrentThread(), before);
    }
    CHECK_NULL(ClrAllocateString(thread, length, true), CLR_OUT_OF_MEMORY, part);
}

TEST(an_array_has_the_same_limits_on_its_length_on_every_target) {
    enum { LONGEST = 0x7FFFFFC7 };
    ClrThread *thread = start_limited_heap();
    CHECK_EQ(CLR_MAX_ARRAY_LENGTH, LONGEST);
    const ClrType *types[] = {bytes_type, nodes_type, define_doubles()};
    for (int i = 0; i < COUNT_OF(types); i++) {
        int64_t size = ARRAY_BASE_BYTES + (int64_t)LONGEST * (types[i]->flags & 0xFFFF);
        check_array_refused(thread, types[i], LONGEST, CLR_OUT_OF_MEMORY, refusal_of(size));
        check_array_refused(thread, types[i], LONGEST + 1, CLR_OUT_OF_MEMORY, "at most 2147483591 elements");
        check_array_refused(thread, types[i], INT32_MAX, CLR_OUT_OF_MEMORY, "at most 2147483591 elements");
        check_array_refused(thread, types[i], -1, CLR_OVERFLOW, "negative");
        check_array_refused(thread, types[i], INT32_MIN, CLR_OVERFLOW, "negative");
    }
}

TEST(so_has_a_string) {
    enum { LONGEST = 0x3FFFFFDF };
    ClrThread *thread = start_limited_heap();
    CHECK_EQ(CLR_MAX_STRING_LENGTH, LONGEST);
    /* The second is the first to pass the most that a 32-bit object may take. */
    const int32_t allowed[] = {(TWO_TO(31) - 64 * KIB - STRING_BASE_BYTES) / 2,
                               (TWO_TO(31) - 64 * KIB - STRING_BASE_BYTES) / 2 + 1, LONGEST};
    for (int i = 0; i < COUNT_OF(allowed); i++)
        check_string_refused(thread, allowed[i], refusal_of(STRING_BASE_BYTES + 2 * (int64_t)allowed[i]));
    /* The size of each but the first would wrap to next to nothing. */
    const int32_t too_long[] = {LONGEST + 1, INT32_MAX - 8, INT32_MAX - 7, INT32_MAX, INT32_MIN, -7, -1};
    for (int i = 0; i < COUNT_OF(too_long); i++)
        check_string_refused(thread, too_long[i], "0 to 1073741791 units");
}

static void check_lengths_around(ClrThread *thread, const ClrType *type, int64_t size) {
    int64_t each = type->flags & 0xFFFF, nearest = (size - ARRAY_BASE_BYTES) / each;
    for (int64_t length = nearest - 2; length <= nearest + 4 && length <= CLR_MAX_ARRAY_LENGTH; length++)
        check_array_refused(thread, type, (int32_t)length, CLR_OUT_OF_MEMORY,
                            refusal_of(ARRAY_BASE_BYTES + length * each));
}

TEST(an_array_whose_size_nears_or_passes_32_bits_is_out_of_memory_by_every_route) {
    ClrThread *thread = start_limited_heap();
    const ClrType *types[] = {bytes_type,
                              nodes_type,
                              entries_type,
                              define_doubles(),
                              ClrDefineArrayType("char[]", 2, NULL, 0),
                              ClrDefineArrayType("three[]", 3, NULL, 0),
                              ClrDefineArrayType("page[]", 4096, NULL, 0),
                              ClrDefineArrayType("widest[]", 65535, NULL, 0)};
    const int64_t sizes[] = {TWO_TO(31) - 64 * KIB,
                             TWO_TO(31),
                             TWO_TO(32) - 64 * KIB,
                             TWO_TO(32),
                             TWO_TO(32) + 100,
                             3 * TWO_TO(31),
                             TWO_TO(33),
                             TWO_TO(40)};
    for (int i = 0; i < COUNT_OF(types); i++) {
        for (int j = 0; j < COUNT_OF(sizes); j++) check_lengths_around(thread, types[i], sizes[j]);
        /* Here it is the object's end that would wrap. */
        check_lengths_around(thread, types[i],
                             TWO_TO(32) - (int64_t)(thread->allocPointer % TWO_TO(31)) + 64 * MIB);
    }
    CHECK_LIST(new_list(thread, 1000), 1000);
}

TEST(an_array_that_cannot_get_such_a_length_stays_as_it_is) {
    enum { EACH = 4 };
    ClrThread *thread = start_limited_heap();
    const ClrType *type = ClrDefineArrayType("int[]", EACH, NULL, 0);
    /* The newest in its piece, and a run with free regions behind it. */
    for (int32_t length = 10; length <= 100000; length *= 10000) {
        ClrObject *array = ClrNewArray(thread, type, length);
        ClrPushRoot(thread, &array);
        memset(ClrElements(array), 7, (size_t)length * EACH);
        /* In 32 bits, these would seem to need just a little more room than it has, or less. */
        for (int32_t more = -4; more <= 4; more++) {
            int32_t wanted = (int32_t)(TWO_TO(32) / EACH) + length + more;
            const char *refusal = refusal_of(ARRAY_BASE_BYTES + (int64_t)wanted * EACH);
            CHECK_NULL(ClrGrowArray(thread, array, wanted), CLR_OUT_OF_MEMORY, refusal);
            CHECK_NULL(ClrResizeArray(thread, array, wanted), CLR_OUT_OF_MEMORY, refusal);
        }
        CHECK_EQ(ClrLength(array), length);
        CHECK_BYTES(ClrElements(array), 7, (size_t)length * EACH);
        ClrPopRoots(thread, 1);
    }
}

TEST(an_array_grows_a_little_where_half_as_much_again_would_pass_31_bits) {
    enum { EACH = 65535, LENGTH = 22000 };
    ClrThread *thread = start_vast_heap("GCRegionRange=1500M");
    ClrObject *array =
        ClrNewUninitializedArray(thread, ClrDefineArrayType("widest[]", EACH, NULL, 0), LENGTH);
    if (!array) FAIL("%s", ClrLastErrorMessage());
    ClrPushRoot(thread, &array);
    CHECK_EQ(ClrGrowArray(thread, array, LENGTH + 1), array);
    CHECK_GT(ClrLength(array), LENGTH);
    size_t size = (size_t)ClrLength(array) * EACH;
    CHECK_BYTES((char *)ClrElements(array) + size - EACH, 0, EACH);
    CHECK_EQ(live_bytes(thread).large, ARRAY_BYTES(ClrLength(array), EACH));
}

TEST(strings_that_would_join_to_nearly_31_bits_are_refused) {
    ClrThread *thread = start_vast_heap("GCHeapHardLimit=1100M");
    ClrObject *half = ClrNewUninitializedString(thread, CLR_MAX_STRING_LENGTH / 2);
    if (!half) FAIL("%s", ClrLastErrorMessage());
    const char *refusal = refusal_of(STRING_BASE_BYTES + 4 * (int64_t)ClrLength(half));
    CHECK_NULL(ClrConcatStrings(thread, half, half), CLR_OUT_OF_MEMORY, refusal);
}

TEST(a_block_whose_size_nears_31_or_32_bits_is_out_of_memory) {
    const int64_t edges[] = {TWO_TO(31) - 64 * KIB, TWO_TO(31), TWO_TO(32) - 64 * KIB, TWO_TO(32)};
    start("GCHeapHardLimit=16M");
    void *blocks[] = {new_block(MIB, 7), new_block(100, 7)};
    for (int i = 0; i < COUNT_OF(edges); i++) {
        for (int64_t less = 1; less <= 100; less++) {
            size_t size = (size_t)(edges[i] - less);
            set_context("size %zu", size);
            CHECK_NULL(ClrMalloc(size), CLR_OUT_OF_MEMORY, "");
            CHECK_NULL(ClrMallocData(size), CLR_OUT_OF_MEMORY, "");
            CHECK_NULL(ClrCalloc(size, 1), CLR_OUT_OF_MEMORY, "");
            for (int j = 0; j < COUNT_OF(blocks); j++)
                CHECK_NULL(ClrRealloc(blocks[j], size), CLR_OUT_OF_MEMORY, "");
        }
    }
    CHECK_NULL(ClrCalloc(65536, 65536), CLR_OUT_OF_MEMORY, "");
    CHECK_NULL(ClrCalloc(TWO_TO(30) + 1, 4), CLR_OUT_OF_MEMORY, "");
    CHECK_BYTES(blocks[0], 7, MIB);
    CHECK_BYTES(blocks[1], 7, 100);
}

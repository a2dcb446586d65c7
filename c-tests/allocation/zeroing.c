/* Which allocations may hand out old bytes, on a heap whose free memory is soiled. */
#include "fixtures.h"

typedef ClrObject *(*Allocator)(ClrThread *, const ClrType *, int32_t length, bool pinned);

static uint32_t heap_flag(bool pinned) { return pinned ? CLR_ALLOC_PINNED_OBJECT_HEAP : 0; }

static ClrObject *with_no_flag(ClrThread *thread, const ClrType *type, int32_t length, bool pinned) {
    (void)thread;
    return AllocateNewArray(type, length, heap_flag(pinned));
}

static ClrObject *with_flag_16(ClrThread *thread, const ClrType *type, int32_t length, bool pinned) {
    (void)thread;
    return AllocateNewArray(type, length, CLR_ALLOC_ZEROING_OPTIONAL | heap_flag(pinned));
}

static ClrObject *through_the_slot(ClrThread *thread, const ClrType *type, int32_t length, bool pinned) {
    (void)thread;
    ClrFCall helper = *ClrGetFCallSlot("AllocateNewArray");
    return ((ClrObject * (*)(const ClrType *, int32_t, uint32_t))
                helper)(type, length, CLR_ALLOC_ZEROING_OPTIONAL | heap_flag(pinned));
}

static ClrObject *inline_uninitialized(ClrThread *thread, const ClrType *type, int32_t length, bool pinned) {
    CHECK(!pinned);
    return ClrNewUninitializedArray(thread, type, length);
}

/* Allocates and soils arrays, with collections between, and says whether a new one was ever not all zeros. */
static bool shows_old_bytes(ClrThread *thread, Allocator allocate, const ClrType *type, int32_t length,
                            bool pinned) {
    size_t size = (size_t)length * (type->flags & 0xFFFF);
    set_context("%s of %d, pinned %d", ClrTypeName(type), length, pinned);
    /* An address outside the heap is also a legal reference. */
    ClrObject *dirt = ClrEmptyString();
    for (int round = 0; round < 4; round++) {
        for (size_t total = 0; total < 512 * KIB; total += size + ARRAY_BASE_BYTES) {
            ClrObject *array = allocate(thread, type, length, pinned);
            CHECK(array);
            CHECK_EQ(ClrLength(array), length);
            /* The header, and any padding of the length. */
            CHECK_BYTES((char *)array - WORD_BYTES, 0, WORD_BYTES);
            CHECK_BYTES(&((ClrArrayHead *)array)->length + 1, 0, WORD_BYTES - sizeof(int32_t));
            uint8_t *bytes = ClrElements(array);
            for (size_t at = 0; at < size; at++)
                if (bytes[at]) return true;
            for (size_t at = 0; at < size; at += sizeof dirt)
                memcpy(bytes + at, &dirt, size - at < sizeof dirt ? size - at : sizeof dirt);
        }
        collect(thread, pinned ? 2 : 1);
    }
    return false;
}

/* From a few words to the large object heap. */
static const int32_t sizes[] = {48, 240, 2400, 12000, 24000, 96000};

TEST(flag_16_skips_zeroing) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        CHECK(shows_old_bytes(thread, with_flag_16, bytes_type, sizes[i], false));
        CHECK(shows_old_bytes(thread, through_the_slot, bytes_type, sizes[i], false));
        CHECK(shows_old_bytes(thread, inline_uninitialized, bytes_type, sizes[i], false));
    }
}

TEST(flag_16_skips_zeroing_on_the_pinned_heap) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        CHECK(shows_old_bytes(thread, with_flag_16, bytes_type, sizes[i], true));
        CHECK(shows_old_bytes(thread, ClrAllocateUninitializedArray, bytes_type, sizes[i], true));
    }
}

TEST(without_the_flag_arrays_are_zeroed) {
    ClrThread *thread = start_exact_heap("");
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        for (int pinned = 0; pinned <= 1; pinned++) {
            CHECK(!shows_old_bytes(thread, with_no_flag, bytes_type, sizes[i], pinned));
            CHECK(!shows_old_bytes(thread, ClrAllocateArray, bytes_type, sizes[i] + 3, pinned));
        }
    }
}

TEST(references_are_always_zeroed) {
    ClrThread *thread = start_exact_heap("");
    const ClrType *types[] = {nodes_type, entries_type};
    for (int t = 0; t < COUNT_OF(types); t++) {
        for (int i = 0; i < COUNT_OF(sizes); i++) {
            int32_t length = sizes[i] / (int32_t)(types[t]->flags & 0xFFFF);
            CHECK(!shows_old_bytes(thread, with_flag_16, types[t], length, false));
            CHECK(!shows_old_bytes(thread, with_flag_16, types[t], length, true));
            CHECK(!shows_old_bytes(thread, through_the_slot, types[t], length, false));
            CHECK(!shows_old_bytes(thread, inline_uninitialized, types[t], length, false));
            CHECK(!shows_old_bytes(thread, ClrAllocateUninitializedArray, types[t], length, false));
        }
    }
}

TEST(an_uninitialized_array_is_zeroed_below_2048_bytes) {
    ClrThread *thread = start_exact_heap("");
    const int32_t element_sizes[] = {1, 3, 8, 24, 1000};
    for (int i = 0; i < COUNT_OF(element_sizes); i++) {
        const ClrType *type = ClrDefineArrayType("plain[]", (uint32_t)element_sizes[i], NULL, 0);
        int32_t first_unzeroed = 2048 / element_sizes[i];
        CHECK(!shows_old_bytes(thread, ClrAllocateUninitializedArray, type, first_unzeroed - 1, false));
        CHECK(shows_old_bytes(thread, ClrAllocateUninitializedArray, type, first_unzeroed, false));
    }
}

TEST(objects_and_strings_are_zeroed) {
    ClrThread *thread = start_exact_heap("");
    for (int32_t length = 0; length < 60000; length += 1 + length / 8) {
        churn(thread, 128 * KIB);
        ClrObject *string = FastAllocateString(length);
        CHECK_BYTES(ClrChars(string), 0, 2 * (size_t)length + 2);
        memset(ClrChars(string), 0xAB, 2 * (size_t)length);
        Node *node = (Node *)ClrAllocateObject(thread, node_type, length % 2);
        CHECK_BYTES(&node->next, 0, sizeof(Node) - sizeof(ClrObjectHead));
        node->id = -1;
        collect(thread, 2);
    }
}

TEST(an_uninitialized_string_keeps_old_units_but_is_terminated) {
    ClrThread *thread = start_exact_heap("");
    churn(thread, 4 * MIB);
    int with_old_units = 0;
    for (int32_t length = 0; length < 60000; length += 1 + length / 64) {
        ClrObject *string = ClrNewUninitializedString(thread, length);
        CHECK_EQ(ClrLength(string), length);
        CHECK_EQ(ClrChars(string)[length], 0);
        with_old_units += ClrChars(string)[length / 2] != 0;
        memset(ClrChars(string), 0xAB, 2 * (size_t)length);
    }
    CHECK_GT(with_old_units, 100);
}

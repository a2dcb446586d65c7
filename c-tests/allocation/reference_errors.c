/* Replays data/errors.tsv, each row in a process of its own. */
#include <stdio.h>

#include "sizes.h"
#include "table.h"

/* These three check for a negative length in managed code, so the allocator never sees the call. */
static bool is_refused_by_managed_code(const Table *row) {
    return cell_number(row, "length") < 0 &&
           (cell_is(row, "api", "CreateInstance") || cell_is(row, "api", "new_string") ||
            cell_is(row, "api", "string.Create"));
}

/* .NET refuses void[] with an exception of its type system, and clrheap with ArgumentException. */
static bool has_void_elements(const Table *row) { return cell_is(row, "elem_kind", "void"); }

/* The AllocateArray pair refuses these before it looks at the length, as in .NET 5 and 6. */
static bool pins_references(const Table *row) {
    return cell_number(row, "pinned") && cell_number(row, "has_refs");
}

/* The longest array and the longest string are more than a 32-bit object may take. */
static bool is_too_big(const Table *row) {
    return cell_number(row, "length") * cell_number(row, "elem_size") > MAX_OBJECT_BYTES;
}

static ClrObject *allocate(ClrThread *thread, const Table *row, const ClrType *type) {
    int32_t length = (int32_t)cell_number(row, "length");
    bool pinned = cell_number(row, "pinned");
    if (cell_is(row, "api", "FastAllocateString")) return FastAllocateString(length);
    if (cell_is(row, "api", "new_string")) return ClrNewString(thread, length);
    if (cell_is(row, "api", "string.Create")) return ClrNewUninitializedString(thread, length);
    if (cell_is(row, "api", "new")) return ClrNewArray(thread, type, length);
    if (cell_is(row, "api", "CreateInstance")) return AllocateNewArray(type, length, 0);
    if (cell_is(row, "api", "AllocateNewArray"))
        return AllocateNewArray(type, length, CLR_ALLOC_ZEROING_OPTIONAL);
    if (cell_is(row, "api", "AllocateArray")) return ClrAllocateArray(thread, type, length, pinned);
    CHECK_TEXT(cell(row, "api"), "AllocateUninitializedArray");
    return ClrAllocateUninitializedArray(thread, type, length, pinned);
}

static void check_granted(ClrThread *thread, const Table *row, ClrObject *object) {
    if (!object) FAIL("refused: %s", ClrLastErrorMessage());
    int64_t length = cell_number(row, "length"), size = length * cell_number(row, "elem_size");
    CHECK_EQ(ClrLength(object), length);
    uint8_t *first = cell_is(row, "elem_kind", "string") ? (void *)ClrChars(object) : ClrElements(object);
    first[0] = 1;
    first[size - 1] = 2;
    ClrPushRoot(thread, &object);
    collect(thread, 2);
    CHECK_EQ(first[0], 1);
    CHECK_EQ(first[size - 1], 2);
}

static void check_row(const void *argument) {
    const Table *row = argument;
    char settings[64] = "";
    if (cell_number(row, "heap_hard_limit"))
        snprintf(settings, sizeof settings, "GCHeapHardLimit=%s", cell(row, "heap_hard_limit"));
    ClrThread *thread = start_exact_heap(settings);

    if (has_void_elements(row)) {
        CHECK_NULL(ClrDefineArrayType("void[]", 0, NULL, 0), CLR_ARGUMENT, "elementSize");
        return;
    }
    const ClrType *type = ClrDefineArrayType(cell(row, "elem_kind"), (uint32_t)cell_number(row, "elem_size"),
                                             &(uint32_t){0}, (size_t)cell_number(row, "has_refs"));
    CHECK(type);
    if (pins_references(row)) {
        CHECK_NULL(allocate(thread, row, type), CLR_ARGUMENT, "AllocateNewArray");
    } else if (cell_is(row, "result", "ok") && !is_too_big(row)) {
        check_granted(thread, row, allocate(thread, row, type));
    } else {
        CHECK_EQ(allocate(thread, row, type), NULL);
        CHECK_TEXT(ClrStatusName(ClrLastError()),
                   cell_is(row, "result", "ok") ? "OutOfMemoryException" : cell_exception(row));
        CHECK_EQ(GetAllocatedBytesForCurrentThread(), 0);
        CHECK_LIST(new_list(thread, 100), 100);
    }
}

TEST(every_row) {
    require_memory(3 * GIB);
    int as_in_dotnet = 0, void_elements = 0, pinned_references = 0, managed_only = 0;
    for (Table row = open_table("errors.tsv"); next_row(&row);) {
        if (is_refused_by_managed_code(&row)) {
            CHECK_TEXT(cell_exception(&row), "ArgumentOutOfRangeException");
            managed_only++;
            continue;
        }
        CHECK_PASSES(check_row, &row);
        void_elements += has_void_elements(&row);
        pinned_references += pins_references(&row);
        as_in_dotnet += !has_void_elements(&row) && !pins_references(&row);
    }
    CHECK_EQ(as_in_dotnet, 79);
    CHECK_EQ(void_elements, 3);
    CHECK_EQ(pinned_references, 8);
    CHECK_EQ(managed_only, 4);
}

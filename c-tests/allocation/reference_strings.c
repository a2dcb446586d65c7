/* Replays data/strings.tsv and data/substring.tsv. */
#include "sizes.h"
#include "table.h"

/* The two managed constructors become the inline forms. They return the singleton for length 0 themselves. */
static ClrObject *allocate(ClrThread *thread, const Table *row, int32_t length) {
    if (cell_is(row, "api", "FastAllocateString")) return FastAllocateString(length);
    if (length == 0) return ClrStringFromUtf8(thread, "", 0);
    if (cell_is(row, "api", "new_string")) return ClrNewString(thread, length);
    CHECK_TEXT(cell(row, "api"), "string.Create");
    return ClrNewUninitializedString(thread, length);
}

/* What the row's result takes on the target, if it is a new string of `length` units. */
static Footprint footprint_of(const Table *row, int32_t length) {
    bool is_new = cell_is(row, "result", "new");
    Footprint in_dotnet = string_footprint(DOTNET_WORD, length);
    CHECK_EQ(is_new ? in_dotnet.bytes : 0, cell_number(row, "allocated_bytes"));
    if (is_new) CHECK_EQ(generation_at_birth(in_dotnet, false), cell_number(row, "generation"));
    return is_new ? string_footprint(WORD_BYTES, length) : (Footprint){0};
}

static void check_string_row(ClrThread *thread, const Table *row) {
    int32_t length = (int32_t)cell_number(row, "length");
    Footprint footprint = footprint_of(row, length);
    if (footprint.bytes > MAX_OBJECT_BYTES) {
        CHECK_NULL(allocate(thread, row, length), CLR_OUT_OF_MEMORY, "an object has at most");
        return;
    }
    int64_t before = GetAllocatedBytesForCurrentThread();
    ClrObject *string = allocate(thread, row, length);
    CHECK(string);
    CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, footprint.bytes);
    CHECK_TEXT(string == ClrEmptyString() ? "empty_singleton" : "new", cell(row, "result"));
    CHECK_EQ(ClrTypeOf(string), ClrStringType());
    CHECK_EQ(ClrLength(string), length);
    CHECK_EQ(ClrChars(string)[length], cell_number(row, "terminator"));
    if (cell_is(row, "heap", "frozen")) {
        CHECK_EQ(ClrGetGeneration(thread, string), cell_number(row, "generation"));
        return;
    }
    CHECK_EQ(ClrGetGeneration(thread, string), generation_at_birth(footprint, false));
    CHECK_TEXT(heap_for(string_footprint(DOTNET_WORD, length), false), cell(row, "heap"));

    /* Soiled for the rows that follow. Only the start of the longest, which would touch 2 GiB. */
    size_t size = 2 * (size_t)length < 4 * MIB ? 2 * (size_t)length : 4 * MIB;
    if (!cell_is(row, "api", "string.Create")) CHECK_BYTES(ClrChars(string), 0, size);
    memset(ClrChars(string), 0xAB, size);
    CHECK_TEXT(heap_of_only_object(thread, string), heap_for(footprint, false));
    collect(thread, 2);
}

TEST(every_string_row) {
    require_memory(3 * GIB);
    ClrThread *thread = start_exact_heap("");
    int replayed = 0;
    for (Table row = open_table("strings.tsv"); next_row(&row); replayed++) check_string_row(thread, &row);
    CHECK_EQ(replayed, 63);
}

static uint16_t unit_at(int32_t index) { return (uint16_t)(index + 1); }

static ClrObject *new_source(int32_t length) {
    if (length == 0) return ClrEmptyString();
    ClrObject *source = FastAllocateString(length);
    CHECK(source);
    for (int32_t i = 0; i < length; i++) ClrChars(source)[i] = unit_at(i);
    return source;
}

static void check_substring_row(ClrThread *thread, const Table *row) {
    int32_t source_length = (int32_t)cell_number(row, "source_length");
    int32_t start = (int32_t)cell_number(row, "start");
    /* The one-argument overload takes the rest. */
    int32_t length =
        cell_is(row, "length", "-") ? source_length - start : (int32_t)cell_number(row, "length");
    ClrObject *source = new_source(source_length);

    if (cell_is(row, "result", "exception")) {
        const char *parameter = cell(row, "param");
        CHECK_NULL(ClrSubstring(thread, source, start, length), CLR_ARGUMENT_OUT_OF_RANGE, parameter);
        CHECK_TEXT(ClrStatusName(ClrLastError()), cell_exception(row));
        CHECK_EQ(strncmp(ClrLastErrorMessage(), parameter, strlen(parameter)), 0);
        if (!cell_is(row, "length", "-"))
            CHECK_CONTAINS(ClrLastErrorMessage(),
                           cell(row, cell_is(row, "param", "length") ? "length" : "start"));
        return;
    }

    ClrPushRoot(thread, &source);
    int64_t before = GetAllocatedBytesForCurrentThread();
    ClrObject *result = ClrSubstring(thread, source, start, length);
    ClrPopRoots(thread, 1);
    CHECK(result);
    Footprint footprint = footprint_of(row, length);
    CHECK_EQ(GetAllocatedBytesForCurrentThread() - before, footprint.bytes);
    CHECK_TEXT(result == ClrEmptyString() ? "empty_singleton"
               : result == source         ? "same_instance"
                                          : "new",
               cell(row, "result"));
    CHECK_EQ(ClrLength(result), cell_number(row, "result_length"));
    for (int32_t i = 0; i < length; i++) CHECK_EQ(ClrChars(result)[i], unit_at(start + i));
    CHECK_EQ(ClrChars(result)[length], 0);
    if (cell_is(row, "result", "new"))
        CHECK_EQ(ClrGetGeneration(thread, result), generation_at_birth(footprint, false));
}

static void replay_substrings(const char *settings) {
    ClrThread *thread = start_exact_heap(settings);
    int replayed = 0;
    for (Table row = open_table("substring.tsv"); next_row(&row); replayed++)
        check_substring_row(thread, &row);
    CHECK_EQ(replayed, 54);
}

TEST(every_substring_row) { replay_substrings(""); }

TEST(every_substring_row_under_stress) { replay_substrings("GCStress=1 HeapVerify=1"); }

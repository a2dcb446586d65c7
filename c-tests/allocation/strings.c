/* Concatenation, substrings whose source moves, and UTF-8 in and out. */
#include <stdlib.h>

#include "sizes.h"

#define REPLACEMENT "\xEF\xBF\xBD"

/* One character of each length in UTF-8: a, e acute, the euro sign and a face. */
#define MIXED "a\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80"

static ClrObject *from_units(const uint16_t *units, int32_t length) {
    ClrObject *string = FastAllocateString(length);
    memcpy(ClrChars(string), units, 2 * (size_t)length);
    return string;
}

TEST(utf8_becomes_utf16) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *string = new_text(thread, MIXED);
    const uint16_t units[] = {'a', 0xE9, 0x20AC, 0xD83D, 0xDE00, 0};
    CHECK_EQ(ClrLength(string), 5);
    for (int i = 0; i < COUNT_OF(units); i++) CHECK_EQ(ClrChars(string)[i], units[i]);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), STRING_BYTES(5));
    CHECK_STRING(string, MIXED);
}

TEST(every_code_point_makes_the_round_trip) {
    ClrThread *thread = start_exact_heap("");
    enum { BASIC = 0x10000 - 0x800, ASTRAL = 0x100000, LENGTH = BASIC + 2 * ASTRAL };
    ClrObject *all = FastAllocateString(LENGTH);
    ClrPushRoot(thread, &all);
    uint16_t *unit = ClrChars(all);
    for (int point = 0; point < 0x10000; point++)
        if (point < 0xD800 || point > 0xDFFF) *unit++ = (uint16_t)point;
    for (int point = 0; point < ASTRAL; point++) {
        *unit++ = (uint16_t)(0xD800 + (point >> 10));
        *unit++ = (uint16_t)(0xDC00 + (point & 0x3FF));
    }
    size_t count = 0x80 + 2 * (0x800 - 0x80) + 3 * (BASIC - 0x800) + 4 * ASTRAL;
    char *utf8 = malloc(count + 1);
    CHECK_EQ(ClrStringToUtf8(all, utf8, count + 1), count);
    ClrObject *again = ClrStringFromUtf8(thread, utf8, count);
    CHECK_EQ(ClrLength(again), LENGTH);
    CHECK_EQ(memcmp(ClrChars(again), ClrChars(all), 2 * LENGTH + 2), 0);
    free(utf8);
}

TEST(invalid_utf8_becomes_replacement_characters) {
    ClrThread *thread = start_exact_heap("");
    CHECK_STRING(new_text(thread, "x\x80y"), "x" REPLACEMENT "y");
    CHECK_STRING(new_text(thread, "x\xE2\x82"), "x" REPLACEMENT);
    CHECK_STRING(new_text(thread, "\xF0\x9F\x98y"), REPLACEMENT "y");
    CHECK_STRING(new_text(thread, "\xC0\xAF"), REPLACEMENT REPLACEMENT);
    CHECK_STRING(new_text(thread, "\xED\xA0\x80"), REPLACEMENT REPLACEMENT REPLACEMENT);
    CHECK_STRING(new_text(thread, "\xF4\x90\x80\x80"), REPLACEMENT REPLACEMENT REPLACEMENT REPLACEMENT);
}

TEST(lone_surrogates_become_replacement_characters) {
    ClrThread *thread = start_exact_heap("");
    CHECK_STRING(from_units((const uint16_t[]){0xD83D, 'x', 0xDE00}, 3), REPLACEMENT "x" REPLACEMENT);
    CHECK_STRING(ClrSubstring(thread, new_text(thread, MIXED), 3, 1), REPLACEMENT);
}

TEST(only_the_given_bytes_are_read_and_zeros_are_text) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *string = ClrStringFromUtf8(thread, "a\0bcd", 3);
    char buffer[8];
    CHECK_EQ(ClrStringToUtf8(string, buffer, sizeof buffer), 3);
    CHECK_EQ(memcmp(buffer, "a\0b", 4), 0);
}

TEST(a_short_buffer_is_cut_between_characters) {
    ClrObject *string = new_text(start_exact_heap(""), MIXED "z");
    const size_t kept_by_capacity[] = {0, 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10, 11, 11};
    CHECK_EQ(ClrStringToUtf8(string, NULL, 0), 11);
    for (int capacity = 0; capacity < COUNT_OF(kept_by_capacity); capacity++) {
        set_context("capacity %d", capacity);
        char buffer[16];
        memset(buffer, '#', sizeof buffer);
        CHECK_EQ(ClrStringToUtf8(string, buffer, (size_t)capacity), 11);
        CHECK_BYTES(buffer + capacity, '#', sizeof buffer - (size_t)capacity);
        if (capacity == 0) continue;
        CHECK_EQ(strlen(buffer), kept_by_capacity[capacity]);
        CHECK_EQ(memcmp(buffer, MIXED "z", kept_by_capacity[capacity]), 0);
    }
}

TEST(the_empty_string_is_one_object_outside_the_heap) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    ClrObject *empty = ClrEmptyString();
    ClrPushRoot(thread, &empty);
    compact(thread);
    CHECK_EQ(empty, ClrEmptyString());
    CHECK_EQ(ClrTypeOf(empty), ClrStringType());
    CHECK_EQ(ClrGetGeneration(thread, empty), INT32_MAX);
    CHECK_STRING(empty, "");
    CHECK_EQ(ClrSubstring(thread, FastAllocateString(0), 0, 0), empty);
}

TEST(concatenation_with_an_empty_string_allocates_nothing) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *word = new_text(thread, "word");
    int64_t before = GetAllocatedBytesForCurrentThread();
    CHECK_EQ(ClrConcatStrings(thread, word, ClrEmptyString()), word);
    CHECK_EQ(ClrConcatStrings(thread, ClrEmptyString(), word), word);
    CHECK_EQ(ClrConcatStrings(thread, ClrEmptyString(), ClrEmptyString()), ClrEmptyString());
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), before);
}

TEST(concatenation_grows_into_the_large_object_heap) {
    ClrThread *thread = start_exact_heap("");
    ClrObject *string = new_text(thread, "abc");
    for (int i = 0; i < 18; i++) string = ClrConcatStrings(thread, string, string);
    CHECK_EQ(ClrLength(string), 3 << 18);
    for (int32_t i = 0; i < 3 << 18; i++) CHECK_EQ(ClrChars(string)[i], 'a' + i % 3);
    CHECK_EQ(ClrChars(string)[3 << 18], 0);
    CHECK_TEXT(heap_of_only_object(thread, string), "loh");
}

TEST(a_concatenation_past_the_longest_string_is_refused) {
    ClrThread *thread = start_vast_heap("");
    ClrObject *half = ClrNewUninitializedString(thread, CLR_MAX_STRING_LENGTH / 2 + 1);
    CHECK(half);
    CHECK_NULL(ClrConcatStrings(thread, half, half), CLR_OUT_OF_MEMORY, "1073741792");
}

TEST(a_substring_is_right_when_its_allocation_moves_the_source) {
    ClrThread *thread = start_exact_heap("GCStress=1 HeapVerify=1");
    ClrObject *source = new_text(thread, "the quick brown fox"), *before = source;
    ClrPushRoot(thread, &source);
    CHECK_STRING(ClrSubstring(thread, source, 4, 11), "quick brown");
    CHECK_NE(source, before);
    CHECK_STRING(ClrSubstring(thread, new_text(thread, "held by no root"), 8, 2), "no");
}

TEST(a_concatenation_is_right_when_its_allocation_moves_both_parts) {
    ClrThread *thread = start_exact_heap("GCStress=1 HeapVerify=1");
    ClrObject *first = new_text(thread, "left " MIXED);
    ClrPushRoot(thread, &first);
    ClrObject *second = new_text(thread, " right"), *before = second;
    ClrPushRoot(thread, &second);
    CHECK_STRING(ClrConcatStrings(thread, first, second), "left " MIXED " right");
    CHECK_NE(second, before);
    ClrPopRoots(thread, 2);
    CHECK_STRING(ClrConcatStrings(thread, second, first), " rightleft " MIXED);
}

TEST(what_is_no_string_is_refused) {
    ClrThread *thread = start_conservative_heap("");
    ClrObject *bytes = new_bytes(thread, 8, 'x', false), *word = new_text(thread, "word");
    char buffer[8];
    CHECK_NULL(ClrSubstring(thread, bytes, 0, 1), CLR_ARGUMENT, "byte[]");
    CHECK_NULL(ClrConcatStrings(thread, bytes, word), CLR_ARGUMENT, "first");
    CHECK_NULL(ClrConcatStrings(thread, word, bytes), CLR_ARGUMENT, "second");
    CHECK_FAILS(ClrStringToUtf8(bytes, buffer, sizeof buffer), -1, CLR_ARGUMENT, "byte[]");
    CHECK_NULL(ClrSubstring(thread, NULL, 0, 0), CLR_ARGUMENT_NULL, "string");
    CHECK_NULL(ClrStringFromUtf8(thread, NULL, 1), CLR_ARGUMENT_NULL, "bytes");
    CHECK_FAILS(ClrStringToUtf8(NULL, buffer, sizeof buffer), -1, CLR_ARGUMENT_NULL, "string");
    CHECK_FAILS(ClrStringToUtf8(word, NULL, 8), -1, CLR_ARGUMENT_NULL, "buffer");
}

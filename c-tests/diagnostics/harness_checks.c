/* The harness itself: a check that could not fail would hide every other fault. */
#include <stdio.h>
#include <stdlib.h>

#include "processes.h"
#include "scenes.h"

static void abort_saying(const void *text) {
    fputs(text, stderr);
    abort();
}

static void return_saying(const void *text) { fputs(text, stderr); }

static void check_ending(Ending expected, ProcessBody body) {
    Outcome outcome = run_child((Child){.body = body, .error_output = fileno(stderr)});
    if (outcome.ending == expected) return;
    fprintf(stderr, "wrong outcome: %s\n", outcome.text);
    abort();
}

#define TEST_ENDING(name, ending, statement)                                                                 \
    static void run_##name(const void *unused) {                                                             \
        (void)unused;                                                                                        \
        freopen(NULL_DEVICE, "w", stdout) ? (void)0 : abort();                                               \
        statement;                                                                                           \
    }                                                                                                        \
    TEST(name) { check_ending(ending, run_##name); }

TEST_ENDING(a_false_check_fails, FAILED, CHECK(1 > 2))
TEST_ENDING(high_bits_count, FAILED, CHECK_EQ(1, 1 + 4 * GIB))
TEST_ENDING(a_pointer_has_no_sign, PASSED, CHECK_EQ((void *)(uintptr_t)(3 * GIB), 3 * GIB))
TEST_ENDING(a_number_keeps_its_sign, PASSED, CHECK_LT((intptr_t)-1, 0))
TEST_ENDING(less_is_not_equal, FAILED, CHECK_LT(2, 2))
TEST_ENDING(other_text_fails, FAILED, CHECK_TEXT("one", "only"))
TEST_ENDING(null_is_no_empty_text, FAILED, CHECK_TEXT(NULL, ""))
TEST_ENDING(a_missing_part_fails, FAILED, CHECK_CONTAINS("one", "two"))
TEST_ENDING(the_last_byte_counts, FAILED, CHECK_BYTES("aaab", 'a', 4))
TEST_ENDING(the_byte_after_it_does_not, PASSED, CHECK_BYTES("aaab", 'a', 3))

TEST_ENDING(an_expected_abort_passes, PASSED, CHECK_ABORTS(abort_saying, "one two", "one", "two"))
TEST_ENDING(it_needs_every_text, FAILED, CHECK_ABORTS(abort_saying, "one two", "one", "three"))
TEST_ENDING(it_needs_the_abort, FAILED, CHECK_ABORTS(return_saying, "one", "one"))
TEST_ENDING(an_abort_is_no_pass, FAILED, CHECK_PASSES(abort_saying, ""))

TEST_ENDING(an_earlier_error_does_not_pass_for_a_new_one, FAILED, ClrDefineArrayType("void[]", 0, NULL, 0);
            CHECK_NULL(NULL, CLR_ARGUMENT, ""))

TEST_ENDING(a_skip_is_no_pass, SKIPPED, require_memory(INT64_MAX))

static void crash(void *page, ClrVisitor *visitor) { (void)visitor, *(volatile char *)page = 1; }

static void crash_on_a_stack_of_the_librarys(void) {
    ClrThread *thread = start_exact_heap("");
    set_hooks(thread, (ClrHooks){.context = reserve_pages(page_bytes()), .scanRoots = crash});
    collect(thread, 0);
}

TEST_ENDING(a_crash_is_no_pass, FAILED, crash_on_a_stack_of_the_librarys())

static int total;

static void add_to_total(const void *number) { total += *(const int *)number; }

TEST(results_come_back_and_reach_later_children) {
    for (int i = 1; total < 6; i++) CHECK_RETURNS(add_to_total, &i, total);
    CHECK_PASSES(add_to_total, &(int){1});
    CHECK_EQ(total, 1 + 2 + 3);
}

TEST(resident_memory_counts_touched_pages) {
    int64_t before = resident_bytes();
    char *pages = map_pages(32 * MIB);
    CHECK_LT(resident_bytes() - before, 4 * MIB);
    memset(pages, 1, 32 * MIB);
    CHECK_GT(resident_bytes() - before, 28 * MIB);
    unmap_pages(pages, 32 * MIB);
    CHECK_LT(resident_bytes() - before, 4 * MIB);
    CHECK_GT(peak_resident_bytes() - before, 28 * MIB);
}

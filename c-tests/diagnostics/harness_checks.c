/* The harness itself: a check that could not fail would hide every other fault. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixtures.h"

static void abort_saying(const void *text) {
    fputs(text, stderr);
    abort();
}

static void return_saying(const void *text) { fputs(text, stderr); }

#define CHECK_ENDS_WITH(exit_status, statement)                                                              \
    do {                                                                                                     \
        pid_t child = fork();                                                                                \
        if (child == 0) {                                                                                    \
            close(STDOUT_FILENO);                                                                            \
            statement;                                                                                       \
            _exit(0);                                                                                        \
        }                                                                                                    \
        int status;                                                                                          \
        if (waitpid(child, &status, 0) != child || status != (exit_status) << 8) {                           \
            fputs("wrong outcome of " #statement "\n", stderr);                                              \
            abort();                                                                                         \
        }                                                                                                    \
    } while (0)

TEST(a_false_check_fails) {
    CHECK_ENDS_WITH(1, CHECK(1 > 2));
    CHECK_ENDS_WITH(1, CHECK_EQ(1, 1 + 4 * GIB));
    CHECK_ENDS_WITH(1, CHECK_LT(2, 2));
    CHECK_ENDS_WITH(1, CHECK_TEXT("one", "only"));
    CHECK_ENDS_WITH(1, CHECK_TEXT(NULL, ""));
    CHECK_ENDS_WITH(1, CHECK_CONTAINS("one", "two"));
    CHECK_ENDS_WITH(1, CHECK_BYTES("aaab", 'a', 4));
    CHECK_ENDS_WITH(0, CHECK_BYTES("aaab", 'a', 3));
}

TEST(an_expected_abort_needs_the_signal_and_every_text) {
    CHECK_ENDS_WITH(0, CHECK_ABORTS(abort_saying, "one two", "one", "two"));
    CHECK_ENDS_WITH(1, CHECK_ABORTS(abort_saying, "one two", "one", "three"));
    CHECK_ENDS_WITH(1, CHECK_ABORTS(return_saying, "one", "one"));
    CHECK_ENDS_WITH(1, CHECK_PASSES(abort_saying, ""));
}

TEST(an_earlier_error_does_not_pass_for_a_new_one) {
    ClrDefineArrayType("void[]", 0, NULL, 0);
    CHECK_ENDS_WITH(1, CHECK_NULL(NULL, CLR_ARGUMENT, ""));
}

TEST(a_skip_is_no_pass) { CHECK_ENDS_WITH(77, require_memory(INT64_MAX)); }

TEST(resident_memory_counts_touched_pages) {
    int64_t before = resident_bytes();
    char *pages = mmap(NULL, 32 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    CHECK_LT(resident_bytes() - before, 4 * MIB);
    memset(pages, 1, 32 * MIB);
    CHECK_GT(resident_bytes() - before, 28 * MIB);
    munmap(pages, 32 * MIB);
    CHECK_LT(resident_bytes() - before, 4 * MIB);
    CHECK_GT(peak_resident_bytes() - before, 28 * MIB);
}

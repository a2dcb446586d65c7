/* Named cases, each run in a process of its own, and the checks that they make. A failed check ends its case,
 * from any thread. */
#ifndef HARNESS_H
#define HARNESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define KIB INT64_C(1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define NOINLINE __attribute__((noinline))
/* For a function that wipes the stack: AddressSanitizer would leave gaps around its buffer. */
#define UNSANITIZED __attribute__((no_sanitize_address))

#define TEST(name)                                                                                           \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void register_##name(void) { harness_register(#name, name); }        \
    static void name(void)

/* Ends the case. Both take the arguments of printf. */
#define FAIL(...) harness_fail(__FILE__, __LINE__, __VA_ARGS__)
#define SKIP(...) harness_skip(__VA_ARGS__)

#define CHECK(condition) ((condition) ? (void)0 : FAIL("%s is false", #condition))

/* These compare integers or pointers, and print both sides. */
#define CHECK_EQ(left, right) HARNESS_COMPARE(left, ==, right, #left " == " #right)
#define CHECK_NE(left, right) HARNESS_COMPARE(left, !=, right, #left " != " #right)
#define CHECK_LT(left, right) HARNESS_COMPARE(left, <, right, #left " < " #right)
#define CHECK_LE(left, right) HARNESS_COMPARE(left, <=, right, #left " <= " #right)
#define CHECK_GT(left, right) HARNESS_COMPARE(left, >, right, #left " > " #right)
#define CHECK_GE(left, right) HARNESS_COMPARE(left, >=, right, #left " >= " #right)

/* NULL equals only NULL, and contains nothing. */
#define CHECK_TEXT(actual, expected) harness_check_text(__FILE__, __LINE__, actual, expected)
#define CHECK_CONTAINS(text, part) harness_check_contains(__FILE__, __LINE__, text, part)

/* Each of `count` bytes is `value`. */
#define CHECK_BYTES(bytes, value, count) harness_check_bytes(__FILE__, __LINE__, bytes, value, count)

/* These run `body(argument)` in a new process, which has a heap of its own if the caller has started none.
 * CHECK_ABORTS wants SIGABRT, and each of the given texts on stderr. */
#define CHECK_PASSES(body, argument) harness_check_passes(__FILE__, __LINE__, body, argument)
#define CHECK_ABORTS(body, argument, ...)                                                                    \
    do {                                                                                                     \
        const char *const harness_texts[] = {__VA_ARGS__, NULL};                                             \
        harness_check_aborts(__FILE__, __LINE__, body, argument, harness_texts);                             \
    } while (0)

/* Says what this thread is working on, such as a row or a seed. A later failure prints it. */
void set_context(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What a program may run under. TEST_TOOL names the last two. */
enum { SANITIZERS = 1, VALGRIND = 2, EMULATOR = 4, ANY_TOOL = 7 };

/* Skips the case, saying `why`, if it runs under one of `tools`. */
void skip_under(int tools, const char *why);

/* What the kernel counts as resident: now, at most so far, and in huge pages. These skip the case under any
 * tool. */
int64_t resident_bytes(void);
int64_t peak_resident_bytes(void);
int64_t huge_page_bytes(void);

/* What the process has written and shares with no other. It skips the case likewise. */
int64_t private_bytes(void);

/* Skips the case on a machine with less memory available. */
void require_memory(int64_t bytes);

/* A repeatable number below `bound`. Any value seeds `state`. */
uint32_t random_below(uint64_t *state, uint32_t bound);

/* ---- What the macros expand to ---- */

#define HARNESS_COMPARE(left, operator, right, text)                                                         \
    do {                                                                                                     \
        int64_t harness_left = (int64_t)(left);                                                              \
        int64_t harness_right = (int64_t)(right);                                                            \
        if (!(harness_left operator harness_right))                                                          \
            harness_fail_comparison(__FILE__, __LINE__, text, harness_left, harness_right);                  \
    } while (0)

typedef void (*ProcessBody)(const void *argument);

void harness_register(const char *name, void (*run)(void));
void harness_fail(const char *file, int line, const char *format, ...)
    __attribute__((noreturn, format(printf, 3, 4)));
void harness_fail_comparison(const char *file, int line, const char *text, int64_t left, int64_t right)
    __attribute__((noreturn));
void harness_skip(const char *format, ...) __attribute__((noreturn, format(printf, 1, 2)));
void harness_check_text(const char *file, int line, const char *actual, const char *expected);
void harness_check_contains(const char *file, int line, const char *text, const char *part);
void harness_check_bytes(const char *file, int line, const void *bytes, uint8_t value, size_t count);
void harness_check_passes(const char *file, int line, ProcessBody body, const void *argument);
void harness_check_aborts(const char *file, int line, ProcessBody body, const void *argument,
                          const char *const *texts);

#ifdef __cplusplus
}
#endif

#endif

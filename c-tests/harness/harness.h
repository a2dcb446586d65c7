/* Named cases, each run in a process of its own, and the checks that they make. A failed check ends its case,
 * from any thread. */
#ifndef HARNESS_H
#define HARNESS_H

#include "system.h"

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

#ifdef __MINGW_PRINTF_FORMAT
#define LIKE_PRINTF(place) __attribute__((format(__MINGW_PRINTF_FORMAT, place, place + 1)))
#else
#define LIKE_PRINTF(place) __attribute__((format(printf, place, place + 1)))
#endif

/* For a field of an object or of an element, which is aligned only to a word. */
typedef int64_t Int64 __attribute__((aligned(sizeof(void *))));

#define TEST(name)                                                                                           \
    static void name(void);                                                                                  \
    __attribute__((constructor)) static void register_##name(void) { harness_register(#name, name); }        \
    static void name(void)

/* Ends the case. Both take the arguments of printf. */
#define FAIL(...) harness_fail(__FILE__, __LINE__, __VA_ARGS__)
#define SKIP(...) harness_skip(__VA_ARGS__)

/* Skips the case on a platform that lacks a feature of platform.h: REQUIRE(FORK). */
#define REQUIRE(feature) (HAS_##feature ? (void)0 : SKIP_FOR_LACK_OF(feature))
#define SKIP_FOR_LACK_OF(feature) SKIP("the platform has no %s", NAME_OF_##feature)

/* In the #else of an #if HAS_ around cases that do not compile without the feature: one skip for them all. */
#define LEFT_OUT(name, feature)                                                                              \
    TEST(name) { SKIP_FOR_LACK_OF(feature); }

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
 * Without fork, that process runs the case again up to the call, so the case must get there the same way.
 * CHECK_RETURNS also gives `variable` the value that it had in the end there. CHECK_ABORTS wants an abort,
 * and each of the given texts on stderr. */
#define CHECK_PASSES(body, argument) harness_check_passes(__FILE__, __LINE__, body, argument, NULL, 0)
#define CHECK_RETURNS(body, argument, variable)                                                              \
    harness_check_passes(__FILE__, __LINE__, body, argument, &(variable), sizeof(variable))
#define CHECK_ABORTS(body, argument, ...)                                                                    \
    do {                                                                                                     \
        const char *const harness_texts[] = {__VA_ARGS__, NULL};                                             \
        harness_check_aborts(__FILE__, __LINE__, body, argument, harness_texts);                             \
    } while (0)

/* Says what this thread is working on, such as a row or a seed. A later failure prints it. */
void set_context(const char *format, ...) LIKE_PRINTF(1);

/* What a program may run under. TEST_TOOL names all but the first. Wine runs the code as it is, so ANY_TOOL
 * leaves it out. */
enum { SANITIZERS = 1, VALGRIND = 2, EMULATOR = 4, ANY_TOOL = 7, WINE = 8 };

bool is_under(int tools);

/* Skips the case, saying `why`, if it runs under one of `tools`. */
void skip_under(int tools, const char *why);

/* Skips the case on a machine with less memory available. */
void require_memory(int64_t bytes);

/* A memset to zero that the compiler cannot drop. */
void erase_bytes(void *start, size_t size);

/* Sends what is written to a descriptor, such as 2, to a file. The second call puts the descriptor back, and
 * gives the text, which lasts for good. */
void begin_capture(int stream);
const char *end_capture(void);

/* A repeatable number below `bound`. Any value seeds `state`. */
uint32_t random_below(uint64_t *state, uint32_t bound);

/* ---- What the macros expand to ---- */

/* A plain cast would extend the sign of a 32-bit pointer. */
#ifdef __cplusplus
extern "C++" {
template <class Value> int64_t harness_number(Value value) { return (int64_t)value; }
template <class Target> int64_t harness_number(Target *pointer) { return (int64_t)(uintptr_t)pointer; }
}
#define HARNESS_NUMBER(value) harness_number(value)
#else
#define HARNESS_IS_POINTER(value) (__builtin_classify_type(value) == __builtin_classify_type((void *)0))
#define HARNESS_NUMBER(value)                                                                                \
    ((int64_t) __builtin_choose_expr(HARNESS_IS_POINTER(value), (uintptr_t)(value), (value)))
#endif

#define HARNESS_COMPARE(left, operator, right, text)                                                         \
    do {                                                                                                     \
        int64_t harness_left = HARNESS_NUMBER(left);                                                         \
        int64_t harness_right = HARNESS_NUMBER(right);                                                       \
        if (!(harness_left operator harness_right))                                                          \
            harness_fail_comparison(__FILE__, __LINE__, text, harness_left, harness_right);                  \
    } while (0)

typedef void (*ProcessBody)(const void *argument);

void harness_register(const char *name, void (*run)(void));
void harness_fail(const char *file, int line, const char *format, ...) __attribute__((noreturn))
LIKE_PRINTF(3);
void harness_fail_comparison(const char *file, int line, const char *text, int64_t left, int64_t right)
    __attribute__((noreturn));
void harness_skip(const char *format, ...) __attribute__((noreturn)) LIKE_PRINTF(1);
void harness_check_text(const char *file, int line, const char *actual, const char *expected);
void harness_check_contains(const char *file, int line, const char *text, const char *part);
void harness_check_bytes(const char *file, int line, const void *bytes, uint8_t value, size_t count);
void harness_check_passes(const char *file, int line, ProcessBody body, const void *argument, void *result,
                          size_t result_size);
void harness_check_aborts(const char *file, int line, ProcessBody body, const void *argument,
                          const char *const *texts);

#ifdef __cplusplus
}
#endif

#endif

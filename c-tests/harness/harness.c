/* The main program of every topic. It reports on stdout, and leaves stderr to the library. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "processes.h"

enum { MAX_CASES = 256 };

typedef struct Case {
    const char *name;
    void (*run)(void);
} Case;

static Case cases[MAX_CASES];
static int case_count;
static _Thread_local char context[256];

void harness_register(const char *name, void (*run)(void)) {
    CHECK_LT(case_count, MAX_CASES);
    cases[case_count++] = (Case){name, run};
}

/* ---- Checks ---- */

void set_context(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

/* Runs no exit handlers, since other threads may be in any state. */
static _Noreturn void end_case(int status) {
    printf(*context ? " [%s]\n" : "%s\n", context);
    fflush(stdout);
    _exit(status);
}

void harness_fail(const char *file, int line, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("%s:%d: ", file, line);
    vprintf(format, arguments);
    va_end(arguments);
    end_case(EXIT_FAILURE);
}

void harness_skip(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    printf("skipped: ");
    vprintf(format, arguments);
    va_end(arguments);
    end_case(EXIT_SKIPPED);
}

void harness_fail_comparison(const char *file, int line, const char *text, int64_t left, int64_t right) {
    harness_fail(file, line, "%s is false: %" PRId64 " (%#" PRIx64 ") against %" PRId64 " (%#" PRIx64 ")",
                 text, left, (uint64_t)left, right, (uint64_t)right);
}

static const char *shown(const char *text) { return text ? text : "(NULL)"; }

void harness_check_text(const char *file, int line, const char *actual, const char *expected) {
    if (actual && expected ? strcmp(actual, expected) != 0 : actual != expected)
        harness_fail(file, line, "got \"%s\", expected \"%s\"", shown(actual), shown(expected));
}

void harness_check_contains(const char *file, int line, const char *text, const char *part) {
    if (!text || !strstr(text, part)) harness_fail(file, line, "\"%s\" lacks \"%s\"", shown(text), part);
}

void harness_check_bytes(const char *file, int line, const void *bytes, uint8_t value, size_t count) {
    const uint8_t *start = bytes;
    if (count == 0 || (start[0] == value && memcmp(start, start + 1, count - 1) == 0)) return;
    size_t at = 0;
    while (start[at] == value) at++;
    harness_fail(file, line, "byte %zu of %zu is %#x, expected %#x", at, count, start[at], value);
}

/* ---- Captured output ---- */

/* Closes the file too. */
static char *take_text(int file) {
    long size = (long)lseek(file, 0, SEEK_END);
    char *text = calloc((size_t)size + 1, 1);
    CHECK(text && lseek(file, 0, SEEK_SET) == 0);
    CHECK_EQ(read(file, text, (size_t)size), size);
    close(file);
    return text;
}

static int captured_stream, captured_file, saved_stream;

void begin_capture(int stream) {
    fflush(NULL);
    captured_stream = stream, captured_file = open_temporary_file(), saved_stream = dup(stream);
    CHECK_GE(dup2(captured_file, stream), 0);
}

const char *end_capture(void) {
    fflush(NULL);
    CHECK(dup2(saved_stream, captured_stream) >= 0 && close(saved_stream) == 0);
    return take_text(captured_file);
}

/* ---- Processes ---- */

Outcome outcome_of_exit(int status) {
    if (status == EXIT_SUCCESS) return (Outcome){PASSED, "passed"};
    return status == EXIT_SKIPPED ? (Outcome){SKIPPED, "skipped"} : (Outcome){FAILED, "failed"};
}

void harness_check_passes(const char *file, int line, ProcessBody body, const void *argument, void *result,
                          size_t result_size) {
    Outcome outcome = run_child((Child){body, argument, STDERR_FILENO, result, result_size});
    if (outcome.ending == SKIPPED) SKIP("a part of the case could not run");
    if (outcome.ending != PASSED && outcome.ending != REPLAYED)
        harness_fail(file, line, "the child process: %s", outcome.text);
}

void harness_check_aborts(const char *file, int line, ProcessBody body, const void *argument,
                          const char *const *texts) {
    int captured = open_temporary_file();
    Outcome outcome = run_child((Child){.body = body, .argument = argument, .error_output = captured});
    char *report = take_text(captured);
    if (outcome.ending != REPLAYED) {
        if (outcome.ending != ABORTED)
            harness_fail(file, line, "no abort: %s, with \"%s\" on stderr", outcome.text, report);
        for (; *texts; texts++) harness_check_contains(file, line, report, *texts);
    }
    free(report);
}

/* ---- Tools ---- */

static int present_tool(void) {
#ifdef SANITIZED_BUILD
    return SANITIZERS;
#else
    const char *name = getenv("TEST_TOOL");
    if (!name) return 0;
    if (strcmp(name, "valgrind") == 0) return VALGRIND;
    if (strcmp(name, "emulator") == 0) return EMULATOR;
    if (strcmp(name, "wine") == 0) return WINE;
    FAIL("TEST_TOOL is \"%s\", but must be valgrind, emulator or wine", name);
#endif
}

bool is_under(int tools) { return present_tool() & tools; }

void skip_under(int tools, const char *why) {
    if (is_under(tools)) SKIP("%s", why);
}

/* ---- Memory and chance ---- */

void require_memory(int64_t bytes) {
    if (available_bytes() < bytes) SKIP("needs %" PRId64 " MiB of available memory", bytes / MIB);
}

void erase_bytes(void *start, size_t size) {
    memset(start, 0, size);
    __asm__ volatile("" ::"r"(start) : "memory");
}

/* The high half of a 64-bit linear congruential generator, with Knuth's constants. */
uint32_t random_below(uint64_t *state, uint32_t bound) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*state >> 32) * bound >> 32);
}

/* ---- The program ---- */

static void *run_body(void *chosen) {
    ((const Case *)chosen)->run();
    exit(EXIT_SUCCESS);
}

static void run_case(const void *chosen) {
    remove_variables("CLRHEAP_");
    start_case(run_body, (void *)chosen);
}

static const Case *case_named(const char *name) {
    for (int i = 0; i < case_count; i++)
        if (strcmp(cases[i].name, name) == 0) return &cases[i];
    FAIL("no case is named %s. Usage: [--list | --here CASE | CASE...]", name);
}

int main(int argc, char **argv) {
    start_program();
    CHECK_GT(case_count, 0);
    /* An emulator that ignored the request would prove nothing. */
    const char *page_size = getenv("TEST_PAGE_SIZE");
    if (page_size && argc > 1 && strcmp(argv[1], "--list") != 0) CHECK_EQ(page_bytes(), atol(page_size));
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < case_count; i++) puts(cases[i].name);
        return EXIT_SUCCESS;
    }
    /* Without fork a second process is slow to start, and one case needs none. */
    if (argc == 3 ? strcmp(argv[1], "--here") == 0 : argc == 2 && !HAS_FORK)
        run_case(case_named(argv[argc - 1]));
    int count = argc > 1 ? argc - 1 : case_count, passed = 0, skipped = 0;
    for (int i = 0; i < count; i++) {
        const Case *chosen = argc > 1 ? case_named(argv[i + 1]) : &cases[i];
        Outcome outcome =
            run_child((Child){.body = run_case, .argument = chosen, .error_output = STDERR_FILENO});
        if (outcome.ending != REPLAYED) printf("%s: %s\n", chosen->name, outcome.text);
        passed += outcome.ending == PASSED;
        skipped += outcome.ending == SKIPPED;
    }
    if (passed + skipped < count) return EXIT_FAILURE;
    return passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}

/* The main program of every topic. It reports on stdout, and leaves stderr to the library. */
#include "harness.h"

#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The time limit only turns a hang into a failure. */
enum { MAX_CASES = 256, EXIT_SKIPPED = 77, TIME_LIMIT_SECONDS = 150 };

typedef struct Case {
    const char *name;
    void (*run)(void);
} Case;

static Case cases[MAX_CASES];
static int case_count;
static _Thread_local char context[256];

static int64_t threads_at_start;

static int present_tool(void);
static int64_t read_figure(const char *path, const char *key);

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

/* ---- Processes ---- */

static int64_t count_threads(void) { return read_figure("/proc/self/status", "Threads:"); }

/* Returns the wait status. */
static int run_process(ProcessBody body, const void *argument, int error_output) {
    if (present_tool() == EMULATOR && threads_at_start && count_threads() > threads_at_start)
        SKIP("qemu 7.2 aborts if the child of a fork that has left threads behind starts one");
    fflush(stdout);
    pid_t child = fork();
    CHECK_GE(child, 0);
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        alarm(TIME_LIMIT_SECONDS * (present_tool() ? 10 : 1));
        CHECK_EQ(dup2(error_output, STDERR_FILENO), STDERR_FILENO);
        body(argument);
        exit(EXIT_SUCCESS);
    }
    int status;
    CHECK_EQ(waitpid(child, &status, 0), child);
    return status;
}

static bool was_skipped(int status) { return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED; }

static const char *outcome(int status) {
    if (WIFSIGNALED(status)) return WTERMSIG(status) == SIGALRM ? "timed out" : strsignal(WTERMSIG(status));
    return status == 0 ? "passed" : was_skipped(status) ? "skipped" : "failed";
}

void harness_check_passes(const char *file, int line, ProcessBody body, const void *argument) {
    int status = run_process(body, argument, STDERR_FILENO);
    if (was_skipped(status)) SKIP("a part of the case could not run");
    if (status != 0) harness_fail(file, line, "the child process: %s", outcome(status));
}

void harness_check_aborts(const char *file, int line, ProcessBody body, const void *argument,
                          const char *const *texts) {
    int captured = memfd_create("stderr", 0);
    CHECK_GE(captured, 0);
    /* Inherited, so that the expected abort leaves no core file. */
    prctl(PR_SET_DUMPABLE, 0);
    int status = run_process(body, argument, captured);
    prctl(PR_SET_DUMPABLE, 1);

    char report[8192] = "";
    CHECK_GE(pread(captured, report, sizeof report - 1, 0), 0);
    close(captured);
    if (!WIFSIGNALED(status) || WTERMSIG(status) != SIGABRT)
        harness_fail(file, line, "no abort: %s, with \"%s\" on stderr", outcome(status), report);
    for (; *texts; texts++) harness_check_contains(file, line, report, *texts);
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
    FAIL("TEST_TOOL is \"%s\", but must be valgrind or emulator", name);
#endif
}

void skip_under(int tools, const char *why) {
    if (present_tool() & tools) SKIP("%s", why);
}

/* ---- Memory and chance ---- */

static int64_t read_figure(const char *path, const char *key) {
    FILE *file = fopen(path, "r");
    CHECK(file);
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) continue;
        fclose(file);
        return strtoll(line + strlen(key), NULL, 10);
    }
    FAIL("%s lacks %s", path, key);
}

static int64_t read_own_bytes(const char *key) {
    skip_under(ANY_TOOL, "the tool's own memory counts as resident");
    return read_figure("/proc/self/status", key) * KIB;
}

int64_t resident_bytes(void) { return read_own_bytes("VmRSS:"); }

int64_t peak_resident_bytes(void) { return read_own_bytes("VmHWM:"); }

int64_t huge_page_bytes(void) { return read_figure("/proc/self/smaps_rollup", "AnonHugePages:") * KIB; }

int64_t private_bytes(void) {
    skip_under(ANY_TOOL, "the tool's own memory counts as private");
    return read_figure("/proc/self/smaps_rollup", "Private_Dirty:") * KIB;
}

void require_memory(int64_t bytes) {
    if (read_figure("/proc/meminfo", "MemAvailable:") * KIB < bytes)
        SKIP("needs %" PRId64 " MiB of available memory", bytes / MIB);
}

/* The high half of a 64-bit linear congruential generator, with Knuth's constants. */
uint32_t random_below(uint64_t *state, uint32_t bound) {
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint32_t)((*state >> 32) * bound >> 32);
}

/* ---- The program ---- */

static void forget_settings(void) {
    for (char **entry = environ; *entry;) {
        if (strncmp(*entry, "CLRHEAP_", 8) != 0) {
            entry++;
            continue;
        }
        char *name = strndup(*entry, strcspn(*entry, "="));
        unsetenv(name);
        free(name);
        entry = environ;
    }
}

static void *run_body(void *chosen) {
    if (present_tool() == EMULATOR) threads_at_start = count_threads();
    ((const Case *)chosen)->run();
    exit(EXIT_SUCCESS);
}

/* With pages bigger than the machine's, qemu leaves the main stack out of /proc/self/maps, where glibc looks.
 */
static bool is_stack_hidden(void) {
    pthread_attr_t attributes;
    return present_tool() == EMULATOR && pthread_getattr_np(pthread_self(), &attributes) != 0;
}

static void run_case(const void *argument) {
    forget_settings();
    if (!is_stack_hidden()) run_body((void *)argument);
    pthread_t thread;
    CHECK_EQ(pthread_create(&thread, NULL, run_body, (void *)argument), 0);
    pthread_join(thread, NULL);
    FAIL("the case's thread has exited");
}

static const Case *case_named(const char *name) {
    for (int i = 0; i < case_count; i++)
        if (strcmp(cases[i].name, name) == 0) return &cases[i];
    FAIL("no case is named %s. Usage: [--list | --here CASE | CASE...]", name);
}

int main(int argc, char **argv) {
    CHECK_GT(case_count, 0);
    /* An emulator that ignored the request would prove nothing. */
    const char *page_size = getenv("TEST_PAGE_SIZE");
    if (page_size && argc > 1 && strcmp(argv[1], "--list") != 0)
        CHECK_EQ(sysconf(_SC_PAGESIZE), atol(page_size));
    if (argc == 2 && strcmp(argv[1], "--list") == 0) {
        for (int i = 0; i < case_count; i++) puts(cases[i].name);
        return EXIT_SUCCESS;
    }
    if (argc == 3 && strcmp(argv[1], "--here") == 0) {
        run_case(case_named(argv[2]));
        return EXIT_SUCCESS;
    }
    int count = argc > 1 ? argc - 1 : case_count, passed = 0, skipped = 0;
    for (int i = 0; i < count; i++) {
        const Case *chosen = argc > 1 ? case_named(argv[i + 1]) : &cases[i];
        int status = run_process(run_case, chosen, STDERR_FILENO);
        printf("%s: %s\n", chosen->name, outcome(status));
        passed += status == 0;
        skipped += was_skipped(status);
    }
    if (passed + skipped < count) return EXIT_FAILURE;
    return passed ? EXIT_SUCCESS : EXIT_SKIPPED;
}

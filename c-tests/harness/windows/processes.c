/* There is no fork. So a child is the program run again: it passes over the calls of `run_child` that came
 * before its own, with the results that they had, and at its own it calls the body. */
#include "processes.h"

#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

#define HISTORY_VARIABLE "TEST_HISTORY"

enum { MAX_DEPTH = 4, EXIT_ABORTED = 3, EXIT_TIMED_OUT = 78 };

/* What leads to a child. It gets a copy in shared memory, and adds its result. */
typedef struct History {
    int depth;
    /* For each of its ancestors, which of that one's calls was taken. */
    int calls[MAX_DEPTH];
    HANDLE error_output;
    char results[60 * KIB];
} History;

static History *inherited, *own;
static int depth, calls_made;
static size_t results_used;
static HANDLE volatile running_child;

static bool is_replaying(void) { return inherited && depth < inherited->depth; }

static History *view_of(HANDLE mapping) {
    History *history = MapViewOfFile(mapping, FILE_MAP_WRITE, 0, 0, sizeof *history);
    CHECK(history);
    return history;
}

/* Any thread may hold the lock of stdout. */
static void end_saying(const char *text, DWORD status) {
    DWORD written;
    WriteFile(GetStdHandle(STD_OUTPUT_HANDLE), text, (DWORD)strlen(text), &written, NULL);
    if (running_child) TerminateProcess(running_child, status);
    TerminateProcess(GetCurrentProcess(), status);
}

/* Without this, Wine may end a process that has crashed with a status of 0. */
static LONG WINAPI end_after_crash(EXCEPTION_POINTERS *crash) {
    EXCEPTION_RECORD *record = crash->ExceptionRecord;
    char text[80];
    snprintf(text, sizeof text, "exception %#lx at %p\n", record->ExceptionCode, record->ExceptionAddress);
    end_saying(text, record->ExceptionCode);
    return EXCEPTION_CONTINUE_SEARCH;
}

void start_program(void) {
    SetUnhandledExceptionFilter(end_after_crash);
    _fmode = _O_BINARY;
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    SetErrorMode(SEM_FAILCRITICALERRORS | SEM_NOGPFAULTERRORBOX);
    const char *mapping = getenv(HISTORY_VARIABLE);
    if (mapping) inherited = view_of((HANDLE)strtoull(mapping, NULL, 10));
    set_variable(HISTORY_VARIABLE, NULL);
}

static DWORD WINAPI enforce_time_limit(void *unused) {
    (void)unused;
    Sleep(TIME_LIMIT_SECONDS * 1000);
    end_saying("timed out\n", EXIT_TIMED_OUT);
    return 0;
}

void start_case(void *(*run)(void *), void *argument) {
    if (!is_replaying()) CHECK(CreateThread(NULL, 0, enforce_time_limit, NULL, 0, NULL));
    run(argument);
}

static Outcome replay(const Child *child, int call, char *result) {
    if (call != inherited->calls[depth]) {
        if (child->result) memcpy(child->result, result, child->result_size);
        return (Outcome){.ending = REPLAYED};
    }
    depth++, calls_made = 0;
    if (!is_replaying() && inherited->error_output)
        CHECK_EQ(_dup2(_open_osfhandle((intptr_t)inherited->error_output, 0), _fileno(stderr)), 0);
    child->body(child->argument);
    if (is_replaying()) FAIL("the case went another way when it was run again");
    if (child->result) memcpy(result, child->result, child->result_size);
    exit(EXIT_SUCCESS);
}

static HANDLE inheritable(int file) {
    HANDLE handle = (HANDLE)_get_osfhandle(file);
    SetHandleInformation(handle, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT);
    return handle;
}

static DWORD run_again(HANDLE history) {
    char number[32];
    snprintf(number, sizeof number, "%llu", (unsigned long long)history);
    set_variable(HISTORY_VARIABLE, number);
    wchar_t program[4096], *command = _wcsdup(GetCommandLineW());
    CHECK(GetModuleFileNameW(NULL, program, COUNT_OF(program)));
    STARTUPINFOW startup = {.cb = sizeof startup,
                            .dwFlags = STARTF_USESTDHANDLES,
                            .hStdOutput = inheritable(_fileno(stdout)),
                            .hStdError = inheritable(_fileno(stderr))};
    PROCESS_INFORMATION process;
    fflush(stdout);
    CHECK(CreateProcessW(program, command, NULL, NULL, TRUE, 0, NULL, NULL, &startup, &process));
    running_child = process.hProcess;
    DWORD status;
    CHECK_EQ(WaitForSingleObject(process.hProcess, INFINITE), WAIT_OBJECT_0);
    CHECK(GetExitCodeProcess(process.hProcess, &status));
    running_child = NULL;
    CHECK(CloseHandle(process.hThread) && CloseHandle(process.hProcess));
    set_variable(HISTORY_VARIABLE, NULL);
    free(command);
    return status;
}

static Outcome outcome_of(DWORD status) {
    /* The first is from C's abort, and the second from Rust's. */
    if (status == EXIT_ABORTED || status == STATUS_STACK_BUFFER_OVERRUN) return (Outcome){ABORTED, "aborted"};
    if (status == EXIT_TIMED_OUT) return (Outcome){FAILED, "timed out"};
    if (status <= UINT8_MAX) return outcome_of_exit((int)status);
    Outcome outcome = {.ending = FAILED};
    snprintf(outcome.text, sizeof outcome.text, "exception %#lx", status);
    return outcome;
}

Outcome run_child(Child child) {
    int call = calls_made++;
    size_t place = results_used;
    results_used += child.result_size;
    CHECK_LE(results_used, sizeof own->results);
    if (is_replaying()) return replay(&child, call, inherited->results + place);

    static HANDLE mapping;
    if (!mapping) {
        SECURITY_ATTRIBUTES inherits = {.nLength = sizeof inherits, .bInheritHandle = TRUE};
        mapping = CreateFileMappingW(INVALID_HANDLE_VALUE, &inherits, PAGE_READWRITE, 0, sizeof *own, NULL);
        own = view_of(mapping);
        if (inherited) *own = *inherited;
    }
    CHECK_LT(depth, MAX_DEPTH);
    own->depth = depth + 1;
    own->calls[depth] = call;
    own->error_output = child.error_output == _fileno(stderr) ? NULL : inheritable(child.error_output);
    DWORD status = run_again(mapping);
    if (child.result) memcpy(child.result, own->results + place, child.result_size);
    return outcome_of(status);
}

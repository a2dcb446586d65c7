#include "error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include "calls.h"
#include "system/system.h"

enum { LARGEST_STACK = 64 << 20 };

uintptr_t stackLimit;
static jmp_buf *innermost;
/* Outside the heap, so that running out of memory can be reported. */
static char message[8192];
static bool heapWasFull;

__attribute__((noinline)) static void wipeUnwoundStack(void) {
    volatile uintptr_t words[2048];
    for (size_t i = 0; i < sizeof words / sizeof *words; i++) words[i] = 0;
}

/* To a scan of the stack, one stale word can keep all that filled the heap, and the handler adds more. */
static void collectWithACleanStack(void) {
    heapWasFull = false;
    wipeUnwoundStack();
    ClrCollect(thread, 2, CLR_COLLECT_BLOCKING);
}

bool protect(void (*body)(void *context), void *context) {
    jmp_buf landing;
    jmp_buf *outer = innermost;
    size_t roots = ClrMarkRoots(thread);
    const Call *call = innermostCall;
    if (setjmp(landing)) {
        innermostCall = call;
        /* The frames that were jumped over left their roots behind. */
        ClrRestoreRoots(thread, roots);
        if (heapWasFull && !exactRoots) collectWithACleanStack();
        innermost = outer;
        return false;
    }
    innermost = &landing;
    body(context);
    innermost = outer;
    return true;
}

const char *errorMessage(void) { return message; }

void fail(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    failAgain();
}

void failAgain(void) { longjmp(*innermost, 1); }

void failWithHeapError(void) {
    heapWasFull = ClrLastError() == CLR_OUT_OF_MEMORY;
    fail("%s: %s", ClrStatusName(ClrLastError()), ClrLastErrorMessage());
}

void limitStack(void) {
    size_t size = stackSize() < LARGEST_STACK ? stackSize() : LARGEST_STACK;
    /* The other half is for the environment, the C library and the collector, which runs on this stack. */
    stackLimit = (uintptr_t)__builtin_frame_address(0) - size / 2;
}

/* What the cases for Windows share. */
#ifndef WIN32_H
#define WIN32_H

#include <windows.h>

#include "cycles.h"
#include "native_locals.h"
#include "scenes.h"

static inline HANDLE start_thread(LPTHREAD_START_ROUTINE body, void *argument) {
    HANDLE handle = CreateThread(NULL, 0, body, argument, 0, NULL);
    CHECK(handle);
    return handle;
}

static inline HANDLE new_event(void) {
    HANDLE event = CreateEventW(NULL, FALSE, FALSE, NULL);
    CHECK(event);
    return event;
}

/* For an event or a thread. */
static inline void wait_on(HANDLE handle) { CHECK_EQ(WaitForSingleObject(handle, INFINITE), WAIT_OBJECT_0); }

static inline void wait_natively(ClrThread *thread, HANDLE handle) {
    CHECK_OK(ClrEnterNative(thread));
    wait_on(handle);
    CHECK_OK(ClrLeaveNative(thread));
}

/* Frees or moves whatever has no root, and overwrites its place. */
static NOINLINE __attribute__((unused)) void shake(ClrThread *thread) {
    collect(thread, 0);
    compact(thread);
    churn(thread, 2 * MIB);
}

#endif

/* A program that loads the DLL itself, and frees it. It refers to no export, so it is not linked with it. */
#include <windows.h>

#include "clrheap.h"
#include "harness.h"

#define FIND(library, name) ((__typeof__(&name))(void (*)(void))GetProcAddress(library, #name))

static HMODULE library;
static HANDLE loaded, used, freed;

static DWORD WINAPI use_library(void *unused) {
    (void)unused;
    WaitForSingleObject(loaded, INFINITE);
    CHECK(FIND(library, FastAllocateString)(5));
    CHECK_EQ(FIND(library, ClrCollect)(FIND(library, ClrCurrentThread)(), 2, CLR_COLLECT_BLOCKING), CLR_OK);
    SignalObjectAndWait(used, freed, INFINITE, FALSE);
    return 7;
}

TEST(it_stays_loaded_for_a_thread_that_is_older_and_outlasts_it) {
    CHECK(!GetModuleHandleW(L"clrheap.dll"));
    HANDLE *events[] = {&loaded, &used, &freed};
    for (int i = 0; i < COUNT_OF(events); i++) CHECK((*events[i] = CreateEventW(NULL, FALSE, FALSE, NULL)));
    HANDLE user = CreateThread(NULL, 0, use_library, NULL, 0, NULL);
    CHECK((library = LoadLibraryW(L"clrheap.dll")));
    SignalObjectAndWait(loaded, used, INFINITE, FALSE);
    CHECK(FreeLibrary(library));
    CHECK_EQ(GetModuleHandleW(L"clrheap.dll"), library);
    SignalObjectAndWait(freed, user, INFINITE, FALSE);
    DWORD status;
    CHECK(GetExitCodeThread(user, &status) && status == 7);
    CHECK_EQ(FIND(library, ClrCollect)(FIND(library, ClrCurrentThread)(), 2, CLR_COLLECT_BLOCKING), CLR_OK);
}

/* A DLL that runs a function under the loader's lock: as the next thread ends, or else at the exit. */
#include <windows.h>

static void (*volatile pending)(void);

void set_last_act(void (*act)(void)) { pending = act; }

BOOL WINAPI DllMain(HINSTANCE module, DWORD reason, void *reserved) {
    (void)module, (void)reserved;
    void (*act)(void) = pending;
    if (act && (reason == DLL_THREAD_DETACH || reason == DLL_PROCESS_DETACH)) {
        pending = NULL;
        act();
    }
    return TRUE;
}

/* Only the CPUs of the first processor group count. */
#include <windows.h>

#include <tlhelp32.h>

#include "harness.h"

/* Sleep may end up to a tick early. */
void sleep_for(int64_t microseconds) {
    LARGE_INTEGER rate, start, now;
    QueryPerformanceFrequency(&rate);
    QueryPerformanceCounter(&start);
    for (int64_t left = microseconds; left > 0;) {
        Sleep((DWORD)((left + 999) / 1000));
        QueryPerformanceCounter(&now);
        left = microseconds - (now.QuadPart - start.QuadPart) * 1000000 / rate.QuadPart;
    }
}

int64_t thread_id(void) { return GetCurrentThreadId(); }

/* MinGW's import library lacks the calls for names. */
static void *find_in_system(const char *name) {
    return find_function(GetModuleHandleW(L"kernelbase.dll"), name);
}

void name_thread(const char *name) {
    HRESULT (*describe)(HANDLE, const wchar_t *) = find_in_system("SetThreadDescription");
    wchar_t wide[64];
    CHECK(MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, COUNT_OF(wide)));
    CHECK_GE(describe(GetCurrentThread(), wide), 0);
}

const int last_round_of_destructors = 1;

static DWORD end_slot;
static void (*_Atomic end_destructor)(void *);

__attribute__((constructor)) static void create_end_slot(void) { end_slot = TlsAlloc(); }

static void NTAPI on_notice(void *module, DWORD reason, void *unused) {
    (void)module, (void)unused;
    if (reason == DLL_THREAD_DETACH && TlsGetValue(end_slot)) end_destructor(TlsGetValue(end_slot));
}

/* The executable's callbacks come after those of the DLLs. MSVC destroys thread-local variables in one. */
__attribute__((used, section(".CRT$XLX"))) static const PIMAGE_TLS_CALLBACK callback = on_notice;

void call_at_thread_end(void (*destructor)(void *), void *value) {
    end_destructor = destructor;
    CHECK(TlsSetValue(end_slot, value));
}

static uint64_t mask_of(HANDLE thread) {
    GROUP_AFFINITY affinity;
    return GetThreadGroupAffinity(thread, &affinity) ? affinity.Mask : 0;
}

Cpus allowed_cpus(void) { return (Cpus){{mask_of(GetCurrentThread())}}; }

int present_cpu(void) { return (int)GetCurrentProcessorNumber(); }

void bind_to(Cpus cpus) { CHECK(SetProcessAffinityMask(GetCurrentProcess(), cpus.bits[0])); }

void bind_thread_to(Cpus cpus) { CHECK(SetThreadAffinityMask(GetCurrentThread(), cpus.bits[0])); }

static bool has_name(HANDLE thread, const char *prefix) {
    HRESULT (*describe)(HANDLE, wchar_t **) = find_in_system("GetThreadDescription");
    wchar_t *name;
    if (describe(thread, &name) < 0) return false;
    size_t at = 0;
    while (prefix[at] && name[at] == prefix[at]) at++;
    LocalFree(name);
    return !prefix[at];
}

int count_threads(const char *prefix, const Cpus *cpus) {
    HANDLE snapshot = CreateToolhelp32Snapshot(TH32CS_SNAPTHREAD, 0);
    CHECK_NE(snapshot, INVALID_HANDLE_VALUE);
    THREADENTRY32 entry = {.dwSize = sizeof entry};
    int count = 0;
    for (bool has_more = Thread32First(snapshot, &entry); has_more;
         has_more = Thread32Next(snapshot, &entry)) {
        if (entry.th32OwnerProcessID != GetCurrentProcessId()) continue;
        HANDLE thread = OpenThread(THREAD_QUERY_INFORMATION, FALSE, entry.th32ThreadID);
        if (!thread) continue;
        count += has_name(thread, prefix) && (!cpus || mask_of(thread) == cpus->bits[0]);
        CloseHandle(thread);
    }
    CloseHandle(snapshot);
    return count;
}

bool has_signal_handler(void) { return false; }

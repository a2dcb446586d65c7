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

static uint64_t mask_of(HANDLE thread) {
    GROUP_AFFINITY affinity;
    return GetThreadGroupAffinity(thread, &affinity) ? affinity.Mask : 0;
}

Cpus allowed_cpus(void) { return (Cpus){{mask_of(GetCurrentThread())}}; }

int present_cpu(void) { return (int)GetCurrentProcessorNumber(); }

void bind_to(Cpus cpus) { CHECK(SetProcessAffinityMask(GetCurrentProcess(), cpus.bits[0])); }

void bind_thread_to(Cpus cpus) { CHECK(SetThreadAffinityMask(GetCurrentThread(), cpus.bits[0])); }

static bool has_name(HANDLE thread, const char *prefix) {
    /* MinGW's import library lacks it. */
    HRESULT(*describe)
    (HANDLE, wchar_t **) =
        (void *)GetProcAddress(GetModuleHandleW(L"kernelbase.dll"), "GetThreadDescription");
    wchar_t *name;
    CHECK(describe);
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

#include <windows.h>

#include <psapi.h>

#include "harness.h"

size_t page_bytes(void) {
    SYSTEM_INFO system;
    GetSystemInfo(&system);
    return system.dwPageSize;
}

void *map_pages(size_t size) {
    void *start = VirtualAlloc(NULL, size, MEM_RESERVE | MEM_COMMIT, PAGE_READWRITE);
    CHECK(start);
    return start;
}

void *reserve_pages(size_t size) { return VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS); }

void open_pages(void *start, size_t size) { CHECK(VirtualAlloc(start, size, MEM_COMMIT, PAGE_READWRITE)); }

void forbid_pages(void *start, size_t size) {
    DWORD before;
    CHECK(VirtualProtect(start, size, PAGE_NOACCESS, &before));
}

/* A process may lock no more than its least working set. */
bool lock_pages(void *start, size_t size) {
    SetProcessWorkingSetSize(GetCurrentProcess(), size + MIB, size + 4 * MIB);
    return VirtualLock(start, size);
}

void unmap_pages(void *start, size_t size) {
    (void)size;
    CHECK(VirtualFree(start, 0, MEM_RELEASE));
}

int count_resident_pages(const void *start, size_t size) {
    size_t page = page_bytes();
    int count = 0;
    for (size_t i = 0; i < size / page; i++) {
        PSAPI_WORKING_SET_EX_INFORMATION state = {.VirtualAddress = (char *)start + i * page};
        CHECK(QueryWorkingSetEx(GetCurrentProcess(), &state, sizeof state));
        count += state.VirtualAttributes.Valid;
    }
    return count;
}

static PROCESS_MEMORY_COUNTERS own_counters(void) {
    PROCESS_MEMORY_COUNTERS counters;
    CHECK(GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters));
    return counters;
}

int64_t resident_bytes(void) { return (int64_t)own_counters().WorkingSetSize; }

int64_t peak_resident_bytes(void) { return (int64_t)own_counters().PeakWorkingSetSize; }

/* Windows gives large pages only to a process that has the privilege and asks. */
int64_t huge_page_bytes(void) { return 0; }

int64_t private_bytes(void) { SKIP_FOR_LACK_OF(FORK); }

int64_t available_bytes(void) {
    MEMORYSTATUSEX status = {.dwLength = sizeof status};
    CHECK(GlobalMemoryStatusEx(&status));
    return (int64_t)status.ullAvailPhys;
}

int64_t malloced_bytes(void) {
    int64_t bytes = 0;
    CHECK(HeapLock(GetProcessHeap()));
    for (PROCESS_HEAP_ENTRY entry = {0}; HeapWalk(GetProcessHeap(), &entry);)
        if (entry.wFlags & PROCESS_HEAP_ENTRY_BUSY) bytes += entry.cbData;
    CHECK(HeapUnlock(GetProcessHeap()));
    return bytes;
}

void trim_malloc(void) { HeapCompact(GetProcessHeap(), 0); }

int count_mappings(void) {
    int count = 0;
    MEMORY_BASIC_INFORMATION region;
    for (char *at = NULL; VirtualQuery(at, &region, sizeof region); at += region.RegionSize)
        count += region.State != MEM_FREE && region.AllocationBase == at;
    return count;
}

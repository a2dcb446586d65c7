/* The program rewrites the DLL's table of imports, so only the library's own calls fail. */
#include "refusals.h"

#include <windows.h>

#include "harness.h"

static bool refuses(Service service) {
    if (!is_refused(service)) return false;
    SetLastError(ERROR_NOT_ENOUGH_MEMORY);
    return true;
}

static uintptr_t regions_start;
static size_t regions_size;

void grant_regions(uintptr_t start, size_t size) { regions_start = start, regions_size = size; }

static void *WINAPI allocate_pages(void *start, SIZE_T size, DWORD kind, DWORD protection) {
    Service service = kind & MEM_RESERVE ? RESERVE : kind & MEM_COMMIT ? COMMIT : ADVISE;
    bool is_region = (uintptr_t)start - regions_start < regions_size;
    return !is_region && refuses(service) ? NULL : VirtualAlloc(start, size, kind, protection);
}

static BOOL WINAPI lock(void *start, SIZE_T size) { return !refuses(ADVISE) && VirtualLock(start, size); }

static BOOL WINAPI unlock(void *start, SIZE_T size) { return !refuses(ADVISE) && VirtualUnlock(start, size); }

static HANDLE WINAPI start_thread(SECURITY_ATTRIBUTES *attributes, SIZE_T stack, LPTHREAD_START_ROUTINE body,
                                  void *argument, DWORD flags, DWORD *id) {
    return refuses(START_THREAD) ? NULL : CreateThread(attributes, stack, body, argument, flags, id);
}

static void *WINAPI allocate(HANDLE heap, DWORD flags, SIZE_T size) {
    return refuses(ALLOCATE) ? NULL : HeapAlloc(heap, flags, size);
}

static void *WINAPI reallocate(HANDLE heap, DWORD flags, void *block, SIZE_T size) {
    return refuses(ALLOCATE) ? NULL : HeapReAlloc(heap, flags, block, size);
}

static void replace_import(const char *function, void *replacement) {
    char *base = (char *)LoadLibraryW(L"clrheap.dll");
    CHECK(base);
    IMAGE_NT_HEADERS *headers = (void *)(base + ((IMAGE_DOS_HEADER *)base)->e_lfanew);
    DWORD table = headers->OptionalHeader.DataDirectory[IMAGE_DIRECTORY_ENTRY_IMPORT].VirtualAddress;
    for (IMAGE_IMPORT_DESCRIPTOR *library = (void *)(base + table); library->Name; library++) {
        void **address = (void **)(base + library->FirstThunk);
        for (intptr_t *name = (void *)(base + library->OriginalFirstThunk); *name; name++, address++) {
            /* A negative one is an ordinal. */
            if (*name < 0 || strcmp(((IMAGE_IMPORT_BY_NAME *)(base + *name))->Name, function) != 0) continue;
            DWORD before;
            CHECK(VirtualProtect(address, sizeof *address, PAGE_READWRITE, &before));
            *address = replacement;
            CHECK(VirtualProtect(address, sizeof *address, before, &before));
        }
    }
}

__attribute__((constructor)) static void replace_imports(void) {
    replace_import("VirtualAlloc", allocate_pages);
    replace_import("VirtualLock", lock);
    replace_import("VirtualUnlock", unlock);
    replace_import("CreateThread", start_thread);
    replace_import("HeapAlloc", allocate);
    replace_import("HeapReAlloc", reallocate);
}

#include <windows.h>

#include "harness.h"

void *load_library(const char *path) {
    /* So that the DLLs that it needs are found beside it, which takes a full path with backslashes. */
    char full_path[4096];
    CHECK(GetFullPathNameA(path, sizeof full_path, full_path, NULL));
    void *library = LoadLibraryExA(full_path, NULL, LOAD_WITH_ALTERED_SEARCH_PATH);
    if (!library) FAIL("%s cannot be loaded: error %lu", path, GetLastError());
    return library;
}

void unload_library(void *library) { CHECK(FreeLibrary(library)); }

void *find_function(void *library, const char *name) {
    void *function = GetProcAddress(library, name);
    CHECK(function);
    return function;
}

bool is_clrheap_loaded(void) { return GetModuleHandleW(L"clrheap.dll"); }

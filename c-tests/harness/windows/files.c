#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <wchar.h>
#include <windows.h>

#include "harness.h"

enum { MAX_UNITS = 4096 };

typedef struct Wide {
    wchar_t units[MAX_UNITS];
} Wide;

static Wide wide(const char *text) {
    Wide result;
    CHECK(MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, result.units, MAX_UNITS));
    return result;
}

/* The C library has a copy of the environment, in which no variable can be empty. */
static void set_wide_variable(const wchar_t *name, const wchar_t *value) {
    _wputenv_s(name, value ? value : L"");
    CHECK(SetEnvironmentVariableW(name, value) || !value);
}

void set_variable(const char *name, const char *value) {
    Wide wide_value = wide(value ? value : "");
    set_wide_variable(wide(name).units, value ? wide_value.units : NULL);
}

void remove_variables(const char *prefix) {
    Wide start = wide(prefix);
    wchar_t *copy = GetEnvironmentStringsW();
    for (wchar_t *entry = copy, *next; *entry; entry = next) {
        next = entry + wcslen(entry) + 1;
        if (_wcsnicmp(entry, start.units, wcslen(start.units)) != 0) continue;
        *wcschr(entry, L'=') = 0;
        set_wide_variable(entry, NULL);
    }
    FreeEnvironmentStringsW(copy);
}

FILE *open_file(const char *path, const char *mode) { return _wfopen(wide(path).units, wide(mode).units); }

/* The path of a new empty file. */
static Wide make_temporary_file(void) {
    Wide folder, path;
    CHECK(GetTempPathW(MAX_UNITS, folder.units) && GetTempFileNameW(folder.units, L"clr", 0, path.units));
    return path;
}

int open_temporary_file(void) {
    int file = _wopen(make_temporary_file().units, _O_RDWR | _O_TEMPORARY);
    CHECK_GE(file, 0);
    return file;
}

void make_pipe(int ends[2]) { CHECK_EQ(_pipe(ends, 64 * KIB, _O_BINARY), 0); }

void make_folder(const char *path) { CHECK(CreateDirectoryW(wide(path).units, NULL)); }

static void remove_tree(const wchar_t *path) {
    Wide inner;
    WIN32_FIND_DATAW found;
    swprintf(inner.units, MAX_UNITS, L"%ls\\*", path);
    HANDLE search = FindFirstFileW(inner.units, &found);
    for (bool has_more = search != INVALID_HANDLE_VALUE; has_more; has_more = FindNextFileW(search, &found)) {
        if (wcscmp(found.cFileName, L".") == 0 || wcscmp(found.cFileName, L"..") == 0) continue;
        swprintf(inner.units, MAX_UNITS, L"%ls\\%ls", path, found.cFileName);
        if (!DeleteFileW(inner.units)) remove_tree(inner.units);
    }
    FindClose(search);
    RemoveDirectoryW(path);
}

char scratch_folder[3 * MAX_UNITS];
static Wide wide_scratch_folder;

/* No process's working folder can be removed. */
static void remove_scratch_folder(void) {
    SetCurrentDirectoryW(L"\\");
    remove_tree(wide_scratch_folder.units);
}

void enter_scratch_folder(void) {
    /* The file keeps the name from others until the folder has it. */
    Wide file = make_temporary_file();
    swprintf(wide_scratch_folder.units, MAX_UNITS, L"%ls-%lu", file.units, GetCurrentProcessId());
    CHECK(CreateDirectoryW(wide_scratch_folder.units, NULL) && DeleteFileW(file.units));
    CHECK(SetCurrentDirectoryW(wide_scratch_folder.units));
    atexit(remove_scratch_folder);
    CHECK(WideCharToMultiByte(CP_UTF8, 0, wide_scratch_folder.units, -1, scratch_folder,
                              sizeof scratch_folder, NULL, NULL));
}

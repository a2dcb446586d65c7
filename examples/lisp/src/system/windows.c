/* Windows names things in UTF-16. Its calls that take `char` lose whatever the code page lacks. */
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <windows.h>

#include "system.h"

/* Half a surrogate pair has no UTF-8, so an argument with one becomes a byte that is no UTF-8 either. */
static char *toUtf8(const wchar_t *wide) {
    int size = WideCharToMultiByte(CP_UTF8, WC_ERR_INVALID_CHARS, wide, -1, NULL, 0, NULL, NULL);
    if (size == 0) return "\xFF";
    char *text = malloc((size_t)size);
    if (!text) abort();
    WideCharToMultiByte(CP_UTF8, 0, wide, -1, text, size, NULL, NULL);
    return text;
}

int wmain(int argc, wchar_t **wide) {
    char *argv[argc + 1];
    for (int i = 0; i < argc; i++) argv[i] = toUtf8(wide[i]);
    argv[argc] = NULL;
    /* A program prints the same bytes as on any other system. The console outlasts it, and gets its code page
     * back. */
    _setmode(_fileno(stdout), _O_BINARY);
    _setmode(_fileno(stderr), _O_BINARY);
    UINT codePage = GetConsoleOutputCP();
    SetConsoleOutputCP(CP_UTF8);
    int status = runCommandLine(argc, argv);
    fflush(NULL);
    SetConsoleOutputCP(codePage);
    return status;
}

FILE *openForReading(const char *path) {
    wchar_t wide[LONGEST_PATH];
    if (!MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, path, -1, wide, LONGEST_PATH)) {
        errno = GetLastError() == ERROR_INSUFFICIENT_BUFFER ? ENAMETOOLONG : EILSEQ;
        return NULL;
    }
    /* Wine leaves errno alone when it has no stream to spare. */
    errno = EMFILE;
    FILE *stream = _wfopen(wide, L"rb");
    if (stream || errno != EACCES) return stream;
    DWORD attributes = GetFileAttributesW(wide);
    if (attributes != INVALID_FILE_ATTRIBUTES && attributes & FILE_ATTRIBUTE_DIRECTORY) errno = EISDIR;
    return NULL;
}

size_t stackSize(void) {
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    return high - low;
}

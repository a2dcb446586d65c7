#include <fcntl.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "harness.h"
#include "proc.h"

size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

void *map_pages(size_t size) {
    void *start = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK_NE(start, MAP_FAILED);
    return start;
}

void *reserve_pages(size_t size) {
    void *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

void open_pages(void *start, size_t size) { CHECK_EQ(mprotect(start, size, PROT_READ | PROT_WRITE), 0); }

void forbid_pages(void *start, size_t size) { CHECK_EQ(mprotect(start, size, PROT_NONE), 0); }

bool lock_pages(void *start, size_t size) { return mlock(start, size) == 0; }

void unmap_pages(void *start, size_t size) { CHECK_EQ(munmap(start, size), 0); }

int count_resident_pages(const void *start, size_t size) {
    size_t page = page_bytes(), pages = size / page;
    unsigned char *states = malloc(pages + 1);
    CHECK(states);
    CHECK_EQ(mincore((void *)((uintptr_t)start / page * page), pages * page, states), 0);
    int count = 0;
    for (size_t i = 0; i < pages; i++) count += states[i] & 1;
    free(states);
    return count;
}

/* It works while malloc is refused. */
int64_t read_figure(const char *path, const char *key) {
    char text[8192];
    int file = open(path, O_RDONLY);
    ssize_t size = read(file, text, sizeof text - 1);
    CHECK(size > 0 && close(file) == 0);
    text[size] = 0;
    const char *line = strstr(text, key);
    if (!line) FAIL("%s lacks %s", path, key);
    return strtoll(line + strlen(key), NULL, 10);
}

static int64_t read_own_bytes(const char *key) {
    skip_under(ANY_TOOL, "the tool's own memory counts as resident");
    return read_figure("/proc/self/status", key) * KIB;
}

int64_t resident_bytes(void) { return read_own_bytes("VmRSS:"); }

int64_t peak_resident_bytes(void) { return read_own_bytes("VmHWM:"); }

int64_t huge_page_bytes(void) { return read_figure("/proc/self/smaps_rollup", "AnonHugePages:") * KIB; }

int64_t private_bytes(void) {
    skip_under(ANY_TOOL, "the tool's own memory counts as private");
    return read_figure("/proc/self/smaps_rollup", "Private_Dirty:") * KIB;
}

int64_t available_bytes(void) { return read_figure("/proc/meminfo", "MemAvailable:") * KIB; }

#if IS_GLIBC
int64_t malloced_bytes(void) { return (int64_t)mallinfo2().uordblks; }

void trim_malloc(void) { malloc_trim(0); }
#else
int64_t malloced_bytes(void) { SKIP_FOR_LACK_OF(MALLOC_FIGURES); }

/* musl's does so by itself. */
void trim_malloc(void) {}
#endif

int count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;) count += c == '\n';
    fclose(maps);
    return count;
}

/* What each system does in its own way. linux/ and windows/ have the code. Text is UTF-8 on both, and a call
 * that the system refuses fails the case, unless its comment says otherwise. */
#ifndef SYSTEM_H
#define SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "contexts.h"
#include "platform.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Memory ---- */

size_t page_bytes(void);

/* Zeroed pages. */
void *map_pages(size_t size);

/* Addresses with no access and no memory, or NULL if the system refuses. */
void *reserve_pages(size_t size);

/* These give and take away the right to read and write. */
void open_pages(void *start, size_t size);
void forbid_pages(void *start, size_t size);

/* Keeps them resident. False if the process may not. */
bool lock_pages(void *start, size_t size);

/* All that one call of `map_pages` or `reserve_pages` gave. */
void unmap_pages(void *start, size_t size);

/* Among the `size / page_bytes()` pages from the one that holds `start`. */
int count_resident_pages(const void *start, size_t size);

/* What the kernel counts as resident: now, at most so far, and in huge pages. The first two skip the case
 * under any tool. */
int64_t resident_bytes(void);
int64_t peak_resident_bytes(void);
int64_t huge_page_bytes(void);

/* What the process has written and shares with no other. It skips the case likewise, and without fork. */
int64_t private_bytes(void);

/* The memory that the machine could still give. */
int64_t available_bytes(void);

/* What has been taken from malloc and not freed, on Windows by way of the process's heap. Without
 * HAS_MALLOC_FIGURES it skips the case. */
int64_t malloced_bytes(void);

/* Has malloc give its free memory back. */
void trim_malloc(void);

/* The kernel's records of the process's addresses. */
int count_mappings(void);

/* ---- The environment and files ---- */

/* A value of NULL removes it. */
void set_variable(const char *name, const char *value);
void remove_variables(const char *prefix);

/* What the library opens files with on Linux, so that a program can stand in for it. */
#if IS_GLIBC
#define LIBRARYS_OPEN open64
#else
#define LIBRARYS_OPEN open
#endif

#define NULL_DEVICE (IS_LINUX ? "/dev/null" : "NUL")

/* As fopen, so it may give NULL. No system translates the ends of lines. */
FILE *open_file(const char *path, const char *mode);

/* The descriptor of an empty file that is gone once it is closed. */
int open_temporary_file(void);

void make_pipe(int ends[2]);
void make_folder(const char *path);

/* Makes a new folder the working one. It is removed at exit. */
void enter_scratch_folder(void);
extern char scratch_folder[];

/* ---- Threads ---- */

/* For at least that long. */
void sleep_for(int64_t microseconds);

/* The calling thread's, as a debugger shows them. */
int64_t thread_id(void);
void name_thread(const char *name);

/* Has the calling thread call `destructor(value)` as it ends, after the library has had its notice of that if
 * any thread is attached by now. A destructor that calls this again runs in the next round, up to the last.
 * All threads share one `destructor`. */
void call_at_thread_end(void (*destructor)(void *), void *value);
extern const int last_round_of_destructors;

enum { MAX_CPUS = 1024 };

typedef struct Cpus {
    uint64_t bits[MAX_CPUS / 64];
} Cpus;

/* Those that the calling thread may run on, and the one that it is on. */
Cpus allowed_cpus(void);
int present_cpu(void);

/* The first binds the process, and is for its first thread while it has no other. */
void bind_to(Cpus cpus);
void bind_thread_to(Cpus cpus);

/* The threads of the process whose names start with `prefix` and that, unless it is NULL, have exactly
 * `cpus`.
 */
int count_threads(const char *prefix, const Cpus *cpus);

/* Whether the library has put its handler in front of that of the C library. Never, without signals. */
bool has_signal_handler(void);

/* ---- Shared libraries ---- */

void *load_library(const char *path);
void unload_library(void *library);
void *find_function(void *library, const char *name);
bool is_clrheap_loaded(void);

#ifdef __cplusplus
}
#endif

#endif

/* With glibc the program has its own mmap, malloc and so on, which the dynamic linker gives to the library
 * too. With musl it links the static library, and the linker's --wrap sends the calls here. */

/* Or on 32 bits this would define mmap64, which is not what the library calls. */
#undef _FILE_OFFSET_BITS

#include "refusals.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "platform.h"

void grant_regions(uintptr_t start, size_t size) { (void)start, (void)size; }

#ifndef SANITIZED_BUILD

#if IS_GLIBC
#define OURS(name) name
#define THEIRS(name) (__extension__(__typeof__(&name)) dlsym(RTLD_NEXT, #name))
/* dlsym may allocate, so these go by glibc's second names. */
#define THEIR_ALLOCATOR(name) __libc_##name
void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void *__libc_memalign(size_t, size_t);
#else
#define OURS(name) __wrap_##name
#define THEIRS(name) __real_##name
#define THEIR_ALLOCATOR THEIRS
#define __real_memalign aligned_alloc
__typeof__(pthread_create) __real_pthread_create;
void *__real_malloc(size_t), *__real_calloc(size_t, size_t), *__real_realloc(void *, size_t);
#endif

/* Where both exist, the older one takes its arguments in memory. The library maps no file, so the unit of the
 * offset does not matter. */
#ifdef SYS_mmap2
enum { MAP_CALL = SYS_mmap2 };
#else
enum { MAP_CALL = SYS_mmap };
#endif

static bool refuses(Service service) {
    if (!is_refused(service)) return false;
    errno = ENOMEM;
    return true;
}

void *OURS(mmap)(void *address, size_t size, int protection, int flags, int file, off_t offset) {
    if (refuses(RESERVE)) return MAP_FAILED;
    return (void *)syscall(MAP_CALL, address, size, (long)protection, (long)flags, (long)file, (long)offset);
}

int OURS(mprotect)(void *address, size_t size, int protection) {
    return refuses(COMMIT) ? -1 : (int)syscall(SYS_mprotect, address, size, (long)protection);
}

int OURS(madvise)(void *address, size_t size, int advice) {
    return refuses(ADVISE) ? -1 : (int)syscall(SYS_madvise, address, size, (long)advice);
}

int OURS(pthread_create)(pthread_t *thread, const pthread_attr_t *attributes, void *(*body)(void *),
                         void *argument) {
    return refuses(START_THREAD) ? EAGAIN : THEIRS(pthread_create)(thread, attributes, body, argument);
}

void *OURS(malloc)(size_t size) { return refuses(ALLOCATE) ? NULL : THEIR_ALLOCATOR(malloc)(size); }

void *OURS(calloc)(size_t count, size_t size) {
    return refuses(ALLOCATE) ? NULL : THEIR_ALLOCATOR(calloc)(count, size);
}

void *OURS(realloc)(void *block, size_t size) {
    return refuses(ALLOCATE) ? NULL : THEIR_ALLOCATOR(realloc)(block, size);
}

int OURS(posix_memalign)(void **block, size_t alignment, size_t size) {
    void *granted = refuses(ALLOCATE) ? NULL : THEIR_ALLOCATOR(memalign)(alignment, size);
    if (granted) *block = granted;
    return granted ? 0 : ENOMEM;
}

#endif

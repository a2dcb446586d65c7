/* The features that only some platforms have. Each HAS_ is 0 or 1, for `if`, `#if`, REQUIRE and LEFT_OUT. */
#ifndef PLATFORM_H
#define PLATFORM_H

#include <stdint.h>

#ifdef __linux__
#define IS_LINUX 1
#else
#define IS_LINUX 0
#endif

#ifdef __GLIBC__
#define IS_GLIBC 1
#else
#define IS_GLIBC 0
#endif

#ifdef STATIC_PROGRAMS
#define IS_FULLY_STATIC 1
#else
#define IS_FULLY_STATIC 0
#endif

/* A setting for cases whose bounds follow the speed of pauses, which emulators and quick builds do not have.
 */
#if IS_GLIBC && defined(__x86_64__)
#define PACING_CLOCK "GCCountedTime=0"
#else
#define PACING_CLOCK "GCCountedTime=1"
#endif

#define HAS_FORK IS_LINUX
#define NAME_OF_FORK "fork"

#define HAS_SIGNALS IS_LINUX
#define NAME_OF_SIGNALS "signals"

#define HAS_CANCELLATION IS_LINUX
#define NAME_OF_CANCELLATION "cancellation of threads in system calls"

#define HAS_PROC IS_LINUX
#define NAME_OF_PROC "/proc"

#define HAS_CGROUPS IS_LINUX
#define NAME_OF_CGROUPS "control groups"

#define HAS_RESOURCE_LIMITS IS_LINUX
#define NAME_OF_RESOURCE_LIMITS "setrlimit"

#define HAS_HUGE_PAGES IS_LINUX
#define NAME_OF_HUGE_PAGES "transparent huge pages"

#define HAS_THREAD_USAGE IS_LINUX
#define NAME_OF_THREAD_USAGE "counts of a thread's waits, preemptions and page faults"

#define HAS_OVERCOMMIT IS_LINUX
#define NAME_OF_OVERCOMMIT "overcommit"

#define HAS_UNIX_FILES IS_LINUX
#define NAME_OF_UNIX_FILES "devices, FIFOs and file modes as Unix has them"

#define HAS_MALLOC_FIGURES (IS_GLIBC || !IS_LINUX)
#define NAME_OF_MALLOC_FIGURES "count of what malloc has given out"

#define HAS_LOCKED_LISTING IS_GLIBC
#define NAME_OF_LOCKED_LISTING "dl_iterate_phdr that holds the loader's lock"

#define HAS_THREAD_KEYS IS_LINUX
#define NAME_OF_THREAD_KEYS "thread keys of its own, in a limited number"

#define HAS_SHARED_LIBRARIES (!IS_FULLY_STATIC)
#define NAME_OF_SHARED_LIBRARIES "shared libraries"

#define HAS_LONG_WORDS (UINTPTR_MAX > UINT32_MAX)
#define NAME_OF_LONG_WORDS "64-bit words and addresses"

#define HAS_SHORT_WORDS (!HAS_LONG_WORDS)
#define NAME_OF_SHORT_WORDS "32-bit words and addresses"

#define HAS_HOST_BYTES HAS_LONG_WORDS
#define NAME_OF_HOST_BYTES "bytes for the host in an object's header and behind its length"

#endif

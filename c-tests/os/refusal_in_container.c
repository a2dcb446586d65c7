/* The memory load in a container. The program has its own `open`, which shows the library a mock control
 * group. */
#include <fcntl.h>
#include <stdarg.h>

#include "files.h"
#include "filling.h"
#include "refusals.h"

#if HAS_CGROUPS
#include <sys/syscall.h>

int LIBRARYS_OPEN(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    long mode = flags & O_CREAT ? va_arg(rest, int) : 0;
    va_end(rest);
    if (!strcmp(path, "/proc/self/cgroup") || !strcmp(path, "/proc/self/mountinfo"))
        path += strlen("/proc/self/");
    return (int)syscall(SYS_openat, (long)AT_FDCWD, path, (long)flags, mode);
}

static void write_text(const char *path, const char *format, ...) {
    FILE *file = fopen(path, "w");
    CHECK(file);
    va_list rest;
    va_start(rest, format);
    vfprintf(file, format, rest);
    va_end(rest);
    CHECK_EQ(fclose(file), 0);
}

static void set_figure(const char *path, int64_t bytes) { write_text(path, "%lld\n", (long long)bytes); }

static void enter_container(int64_t high, int64_t current) {
    enter_scratch_folder();
    write_text("cgroup", "0::/\n");
    write_text("mountinfo", "1 0 0:1 / %s rw - cgroup2 cgroup2 rw\n", scratch_folder);
    set_figure("memory.high", high);
    set_figure("memory.current", current);
}

TEST(a_throttle_bounds_the_load_but_not_the_heap) {
    enter_container(20 * MIB, 15 * MIB);
    set_figure("memory.max", 400 * MIB);
    ClrThread *thread = start_exact_heap("GCHighMemPercent=50");
    CHECK_EQ(last_collection(thread).highMemoryLoadThresholdBytes, 10 * MIB);
    collect(thread, 2);
    CHECK_BETWEEN(last_collection(thread).memoryLoadBytes, 14 * MIB, 16 * MIB);
    CHECK_EQ(last_collection(thread).totalAvailableMemoryBytes, 300 * MIB);
    CHECK_EQ(reported_setting("GCTotalPhysicalMemory"), 400 * MIB);
    CHECK(ClrAllocateArray(thread, bytes_type, 40 * MIB, false));
}

TEST(a_throttle_alone_gives_no_hard_limit) {
    enter_container(100 * MIB, 0);
    CHECK_EQ(last_collection(start_exact_heap("")).highMemoryLoadThresholdBytes, 90 * MIB);
    CHECK_EQ(reported_setting("GCHeapHardLimit"), 0);
}

static int64_t committed_after_a_spike(ClrThread *thread) {
    CHECK(ClrAllocateArray(thread, bytes_type, 40 * MIB, false));
    collect(thread, 2);
    return last_collection(thread).totalCommittedBytes;
}

TEST(memory_goes_back_once_the_throttle_is_lowered_to_the_usage) {
    enter_container(500 * MIB, 200 * MIB);
    ClrThread *thread = start_exact_heap("GCRetainVM=1");
    CHECK_GE(committed_after_a_spike(thread), 40 * MIB);
    set_figure("memory.high", 200 * MIB);
    CHECK_LT(committed_after_a_spike(thread), 8 * MIB);
    CHECK_EQ(last_collection(thread).highMemoryLoadThresholdBytes, 180 * MIB);
}

TEST(reading_the_load_does_not_allocate) {
    enter_container(500 * MIB, 0);
    ClrThread *thread = start_exact_heap("");
    collect(thread, 2);
    set_figure("memory.high", 100 * MIB);
    refuse(ALLOCATE, 0, FOR_GOOD);
    collect(thread, 2);
    stop_refusing();
    CHECK_EQ(refusal_count(), 0);
    CHECK_EQ(last_collection(thread).highMemoryLoadThresholdBytes, 90 * MIB);
}

#else
LEFT_OUT(every_case, CGROUPS)
#endif

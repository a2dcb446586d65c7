/* However few addresses there are, the heaps leave the host a good part of them. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "scenes.h"

static void *reserve(int64_t bytes) {
    return mmap(NULL, (size_t)bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void check_share_of_host(int heaps, int64_t total) {
    for (int i = 0; i < heaps; i++) {
        ClrThread *thread = enter_new_heap(0, NULL);
        CHECK_LIST(new_list(thread, 1000), 1000);
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        if (i == 0) CHECK_GE(thread->heapSize, GIB);
    }
    for (int i = 0; i < 20; i++) CHECK_NE(reserve(total / 100), MAP_FAILED);
}

static void limit_addresses(int64_t bytes) {
    skip_under(ANY_TOOL, "the tool needs addresses of its own");
    CHECK_EQ(setrlimit(RLIMIT_AS, &(struct rlimit){(rlim_t)bytes, (rlim_t)bytes}), 0);
}

TEST(under_a_limit_of_three_gigabytes) {
    limit_addresses(3 * GIB);
    check_share_of_host(3, 3 * GIB);
}

TEST(in_39_bits) {
    limit_addresses(512 * GIB);
    check_share_of_host(100, 512 * GIB);
}

TEST(when_the_host_has_taken_most_of_them) {
    limit_addresses(512 * GIB);
    CHECK_NE(reserve(480 * GIB), MAP_FAILED);
    check_share_of_host(13, 32 * GIB);
}

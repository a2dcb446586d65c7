/* However few addresses there are, the heaps leave the host a good part of them. */
#include "filling.h"
#include "scenes.h"

/* Of a 32-bit process, which under a 32-bit kernel has 3 GiB. */
TEST(the_host_keeps_most_of_32_bits_and_the_heap_grows_past_a_gigabyte) {
    REQUIRE(SHORT_WORDS);
    skip_under(ANY_TOOL, "the tool needs addresses of its own");
    require_memory(2 * GIB);
    int64_t total = (uintptr_t)&total > 3 * GIB ? 4 * GIB : 3 * GIB;
    ClrThread *thread = start_exact_heap("");
    for (int64_t taken = 0; taken <= total / 2; taken += 16 * MIB) CHECK(reserve_pages(16 * MIB));
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 4 * KIB, GIB + 16 * MIB);
    collect(thread, 2);
    drop_chain(&chain);
}

#if HAS_RESOURCE_LIMITS
#include <sys/resource.h>

static void check_share_of_host(int heaps, int64_t total) {
    for (int i = 0; i < heaps; i++) {
        ClrThread *thread = enter_new_heap(0, NULL);
        CHECK_LIST(new_list(thread, 1000), 1000);
        CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND));
        if (i == 0) CHECK_GE(thread->heapSize, GIB);
    }
    for (int i = 0; i < 20; i++) CHECK(reserve_pages((size_t)(total / 100)));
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
    REQUIRE(LONG_WORDS);
    limit_addresses(512 * GIB);
    check_share_of_host(100, 512 * GIB);
}

TEST(when_the_host_has_taken_most_of_them) {
    REQUIRE(LONG_WORDS);
    limit_addresses(512 * GIB);
    CHECK(reserve_pages((size_t)(480 * GIB)));
    check_share_of_host(13, 32 * GIB);
}

#else
LEFT_OUT(under_a_limit, RESOURCE_LIMITS)
#endif

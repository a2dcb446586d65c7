/* Memory that was never touched, or has been given back, is not resident. */
#include <stdio.h>
#include <unistd.h>

#include "allowances.h"
#include "cycles.h"
#include "filling.h"

/* Whether the kernel may make a huge page there, now or later, in any of its modes. */
static bool may_become_huge(const void *address) {
    if (!HAS_HUGE_PAGES) return false;
    FILE *maps = fopen("/proc/self/smaps", "r");
    CHECK(maps);
    bool is_there = false, may = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        unsigned long start, end;
        if (sscanf(line, "%lx-%lx ", &start, &end) == 2) is_there = (uintptr_t)address - start < end - start;
        if (is_there && strstr(line, "VmFlags:")) may = !strstr(line, " nh");
    }
    fclose(maps);
    return may;
}

static void require_huge_pages(void) {
    REQUIRE(HUGE_PAGES);
    FILE *mode = fopen("/sys/kernel/mm/transparent_hugepage/enabled", "r");
    char text[64] = "";
    if (!mode || !fgets(text, sizeof text, mode) || strstr(text, "[never]"))
        SKIP("the kernel has no huge pages");
    fclose(mode);
}

static ClrThread *start(const char *settings) {
    if (HAS_HUGE_PAGES) require_huge_pages();
    CHECK_LT(resident_bytes(), 16 * MIB);
    return start_exact_heap(settings);
}

static ClrObject *new_sparse_array(ClrThread *thread, int32_t length) {
    ClrObject *array = ClrNewArray(thread, bytes_type, length);
    CHECK(array);
    for (int64_t i = 0; i < length; i += 2 * MIB) CHECK_EQ(((volatile char *)ClrElements(array))[i]++, 0);
    return array;
}

TEST(a_sparse_array_costs_what_is_written_also_in_memory_that_another_has_left) {
    ClrThread *thread = start("GCRetainVM=1" MODEST_RANGE);
    for (int round = 0; round < 3; round++) {
        CHECK(!may_become_huge((char *)new_sparse_array(thread, GIB) + GIB / 2));
        collect(thread, 2);
    }
    CHECK_LT(peak_resident_bytes(), 32 * MIB);
}

static void check_buffers(const void *length) {
    ClrThread *thread = start("");
    NodeArray *all = new_nodes(thread, 1000, false);
    ClrPushRoot(thread, &all);
    for (int i = 0; i < 1000; i++)
        CLR_STORE(thread, all->items[i], (Node *)new_sparse_array(thread, *(const int32_t *)length));
    CHECK_LT(peak_resident_bytes(), 48 * MIB);
}

TEST(so_do_a_thousand_buffers) {
    CHECK_PASSES(check_buffers, &(int32_t){MIB});
    CHECK_PASSES(check_buffers, &(int32_t){100000});
}

static ClrThread *after_growth(const char *settings, Chain *chain) {
    ClrThread *thread = start(settings);
    start_chain(thread, chain);
    grow_chain(thread, chain, 512, 128 * MIB);
    return thread;
}

TEST(small_objects_have_them_unless_that_is_turned_off) {
    require_huge_pages();
    Chain chain;
    after_growth("", &chain);
    CHECK_GT(huge_page_bytes(), 64 * MIB);
}

TEST(the_setting_turns_them_off) {
    require_huge_pages();
    Chain chain;
    after_growth("GCLargePages=false", &chain);
    CHECK_EQ(huge_page_bytes(), 0);
    CHECK(!may_become_huge(chain.newest));
}

static void check_that_nothing_refills(const char *settings) {
    Chain chain;
    ClrThread *thread = after_growth(settings, &chain);
    int count = 0;
    static NodeArray *pinned[1000];
    for (NodeArray *array = chain.newest, *next; array; array = next) {
        next = (NodeArray *)array->items[0], array->items[0] = NULL;
        if (chain.count-- % 4096 == 0) new_handle(thread, pinned[count++] = array, CLR_HANDLE_PINNED);
    }
    CHECK_OK(ClrCollect(thread, 2, CLR_COLLECT_AGGRESSIVE));
    CHECK_LT(resident_bytes(), 24 * MIB + SYSTEM_BYTES);
    while (count--) CHECK(!may_become_huge(pinned[count]));
}

TEST(what_has_gone_back_cannot_be_refilled) { check_that_nothing_refills(MODEST_RANGE); }
TEST(not_even_if_they_were_asked_for) { check_that_nothing_refills("GCLargePages=true" MODEST_RANGE); }

#if HAS_HUGE_PAGES
#include <sys/mman.h>

/* Linux 6.1 has it, and older headers do not. */
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static void check_locked(const void *is_locked_first) {
    CHECK_LT(resident_bytes(), 16 * MIB);
    if (!is_locked_first) start_exact_heap("GCRegionRange=1500M");
    if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0 || geteuid() != 0)
        SKIP("the process may not lock all its memory");
    ClrThread *thread = is_locked_first ? start_exact_heap("") : ClrCurrentThread();
    new_sparse_array(thread, GIB);
    CHECK_LT(resident_bytes(), 64 * MIB);
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 512, 256 * MIB);
    drop_chain(&chain);
    collect(thread, 2);
    CHECK_LT(resident_bytes(), 64 * MIB);
}

TEST(memory_goes_back_under_mlockall) {
    CHECK_PASSES(check_locked, "");
    CHECK_PASSES(check_locked, NULL);
}

TEST(a_big_array_gets_huge_pages_where_it_is_written_densely) {
    ClrThread *thread = start("");
    void *probe = mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (madvise(probe, 0, MADV_COLLAPSE) != 0) SKIP("the kernel makes huge pages only at its own pace");
    char *bytes = ClrElements(new_sparse_array(thread, 512 * MIB));
    memset(bytes, 1, 32 * MIB);
    memset(bytes + 256 * MIB, 1, 32 * MIB);
    CHECK_SOON(huge_page_bytes() >= 60 * MIB);
    CHECK_LT(resident_bytes(), 128 * MIB);
    CHECK_BYTES(bytes, 1, 32 * MIB);
}
#else
LEFT_OUT(the_cases_about_mlockall_and_dense_arrays, HUGE_PAGES)
#endif

/* The heap starts in a cramped process, and a refusal by the OS is an error like any other. */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "filling.h"
#include "scenes.h"

static void use_a_heap_and_exit(ClrThread *first, int index) {
    (void)index;
    CHECK_NULL(ClrNewArray(first, bytes_type, -1), CLR_OVERFLOW, "length");
    ClrThread *thread = enter_new_heap(0, "GCRegionRange=64m");
    const ClrType *type = ClrDefineArrayType("T[]", WORD_BYTES, &(uint32_t){0}, 1);
    new_handle(thread, ClrNewArray(thread, type, 10), CLR_HANDLE_STRONG);
    CHECK_OK(ClrReleaseType(type));
    compact(thread);
    destroy_heap_of(thread);
}

TEST(a_small_program_runs) {
    ClrThread *thread = start_conservative_heap("GCRegionRange=1g");
    Node *list = new_list(thread, 50000);
    run_threads(thread, 1, use_a_heap_and_exit);
    churn(thread, 4 * MIB);
    compact(thread);
    CHECK_LIST(list, 50000);
}

#if HAS_RESOURCE_LIMITS
#include <sys/resource.h>

static void restrict_to(int resource, int64_t bytes) {
    skip_under(ANY_TOOL, "the limit would bind the tool, or be ignored");
    CHECK_EQ(setrlimit(resource, &(struct rlimit){(rlim_t)bytes, (rlim_t)bytes}), 0);
}

TEST(it_runs_in_a_gigabyte_of_addresses) {
    require_memory(GIB);
    restrict_to(RLIMIT_AS, 1000000 * KIB);
    ClrThread *thread = start_conservative_heap("");
    CHECK_EQ(reported_setting("GCRegionRange"), thread->heapSize);
    /* With 32-bit words the tables take twice as much. */
    CHECK_GT(capacity_for(thread, 512, false), (HAS_LONG_WORDS ? 400 : 333) * MIB);
    void *volatile for_the_host = malloc(256 * MIB);
    CHECK(for_the_host);
    free(for_the_host);
}

TEST(too_few_addresses_to_start_is_an_error) {
    restrict_to(RLIMIT_AS, 8 * MIB);
    CHECK_NULL(ClrCurrentThread(), CLR_OUT_OF_MEMORY, "the OS refused");
}

/* This limit counts writable mappings, as a kernel that does not overcommit would. */
TEST(memory_that_the_os_refuses_is_out_of_memory) {
    restrict_to(RLIMIT_DATA, 128 * MIB);
    ClrThread *thread = start_exact_heap("");
    CHECK_NULL(ClrNewArray(thread, bytes_type, 256 * MIB), CLR_OUT_OF_MEMORY, "the OS refused");
    const int64_t sizes[] = {256, MIB, 256};
    for (int i = 0; i < COUNT_OF(sizes); i++) {
        CHECK_BETWEEN(capacity_for(thread, sizes[i], false), (HAS_LONG_WORDS ? 96 : 88) * MIB, 128 * MIB);
        CHECK_CONTAINS(ClrLastErrorMessage(), "the OS refused");
    }
}

TEST(it_is_reported_even_when_malloc_has_nothing_left) {
    ClrThread *thread = start_exact_heap("");
    Chain chain;
    start_chain(thread, &chain);
    grow_chain(thread, &chain, 256, 4 * MIB);
    restrict_to(RLIMIT_DATA, 4 * KIB);
    for (size_t size = 4 * KIB; size > 0; size -= WORD_BYTES)
        for (void *volatile taken = &size; taken;) taken = malloc(size);
    while (extend_chain(thread, &chain, 256, false)) {
    }
    drop_chain(&chain);
    churn(thread, 64 * MIB);
}

TEST(it_also_runs_under_valgrind) {
    skip_under(ANY_TOOL, "one tool cannot run another");
    if (!IS_GLIBC || !HAS_LONG_WORDS) SKIP("valgrind needs the symbols of the machine's own C library");
    char program[PATH_MAX];
    CHECK(realpath("/proc/self/exe", program));
    execlp("valgrind", "valgrind", "--quiet", "--error-exitcode=1", "--leak-check=full",
           "--suppressions=" SUPPRESSIONS, program, "--here", "a_small_program_runs", NULL);
    CHECK_EQ(errno, ENOENT);
    SKIP("valgrind is not installed");
}

#else
LEFT_OUT(under_a_limit, RESOURCE_LIMITS)
#endif

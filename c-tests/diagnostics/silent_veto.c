/* A host's mistake that keeps every collection from running is named in a warning. */
#include <stdlib.h>

#include "scenes.h"

static void check_warned_once(const char *cause) {
    ClrThread *thread = ClrCurrentThread();
    churn(thread, 16 * MIB);
    CHECK_EQ(ClrCollectionCount(thread, 0), 0);
    CHECK_EQ(count_warnings("growing without collections"), 1);
    CHECK_CONTAINS(warnings(), cause);
    CHECK_STATUS(ClrCollect(thread, 0, 0), CLR_INVALID_OPERATION, cause);
    CHECK_STATUS(ClrSwitchFiber(thread, NULL), CLR_INVALID_OPERATION, cause);
}

static void run_unreported(void) { check_warned_once("ClrSwitchFiber"); }

TEST(an_unreported_stack_is_named) {
    warnings();
    ClrThread *thread = start_conservative_heap("");
    run_on_stack(malloc(MIB), MIB, run_unreported);
    collect(thread, 0);
}

TEST(one_pop_too_many_is_named) {
    warnings();
    ClrThread *thread = start_exact_heap("");
    ClrPopRoots(thread, 1);
    check_warned_once("popped more roots");
    ClrRestoreRoots(thread, 0);
    collect(thread, 0);
}

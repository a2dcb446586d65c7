/* A host's mistake kept every collection from running, and the heap grew without a word. */
#include <stdlib.h>
#include <ucontext.h>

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
    ucontext_t back, fiber;
    getcontext(&fiber);
    fiber.uc_stack = (stack_t){.ss_sp = malloc(MIB), .ss_size = MIB};
    fiber.uc_link = &back;
    makecontext(&fiber, run_unreported, 0);
    swapcontext(&back, &fiber);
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

// Windows unwinds only within the stack that it knows a thread to be on.
#include <stdexcept>

#include "fixtures.h"

namespace {

int caught;

NOINLINE void fail() { throw std::runtime_error("inside a callback"); }

void throwAndCatch(void *, ClrVisitor *) {
    try {
        fail();
    } catch (const std::runtime_error &) {
        caught++;
    }
}

} // namespace

TEST(a_callback_may_throw_and_catch) {
    ClrThread *thread = start_exact_heap("");
    ClrHooks hooks{};
    hooks.size = sizeof hooks;
    hooks.scanRoots = throwAndCatch;
    CHECK_OK(ClrSetHooks(thread, &hooks));
    collect(thread, 0);
    int inside = caught;
    CHECK_GE(inside, 1);
    throwAndCatch(nullptr, nullptr);
    CHECK_EQ(caught, inside + 1);
}

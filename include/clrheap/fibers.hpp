// Part of clrheap.hpp: stacks that the host switches between. Nothing here collects.
#ifndef CLRHEAP_FIBERS_HPP
#define CLRHEAP_FIBERS_HPP

#include "heaps.hpp"

namespace clr {

// A stack whose locals and Roots stay roots while it is suspended. The host makes the switch itself:
//
//     fiber.reportSwitch();
//     swapcontext(&from, &to);
//
// Unlike a ClrFiber it stays on one thread, since Roots and compiled code remember theirs across a switch. A
// Thread, Native or DeferCollections that begins on it must end before it is suspended.
//
// It ends in its Thread, before its memory is freed and while another stack runs. If its function has not
// returned by then, its Roots are dropped, but no destructor runs.
class Fiber : detail::Immovable {
  public:
    // Stands for the thread's own stack.
    Fiber() = default;

    // The `size` bytes at `stack`, as `makecontext` takes them.
    Fiber(void *stack, size_t size) : fiber_(check(ClrCreateFiber(record_, stack, size))) {}

    ~Fiber() {
        if (!fiber_) return;
        if (detail::running != record_)
            detail::abortFor("a clr::Fiber must end in its clr::Thread, outside native mode");
        if (ClrDestroyFiber(record_, fiber_) != CLR_OK) detail::abortFor(ClrLastErrorMessage());
    }

    // ClrSwitchFiber: says that the thread is about to switch to this stack. Call it right before each
    // switch, and before a fiber's function returns, once its Roots have ended. It is always inlined, since
    // the call must come from the function that switches.
    CLR_PRIVATE_ALWAYS_INLINE void reportSwitch() const { check(ClrSwitchFiber(checkedRecord(), fiber_)); }

    // ClrFiberBarrier: call it after storing into a local or a Root of this stack while it is suspended. Only
    // a heap with CLR_HEAP_SKIP_IDLE_FIBERS needs it.
    void barrier() const { check(ClrFiberBarrier(checkedRecord(), fiber_)); }

  private:
    ClrThread *checkedRecord() const {
        if (CLR_UNLIKELY(Thread::current() != record_))
            throw Error(CLR_INVALID_OPERATION, "the fiber is of another thread or heap");
        return record_;
    }

    ClrThread *record_ = Thread::current();
    ClrFiber *fiber_ = nullptr;
};

} // namespace clr

#endif

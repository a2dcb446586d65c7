#include "fibers.hpp"

#include <ucontext.h>

namespace cliffs {
namespace {

constexpr size_t localsPerFiber = 256, stackBytes = 32 * KB;

// Runs until it has declared its locals, and is never resumed.
class Fiber {
  public:
    explicit Fiber(Thread &thread)
        : thread(thread), stack(new char[stackBytes]),
          fiber(ClrCreateFiber(thread.clr, stack.get(), stackBytes)) {
        require(fiber);
        ucontext_t context;
        getcontext(&context);
        context.uc_stack = {stack.get(), 0, stackBytes};
        context.uc_link = nullptr;
        makecontext(&context, run, 0);
        starting = this;
        requireOk(ClrSwitchFiber(thread.clr, fiber));
        swapcontext(&creator, &context);
    }
    Fiber(const Fiber &) = delete;
    ~Fiber() { requireOk(ClrDestroyFiber(thread.clr, fiber)); }

    Node **locals = nullptr;

  private:
    static void run() {
        Node *locals[localsPerFiber] = {};
        Thread &thread = starting->thread;
        for (Node *&local : locals) thread.pushRoot(&local);
        starting->locals = locals;
        requireOk(ClrSwitchFiber(thread.clr, nullptr));
        setcontext(&creator);
        stop(Exit::broken, "cannot leave a fiber");
    }

    static inline thread_local Fiber *starting;
    static inline thread_local ucontext_t creator;
    Thread &thread;
    const std::unique_ptr<char[]> stack;
    ClrFiber *const fiber;
};

class FiberLocals : public Places {
  public:
    FiberLocals(Thread &thread, size_t count) {
        while (fibers.size() * localsPerFiber < count) fibers.push_back(std::make_unique<Fiber>(thread));
    }
    Node *get(size_t index) override { return at(index); }
    void set(size_t index, Node *node) override { at(index) = node; }

  private:
    Node *&at(size_t index) { return fibers[index / localsPerFiber]->locals[index % localsPerFiber]; }

    std::vector<std::unique_ptr<Fiber>> fibers;
};

} // namespace

std::unique_ptr<Places> makeFiberLocals(Thread &thread, size_t count) {
    return std::make_unique<FiberLocals>(thread, count);
}

} // namespace cliffs

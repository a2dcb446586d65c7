// clrheap.hpp: fibers.
#include <functional>
#include <optional>
#include <thread>

#include "cpp_fixtures.hpp"

static_assert(!std::is_copy_constructible_v<clr::Fiber>);

class Coroutine {
  public:
    explicit Coroutine(std::function<void(Coroutine &)> body) : body_(std::move(body)) {
        prepare_context(&context_, stack_.data(), stack_.size(), run, &caller_);
    }

    NOINLINE void resume() {
        resumed = this;
        fiber.reportSwitch();
        switch_context(&caller_, &context_);
    }

    NOINLINE void yield() {
        home.reportSwitch();
        switch_context(&context_, &caller_);
    }

  private:
    static void run() {
        Coroutine &self = *resumed;
        self.body_(self);
        self.home.reportSwitch();
    }

    static inline Coroutine *resumed;
    std::function<void(Coroutine &)> body_;
    std::vector<char> stack_ = std::vector<char>(256 * KIB);
    Context context_, caller_;

  public:
    clr::Fiber home, fiber{stack_.data(), stack_.size()};
};

// Two fibers and the thread's own stack each hold a list in a `Local`, and take turns to collect.
template <class Local> static void checkLocalsSurvive() {
    constexpr int ROUNDS = 6;
    int finished = 0;
    auto growList = [&](Coroutine &self) {
        Local list = nullptr;
        for (int id = 0; id < ROUNDS; id++) {
            Link *link = newLink(id);
            link->next = list;
            list = link;
            clr::collect(id % 3);
            self.yield();
        }
        for (int id = ROUNDS - 1; id >= 0; id--, list = list->next) CHECK_EQ(list->id, id);
        finished++;
    };
    Local own = newLink(7);
    Coroutine first(growList), second(growList);
    for (int round = 0; round <= ROUNDS; round++) {
        first.resume();
        second.resume();
        clr::collect(2, CLR_COLLECT_COMPACTING);
    }
    CHECK_EQ(finished, 2);
    CHECK_EQ(own->id, 7);
}

TEST(roots_on_fibers_survive_collections) {
    clr::Thread thread(exactHeap("GCStress=1"));
    checkLocalsSurvive<clr::Root<Link *>>();
    CHECK_EQ(rootCount(), 0);
}

TEST(conservative_locals_on_fibers_survive_collections) {
    clr::Thread thread(clr::Heap({0, {"GCStress=1", "HeapVerify=1"}}));
    checkLocalsSurvive<Link *>();
}

TEST(a_suspended_fiber_holds_its_roots_until_it_ends) {
    int releases = 0;
    clr::Thread thread(exactHeap());
    {
        clr::Root<Counted *> *held = nullptr;
        Coroutine holder([&](Coroutine &self) {
            clr::Root<Counted *> root = newCounted(releases);
            held = &root;
            self.yield();
        });
        holder.resume();
        CHECK_EQ(rootCount(), 0);
        Counted *before = *held;
        clr::collect(0);
        CHECK_NE(held->get(), before);
        CHECK_EQ(releases, 0);
    }
    clr::collect();
    CHECK_EQ(releases, 1);
}

static void storeIntoIdleStack(const clr::Fiber &fiber, clr::Root<Link *> &root) {
    clr::collect();
    clr::collect();
    Link *before = root = newLink(7);
    fiber.barrier();
    clr::collect(0);
    CHECK_NE(root.get(), before);
    CHECK_EQ(root->id, 7);
}

TEST(the_barrier_reports_a_store_into_an_idle_stack) {
    clr::Thread thread(clr::Heap({CLR_HEAP_EXACT_ROOTS | CLR_HEAP_SKIP_IDLE_FIBERS, {"HeapVerify=1"}}));
    clr::Root<Link *> own, *theirs = nullptr;
    Coroutine other([&](Coroutine &self) {
        clr::Root<Link *> root;
        theirs = &root;
        storeIntoIdleStack(self.home, own);
        self.yield();
    });
    other.resume();
    storeIntoIdleStack(other.fiber, *theirs);
}

TEST(misused_fibers_throw) {
    char stack[64];
    CHECK_THROWS(clr::Fiber(stack, sizeof stack), CLR_INVALID_OPERATION, "in no heap");
    clr::Heap heap = exactHeap();
    clr::Thread thread(heap);
    CHECK_THROWS(clr::Fiber(nullptr, 4096), CLR_ARGUMENT_NULL, "stack");
    CHECK_THROWS(clr::Fiber(stack, 0), CLR_ARGUMENT_OUT_OF_RANGE, "size is 0");
    clr::Fiber home, fiber(stack, sizeof stack);
    {
        clr::Thread elsewhere(exactHeap());
        CHECK_THROWS(home.reportSwitch(), CLR_INVALID_OPERATION, "another thread or heap");
        CHECK_THROWS(fiber.barrier(), CLR_INVALID_OPERATION, "another thread or heap");
    }
    clr::Native native;
    CHECK_THROWS(fiber.reportSwitch(), CLR_INVALID_OPERATION, "native mode");
    std::thread([&] {
        clr::Thread other(heap);
        CHECK_THROWS(fiber.reportSwitch(), CLR_INVALID_OPERATION, "another thread or heap");
    }).join();
}

TEST(a_switch_that_the_library_refuses_throws) {
    clr::Thread thread(exactHeap());
    char stack[64];
    clr::Fiber fiber(stack, sizeof stack);
    clr::check(ClrEnterNative(clr::Thread::current()));
    CHECK_THROWS(fiber.reportSwitch(), CLR_INVALID_OPERATION, "native mode");
    CHECK_THROWS(fiber.barrier(), CLR_INVALID_OPERATION, "native mode");
    clr::check(ClrLeaveNative(clr::Thread::current()));
}

static void outliveTheThread(const void *) {
    char stack[64];
    std::optional<clr::Fiber> fiber;
    clr::Thread thread;
    fiber.emplace(stack, sizeof stack);
}

static void endWhileRunning(const void *) {
    clr::Thread thread;
    Coroutine([](Coroutine &self) { self.fiber.~Fiber(); }).resume();
}

TEST(a_fiber_that_ends_out_of_place_is_named) {
    CHECK_ABORTS(outliveTheThread, nullptr, "clr::Fiber must end in its clr::Thread");
    CHECK_ABORTS(endWhileRunning, nullptr, "which a thread is on");
}

#include "actors.hpp"

#include "world.hpp"

namespace model {

Helper::Helper(World &world, bool detaches) : world(world), detaches(detaches), thread([this] { serve(); }) {}

Helper::~Helper() {
    takeTurn(nullptr);
    thread.join();
}

void Helper::run(const std::function<void()> &work) { takeTurn(&work); }

void Helper::takeTurn(const std::function<void()> *work) {
    Mutator *mutator = world.mutator;
    Actor *actor = world.actor;
    EXPECT_OK(ClrEnterNative(mutator->thread));
    {
        std::unique_lock lock(mutex);
        job = work;
        hasTurn = true;
        turnChanged.notify_all();
        turnChanged.wait(lock, [&] { return !hasTurn; });
    }
    EXPECT_OK(ClrLeaveNative(mutator->thread));
    world.mutator = mutator;
    world.actor = world.stackOwner = actor;
}

void Helper::serve() {
    isHostThread = true;
    Variables variables;
    Mutator mutator;
    std::unique_lock lock(mutex);
    for (bool isLast = false; !isLast; hasTurn = false, turnChanged.notify_all()) {
        turnChanged.wait(lock, [&] { return hasTurn; });
        mutator.thread = ClrAttachThread(world.heap);
        EXPECT(mutator.thread, "%s", ClrLastErrorMessage());
        world.mutator = &mutator;
        world.actor = world.stackOwner = this;
        if (!locals) world.addLocals(*this, variables);
        isLast = !job;
        if (isLast) {
            ClrPopRoots(mutator.thread, ClrMarkRoots(mutator.thread));
            world.removeRoots(*locals);
            if (detaches) EXPECT_OK(ClrDetachThread(mutator.thread));
        } else {
            (*job)();
            EXPECT_OK(ClrEnterNative(mutator.thread));
        }
    }
}

namespace {

constexpr size_t STACK_SIZE = 512 << 10;

// The function of a context takes no arguments.
thread_local Fiber *starting;

} // namespace

Fiber::Fiber(World &world) : world(world), stack(new char[STACK_SIZE]) {
    prepare_context(&own, stack.get(), STACK_SIZE, serve, nullptr);
    fiber = ClrCreateFiber(world.thread(), stack.get(), STACK_SIZE);
    EXPECT(fiber, "%s", ClrLastErrorMessage());
}

Fiber::~Fiber() {
    EXPECT_OK(ClrDestroyFiber(world.thread(), fiber));
    if (locals) world.removeRoots(*locals);
}

void Fiber::run(const std::function<void()> &work) {
    job = &work;
    starting = this;
    world.actor = this;
    EXPECT_OK(ClrSwitchFiber(world.thread(), fiber));
    switch_context(&caller, &own);
    world.actor = world.stackOwner;
}

void Fiber::serve() {
    Fiber &self = *starting;
    Variables variables;
    self.world.addLocals(self, variables);
    for (;;) {
        (*self.job)();
        EXPECT_OK(ClrSwitchFiber(self.world.thread(), nullptr));
        switch_context(&self.own, &self.caller);
    }
}

} // namespace model

// clrheap.hpp: heaps, threads, native mode, settings and errors.
#include <optional>
#include <thread>

#include "cpp_fixtures.hpp"

// The `new` that fails, counting down. Negative means none.
static thread_local int newsUntilFailure = -1;

NOINLINE void *operator new(size_t size) {
    if (newsUntilFailure >= 0 && newsUntilFailure-- == 0) throw std::bad_alloc();
    return malloc(size);
}
NOINLINE void operator delete(void *memory) noexcept { free(memory); }
NOINLINE void operator delete(void *memory, size_t) noexcept { free(memory); }

static ClrHeap *currentHeap() { return ClrHeapOf(clr::Thread::current()); }

// It would wait for ever for a thread that is running in the heap.
static void collectOnAnotherThread(const clr::Heap &heap) {
    std::thread([&] {
        clr::Thread thread(heap);
        clr::collect(2, CLR_COLLECT_COMPACTING);
    }).join();
}

TEST(a_heap_ends_with_its_last_owner) {
    int releases = 0;
    std::optional<clr::Heap> heap = exactHeap();
    ClrHeap *id = heap->get();
    {
        clr::Thread thread(*heap);
        heap.reset();
        clr::Root<Counted *> kept = newCounted(releases);
        clr::collect();
        CHECK_EQ(releases, 0);
    }
    CHECK_EQ(releases, 1);
    CHECK_THROWS(clr::check(ClrAttachThread(id)), CLR_ARGUMENT, "destroyed");
}

TEST(a_thread_detaches_at_the_end_of_its_scope) {
    clr::Heap heap = exactHeap();
    {
        clr::Thread thread(heap);
        newLink(1);
        CHECK_GT(GetAllocatedBytesForCurrentThread(), 0);
    }
    CHECK_THROWS(newLink(1), CLR_INVALID_OPERATION, "make a clr::Thread");
    collectOnAnotherThread(heap);
    clr::Thread again(heap);
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), 0);
}

TEST(thread_scopes_nest) {
    clr::Heap first = exactHeap(), second = exactHeap();
    clr::Thread outer(first);
    clr::Root<Link *> kept = newLink(7);
    {
        clr::Thread middle(second);
        {
            clr::Thread inner(first), same(first);
            CHECK_EQ(currentHeap(), first.get());
            clr::collect();
        }
        CHECK_EQ(currentHeap(), second.get());
        collectOnAnotherThread(first);
        clr::collect();
    }
    clr::collect();
    CHECK_EQ(ClrCollectionCount(clr::Thread::current(), 2), 3);
    CHECK_EQ(kept->id, 7);
}

TEST(a_borrowed_record_stays_attached) {
    ClrThread *record = ClrCurrentThread();
    {
        clr::Thread thread(record);
        newLink(1);
    }
    CHECK_EQ(GetAllocatedBytesForCurrentThread(), sizeof(void *) + sizeof(Link));
    CHECK_EQ(ClrCollect(record, 0, CLR_COLLECT_BLOCKING), CLR_OK);
}

TEST(a_scope_puts_back_what_c_code_had_set_up) {
    clr::Heap heap = exactHeap();
    ClrThread *native = ClrAttachThread(heap.get()), *running = ClrAttachThread(nullptr);
    { clr::Thread thread(heap); }
    CHECK_EQ(ClrFindThread(heap.get()), native);
    CHECK_EQ(ClrRunningThread(), running);
    { clr::Thread thread; }
    CHECK_EQ(ClrRunningThread(), running);
    clr::check(ClrEnterNative(running));
    { clr::Thread thread; }
    CHECK_EQ(ClrFindThread(nullptr), running);
    CHECK(!ClrRunningThread());
}

static void endThreadsOutOfOrder(const void *) {
    std::optional<clr::Thread> outer(std::in_place), inner(std::in_place);
    outer.reset();
}

TEST(threads_that_end_out_of_order_are_named) {
    CHECK_ABORTS(endThreadsOutOfOrder, nullptr, "clr::Thread must end");
}

TEST(native_mode_lets_others_collect_and_ends_with_an_exception) {
    clr::Heap heap = exactHeap();
    clr::Thread thread(heap);
    clr::Root<Link *> kept = newLink(7);
    Link *before = kept;
    auto blockThenAllocate = [&] {
        clr::Native native;
        {
            clr::Thread callback(heap);
            newLink(1);
        }
        collectOnAnotherThread(heap);
        CHECK_THROWS(clr::Root<Link *>(), CLR_INVALID_OPERATION, "native mode");
        newLink(2);
    };
    CHECK_THROWS(blockThenAllocate(), CLR_INVALID_OPERATION, "native mode");
    CHECK_NE(kept.get(), before);
    clr::collect();
    CHECK_EQ(kept->id, 7);
}

TEST(a_poll_lets_another_thread_collect) {
    clr::Heap heap = exactHeap();
    clr::Thread thread(heap);
    std::thread other(collectOnAnotherThread, heap);
    while (ClrCollectionCount(clr::Thread::current(), 2) == 0) clr::poll();
    clr::Native native;
    other.join();
}

TEST(collections_are_deferred_for_a_scope) {
    clr::Thread thread(exactHeap("GCStress=1"));
    {
        clr::DeferCollections defer;
        newLink(1);
        CHECK_EQ(ClrCollectionCount(clr::Thread::current(), 0), 0);
    }
    newLink(2);
    CHECK_GT(ClrCollectionCount(clr::Thread::current(), 0), 0);
}

TEST(failures_are_exceptions_and_leave_the_heap_usable) {
    CHECK_THROWS(exactHeap("GCHeapHardLimit=plenty"), CLR_CONFIGURATION, "plenty");
    CHECK_THROWS(clr::Heap({0, {}, {}, "missing.json"}), CLR_CONFIGURATION, "missing.json");
    clr::Thread thread(exactHeap("GCHeapHardLimit=32M"));
    CHECK_THROWS(clr::make<clr::Array<char>>(64 * MIB), CLR_OUT_OF_MEMORY, "OutOfMemoryException: ");
    CHECK_THROWS(clr::collect(-1), CLR_ARGUMENT_OUT_OF_RANGE, "-1");
    CHECK_EQ(clr::make<clr::Array<char>>(MIB)->size(), MIB);
}

TEST(configuration_variables_are_the_public_settings) {
    clr::configureDefaultHeap({0, {"GCHeapHardLimit=64M", "System.GC.RetainVM=true"}});
    clr::Thread thread;
    clr::ConfigurationVariables variables = clr::GetConfigurationVariables();
    CHECK_EQ(std::get<int64_t>(variables.at("GCHeapHardLimit")), 64 * MIB);
    CHECK(std::get<bool>(variables.at("RetainVM")));
    CHECK_TEXT(std::get<std::string>(variables.at("GCHeapAffinitizeRanges")).c_str(), "");
    CHECK_EQ(variables.count("HeapVerify") + variables.count("GCStress"), 0);

    clr::Thread other(exactHeap("GCHeapHardLimit=32M"));
    CHECK_EQ(std::get<int64_t>(clr::GetConfigurationVariables().at("GCHeapHardLimit")), 32 * MIB);
    CHECK_THROWS(clr::configureDefaultHeap({}), CLR_INVALID_OPERATION, "already started");
}

TEST(an_exception_in_a_callback_is_thrown_after_the_library_returns) {
    clr::Thread thread;
    newsUntilFailure = 3;
    try {
        clr::GetConfigurationVariables();
        FAIL("nothing was thrown");
    } catch (const std::bad_alloc &) {
        CHECK_EQ(clr::GetConfigurationVariables().count("GCHeapHardLimit"), 1);
    }
}

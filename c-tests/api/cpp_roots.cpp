// clrheap.hpp: roots, handles and pins.
#include <optional>
#include <thread>

#include "cpp_fixtures.hpp"

static_assert(!std::is_copy_constructible_v<clr::Handle<Link *>>);
static_assert(std::is_nothrow_move_constructible_v<clr::Handle<Link *>>);

TEST(a_root_and_its_copy_follow_the_object) {
    clr::Thread thread(exactHeap());
    const clr::Root<Link *> root = newLink(7);
    clr::Root<Link *> copy = root, assigned;
    assigned = root;
    clr::Root<int64_t *> interior = &root->id;
    Link *before = root;
    clr::collect(0);
    CHECK_NE(root.get(), before);
    CHECK(copy == root && assigned == root && interior == &root->id);
    CHECK_EQ(*interior, 7);
}

static void throwFromDepth(int depth) {
    clr::Root<Link *> root = newLink(depth);
    if (depth == 0) clr::collect(-1);
    if (depth > 0) throwFromDepth(depth - 1);
}

TEST(an_exception_pops_the_roots_that_it_passes) {
    clr::Thread thread(exactHeap());
    clr::Root<Link *> kept = newLink(7);
    CHECK_THROWS(throwFromDepth(100), CLR_ARGUMENT_OUT_OF_RANGE, "generation");
    CHECK_EQ(rootCount(), 1);
    clr::collect();
    CHECK_EQ(kept->id, 7);
}

TEST(roots_end_in_any_order) {
    clr::Thread thread(exactHeap());
    int order[] = {0, 1, 2, 3};
    do {
        int releases[4] = {};
        std::optional<clr::Root<Counted *>> roots[4];
        for (int i = 0; i < 4; i++) roots[i].emplace(newCounted(releases[i]));
        for (int ended : order) {
            roots[ended].reset();
            clr::collect();
            for (int i = 0; i < 4; i++) CHECK_EQ(releases[i], !roots[i]);
        }
        CHECK_EQ(rootCount(), 0);
    } while (std::next_permutation(order, order + 4));
}

static void outliveTheThread(const void *) {
    std::optional<clr::Root<Link *>> root;
    clr::Thread thread;
    root.emplace();
}

TEST(a_root_that_outlives_its_thread_is_named) {
    CHECK_ABORTS(outliveTheThread, nullptr, "clr::Root", "Handle");
}

TEST(a_root_stack_holds_what_is_below_its_top) {
    int releases = 0;
    clr::Thread thread(exactHeap());
    {
        clr::RootStack<Counted *> stack(3);
        CHECK_THROWS(stack.pop(), CLR_INVALID_OPERATION, "empty");
        for (int i = 0; i < 3; i++) stack.push(newCounted(releases));
        CHECK_THROWS(stack.push(nullptr), CLR_INVALID_OPERATION, "full");
        Counted *before = stack.at(0);
        stack.pop();
        stack.truncate(3);
        clr::collect(0);
        CHECK_EQ(releases, 1);
        CHECK_NE(stack.at(0), before);
        CHECK_THROWS(stack.at(2), CLR_ARGUMENT_OUT_OF_RANGE, "index is 2");
    }
    clr::collect();
    CHECK_EQ(releases, 3);
}

TEST(handles_live_in_containers_and_weak_ones_are_cleared) {
    clr::Thread thread(exactHeap());
    std::vector<clr::Handle<Link *>> handles;
    for (int i = 0; i < 100; i++) handles.emplace_back(newLink(i));
    clr::WeakHandle<Link *> first(handles[0].get()), last(handles[99].get());
    handles.erase(handles.begin());
    clr::collect();
    for (int i = 0; i < 99; i++) CHECK_EQ(handles[i]->id, i + 1);
    CHECK(!first.get() && last.get() == handles[98].get());
    handles[98].reset();
    clr::collect();
    CHECK(!last.get() && !handles[98].get());
}

TEST(a_long_weak_handle_follows_a_resurrection) {
    clr::Thread thread(exactHeap());
    Link *link = newLink(7);
    clr::WeakHandle<Link *> weak(link);
    clr::LongWeakHandle<Link *> tracking(link);
    clr::check(ClrRegisterForFinalize(clr::Thread::current(), clr::raw(link), nullptr));
    clr::collect();
    CHECK(!weak.get() && tracking->id == 7);
    CHECK(ClrNextFinalizable(clr::Thread::current(), nullptr));
    clr::collect();
    CHECK(!tracking.get());
}

TEST(a_handle_outlives_its_thread_and_its_heap) {
    int releases = 0;
    clr::Handle<Counted *> dropped, last;
    {
        clr::Heap heap = exactHeap();
        std::thread([&] {
            clr::Thread thread(heap);
            dropped = clr::Handle<Counted *>(newCounted(releases));
            last = clr::Handle<Counted *>(newCounted(releases));
        }).join();
        CHECK_THROWS(last.get(), CLR_INVALID_OPERATION, "in no heap");
        dropped.reset();
        clr::Thread thread(heap);
        clr::check(ClrCollect(clr::Thread::current(), 2, CLR_COLLECT_BLOCKING));
        CHECK_EQ(releases, 1);
        CHECK_EQ(last->releases, &releases);
    }
    CHECK_EQ(releases, 2);
    clr::Thread other(exactHeap());
    CHECK_THROWS(last.get(), CLR_ARGUMENT, "another heap");
    last.reset();
}

TEST(a_pin_holds_its_object_in_place_until_it_ends) {
    clr::Thread thread(exactHeap());
    clr::Root<Link *> root = newLink(7);
    {
        clr::Pin<Link *> first(root), second = std::move(first), pin(nullptr);
        pin = std::move(second);
        clr::collect(0);
        CHECK(pin.get() == root && !first.get() && !second.get());
        clr::Native native;
        CHECK_EQ(pin->id, 7);
    }
    Link *before = root;
    clr::collect(2, CLR_COLLECT_COMPACTING);
    CHECK_NE(root.get(), before);
}

// Overwrites the dead frames in which a conservative scan might find a pointer by luck.
NOINLINE static void wipeStack() {
    char bytes[16 * KIB] = {};
    clr::keepAlive(bytes);
}

TEST(conservative_roots_keep_views_and_kept_objects) {
    int releases = 0;
    clr::Thread thread(clr::Heap({0, {"GCStress=1", "HeapVerify=1"}}));
    Counted *counted = newCounted(releases);
    std::u16string_view view = clr::String::from(u"only a view of this")->view().substr(7);
    wipeStack();
    for (int i = 0; i < 20; i++) clr::String::from(u"XXXXXXXXXXXXXXXXXXX");
    clr::collect(2, CLR_COLLECT_COMPACTING);
    CHECK(view == u"view of this");
    CHECK_EQ(releases, 0);
    clr::keepAlive(counted);
}

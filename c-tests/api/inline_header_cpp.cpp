// The headers from C++17: every case of inline_header.c, and what only C++ has.
#include <stdexcept>
#include <thread>
#include <type_traits>
#include <vector>

#include "inline_header.c"

static_assert(std::is_standard_layout_v<ClrThread> && std::is_trivially_copyable_v<ClrTypeDescriptor>);

namespace {

class RootScope {
  public:
    explicit RootScope(ClrThread *thread) : thread_(thread), mark_(ClrMarkRoots(thread)) {}
    RootScope(const RootScope &) = delete;
    RootScope &operator=(const RootScope &) = delete;
    ~RootScope() { ClrRestoreRoots(thread_, mark_); }

  private:
    ClrThread *thread_;
    size_t mark_;
};

void throw_from_depth(ClrThread *thread, int depth) {
    RootScope scope(thread);
    Node *node = new_node(thread, depth);
    ClrPushRoot(thread, &node);
    if (depth > 0) throw_from_depth(thread, depth - 1);
    if (node->id == 0) throw std::runtime_error("thrown by the VM");
}

template <typename Owner, typename Value>
void store(ClrThread *thread, Owner *owner, Value *Owner::*field, Value *value) {
    CLR_STORE(thread, owner->*field, value);
}

} // namespace

TEST(an_exception_unwinds_root_scopes) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *outer = new_node(thread, 1);
    ClrPushRoot(thread, &outer);
    try {
        throw_from_depth(thread, 100);
        FAIL("nothing was thrown");
    } catch (const std::runtime_error &) {
        CHECK_EQ(ClrMarkRoots(thread), 1);
    }
    CHECK_EQ(live_bytes(thread).small, NODE_BYTES);
}

TEST(a_store_works_in_a_template_and_takes_nullptr) {
    ClrThread *thread = start_exact_heap("HeapVerify=1");
    Node *owner = new_node(thread, 0);
    ClrPushRoot(thread, &owner);
    make_old(thread);
    Node *young = new_node(thread, 1);
    store(thread, owner, &Node::next, young);
    collect(thread, 0);
    CHECK_MOVED(owner->next, young, 1);
    CLR_STORE(thread, owner->next, nullptr);
    CHECK_EQ(live_bytes(thread).small, NODE_BYTES);
}

TEST(standard_threads_attach_and_leave) {
    ClrThread *thread = start_conservative_heap("");
    CHECK_OK(ClrEnterNative(thread));
    std::vector<std::thread> workers;
    for (int i = 0; i < 4; i++)
        workers.emplace_back([] { CHECK_LIST(new_list(ClrCurrentThread(), 100000), 100000); });
    for (std::thread &worker : workers) worker.join();
    CHECK_OK(ClrLeaveNative(thread));
    CHECK_LT(ClrGetTotalMemory(thread, true), 100000 * NODE_BYTES);
}

// Part of clrheap.hpp: heaps, and the scopes in which a thread works in them.
#ifndef CLRHEAP_HEAPS_HPP
#define CLRHEAP_HEAPS_HPP

#include <memory>
#include <utility>
#include <vector>

#include "error.hpp"

namespace clr {

// ClrHeapOptions, with strings that it owns.
struct HeapOptions {
    uint32_t flags = 0;
    std::vector<std::string> settings = {};
    ClrValueEncoding values = {};
    std::string configFile = {};
};

class Thread;

namespace detail {

// Visible, so that a program and its shared libraries have one of each. `running` is null in native mode.
CLR_PRIVATE_VISIBLE inline thread_local ClrThread *running = nullptr;
CLR_PRIVATE_VISIBLE inline thread_local Thread *innermost = nullptr;

template <class Call> auto withOptions(const HeapOptions &options, Call call) {
    std::vector<const char *> settings;
    for (const std::string &setting : options.settings) settings.push_back(setting.c_str());
    settings.push_back(nullptr);
    const char *file = options.configFile.empty() ? nullptr : options.configFile.c_str();
    ClrHeapOptions plain = {sizeof plain, options.flags, settings.data(), file, options.values};
    return check(call(&plain));
}

class OwnedHandle;

} // namespace detail

// ClrConfigureDefaultHeap. Never collects.
inline void configureDefaultHeap(const HeapOptions &options) {
    detail::withOptions(options, ClrConfigureDefaultHeap);
}

// A heap. Copies share it, and it is destroyed when the last Heap and the last Thread in it are gone, which
// may collect in the heap that the thread then runs in. Making one never collects.
class Heap {
  public:
    explicit Heap(const HeapOptions &options = {})
        : heap_(detail::withOptions(options, ClrCreateHeap), destroy) {}

    // These leave no moves, after which a Heap would be empty.
    Heap(const Heap &) = default;
    Heap &operator=(const Heap &) = default;

    ClrHeap *get() const noexcept { return heap_.get(); }

  private:
    friend Thread;

    static void destroy(ClrHeap *heap) noexcept {
        if (ClrDestroyHeap(heap) != CLR_OK) detail::abortFor(ClrLastErrorMessage());
    }

    std::shared_ptr<ClrHeap> heap_;
};

// A scope in which the calling thread runs in one heap. Scopes nest, also for one heap and inside a Native,
// and each puts back what it found. Only one that has attached the thread detaches it. Both ends may collect,
// in either heap.
class Thread : detail::Immovable {
  public:
    // In the default heap.
    Thread() { enter(nullptr); }

    explicit Thread(const Heap &heap) : heap_(heap.heap_) { enter(heap.get()); }

    // In the heap of a record that C code has made.
    explicit Thread(ClrThread *attached) { enter(check(ClrHeapOf(attached))); }

    ~Thread() {
        if (detail::innermost != this || detail::running != record_)
            detail::abortFor("a clr::Thread must end on its own thread, after the scopes inside it");
        detail::innermost = outer_;
        detail::running = before_;
        if (ranIn_ == id_) return;
        if (!wasAttached_) ClrDetachThread(record_);
        if (ClrThread *previous = ranIn_ ? ClrFindThread(ranIn_) : nullptr) {
            ClrLeaveNative(previous);
        } else if (wasAttached_) {
            ClrEnterNative(record_);
        }
    }

    // The record of the innermost Thread, for the C API. Throws if there is none, or inside a Native. Never
    // collects.
    static ClrThread *current() {
        if (CLR_UNLIKELY(!detail::running)) throwNotRunning();
        return detail::running;
    }

  private:
    friend detail::OwnedHandle;

    void enter(ClrHeap *heap) {
        if (ClrThread *previous = ClrRunningThread()) ranIn_ = ClrHeapOf(previous);
        wasAttached_ = ClrFindThread(heap);
        record_ = check(ClrAttachThread(heap));
        id_ = ClrHeapOf(record_);
        outer_ = detail::innermost;
        // The destructor takes the address out again, but GCC warns of it unless its origin is hidden.
        Thread *volatile self = this;
        detail::innermost = self;
        before_ = std::exchange(detail::running, record_);
    }

    [[noreturn]] CLR_PRIVATE_COLD static void throwNotRunning() {
        throw Error(CLR_INVALID_OPERATION, detail::innermost
                                               ? "the thread is in native mode, inside a clr::Native"
                                               : "the thread is in no heap; make a clr::Thread first");
    }

    std::shared_ptr<ClrHeap> heap_;
    bool wasAttached_;
    ClrHeap *id_, *ranIn_ = nullptr;
    ClrThread *record_, *before_;
    Thread *outer_;
};

// A scope in native mode, in which the thread may block. It must touch no Root and no object that is not
// pinned; allocating, storing into a Field and making a Root throw. Collections may run from start to end.
class Native : detail::Immovable {
  public:
    Native() {
        check(ClrEnterNative(record_));
        detail::running = nullptr;
    }

    ~Native() {
        if (detail::innermost != scope_)
            detail::abortFor("a clr::Native must end in the clr::Thread that it began in");
        ClrLeaveNative(record_);
        detail::running = record_;
    }

  private:
    ClrThread *record_ = Thread::current();
    Thread *scope_ = detail::innermost;
};

// A scope in which nothing in the heap moves or dies: ClrDeferCollections. Neither end collects.
class DeferCollections : detail::Immovable {
  public:
    DeferCollections() { check(ClrDeferCollections(record_)); }

    ~DeferCollections() {
        if (detail::running != record_)
            detail::abortFor("a clr::DeferCollections must end in its clr::Thread");
        ClrAllowCollections(record_);
    }

  private:
    ClrThread *record_ = Thread::current();
};

// ClrCollect. Collects.
inline void collect(int32_t generation = 2, uint32_t mode = CLR_COLLECT_BLOCKING) {
    check(ClrCollect(Thread::current(), generation, mode));
}

// Lets another thread's collection run. Call it in loops that may run long without allocating. May collect.
inline void poll() { ClrPoll(Thread::current()); }

} // namespace clr

#endif

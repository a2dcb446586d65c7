// Part of clrheap.hpp: roots for local variables. Nothing here collects.
#ifndef CLRHEAP_ROOTS_HPP
#define CLRHEAP_ROOTS_HPP

#include <algorithm>

#include "types.hpp"

namespace clr {

namespace detail {

inline void requireRunningIn(ClrThread *record) noexcept {
    if (CLR_UNLIKELY(running != record))
        abortFor(
            "a clr::Root or RootStack must end in its clr::Thread, outside native mode; a Handle need not");
}

// Takes an entry from under later ones. It is gone already if ClrRestoreRoots has dropped it.
CLR_PRIVATE_COLD inline void removeBuriedRoot(ClrThread *record, void *entry) noexcept {
    void **end = record->roots + (std::min)(record->rootCount, record->rootCapacity);
    record->rootCount -= static_cast<size_t>(end - std::remove(record->roots, end, entry));
}

} // namespace detail

// A local variable that keeps its object alive and follows it when it moves. V is as for a Field. A copy is a
// root of its own. Roots may end in any order, but only the newest does so in constant time: use Handles in
// containers, and for whatever outlives the Thread.
template <class V> class Root {
  public:
    Root(V value = V()) : value_(value) {
        ClrPrivatePush(record_, reinterpret_cast<uintptr_t>(entry()));
        if (CLR_UNLIKELY(record_->rootCount > record_->rootCapacity)) {
            ClrPopRoots(record_, 1);
            throw Error(CLR_OUT_OF_MEMORY, "there is no memory for another root");
        }
    }

    Root(const Root &other) : Root(other.get()) {}

    // So that `Root<Node *> next = node->next` needs no second conversion.
    template <class Other,
              class = std::enable_if_t<std::is_class_v<Other> && std::is_convertible_v<const Other &, V>>>
    Root(const Other &other) : Root(static_cast<V>(other)) {}

    ~Root() {
        detail::requireRunningIn(record_);
        size_t last = record_->rootCount - 1;
        if (CLR_UNLIKELY(last >= record_->rootCapacity || record_->roots[last] != entry())) {
            detail::removeBuriedRoot(record_, entry());
        } else {
            ClrPopRoots(record_, 1);
        }
    }

    Root &operator=(const Root &other) noexcept { return *this = other.get(); }

    template <class Other = V, class = std::enable_if_t<std::is_convertible_v<const Other &, V>>>
    Root &operator=(const Other &value) {
        value_ = value;
        return *this;
    }

    V get() const noexcept { return value_; }
    operator V() const noexcept { return value_; }
    V operator->() const noexcept { return value_; }
    decltype(auto) operator*() const noexcept { return *value_; }

  private:
    void *entry() noexcept { return reinterpret_cast<char *>(&value_) + detail::slotKind<V>(); }

    ClrThread *record_ = Thread::current();
    // The collector writes to it, so the compiler must not take that of a const Root for a constant.
    mutable V value_;
};

// A stack of roots with a fixed capacity, such as an interpreter's values. What is popped is no longer a
// root. References to its elements stay good across collections. Like a Root, it ends in its Thread.
template <class V> class RootStack : detail::Immovable {
  public:
    explicit RootStack(uint32_t capacity) : slots_(capacity), top_(slots_.data()) {
        ClrRootRange range = {
            sizeof range, top_, {0, capacity, detail::slotKind<V>(), sizeof(V), 0, 0, 0, 0, 0}, &top_};
        check(ClrAddRootRange(record_, &range));
    }

    ~RootStack() {
        detail::requireRunningIn(record_);
        ClrRemoveRoots(record_, slots_.data());
    }

    size_t size() const noexcept { return static_cast<size_t>(top_ - slots_.data()); }

    // These three throw where they would leave the stack's bounds.
    void push(V value) {
        if (size() == slots_.size()) throw Error(CLR_INVALID_OPERATION, "the root stack is full");
        *top_++ = value;
    }

    V pop() {
        if (size() == 0) throw Error(CLR_INVALID_OPERATION, "the root stack is empty");
        return *--top_;
    }

    V &at(size_t index) {
        if (index < size()) return slots_[index];
        throw Error(CLR_ARGUMENT_OUT_OF_RANGE, "index is " + std::to_string(index) +
                                                   ", but the root stack holds " + std::to_string(size()));
    }

    // Pops all but the lowest `count`.
    void truncate(size_t count) noexcept { top_ = slots_.data() + (std::min)(count, size()); }

  private:
    ClrThread *record_ = Thread::current();
    std::vector<V> slots_;
    V *top_;
};

// With conservative roots, keeps an object alive up to here. The optimiser drops a pointer after its last
// use, and `release()` could then free memory that was reached through it and is still in use.
inline void keepAlive(const void *object) noexcept { detail::use(object); }

} // namespace clr

#endif

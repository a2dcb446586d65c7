// Part of clrheap.hpp: references that may be kept anywhere. Nothing here collects.
#ifndef CLRHEAP_HANDLES_HPP
#define CLRHEAP_HANDLES_HPP

#include "types.hpp"

namespace clr {

namespace detail {

// Owns a ClrHandle. It keeps no ClrThread, which might be freed first.
class OwnedHandle {
  public:
    OwnedHandle() = default;

    OwnedHandle(const Object *target, uint32_t kind) {
        ClrThread *record = Thread::current();
        heap_ = innermost->id_;
        handle_ = check(ClrCreateHandle(record, raw(target), kind));
    }

    OwnedHandle(OwnedHandle &&other) noexcept { swap(other); }

    OwnedHandle &operator=(OwnedHandle &&other) noexcept {
        OwnedHandle(std::move(other)).swap(*this);
        return *this;
    }

    ~OwnedHandle() {
        // If the heap has gone, so has the handle.
        if (handle_) ClrFreeHandleIn(heap_, handle_);
    }

    template <class V> V target() const {
        if (!handle_) return nullptr;
        ClrThread *record = Thread::current();
        if (innermost->id_ != heap_)
            throw Error(CLR_ARGUMENT, "the handle is of another heap than the thread");
        auto read = [&] { return ClrGetHandleTarget(record, handle_); };
        ClrObject *target = read();
        return reinterpret_cast<V>(target ? target : checkOptional(read));
    }

  private:
    void swap(OwnedHandle &other) noexcept {
        std::swap(handle_, other.handle_);
        std::swap(heap_, other.heap_);
    }

    ClrHandle *handle_ = nullptr;
    ClrHeap *heap_ = nullptr;
};

} // namespace detail

// Keeps an object alive from a container, a global or another thread. V is a pointer to an Object. It can be
// moved, which leaves null, and is read in any Thread of its heap; elsewhere reading throws.
//
// It may end anywhere, even after its heap.
template <class V, uint32_t Kind = CLR_HANDLE_STRONG> class Handle {
  public:
    Handle() = default;
    explicit Handle(V target) : handle_(target, Kind) {}

    V get() const { return handle_.target<V>(); }
    V operator->() const { return get(); }
    decltype(auto) operator*() const { return *get(); }

    void reset() noexcept { handle_ = detail::OwnedHandle(); }

  private:
    detail::OwnedHandle handle_;
};

// The same, but these keep nothing alive, and read as null once the object is dead: before any finalization,
// or only when it is gone for good.
template <class V> using WeakHandle = Handle<V, CLR_HANDLE_WEAK>;
template <class V> using LongWeakHandle = Handle<V, CLR_HANDLE_WEAK_LONG>;

// Keeps an object alive and in place. It is like a Handle, but may also be read in native mode.
template <class V> class Pin {
  public:
    explicit Pin(V target) : handle_(target, CLR_HANDLE_PINNED), target_(target) {}

    Pin(Pin &&other) noexcept
        : handle_(std::move(other.handle_)), target_(std::exchange(other.target_, nullptr)) {}

    Pin &operator=(Pin &&other) noexcept {
        handle_ = std::move(other.handle_);
        target_ = std::exchange(other.target_, nullptr);
        return *this;
    }

    V get() const noexcept { return target_; }
    V operator->() const noexcept { return target_; }
    decltype(auto) operator*() const noexcept { return *target_; }

  private:
    detail::OwnedHandle handle_;
    V target_;
};

} // namespace clr

#endif

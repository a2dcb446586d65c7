// Part of clrheap.hpp: fields, arrays and allocation.
#ifndef CLRHEAP_OBJECTS_HPP
#define CLRHEAP_OBJECTS_HPP

#include "types.hpp"

namespace clr {

// A member or an element of a heap object that may refer to another, and applies the write barrier. V is a
// pointer to an Object, a pointer to any other thing inside an object, or a class that holds a value in the
// heap's value encoding. Nothing here collects.
//
// Anywhere but in the heap a Field would keep nothing alive, so `auto copy = node->next` does not compile and
// constructing one throws. There is no `set(value)`, which would find the owner before `value` could move it.
template <class V> class Field {
  public:
    Field() {
        if (!detail::survey)
            throw Error(CLR_INVALID_OPERATION,
                        "a clr::Field belongs in a heap object; use a Root or a Handle");
        detail::survey->add(this, detail::slotKind<V>(), sizeof(V));
    }

    Field(const Field &) = delete;

    Field &operator=(V value) {
        ClrPrivateStore(Thread::current(), words_, &value, sizeof value);
        return *this;
    }

    Field &operator=(const Field &other) { return *this = other.get(); }

    // Acquire pairs with the store's release, so that another thread's object is seen initialised.
    V get() const noexcept {
        uintptr_t copy[wordCount];
        for (size_t i = 0; i < wordCount; i++) copy[i] = detail::loadAcquire(&words_[i]);
        alignas(V) unsigned char bytes[sizeof(V)];
        return *static_cast<V *>(memcpy(bytes, copy, sizeof(V)));
    }
    operator V() const noexcept { return get(); }
    V operator->() const noexcept { return get(); }

  private:
    static constexpr size_t wordCount = sizeof(V) / sizeof(uintptr_t);

    uintptr_t words_[wordCount] = {};
};

// The base of a struct whose members are followed by a number of elements that is fixed at allocation:
// `struct Bytes : clr::WithTail<Bytes, char> { uint32_t hash; }`. An element is plain data, a Field, or a
// struct of both. Nothing here collects.
template <class Self, class Element> class WithTail : public Object {
  public:
    using TailOwner = Self;
    using value_type = Element;

    size_t size() const noexcept { return static_cast<size_t>(length_); }

    Element *data() noexcept {
        return reinterpret_cast<Element *>(reinterpret_cast<char *>(this) +
                                           detail::tailOffset<Self, Element>());
    }
    const Element *data() const noexcept { return const_cast<WithTail *>(this)->data(); }

    Element *begin() noexcept { return data(); }
    Element *end() noexcept { return data() + size(); }
    const Element *begin() const noexcept { return data(); }
    const Element *end() const noexcept { return data() + size(); }

    Element &operator[](size_t index) noexcept { return data()[index]; }
    const Element &operator[](size_t index) const noexcept { return data()[index]; }

    // The same, but these throw for an index out of range.
    Element &at(size_t index) { return data()[checked(index)]; }
    const Element &at(size_t index) const { return data()[checked(index)]; }

  private:
    size_t checked(size_t index) const {
        if (index < size()) return index;
        throw Error(CLR_ARGUMENT_OUT_OF_RANGE,
                    "index is " + std::to_string(index) + ", but the length is " + std::to_string(size()));
    }

    int32_t length_;
#if CLR_WORD_SIZE == 8
    [[maybe_unused]] uint32_t padding_;
#endif
};

// Elements alone: Array<double>, Array<Field<Node *>>.
template <class Element> struct Array final : WithTail<Array<Element>, Element> {};

namespace detail {

// The C API takes 32 bits, and a longer length must not wrap round to a short one.
inline int32_t narrowLength(int64_t length) {
    if (length == static_cast<int32_t>(length)) return static_cast<int32_t>(length);
    throw Error(length < 0 ? CLR_OVERFLOW : CLR_OUT_OF_MEMORY,
                "length is " + std::to_string(length) + ", which no object can have");
}

} // namespace detail

// A zeroed object. May collect.
template <class T> T *make() {
    static_assert(!detail::hasTail<T> && !std::is_same_v<T, String>, "this type needs a length");
    return reinterpret_cast<T *>(check(ClrNewSizedObject(Thread::current(), typeOf<T>(), sizeof(T))));
}

// A zeroed Array, or other object with a tail, of `length` elements. May collect.
template <class T> T *make(int64_t length) {
    static_assert(detail::hasTail<T>, "this type has no tail");
    return reinterpret_cast<T *>(
        check(ClrNewArray(Thread::current(), typeOf<T>(), detail::narrowLength(length))));
}

// ClrResizeArray: a copy with another length. May collect.
template <class T> [[nodiscard]] T *resize(T *array, int64_t length) {
    static_assert(detail::hasTail<T>, "this type has no tail");
    return reinterpret_cast<T *>(
        check(ClrResizeArray(Thread::current(), raw(array), detail::narrowLength(length))));
}

} // namespace clr

#endif

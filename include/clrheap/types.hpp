// Part of clrheap.hpp: heap types, which are worked out from C++ structs. Nothing here collects.
#ifndef CLRHEAP_TYPES_HPP
#define CLRHEAP_TYPES_HPP

#include <algorithm>
#include <new>
#include <string_view>
#include <type_traits>

#include "heaps.hpp"

namespace clr {

template <class T> const ClrType *typeOf();

// The first base of a struct that lives in the heap. Each member that refers to an object must be a Field.
// Instances start as zeros and are moved as bytes, so the struct has no constructor, default member values,
// destructor or virtual functions. It may have a `void release() noexcept`, which is its ClrReleaseFunc.
class Object {
  public:
    Object() = default;
    Object(const Object &) = delete;
    Object &operator=(const Object &) = delete;

    const ClrType *type() const noexcept { return type_; }

    // This object if its type is exactly T, or else null.
    template <class T> T *as() { return type_ == typeOf<T>() ? static_cast<T *>(this) : nullptr; }

  private:
    const ClrType *type_;
};

// An object as the C API takes it.
inline ClrObject *raw(const Object *object) noexcept {
    return reinterpret_cast<ClrObject *>(const_cast<Object *>(object));
}

class String;

namespace detail {

template <class V> constexpr uint32_t slotKind() {
    static_assert(
        (sizeof(V) == sizeof(void *) || sizeof(V) == 8) && std::is_trivially_copyable_v<V> &&
            !std::is_arithmetic_v<V>,
        "a slot holds a pointer, or a class of that size or of eight bytes in the heap's value encoding");
    if constexpr (!std::is_pointer_v<V>) return CLR_SLOT_VALUE;
    return std::is_base_of_v<Object, std::remove_pointer_t<V>> ? CLR_SLOT_REFERENCE : CLR_SLOT_INTERIOR;
}

// To find the Fields of a struct, one instance is constructed outside the heap, and each reports here.
struct Survey {
    const char *start;
    std::vector<ClrSlots> slots;

    void add(const void *field, uint32_t kind, uint32_t size, uint64_t tombstone = 0,
             uint32_t valueOffset = 0) {
        auto offset = static_cast<uint32_t>(static_cast<const char *>(field) - start);
        uint32_t stride = size + valueOffset;
        if (slots.empty() || slots.back().kind != kind || slots.back().stride != stride ||
            slots.back().tombstone != tombstone ||
            slots.back().offset + stride * slots.back().count != offset)
            slots.push_back({offset, 0, kind, stride, 0, 0, 0, valueOffset, tombstone});
        slots.back().count++;
    }

    // For a class that is made of Fields, and describes them in its own way.
    void forgetLast() {
        if (--slots.back().count == 0) slots.pop_back();
    }
};

CLR_PRIVATE_VISIBLE inline thread_local Survey *survey = nullptr;

// Unlike typeid, this needs no RTTI.
template <class T> const char *signatureWith() { return CLR_PRIVATE_SIGNATURE; }

// A known name shows where a signature has it.
template <class T> std::string nameOf() {
    std::string_view known = "double", sample = signatureWith<double>(), name = signatureWith<T>();
    size_t start = sample.find(known);
    name = name.substr(start, name.size() - (sample.size() - known.size()));
    for (std::string_view keyword : {"struct ", "class "})
        if (name.substr(0, keyword.size()) == keyword) name.remove_prefix(keyword.size());
    return std::string(name);
}

template <class T> std::vector<ClrSlots> slotsOf() {
    static_assert(std::is_trivially_destructible_v<T> && !std::is_polymorphic_v<T>,
                  "what lives in the heap has no destructor and no virtual functions");
    struct alignas(T) Storage {
        char bytes[sizeof(T)];
    };
    auto storage = std::make_unique<Storage>();
    Survey found = {storage->bytes, {}};
    std::unique_ptr<Survey, void (*)(Survey *)> active(survey = &found, [](Survey *) { survey = nullptr; });
    [[maybe_unused]] T *instance = ::new (storage->bytes) T();
    if constexpr (std::is_base_of_v<Object, T>) {
        if (static_cast<void *>(static_cast<Object *>(instance)) != storage->bytes)
            throw Error(CLR_ARGUMENT, "clr::Object must be the first base of " + nameOf<T>());
    }
    if (std::any_of(storage->bytes, storage->bytes + sizeof(T), [](char byte) { return byte != 0; }))
        throw Error(CLR_ARGUMENT,
                    nameOf<T>() + " gives a member a default value, but objects start as zeros");
    return std::move(found.slots);
}

template <class T, class = void> constexpr bool hasTail = false;
template <class T> constexpr bool hasTail<T, std::void_t<typename T::TailOwner>> = true;

template <class T, class = void> constexpr bool hasRelease = false;
template <class T> constexpr bool hasRelease<T, std::void_t<decltype(&T::release)>> = true;

template <class Head, class Element> constexpr size_t tailOffset() {
    return (sizeof(Head) + alignof(Element) - 1) / alignof(Element) * alignof(Element);
}

template <class T> const ClrType *define() {
    static_assert(std::is_base_of_v<Object, T>, "what lives in the heap derives from clr::Object");
    std::string name = nameOf<T>();
    std::vector<ClrSlots> fields = slotsOf<T>(), elementSlots;
    ClrTypeDescriptor descriptor = {};
    descriptor.size = sizeof descriptor;
    descriptor.name = name.c_str();
    descriptor.instanceSize = sizeof(T);
    descriptor.alignment = alignof(T);
    descriptor.fields = fields.data();
    descriptor.fieldCount = fields.size();
    if constexpr (hasTail<T>) {
        using Element = typename T::value_type;
        static_assert(std::is_same_v<typename T::TailOwner, T>, "members cannot be added after a tail");
        static_assert(!std::is_base_of_v<Object, std::remove_pointer_t<Element>>,
                      "an element that refers to an object is a clr::Field<T *>");
        elementSlots = slotsOf<Element>();
        descriptor.instanceSize = static_cast<uint32_t>(tailOffset<T, Element>());
        descriptor.alignment = static_cast<uint32_t>((std::max)(alignof(T), alignof(Element)));
        descriptor.elementSize = sizeof(Element);
        descriptor.flags = std::is_same_v<Element, double> ? CLR_TYPE_DOUBLE_ELEMENTS : 0;
        descriptor.elementSlots = elementSlots.data();
        descriptor.elementSlotCount = elementSlots.size();
    }
    if constexpr (hasRelease<T>) {
        static_assert(noexcept(std::declval<T &>().release()),
                      "the collector calls release(): make it noexcept");
        descriptor.release = [](ClrObject *object) noexcept { reinterpret_cast<T *>(object)->release(); };
    }
    return check(ClrDefineType(&descriptor));
}

} // namespace detail

// The type of a struct, which is defined on first use and serves all heaps.
template <class T> const ClrType *typeOf() {
    static const ClrType *const type = detail::define<T>();
    return type;
}

template <> inline const ClrType *typeOf<String>() { return ClrStringType(); }

} // namespace clr

#endif

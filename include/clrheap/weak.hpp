// Part of clrheap.hpp: weak members and elements of heap objects. Nothing here collects.
#ifndef CLRHEAP_WEAK_HPP
#define CLRHEAP_WEAK_HPP

#include "objects.hpp"

namespace clr {

// A Field that follows its object but does not keep it alive. When a WeakHandle would be cleared, it gets the
// bits of `Tombstone`, such as a VM's nil, which must not refer into the heap. It still starts as zero.
//
// Any call that may collect can clear it, so copy it to a Root, and test and use that.
template <class V, uint64_t Tombstone = 0, uint32_t Kind = CLR_SLOT_WEAK> class WeakField : public Field<V> {
    static_assert(Kind == CLR_SLOT_WEAK || Kind == CLR_SLOT_WEAK_LONG, "Kind says how weak the field is");

  public:
    WeakField() {
        detail::survey->forgetLast();
        detail::survey->add(this, detail::slotKind<V>() + Kind, sizeof(V), Tombstone);
    }

    using Field<V>::operator=;
};

// The same, but it is cleared when a LongWeakHandle would be, so it follows a resurrection.
template <class V, uint64_t Tombstone = 0> using LongWeakField = WeakField<V, Tombstone, CLR_SLOT_WEAK_LONG>;

// An entry of a weak table, such as Array<Ephemeron<Node *, String *>>. The key is weak, and keeps the value
// alive for as long as it lives itself, so the entry dies even if its value refers to its key. When a
// LongWeakHandle to the key would be cleared, both get `Tombstone`. A key that is no object never dies.
template <class K, class V = K, uint64_t Tombstone = 0> struct Ephemeron {
    Ephemeron() {
        static_assert(
            detail::slotKind<K>() == detail::slotKind<V>() && sizeof(K) == sizeof(V),
            "a key and its value are both pointers to Objects, both other pointers, or both encoded");
        detail::survey->forgetLast();
        detail::survey->forgetLast();
        detail::survey->add(&key, detail::slotKind<K>() + CLR_SLOT_EPHEMERON, sizeof key, Tombstone,
                            sizeof key);
    }

    Field<K> key;
    Field<V> value;
};

} // namespace clr

#endif

// clrheap for C++17, header only, for GCC and Clang.
//
//     struct Node : clr::Object {
//         clr::Field<Node *> next;
//         int id;
//     };
//
//     clr::Heap heap;
//     clr::Thread thread(heap);
//     clr::Root<Node *> list = clr::make<Node>();
//     list->next = clr::make<Node>();
//
// - Everything acts on the heap of the innermost clr::Thread. Failures are thrown as clr::Error, on this
//   side of the library.
// - A call that "may collect" can move or free any object. With exact roots, a plain pointer, reference,
//   iterator or view into the heap is stale after it, so hold the object in a Root or a Handle. With
//   conservative roots, one in a local variable stays good, but not one in a std::vector or other memory
//   from `new`.
// - `owner->field = allocate()` is right if `owner` is a Root or a Handle, since C++17 evaluates the right
//   side first. The left side must not collect. With exact roots, `owner->method(allocate())` and
//   `f(allocate(), allocate())` are wrong: put each result in a Root first.
// - The C API remains for the rest, with Thread::current(), typeOf<T>(), raw() and check(). No exception may
//   leave a callback that is given to it.
#ifndef CLRHEAP_HPP
#define CLRHEAP_HPP

// MSVC leaves __cplusplus at its value for C++98.
#if __cplusplus < 201703L && !(defined(_MSVC_LANG) && _MSVC_LANG >= 201703L)
#error "clrheap.hpp needs C++17, for the order in which it evaluates an assignment"
#endif

#include "clrheap/configuration.hpp"
#include "clrheap/error.hpp"
#include "clrheap/fibers.hpp"
#include "clrheap/finalizers.hpp"
#include "clrheap/handles.hpp"
#include "clrheap/heaps.hpp"
#include "clrheap/objects.hpp"
#include "clrheap/roots.hpp"
#include "clrheap/strings.hpp"
#include "clrheap/types.hpp"
#include "clrheap/weak.hpp"

#endif

// Part of clrheap.hpp: finalization, which runs only when the host drains the queue.
#ifndef CLRHEAP_FINALIZERS_HPP
#define CLRHEAP_FINALIZERS_HPP

#include "types.hpp"

namespace clr {

// ClrRegisterForFinalize: `object` will be queued, with `data`, once it is found dead. `data` is no root.
// Never collects.
inline void registerForFinalize(const Object *object, void *data = nullptr) {
    check(ClrRegisterForFinalize(Thread::current(), raw(object), data));
}

// ClrSuppressFinalize: cancels one registration, even one that is queued already. Never collects.
inline void suppressFinalize(const Object *object) {
    check(ClrSuppressFinalize(Thread::current(), raw(object)));
}

// ClrNextFinalizable. Null means that none waits, since a failure throws. Never collects.
//
//     while (clr::Root<clr::Object *> dead = clr::nextFinalizable()) finalize(dead);
inline Object *nextFinalizable(void **data = nullptr) {
    ClrThread *record = Thread::current();
    return reinterpret_cast<Object *>(
        detail::checkOptional([&] { return ClrNextFinalizable(record, data); }));
}

// ClrQueueAllFinalizers: queues every registered object, dead or alive, as for a shutdown. May collect.
inline void queueAllFinalizers() { check(ClrQueueAllFinalizers(Thread::current())); }

} // namespace clr

#endif

/* Every way to get an array or a string that is not pinned. */
#ifndef ROUTES_H
#define ROUTES_H

#include "sizes.h"

/* The last three are for arrays only. */
typedef enum Route {
    BY_INLINE_CODE,
    BY_UNZEROED_INLINE_CODE,
    BY_SLOW_PATH,
    BY_FCALL,
    BY_FCALL_SLOT,
    BY_FRAMED_FCALL,
    BY_PLAIN_CALL,
    STRING_ROUTES,
    BY_UNZEROED_CALL = STRING_ROUTES,
    BY_RESIZING,
    BY_GROWING,
    ARRAY_ROUTES
} Route;

static inline ClrFCall helper_for(Route route, const char *name) {
    return route == BY_FCALL_SLOT ? *ClrGetFCallSlot(name) : ClrGetFramedFCall(name);
}

/* Resizing and growing begin with an empty array, which they allocate too. */
static inline ClrObject *array_by(Route route, ClrThread *thread, const ClrType *type, int32_t length) {
    typedef ClrObject *(*Helper)(const ClrType *, int32_t, uint32_t);
    switch (route) {
    case BY_INLINE_CODE: return ClrNewArray(thread, type, length);
    case BY_UNZEROED_INLINE_CODE: return ClrNewUninitializedArray(thread, type, length);
    case BY_SLOW_PATH: return ClrNewArraySlow(thread, type, length, 0, CLR_ABI_VERSION);
    case BY_FCALL: return AllocateNewArray(type, length, 0);
    case BY_PLAIN_CALL: return ClrAllocateArray(thread, type, length, false);
    case BY_UNZEROED_CALL: return ClrAllocateUninitializedArray(thread, type, length, false);
    case BY_RESIZING: return ClrResizeArray(thread, ClrNewArray(thread, type, 0), length);
    case BY_GROWING: return ClrGrowArray(thread, ClrNewArray(thread, type, 0), length);
    default: return ((Helper)helper_for(route, "AllocateNewArray"))(type, length, 0);
    }
}

static inline ClrObject *string_by(Route route, ClrThread *thread, int32_t length) {
    typedef ClrObject *(*Helper)(int32_t);
    switch (route) {
    case BY_INLINE_CODE: return ClrNewString(thread, length);
    case BY_UNZEROED_INLINE_CODE: return ClrNewUninitializedString(thread, length);
    case BY_SLOW_PATH: return ClrNewStringSlow(thread, length, 0, CLR_ABI_VERSION);
    case BY_FCALL: return FastAllocateString(length);
    case BY_PLAIN_CALL: return ClrAllocateString(thread, length, false);
    default: return ((Helper)helper_for(route, "FastAllocateString"))(length);
    }
}

/* Leaves the thread with a piece in which the fast paths could put that many bytes. */
static inline void open_fast_paths(ClrThread *thread, int64_t room) {
    CHECK(helper_for(BY_FCALL_SLOT, "AllocateNewArray") != helper_for(BY_FRAMED_FCALL, "AllocateNewArray"));
    while (thread->allocPointer + (uint64_t)room > thread->fastLimit)
        CHECK(ClrNewArray(thread, bytes_type, 8));
}

#endif

/* The fast paths of clrheap, as inline code: allocation, the write barrier, root frames and the poll.
 * Valid C99 and C++17, for GCC, Clang and MSVC. This header includes clrheap.h.
 * The fast paths check no argument, and only allocation can fail. Private names are not for hosts. */
#ifndef CLRHEAP_INLINE_H
#define CLRHEAP_INLINE_H

#include <string.h>

#include "clrheap.h"

/* What compilers spell differently. */

#ifdef __GNUC__
#define CLR_INLINE static inline __attribute__((always_inline, unused))
#define CLR_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define CLR_PRIVATE_ASSUME(condition) ((condition) ? (void)0 : __builtin_unreachable())
#define CLR_PRIVATE_IS_CONSTANT(value) __builtin_constant_p(value)
#define CLR_PRIVATE_LOAD(Type, place) __atomic_load_n((const Type *)(place), __ATOMIC_RELAXED)
#define CLR_PRIVATE_STORE(Type, place, value) __atomic_store_n((Type *)(place), value, __ATOMIC_RELAXED)
#define CLR_PRIVATE_RELEASE(Type, place, value) __atomic_store_n((Type *)(place), value, __ATOMIC_RELEASE)
#define CLR_PRIVATE_OR_BYTE(place, bits) __atomic_fetch_or(place, bits, __ATOMIC_RELAXED)
#define CLR_PRIVATE_SWAP_IF(place, value, expected) __sync_val_compare_and_swap(place, expected, value)
#elif defined(_M_X64) && !defined(_M_ARM64EC)
/* x64 orders each store after what came before it. */
#include <intrin.h>
#define CLR_INLINE static __forceinline
#define CLR_UNLIKELY(condition) (condition)
#define CLR_PRIVATE_ASSUME(condition) __assume(condition)
#define CLR_PRIVATE_IS_CONSTANT(value) 0
#define CLR_PRIVATE_LOAD(Type, place) (*(const volatile Type *)(place))
#define CLR_PRIVATE_STORE(Type, place, value) (*(volatile Type *)(place) = (value))
#define CLR_PRIVATE_RELEASE(Type, place, value) (_ReadWriteBarrier(), CLR_PRIVATE_STORE(Type, place, value))
#define CLR_PRIVATE_OR_BYTE(place, bits) _InterlockedOr8((volatile char *)(place), (char)(bits))
#define CLR_PRIVATE_SWAP_IF(place, value, expected)                                                          \
    (uintptr_t)                                                                                              \
        _InterlockedCompareExchange64((volatile __int64 *)(place), (__int64)(value), (__int64)(expected))
#else
#error "clrheap_inline.h needs GCC, Clang, or MSVC for x64"
#endif

/* MSVC assumes nothing from types about aliasing. Clang may, also where it passes for MSVC. */
#if defined(__GNUC__) || defined(__clang__)
#define CLR_PRIVATE_MAY_ALIAS __attribute__((may_alias))
#else
#define CLR_PRIVATE_MAY_ALIAS
#endif

#if defined(__cplusplus) && !defined(__GNUC__)
extern "C++" template <typename Type> Type ClrPrivateValueOf(const volatile Type &);
#define CLR_PRIVATE_TYPE_OF(place) decltype(ClrPrivateValueOf(place))
#else
/* MSVC has this from Visual Studio 17.9 on. */
#define CLR_PRIVATE_TYPE_OF __typeof__
#endif

#ifdef __cplusplus
#define CLR_PRIVATE_ASSERT static_assert
#elif defined(__GNUC__)
#define CLR_PRIVATE_ASSERT __extension__ _Static_assert
#else
#define CLR_PRIVATE_ASSERT _Static_assert
#endif

/* The size of a reference, of a header and of a type word, and the alignment of objects. */
#if UINTPTR_MAX > UINT32_MAX
#define CLR_WORD_SIZE 8
#else
#define CLR_WORD_SIZE 4
#endif

CLR_PRIVATE_ASSERT(offsetof(ClrType, objectSize) == 8 && offsetof(ClrType, hostWord) == 16, "ClrType layout");
CLR_PRIVATE_ASSERT(offsetof(ClrThread, allocPointer) == 8 &&
                       offsetof(ClrThread, smallBytes) == 8 + 2 * CLR_WORD_SIZE &&
                       offsetof(ClrThread, heapBase) == 48 + 2 * CLR_WORD_SIZE &&
                       offsetof(ClrThread, roots) == 48 + 9 * CLR_WORD_SIZE &&
                       offsetof(ClrThread, pollRequested) == 48 + 13 * CLR_WORD_SIZE,
                   "ClrThread layout");

/* Added to the kind of a weak slot that has a tag: it keeps alive the targets whose tag, masked by `mask`,
 * equals `bits`, as Lua's weak tables keep strings. If it is a key, that lasts only as long as its value. */
#define CLR_SLOT_KEEPS(mask, bits) ((uint32_t)(uint8_t)(mask) << 16 | (uint32_t)(uint8_t)(bits) << 24)

/* ---- Looking into objects. None of these collects. ---- */

/* The first member of a struct that describes a plain object. */
typedef struct ClrObjectHead {
    const ClrType *type;
} ClrObjectHead;

/* The first member of a struct that describes an object with elements. */
typedef struct ClrArrayHead {
    const ClrType *type;
    int32_t length;
#if CLR_WORD_SIZE == 8
    uint32_t padding;
#endif
} ClrArrayHead;

/* Hosts see objects through structs of their own, so this header uses types that may alias anything. */
typedef uintptr_t CLR_PRIVATE_MAY_ALIAS ClrPrivateWord;
typedef int32_t CLR_PRIVATE_MAY_ALIAS ClrPrivateLength;
typedef uint32_t CLR_PRIVATE_MAY_ALIAS ClrHostBits;

CLR_INLINE const ClrType *ClrTypeOf(const ClrObject *object) {
    return (const ClrType *)*(const ClrPrivateWord *)object;
}

#if CLR_WORD_SIZE == 8
/* The four bytes of a 64-bit header that are the host's. They start as zero, and move with the object. */
CLR_INLINE ClrHostBits *ClrHostBitsOf(ClrObject *object) { return (ClrHostBits *)object - 2; }
#endif

/* The number of elements of an array, or of UTF-16 units of a string. */
CLR_INLINE int32_t ClrLength(const ClrObject *object) {
    return ((const ClrPrivateLength *)object)[CLR_WORD_SIZE / 4];
}

/* The first element of an array whose head is a bare ClrArrayHead. Stale once the array moves. */
CLR_INLINE void *ClrElements(ClrObject *array) { return (char *)array + sizeof(ClrArrayHead); }

/* The units of a string, followed by a zero. Stale once the string moves. */
CLR_INLINE uint16_t *ClrChars(ClrObject *string) {
    return (uint16_t *)(void *)((char *)string + CLR_WORD_SIZE + 4);
}

/* ---- Allocation. Each of these may collect, and fails with NULL as its slow path does. ---- */

/* Sizes have 64 bits until they are known to fit, so that none wraps. */
CLR_INLINE bool ClrPrivateFits(const ClrThread *thread, uint64_t size) {
    return thread->allocPointer + size <= thread->fastLimit;
}

/* Takes `size` bytes that fit, and writes the header, the type and the first field or the length. */
CLR_INLINE ClrObject *ClrPrivateBump(ClrThread *thread, const ClrType *type, size_t size, uint32_t length) {
    ClrPrivateWord *words = (ClrPrivateWord *)thread->allocPointer;
    thread->allocPointer += size;
    words[-1] = 0;
    words[0] = (uintptr_t)type;
    words[1] = length;
    CLR_PRIVATE_ASSUME(words != NULL);
    return (ClrObject *)words;
}

/* Zeroes the rest. Fixed strides beat an exact count, and CLR_INLINE_SLACK lets them run over. */
CLR_INLINE ClrObject *ClrPrivateZero(ClrObject *object, size_t size) {
    char *rest = (char *)object + 2 * CLR_WORD_SIZE;
    size_t count = size - 3 * CLR_WORD_SIZE;
    if (CLR_PRIVATE_IS_CONSTANT(count) || CLR_UNLIKELY(count > CLR_INLINE_SLACK)) {
        memset(rest, 0, count);
    } else {
        memset(rest, 0, 32);
        if (count > 32) memset(rest + 32, 0, CLR_INLINE_SLACK - 32);
    }
    return object;
}

CLR_INLINE uint64_t ClrPrivateRounded(uint64_t size) {
    return (size + CLR_WORD_SIZE - 1) & ~(uint64_t)(CLR_WORD_SIZE - 1);
}

/* A type's size. The first heap with wide values closes the fast path to the types that cannot hold those. */
#if CLR_WORD_SIZE == 4
#define CLR_PRIVATE_SIZE(field) CLR_PRIVATE_LOAD(uint32_t, &(field))
#else
#define CLR_PRIVATE_SIZE(field) (field)
#endif

CLR_INLINE uint64_t ClrPrivateArraySize(const ClrType *type, int32_t length) {
    return ClrPrivateRounded(CLR_PRIVATE_SIZE(type->arrayBaseSize) +
                             (uint64_t)(uint32_t)length * (type->flags & 0xFFFF));
}

/* A zeroed object of a type without elements. */
CLR_INLINE ClrObject *ClrNewObject(ClrThread *thread, const ClrType *type) {
    size_t size = CLR_PRIVATE_SIZE(type->objectSize);
    if (CLR_UNLIKELY(!ClrPrivateFits(thread, size))) return ClrNewObjectSlow(thread, type, CLR_ABI_VERSION);
    return ClrPrivateZero(ClrPrivateBump(thread, type, size, 0), size);
}

/* The same, and faster when `instanceSize`, the one in the type's descriptor, is a constant. */
CLR_INLINE ClrObject *ClrNewSizedObject(ClrThread *thread, const ClrType *type, size_t instanceSize) {
    size_t size = instanceSize < 2 * CLR_WORD_SIZE ? 3 * CLR_WORD_SIZE
                                                   : (size_t)ClrPrivateRounded(CLR_WORD_SIZE + instanceSize);
    if (CLR_UNLIKELY(CLR_PRIVATE_SIZE(type->objectSize) != size || !ClrPrivateFits(thread, size)))
        return ClrNewObjectSlow(thread, type, CLR_ABI_VERSION);
    return ClrPrivateZero(ClrPrivateBump(thread, type, size, 0), size);
}

/* A zeroed object, as a pointer to the struct that describes it: CLR_NEW(thread, pairType, Pair). */
#define CLR_NEW(thread, type, Struct) ((Struct *)ClrNewSizedObject(thread, type, sizeof(Struct)))

/* A zeroed array. */
CLR_INLINE ClrObject *ClrNewArray(ClrThread *thread, const ClrType *type, int32_t length) {
    uint64_t size = ClrPrivateArraySize(type, length);
    if (CLR_UNLIKELY(!ClrPrivateFits(thread, size)))
        return ClrNewArraySlow(thread, type, length, 0, CLR_ABI_VERSION);
    return ClrPrivateZero(ClrPrivateBump(thread, type, (size_t)size, (uint32_t)length), (size_t)size);
}

/* An array whose fields and elements may hold old bytes, unless its type has references. */
CLR_INLINE ClrObject *ClrNewUninitializedArray(ClrThread *thread, const ClrType *type, int32_t length) {
    uint64_t size = ClrPrivateArraySize(type, length);
    if (CLR_UNLIKELY((type->flags & CLR_TYPE_NEEDS_ZEROING) || !ClrPrivateFits(thread, size)))
        return ClrNewArraySlow(thread, type, length, CLR_ALLOC_ZEROING_OPTIONAL, CLR_ABI_VERSION);
    return ClrPrivateBump(thread, type, (size_t)size, (uint32_t)length);
}

/* The header, the type, the length, the units and the terminator. */
CLR_INLINE uint64_t ClrPrivateStringSize(int32_t length) {
    return ClrPrivateRounded(2 * CLR_WORD_SIZE + 4 + 2 * (uint64_t)(uint32_t)length + 2);
}

/* A string of zeros. */
CLR_INLINE ClrObject *ClrNewString(ClrThread *thread, int32_t length) {
    uint64_t size = ClrPrivateStringSize(length);
    if (CLR_UNLIKELY(!ClrPrivateFits(thread, size)))
        return ClrNewStringSlow(thread, length, 0, CLR_ABI_VERSION);
    return ClrPrivateZero(ClrPrivateBump(thread, thread->stringType, (size_t)size, (uint32_t)length),
                          (size_t)size);
}

/* A terminated string whose units may hold old bytes, for a caller that writes them all. */
CLR_INLINE ClrObject *ClrNewUninitializedString(ClrThread *thread, int32_t length) {
    uint64_t size = ClrPrivateStringSize(length);
    if (CLR_UNLIKELY(!ClrPrivateFits(thread, size)))
        return ClrNewStringSlow(thread, length, CLR_ALLOC_ZEROING_OPTIONAL, CLR_ABI_VERSION);
    ClrObject *string = ClrPrivateBump(thread, thread->stringType, (size_t)size, (uint32_t)length);
    ClrChars(string)[length] = 0;
    return string;
}

/* ---- The write barrier. None of these collects. ---- */

/* The bit for an eighth of what a byte covers. Relaxed, like the next: these tables are read only in pauses,
 * and stopping a thread orders its writes. */
CLR_INLINE bool ClrPrivateHasBit(const uint8_t *table, uintptr_t at, unsigned shift) {
    return CLR_PRIVATE_LOAD(uint8_t, &table[at >> shift]) >> ((at >> (shift - 3)) & 7) & 1;
}

/* Sets it, and returns whether it was clear. */
CLR_INLINE bool ClrPrivateSetBit(uint8_t *table, uintptr_t at, unsigned shift) {
    if (!CLR_UNLIKELY(!ClrPrivateHasBit(table, at, shift))) return false;
    CLR_PRIVATE_OR_BYTE(&table[at >> shift], (uint8_t)(1u << ((at >> (shift - 3)) & 7)));
    return true;
}

/* Records that `value` has been stored at `slot`, which may lie anywhere, also outside the heap. */
CLR_INLINE void ClrWriteBarrier(ClrThread *thread, const void *slot, uintptr_t value) {
    uintptr_t at = (uintptr_t)slot - thread->heapBase;
    if (CLR_UNLIKELY(at >= thread->heapSize)) return;
    uint8_t owner = thread->generations[at >> CLR_REGION_SHIFT];
    if (owner == 0) return;
    /* Less the header, so that a pointer just past an object still lands in that object's region. */
    uintptr_t target = (value & thread->addressMask) - thread->heapBase - CLR_WORD_SIZE;
    if (target >= thread->heapSize) return;
    if (thread->generations[target >> CLR_REGION_SHIFT] >= owner) {
        if (CLR_UNLIKELY(thread->writeWatch)) ClrPrivateSetBit(thread->writeWatch, at, CLR_WATCH_SHIFT);
        return;
    }
    if (ClrPrivateSetBit(thread->cards, at, CLR_CARD_SHIFT))
        CLR_PRIVATE_STORE(uint8_t, &thread->bundles[at >> CLR_BUNDLE_SHIFT], 0xFF);
}

/* Records that any slots of `object` have changed, those that its trace callback reports included. */
CLR_INLINE void ClrObjectBarrier(ClrThread *thread, ClrObject *object) {
    uintptr_t at = (uintptr_t)object - thread->heapBase;
    if (at >= thread->heapSize || thread->generations[at >> CLR_REGION_SHIFT] == 0) return;
    /* A block has no type word, and a sign where an object has its hash. */
    if (!thread->writeWatch && CLR_PRIVATE_LOAD(int32_t, (int32_t *)object - 1) >= 0) {
        /* A small object has two cards at most, and they are often dirty already. */
        const ClrType *type = ClrTypeOf(object);
        if (!(type->flags >> 31) && type->baseSize <= 1u << (CLR_CARD_SHIFT - 3) &&
            ClrPrivateHasBit(thread->cards, at, CLR_CARD_SHIFT) &&
            ClrPrivateHasBit(thread->cards, at + type->baseSize - 2 * CLR_WORD_SIZE, CLR_CARD_SHIFT))
            return;
    }
    ClrObjectBarrierSlow(thread, object);
}

/* Stores a reference or an encoded value. Release order lets another thread that reads the slot see the
 * object initialised. */
CLR_INLINE void ClrStoreWord(ClrThread *thread, void *slot, uintptr_t value) {
    CLR_PRIVATE_RELEASE(ClrPrivateWord, slot, value);
    ClrWriteBarrier(thread, slot, value);
}

/* The same for a value of 64 bits. On a 32-bit target that takes two stores, which another thread may see
 * apart. */
CLR_INLINE void ClrStore64(ClrThread *thread, void *slot, uint64_t value) {
#if CLR_WORD_SIZE == 4
    CLR_PRIVATE_STORE(ClrPrivateWord, (ClrPrivateWord *)slot + 1, (uintptr_t)(value >> 32));
#endif
    ClrStoreWord(thread, slot, (uintptr_t)value);
}

/* `value` has `size` bytes. */
CLR_INLINE void ClrPrivateStore(ClrThread *thread, void *slot, const void *value, size_t size) {
    uint64_t bits = 0;
    memcpy(&bits, value, size);
    if (size == 8)
        ClrStore64(thread, slot, bits);
    else
        ClrStoreWord(thread, slot, (uintptr_t)bits);
}

/* `place = value`, with the barrier. The value is evaluated first, so it may allocate and move the owner of
 * `place`: CLR_STORE(thread, pair->cdr, cons(a, b)) is right if `pair` is a root. */
#define CLR_STORE(thread, place, value)                                                                      \
    do {                                                                                                     \
        CLR_PRIVATE_TYPE_OF(place) clrStoredValue = (value);                                                 \
        CLR_PRIVATE_ASSERT(sizeof clrStoredValue == CLR_WORD_SIZE || sizeof clrStoredValue == 8,             \
                           "a slot has the size of a pointer, or eight bytes");                              \
        ClrPrivateStore(thread, &(place), &clrStoredValue, sizeof clrStoredValue);                           \
    } while (0)

/* Atomically stores `value` if the slot holds `expected`. Returns what it held. */
CLR_INLINE ClrObject *ClrCompareExchange(ClrThread *thread, void *slot, ClrObject *value,
                                         ClrObject *expected) {
    uintptr_t seen = CLR_PRIVATE_SWAP_IF((ClrPrivateWord *)slot, (uintptr_t)value, (uintptr_t)expected);
    if (seen == (uintptr_t)expected) ClrWriteBarrier(thread, slot, (uintptr_t)value);
    return (ClrObject *)seen;
}

/* ---- Root frames: a side stack of the addresses of local variables. None of these collects. ---- */

CLR_INLINE void ClrPrivatePush(ClrThread *thread, uintptr_t entry) {
    size_t count = thread->rootCount;
    if (CLR_UNLIKELY(count >= thread->rootCapacity)) {
        ClrPushRootSlow(thread, entry);
        return;
    }
    thread->roots[count] = (void *)entry;
    thread->rootCount = count + 1;
}

/* Makes a variable a root: its object stays alive, and the variable follows it when it moves. Until it is
 * popped, the variable must hold NULL or a reference. */
CLR_INLINE void ClrPushRoot(ClrThread *thread, void *variable) {
    ClrPrivatePush(thread, (uintptr_t)variable);
}

/* The same for a variable that holds a value in the heap's encoding. */
CLR_INLINE void ClrPushValueRoot(ClrThread *thread, void *variable) {
    ClrPrivatePush(thread, (uintptr_t)variable + CLR_SLOT_VALUE);
}

/* The same for one that holds what a CLR_SLOT_INTERIOR does. */
CLR_INLINE void ClrPushInteriorRoot(ClrThread *thread, void *variable) {
    ClrPrivatePush(thread, (uintptr_t)variable + CLR_SLOT_INTERIOR);
}

/* Drops the last `count` roots. */
CLR_INLINE void ClrPopRoots(ClrThread *thread, size_t count) { thread->rootCount -= count; }

/* The depth of the stack, for ClrRestoreRoots. */
CLR_INLINE size_t ClrMarkRoots(const ClrThread *thread) { return thread->rootCount; }

/* Drops every root pushed since `mark`: at the end of a scope, or where a longjmp or an exception lands. */
CLR_INLINE void ClrRestoreRoots(ClrThread *thread, size_t mark) { thread->rootCount = mark; }

/* ---- The poll ---- */

/* Lets a waiting collection run, so it may collect. Call it in loops that may run long without allocating. */
CLR_INLINE void ClrPoll(ClrThread *thread) {
    /* Relaxed: the flag is only a hint, and ClrPollSlow synchronises. */
    if (CLR_UNLIKELY(CLR_PRIVATE_LOAD(uint32_t, &thread->pollRequested))) ClrPollSlow(thread);
}

#endif

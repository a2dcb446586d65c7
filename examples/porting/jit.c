/* The sequences of docs/jit.md, with the numbers that a JIT would emit. It prints the page's offsets. */
#include <pthread.h>

#include "check.h"

#define AT(Type, base, offset) (*(Type *)((uintptr_t)(base) + (offset)))

static ClrObject *newObject(ClrThread *thread, const ClrType *type) {
    size_t size = AT(uint32_t, type, 8), object = AT(size_t, thread, 8);
    if ((uint64_t)object + size > AT(uint64_t, thread, 0)) return ClrNewObjectSlow(thread, type, 1);
    AT(size_t, thread, 8) = object + size;
    memset((void *)(object - 8), 0, size);
    AT(const ClrType *, object, 0) = type;
    return (ClrObject *)object;
}

static void store(ClrThread *thread, uintptr_t *slot, uintptr_t value) {
    __atomic_store_n(slot, value, __ATOMIC_RELEASE);
    uintptr_t base = AT(uintptr_t, thread, 64), at = (uintptr_t)slot - base;
    if (at >= AT(size_t, thread, 72)) return;
    const uint8_t *generations = AT(const uint8_t *, thread, 88);
    uint8_t owner = generations[at >> 16];
    if (owner == 0) return;
    uintptr_t target = (value & AT(uintptr_t, thread, 80)) - base - 8;
    if (target >= AT(size_t, thread, 72)) return;
    if (generations[target >> 16] >= owner) {
        uint8_t *writeWatch = AT(uint8_t *, thread, 112);
        if (writeWatch) __atomic_store_n(writeWatch + (at >> 12), 0xFF, __ATOMIC_RELAXED);
        return;
    }
    uint8_t *card = AT(uint8_t *, thread, 96) + (at >> 11), bit = 1 << (at >> 8 & 7);
    if (__atomic_load_n(card, __ATOMIC_RELAXED) & bit) return;
    __atomic_fetch_or(card, bit, __ATOMIC_RELAXED);
    __atomic_store_n(AT(uint8_t *, thread, 104) + (at >> 21), 0xFF, __ATOMIC_RELAXED);
}

static void poll(ClrThread *thread) {
    if (__atomic_load_n(&AT(uint32_t, thread, 152), __ATOMIC_RELAXED)) ClrPollSlow(thread);
}

static ClrObject *newStringThroughTheTable(int32_t length) {
    const ClrFCall *slot = ClrGetFCallSlot("FastAllocateString"); /* once, when compiling */
    ClrFCall helper = __atomic_load_n(slot, __ATOMIC_ACQUIRE);    /* at each call */
    return ((ClrObject * (*)(int32_t)) helper)(length);
}

#define PRINT(Struct, field)                                                                                 \
    printf("| `" #Struct "." #field "` | %zu | %zu |\n", offsetof(Struct, field),                            \
           sizeof(((Struct *)0)->field))

static void printOffsets(void) {
    PRINT(ClrType, flags);
    PRINT(ClrType, baseSize);
    PRINT(ClrType, objectSize);
    PRINT(ClrType, arrayBaseSize);
    PRINT(ClrType, hostWord);
    PRINT(ClrThread, fastLimit);
    PRINT(ClrThread, allocPointer);
    PRINT(ClrThread, allocLimit);
    PRINT(ClrThread, smallBytes);
    PRINT(ClrThread, otherBytes);
    PRINT(ClrThread, heapBase);
    PRINT(ClrThread, heapSize);
    PRINT(ClrThread, addressMask);
    PRINT(ClrThread, generations);
    PRINT(ClrThread, cards);
    PRINT(ClrThread, bundles);
    PRINT(ClrThread, writeWatch);
    PRINT(ClrThread, roots);
    PRINT(ClrThread, rootCount);
    PRINT(ClrThread, rootCapacity);
    PRINT(ClrThread, stringType);
    PRINT(ClrThread, pollRequested);
}

static void *collectElsewhere(void *unused) {
    collectAll(ClrCurrentThread());
    return unused;
}

int main(void) {
    ClrThread *thread = startWithExactRoots();
    ClrTypeDescriptor box = {.size = sizeof box,
                             .name = "Box",
                             .instanceSize = 16,
                             .fields = &(ClrSlots){.offset = 8, .count = 1},
                             .fieldCount = 1};
    const ClrType *type = ClrDefineType(&box);
    ClrObject *old = newObject(thread, type);
    ClrPushRoot(thread, &old);
    collectAll(thread);
    collectAll(thread);
    for (int i = 0; i < 100; i++) {
        ClrObject *young = newObject(thread, type);
        CHECK(AT(uintptr_t, young, 8) == 0);
        store(thread, &AT(uintptr_t, old, 8), (uintptr_t)young);
        uintptr_t text = (uintptr_t)newStringThroughTheTable(i);
        store(thread, &AT(uintptr_t, AT(uintptr_t, old, 8), 8), text);
        if (i % 2) continue;
        CHECK(ClrCollect(thread, 0, CLR_COLLECT_BLOCKING) == CLR_OK);
        ClrObject *moved = AT(ClrObject *, AT(uintptr_t, old, 8), 8);
        CHECK((uintptr_t)moved != text && ClrLength(moved) == i);
    }

    /* A store that needs no card is watched while a cycle is marking. */
    collectAll(thread);
    CHECK(ClrCollect(thread, 2, CLR_COLLECT_BACKGROUND) == CLR_OK && thread->writeWatch);
    uint8_t *watched = &thread->writeWatch[((uintptr_t)old + 8 - thread->heapBase) >> CLR_WATCH_SHIFT];
    CHECK(*watched == 0);
    store(thread, &AT(uintptr_t, old, 8), (uintptr_t)old);
    CHECK(*watched == 0xFF);

    /* Only the poll lets the other thread's collection run. */
    pthread_t other;
    int64_t before = ClrCollectionCount(thread, 2);
    CHECK(pthread_create(&other, NULL, collectElsewhere, NULL) == 0);
    while (ClrCollectionCount(thread, 2) == before) poll(thread);
    ClrEnterNative(thread);
    pthread_join(other, NULL);
    ClrLeaveNative(thread);

    printOffsets();
    return 0;
}

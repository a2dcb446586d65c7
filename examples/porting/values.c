/* "Values and types" and "Roots" in docs/embedding.md. */
#include <setjmp.h>

#include "check.h"

typedef uint64_t Value;

/* Integers end in 1, and references in 00 or 10. */
static const ClrValueEncoding lowTags = {.tagMask = 3, .referenceTags = 1 << 0 | 1 << 2};
/* A reference is a quiet NaN with the sign set. */
static const ClrValueEncoding nanBoxes = {.matchMask = 0xFFFCull << 48, .matchBits = 0xFFFCull << 48};

typedef struct {
    ClrArrayHead head;
    ClrObject *code;
    Value captured[];
} Closure;

static const ClrTypeDescriptor closureDescriptor = {
    .size = sizeof(ClrTypeDescriptor),
    .name = "Closure",
    .instanceSize = offsetof(Closure, captured),
    .fields = &(ClrSlots){.offset = offsetof(Closure, code), .count = 1},
    .fieldCount = 1,
    .elementSize = sizeof(Value),
    .elementSlots = &(ClrSlots){.count = 1, .kind = CLR_SLOT_VALUE},
    .elementSlotCount = 1,
    .alignment = _Alignof(Closure),
};

static Value stack[256], *top = stack;

static const ClrRootRange valueStack = {
    .size = sizeof(ClrRootRange),
    .variables = stack,
    .slots = {.count = 256, .kind = CLR_SLOT_VALUE, .stride = sizeof(Value)},
    .top = &top,
};

static jmp_buf landing;

static bool succeeds(ClrThread *thread, void (*body)(ClrThread *)) {
    size_t mark = ClrMarkRoots(thread);
    if (setjmp(landing)) {
        ClrRestoreRoots(thread, mark);
        return false;
    }
    body(thread);
    return true;
}

static void throwWithARoot(ClrThread *thread) {
    ClrObject *local = NULL;
    ClrPushRoot(thread, &local);
    longjmp(landing, 1);
}

/* A closure on the value stack captures a string, and a number that differs from its address by one bit. */
static void moveValues(ClrValueEncoding encoding, Value tag) {
    ClrHeapOptions options = {.size = sizeof options, .flags = CLR_HEAP_EXACT_ROOTS, .values = encoding};
    ClrHeap *heap = ClrCreateHeap(&options);
    CHECK(heap);
    ClrThread *thread = ClrAttachThread(heap);
    top = stack;
    CHECK(ClrAddRootRange(thread, &valueStack) == CLR_OK);
    CHECK(!succeeds(thread, throwWithARoot) && ClrMarkRoots(thread) == 0);

    Value value = (uintptr_t)ClrNewArray(thread, ClrDefineType(&closureDescriptor), 2) | tag;
    *top++ = value;
    Value text = (uintptr_t)ClrNewString(thread, 5);
    Closure *closure = (Closure *)(uintptr_t)(stack[0] ^ tag);
    CLR_STORE(thread, closure->captured[0], text | tag);
    CLR_STORE(thread, closure->captured[1], text | 1);
    collectAll(thread);
    closure = (Closure *)(uintptr_t)(stack[0] ^ tag);
    CHECK(closure->captured[0] != (text | tag) &&
          ClrLength((ClrObject *)(uintptr_t)(closure->captured[0] ^ tag)) == 5);
    CHECK(closure->captured[1] == (text | 1));
    CHECK(ClrDestroyHeap(heap) == CLR_OK);
}

int main(void) {
    moveValues(lowTags, 2);
    moveValues(nanBoxes, nanBoxes.matchBits);
    return 0;
}

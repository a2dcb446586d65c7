/* "Vectors, tables and stacks" in docs/embedding.md. */
#include "check.h"

static ClrThread *thread;

typedef struct {
    ClrObjectHead head;
    ClrObject **items; /* a CLR_SLOT_ELEMENTS, never NULL */
    int32_t count;
} List;

static ClrObject *arrayOf(void *elements) { return (ClrObject *)((ClrArrayHead *)elements - 1); }

static void append(List *list, ClrObject *item) {
    if (list->count == ClrLength(arrayOf(list->items))) {
        ClrObject *grown = ClrGrowArray(thread, arrayOf(list->items), list->count + 1);
        CHECK(grown);
        CLR_STORE(thread, list->items, ClrElements(grown));
    }
    CLR_STORE(thread, list->items[list->count++], item);
}

typedef struct {
    ClrArrayHead head;
    uint32_t depth;
    ClrObject *values[];
} Stack;

static const ClrTypeDescriptor stackDescriptor = {
    .size = sizeof(ClrTypeDescriptor),
    .name = "Stack",
    .instanceSize = offsetof(Stack, values),
    .elementSize = sizeof(ClrObject *),
    .elementSlots = &(ClrSlots){.count = 1},
    .elementSlotCount = 1,
    .usedOffset = offsetof(Stack, depth),
};

static Stack *running;

static const ClrRootRange runningStack = {
    .size = sizeof(ClrRootRange),
    .variables = &running,
    .slots = {.count = 1, .kind = CLR_SLOT_REFERENCE + CLR_SLOT_OPEN},
};

static void openStacks(void) { CHECK(ClrAddRootRange(thread, &runningStack) == CLR_OK); }

static void push(ClrObject *value) {
    if (running->depth == (uint32_t)running->head.length) /* an outgrown stack needs no barrier */
        CHECK(running = (Stack *)ClrGrowArray(thread, (ClrObject *)running, running->head.length + 1));
    running->values[running->depth++] = value;
}

static void resume(Stack *next) {
    ClrObjectBarrier(thread, (ClrObject *)running);
    running = next;
}

enum { COROUTINES = 50, DEPTH = 4 };

static List *newList(void) {
    ClrSlots items = {.offset = offsetof(List, items), .count = 1, .kind = CLR_SLOT_ELEMENTS};
    ClrTypeDescriptor descriptor = {.size = sizeof descriptor,
                                    .name = "List",
                                    .instanceSize = sizeof(List),
                                    .fields = &items,
                                    .fieldCount = 1};
    ClrObject *array =
        ClrNewArray(thread, ClrDefineArrayType("items", sizeof(void *), (uint32_t[]){0}, 1), 1);
    List *list = CLR_NEW(thread, ClrDefineType(&descriptor), List);
    CHECK(array && list);
    list->items = ClrElements(array);
    return list;
}

int main(void) {
    CHECK(thread = ClrCurrentThread());
    openStacks();
    const ClrType *stackType = ClrDefineType(&stackDescriptor);
    List *coroutines = newList();
    for (int i = 0; i < COROUTINES; i++) append(coroutines, ClrNewArray(thread, stackType, 1));
    for (int depth = 0; depth < DEPTH; depth++) {
        collectAll(thread);
        for (int i = 0; i < COROUTINES; i++) {
            resume((Stack *)coroutines->items[i]);
            push(ClrNewString(thread, i + depth));
            CLR_STORE(thread, coroutines->items[i], (ClrObject *)running);
        }
        CHECK(ClrCollect(thread, 0, CLR_COLLECT_BLOCKING) == CLR_OK);
    }
    for (int i = 0; i < COROUTINES * DEPTH; i++)
        CHECK(ClrLength(((Stack *)coroutines->items[i / DEPTH])->values[i % DEPTH]) == i / DEPTH + i % DEPTH);
    return 0;
}

#include "boxes.h"

#include <pthread.h>
#include <stdlib.h>

enum { ALIGNMENT = 64, IS_REFERENCE = 5 };

void (*on_box_traced)(void), (*on_concurrent_box_traced)(void);

static const ClrType *types[BOX_KINDS];

static BoxKind kind_of(const Box *box) { return (BoxKind)(uintptr_t)box->head.type->hostWord; }

static bool is_traced(BoxKind kind) {
    return kind == TRACED_BOX || kind == OUTSIDE_BOX || kind == CONCURRENT_BOX;
}

static Cell *cells_of(Box *box) { return kind_of(box) == OUTSIDE_BOX ? box->outside : box->cells; }

static void trace(ClrObject *object, ClrVisitor *visitor) {
    Box *box = (Box *)object;
    ClrSlots words = {
        .offset = offsetof(Cell, word), .count = (uint32_t)box->head.length, .stride = sizeof(Cell)};
    void (*observer)(void) = kind_of(box) == CONCURRENT_BOX ? on_concurrent_box_traced : on_box_traced;
    if (observer) observer();
    if (cells_of(box)) CHECK_OK(ClrVisitSlots(visitor, cells_of(box), &words));
}

static void release(ClrObject *object) { free(((Box *)object)->outside); }

static void define_box_types(void) {
    const ClrSlots slots[BOX_KINDS] = {
        [VALUE_BOX] = {.kind = CLR_SLOT_VALUE},
        [INTERIOR_BOX] = {.kind = CLR_SLOT_INTERIOR},
        [TAGGED_BOX] = {.tagOffset = WORD_BYTES, .tagMask = 0xFF, .tagBits = IS_REFERENCE},
        [EPHEMERON_BOX] = {.kind = CLR_SLOT_EPHEMERON, .valueOffset = WORD_BYTES},
        [WEAK_BOX] = {.kind = CLR_SLOT_WEAK},
    };
    for (BoxKind kind = 0; kind < BOX_KINDS; kind++) {
        ClrSlots slot = slots[kind];
        slot.offset = kind == EPHEMERON_BOX ? offsetof(Cell, key) : offsetof(Cell, word);
        slot.count = 1;
        types[kind] =
            define_type((ClrTypeDescriptor){.name = "Box",
                                            .instanceSize = sizeof(Box),
                                            .elementSize = sizeof(Cell),
                                            .elementSlots = &slot,
                                            .elementSlotCount = !is_traced(kind),
                                            .hostWord = (void *)(uintptr_t)kind,
                                            .alignment = kind == ALIGNED_BOX ? ALIGNMENT : 0,
                                            .flags = kind == CONCURRENT_BOX ? CLR_TYPE_CONCURRENT_TRACE : 0,
                                            .trace = is_traced(kind) ? trace : NULL,
                                            .release = kind == OUTSIDE_BOX ? release : NULL});
    }
}

Box *new_box(ClrThread *thread, BoxKind kind, int32_t length, int64_t id, bool pinned) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, define_box_types);
    Box *box = (Box *)(pinned ? AllocateNewArray(types[kind], length, CLR_ALLOC_PINNED_OBJECT_HEAP)
                              : ClrNewArray(thread, types[kind], length));
    if (!box) FAIL("%s", ClrLastErrorMessage());
    box->id = id;
    if (kind == OUTSIDE_BOX) box->outside = calloc((size_t)length, sizeof(Cell));
    return box;
}

/* What a cell's word has added to its target's address. */
static uintptr_t bias_of(const Box *box) {
    return kind_of(box) == VALUE_BOX ? 1 : kind_of(box) == INTERIOR_BOX ? offsetof(Box, id) + 3 : 0;
}

Box *box_at(Box *box, int32_t index) {
    uintptr_t word = cells_of(box)[index].word;
    return word ? (Box *)(word - bias_of(box)) : NULL;
}

void put_box_bare(Box *box, int32_t index, Box *target) {
    Cell *cell = &cells_of(box)[index];
    if (kind_of(box) == EPHEMERON_BOX) cell->key = (uintptr_t)box;
    cell->tag = target ? IS_REFERENCE : 0;
    __atomic_store_n(&cell->word, target ? (uintptr_t)target + bias_of(box) : 0, __ATOMIC_RELEASE);
}

void put_box(ClrThread *thread, Box *box, int32_t index, Box *target) {
    Cell *cell = &cells_of(box)[index];
    put_box_bare(box, index, target);
    if (is_traced(kind_of(box))) {
        ClrObjectBarrier(thread, (ClrObject *)box);
    } else {
        ClrWriteBarrier(thread, &cell->key, cell->key);
        ClrWriteBarrier(thread, &cell->word, cell->word);
    }
}

void put_box_unwatched(ClrThread *thread, Box *box, int32_t index, Box *target) {
    ClrThread blind = {.heapBase = thread->heapBase,
                       .heapSize = thread->heapSize,
                       .addressMask = thread->addressMask,
                       .generations = thread->generations,
                       .cards = thread->cards,
                       .bundles = thread->bundles};
    Cell *cell = &cells_of(box)[index];
    put_box_bare(box, index, target);
    ClrWriteBarrier(&blind, &cell->word, cell->word);
}

void put_box_with_key(ClrThread *thread, Box *box, int32_t index, Box *key, Box *target) {
    put_box(thread, box, index, target);
    CLR_STORE(thread, box->cells[index].key, (uintptr_t)key);
}

void check_box(const Box *box, int64_t id) {
    CHECK(box);
    CHECK_EQ(box->id, id);
    CHECK_EQ(box->head.type, types[kind_of(box)]);
    if (kind_of(box) == ALIGNED_BOX) CHECK_EQ((uintptr_t)box % ALIGNMENT, 0);
}

static Box *new_subtree(ClrThread *thread, int depth, int64_t id) {
    if (depth == 0) return NULL;
    Box *box = new_box(thread, (BoxKind)(id / 3 % STRONG_BOX_KINDS), 2, id, false);
    ClrPushRoot(thread, &box);
    for (int side = 0; side < 2; side++) {
        Box *child = new_subtree(thread, depth - 1, 2 * id + side);
        put_box(thread, box, side, child);
    }
    ClrPopRoots(thread, 1);
    return box;
}

static void check_subtree(Box *box, int depth, int64_t id) {
    if (depth == 0) return;
    check_box(box, id);
    for (int side = 0; side < 2; side++) check_subtree(box_at(box, side), depth - 1, 2 * id + side);
}

Box *new_box_tree(ClrThread *thread, int depth) { return new_subtree(thread, depth, 1); }

void check_box_tree(Box *tree, int depth) { check_subtree(tree, depth, 1); }

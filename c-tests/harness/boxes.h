/* Arrays of one shape, each kind of which holds its references in another way. */
#ifndef BOXES_H
#define BOXES_H

#include "scenes.h"

typedef enum BoxKind {
    PLAIN_BOX,
    VALUE_BOX,
    ALIGNED_BOX,
    INTERIOR_BOX,
    TAGGED_BOX,
    /* Each cell's key is the box itself. */
    EPHEMERON_BOX,
    TRACED_BOX,
    /* Its cells are in memory from malloc. */
    OUTSIDE_BOX,
    /* Its trace callback may run beside the program. */
    CONCURRENT_BOX,
    STRONG_BOX_KINDS,
    WEAK_BOX = STRONG_BOX_KINDS,
    BOX_KINDS
} BoxKind;

typedef struct Cell {
    uintptr_t key, word, tag;
} Cell;

typedef struct Box {
    ClrArrayHead head;
    Int64 id;
    Cell *outside;
    Cell cells[];
} Box;

/* Lengths at which a box takes over a quarter of a region, and over a whole one. */
enum { MEDIUM_BOX = 19200 / sizeof(Cell), LARGE_BOX = 72000 / sizeof(Cell) };

/* Runs the calling thread in a new heap with exact roots, whose values suit a VALUE_BOX. */
#define ENTER_BOX_HEAP(more_flags, ...)                                                                      \
    enter_heap_with((ClrHeapOptions){.flags = CLR_HEAP_EXACT_ROOTS | (more_flags),                           \
                                     .settings = (const char *[]){__VA_ARGS__, NULL},                        \
                                     .values = {.matchMask = WORD_BYTES - 1, .matchBits = 1}})

/* Unless they are NULL, the trace callback of a CONCURRENT_BOX calls the second, and any other the first. */
extern void (*on_box_traced)(void), (*on_concurrent_box_traced)(void);

Box *new_box(ClrThread *thread, BoxKind kind, int32_t length, int64_t id, bool pinned);
Box *box_at(Box *box, int32_t index);
void put_box(ClrThread *thread, Box *box, int32_t index, Box *target);

/* The same with no barrier, and with one that keeps the cards but tells a concurrent cycle nothing. */
void put_box_bare(Box *box, int32_t index, Box *target);
void put_box_unwatched(ClrThread *thread, Box *box, int32_t index, Box *target);

/* For an EPHEMERON_BOX, with a key other than itself. */
void put_box_with_key(ClrThread *thread, Box *box, int32_t index, Box *key, Box *target);

void check_box(const Box *box, int64_t id);

/* A binary tree of 2^depth - 1 boxes of all the strong kinds, and its check. The root's id is 1. */
Box *new_box_tree(ClrThread *thread, int depth);
void check_box_tree(Box *tree, int depth);

#endif
